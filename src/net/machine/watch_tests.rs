//! What buys a peer time, and what does not.

use super::{NEVER, Timeouts, Wait, Watch};

const TIMEOUTS: Timeouts =
    Timeouts { handshake: 10, idle: 100, drain: 60, fin: 20, ping: NEVER, probe: 50 };

/// The deadline of a wait that began at tick 0, after `act` at tick 40.
fn deadline_after(wait: Wait, act: impl FnOnce(&mut Watch, u32)) -> u32 {
    let mut watch = Watch::new(0);
    watch.wait_for(wait, 0);
    act(&mut watch, 40);
    watch.deadline(&TIMEOUTS)
}

#[test]
fn each_64_bytes_buy_a_tick_however_they_are_cut_but_none_in_advance() {
    assert_eq!(deadline_after(Wait::Frame, |watch, now| watch.received(640, now)), 110);
    assert_eq!(
        deadline_after(Wait::Frame, |w, now| (0..640).for_each(|_| w.received(1, now))),
        110
    );
    assert_eq!(deadline_after(Wait::Frame, |watch, now| watch.received(1 << 20, now)), 140);
}

#[test]
fn neither_a_handshake_nor_a_peer_that_does_not_read_gains_by_talking() {
    for (wait, deadline) in [(Wait::Handshake, 10), (Wait::Space, 100), (Wait::Drain, 60)] {
        assert_eq!(
            deadline_after(wait, |w, now| (w.received(9000, now), w.heard(now)).0),
            deadline
        );
    }
}

#[test]
fn bytes_that_go_out_count_for_a_silent_peer_only_if_it_was_behind() {
    assert_eq!(deadline_after(Wait::Frame, |watch, now| watch.wrote(640, false, true, now)), 100);
    assert_eq!(deadline_after(Wait::Frame, |watch, now| watch.wrote(640, true, false, now)), 110);
    let looks = |first| {
        deadline_after(Wait::Frame, |watch, now| {
            watch.wrote(20_000, false, true, now);
            [first, first - 640].into_iter().for_each(|unsent| watch.look(unsent, false, now));
        })
    };
    assert_eq!([looks(1000), looks(10_000)], [100, 110]);
}
