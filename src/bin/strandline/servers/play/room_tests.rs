//! Rooms as their players see them. All but the last test run in the simulator.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use strandline::net::{CloseReason, Handler, NetworkService, Session, SessionHandle};
use strandline::observe::Logger;
use strandline::sim::{self, Fault, Host, Simulation};
use strandline::web::{WebSession, WebSocket};

use super::protocol::{Channel, ClientMessage, ServerMessage, close_code};
use super::snapshot::Snapshot;
use super::window::SendWindow;
use super::world::Kill;
use super::{Game, PLAY};
use crate::servers::scores::journal::Journal;
use crate::servers::scores::name::Name;

const MOMENT: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

struct Network {
    server: Host,
    service: NetworkService,
}

/// A connection that does nothing unless the test says so.
struct Guest {
    session: SessionHandle,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    messages: Vec<Vec<u8>>,
    close: Option<(u16, String)>,
}

struct Recorder(Arc<Mutex<Heard>>);

impl Handler for Recorder {
    fn on_frame(&mut self, _session: &mut Session, frame: &[u8]) {
        self.0.lock().unwrap().messages.push(frame.to_vec());
    }

    fn on_close(&mut self, session: &mut Session, _reason: CloseReason) {
        self.0.lock().unwrap().close =
            session.peer_close().map(|it| (it.code(), it.reason().into()));
    }
}

fn with_game(bots: usize, test: fn(&Network)) {
    Simulation::new().seeds(0..1).check(move || {
        let server = sim::host("server", move || {
            let service = Game::service().threads(2).start()?;
            let game =
                Game::open(&service, Path::new("data"), bots, None, &Logger::default()).unwrap();
            service.listen("0.0.0.0:9000", Game::codec(), move || game.handler())?;
            service.run_until_signal()
        });
        test(&Network { server, service: NetworkService::builder().threads(1).start()? });
        Ok(())
    });
}

impl Network {
    fn join(&self, query: &str) -> Guest {
        let (codec, heard) = (WebSocket::client("server", &format!("/?{query}")), Arc::default());
        let connector = self.service.connector(codec.binary());
        let session = connector.connect(self.server.addr(9000), Recorder(Arc::clone(&heard)));
        sim::sleep(MOMENT);
        Guest { session: session.unwrap(), heard }
    }
}

impl Guest {
    fn send(&self, bytes: &[u8]) {
        self.session.send(bytes).unwrap();
        sim::sleep(MOMENT);
    }

    fn say(&self, channel: Channel, text: &str) {
        self.send(&ClientMessage::Chat { channel, text: text.into() }.encode());
    }

    fn pick<T>(&self, pick: impl Fn(ServerMessage) -> Option<T>) -> Vec<T> {
        let messages = &self.heard.lock().unwrap().messages;
        messages.iter().filter_map(|bytes| pick(ServerMessage::decode(bytes).unwrap())).collect()
    }

    fn chat(&self) -> Vec<String> {
        self.pick(|message| match message {
            ServerMessage::Chat { room, name, text, .. } => Some(format!("{room}/{name}: {text}")),
            ServerMessage::Notice { text } => Some(text.to_owned()),
            _ => None,
        })
    }

    fn snapshots(&self) -> Vec<Snapshot> {
        let all = self.pick(|message| match message {
            ServerMessage::Snapshot { changes, .. } => Some(changes.to_vec()),
            _ => None,
        });
        let mut snapshot = Snapshot::default();
        all.iter()
            .map(|changes| snapshot.apply(changes).map(|_| snapshot.clone()).unwrap())
            .collect()
    }

    fn close_code(&self) -> Option<u16> {
        self.heard.lock().unwrap().close.as_ref().map(|(code, _)| *code)
    }
}

#[test]
fn bots_make_way_for_32_people_and_the_next_is_told_that_the_room_is_full() {
    with_game(5, |network| {
        let guests: Vec<_> = (0..33).map(|it| network.join(&format!("name=p{it}"))).collect();
        assert!(guests[..32].iter().all(|guest| guest.close_code().is_none()));
        let (code, reason) = guests[32].heard.lock().unwrap().close.clone().unwrap();
        assert!(code == close_code::FULL && reason.contains("full"), "{code} {reason}");
        assert_eq!(network.join("name=p32&room=other").close_code(), None);
        guests[0].session.abort();
        sim::sleep(MOMENT);
        assert_eq!(network.join("name=p32").close_code(), None);
    });
}

#[test]
fn a_name_is_checked_and_only_its_own_page_can_take_it_over() {
    with_game(0, |network| {
        for query in ["", "name=%3Cb%3E", "name=p%D0%B0ypal", "name=Ada&room=a%0Ab"] {
            assert_eq!(network.join(query).close_code(), Some(close_code::BAD_NAME), "{query}");
        }
        let ada = network.join("name=Ada&token=1");
        for query in ["name=ADA&token=2", "name=Ada&room=LOBBY"] {
            assert_eq!(network.join(query).close_code(), Some(close_code::NAME_TAKEN), "{query}");
        }
        assert_eq!(network.join("name=Ada&token=1").close_code(), None);
        assert_eq!(ada.close_code(), Some(close_code::REPLACED));
    });
}

#[test]
fn chat_reaches_its_channel_as_text_and_at_a_limited_rate() {
    with_game(0, |network| {
        let [ada, bob, cy] =
            ["name=Ada", "name=Bob", "name=Cy&room=attic"].map(|it| network.join(it));
        ada.say(Channel::Room, " hi\x1b[2J ");
        cy.say(Channel::Everyone, "all");
        assert_eq!(bob.chat(), ["lobby/Ada: hi\\u{1b}[2J", "attic/Cy: all"]);
        assert_eq!(cy.chat(), ["attic/Cy: all"]);

        (0..10).for_each(|_| bob.say(Channel::Everyone, "spam"));
        assert_eq!(cy.chat().len(), 1 + 5);
        assert!(bob.chat().last().unwrap().contains("not sent"));
    });
}

#[test]
fn joining_again_brings_no_new_allowance_of_chat_and_a_new_name_little() {
    with_game(0, |network| {
        let ada = network.join("name=Ada");
        let flood = |name: &str, round: usize| {
            let guest = network.join(&format!("name={name}&room=r{round}"));
            (0..5).for_each(|_| guest.say(Channel::Everyone, "spam"));
        };
        (0..10).for_each(|round| flood("Bob", round));
        assert_eq!(ada.chat().len(), 5);
        (0..30).for_each(|round| flood(&format!("b{round}"), round));
        assert!((60..65).contains(&ada.chat().len()), "{} lines", ada.chat().len());
    });
}

#[test]
fn a_person_cannot_take_a_bots_name() {
    with_game(2, |network| {
        assert_eq!(network.join("name=condvar").close_code(), Some(close_code::NAME_TAKEN));
        assert_eq!(network.join("name=Strand").close_code(), None);
    });
}

#[test]
fn a_malformed_message_ends_only_its_own_connection() {
    with_game(0, |network| {
        let ada = network.join("name=Ada");
        let too_many_inputs = [1; 5 + 6 * 17];
        for bytes in [&[][..], &[9], &[1, 0, 0, 0, 0, 1], b"\x02\x00\xff", &too_many_inputs] {
            let bob = network.join("name=Bob");
            bob.send(bytes);
            assert_eq!(bob.close_code(), Some(close_code::MALFORMED), "{bytes:?}");
        }
        sim::sleep(Duration::from_millis(50));
        assert_eq!(ada.snapshots().last().unwrap().ships.len(), 1);
    });
}

#[test]
fn a_client_that_stops_acknowledging_stays_and_then_gets_the_newest_state() {
    with_game(2, |network| {
        let ada = network.join("name=Ada");
        sim::sleep(Duration::from_secs(2));
        let ticks = || ada.snapshots().iter().map(|snapshot| snapshot.tick).collect::<Vec<_>>();
        assert!(ticks().into_iter().eq(1..=SendWindow::SIZE as u32), "{:?}", ticks());

        ada.send(&ClientMessage::Inputs { seen: SendWindow::SIZE as u32, inputs: vec![] }.encode());
        sim::sleep(Duration::from_millis(40));
        assert_eq!(ticks()[SendWindow::SIZE..], [121, 122]);
    });
}

#[test]
fn a_kill_is_shown_only_if_the_store_has_it() {
    Simulation::new().seeds(0..1).check(|| {
        let server = sim::host("server", || {
            let service = Game::service().threads(1).start()?;
            let game =
                Game::open(&service, Path::new("data"), 0, None, &Logger::default()).unwrap();
            let room = game.room(&Name::new("lobby").unwrap(), service.context()).unwrap();
            let store = Arc::clone(&game.shared.store);
            service.listen("0.0.0.0:9000", Game::codec(), move || game.handler())?;
            // The store takes the first kill, and has stopped by the second.
            for _ in 0..2 {
                sim::sleep(SECOND);
                room.post(|room| room.record(Kill { killer: 0, victim: 1 }));
                sim::sleep(SECOND);
                store.stop(SECOND).unwrap();
            }
            service.run_until_signal()
        });
        let network = Network { server, service: NetworkService::builder().threads(1).start()? };
        let guests = ["name=Ada", "name=Bob"].map(|query| network.join(query));
        sim::sleep(5 * SECOND);
        let deaths = guests[0].pick(|message| match message {
            ServerMessage::Player { name: "Bob", deaths, .. } => Some(deaths),
            _ => None,
        });
        assert_eq!(deaths, [0, 1]);
        Ok(())
    });
}

/// Stops the server after its first tick, when Ada has just sunk Bob `kills` times and the store is
/// in a `stall`. Returns Ada, and the deaths that the store has for Bob in the end.
fn stop_after_kills(kills: usize, stall: Duration) -> io::Result<(Guest, u64)> {
    let stored = Arc::new(Mutex::new(0));
    let result = Arc::clone(&stored);
    let server = sim::host("server", move || {
        let service = Game::service().threads(2).start()?;
        let game = Game::open(&service, Path::new("data"), 0, None, &Logger::default()).unwrap();
        let [lobby, bob] = ["lobby", "Bob"].map(|name| Name::new(name).unwrap());
        let room = game.room(&lobby, service.context()).unwrap();
        let store = Arc::clone(&game.shared.store);
        service.listen("0.0.0.0:9000", Game::codec(), move || game.handler())?;
        sim::sleep(20 * MOMENT);
        store.after_all(Box::new(move || sim::sleep(stall)));
        for _ in 0..kills {
            room.post(|room| room.record(Kill { killer: 0, victim: 1 }));
            sim::sleep(sim::choose(3) as u32 * MOMENT);
        }
        let outcome = service.stop();
        *stored.lock().unwrap() = store.score_in_room(&lobby, &bob).deaths;
        outcome
    });
    let network = Network { server, service: NetworkService::builder().threads(1).start()? };
    let [ada, _bob] = ["name=Ada", "name=Bob"].map(|query| network.join(query));
    server.wait();
    let stored = *result.lock().unwrap();
    Ok((ada, stored))
}

#[test]
fn a_stop_ends_the_ticks_and_shows_every_kill_that_it_stores() {
    Simulation::new().without(Fault::ALL).seeds(0..30).check(|| {
        let kills = sim::choose(4);
        let (ada, stored) = stop_after_kills(kills, [0, 1, 100, 1900][sim::choose(4)] * MOMENT)?;
        let shown = ada.pick(|message| matches!(message, ServerMessage::Kill { .. }).then_some(()));
        assert_eq!((shown.len(), stored), (kills, kills as u64));
        assert_eq!((ada.snapshots().len(), ada.close_code()), (1, Some(1001)));
        Ok(())
    });
}

#[test]
fn a_stop_closes_in_order_though_a_kill_takes_too_long() {
    Simulation::new().without(Fault::ALL).seeds(0..3).check(|| {
        let (ada, stored) = stop_after_kills(1, 3 * SECOND)?;
        assert_eq!((ada.close_code(), stored), (Some(1001), 1));
        Ok(())
    });
}

#[test]
fn wrong_use_is_refused_before_anything_starts() {
    for flag in ["--bots=32", "--bots=-1", "--bots=some", "--max-frame=0"] {
        assert_eq!(PLAY.execute(&[flag.into()]).unwrap_err().status(), 2, "{flag}");
    }
}
