//! The contract of the heartbeat, in the steps of chapter 17's exercise.

use std::time::Duration;

use super::{Alarm, Heartbeat, NEVER, Timeouts, Wait, ticks};
use crate::contract::{generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::explore::cost::cost_of;
use crate::queue::scenario::walk_through;
use crate::sync::{Arc, thread};

mod deadlines {
    use super::Wait::*;
    use super::*;

    #[test]
    fn generated_timeouts_take_the_ticks_that_cover_them_and_one_more() {
        generate(1000, |case| {
            let whole: u64 = case.pick(&[0, 119, 1 << 24, (1 << 32) - 4, 1 << 40, 1 << 62]);
            let whole = whole + case.below(6) as u64;
            let rest = Duration::from_nanos(case.pick(&[0, 1, 1_000_000, 249_999_999]));
            let timeout = Duration::new(whole / 4, (whole % 4) as u32 * 250_000_000) + rest;
            case.note(format_args!("ticks({timeout:?})"));
            promise_eq!(
                u64::from(ticks(timeout)),
                match whole + u64::from(!rest.is_zero()) {
                    0 => NEVER.into(),
                    covering => (covering + 1).min(NEVER.into()),
                },
                "The ticks after which `timeout` has passed, wherever in a tick it began: the whole ticks \
                 that cover it, and one more. Zero means no timeout, and gives `NEVER`, as does an overflow."
            );
        });
        assert_eq!(ticks(Duration::MAX), NEVER);
    }

    #[test]
    fn generated_waits_each_have_their_own_deadline() {
        generate(1000, |case| {
            let [since, handshake, idle, drain, fin, ping, probe] =
                [(); 7].map(|()| case.pick(&[0, 100, 1 << 31, NEVER - 7]) + case.below(8) as u32);
            let timeouts = Timeouts { handshake, idle, drain, fin, ping, probe };
            let waits = [Nothing, Handshake, Frame, Space, Drain, Fin, Reset];
            case.note(format_args!("the deadlines of {waits:?} since {since}, with {timeouts:?}"));
            promise_eq!(
                waits.map(|wait| timeouts.deadline(wait, since)),
                [NEVER, handshake, idle, idle, drain, fin, 4].map(|it| since.saturating_add(it)),
                "The tick from which a `wait` that began at `since` has lasted too long. Overflow means \
                 never. A handshake has `handshake` ticks, a frame and space have `idle`, the last bytes \
                 have `drain`, the peer's FIN has `fin`, and the wait after a reset has `RESET_TICKS`."
            );
        });
    }
}

mod alarms {
    use super::*;

    /// Counts a tick. Returns which alarms rang, or `None` if there was no sweep.
    fn tick(heartbeat: &Heartbeat, alarms: &[Alarm]) -> Option<Vec<usize>> {
        let mut rang = None;
        heartbeat.tick(|| {
            rang = Some((0..alarms.len()).filter(|&n| heartbeat.rings(&alarms[n])).collect());
        });
        rang
    }

    const SETS: &str = "Makes `alarm` ring at tick `at`, or at the next tick if that has passed.";
    const RINGS: &str = "Whether `alarm` is due. If so it is unset, and the caller gives its session a \
        turn. If not, it stays set, and `earliest` is made to remember it for a later sweep.";
    const SWEEPS: &str = "Counts one tick. If an alarm may be due, and only then, calls `sweep`, which \
        asks `rings` about every alarm.";

    #[test]
    fn generated_alarms_ring_on_time_and_no_sweep_is_needless() {
        generate(2000, |case| {
            let (heartbeat, alarms, mut due) =
                (Heartbeat::new(), <[Alarm; 3]>::default(), [NEVER; 3]);
            // Some run for many minutes, with few alarms that are set far ahead.
            let (rounds, reach, odds) =
                if case.one_in(50) { (2000, 1000, 100) } else { (15, 5, 2) };
            while case.more(rounds) {
                let (one, now) = (case.below(3), heartbeat.now());
                let near = (now + case.below(reach) as u32).saturating_sub(1);
                let at = case.pick(&[near, near, near, near, 0, now + (1 << 31) + 2, NEVER]);
                let mut rang = None;
                if case.one_in(odds) {
                    case.note(format_args!("set alarm {one} for tick {at}"));
                    heartbeat.set(&alarms[one], at);
                    due[one] = due[one].min(at);
                    continue;
                }
                let sets_in_sweep = case.one_in(2);
                case.note(format_args!("tick {}", now + 1));
                heartbeat.tick(|| {
                    promise_eq!(heartbeat.now(), now + 1, SWEEPS);
                    rang = Some(alarms.each_ref().map(|alarm| heartbeat.rings(alarm)));
                    if sets_in_sweep {
                        case.note(format_args!("as its sweep ends, set alarm {one} for tick {at}"));
                        heartbeat.set(&alarms[one], at);
                    }
                });
                let are_due = due.map(|at| at <= now + 1);
                promise_eq!(rang.is_some(), are_due.contains(&true), SWEEPS);
                promise_eq!(rang.unwrap_or_default(), are_due, &format!("{SETS} {RINGS}"));
                due = due.map(|at| if at <= now + 1 { NEVER } else { at });
                due[one] = due[one].min(if sets_in_sweep && rang.is_some() { at } else { NEVER });
            }
        });
    }

    #[test]
    fn generated_sets_write_nothing_if_the_alarm_is_set_for_earlier() {
        generate(100, |case| {
            let sets = case.list(8, |case| (case.below(2), 1 + case.below(9) as u32));
            sets.iter().for_each(|(one, at)| case.note(format_args!("set(alarm {one}, {at})")));
            walk_through(move || {
                let (heartbeat, alarms) = (Heartbeat::new(), <[Alarm; 2]>::default());
                let mut due = [NEVER; 2];
                for &(one, at) in &sets {
                    let writes = cost_of(|| heartbeat.set(&alarms[one], at)).writes;
                    promise!(
                        at <= due[one] || writes == 0,
                        "An alarm that is set for earlier stays as it is, and then nothing is written: a busy \
                         session moves its deadline with every frame, and one needless turn is cheaper than \
                         all those writes."
                    );
                    due[one] = due[one].min(at);
                }
            });
        });
    }

    /// One thread calls this, while others call `set`, one at a time for any one alarm.
    #[test]
    fn an_alarm_that_is_set_during_a_sweep_is_not_forgotten() {
        // For each of two alarms: what it is set for already, and what another thread sets it for.
        let races = [
            [(NEVER, 2), (NEVER, 3)],
            [(4, 2), (3, NEVER)],
            [(3, NEVER), (NEVER, 2)],
            [(NEVER, 0), (4, 3)],
            [(2, 4), (3, 3)],
        ];
        // A third alarm decides whether the tick that they race has anything to sweep for.
        for (race, third) in races.into_iter().flat_map(|race| [(race, 1), (race, 4)]) {
            Explorer::new().preemptions(16).check(move || {
                let shared = Arc::new((Heartbeat::new(), <[Alarm; 3]>::default()));
                let (heartbeat, alarms) = &*shared;
                heartbeat.set(&alarms[2], third);
                (0..2).for_each(|n| heartbeat.set(&alarms[n], race[n].0));
                let setters = [0, 1].map(|n| {
                    let shared = shared.clone();
                    thread::spawn(move || shared.0.set(&shared.1[n], race[n].1))
                });
                let mut rang = tick(heartbeat, alarms).unwrap_or_default();
                setters.into_iter().for_each(|setter| setter.join().unwrap());
                for now in 2..=4 {
                    rang.extend(tick(heartbeat, alarms).unwrap_or_default());
                    rang.sort_unstable();
                    let due = (0..2).filter(|&n| race[n].0.min(race[n].1) <= now);
                    let due = due.chain((third <= now).then_some(2));
                    promise_eq!(rang, Vec::from_iter(due), &format!("{SETS} {RINGS}"));
                }
            });
        }
    }
}
