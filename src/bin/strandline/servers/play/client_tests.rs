//! The bots' checks notice a server that is wrong.

use super::client::Client;
use super::geometry::Vector;
use super::protocol::{OwnState, ServerMessage, encode_map};
use super::snapshot::{ShipView, Snapshot};

fn player(slot: u8, kills: u32) -> Vec<u8> {
    ServerMessage::Player { slot, is_bot: false, kills, deaths: 0, name: "Ada" }.encode()
}

/// A snapshot with one ship at `x`, as changes from one with that ship at `old_x`.
fn snapshot(tick: u32, x: i32, old_x: Option<i32>) -> Vec<u8> {
    let with_ship = |x| {
        let ship = ShipView { position: Vector::new(x, 200), aim: 0, health: 5, flags: 0 };
        Snapshot { tick, ships: [(0, ship)].into(), ..Snapshot::default() }
    };
    let changes = &with_ship(x).encode(old_x.map(with_ship).as_ref());
    ServerMessage::Snapshot { own: OwnState::default(), changes }.encode()
}

/// What a client that has had a good start says to `messages`.
fn verdict(messages: &[Vec<u8>]) -> Result<(), &'static str> {
    let welcome = ServerMessage::Welcome { slot: 0, map: &encode_map() }.encode();
    let (start, mut client) = ([welcome, player(0, 2), snapshot(5, 200, None)], Client::new(0));
    start.iter().chain(messages).try_for_each(|bytes| client.receive(bytes).map(drop))
}

#[test]
fn each_kind_of_wrong_message_is_noticed() {
    assert_eq!(
        verdict(&[snapshot(6, 200, Some(200)), player(0, 3), snapshot(9, 900, None)]),
        Ok(())
    );
    let wrong = [
        (vec![vec![99]], "does not decode"),
        (vec![snapshot(5, 200, Some(200))], "no newer"),
        (vec![snapshot(6, 201, Some(200))], "inputs do not explain"),
        (vec![snapshot(6, 9000, None)], "inside a wall"),
        (vec![player(1, 0), snapshot(6, 200, None)], "not the players'"),
        (vec![player(0, 1)], "gone down"),
        (vec![ServerMessage::Left { slot: 1 }.encode()], "not there"),
        (vec![ServerMessage::Kill { killer: 0, victim: 1 }.encode()], "between two players"),
    ];
    for (messages, fault) in wrong {
        assert!(verdict(&messages).is_err_and(|it| it.contains(fault)), "{fault}");
    }
    assert_eq!(Client::new(0).receive(&player(0, 0)), Err("a message before its welcome"));
}
