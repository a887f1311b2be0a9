//! The bytes of version 1, and bytes that are no message at all.

use strandline::explore::Dice;

use super::geometry::Vector;
use super::movement::Input;
use super::protocol::{Channel, ClientMessage, OwnState, ServerMessage, Statistics};
use super::snapshot::Snapshot;

#[test]
fn a_clients_messages_are_as_version_1_has_them() {
    let input =
        Input { sequence: 258, stick: Vector::new(-1, 127), aim: 64, fire: false, dash: true };
    let samples: [(_, &[u8]); 3] = [
        (
            ClientMessage::Inputs { seen: 9, inputs: vec![input] },
            &[1, 0, 0, 0, 9, 1, 2, 255, 127, 64, 2],
        ),
        (ClientMessage::Chat { channel: Channel::Everyone, text: "hi".into() }, b"\x02\x01hi"),
        (ClientMessage::Ping(5), &[3, 0, 0, 0, 5]),
    ];
    for (message, bytes) in samples {
        assert_eq!(message.encode(), bytes);
        assert_eq!(ClientMessage::decode(bytes), Some(message));
    }
}

#[test]
fn the_servers_messages_are_as_version_1_has_them() {
    let own =
        OwnState { applied: 1, waiting: 2, velocity: Vector::new(3, -4), reload: 5, recharge: 6 };
    let statistics = Statistics { tick_time: 2, backlog: 3, in_flight: 4, skipped: 5 };
    let samples: [(_, &[u8]); 8] = [
        (ServerMessage::Welcome { slot: 3, map: &[9] }, &[1, 3, 9]),
        (ServerMessage::Snapshot { own, changes: &[9] }, &[2, 0, 1, 2, 3, 252, 5, 6, 9]),
        (
            ServerMessage::Player { slot: 3, is_bot: true, kills: 4, deaths: 5, name: "A" },
            &[3, 3, 1, 0, 0, 0, 4, 0, 0, 0, 5, b'A'],
        ),
        (ServerMessage::Left { slot: 3 }, &[4, 3]),
        (ServerMessage::Kill { killer: 1, victim: 2 }, &[5, 1, 2]),
        (
            ServerMessage::Chat { channel: Channel::Room, room: "r", name: "No", text: "hi" },
            b"\x06\x00\x01r\x02Nohi",
        ),
        (
            ServerMessage::Pong { stamp: 1, statistics },
            &[7, 0, 0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 3, 4, 0, 0, 0, 5],
        ),
        (ServerMessage::Notice { text: "hi" }, b"\x08hi"),
    ];
    for (message, bytes) in samples {
        assert_eq!(message.encode(), bytes);
        assert_eq!(ServerMessage::decode(bytes), Some(message));
    }
}

#[test]
fn random_bytes_are_refused_or_mean_what_they_say() {
    let (mut dice, mut accepted) = (Dice::new(22, 0), 0);
    for _ in 0..20_000 {
        let mut bytes: Vec<u8> = (0..dice.below(24)).map(|_| dice.below(256) as u8).collect();
        bytes.iter_mut().take(2).for_each(|byte| *byte %= 9);
        if let Some(message) = ClientMessage::decode(&bytes) {
            assert_eq!(message.encode().len(), bytes.len());
            assert_eq!(ClientMessage::decode(&message.encode()), Some(message));
            accepted += 1;
        }
        if let Some(message) = ServerMessage::decode(&bytes) {
            assert_eq!(ServerMessage::decode(&message.encode()), Some(message));
        }
        Snapshot::default().apply(&bytes);
    }
    assert!(accepted > 100, "only {accepted} were messages");
}
