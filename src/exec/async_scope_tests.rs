//! The contract of [`AsyncScope`].

use std::collections::VecDeque;
use std::time::Duration;

use super::{AsyncScope, KeyedDispatcher, SpawnError};
use crate::contract::{cases, check_model, generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::model::ModelTest;
use crate::queue::scenario::*;
use crate::queue::{Backpressure, PushError, QueueOptions};
use crate::sync::{Arc, Instant, thread};

fn start(workers: usize) -> (Arc<KeyedDispatcher>, AsyncScope) {
    (Arc::new(KeyedDispatcher::builder().workers(workers).start().unwrap()), AsyncScope::new())
}

/// Spawns a job that stays in flight until the gate is opened, and lets it start.
fn hold(scope: &AsyncScope, pool: &KeyedDispatcher) -> Gate {
    let gate = Gate::default();
    scope.spawn(pool, 0, gate.job()).unwrap();
    let_others_settle();
    gate
}

mod counting {
    use super::*;

    #[test]
    fn running_and_queued_jobs_are_in_flight() {
        walk_through(|| {
            let (pool, scope) = start(1);
            let gate = hold(&scope, &pool);
            scope.spawn(&pool, 0, || ()).unwrap();
            assert_eq!(scope.in_flight(), 2);
            gate.open();
            pool.shutdown();
            assert_eq!((scope.in_flight(), scope.panics()), (0, 0));
        });
    }

    #[test]
    fn a_job_is_counted_before_it_can_run() {
        explore(|| {
            let (pool, scope) = start(1);
            let inner = scope.clone();
            scope.spawn(&pool, 0, move || assert_eq!(inner.in_flight(), 1)).unwrap();
        });
    }

    /// Dispatches `job` as `KeyedDispatcher::dispatch` does.
    #[test]
    fn spawn_waits_for_room_with_no_lock_held() {
        walk_through(|| {
            let queue = QueueOptions::bounded(1).when_full(Backpressure::Block { timeout: None });
            let pool = KeyedDispatcher::builder().workers(1).queue(queue).start().unwrap();
            let (scope, log) = (AsyncScope::new(), Log::new());
            (1..=3).for_each(|entry| scope.spawn(&pool, 0, log.job(entry)).unwrap());
            pool.shutdown();
            assert_eq!(log.entries(), [1, 2, 3]);
        });
    }

    /// Either holds `job`, which is not in flight and is no panic.
    #[test]
    fn a_refused_job_is_handed_back_and_is_not_in_flight() {
        walk_through(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            pool.shutdown();
            let refused = scope.spawn(&pool, 0, log.job("ran")).unwrap_err();
            assert!(matches!(refused, SpawnError::Refused(PushError::ShutDown(_))));
            assert_eq!((scope.in_flight(), scope.panics()), (0, 0));
            refused.into_inner()();
            assert_eq!((log.entries(), scope.in_flight()), (vec!["ran"], 0));
        });
    }
}

mod waiting {
    use super::*;

    #[test]
    fn a_job_that_ends_as_the_waiter_falls_asleep_wakes_it() {
        explore(|| {
            let (pool, scope) = start(1);
            // The job wakes at the same instant as this thread, so either may go first without
            // a preemption. That leaves both preemptions for the race itself.
            scope.spawn(&pool, 0, || thread::sleep(SECOND)).unwrap();
            thread::sleep(SECOND);
            scope.wait();
            assert_eq!(scope.in_flight(), 0, "the wait ended before the job did");
        });
    }

    #[test]
    fn the_last_job_wakes_every_waiter() {
        explore(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            scope.spawn(&pool, 0, log.job("ran")).unwrap();
            let wait = move |scope: AsyncScope| {
                scope.wait();
                assert_eq!(log.entries(), ["ran"]);
            };
            spawn_with(&scope, wait.clone());
            wait(scope);
        });
    }

    #[test]
    fn wait_covers_the_jobs_that_a_job_spawns() {
        explore(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            let (inner_pool, inner, child) = (Arc::clone(&pool), scope.clone(), log.job("child"));
            scope.spawn(&pool, 0, move || inner.spawn(&inner_pool, 0, child).unwrap()).unwrap();
            scope.wait();
            assert_eq!(log.entries(), ["child"]);
        });
    }

    #[test]
    fn a_refusal_wakes_a_waiter_who_saw_the_job_counted() {
        explore(|| {
            let (pool, scope) = start(1);
            pool.shutdown();
            spawn_with(&scope, |scope| scope.wait());
            assert!(scope.spawn(&pool, 0, || ()).is_err());
        });
    }

    /// A panic is counted by the scope, and unwinds on to the dispatcher, which reports it.
    #[test]
    fn a_job_that_panics_is_counted_and_does_not_strand_the_waiter() {
        explore(|| {
            let (pool, scope) = start(1);
            scope.spawn(&pool, 0, panic_on_purpose).unwrap();
            scope.wait();
            assert_eq!((scope.in_flight(), scope.panics()), (0, 1));
            pool.shutdown();
            assert_eq!(pool.stats().failed, 1);
        });
    }

    /// At the deadline, fails with the number that still are.
    #[test]
    fn wait_timeout_waits_its_whole_timeout_and_says_how_many_are_left() {
        explore_on_time(|| {
            let (pool, scope) = start(1);
            let (gate, start) = (hold(&scope, &pool), Instant::now());
            assert_eq!(scope.wait_timeout(30 * SECOND).unwrap_err().count(), 1);
            assert_eq!(start.elapsed().as_secs(), 30);
            gate.open();
        });
    }

    /// A scope that is found drained is a success, however late that is.
    #[test]
    fn a_waiter_that_runs_late_does_not_time_out_on_a_drained_scope() {
        explore_on_time(|| {
            let (pool, scope) = start(1);
            scope.spawn(&pool, 0, || thread::sleep(SECOND)).unwrap();
            if let Err(left) = scope.wait_timeout(SECOND) {
                assert!(left.count() > 0, "the wait timed out, and says that {left}");
            }
        });
    }

    #[test]
    fn the_timeout_does_not_restart_when_the_scope_drains_and_fills_again() {
        explore_on_time(|| {
            let (pool, scope) = start(1);
            let (first, second, start) = (hold(&scope, &pool), Gate::default(), Instant::now());
            let waiter = spawn_with(&scope, |scope| scope.wait_timeout(30 * SECOND));
            thread::sleep(20 * SECOND);
            first.open();
            scope.wait();
            scope.spawn(&pool, 0, second.job()).unwrap();
            let expected = if waiter.join().unwrap().is_ok() { 20 } else { 30 };
            assert_eq!(start.elapsed().as_secs(), expected, "the seconds that the wait took");
            second.open();
        });
    }

    #[test]
    fn wait_timeout_takes_zero_and_the_longest_duration() {
        walk_through(|| {
            let (pool, scope) = start(1);
            assert_eq!(scope.wait_timeout(Duration::ZERO), Ok(()));
            let gate = hold(&scope, &pool);
            assert!(scope.wait_timeout(Duration::ZERO).is_err());
            gate.open();
            assert_eq!(scope.wait_timeout(Duration::MAX), Ok(()));
        });
    }

    #[test]
    fn real_threads_are_waited_for_round_after_round() {
        on_real_threads(|| {
            let ((pool, scope), log) = (start(3), Log::new());
            for round in 1..=20 {
                (0..50).for_each(|key| scope.spawn(&pool, key, log.job(key)).unwrap());
                scope.wait();
                assert_eq!(log.entries().len(), round * 50);
            }
        });
    }
}

mod cancelling {
    use super::*;

    #[derive(Clone, Copy, Debug)]
    enum Call {
        Spawn,
        SpawnAPanic,
        SpawnAPanickingDrop,
        LetTheRunningJobEnd,
        Wait,
        Cancel,
        Reset,
    }

    /// Jobs that have started run on; a long one can ask `is_cancelled`.
    #[test]
    fn generated_calls_agree_with_a_list_of_jobs() {
        use Call::*;
        generate(400, |case| {
            let calls = case.list(8, |case| {
                case.pick(&[
                    Spawn,
                    LetTheRunningJobEnd,
                    Wait,
                    SpawnAPanic,
                    SpawnAPanickingDrop,
                    LetTheRunningJobEnd,
                    Cancel,
                    Reset,
                ])
            });
            case.note(format_args!("with one worker: {calls:?}"));
            Explorer::new().timeouts(false).max_schedules(2).check(move || {
                let ((pool, scope), ran) = (start(1), Log::new());
                let (mut jobs, mut waiters) = (VecDeque::<(Gate, Call)>::new(), Vec::new());
                let (mut started, mut panics, mut is_cancelled) = (0, 0, false);
                for call in calls.iter().copied().chain([Cancel, LetTheRunningJobEnd]) {
                    let sentence = match call {
                        Spawn | SpawnAPanic | SpawnAPanickingDrop => {
                            let is_armed = matches!(call, SpawnAPanickingDrop) && !is_cancelled;
                            let captured = is_armed.then(|| OnDrop::new(panic_on_purpose));
                            let (gate, note) = (Gate::default(), ran.job(()));
                            started += usize::from(jobs.is_empty() && !is_cancelled);
                            jobs.extend((!is_cancelled).then(|| (gate.clone(), call)));
                            let outcome = scope.spawn(&pool, 0, move || {
                                note();
                                gate.wait();
                                matches!(call, SpawnAPanic).then(panic_on_purpose);
                                drop(captured);
                            });
                            promise_eq!(matches!(outcome, Err(SpawnError::Cancelled(_))), is_cancelled, "`SpawnError::Cancelled` if the scope is cancelled, and otherwise `SpawnError::Refused` with the dispatcher's error.");
                            "Counts one more job in flight, unless the scope is cancelled."
                        }
                        LetTheRunningJobEnd => {
                            if let Some((gate, kind)) = jobs.pop_front() {
                                gate.open();
                                panics += u64::from(!matches!(kind, Spawn));
                            }
                            let skipped = jobs.iter().filter(|_| is_cancelled);
                            panics += skipped.filter(|it| matches!(it.1, SpawnAPanickingDrop)).count() as u64;
                            jobs.retain(|_| !is_cancelled);
                            started += jobs.len().min(1);
                            "Counts one job out, with its panic if any, and wakes those who wait if it was the last."
                        }
                        Wait => {
                            waiters.push(spawn_with(&scope, |scope| scope.wait()));
                            "Waits until no job is in flight."
                        }
                        Cancel => {
                            scope.cancel();
 is_cancelled = true;
                            "Refuses new jobs, and has the queued ones dropped unrun when their turn comes."
                        }
                        Reset => {
                            promise_eq!(scope.reset().map_or_else(|left| left.count(), |()| 0), jobs.len(), "If jobs are in flight, since cancelled ones would come back to life. Nothing is changed.");
                            if jobs.is_empty() {
                                (panics, is_cancelled) = (0, false);
                            }
                            "Makes the scope as new: not cancelled, and with no panics counted."
                        }
                    };
                    let_others_settle();
                    let given = (scope.in_flight(), scope.panics(), scope.is_cancelled(), ran.entries().len());
                    promise_eq!(given, (jobs.len(), panics, is_cancelled, started), sentence);
                    promise!(waiters.iter().all(|it| it.is_finished() == jobs.is_empty()), sentence);
                    waiters.retain(|waiter| !waiter.is_finished());
                }
            });
        });
    }

    /// A scope whose only worker is held up until the end, so that its jobs stay in flight.
    struct Stalled {
        pool: Arc<KeyedDispatcher>,
        scope: AsyncScope,
        gate: Gate,
    }

    impl Drop for Stalled {
        fn drop(&mut self) {
            self.gate.open();
        }
    }

    #[test]
    fn generated_races_to_spawn_cancel_and_reset_have_one_order() {
        let new = || {
            let ((pool, scope), gate) = (start(1), Gate::default());
            pool.dispatch(0, gate.job()).unwrap();
            let_others_settle();
            Stalled { pool, scope, gate }
        };
        // The model is the number of jobs in flight, and whether the scope is cancelled.
        let spawn = |model: &mut (usize, bool)| {
            model.0 += usize::from(!model.1);
            !model.1
        };
        let reset = |model: &mut (usize, bool)| {
            model.1 &= model.0 > 0;
            model.0 == 0
        };
        let mut test = ModelTest::new(new, (0, false))
            .op("spawn", |it| it.scope.spawn(&it.pool, 0, || ()).is_ok(), spawn)
            .op("cancel", |it| it.scope.cancel(), |model| model.1 = true)
            .op("reset", |it| it.scope.reset().is_ok(), reset)
            .op("in_flight", |it| it.scope.in_flight(), |model| model.0)
            .op("is_cancelled", |it| it.scope.is_cancelled(), |model| model.1);
        // Each change races with each pair of changes, which few drawn scenarios would do.
        let changes = ["spawn()", "cancel()", "reset()"];
        for number in 0..27 {
            let [one, first, second] = [1, 3, 9].map(|place| changes[number / place % 3]);
            test =
                test.scenario(&[], &[&[one], &[first, second]], &["in_flight()", "is_cancelled()"]);
        }
        let sentences = [
            (" spawn(", "Counts one more job in flight, unless the scope is cancelled."),
            (
                "",
                "If jobs are in flight, since cancelled ones would come back to life. Nothing is changed.",
            ),
        ];
        check_model(
            test.explorer(Explorer::new().timeouts(false).preemptions(1).max_schedules(30))
                .size(2, 2)
                .draw(0, cases(20)),
            &sentences,
        );
    }

    /// It is in flight until it has run or been skipped, and all that it captured has been dropped.
    /// Runs the job, or drops it if the scope is cancelled, and only then gives up the guard.
    #[test]
    fn a_skipped_job_is_dropped_outside_the_lock_and_while_it_still_counts() {
        walk_through(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            let gate = hold(&scope, &pool);
            let (inner, seen) = (scope.clone(), log.clone());
            scope.spawn(&pool, 0, OnDrop::new(move || seen.add(inner.in_flight())).job()).unwrap();
            scope.cancel();
            gate.open();
            scope.wait();
            assert_eq!(log.entries(), [1]);
        });
    }

    /// Counts one more job in flight, unless the scope is cancelled.
    #[test]
    fn after_cancel_and_wait_nothing_is_in_flight_whoever_was_spawning() {
        explore(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            let drained = log.job("drained");
            let canceller = spawn_with(&scope, |scope| {
                scope.cancel();
                scope.wait();
                drained();
            });
            let accepted = scope.spawn(&pool, 0, OnDrop::new(log.job("job gone")).job()).is_ok();
            canceller.join().unwrap();
            let outlived = accepted && log.entries()[0] == "drained";
            assert!(!outlived, "a job was in flight after cancel and wait had returned");
        });
    }

    #[test]
    fn a_reset_that_races_with_a_job_neither_forgets_it_nor_fails_for_nothing() {
        explore(|| {
            let (pool, scope) = start(1);
            let resetter = spawn_with(&scope, |scope| scope.reset());
            let inner = scope.clone();
            let job = move || assert_eq!(inner.in_flight(), 1, "the reset forgot this job");
            scope.spawn(&pool, 0, job).unwrap();
            if let Err(refusal) = resetter.join().unwrap() {
                assert_eq!(refusal.count(), 1, "the jobs that kept the scope from a reset");
            }
        });
    }

    #[test]
    fn reset_is_refused_while_jobs_are_in_flight_and_then_makes_the_scope_new() {
        walk_through(|| {
            let ((pool, scope), log) = (start(1), Log::new());
            scope.spawn(&pool, 0, panic_on_purpose).unwrap();
            let gate = hold(&scope, &pool);
            scope.cancel();
            let error = scope.reset().unwrap_err();
            assert_eq!(error.to_string(), "the scope still has 1 job in flight");
            assert_eq!((scope.is_cancelled(), scope.panics()), (true, 1));

            gate.open();
            scope.wait();
            assert_eq!(scope.reset(), Ok(()));
            assert_eq!((scope.is_cancelled(), scope.panics()), (false, 0));
            scope.spawn(&pool, 0, log.job("ran")).unwrap();
            scope.wait();
            assert_eq!(log.entries(), ["ran"]);
        });
    }
}
