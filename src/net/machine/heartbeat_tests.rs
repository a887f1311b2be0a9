//! The contract of the heartbeat, in the steps of chapter 17's exercise.

use std::time::Duration;

use super::{Alarm, Heartbeat, NEVER, Timeouts, Wait, ticks};
use crate::contract::{generate, promise_eq};
use crate::explore::Explorer;
use crate::sync::{Arc, thread};

mod deadlines {
    use super::Wait::*;
    use super::*;

    const TIMEOUTS: Timeouts =
        Timeouts { handshake: 10, idle: 100, drain: 60, fin: 20, ping: 1, probe: 2 };
    const WAITS: [Wait; 7] = [Nothing, Handshake, Frame, Space, Drain, Fin, Reset];

    /// The ticks after which `timeout` has passed, wherever in a tick it began: the whole ticks
    /// that cover it, and one more.
    #[test]
    fn a_timeout_takes_the_ticks_that_cover_it_and_one_more() {
        let millis = [1, 250, 251, 30_000].map(|millis| ticks(Duration::from_millis(millis)));
        assert_eq!(millis, [2, 2, 3, 121]);
        assert_eq!(ticks(Duration::from_nanos(1)), 2);
    }

    /// Zero means no timeout, and gives `NEVER`, as does an overflow.
    #[test]
    fn zero_and_the_longest_duration_both_mean_never() {
        assert_eq!([ticks(Duration::ZERO), ticks(Duration::MAX)], [NEVER; 2]);
    }

    /// The tick from which a `wait` that began at `since` has lasted too long. A handshake has
    /// `handshake` ticks, a frame and space have `idle`, the last bytes have `drain`, the peer's
    /// FIN has `fin`, and the wait after a reset has `RESET_TICKS`.
    #[test]
    fn each_wait_has_its_own_deadline() {
        let deadlines = WAITS.map(|wait| TIMEOUTS.deadline(wait, 7));
        assert_eq!(deadlines, [NEVER, 17, 107, 107, 67, 27, 11]);
    }

    /// Overflow means never.
    #[test]
    fn endless_timeouts_do_not_overflow() {
        let timeouts = Timeouts {
            handshake: NEVER,
            idle: NEVER,
            drain: NEVER - 1,
            fin: NEVER - 2,
            ..TIMEOUTS
        };
        for wait in [Handshake, Frame, Space, Drain, Fin] {
            assert_eq!(timeouts.deadline(wait, 7), NEVER);
        }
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
        asks `rings` about every alarm. An alarm that is set for earlier stays as it is, and then \
        nothing is written: a busy session moves its deadline with every frame, and one needless turn \
        is cheaper than all those writes.";

    #[test]
    fn generated_alarms_ring_on_time_and_no_sweep_is_needless() {
        generate(300, |case| {
            let (heartbeat, alarms, mut due) =
                (Heartbeat::new(), <[Alarm; 3]>::default(), [NEVER; 3]);
            while case.more(15) {
                let (one, now) = (case.below(3), heartbeat.now());
                if case.one_in(2) {
                    let at = (now + case.below(5) as u32).saturating_sub(1);
                    case.note(format_args!("set alarm {one} for tick {at}"));
                    heartbeat.set(&alarms[one], at);
                    due[one] = due[one].min(at);
                    continue;
                }
                let (later, mut rang) = (due[one].saturating_add(case.below(4) as u32), None);
                case.note(format_args!(
                    "tick {}; during its sweep, set alarm {one} for {later}",
                    now + 1
                ));
                heartbeat.tick(|| {
                    heartbeat.set(&alarms[one], later);
                    rang = Some(alarms.each_ref().map(|alarm| heartbeat.rings(alarm)));
                });
                let are_due = due.map(|at| at <= now + 1);
                promise_eq!(rang.is_some(), are_due.contains(&true), SWEEPS);
                promise_eq!(rang.unwrap_or_default(), are_due, &format!("{SETS} {RINGS}"));
                due = due.map(|at| if at <= now + 1 { NEVER } else { at });
            }
        });
    }

    #[test]
    fn each_alarm_rings_once_at_its_tick_and_other_ticks_sweep_nothing() {
        let (heartbeat, alarms) = (Heartbeat::new(), <[Alarm; 3]>::default());
        heartbeat.set(&alarms[0], 2);
        heartbeat.set(&alarms[1], 4);
        let rang = [(); 5].map(|()| tick(&heartbeat, &alarms));
        assert_eq!(rang, [None, Some(vec![0]), None, Some(vec![1]), None]);
        assert_eq!(heartbeat.now(), 5);
    }

    #[test]
    fn an_alarm_moves_earlier_but_never_later() {
        let (heartbeat, alarms) = (Heartbeat::new(), [Alarm::default()]);
        [5, 2, 9, NEVER].into_iter().for_each(|at| heartbeat.set(&alarms[0], at));
        assert_eq!([(); 2].map(|()| tick(&heartbeat, &alarms)), [None, Some(vec![0])]);
    }

    #[test]
    fn an_alarm_that_has_rung_can_be_set_again_even_for_the_past() {
        let (heartbeat, alarms) = (Heartbeat::new(), [Alarm::default()]);
        for at in [1, 2, 0] {
            heartbeat.set(&alarms[0], at);
            assert_eq!(tick(&heartbeat, &alarms), Some(vec![0]), "set for tick {at}");
        }
    }

    /// One thread calls this, while others call `set`, one at a time for any one alarm.
    #[test]
    fn an_alarm_that_is_set_during_a_sweep_is_not_forgotten() {
        Explorer::new().preemptions(2).check(|| {
            let shared = Arc::new((Heartbeat::new(), <[Alarm; 3]>::default()));
            let (heartbeat, alarms) = &*shared;
            heartbeat.set(&alarms[2], 1);
            let setters = [(0, 2), (1, 3)].map(|(n, at)| {
                let shared = shared.clone();
                thread::spawn(move || shared.0.set(&shared.1[n], at))
            });
            let mut rang = tick(heartbeat, alarms).unwrap_or_default();
            setters.into_iter().for_each(|setter| setter.join().unwrap());
            rang.extend(tick(heartbeat, alarms).unwrap_or_default());
            assert_eq!(rang, [2, 0], "after two ticks");
            assert_eq!(tick(heartbeat, alarms), Some(vec![1]), "at the third tick");
        });
    }
}
