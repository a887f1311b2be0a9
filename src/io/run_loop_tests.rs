//! The contract of `IoContext::run`, in the steps of chapter 12's exercise.

use crate::contract::{generate, promise, promise_eq};
use crate::explore;
use crate::io::scenario::*;
use crate::io::{IoContext, Source, WorkGuard};
use crate::sync::{Arc, Instant, thread};
use crate::sys::Ready;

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
                context.wait_for_rest(std::time::Duration::ZERO),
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
            context.post(move || drop(own.post_after(std::time::Duration::ZERO, job)));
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
        race(|| {
            let context = context();
            let _guard = WorkGuard::new(&context);
            let workers = Workers::start(&context, 1);
            context.stop();
            context.stop();
            workers.join();
            assert!(context.is_stopped());
        });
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

mod many_threads {
    use super::*;

    /// A source whose one event runs a job.
    struct AsEvent<F>(std::sync::Mutex<Option<F>>);

    impl<F: FnOnce() + Send> Source for AsEvent<F> {
        fn on_ready(self: Arc<Self>, _: Ready) {
            let job = self.0.lock().unwrap().take();
            job.expect("the event is run once")();
        }
    }

    /// Each job is due after some seconds, and then takes some. Job 0 may stop the context for a while.
    #[test]
    fn generated_jobs_start_as_soon_as_a_thread_is_free() {
        generate(150, |case| {
            let (threads, stops) = (1 + case.below(3), case.one_in(5));
            let jobs = case
                .list(3, |case| (case.pick(&[0, 0, 2, 5]), case.pick(&[0, 3, 7]), case.one_in(2)));
            case.note(format_args!(
                "{threads} threads; stops: {stops}; (due, takes, is posted by a job): {jobs:?}"
            ));
            let are_events = case.one_in(3);
            case.note(format_args!("those that are due at once come as events: {are_events}"));
            let panics: Vec<_> = jobs.iter().map(|_| case.one_in(5)).collect();
            case.note(format_args!("whether each ends in a panic: {panics:?}"));
            explore::Explorer::new().early_timeouts(false).max_schedules(15).check(move || {
                explore::expect_panic("on purpose");
                let ((context, _), log, start) = (reporting_context(), Log::new(), Instant::now());
                let guard = WorkGuard::new(&context);
                let workers = Workers::start(&context, threads);
                for (number, &(due, takes, is_nested)) in jobs.iter().enumerate() {
                    let (log, own, panics) = (log.clone(), context.clone(), panics[number]);
                    let job = move || {
                        log.push((number, start.elapsed().as_secs() as u32));
                        (stops && number == 0).then(|| own.stop());
                        thread::sleep(takes * SECOND);
                        assert!(!panics, "on purpose");
                    };
                    let own = context.clone();
                    let post = move || match due {
                        0 if are_events => own.queue_turns([Arc::new(AsEvent(Some(job).into())) as Arc<dyn Source>]),
                        0 => own.post(job),
                        _ => _ = own.post_after(due * SECOND - start.elapsed().min(due * SECOND), job),
                    };
                    if is_nested { context.post(post) } else { post() }
                }
                drop(guard);
                workers.join();
                promise!(stops || log.entries().len() == jobs.len(), "Returns, on every thread, after `stop` or when nothing is left: no job queued or running \
                     anywhere, no timer, no socket and no `WorkGuard`.");
                context.restart();
                context.run();
                let ran = log.entries();
                let mut numbers: Vec<_> = ran.iter().map(|entry| entry.0).collect();
                numbers.sort_unstable();
                promise_eq!(numbers, Vec::from_iter(0..jobs.len()), "Queued jobs and timers stay where they are.");
                let finished = jobs.iter().map(|job| 1 + u64::from(job.2)).sum();
                promise_eq!(context.wait_for_rest(std::time::Duration::ZERO), Some::<u64>(finished), "Then moves it from `unfinished` to `finished`, and calls `announce_rest`.");
                let busy = |at| ran.iter().filter(|&&(it, began)| (began..began + jobs[it].1).contains(&at)).count();
                let is_prompt = |&(it, began): &(usize, u32)| (jobs[it].0..began).all(|at| busy(at) == threads);
                promise!(stops || ran.iter().all(is_prompt), "`work` may take long, so whatever is left in the queue, even the poll, needs another thread.");
            });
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

    #[test]
    fn a_job_can_post_while_another_thread_has_the_poll() {
        on_time(|| {
            let (context, ran) = (context(), Latch::new(1));
            let guard = WorkGuard::new(&context);
            let workers = Workers::start(&context, 2);
            thread::sleep(SECOND);
            let (own, inner) = (context.clone(), ran.job());
            context.post(move || own.post(inner));
            ran.wait();
            drop(guard);
            workers.join();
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
            (0..3).for_each(|_| context.post(|| ()));
            assert_eq!(explore::notifies() - before, 1, "the notifies that three posts made");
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
}
