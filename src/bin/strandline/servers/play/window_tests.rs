//! A slow client is sent the newest state, and never a queue of old ones.

use super::window::{SendWindow, Update};

const SIZE: u32 = SendWindow::SIZE as u32;

/// It has sent the ticks from 1 to `SIZE`.
fn full_window() -> SendWindow {
    let mut window = SendWindow::default();
    (1..=SIZE).for_each(|tick| assert_ne!(window.next(tick), Update::Skip));
    window
}

#[test]
fn a_client_that_keeps_up_gets_one_whole_snapshot_and_then_changes() {
    let mut window = SendWindow::default();
    assert_eq!(window.next(0), Update::Full);
    for tick in 1..100 {
        assert_eq!(window.next(tick), Update::Delta);
        window.acknowledge(tick - 1);
        assert_eq!(window.in_flight(), 1);
    }
}

#[test]
fn a_client_that_has_missed_a_snapshot_gets_a_whole_one() {
    let mut window = full_window();
    (SIZE + 1..1000).for_each(|tick| assert_eq!(window.next(tick), Update::Skip));
    assert_eq!(window.in_flight(), SendWindow::SIZE);
    window.acknowledge(SIZE);
    assert_eq!([1000, 1001].map(|tick| window.next(tick)), [Update::Full, Update::Delta]);
}

#[test]
fn after_a_skip_nothing_is_sent_until_the_client_has_caught_up() {
    let mut window = full_window();
    assert_eq!(window.next(SIZE + 1), Update::Skip);
    window.acknowledge(SIZE - 1);
    assert_eq!(window.next(SIZE + 2), Update::Skip);
}

#[test]
fn an_acknowledgement_covers_all_earlier_ticks() {
    let mut window = full_window();
    window.acknowledge(10);
    assert_eq!(window.in_flight(), SendWindow::SIZE - 10);
}

#[test]
fn a_tick_that_is_not_in_flight_acknowledges_nothing() {
    let mut window = full_window();
    window.acknowledge(1);
    [0, 1, SIZE + 1, u32::MAX].into_iter().for_each(|tick| window.acknowledge(tick));
    assert_eq!(window.in_flight(), SendWindow::SIZE - 1);
}
