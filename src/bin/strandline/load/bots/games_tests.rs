//! The games' bots, against the real servers on real sockets.

use std::net::SocketAddr;
use std::time::Duration;

use strandline::observe::Logger;

use super::Load;
use super::arena::load_arena;
use super::play::load_play;
use crate::scratch::Scratch;
use crate::servers::arena::{Arena, MAX_LINE};
use crate::servers::play::Game;

fn load(server: SocketAddr, connections: u64) -> Load {
    Load {
        servers: vec![vec![server]],
        websocket: None,
        connections,
        duration: Duration::from_millis(200),
        window: 1,
        think: Duration::ZERO,
        threads: 1,
    }
}

#[test]
fn bots_that_fight_and_come_back_find_nothing_wrong() {
    let (data, service) = (Scratch::new(), Arena::service().threads(2).start().unwrap());
    let arena = Arena::open(&service, &data, MAX_LINE, &Logger::default()).unwrap();
    let listener = service.listen("127.0.0.1:0", arena.lines(), move || arena.handler()).unwrap();
    let report = load_arena(&load(listener.local_addr(), 12)).unwrap();
    assert_eq!((report.verdict(), report.connections), (Ok(()), 12));
    assert!(report.frames >= 24, "each bot at least takes a name and quits");
}

#[test]
fn the_bots_play_on_real_sockets_and_find_nothing_wrong() {
    let (data, service) = (Scratch::new(), Game::service().threads(2).start().unwrap());
    let game = Game::open(&service, &data, 1, None, &Logger::default()).unwrap();
    let listener = service.listen("127.0.0.1:0", Game::codec(), move || game.handler()).unwrap();
    let report = load_play(&load(listener.local_addr(), 21)).unwrap();
    assert_eq!((report.verdict(), report.connections), (Ok(()), 21));
    let ticks = report.ticks.unwrap();
    assert!((21..=ticks.expected).contains(&ticks.seen), "{ticks:?}");
    assert!(report.json().contains(&format!(r#""ticks_seen": {}, "bytes_per"#, ticks.seen)));
}
