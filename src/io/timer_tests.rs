//! The contract of a context's timers.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use crate::explore;
use crate::io::Timer;
use crate::io::scenario::*;
use crate::sync::{Instant, thread};

#[test]
fn timers_run_by_deadline_and_equal_ones_in_order() {
    on_time(|| {
        let (context, log) = (context(), Log::new());
        for (seconds, name) in [(3, "d"), (1, "a"), (2, "b"), (2, "c")] {
            context.post_after(seconds * SECOND, log.job(name));
        }
        context.run();
        assert_eq!(log.entries(), ["a", "b", "c", "d"]);
    });
}

#[test]
fn a_timer_is_never_early_on_the_real_poller() {
    let (context, log) = (context(), Log::new());
    for delay in [0, 1, 900, 1_100, 5_000].map(Duration::from_micros) {
        let (start, log) = (Instant::now(), log.clone());
        context.post_after(delay, move || log.push(start.elapsed() >= delay));
    }
    Workers::start(&context, 3).join();
    assert_eq!(log.entries(), [true; 5]);
}

#[test]
fn an_interrupted_wait_makes_a_timer_neither_early_nor_late() {
    on_time(|| {
        let (context, start) = (context(), Instant::now());
        context.post_after(30 * SECOND, move || assert_eq!(start.elapsed(), 30 * SECOND));
        let workers = Workers::start(&context, 2);
        thread::sleep(20 * SECOND);
        // To the loop this is a signal: the wait ends, and nobody has left it any news.
        context.interrupt();
        workers.join();
        assert_eq!(start.elapsed(), 30 * SECOND);
    });
}

#[test]
fn cancel_says_truly_whether_it_beat_the_callback() {
    race(|| {
        let (context, log) = (context(), Log::new());
        let timer = context.post_after(Duration::ZERO, log.job(()));
        let workers = Workers::start(&context, 2);
        let in_time = timer.cancel();
        workers.join();
        assert_eq!(log.entries().is_empty(), in_time);
        assert!(!timer.cancel());
    });
}

#[test]
fn a_timer_that_is_due_and_queued_can_still_be_cancelled() {
    race(|| {
        let (context, log) = (context(), Log::new());
        let timer = context.post_after(Duration::ZERO, log.job("ran"));
        let theirs = log.clone();
        context.post(move || theirs.push(if timer.cancel() { "in time" } else { "too late" }));
        context.run();
        assert_eq!(log.entries(), ["in time"]);
    });
}

#[test]
fn cancelling_the_last_timer_ends_every_run() {
    race(|| {
        let context = context();
        let timer = context.repeat(Duration::MAX, |_| Continue(())).unwrap();
        let workers = Workers::start(&context, 2);
        assert!(timer.cancel());
        workers.join();
    });
}

#[test]
fn a_cancelled_callback_is_dropped_at_once_and_outside_the_locks() {
    race(|| {
        let (context, log, timers) = (context(), Log::new(), Log::<Timer>::new());
        let (own, theirs, own_timer) = (context.clone(), log.clone(), timers.clone());
        let held = OnDrop(move || own.post(theirs.job(own_timer.entries()[0].cancel())));
        timers.push(context.post_after(Duration::MAX, move || drop(held)));
        assert!(timers.entries()[0].cancel());
        context.run();
        assert_eq!(log.entries(), [false]);
    });
}

#[test]
fn a_period_of_zero_is_refused_by_name() {
    let error = context().repeat(Duration::ZERO, |_| Continue(())).unwrap_err();
    assert!(std::io::Error::from(error).to_string().contains("period"));
}

#[test]
fn a_huge_period_can_be_armed_again() {
    on_time(|| {
        let (context, log) = (context(), Log::new());
        let theirs = log.clone();
        let tick = move |_| {
            theirs.push(());
            if theirs.entries().len() < 2 { Continue(()) } else { Break(()) }
        };
        context.repeat(Duration::from_secs(1 << 62), tick).unwrap();
        context.run();
        assert_eq!(log.entries().len(), 2);
    });
}

#[test]
fn ticks_do_not_drift_and_a_stall_brings_no_burst() {
    on_time(|| {
        let (context, log, start) = (context(), Log::new(), Instant::now());
        let (theirs, mut busy_for) = (log.clone(), [3, 35, 3].into_iter());
        let tick = move |due| {
            theirs.push((start.elapsed().as_secs(), Instant::from(due).elapsed()));
            let Some(seconds) = busy_for.next() else { return Break(()) };
            thread::sleep(seconds * SECOND);
            Continue(())
        };
        let timer = context.repeat(10 * SECOND, tick).unwrap();
        Workers::start(&context, 2).join();
        assert_eq!(log.entries(), [10, 20, 60, 70].map(|second| (second, Duration::ZERO)));
        assert!(!timer.cancel(), "the timer had ended");
    });
}

#[test]
fn a_tick_can_cancel_its_own_timer() {
    race(|| {
        let (context, log, timers) = (context(), Log::new(), Log::<Timer>::new());
        let (theirs, own) = (log.clone(), timers.clone());
        let tick = move |_| {
            theirs.push(own.entries()[0].cancel());
            Continue(())
        };
        timers.push(context.repeat(Duration::from_micros(900), tick).unwrap());
        context.run();
        assert_eq!(log.entries(), [true]);
    });
}

#[test]
fn a_cancel_that_races_a_tick_leaves_no_timer_behind() {
    race(|| {
        let (context, ticking) = (context(), Latch::new(1));
        let mut first = Some(ticking.job());
        let tick = move |_| {
            first.take().into_iter().for_each(|job| job());
            Continue(())
        };
        let timer = context.repeat(Duration::from_micros(900), tick).unwrap();
        let workers = Workers::start(&context, 2);
        ticking.wait();
        assert!(timer.cancel());
        workers.join();
    });
}

#[test]
fn a_tick_that_panics_is_reported_and_the_next_one_runs() {
    on_time(|| {
        explore::expect_panic("on purpose");
        let (context, panics) = reporting_context();
        let (mut ticks, start) = (0, Instant::now());
        let first_fails = move |_| {
            ticks += 1;
            assert!(ticks > 1, "on purpose");
            Break(())
        };
        let timer = context.repeat(SECOND, first_fails).unwrap();
        context.run();
        assert_eq!(panics.entries(), ["on purpose"]);
        assert_eq!(start.elapsed(), 2 * SECOND);
        assert!(!timer.cancel());
    });
}
