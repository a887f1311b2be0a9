//! The contract of [`TimerQueue`].

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;
use std::time::Duration;

use super::{ScheduleError, TimerHandle, TimerQueue};
use crate::contract::{Case, cases, check_model, generate, promise, promise_eq};
use crate::model::ModelTest;
use crate::queue::scenario::*;
use crate::sync::{Arc, Instant, thread};

fn start() -> Arc<TimerQueue> {
    Arc::new(TimerQueue::start().unwrap())
}

/// A callback that logs the whole seconds since it was made, and then calls `then` with the number
/// of entries.
fn stamp<R, F: FnMut(usize) -> R>(log: &Log<u64>, mut then: F) -> impl FnMut() -> R + use<R, F> {
    let (log, start) = (log.clone(), Instant::now());
    move || {
        log.add(start.elapsed().as_secs());
        then(log.entries().len())
    }
}

fn go_on_if(condition: bool) -> ControlFlow<()> {
    if condition { Continue(()) } else { Break(()) }
}

/// A generated call. Times are in the unit that its case has drawn.
#[derive(Clone, Copy, Debug)]
enum Call {
    /// A timer that fires `ticks` times, and whose callback takes `takes`. With no ticks it is `once`.
    Set {
        delay: u64,
        ticks: u64,
        takes: u64,
        /// In each tick but the last, and if the timers' thread drops it.
        panics: bool,
    },
    Cancel {
        timer: usize,
    },
    Sleep(u64),
}

/// What one thread with a list of timers would do.
#[derive(Default)]
struct Model {
    /// For each timer: its next deadline, how it was set, and when it stops being live.
    timers: Vec<(Option<u64>, Call, u64)>,
    busy_until: u64,
    fired: Vec<(usize, u64)>,
}

impl Model {
    fn run_until(&mut self, now: u64) {
        while let Some((due, timer)) =
            self.timers.iter().zip(0..).filter_map(|(it, n)| Some((it.0?, n))).min()
            && let start = due.max(self.busy_until)
            && start <= now
            && let (next, Call::Set { delay, ticks, takes, .. }, end) = &mut self.timers[timer]
        {
            self.fired.push((timer, start));
            self.busy_until = start + *takes;
            *next = (*ticks > 1).then(|| due + ((self.busy_until - due) / *delay + 1) * *delay);
            *end = [start, self.busy_until].get(*ticks as usize).copied().unwrap_or(u64::MAX);
            *ticks = ticks.saturating_sub(1);
        }
    }
}

const RUN: &str =
    "The thread's life: fires what is due and sleeps when nothing is, until the stop.";
const TICK: &str = "Runs the tick that was due at `deadline`, and arms the timer again at \
    `next_tick`. If it returned `Break`, or left the table while it ran, the timer ends and `tick` \
    is dropped. Both the call and the drop go through `guarded`.";
const TOO_LATE: &str = "`false` means that a one-shot timer has fired or is firing, or that the \
    timer had ended, been cancelled, or been dropped by a stop.";
const THREAD: &str =
    "Runs callbacks at their deadlines, by the monotonic clock, on a thread of its own.";
const LEN: &str = "The number of live timers: those that a cancel would be in time for.";

fn compare_with_the_model(case: &mut Case, may_repeat_and_cancel: bool) {
    let unit = case.pick(&[1000 * MOMENT, Duration::from_nanos(1001), 100 * SECOND]);
    case.note(format_args!("times are in units of {unit:?}"));
    let mut set = 0;
    let calls = case.list(10, |case| {
        let [delay, takes] =
            [1 + case.below(5), case.pick(&[0, 0, 1, 7])].map(|it| 1000 * it as u64);
        let ticks = if may_repeat_and_cancel { case.pick(&[0, 1, 2, 3, 6]) } else { 0 };
        let call = match case.below(3) {
            1 => Call::Sleep(delay),
            2 if may_repeat_and_cancel && set > 0 => Call::Cancel { timer: case.below(set) },
            _ => {
                let delay = if ticks == 0 && case.one_in(4) { 0 } else { delay };
                Call::Set { delay, ticks, takes, panics: case.one_in(3) }
            }
        };
        set += usize::from(matches!(call, Call::Set { .. }));
        case.note(format_args!("{call:?}"));
        call
    });
    let sentence = if may_repeat_and_cancel { TICK } else { RUN };
    step_by_step().check(move || make_calls(&calls, unit, sentence));
}

fn make_calls(calls: &[Call], unit: Duration, sentence: &str) {
    let (timers, zero) = (start(), Instant::now());
    let (fired, dropped, thrown) = (Log::new(), Log::new(), Log::new());
    let (mut model, mut handles) = (Model::default(), Vec::new());
    let now = move || (zero.elapsed().as_nanos() / unit.as_nanos()) as u64;
    let span = move |time: u64| unit * time as u32;
    for &call in calls.iter().chain(&[Call::Sleep(500_000)]) {
        match call {
            Call::Set { delay, mut ticks, takes, panics } => {
                let (timer, is_once) = (handles.len(), ticks == 0);
                let (fired, dropped, thrown) = (fired.clone(), dropped.clone(), thrown.clone());
                let may_panic = move || {
                    if panics && thread::current().name() == Some("timers") {
                        thrown.add(timer);
                        panic_on_purpose();
                    }
                };
                let (queue, last_words) = (Arc::clone(&timers), may_panic.clone());
                // It takes the lock, so to drop it under the lock is a deadlock.
                let captured = OnDrop::new(move || {
                    dropped.add(queue.len());
                    last_words();
                });
                let mut tick = move || {
                    let _owned = &captured;
                    promise!(thread::current().name() == Some("timers"), THREAD);
                    fired.add((timer, now()));
                    thread::sleep(span(takes));
                    ticks = ticks.saturating_sub(1);
                    (ticks > 0).then(&may_panic);
                    go_on_if(ticks > 0)
                };
                handles.push(match is_once {
                    true => timers.once(span(delay), move || _ = tick()).unwrap(),
                    false => timers.repeat(span(delay), tick).unwrap(),
                });
                model.timers.push((Some(now() + delay), call, u64::MAX));
            }
            Call::Cancel { timer } => {
                let (.., end) = std::mem::replace(&mut model.timers[timer], (None, call, 0));
                promise_eq!(handles[timer].cancel(), end > now(), TOO_LATE);
            }
            Call::Sleep(time) => thread::sleep(span(time)),
        }
        // No two calls are made in the same unit of a thousand, so none meets a deadline.
        thread::sleep(unit);
        model.run_until(now());
        promise_eq!(fired.entries(), model.fired, sentence);
        let is_live = |timer: &usize| model.timers[*timer].2 > now();
        let live = (0..handles.len()).filter(is_live).count();
        promise_eq!(timers.len(), live, LEN);
        let running = model.fired.last().map(|it| it.0).filter(|_| model.busy_until > now());
        let kept = live + usize::from(running.is_some_and(|timer| !is_live(&timer)));
        promise_eq!(dropped.entries().len(), handles.len() - kept, sentence);
        promise_eq!(timers.panics(), thrown.entries().len() as u64, sentence);
    }
    timers.stop();
}

mod firing {
    use super::*;

    #[test]
    fn generated_timers_fire_when_the_model_says() {
        generate(60, |case| compare_with_the_model(case, false));
    }

    #[test]
    fn a_timer_fires_once_at_its_deadline() {
        explore_on_time(|| {
            let (timers, log) = (start(), Log::new());
            timers.once(30 * SECOND, stamp(&log, drop)).unwrap();
            assert_eq!(timers.len(), 1);
            thread::sleep(100 * SECOND);
            assert_eq!((log.entries(), timers.is_empty()), (vec![30], true));
        });
    }

    #[test]
    fn an_earlier_timer_from_any_thread_cuts_the_sleep_short() {
        explore_on_time(|| {
            let (timers, log) = (start(), Log::new());
            let early = stamp(&log, drop);
            spawn_with(&timers, |timers| timers.once(10 * SECOND, early).unwrap());
            timers.once(30 * SECOND, stamp(&log, drop)).unwrap();
            thread::sleep(100 * SECOND);
            assert_eq!(log.entries(), [10, 30]);
        });
    }

    #[test]
    fn equal_deadlines_fire_in_the_order_they_were_set() {
        walk_through(|| {
            let (timers, log, deadline) = (start(), Log::new(), Instant::now() + SECOND);
            for entry in 0..20 {
                timers.once_at(deadline, log.job(entry)).unwrap();
            }
            thread::sleep(2 * SECOND);
            assert!(log.entries().into_iter().eq(0..20));
        });
    }

    /// A deadline of `None` is never.
    #[test]
    fn a_delay_of_zero_fires_at_once_and_the_longest_never_does() {
        walk_through(|| {
            let (timers, log) = (start(), Log::new());
            timers.once(Duration::MAX, log.job("never")).unwrap();
            timers.repeat(Duration::MAX, || panic!("never due")).unwrap();
            timers.once(Duration::ZERO, log.job("now")).unwrap();
            let_others_settle();
            assert_eq!(log.entries(), ["now"]);
            thread::sleep(1_000_000 * SECOND);
            assert_eq!((log.entries(), timers.len()), (vec!["now"], 2));
        });
    }

    #[test]
    fn a_callback_may_set_a_timer_on_its_own_queue_or_on_another() {
        walk_through(|| {
            let (timers, other, log) = (start(), start(), Log::new());
            for queue in [&timers, &other].map(Arc::clone) {
                let second = stamp(&log, drop);
                timers.once(SECOND, move || drop(queue.once(SECOND, second))).unwrap();
            }
            thread::sleep(9 * SECOND);
            assert_eq!(log.entries(), [2, 2]);
        });
    }

    #[test]
    fn a_panic_is_counted_and_reported_and_later_timers_fire() {
        walk_through(|| {
            let (log, reports) = (Log::new(), Log::new());
            let timers = TimerQueue::with_panic_hook(reports.hook()).unwrap();
            timers.once(SECOND, panic_on_purpose).unwrap();
            timers.once(SECOND, log.job("fired")).unwrap();
            thread::sleep(2 * SECOND);
            assert_eq!(log.entries(), ["fired"]);
            assert_eq!((timers.panics(), reports.entries()), (1, vec![ON_PURPOSE.to_owned()]));
        });
    }

    #[test]
    fn on_the_real_clock_every_timer_fires_and_none_early() {
        on_real_threads(|| {
            let (timers, (fired, early)) = (start(), std::sync::mpsc::channel());
            for _ in 0..3 {
                let fired = fired.clone();
                spawn_with(&timers, move |timers| {
                    for delay in (0..100).map(|n| Duration::from_micros(n * 90)) {
                        let (fired, set) = (fired.clone(), Instant::now());
                        timers.once(delay, move || _ = fired.send(set.elapsed() < delay)).unwrap();
                    }
                });
            }
            drop(fired);
            assert_eq!(Vec::from_iter(early), [false; 300]);
        });
    }
}

mod repeating {
    use super::*;

    #[test]
    fn a_period_of_zero_is_refused_by_name() {
        walk_through(|| {
            let refused = start().repeat(Duration::ZERO, || Break(())).unwrap_err();
            assert!(matches!(refused, ScheduleError::ZeroPeriod(_)));
            assert!(refused.to_string().contains("period"));
            assert_eq!(refused.into_inner()(), Break(()));
        });
    }
}

mod cancelling {
    use super::*;

    #[test]
    fn generated_ticks_and_cancels_agree_with_the_model() {
        generate(250, |case| compare_with_the_model(case, true));
    }

    #[test]
    fn of_a_deadline_and_two_cancels_exactly_one_wins() {
        explore(|| {
            let (timers, log) = (start(), Log::new());
            let timer = timers.once(Duration::ZERO, log.job("fired")).unwrap();
            let other = spawn_with(&timer, |timer| timer.cancel());
            let cancels = usize::from(timer.cancel()) + usize::from(other.join().unwrap());
            let_others_settle();
            assert_eq!(cancels + log.entries().len(), 1);
        });
    }

    #[test]
    fn a_timer_that_is_due_but_waits_its_turn_can_still_be_cancelled() {
        walk_through(|| {
            let (timers, gate, log) = (start(), Gate::default(), Log::new());
            let running = timers.once(SECOND, gate.job()).unwrap();
            let waiting = timers.once(SECOND, log.job("fired")).unwrap();
            thread::sleep(2 * SECOND);
            assert_eq!([running.cancel(), waiting.cancel()], [false, true]);
            gate.open();
            let_others_settle();
            assert!(log.entries().is_empty());
        });
    }

    /// After `true`, a one-shot timer never runs, and a repeating one runs no tick but one that had
    /// already been taken up.
    #[test]
    fn a_cancel_that_races_with_a_tick_is_in_time_for_the_next() {
        explore_on_time(|| {
            let (timers, log) = (start(), Log::new());
            let timer = timers.repeat(SECOND, stamp(&log, |_| Continue(()))).unwrap();
            thread::sleep(SECOND);
            assert!(timer.cancel());
            thread::sleep(9 * SECOND);
            assert!(log.entries().len() <= 1 && timers.is_empty());
        });
    }

    /// It never waits for a callback, so any callback may call it, the timer's own too.
    #[test]
    fn a_repeating_timer_may_cancel_itself() {
        walk_through(|| {
            let (timers, log) = (start(), Log::new());
            let handle = Arc::new(OnceLock::<TimerHandle>::new());
            let (own, in_time) = (Arc::clone(&handle), log.clone());
            let tick = move || {
                in_time.add(own.get().unwrap().cancel());
                Continue(())
            };
            handle.set(timers.repeat(SECOND, tick).unwrap()).unwrap();
            thread::sleep(9 * SECOND);
            assert_eq!(log.entries(), [true]);
        });
    }

    #[test]
    fn callbacks_are_dropped_outside_the_lock_by_a_stop() {
        walk_through(|| {
            let (timers, log) = (start(), Log::new());
            let (inner, seen) = (Arc::clone(&timers), log.clone());
            timers.once(SECOND, OnDrop::new(move || seen.add(inner.len())).job()).unwrap();
            timers.stop();
            assert_eq!(log.entries(), [0], "a callback was kept after the stop");
        });
    }

    #[test]
    fn memory_follows_the_live_timers() {
        on_real_threads(|| {
            let timers = start();
            timers.once(3600 * SECOND, || ()).unwrap();
            for _ in 0..2000 {
                assert!(timers.once(7200 * SECOND, || ()).unwrap().cancel());
            }
            assert_eq!(timers.len(), 1);
            assert!(timers.capacity() <= 16 + 1024, "room for {}", timers.capacity());
        });
    }
}

mod stopping;
