//! Several threads run one loop, and none sleeps while there is work for it.

use super::*;

/// A source whose one event runs a job.
struct AsEvent<F>(std::sync::Mutex<Option<F>>, IoContext);

impl<F> Drop for AsEvent<F> {
    /// Uses the context, as a socket does when it goes. Under the lock that is a deadlock.
    fn drop(&mut self) {
        self.1.is_stopped();
    }
}

impl<F: FnOnce() + Send> Source for AsEvent<F> {
    fn on_ready(self: Arc<Self>, _: Ready) {
        let job = self.0.lock().unwrap().take();
        job.expect("the event is run once")();
    }
}

/// A generated job. Times are in the unit that its case has drawn.
#[derive(Clone, Copy, Debug, Default)]
struct Plan {
    due: u32,
    takes: u32,
    is_posted_by_a_job: bool,
    /// If it is due at once.
    is_an_event: bool,
    stops: bool,
    panics: bool,
}

fn post(context: &IoContext, plan: Plan, due: Instant, job: impl FnOnce() + Send + 'static) {
    match plan {
        Plan { due: 1.., .. } => _ = context.post_after(due - Instant::now(), job),
        Plan { is_an_event: true, .. } => {
            let source = AsEvent(Some(job).into(), context.clone());
            context.queue_turns([Arc::new(source) as Arc<dyn Source>]);
        }
        _ => context.post(job),
    }
}

fn run_the_plans(threads: usize, begins_stopped: bool, unit: Duration, plans: &[Plan]) {
    explore::expect_panic("on purpose");
    let ((context, reports), log, start) = (reporting_context(), Log::new(), Instant::now());
    let now = move || (start.elapsed().as_nanos() / unit.as_nanos()) as u32;
    let guard = WorkGuard::new(&context);
    if begins_stopped {
        context.stop();
    }
    let workers = Workers::start(&context, threads);
    for (number, &plan) in plans.iter().enumerate() {
        let (log, own) = (log.clone(), context.clone());
        let job = move || {
            log.push((number, now()));
            plan.stops.then(|| own.stop());
            thread::sleep(plan.takes * unit);
            assert!(!plan.panics, "on purpose");
        };
        let own = context.clone();
        let post = move || post(&own, plan, start + plan.due * unit, job);
        if plan.is_posted_by_a_job { context.post(post) } else { post() }
    }
    let own = context.clone();
    let watcher = thread::spawn(move || own.wait_for_rest(1000 * unit).map(|_| now()));
    drop(guard);
    workers.join();

    let ran = log.entries();
    let stop = ran.iter().filter(|it| plans[it.0].stops).map(|it| it.1).min();
    let stop = if begins_stopped { Some(0) } else { stop };
    promise!(
        stop.map_or(ran.len() == plans.len(), |stop| ran.iter().all(|it| it.1 <= stop)),
        "Returns, on every thread, after `stop` or when nothing is left: no job queued or \
         running anywhere, no timer, no socket and no `WorkGuard`."
    );
    let spans = ran.iter().map(|&(number, began)| began..began + plans[number].takes);
    let busy = |at| spans.clone().filter(|span| span.contains(&at)).count();
    promise!(
        ran.iter().all(|it| (plans[it.0].due..it.1).all(|at| busy(at) == threads)),
        "`work` may take long, so whatever is left in the queue, even the poll, needs another \
         thread."
    );
    promise_eq!(
        now(),
        spans.clone().map(|span| span.end).max().unwrap_or(0),
        "A job or an actor's turn that has begun is finished first."
    );

    // A stop may leave work in the queue, and then no rest comes before the restart.
    let first_rest = (0..).find(|&at| busy(at) == 0).filter(|_| stop.is_none());

    while context.is_stopped() {
        // This one is to return at once.
        context.run();
        context.restart();
        context.run();
    }
    let mut numbers = Vec::from_iter(log.entries().into_iter().map(|entry| entry.0));
    let is_posted_in_turn = |&&it: &&usize| plans[it].due == 0 && !plans[it].is_posted_by_a_job;
    promise!(
        numbers[ran.len()..].iter().filter(is_posted_in_turn).is_sorted(),
        "Queued jobs and timers stay where they are."
    );
    numbers.sort_unstable();
    let all = Vec::from_iter(0..plans.len());
    promise_eq!(numbers, all, "Queued jobs and timers stay where they are.");
    let panics = plans.iter().filter(|plan| plan.panics).count();
    let sentence = "A job that panics is reported and costs nothing else.";
    promise_eq!(reports.entries().len(), panics, sentence);
    let sentence = "Then moves it from `unfinished` to `finished`, and calls `announce_rest`.";
    let finished: u64 = plans.iter().map(|plan| 1 + u64::from(plan.is_posted_by_a_job)).sum();
    promise_eq!(context.wait_for_rest(Duration::ZERO), Some(finished), sentence);
    promise!(watcher.join().unwrap().is_some_and(|at| at <= first_rest.unwrap_or(999)), sentence);
}

#[test]
fn generated_jobs_start_as_soon_as_a_thread_is_free() {
    generate(150, |case| {
        let threads = 1 + case.below(4);
        let unit = case.pick(&[SECOND, Duration::from_nanos(1001), AGES]);
        case.note(format_args!("{threads} threads, and times in units of {unit:?}"));
        let begins_stopped = case.one_in(8);
        case.note(format_args!("the context is stopped before they start: {begins_stopped}"));
        let mut plans = case.list(3, |case| {
            let (due, takes) = (case.pick(&[0, 0, 2, 5]), case.pick(&[0, 3, 7]));
            let [is_posted_by_a_job, is_an_event, stops, panics] =
                [2, 3, 12, 4].map(|odds| case.one_in(odds));
            let plan = Plan { due, takes, is_posted_by_a_job, is_an_event, stops, panics };
            case.note(format_args!("{plan:?}"));
            plan
        });
        if case.one_in(10) {
            case.note("and behind them, 150 jobs that take no time");
            plans.extend([Plan::default(); 150]);
        }
        let explorer = explore::Explorer::new().early_timeouts(false).max_schedules(12);
        explorer.check(move || run_the_plans(threads, begins_stopped, unit, &plans));
    });
}

#[test]
fn three_sleeping_threads_take_three_jobs_at_once() {
    race(|| {
        let (context, all_running) = (context(), Latch::new(3));
        let guard = WorkGuard::new(&context);
        let workers = Workers::start(&context, 3);
        (0..3).for_each(|_| context.post(all_running.meeting()));
        all_running.wait();
        drop(guard);
        workers.join();
    });
}

/// What `run` does when the queue is empty, which means that another thread has the poll. Waits
/// once on the `Condvar`, and is counted in `parked` for that long. The caller looks at the
/// queue next, so it clears `notified` whatever woke it.
#[test]
fn threads_that_are_all_asleep_can_be_woken_again_and_again() {
    on_time(|| {
        let context = context();
        let guard = WorkGuard::new(&context);
        let workers = Workers::start(&context, 3);
        for _ in 0..2 {
            thread::sleep(SECOND);
            let all_running = Latch::new(3);
            (0..3).for_each(|_| context.post(all_running.meeting()));
            all_running.wait();
        }
        thread::sleep(SECOND);
        drop(guard);
        workers.join();
    });
}

#[test]
fn no_thread_leaves_while_a_running_job_could_still_post() {
    race(|| {
        let (context, both_running) = (context(), Latch::new(2));
        let own = context.clone();
        context.post(move || {
            own.post(both_running.meeting());
            both_running.meeting()();
        });
        Workers::start(&context, 2).join();
    });
}

#[test]
fn a_slow_job_does_not_keep_the_other_thread_from_the_timers() {
    on_time(|| {
        let (context, start) = (context(), Instant::now());
        context.post_after(SECOND, || thread::sleep(60 * SECOND));
        context.post_after(2 * SECOND, move || assert_eq!(start.elapsed(), 2 * SECOND));
        Workers::start(&context, 2).join();
        assert_eq!(start.elapsed(), 61 * SECOND);
    });
}

/// Releases the lock and notifies one parked thread, unless one is `notified` already.
#[test]
fn a_burst_of_posts_notifies_one_parked_thread() {
    // With no preemption, no worker runs until all three are posted.
    explore::Explorer::new().preemptions(0).check(|| {
        let context = context();
        let guard = WorkGuard::new(&context);
        let workers = Workers::start(&context, 3);
        thread::sleep(SECOND);
        let before = explore::notifies();
        let woken = cost_of(|| (0..3).for_each(|_| context.post(|| ()))).woken;
        assert_eq!(explore::notifies() - before, 1, "the notifies that three posts made");
        assert_eq!(woken, 1, "the threads that they woke");
        drop(guard);
        workers.join();
    });
}

#[test]
fn whoever_waits_for_rest_is_woken_and_finds_the_job_counted() {
    explore::Explorer::new().timeouts(false).max_schedules(500).check(|| {
        let context = context();
        context.post(|| ());
        let workers = Workers::start(&context, 1);
        assert_eq!(context.wait_for_rest(SECOND), Some(1));
        workers.join();
    });
}

/// Makes every `run` return, even one that sleeps, and later ones return at once.
#[test]
fn stop_reaches_every_thread() {
    race(|| {
        let context = context();
        let _guard = WorkGuard::new(&context);
        let workers = Workers::start(&context, 3);
        context.stop();
        workers.join();
    });
}

#[test]
fn real_threads_run_every_job_of_several_posters() {
    let (context, log) = (context(), Log::new());
    let guard = WorkGuard::new(&context);
    let workers = Workers::start(&context, 4);
    thread::scope(|posters| {
        for jobs in [0..2_000, 2_000..4_000, 4_000..6_000] {
            posters.spawn(|| jobs.for_each(|n| context.post(log.job(n))));
        }
    });
    drop(guard);
    workers.join();
    let mut ran = log.entries();
    ran.sort_unstable();
    assert!(ran.into_iter().eq(0..6_000));
}
