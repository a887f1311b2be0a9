//! The contract of [`KeyedDispatcher`].

use std::io::ErrorKind;

use super::{DispatcherStats, Job, KeyedDispatcher};
use crate::contract::{cases, generate, promise, promise_eq};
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

    /// Runs every task that the queue accepts, and returns when no more can come.
    #[test]
    fn the_stack_does_not_grow_with_a_long_run_of_jobs_or_of_panics() {
        // Unlike `panic!`, this prints nothing.
        let fail = || std::panic::resume_unwind(Box::new(ON_PURPOSE));
        on_real_threads(move || {
            let (pool, count) = (start(1), cases(50_000) as u64);
            for job in [|| (), fail] {
                (0..count).for_each(|_| pool.dispatch(0, job).unwrap());
            }
            pool.shutdown();
            assert_eq!(counts(pool.stats()), [2 * count, 0, count, count]);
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

mod stopping;
