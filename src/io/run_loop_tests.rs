//! The contract of `IoContext::run`, in the steps of chapter 12's exercise.

use std::time::Duration;

use crate::contract::{generate, promise, promise_eq};
use crate::explore::{self, cost::cost_of};
use crate::io::scenario::*;
use crate::io::{IoContext, Source, WorkGuard};
use crate::queue::scenario::{AGES, every_schedule};
use crate::sync::{Arc, Instant, thread};
use crate::sys::{Listener, Ready};

mod one_thread {
    use super::*;

    #[test]
    fn run_returns_at_once_when_there_is_no_work() {
        race(|| {
            let context = context();
            context.run();
            assert!(!context.is_stopped(), "running out of work is not a stop");
        });
    }

    /// Does the context's work on this thread, front first, and sleeps while there is none yet.
    #[test]
    fn jobs_wait_for_run_and_then_run_in_order() {
        race(|| {
            let (context, log) = (context(), Log::new());
            (1..=3).for_each(|n| context.post(log.job(n)));
            assert_eq!(log.entries(), [], "post ran a job");
            context.run();
            assert_eq!(log.entries(), [1, 2, 3]);
        });
    }

    #[test]
    fn a_job_can_post_a_job_which_goes_to_the_back() {
        race(|| {
            let (context, log) = (context(), Log::new());
            let (own, inner) = (context.clone(), log.job("inner"));
            context.post(move || own.post(inner));
            context.post(log.job("outer"));
            context.run();
            assert_eq!(log.entries(), ["outer", "inner"]);
        });
    }

    /// Then moves it from `unfinished` to `finished`, and calls `announce_rest`.
    #[test]
    fn run_can_be_called_again_for_later_work() {
        race(|| {
            let (context, log) = (context(), Log::new());
            for round in 0..2 {
                context.post(log.job(round));
                context.run();
            }
            assert_eq!(log.entries(), [0, 1]);
            assert_eq!(
                context.wait_for_rest(Duration::ZERO),
                Some(2),
                "both jobs count as finished"
            );
        });
    }

    /// A job that panics is reported and costs nothing else. Runs a job or an event that has been
    /// taken from the queue, with the lock released and its panic caught.
    #[test]
    fn a_job_that_panics_is_reported_and_the_next_one_runs() {
        race(|| {
            explore::expect_panic("on purpose");
            let ((context, panics), log) = (reporting_context(), Log::new());
            context.post(|| panic!("on purpose"));
            context.post(log.job("next"));
            context.run();
            assert_eq!(panics.entries(), ["on purpose"]);
            assert_eq!(log.entries(), ["next"]);
        });
    }
}

mod sleeping {
    use super::*;

    /// Waits for events once, with the lock released, until the first timer's deadline at most.
    #[test]
    fn run_sleeps_until_a_timer_is_due() {
        on_time(|| {
            let (context, start) = (context(), Instant::now());
            context.post_after(30 * SECOND, || ());
            context.run();
            assert_eq!(start.elapsed(), 30 * SECOND);
        });
    }

    #[test]
    fn a_guard_keeps_run_going_without_spinning_until_it_is_dropped() {
        explore(|| {
            let context = context();
            let guard = WorkGuard::new(&context);
            let worker = thread::spawn(move || context.run());
            thread::sleep(SECOND);
            assert!(!worker.is_finished(), "run returned although a guard is held");
            drop(guard);
            worker.join().unwrap();
        });
    }

    /// Whoever takes the lock in the meantime finds `poller_asleep` set. Releases the lock and, if
    /// a thread sleeps in the poller, interrupts it.
    #[test]
    fn each_post_wakes_a_thread_that_sleeps() {
        race(|| {
            let context = context();
            let guard = WorkGuard::new(&context);
            let workers = Workers::start(&context, 1);
            for _ in 0..2 {
                let ran = Latch::new(1);
                context.post(ran.job());
                ran.wait();
            }
            drop(guard);
            workers.join();
        });
    }

    /// That is a system call, so one sleep gets at most one.
    #[test]
    fn one_sleep_is_interrupted_once_however_many_jobs_are_posted() {
        // With no preemption, the sleeper does not run until all three are posted.
        explore::Explorer::new().preemptions(0).check(|| {
            let context = context();
            let guard = WorkGuard::new(&context);
            let workers = Workers::start(&context, 1);
            thread::sleep(SECOND);
            (0..3).for_each(|_| context.post(|| ()));
            assert_eq!(context.interrupts(), 1, "the system calls that three posts made");
            drop(guard);
            workers.join();
        });
    }

    /// On return it is clear.
    #[test]
    fn a_sleep_that_a_timer_has_ended_is_not_interrupted() {
        on_time(|| {
            let context = context();
            let own = context.clone();
            context.post_after(SECOND, move || own.post(|| ()));
            context.run();
            assert_eq!(context.interrupts(), 0, "the system calls made while nobody slept");
        });
    }

    /// Whether `run` should return: the context is stopped, or it has no unfinished job or event,
    /// no timer, no socket and no guard.
    #[test]
    fn a_socket_counts_as_work_until_it_is_removed() {
        race(|| {
            let (context, ran) = (context(), Latch::new(1));
            let token = context.add_source(Arc::new(Watcher(|| ())));
            let workers = Workers::start(&context, 1);
            context.post(ran.job());
            ran.wait();
            assert!(context.remove_source(token).is_some());
            workers.join();
        });
    }

    #[test]
    fn real_threads_hand_a_socket_the_event_that_ended_their_sleep() {
        let (context, log) = (context(), Log::new());
        let (own, seen) = (context.clone(), log.clone());
        let token = context.add_source(Arc::new(Watcher(move || {
            seen.push("readable");
            own.stop();
        })));
        let mut listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
        listener.register(context.poller(), token).unwrap();
        let _client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let own = context.clone();
        context.post_after(8 * SECOND, move || own.stop());
        context.run();
        context.clear();
        assert_eq!(log.entries(), ["readable"]);
    }

    #[test]
    fn a_job_that_posts_itself_for_ever_does_not_starve_a_timer() {
        fn until_logged(context: IoContext, log: Log<()>) {
            if log.entries().is_empty() {
                context.clone().post(move || until_logged(context, log));
            }
        }
        race(|| {
            let (context, log) = (context(), Log::new());
            until_logged(context.clone(), log.clone());
            let (own, job) = (context.clone(), log.job(()));
            context.post(move || drop(own.post_after(Duration::ZERO, job)));
            context.run();
            assert_eq!(log.entries().len(), 1);
        });
    }

    #[test]
    fn an_earlier_timer_cuts_the_sleep_short() {
        on_time(|| {
            let (context, start) = (context(), Instant::now());
            let late = context.post_after(60 * SECOND, || panic!("a cancelled timer ran"));
            let workers = Workers::start(&context, 1);
            thread::sleep(SECOND);
            context.post_after(SECOND, move || assert!(late.cancel()));
            workers.join();
            assert_eq!(start.elapsed(), 2 * SECOND);
        });
    }

    #[test]
    fn stop_overrides_a_guard_and_can_be_repeated() {
        let scenario = || {
            let context = context();
            let _guard = WorkGuard::new(&context);
            let workers = Workers::start(&context, 1);
            context.stop();
            assert!(context.is_stopped());
            context.stop();
            workers.join();
        };
        race(scenario);
        every_schedule().check(scenario);
    }

    /// A job or an actor's turn that has begun is finished first.
    #[test]
    fn a_job_can_stop_its_context_and_the_rest_wait_for_restart() {
        race(|| {
            let (context, log) = (context(), Log::new());
            let own = context.clone();
            context.post(move || own.stop());
            context.post(log.job("rest"));
            context.run();
            context.run();
            assert!(log.entries().is_empty(), "a job started after the stop");
            context.restart();
            context.run();
            assert_eq!(log.entries(), ["rest"]);
        });
    }
}

mod many_threads;
