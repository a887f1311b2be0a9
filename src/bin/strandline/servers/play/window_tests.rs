//! A slow client is sent the newest state, and never a queue of old ones.

use super::window::{SendWindow, Update};
use crate::contract::{generate, promise_eq};

/// Decides about the snapshot of `tick`.
#[test]
fn generated_clients_are_sent_what_they_can_use() {
    generate(1500, |case| {
        let (mut window, mut in_flight, mut was_sent) = (SendWindow::default(), Vec::new(), false);
        // A room that stalls leaves gaps in its ticks.
        let (first, stride) = (case.pick(&[0, 65_520, u32::MAX - 20]), case.pick(&[1, 1, 100]));
        let mut ticks = (0..).filter(|n| n % 7 != 6).map(|n: u32| first.wrapping_add(n * stride));
        // Some clients keep up for a long time, since they meet only the first two of each choice.
        let (rounds, choices) = if case.one_in(50) { (1000, 2) } else { (8, 4) };
        while case.more(rounds) {
            for tick in ticks.by_ref().take(case.pick(&[1, 3, 0, SendWindow::SIZE - 1][..choices]))
            {
                let (right, sentence) = match (was_sent, in_flight.len()) {
                    (_, SendWindow::SIZE) => (Update::Skip, "It is skipped if the window is full."),
                    (false, 1..) => (
                        Update::Skip,
                        "After a skip, so are the next ones, until the client has seen all that is in flight.",
                    ),
                    _ => (
                        if was_sent { Update::Delta } else { Update::Full },
                        "One that is not skipped is in flight from now on, as a delta if the client can apply one.",
                    ),
                };
                case.note(format_args!("next({tick})"));
                was_sent = right != Update::Skip;
                in_flight.extend(was_sent.then_some(tick));
                promise_eq!(
                    (window.next(tick), window.in_flight()),
                    (right, in_flight.len()),
                    sentence
                );
            }
            let near = in_flight
                .get(in_flight.len().saturating_sub(1 + case.pick(&[0, 1, 20, 29][..choices])))
                .unwrap_or(&0);
            let tick = near.wrapping_add_signed(case.pick(&[0, 0, 0, 1, -1, -50, 1 << 16]));
            let mut sentence = "A tick that is not in flight is ignored: the client is repeating itself, or making it up.";
            if let Some(index) = in_flight.iter().position(|&sent| sent == tick) {
                in_flight.drain(..=index);
                sentence = "The client has seen `tick`, and so all that were sent before it.";
            }
            case.note(format_args!("acknowledge({tick})"));
            window.acknowledge(tick);
            promise_eq!(window.in_flight(), in_flight.len(), sentence);
        }
    });
}
