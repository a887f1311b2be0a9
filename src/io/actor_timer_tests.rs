//! The contract of an actor's timers: the last step of chapter 13's exercise.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use crate::contract::{generate, promise_eq};
use crate::explore;
use crate::io::scenario::*;
use crate::io::{Actor, Timer};
use crate::sync::{Arc, Instant, thread};

/// What a generated timer does when its time has come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Job,
    JobThatPanics,
    Tick,
}

const POSTS: &str = "Posts `job` to this actor once `delay` has passed. Like \
    `IoContext::repeat`, with each tick a job of this actor: a game's tick, for instance.";

#[test]
fn generated_timers_fire_on_time_whether_or_not_a_handle_is_kept() {
    let delays = [SECOND, 2 * SECOND, SECOND * 3 / 2, SECOND / 2000, 5_000_000 * SECOND];
    generate(100, |case| {
        let kinds = [Kind::Job, Kind::Tick, Kind::JobThatPanics];
        let timers = case.list(3, |case| (case.pick(&delays), case.pick(&kinds)));
        let (is_kept, busy) = (case.one_in(2), case.pick(&[Duration::ZERO, SECOND * 5 / 4]));
        let backlog = case.pick(&[0, 200]);
        case.note(format_args!("the timers: {timers:?}; the actor is kept: {is_kept}"));
        case.note(format_args!("a job keeps it busy for the first {busy:?}"));
        case.note(format_args!("{backlog} more jobs are posted before the timers are made"));
        explore::Explorer::new().early_timeouts(false).max_schedules(1).check(move || {
            explore::expect_panic("on purpose");
            let ((context, panics), log, start) = (reporting_context(), Log::new(), Instant::now());
            let actor = Actor::new(&context, (log.clone(), backlog));
            actor.post(move |_| thread::sleep(busy));
            (0..backlog).for_each(|_| actor.post(|(_, waiting)| *waiting -= 1));
            let note = move |(log, waiting): &mut (Log<_>, usize)| {
                log.push((start.elapsed(), *waiting));
            };
            let endless = actor.post_after(Duration::MAX, note);
            for &(delay, kind) in &timers {
                if kind == Kind::Tick {
                    let tick = move |state: &mut _, _| {
                        note(state);
                        Break(())
                    };
                    actor.repeat(delay, tick).unwrap();
                } else {
                    actor.post_after(delay, move |state| {
                        note(state);
                        assert!(kind != Kind::JobThatPanics, "on purpose");
                    });
                }
            }
            let _kept = is_kept.then_some(actor);
            assert!(endless.cancel());
            context.run();
            let mut due: Vec<_> = timers.iter().map(|timer| timer.0.max(busy)).collect();
            due.sort_unstable();
            let (times, jobs_overtaken): (Vec<_>, Vec<_>) = log.entries().into_iter().unzip();
            promise_eq!(times, due, POSTS);
            promise_eq!(jobs_overtaken, vec![0; due.len()], POSTS);
            let failing = timers.iter().filter(|timer| timer.1 == Kind::JobThatPanics);
            promise_eq!(panics.entries().len(), failing.count(), POSTS);
        });
    });
}

/// The timer keeps the actor alive until it ends.
#[test]
fn a_timer_keeps_its_actor_and_then_lets_it_go() {
    on_time(|| {
        let (context, log) = (context(), Log::new());
        let theirs = log.clone();
        let actor = Actor::new(&context, (log.clone(), OnDrop(move || theirs.push("dropped"))));
        let _timer = actor
            .repeat(SECOND, |(log, _), _| {
                log.push("tick");
                Break(())
            })
            .unwrap();
        drop(actor);
        context.run();
        assert_eq!(log.entries(), ["tick", "dropped"]);
    });
}

/// Jobs posted once the context is gone, or its service has stopped, are dropped.
#[test]
fn timers_are_dropped_with_the_context_or_if_it_is_gone_already() {
    on_time(|| {
        let (context, token) = (context(), Arc::new(()));
        let actor = Actor::new(&context, ());
        let start_both = || {
            let (one, other) = (token.clone(), token.clone());
            actor.post_after(SECOND, move |_| drop(one));
            let tick = move |_: &mut (), _| Continue(_ = Arc::strong_count(&other));
            actor.repeat(SECOND, tick).unwrap();
        };
        start_both();
        drop(context);
        start_both();
        assert_eq!(Arc::strong_count(&token), 1, "a job outlived the context");
    });
}

/// Posts `job` to this actor once `delay` has passed.
#[test]
fn a_delayed_job_waits_for_its_time_and_then_for_its_turn() {
    on_time(|| {
        let (context, log, start) = (context(), Log::new(), Instant::now());
        let actor = Actor::new(&context, log.clone());
        actor.post(|_| thread::sleep(5 * SECOND));
        for seconds in [1, 9] {
            actor.post_after(seconds * SECOND, move |log| log.push(start.elapsed().as_secs()));
        }
        Workers::start(&context, 2).join();
        assert_eq!(log.entries(), [5, 9]);
    });
}

/// Cancelling from one of the actor's own jobs is in time unless `job` has run already.
#[test]
fn a_job_can_cancel_a_timer_until_it_has_run() {
    on_time(|| {
        for delay in [Duration::ZERO, SECOND] {
            let (context, log) = (context(), Log::new());
            let (actor, handles) = (Actor::new(&context, log.clone()), Log::<Timer>::new());
            let theirs = handles.clone();
            actor.post(move |log| {
                thread::sleep(2 * SECOND);
                log.push(if theirs.entries()[0].cancel() { "cancelled" } else { "too late" });
            });
            handles.push(actor.post_after(delay, |log| log.push("timed out")));
            let other = actor.post_after(delay, |log| log.push("ran"));
            Workers::start(&context, 2).join();
            assert_eq!((log.entries(), other.cancel()), (vec!["cancelled", "ran"], false));
        }
    });
}

#[test]
fn cancel_says_truly_whether_it_beat_the_job() {
    race(|| {
        let (context, log) = (context(), Log::new());
        let actor = Actor::new(&context, log.clone());
        let timer = actor.post_after(Duration::ZERO, |log| log.push(()));
        let workers = Workers::start(&context, 2);
        let in_time = timer.cancel();
        workers.join();
        assert_eq!(log.entries().is_empty(), in_time);
    });
}

/// Like `IoContext::repeat`, with each tick a job of this actor: a game's tick, for instance.
#[test]
fn ticks_keep_time_and_do_not_pile_up_behind_a_slow_job() {
    on_time(|| {
        let (context, log, start) = (context(), Log::new(), Instant::now());
        let actor = Actor::new(&context, log.clone());
        let tick = move |log: &mut Log<_>, due| {
            log.push(((Instant::from(due) - start).as_secs(), start.elapsed().as_secs()));
            if log.entries().len() < 4 { Continue(()) } else { Break(()) }
        };
        actor.repeat(10 * SECOND, tick).unwrap();
        actor.post_after(15 * SECOND, |_| thread::sleep(40 * SECOND));
        Workers::start(&context, 2).join();
        assert_eq!(log.entries(), [(10, 10), (20, 55), (60, 60), (70, 70)], "(due, ran)");
    });
}

#[test]
fn no_tick_follows_a_job_that_cancels_it() {
    on_time(|| {
        let (context, log) = (context(), Log::new());
        let actor = Actor::new(&context, log.clone());
        let tick = |log: &mut Log<_>, _| {
            log.push("tick");
            Continue(())
        };
        let timer = actor.repeat(2 * SECOND, tick).unwrap();
        actor.post_after(3 * SECOND, move |log| {
            thread::sleep(2 * SECOND);
            log.push(if timer.cancel() { "cancelled" } else { "too late" });
        });
        Workers::start(&context, 2).join();
        assert_eq!(log.entries(), ["tick", "cancelled"]);
    });
}

#[test]
fn a_tick_that_panics_is_reported_and_the_next_one_runs() {
    on_time(|| {
        explore::expect_panic("on purpose");
        let ((context, panics), log) = (reporting_context(), Log::new());
        let actor = Actor::new(&context, log.clone());
        assert!(actor.repeat(Duration::ZERO, |_, _| Continue(())).is_err());
        let first_fails = |log: &mut Log<_>, _| {
            log.push("tick");
            assert!(log.entries().len() > 1, "on purpose");
            Break(())
        };
        actor.repeat(SECOND, first_fails).unwrap();
        context.run();
        assert_eq!(panics.entries(), ["on purpose"]);
        assert_eq!(log.entries(), ["tick", "tick"]);
    });
}
