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
            let left = scope.wait_timeout(30 * SECOND).unwrap_err();
            assert_eq!(left.to_string(), "the scope still has 1 job in flight");
            assert!((30 * SECOND..30 * SECOND + MOMENT).contains(&start.elapsed()));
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
    fn generated_waiters_whom_a_refill_overtakes_are_woken_again() {
        generate(30, |case| {
            let (refills, waiters) = (1 + case.below(3), 1 + case.below(3));
            let timeout = case.pick(&[Duration::MAX, AGES]);
            case.note(format_args!("{waiters} wait for {timeout:?}, through {refills} refills"));
            step_by_step().check(move || {
                let (pool, scope) = start(1);
                let mut gate = hold(&scope, &pool);
                let wait = move |scope: AsyncScope| scope.wait_timeout(timeout);
                let waiters = Vec::from_iter((0..waiters).map(|_| spawn_with(&scope, wait)));
                for _ in 0..refills {
                    let_others_settle();
                    // The worker drains the scope, and fills it again before any waiter has run.
                    let running = std::mem::take(&mut gate);
                    let (own_pool, own, job) = (Arc::clone(&pool), scope.clone(), gate.job());
                    pool.dispatch(0, move || own.spawn(&own_pool, 0, job).unwrap()).unwrap();
                    running.open();
                }
                let_others_settle();
                gate.open();
                let_others_settle();
                promise!(
                    waiters.iter().all(|waiter| waiter.is_finished()),
                    "Counts one job out, with its panic if any, and wakes those who wait if it was \
                     the last."
                );
            });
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

mod cancelling;
