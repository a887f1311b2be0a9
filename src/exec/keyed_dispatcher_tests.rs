//! The contract of [`KeyedDispatcher`].

use std::io::ErrorKind;

use super::{DispatcherStats, Job, KeyedDispatcher};
use crate::contract::{generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::queue::scenario::*;
use crate::queue::{Backpressure, ExecutionQueue, PushError, QueueOptions};
use crate::sync::{Arc, Instant, thread};

fn start(workers: usize) -> Arc<KeyedDispatcher> {
    Arc::new(KeyedDispatcher::builder().workers(workers).start().unwrap())
}

/// One worker, with room for one job.
fn narrow(when_full: Backpressure) -> Arc<KeyedDispatcher> {
    let queue = QueueOptions::bounded(1).when_full(when_full);
    Arc::new(KeyedDispatcher::builder().workers(1).queue(queue).start().unwrap())
}

/// Holds the worker of a [`narrow`] dispatcher at the gate, and fills its queue.
fn clog(pool: &KeyedDispatcher) -> Gate {
    let gate = Gate::default();
    pool.dispatch(0, gate.job()).unwrap();
    let_others_settle();
    pool.dispatch(0, || ()).unwrap();
    gate
}

fn counts(stats: DispatcherStats) -> [u64; 4] {
    [stats.submitted, stats.rejected, stats.completed, stats.failed]
}

mod starting {
    use super::*;

    #[test]
    fn idle_workers_sleep_until_the_shutdown_and_then_end() {
        explore(|| {
            let pool = start(2);
            let_others_settle();
            pool.shutdown();
        });
    }

    #[test]
    fn there_is_a_worker_for_each_core_by_default() {
        on_real_threads(|| {
            let cores = std::thread::available_parallelism().map_or(4, usize::from);
            assert_eq!(KeyedDispatcher::builder().start().unwrap().workers(), cores);
        });
    }

    #[test]
    fn no_workers_and_a_nul_in_the_name_are_refused_by_name() {
        let builder = KeyedDispatcher::builder();
        for (builder, cause) in
            [(builder.clone().workers(0), "at least one worker"), (builder.name("a\0b"), "NUL")]
        {
            let error = builder.start().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

mod dispatching {
    use super::*;

    /// Starts a thread called `name` that works on a new, empty shard.
    #[test]
    fn a_job_runs_on_the_worker_that_its_key_picks() {
        walk_through(|| {
            let pool = KeyedDispatcher::builder().workers(3).name("saves").start().unwrap();
            let log = Log::new();
            for key in [0, 4, 5, (1 << 32) + 1, u64::MAX] {
                let log = log.clone();
                let job = move || log.add(thread::current().name().unwrap().to_owned());
                pool.dispatch(key, job).unwrap();
                let_others_settle();
            }
            assert_eq!(log.entries(), ["saves-0", "saves-1", "saves-2", "saves-2", "saves-0"]);
            assert_eq!(pool.name(), "saves");
        });
    }

    #[test]
    fn each_keys_jobs_run_in_order_and_before_shutdown_returns() {
        explore(|| {
            let (pool, log) = (start(2), Log::new());
            pool.dispatch(0, log.job(1)).unwrap();
            pool.dispatch(0, log.job(2)).unwrap();
            pool.shutdown();
            assert_eq!(log.entries(), [1, 2]);
        });
    }

    #[test]
    fn a_slow_job_does_not_hold_up_another_worker() {
        walk_through(|| {
            let (pool, gate, log) = (start(2), Gate::default(), Log::new());
            pool.dispatch(0, gate.job()).unwrap();
            pool.dispatch(1, log.job("ran")).unwrap();
            let_others_settle();
            assert_eq!(log.entries(), ["ran"]);
            gate.open();
        });
    }
}

mod full_queues {
    use super::*;

    #[test]
    fn a_full_queue_hands_back_a_job_that_can_still_be_run() {
        walk_through(|| {
            let (pool, log) = (narrow(Backpressure::RejectNewest), Log::new());
            let gate = clog(&pool);
            let Err(PushError::Full(job)) = pool.dispatch(0, log.job("ran")) else {
                panic!("the queue is full");
            };
            job();
            assert_eq!(log.entries(), ["ran"]);
            gate.open();
        });
    }

    #[test]
    fn dispatch_waits_for_room_where_try_dispatch_does_not() {
        walk_through(|| {
            let pool = narrow(Backpressure::Block { timeout: Some(SECOND) });
            let gate = clog(&pool);
            assert!(matches!(pool.try_dispatch(0, || ()), Err(PushError::Full(_))));
            assert!(matches!(pool.dispatch(0, || ()), Err(PushError::TimedOut(_))));
            gate.open();
            assert!(pool.dispatch(0, || ()).is_ok());
        });
    }

    #[test]
    fn a_job_waits_for_room_in_any_other_workers_queue() {
        walk_through(|| {
            let queue = QueueOptions::bounded(1).when_full(Backpressure::Block { timeout: None });
            let pool = KeyedDispatcher::builder().workers(2).queue(queue).start().unwrap();
            let (pool, other_pool, log) = (Arc::new(pool), start(1), Log::new());
            let gate = clog(&pool);
            for (from, key) in [(&pool, 1), (&other_pool, 0)] {
                let (to, accepted) = (Arc::clone(&pool), log.clone());
                from.dispatch(key, move || accepted.add(to.dispatch(0, || ()).is_ok())).unwrap();
            }
            let_others_settle();
            assert_eq!(log.entries(), [], "a job was answered while the queue was still full");
            gate.open();
            let_others_settle();
            assert_eq!(log.entries(), [true, true]);
        });
    }
}

mod counting {
    use super::*;

    /// A generated step. It is taken by the job that runs on some worker, or by a new thread.
    #[derive(Clone, Copy, Debug)]
    enum Step {
        Dispatch(usize),
        TryDispatch(usize),
        Return,
        Panic,
        Shutdown,
    }

    /// The circumstances of a step.
    #[derive(Clone, Copy, Debug)]
    struct Setting {
        /// The worker whose job takes the step, if it has a job.
        caller: Option<usize>,
        /// The call is made by a destructor, while a panic unwinds.
        is_unwinding: bool,
        /// If the queue is full and blocks, another thread is waiting for room in it already.
        has_a_rival: bool,
    }

    const OFFER: &str = "Offers `task` to the worker for `key`, as `dispatch` describes. It takes \
        one task at a time, and sleeps while there is none.";
    const SHUTDOWN: &str =
        "Has every worker refuse new jobs, and then waits until every accepted one has run.";
    const COUNTERS: &str =
        "A snapshot of each worker's counters, which shows how evenly the keys spread.";

    /// A job does as these say, and returns at a `None`.
    type Orders = Arc<ExecutionQueue<Option<Job>>>;

    /// Makes the call that `step` names, and returns its answer.
    fn call(step: Step, pool: &KeyedDispatcher, orders: &[Orders]) -> &'static str {
        let (Step::Dispatch(key) | Step::TryDispatch(key)) = step else {
            pool.shutdown();
            return "shutdown returned";
        };
        let orders = Arc::clone(&orders[key % orders.len()]);
        let job = move || std::iter::from_fn(|| orders.pop().ok()?).for_each(|order| order());
        let start = Instant::now();
        let outcome = match step {
            Step::Dispatch(_) => pool.dispatch(key as u64, job),
            _ => pool.try_dispatch(key as u64, job),
        };
        let may_wait = matches!(outcome, Err(PushError::TimedOut(_)));
        let limit = if may_wait { SECOND + MOMENT } else { MOMENT };
        match outcome {
            _ if start.elapsed() > limit => "an answer that came too late",
            Ok(()) => "Ok",
            Err(PushError::Full(_)) => "Full",
            Err(PushError::TimedOut(_)) => "TimedOut",
            Err(_) => "ShutDown",
        }
    }

    fn take_steps(workers: usize, room: u64, blocks: bool, steps: &[(Step, Setting)]) {
        let when_full = match blocks {
            true => Backpressure::Block { timeout: Some(SECOND) },
            false => Backpressure::RejectNewest,
        };
        let (reports, queue) = (Log::new(), QueueOptions::bounded(room as usize));
        let builder = KeyedDispatcher::builder().workers(workers).panic_hook(reports.hook());
        let pool = Arc::new(builder.queue(queue.when_full(when_full)).start().unwrap());
        let orders: Vec<Orders> = (0..workers).map(|_| Orders::default()).collect();
        let (mut model, mut is_shut) = (vec![DispatcherStats::default(); workers], false);
        let (answers, mut right, mut shutdowns) = (Log::new(), Vec::new(), 0);
        for &(step, Setting { caller, is_unwinding, has_a_rival }) in steps {
            let caller = caller.filter(|&worker| model[worker].pending() > 0);
            let (own, theirs, log) = (Arc::clone(&pool), orders.clone(), answers.clone());
            let make_the_call = move || log.add(call(step, &own, &theirs));
            let mut order: Option<Job> = Some(match is_unwinding {
                true => Box::new(|| while_unwinding(make_the_call)),
                false => Box::new(make_the_call),
            });
            match (step, caller) {
                (Step::Dispatch(key) | Step::TryDispatch(key), _) => {
                    let may_wait = blocks && matches!(step, Step::Dispatch(_));
                    let worker = &mut model[key % workers];
                    let answer = match (is_shut, worker.pending() > room) {
                        (true, _) => "ShutDown",
                        (_, true) if may_wait && caller != Some(key % workers) => "TimedOut",
                        (_, true) => "Full",
                        (_, false) => "Ok",
                    };
                    if has_a_rival && blocks && matches!(answer, "TimedOut" | "Full") {
                        spawn_with(&pool, move |pool| _ = pool.dispatch(key as u64, || ()));
                        thread::sleep(SECOND / 2);
                        worker.submitted += 1;
                        worker.rejected += 1;
                    }
                    worker.submitted += 1;
                    worker.rejected += u64::from(answer != "Ok");
                    right.push(answer);
                }
                (Step::Return, Some(worker)) => {
                    model[worker].completed += 1;
                    order = None;
                }
                (Step::Panic, Some(worker)) => {
                    model[worker].failed += 1;
                    order = Some(Box::new(panic_on_purpose));
                }
                (Step::Shutdown, Some(_)) => right.push("shutdown returned"),
                (Step::Shutdown, None) => shutdowns += 1,
                (Step::Return | Step::Panic, None) => continue,
            }
            is_shut |= matches!(step, Step::Shutdown);
            match caller {
                Some(worker) => orders[worker].push(order).unwrap(),
                None => drop(order.map(thread::spawn)),
            }
            thread::sleep(AGES);
            let total = model.iter().copied().fold(Default::default(), DispatcherStats::plus);
            if total.pending() == 0 {
                right.extend(vec!["shutdown returned"; std::mem::take(&mut shutdowns)]);
            }
            promise_eq!(answers.entries(), right, if is_shut { SHUTDOWN } else { OFFER });
            promise_eq!((pool.stats_per_worker(), pool.stats()), (model.clone(), total), COUNTERS);
            assert_eq!(reports.entries(), vec![ON_PURPOSE; total.failed as usize]);
        }
        orders.iter().for_each(|orders| orders.shutdown());
    }

    #[test]
    fn generated_steps_get_the_answers_and_counts_of_a_model() {
        generate(200, |case| {
            let (workers, room) = (case.pick(&[1, 2, 2, 5]), 1 + case.below(3) as u64);
            let blocks = case.one_in(2);
            case.note(format_args!("{workers} workers, room for {room}, Block: {blocks}"));
            let steps = case.list(20, |case| {
                let (key, caller) = (case.below(4), case.below(workers + 1).checked_sub(1));
                let end = case.pick(&[Step::Return, Step::Panic]);
                let step = case.pick(&[Step::Dispatch(key), Step::TryDispatch(key), end]);
                let step = if case.one_in(25) { Step::Shutdown } else { step };
                let (is_unwinding, has_a_rival) = (case.one_in(4), case.one_in(2));
                let setting = Setting { caller, is_unwinding, has_a_rival };
                case.note(format_args!("{step:?}, with {setting:?}"));
                (step, setting)
            });
            step_by_step().check(move || take_steps(workers, room, blocks, &steps));
        });
    }

    /// That worker's counters get `count_submitted` before the task can run, and `count_rejected`
    /// if it is refused.
    #[test]
    fn a_snapshot_never_shows_a_job_completed_but_not_submitted() {
        explore(|| {
            let pool = start(1);
            let watcher = spawn_with(&pool, |pool| pool.stats());
            pool.dispatch(0, || ()).unwrap();
            let stats = watcher.join().unwrap();
            assert!(stats.completed <= stats.submitted, "{stats:?}");
        });
    }
}

mod stopping {
    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Call {
        Dispatch(u64),
        TryDispatch(u64),
        DispatchAPanic(u64),
        DispatchAShutdown(u64),
        Shutdown,
    }

    /// Makes one thread's `calls`. Returns each job's number and key, and whether it was accepted.
    fn make(
        pool: &Arc<KeyedDispatcher>,
        calls: &[Call],
        first: usize,
        ran: &Log<(usize, String)>,
    ) -> Vec<(usize, Call, u64, bool)> {
        let (mut jobs, mut is_shut) = (Vec::<(usize, Call, u64, bool)>::new(), false);
        for (number, &call) in (first..).zip(calls) {
            let (Call::Dispatch(key)
            | Call::TryDispatch(key)
            | Call::DispatchAPanic(key)
            | Call::DispatchAShutdown(key)) = call
            else {
                pool.shutdown();
                let has_run = |number| ran.entries().iter().any(|entry| entry.0 == number);
                promise!(
                    jobs.iter().all(|&(number, .., is_accepted)| is_accepted == has_run(number)),
                    "Has every worker refuse new jobs, and then waits until every accepted one has run."
                );
                is_shut = true;
                continue;
            };
            let (own, ran) = (Arc::clone(pool), ran.clone());
            let job = move || {
                ran.add((number, thread::current().name().unwrap().to_owned()));
                match call {
                    Call::DispatchAPanic(_) => panic_on_purpose(),
                    Call::DispatchAShutdown(_) => own.shutdown(),
                    _ => {}
                }
            };
            let outcome = if let Call::TryDispatch(_) = call {
                pool.try_dispatch(key, job)
            } else {
                pool.dispatch(key, job)
            };
            let is_right = match &outcome {
                Err(PushError::ShutDown(_)) => true,
                Err(_) => matches!(call, Call::TryDispatch(_)) && !is_shut,
                Ok(()) => !is_shut,
            };
            promise!(is_right, "Offers `task` to the worker for `key`, as `dispatch` describes.");
            jobs.push((number, call, key, outcome.is_ok()));
        }
        jobs
    }

    #[test]
    fn generated_calls_run_each_accepted_job_once_and_in_its_keys_order() {
        generate(150, |case| {
            let (workers, room) = (1 + case.below(3) as u64, case.pick(&[0, 1]));
            let kinds = [
                Call::Dispatch,
                Call::Dispatch,
                Call::TryDispatch,
                Call::DispatchAPanic,
                Call::DispatchAShutdown,
                |_| Call::Shutdown,
            ];
            let plans = [(); 2]
                .map(|()| case.list(2, |case| case.pick(&kinds)(case.pick(&[0, 1, 5, u64::MAX]))));
            case.note(format_args!(
                "{workers} workers with a capacity of {room}, and two threads: {plans:?}"
            ));
            let is_a_job = case.one_in(3);
            case.note(format_args!("the second is a worker of another dispatcher: {is_a_job}"));
            Explorer::new().timeouts(false).max_schedules(20).check(move || {
                let queue = QueueOptions::bounded(room).when_full(Backpressure::Block { timeout: None });
                let builder = KeyedDispatcher::builder().workers(workers as usize).queue(queue);
                let (pool, ran) = (Arc::new(builder.panic_hook(Log::new().hook()).start().unwrap()), Log::new());
                let (theirs, log) = (plans[1].clone(), ran.clone());
                let other = spawn_with(&pool, move |pool| {
                    let outcome = Log::new();
                    let report = outcome.clone();
                    let calls = move || report.add(make(&pool, &theirs, 100, &log));
                    // Dropping the other dispatcher waits for its job.
                    if is_a_job { start(1).dispatch(0, calls).unwrap() } else { calls() }
                    outcome.entries().concat()
                });
                let made = [make(&pool, &plans[0], 0, &ran), other.join().unwrap()];
                pool.shutdown();
                for (worker, stats) in (0..).zip(pool.stats_per_worker()) {
                    let mut right = [0; 4];
                    for (thread, jobs) in made.iter().enumerate() {
                        let jobs = jobs.iter().filter(|job| job.2 % workers == worker);
                        for &(_, call, _, is_accepted) in jobs.clone() {
                            right[0] += 1;
                            right[if !is_accepted { 1 } else { 2 + usize::from(matches!(call, Call::DispatchAPanic(_))) }] += 1;
                        }
                        let is_here = |(number, name): &(usize, String)| number / 100 == thread && *name == format!("dispatcher-{worker}");
                        let has_run: Vec<_> = ran.entries().into_iter().filter(is_here).map(|entry| entry.0).collect();
                        promise_eq!(has_run, jobs.filter(|job| job.3).map(|job| job.0).collect::<Vec<_>>(), "Runs every task that the queue accepts, and returns when no more can come.");
                    }
                    promise_eq!(counts(stats), right, "A snapshot of each worker's counters, which shows how evenly the keys spread.");
                }
            });
        });
    }

    #[test]
    fn a_job_that_races_with_shutdown_either_runs_or_is_handed_back() {
        explore(|| {
            let (pool, log) = (start(1), Log::new());
            let job = log.job("ran");
            let producer = spawn_with(&pool, |pool| pool.dispatch(0, job).is_ok());
            pool.shutdown();
            let ran = log.entries().len() as u64;
            let accepted = producer.join().unwrap();
            assert!(accepted == (ran == 1), "accepted: {accepted}, but it ran {ran} times");
            assert_eq!(counts(pool.stats()), [1, 1 - ran, ran, 0]);
        });
    }

    #[test]
    fn shutdown_hands_back_a_job_that_waits_for_room() {
        walk_through(|| {
            let pool = narrow(Backpressure::Block { timeout: None });
            let gate = clog(&pool);
            let producer = spawn_with(&pool, |pool| pool.dispatch(0, || ()));
            let_others_settle();
            spawn_with(&pool, |pool| pool.shutdown());
            assert!(matches!(producer.join().unwrap(), Err(PushError::ShutDown(_))));
            gate.open();
        });
    }

    /// It may be called again, and from several threads at once.
    #[test]
    fn two_shutdowns_at_once_both_wait_for_the_jobs() {
        explore(|| {
            let (pool, log) = (start(1), Log::new());
            pool.dispatch(0, log.job("ran")).unwrap();
            let stop = move |pool: Arc<KeyedDispatcher>| {
                pool.shutdown();
                assert_eq!(log.entries(), ["ran"]);
            };
            spawn_with(&pool, stop.clone());
            stop(pool);
        });
    }

    #[test]
    fn dropping_the_dispatcher_waits_for_the_jobs() {
        walk_through(|| {
            let log = Log::new();
            start(1).dispatch(0, log.job("ran")).unwrap();
            assert_eq!(log.entries(), ["ran"]);
        });
    }

    /// Called from one of the dispatcher's own jobs it does not wait, and the workers finish by
    /// themselves.
    #[test]
    fn jobs_on_two_workers_may_both_shut_it_down() {
        walk_through(|| {
            let (pool, gate) = (start(2), Gate::default());
            for key in 0..2 {
                let (inner, gate) = (Arc::clone(&pool), gate.clone());
                let job = move || {
                    gate.wait();
                    inner.shutdown();
                };
                pool.dispatch(key, job).unwrap();
            }
            gate.open();
            let_others_settle();
            assert_eq!(pool.stats().completed, 2);
        });
    }

    #[test]
    fn a_job_may_drop_the_dispatcher_and_the_jobs_behind_it_still_run() {
        walk_through(|| {
            let (pool, gate, log) = (start(2), Gate::default(), Log::new());
            let last = Arc::clone(&pool);
            pool.dispatch(0, gate.job()).unwrap();
            pool.dispatch(0, move || drop(last)).unwrap();
            pool.dispatch(0, log.job("ran")).unwrap();
            drop(pool);
            gate.open();
            let_others_settle();
            assert_eq!(log.entries(), ["ran"]);
        });
    }

    #[test]
    fn a_refused_jobs_destructor_may_use_the_dispatcher() {
        walk_through(|| {
            let (pool, log) = (start(1), Log::new());
            pool.shutdown();
            let (inner, refused) = (Arc::clone(&pool), log.clone());
            let value = OnDrop::new(move || refused.add(inner.dispatch(0, || ()).is_err()));
            assert!(matches!(pool.dispatch(0, value.job()), Err(PushError::ShutDown(_))));
            assert_eq!(log.entries(), [true]);
        });
    }
}
