//! The game's scenario: two people play among bots while the server crashes (chapter 22).
//!
//! They are the clients of `strandline bots`, which check every message. Each also remembers the
//! score that it was last shown, and no later connection may be shown less.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use strandline::net::{CloseReason, Handler, NetworkService, Session};
use strandline::observe::Logger;
use strandline::sim::{self, Fault, Host};

use super::server::{self, PORT};
use crate::servers::play::Game;
use crate::servers::play::client::Client;
use crate::servers::play::protocol::ServerMessage;

const PEOPLE: [&str; 2] = ["ann", "bob"];
/// So many that somebody is sunk within a few seconds.
const BOTS: usize = 20;
/// Each person plays until they have seen this many snapshots, on as many connections as it takes.
const SNAPSHOTS: usize = 150;
/// Enough to outlast the longest run of faults, with a second's wait after each.
const MOST_VISITS: usize = 1000;
/// About as many as there are during one visit.
const SLOW_SYNCS: usize = 8;
const STEP: Duration = Duration::from_millis(100);

/// What one person has been shown, on all their connections.
#[derive(Default)]
struct Witnessed {
    score: (u32, u32),
    snapshots: usize,
    /// The first wrong message. A panic in a handler would only close its session.
    fault: Option<String>,
}

struct Person {
    server: Host,
    client: Client,
    witnessed: Arc<Mutex<Witnessed>>,
}

pub fn play() -> io::Result<()> {
    let server = server::start(Game::service, |service| {
        let game = Game::open(service, Path::new("data"), BOTS, None, &Logger::default());
        let game = game.map_err(io::Error::other)?;
        service.listen(("0.0.0.0", PORT), Game::codec(), move || game.handler()).map(drop)
    });
    let people = PEOPLE.map(|name| (name, Arc::<Mutex<Witnessed>>::default()));
    let clients = people.clone().map(|(name, witnessed)| {
        sim::client(name, move || play_until(SNAPSHOTS, server, name, &witnessed))
    });
    clients.into_iter().for_each(sim::Client::join);
    server::settle(server);

    server.crash();
    server.start();
    for (name, witnessed) in people {
        let seen = witnessed.lock().unwrap().snapshots;
        play_until(seen + 1, server, name, &witnessed)?;
    }
    server::stop(server);
    Ok(())
}

/// Connects again and again, as the page does, until `snapshots` have been seen in all.
fn play_until(
    snapshots: usize,
    server: Host,
    name: &str,
    witnessed: &Arc<Mutex<Witnessed>>,
) -> io::Result<()> {
    let is_done = || witnessed.lock().unwrap().snapshots >= snapshots;
    let visit = || {
        let service = NetworkService::builder().threads(1).start()?;
        // On a disk that takes no time, a kill would be durable before anybody could be shown it.
        (0..SLOW_SYNCS * sim::choose(2)).for_each(|_| server.inject(Fault::SlowSync));
        let client = Client::new(sim::choose(100) as u64);
        let person = Person { server, client, witnessed: Arc::clone(witnessed) };
        let connector = service.connector(Client::codec("server", "lobby", name));
        let session = connector.connect(server.addr(PORT), person)?;
        while session.is_open() && !is_done() && sim::choose(50) != 1 {
            sim::sleep(STEP);
        }
        if sim::choose(2) == 1 {
            session.abort();
        }
        service.stop()
    };
    for _ in 0..MOST_VISITS {
        if let Err(error) = visit() {
            sim::note(format_args!("will try again: {error}"));
        }
        if let Some(fault) = witnessed.lock().unwrap().fault.take() {
            panic!("{name} was sent {fault}");
        }
        if is_done() {
            return Ok(());
        }
        sim::sleep(Duration::from_secs(1));
    }
    panic!("the room does not tick for {name}");
}

impl Person {
    fn receive(&mut self, frame: &[u8]) -> Result<(), String> {
        if let ServerMessage::Snapshot { .. } = self.client.receive(frame)? {
            self.witnessed.lock().unwrap().snapshots += 1;
        }
        let Some(score) = self.client.score() else { return Ok(()) };
        let before = std::mem::replace(&mut self.witnessed.lock().unwrap().score, score);
        if score.0 < before.0 || score.1 < before.1 {
            return Err(format!("{score:?} as kills and deaths, after {before:?}"));
        }
        // The worst moment for a power cut is just after a score was shown.
        if score != before && sim::choose(2) == 1 {
            self.server.crash();
            self.server.start();
        }
        Ok(())
    }
}

impl Handler for Person {
    fn on_open(&mut self, session: &mut Session) {
        Client::start_steering(session, |person: &mut Self| &mut person.client);
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        if let Err(fault) = self.receive(frame) {
            self.witnessed.lock().unwrap().fault.get_or_insert(fault);
            session.close();
        }
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        sim::note(format_args!("is out ({reason}), with the score {:?}", self.client.score()));
    }
}
