//! The contract of [`ExecutionQueue`].

use std::time::Duration;

use super::fifo::Fifo;
use super::scenario::*;
use super::{Backpressure, ExecutionQueue, PopError, PushError, QueueOptions};
use crate::contract::{Case, cases, check_model, generate, promise};
use crate::explore::Explorer;
use crate::model::ModelTest;
use crate::sync::{Arc, Instant, thread};

type Queue = Arc<ExecutionQueue<u32>>;

fn blocking(capacity: usize, timeout: Option<Duration>) -> Queue {
    let options = QueueOptions::bounded(capacity).when_full(Backpressure::Block { timeout });
    Arc::new(ExecutionQueue::new(options))
}

/// A blocking queue with room for one item, which is 0.
fn full(timeout: Option<Duration>) -> Queue {
    let queue = blocking(1, timeout);
    queue.try_push(0).unwrap();
    queue
}

/// The calls that never wait, on a queue that blocks when it has `capacity` items.
fn model(capacity: usize, timeout: Option<Duration>) -> ModelTest<Queue, Fifo> {
    ModelTest::new(move || blocking(capacity, timeout), Fifo::new(capacity))
        .op_with("try_push", [1, 2], |queue, item| queue.try_push(item), Fifo::push)
        .op("try_pop", |queue| queue.try_pop(), Fifo::pop)
        .op("len", |queue| queue.len(), |model| model.items.len())
        .op("shutdown", |queue| queue.shutdown(), Fifo::close)
        .release(|queue| queue.shutdown())
        .explorer(Explorer::new().max_schedules(60))
}

fn with_pop(test: ModelTest<Queue, Fifo>) -> ModelTest<Queue, Fifo> {
    test.op("pop", |queue| queue.pop(), Fifo::pop).waits_until(Fifo::can_pop)
}

const SENTENCES: &[(&str, &str)] = &[
    (
        "never returned, where the model returns Err(ShutDown",
        "Refuses every later push and wakes every thread that waits.",
    ),
    (
        "never returned, where the model returns Ok(())",
        "If producers are waiting for room, one of them gets to go on.",
    ),
    (
        "never returned, where the model returns Ok(",
        "If consumers are waiting for an item, one of them gets to go on.",
    ),
    (
        " try_push(1) returned Ok",
        "`PushError::ShutDown` after a shutdown, even if the queue is also full; otherwise `PushError::Full`.",
    ),
    (" try_push", "Adds `item` at the back if there is room now."),
    (
        " try_pop() returned Err(ShutDown), where the model returns Ok",
        "What is queued can still be popped.",
    ),
    (
        " try_pop() returned Err",
        "With no item left, `PopError::ShutDown` after a shutdown and `PopError::Empty` before.",
    ),
    (" try_pop", "Takes the item at the front if there is one now."),
    (
        " pop() returned Err(ShutDown",
        "`PopError::ShutDown` once the queue is shut down and has no item left.",
    ),
    (" pop()", "Takes the item at the front, sleeping until there is one if need be."),
    (
        " pop_timeout",
        "Also `PopError::TimedOut`, if there is still no item when the whole timeout has passed.",
    ),
    (
        " push(1) returned Err",
        "`PushError::Full` under `RejectNewest`, `PushError::TimedOut` under `Block`, and `PushError::ShutDown` if the queue shuts down before or during the wait.",
    ),
    (" push", "Adds `item` at the back."),
];

mod shutting_down {
    use super::*;

    /// A second call does nothing.
    #[test]
    fn a_queue_that_is_shut_down_stays_so() {
        walk_through(|| {
            let queue = Queue::default();
            for _ in 0..2 {
                queue.shutdown();
                assert!(queue.is_shut_down(), "after `shutdown`, the state's `shut_down` is true");
            }
        });
    }
}

mod without_waiting {
    use super::*;

    #[test]
    fn generated_calls_agree_with_a_plain_queue() {
        check_model(model(2, None).size(1, 20).draw(0, cases(100)), SENTENCES);
        check_model(model(1, None).size(2, 2).draw(0, cases(30)), SENTENCES);
        let pairs = model(2, None).size(2, 1).explorer(every_schedule());
        check_model(pairs.draw(0, cases(40)), SENTENCES);
    }

    #[test]
    fn zero_capacity_is_unbounded_and_a_huge_one_reserves_nothing() {
        on_real_threads(|| {
            for capacity in [0, usize::MAX] {
                let (queue, count) = (blocking(capacity, None), cases(70_000));
                (0..count as u32).for_each(|item| queue.try_push(item).unwrap());
                assert_eq!(queue.len(), count);
            }
        });
    }

    /// Never waits, whatever the `Backpressure`.
    #[test]
    fn try_push_hands_the_item_back_even_if_the_queue_is_one_that_blocks() {
        walk_through(|| {
            let queue = full(None);
            assert_eq!(queue.try_push(1), Err(PushError::Full(1)));
            assert_eq!(queue.try_pop(), Ok(0));
            assert_eq!(queue.try_push(2), Ok(()));
        });
    }
}

mod waiting_consumers {
    use super::*;

    // ANCHOR: pop_waits
    #[test]
    fn pop_waits_until_there_is_an_item() {
        explore(|| {
            let queue = Queue::default();
            let consumer = spawn_with(&queue, |queue| queue.pop());
            queue.try_push(1).unwrap();
            assert_eq!(consumer.join().unwrap(), Ok(1));
        });
    }
    // ANCHOR_END: pop_waits

    #[test]
    fn with_generated_calls_no_consumer_is_left_waiting() {
        check_model(with_pop(model(2, None)).size(3, 2).draw(0, cases(100)), SENTENCES);
    }

    #[test]
    fn waiting_is_done_asleep_and_not_by_polling() {
        walk_through(|| {
            let queue = Queue::default();
            spawn_with(&queue, |queue| queue.pop());
            // A consumer that keeps looking for this long uses up the explorer's steps.
            (0..300).for_each(|_| thread::sleep(60 * SECOND));
            queue.try_push(1).unwrap();
        });
    }

    #[test]
    fn two_pushes_wake_two_consumers() {
        explore(|| {
            let queue = Queue::default();
            let consumers = [(); 2].map(|()| spawn_with(&queue, |queue| queue.pop()));
            queue.try_push(1).unwrap();
            queue.try_push(2).unwrap();
            let popped = consumers.map(|consumer| consumer.join().unwrap());
            assert!(popped.contains(&Ok(1)) && popped.contains(&Ok(2)), "they got {popped:?}");
        });
    }

    #[test]
    fn shutdown_wakes_every_consumer() {
        explore(|| {
            let queue = Queue::default();
            let consumers = [(); 2].map(|()| spawn_with(&queue, |queue| queue.pop()));
            queue.shutdown();
            for consumer in consumers {
                assert_eq!(consumer.join().unwrap(), Err(PopError::ShutDown));
            }
        });
    }
}

/// A generated step. The calls that can wait are each made on a new thread.
#[derive(Clone, Copy, Debug)]
enum Step {
    TryPush,
    TryPop,
    /// Each of these two wakes a thread for nothing.
    PushAndTakeItBack,
    PopAndPutItBack,
    /// With no timeout it is `pop`.
    Pop(Option<Duration>),
    Push,
    Sleep(Duration),
    Shutdown,
}

const TIMEOUTS: [Option<Duration>; 6] = [
    Some(Duration::from_secs(30)),
    None,
    Some(Duration::ZERO),
    Some(Duration::from_nanos(1_500_001)),
    Some(Duration::from_secs(5_000_000)),
    Some(Duration::MAX),
];

/// Makes a `call` that says whether it timed out, and holds it to its `timeout`.
fn keep_time(timeout: Option<Duration>, sentence: &str, call: impl FnOnce() -> bool) {
    let (start, timeout) = (Instant::now(), timeout.unwrap_or(Duration::MAX));
    let (has_timed_out, took) = (call(), start.elapsed());
    let is_on_time = took <= timeout.saturating_add(MOMENT) && (!has_timed_out || took >= timeout);
    assert!(is_on_time, "{}\nit took {took:?} of {timeout:?}", crate::contract::broken(sentence));
}

/// No call ends too soon or too late, and none waits for what is there.
fn watch_the_waits(case: &mut Case, may_push: bool) {
    const POP: &str = "Like `pop`, but waits no longer than `timeout`, which may be any duration.";
    const PUSH: &str = "The `timeout` of `Block` counts from this call. It may be any duration, \
        or `None` for no limit.";
    const ITEM: &str = "If consumers are waiting for an item, one of them gets to go on.";
    const ROOM: &str = "If producers are waiting for room, one of them gets to go on.";
    const SHUTDOWN: &str = "Refuses every later push and wakes every thread that waits.";
    const DRAINED: &str = "`PopError::ShutDown` once the queue is shut down and has no item left.";
    let (capacity, patience) = (case.pick(&[1, 2, 5, 40]), case.pick(&TIMEOUTS));
    let items = case.pick(&[0, capacity]);
    case.note(format_args!("{items} of {capacity} items, and Block {{ timeout: {patience:?} }}"));
    let mut steps = case.list(10, |case| {
        let pop = Step::Pop(case.pick(&TIMEOUTS));
        let push = if may_push { Step::Push } else { pop };
        let sleep = Step::Sleep(case.pick(&[MOMENT, 1000 * MOMENT, 12 * SECOND, AGES]));
        let teases = [Step::PushAndTakeItBack, Step::PopAndPutItBack];
        let others = [sleep, sleep, pop, push, Step::TryPush, Step::TryPop];
        let step = case.pick(&[&others[..], &teases].concat());
        let step = if case.one_in(20) { Step::Shutdown } else { step };
        case.note(format_args!("{step:?}"));
        step
    });
    // The last shutdown comes before a thread that has just been woken can run.
    let pause = Step::Sleep(case.pick(&[AGES, MOMENT]));
    let ending = [pause, case.pick(&[Step::TryPush, Step::TryPop]), Step::Shutdown];
    ending.iter().for_each(|step| case.note(format_args!("{step:?}")));
    steps.extend(ending);
    step_by_step().check(move || {
        let queue = blocking(capacity, patience);
        (0..items).for_each(|_| queue.try_push(0).unwrap());
        let (mut consumers, mut producers) = (Vec::new(), Vec::new());
        for &step in &steps {
            match step {
                Step::TryPush => _ = queue.try_push(0),
                Step::TryPop => _ = queue.try_pop(),
                Step::PushAndTakeItBack => _ = queue.try_push(0).map(|()| queue.try_pop()),
                Step::PopAndPutItBack => _ = queue.try_pop().map(|item| queue.try_push(item)),
                Step::Pop(timeout) => consumers.push(spawn_with(&queue, move |queue| {
                    let pop = || timeout.map_or_else(|| queue.pop(), |it| queue.pop_timeout(it));
                    keep_time(timeout, POP, || {
                        let popped = pop();
                        promise!(popped != Err(PopError::ShutDown) || queue.is_empty(), DRAINED);
                        popped == Err(PopError::TimedOut)
                    });
                })),
                Step::Push => producers.push(spawn_with(&queue, move |queue| {
                    keep_time(patience, PUSH, || queue.push(1) == Err(PushError::TimedOut(1)));
                })),
                Step::Sleep(time) => {
                    thread::sleep(time);
                    promise!(queue.is_empty() || consumers.iter().all(|it| it.is_finished()), ITEM);
                    let is_full = queue.len() == capacity;
                    promise!(is_full || producers.iter().all(|it| it.is_finished()), ROOM);
                }
                Step::Shutdown => {
                    queue.shutdown();
                    let_others_settle();
                    let mut callers = consumers.iter().chain(&producers);
                    promise!(callers.all(|it| it.is_finished()), SHUTDOWN);
                }
            }
        }
    });
}

mod timeouts {
    use super::*;

    #[test]
    fn generated_pops_wait_their_whole_timeout_and_no_longer() {
        generate(300, |case| watch_the_waits(case, false));
    }

    #[test]
    fn shutdown_cuts_a_timed_wait_short() {
        explore(|| {
            let queue = Queue::default();
            let consumer = spawn_with(&queue, |queue| queue.pop_timeout(SECOND));
            queue.shutdown();
            assert_eq!(consumer.join().unwrap(), Err(PopError::ShutDown));
        });
    }

    #[test]
    fn timing_out_does_not_use_up_the_wake_up_of_another_consumer() {
        explore_with_timeouts(|| {
            let queue = Queue::default();
            let patient = spawn_with(&queue, |queue| queue.pop());
            let hasty = spawn_with(&queue, |queue| queue.pop_timeout(SECOND));
            queue.try_push(1).unwrap();
            // Lets the deadline pass between the wake-up and the woken thread's next step.
            thread::sleep(SECOND);
            if hasty.join().unwrap().is_ok() {
                queue.try_push(1).unwrap();
            }
            assert_eq!(patient.join().unwrap(), Ok(1));
        });
    }
}

mod waiting_producers;
