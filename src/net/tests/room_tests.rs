//! Rooms, with real sessions in them.

use std::sync::Arc;

use super::fixture::{Server, builder, echo, simulated, until};
use crate::net::{LengthPrefixed, Room};

#[test]
fn a_broadcast_reaches_those_who_are_members_at_the_time() {
    let (server, room) = (Server::start(builder(), echo), Room::new(LengthPrefixed::default()));
    let [(one, a), (two, b), (three, c)] = [(); 3].map(|()| server.client_with_handle());
    assert_eq!([&b, &a, &a].map(|member| room.join(member.clone())), [true, true, false]);
    assert_eq!((room.members(), room.broadcast("1")), (vec![a.clone(), b], 2));
    assert_eq!((room.leave(&a), room.leave(&a), room.join(c)), (true, false, true));
    assert_eq!(room.broadcast("2"), 2);
    server.service.stop_handle().stop();
    assert_eq!([one, two, three].map(|client| client.rest().concat()), ["1bye", "12bye", "2bye"]);
}

#[test]
fn a_session_leaves_its_rooms_when_it_closes_or_its_output_ends() {
    let (server, room) = (Server::start(builder(), echo), Room::new(LengthPrefixed::default()));
    let [(one, a), (two, b)] = [(); 2].map(|()| server.client_with_handle());
    assert!(room.join(a.clone()) && room.join(b.clone()));
    a.close().unwrap();
    assert_eq!((one.rest().len(), room.len(), room.broadcast("x")), (0, 1, 1));
    b.shutdown_write().unwrap();
    assert_eq!((two.rest(), room.is_empty()), (vec!["x".to_owned()], true));
    room.join(a.clone());
    assert_eq!(room.broadcast("x"), 0);
    drop(one);
    until(|| Arc::strong_count(&a.0) == 1);
}

#[test]
fn clients_get_a_rooms_broadcasts_in_one_order() {
    simulated(|builder| {
        let room = Room::new(LengthPrefixed::default());
        let theirs = room.clone();
        let server = Server::start(builder, move |_, frame| _ = theirs.broadcast(frame));
        let (clients, outsider) = ([(); 3].map(|()| server.client_with_handle()), server.client());
        clients.iter().for_each(|(_, handle)| assert!(room.join(handle.clone())));
        for number in 0..5 {
            (0..).zip(&clients).for_each(|(sender, (client, _))| client.send([sender, number]));
        }
        let seen = clients.map(|(client, _)| (0..15).map(|_| client.recv()).collect::<Vec<_>>());
        assert!(seen.iter().all(|frames| *frames == seen[0]));
        outsider.half_close();
        assert_eq!(outsider.rest(), [""; 0]);
    });
}
