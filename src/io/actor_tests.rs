//! The contract of `Actor` and `Strand`, in the first two steps of chapter 13's exercise.

use std::time::Duration;

use crate::contract::{cases, generate, promise, promise_eq};
use crate::explore;
use crate::io::scenario::*;
use crate::io::{Actor, IoContext, Strand, WorkGuard};
use crate::sync::{Arc, thread};

mod posting {
    use super::*;

    /// Queues `job`, and sees to it that a flush is on its way. `schedule_flush` sends one off.
    #[test]
    fn post_leaves_the_job_to_the_context() {
        race(|| {
            let (context, log) = (context(), Log::new());
            let strand = Strand::new(&context);
            assert!(
                context.wait_for_rest(Duration::ZERO).is_some(),
                "an idle strand counts as work"
            );
            strand.post(log.job(()));
            assert!(log.entries().is_empty(), "post ran the job itself");
            assert!(context.wait_for_rest(Duration::ZERO).is_none(), "no flush was scheduled");
        });
    }

    /// A service that stops clears its context, and others may still hold handles to that.
    #[test]
    fn jobs_that_can_never_run_are_dropped() {
        race(|| {
            for (waiting, is_cleared) in [(2, false), (2, true), (0, false), (0, true)] {
                let (context, token) = (context(), Arc::new(()));
                let strand = Strand::new(&context);
                let post = |token: Arc<()>| strand.post(move || drop(token));
                (0..waiting).for_each(|_| post(token.clone()));
                let held = || Arc::strong_count(&token) - 1;
                assert_eq!(held(), waiting, "a job that could still run was dropped");
                if is_cleared {
                    context.clear();
                } else {
                    drop(context);
                }
                (0..2).for_each(|_| post(token.clone()));
                promise_eq!(held(), 0, "An abandoned actor drops the job instead.");
            }
        });
    }

    #[test]
    fn a_job_that_races_the_end_of_the_context_is_dropped() {
        explore(|| {
            let (context, token) = (context(), Arc::new(()));
            let strand = Strand::new(&context);
            strand.post(|| ());
            let (theirs, held) = (strand.clone(), token.clone());
            let poster = thread::spawn(move || theirs.post(move || drop(held)));
            drop(context);
            poster.join().unwrap();
            assert_eq!(Arc::strong_count(&token), 1, "a job outlived the context");
        });
    }

    /// A job's destructor may post to this actor, so no job is ever dropped under the lock.
    #[test]
    fn a_dropped_job_may_post_from_its_destructor() {
        race(|| {
            let (strand, log) = (Strand::new(&context()), Log::new());
            // The first finds the strand idle, and the second finds it abandoned.
            for n in 0..2 {
                let (own, log) = (strand.clone(), log.clone());
                let held = OnDrop(move || {
                    own.post(|| ());
                    log.push(n);
                });
                strand.post(move || drop(held));
            }
            assert_eq!(log.entries(), [0, 1]);
        });
    }
}

mod flushing {
    use super::*;

    const RUNS: &str =
        "Runs queued jobs, oldest first, outside the lock and with their panics caught.";
    const GIVES_UP: &str = "One turn. Then gives up the state: to the inbox if no job is left, or to \
        `schedule_flush` once it has run `JOBS_PER_TURN`, so that other work gets a turn too.";

    /// A turn ends in one way when its jobs run out, and in another when its budget does.
    #[test]
    fn a_post_that_races_the_end_of_a_flush_is_not_stranded() {
        for backlog in [1_usize, 2, 63, 64, 65] {
            explore::Explorer::new().preemptions(16).max_schedules(cases(2000)).check(move || {
                let (context, log) = (context(), Log::new());
                let (strand, (sender, poster)) =
                    (Strand::new(&context), std::sync::mpsc::channel());
                for number in 0..backlog {
                    let (own, log, sender) = (strand.clone(), log.clone(), sender.clone());
                    strand.post(move || {
                        log.push(number);
                        // A turn is counted in jobs, however long they take.
                        (number == 0).then(|| thread::sleep(3600 * SECOND));
                        if number == backlog.saturating_sub(2) {
                            let post = move || own.post(log.job(backlog));
                            sender.send(thread::spawn(post)).unwrap();
                        }
                    });
                }
                let own = context.clone();
                context.post(move || own.stop());
                context.run();
                promise!(log.entries().len() >= backlog.min(64), GIVES_UP);
                poster.try_recv().unwrap().join().unwrap();
                context.restart();
                context.run();
                promise!(log.entries().into_iter().eq(0..=backlog), RUNS);
            });
        }
    }

    #[test]
    fn jobs_never_overlap_on_two_threads() {
        race(|| {
            let (context, log) = (context(), Log::new());
            let (strand, guard) = (Strand::new(&context), WorkGuard::new(&context));
            let workers = Workers::start(&context, 2);
            for n in 1..=3 {
                let log = log.clone();
                strand.post(move || {
                    log.push(n);
                    explore::step("in a job");
                    log.push(n);
                });
            }
            drop(guard);
            workers.join();
            assert_eq!(log.entries(), [1, 1, 2, 2, 3, 3]);
        });
    }

    #[test]
    fn post_does_not_wait_for_a_running_job() {
        race(|| {
            let (context, running, posted) = (context(), Latch::new(1), Latch::new(1));
            let (strand, log) = (Strand::new(&context), Log::new());
            let (start, theirs) = (running.job(), posted.clone());
            strand.post(move || {
                start();
                theirs.wait();
            });
            let workers = Workers::start(&context, 2);
            running.wait();
            strand.post(log.job("second"));
            posted.count_down();
            workers.join();
            assert_eq!(log.entries(), ["second"]);
        });
    }

    #[test]
    fn two_strands_run_side_by_side() {
        race(|| {
            let (context, both_running) = (context(), Latch::new(2));
            Strand::new(&context).post(both_running.meeting());
            Strand::new(&context).post(both_running.meeting());
            Workers::start(&context, 2).join();
            both_running.wait();
        });
    }

    /// Jobs that are numbered as they are posted. Each posts `offspring` more, up to `total` in all.
    #[derive(Clone, Copy, Debug)]
    struct Family {
        offspring: usize,
        total: usize,
        panics_every: usize,
    }

    impl Family {
        /// Posts the job with this `number`. The actor's state is how many have been posted.
        fn post(self, actor: &Actor<usize>, log: &Log<Option<usize>>, number: usize) {
            let (own, log) = (actor.clone(), log.clone());
            actor.post(move |posted| {
                log.push(Some(number));
                let children = *posted..self.total.min(*posted + self.offspring);
                *posted = children.end;
                children.for_each(|child| self.post(&own, &log, child));
                assert!(!(number + 1).is_multiple_of(self.panics_every), "on purpose");
            });
        }
    }

    /// Other work, which logs `None` and then goes to the back of the context's queue again.
    fn interleave(context: &IoContext, log: Log<Option<usize>>, times: usize) {
        let own = context.clone();
        context.post(move || {
            log.push(None);
            (times > 1).then(|| interleave(&own, log, times - 1));
        });
    }

    #[test]
    fn a_busy_strand_of_generated_jobs_lets_others_in_after_each_full_turn() {
        generate(300, |case| {
            let first = case.pick(&[1, 40, 62, 126, 1100]) + case.below(5);
            let total = first + case.pick(&[0, 1, 62, 200]);
            let (offspring, panics_every) = (case.pick(&[1, 2, 50]), case.pick(&[9999, 64, 7, 1]));
            let family = Family { offspring, total, panics_every };
            case.note(format_args!("post {first} jobs of {family:?}, and drop the actor"));
            let ((context, panics), log) = (reporting_context(), Log::new());
            let actor = Actor::new(&context, first);
            (0..first).for_each(|number| family.post(&actor, &log, number));
            drop(actor);
            interleave(&context, log.clone(), total.div_ceil(64));
            context.run();

            let log = log.entries();
            promise!(log.iter().flatten().copied().eq(0..total), RUNS);
            promise_eq!(panics.entries().len(), total / panics_every, RUNS);
            let turns: Vec<_> = log.split(Option::is_none).map(<[_]>::len).collect();
            let full = (0..total).step_by(64).map(|done| (total - done).min(64));
            promise_eq!(turns, Vec::from_iter(full.chain([0])), GIVES_UP);
        });
    }

    /// A job's destructor may post to this actor, so no job is ever dropped under the lock.
    #[test]
    fn generated_jobs_are_run_or_dropped_when_the_context_is_cleared_during_a_turn() {
        generate(60, |case| {
            let count = case.pick(&[1, 63, 127]) + case.below(4);
            let clearer = case.below(count);
            case.note(format_args!("post {count} jobs, of which job {clearer} clears the context"));
            explore::Explorer::new().max_schedules(1).check(move || {
                let (context, gone) = (context(), Log::new());
                let strand = Strand::new(&context);
                for number in 0..count {
                    let (own, context, gone) = (strand.clone(), context.clone(), gone.clone());
                    let held = OnDrop(move || {
                        own.post(|| ());
                        gone.push(number);
                    });
                    strand.post(move || {
                        if number == clearer {
                            context.clear();
                        }
                        drop(held);
                    });
                }
                context.run();
                promise_eq!(gone.entries().len(), count, GIVES_UP);
            });
        });
    }

    #[test]
    fn generated_posts_from_two_threads_run_once_each_and_in_order() {
        generate(120, |case| {
            let threads = 1 + case.below(2);
            let plans =
                [(); 2].map(|()| case.list(2, |case| case.pick(&["plain", "posts", "panics"])));
            case.note(format_args!("{threads} workers, and two threads that post {plans:?}"));
            explore::Explorer::new().max_schedules(30).check(move || {
                explore::expect_panic("on purpose");
                let ((context, _), log) = (reporting_context(), Log::new());
                let (actor, guard) = (Actor::new(&context, log.clone()), WorkGuard::new(&context));
                let workers = Workers::start(&context, threads);
                let posters = [0, 1].map(|poster| {
                    let (actor, plan) = (actor.clone(), plans[poster].clone());
                    thread::spawn(move || {
                        for (number, kind) in plan.into_iter().enumerate() {
                            let own = actor.clone();
                            actor.post(move |log| {
                                log.push((poster, number));
                                (kind == "posts").then(|| own.post(|log| log.push((2, 0))));
                                assert!(kind != "panics", "on purpose");
                            });
                        }
                    })
                });
                posters.into_iter().for_each(|poster| poster.join().unwrap());
                drop(guard);
                workers.join();
                let of = |poster| {
                    log.entries().into_iter().filter(move |it| it.0 == poster).map(|it| it.1)
                };
                let nested = plans.concat().iter().filter(|&&kind| kind == "posts").count();
                promise!(
                    [0, 1].into_iter().all(|it| of(it).eq(0..plans[it].len()))
                        && of(2).count() == nested,
                    RUNS
                );
            });
        });
    }

    #[test]
    fn real_threads_keep_each_posters_order() {
        let ((context, panics), log) = (reporting_context(), Log::new());
        let (actor, guard) = (Actor::new(&context, [0; 3]), WorkGuard::new(&context));
        let workers = Workers::start(&context, 4);
        thread::scope(|posters| {
            for poster in 0..3 {
                let actor = &actor;
                let job = move |n| {
                    move |next: &mut [u32; 3]| {
                        assert_eq!(std::mem::replace(&mut next[poster], n + 1), n);
                    }
                };
                posters.spawn(move || (0..2_000).for_each(|n| actor.post(job(n))));
            }
        });
        let theirs = log.clone();
        actor.post(move |next| theirs.push(*next));
        drop(guard);
        workers.join();
        assert_eq!((log.entries(), panics.entries()), (vec![[2_000; 3]], vec![]));
    }
}
