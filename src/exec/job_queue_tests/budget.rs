//! A flush with a budget hands on the jobs that it does not run.

use super::*;

/// Has the executor go on with the flush. The state travels with it, so the queue stays busy and
/// no pusher can overtake the jobs that wait.
#[test]
fn generated_turns_keep_to_their_budget() {
    generate(100, |case| {
        let budget = case.pick(&[1, 0, 2, 3, 5, 1 << 32, usize::MAX]);
        case.note(format_args!("flush_budget({budget}, executor)"));
        compare_with_a_list(case, Some(budget), true);
    });
}

#[test]
fn generated_races_with_a_hand_off_strand_no_job() {
    generate(6, |case| race(case, Some(1)));
}

#[test]
fn generated_races_on_a_busy_queue_read_its_counts_right() {
    // The second job is handed off, and waits in the channel until that is dropped.
    let busy = || {
        let (executor, kept) = std::sync::mpsc::channel();
        let queue = JobQueue::builder().flush_budget(1, move |rest| drop(executor.send(rest)));
        let queue = queue.build(Log::new());
        let inner = queue.clone();
        queue.push(move |_| {
            inner.push(add(1));
            panic_on_purpose();
        });
        (queue, std::sync::Mutex::new(kept))
    };
    let test = ModelTest::new(busy, 1)
        .op("push", |it| it.0.push(add(2)), |len| *len += 1)
        .op("len", |it| it.0.len(), |len| *len)
        .op("panics", |it| it.0.panics(), |_| 1);
    let test = test.size(2, 1).explorer(every_schedule()).draw(0, cases(20));
    check_model(test, &[(" len(", LEN), (" panics(", PANICS)]);
}

/// A queue whose executor only keeps what it is given, and a function that takes that out.
fn with_budget(jobs: usize, log: &Log<u32>) -> (Queue, impl Fn() -> Option<Job> + use<>) {
    let kept = Arc::new(std::sync::Mutex::new(Vec::new()));
    let theirs = Arc::clone(&kept);
    let executor = move |rest| theirs.lock().unwrap().push(rest);
    let queue = JobQueue::builder().flush_budget(jobs, executor).build(log.clone());
    (queue, move || kept.lock().unwrap().pop())
}

#[test]
fn a_budget_of_zero_still_makes_progress() {
    walk_through(|| {
        let log = Log::new();
        let (queue, next_turn) = with_budget(0, &log);
        push_backlog(&queue, 1);
        drop(queue);
        next_turn().unwrap()();
        assert_eq!(log.entries(), [1]);
    });
}

#[test]
fn an_executor_that_drops_the_rest_or_panics_strands_nothing() {
    let executors: [fn(Job); 2] = [drop, |_rest| panic_on_purpose()];
    for executor in executors {
        walk_through(move || {
            let log = Log::new();
            let queue = JobQueue::builder().flush_budget(1, executor).build(log.clone());
            push_backlog(&queue, 3);
            queue.push(add(4));
            assert_eq!(log.entries(), [1, 2, 3, 4]);
        });
    }
}

#[test]
fn an_executor_that_runs_the_rest_on_the_spot_does_not_grow_the_stack() {
    on_real_threads(|| {
        let log = Log::new();
        push_backlog(&JobQueue::builder().flush_budget(1, |r| r()).build(log.clone()), 50_000);
        assert!(log.entries().into_iter().eq(1..=50_000));
    });
}
