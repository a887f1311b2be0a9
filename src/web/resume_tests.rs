//! Resumable sessions: generated lives under faults.

use std::io;
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::time::Duration;

use super::{WebSession, WebSocket};
use crate::net::tests::fixture::{builder, channel, metric, simulated, size, until};
use crate::net::{
    CloseReason, Handler, NetworkService, Room, ServiceBuilder, Session, SessionOptions, Topology,
};
use crate::queue::{Receiver, Sender};
use crate::sim::{self, Fault, Simulation, TcpStream, WebSocketClient, sometimes};
use crate::sync::thread;

mod by_hand;

const MESSAGES: usize = 8;
const FOR_EVER: Duration = Duration::from_secs(3000);

fn is_newest_only(payload: &[u8]) -> bool {
    payload.starts_with(b"~")
}

/// Some look like control messages, and some take several reads.
fn message(number: usize) -> Vec<u8> {
    let kinds = ["\0ack 0".into(), Vec::new(), vec![0xff; 3000], "é".repeat(90).into_bytes()];
    [&kinds[number % 4], number.to_string().as_bytes()].concat()
}

/// Says its messages in every way that a session can, and checks those that it hears.
struct Talker {
    life: Life,
    said: usize,
    newest: u8,
    is_away: bool,
    closes: bool,
    pace: Duration,
    room: Room,
    ended: Sender<Life>,
}

#[derive(Clone, Debug, Default)]
struct Life {
    /// Which of the client's attempts it belongs to.
    attempt: String,
    heard: usize,
    returns: usize,
    is_orderly: bool,
}

impl Talker {
    fn new(codec: &WebSocket, closes: bool, pace: Duration, ended: &Sender<Life>) -> Self {
        let (life, room, ended) = (Life::default(), Room::new(codec.clone()), ended.clone());
        Self { life, said: 0, newest: 0, is_away: false, closes, pace, room, ended }
    }

    fn talk(&mut self, session: &mut Session) -> ControlFlow<()> {
        session.send([b'~', self.said as u8 + 1]);
        match (message(self.said), self.said % 3) {
            (message, 0) => session.send(message),
            (message, 1) => _ = session.handle().send(message),
            (message, _) => _ = self.room.broadcast(message),
        }
        self.said += 1;
        self.close_if_done(session);
        if self.said < MESSAGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }

    fn close_if_done(&self, session: &mut Session) {
        if self.closes && (self.said, self.life.heard) == (MESSAGES, MESSAGES) {
            session.close();
        }
    }
}

impl Handler for Talker {
    fn on_open(&mut self, session: &mut Session) {
        self.life.attempt = session.request().map_or("", |request| request.path()).to_owned();
        self.room.join(session.handle());
        let _ = self.talk(session);
        session.repeat(self.pace, |this: &mut Self, session, _| this.talk(session)).unwrap();
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        if is_newest_only(frame) {
            assert!(frame[1] > self.newest, "a newest-only message came again");
            return self.newest = frame[1];
        }
        assert!(frame == message(self.life.heard), "message {} is another", self.life.heard);
        self.life.heard += 1;
        self.close_if_done(session);
    }

    fn on_away(&mut self, _: &mut Session) {
        assert!(!std::mem::replace(&mut self.is_away, true), "away twice");
    }

    fn on_back(&mut self, _: &mut Session) {
        assert!(std::mem::take(&mut self.is_away), "back without having been away");
        self.life.returns += 1;
    }

    fn on_close(&mut self, _: &mut Session, reason: CloseReason) {
        assert_ne!(reason, CloseReason::BadFrame);
        self.life.is_orderly = matches!(reason, CloseReason::Closed | CloseReason::PeerClosed);
        let _ = self.ended.send(self.life.clone());
    }
}

/// Runs `listen` on a host of its own. Returns that, and a service that has been started there.
fn on_a_server(
    builder: ServiceBuilder,
    listen: impl Fn(&NetworkService) -> io::Result<()> + Send + Sync + 'static,
) -> (sim::Host, NetworkService) {
    let (sender, started) = channel();
    let host = sim::host("server", move || {
        let service = builder.clone().start()?;
        listen(&service)?;
        let _ = sender.send(service);
        loop {
            thread::park();
        }
    });
    (host, started.recv().unwrap())
}

fn life() -> io::Result<()> {
    let grace = [FOR_EVER, FOR_EVER, Duration::from_secs(3)][sim::choose(3)];
    let pace = Duration::from_millis([1, 200, 3000][sim::choose(3)]);
    let (server_closes, topology) = (sim::choose(2) == 0, [Topology::PerWorker, Topology::Shared]);
    let ((server_ended, server_lives), (client_ended, client_lives)) = (channel(), channel());

    let codec = WebSocket::server().resumable(grace).newest_only(is_newest_only);
    let options = builder().threads(1 + sim::choose(2)).topology(topology[sim::choose(2)]);
    let (host, server) =
        on_a_server(options.idle_timeout(Duration::from_secs(8)), move |service| {
            let (own, ended) = (codec.clone(), server_ended.clone());
            let talker = move || Talker::new(&own, server_closes, pace, &ended);
            service.listen("0.0.0.0:9000", codec.clone(), talker).map(drop)
        });

    let client = builder().threads(1).start()?;
    let attempt = (0..).map(|number| format!("/{number}")).find(|path| {
        let codec = WebSocket::client("server", path).resumable(grace).newest_only(is_newest_only);
        let talker = Talker::new(&codec, !server_closes, pace, &client_ended);
        client.connector(codec).connect(host.addr(9000), talker).is_ok()
    });
    // Besides the faults that strike by chance, the test cuts the line at times of its own choosing.
    for _ in 0..sim::choose(4) {
        thread::sleep(pace * sim::choose(3) as u32);
        [host, sim::Host::current()][sim::choose(2)].inject(Fault::Reset);
    }
    let ours = client_lives.recv().unwrap();
    let mut theirs = std::iter::from_fn(|| server_lives.recv().ok());
    let theirs = theirs.find(|life| Some(&life.attempt) == attempt.as_ref()).unwrap();

    let has_all = (ours.heard, theirs.heard) == (MESSAGES, MESSAGES);
    assert!(has_all || !ours.is_orderly && !theirs.is_orderly, "{ours:?} and {theirs:?}");
    assert!(has_all || grace < FOR_EVER, "lost within the grace period: {ours:?} and {theirs:?}");
    sometimes("a session is resumed twice", has_all && ours.returns >= 2);
    sometimes("a session is lost", !has_all);
    assert_eq!(metric(server.metrics(), "strandline_panics_total"), 0);
    assert_eq!(metric(client.metrics(), "strandline_panics_total"), 0);
    Ok(())
}

fn simulation() -> Simulation {
    let faults = [Fault::Reset, Fault::Partition, Fault::SlowLine, Fault::RefusedConnect];
    Simulation::new().with(faults).time_limit(4 * FOR_EVER)
}

/// `STRANDLINE_LIVES` says how many.
#[test]
fn generated_lives_lose_and_double_nothing_unless_both_ends_are_told() {
    let lives = std::env::var("STRANDLINE_LIVES").map_or(size(60, 1000), |it| it.parse().unwrap());
    simulation().seeds(0..lives as u64).check(life);
}

#[test]
fn a_session_outlasts_a_return_whose_welcome_is_lost() {
    simulation().replay("s2-a1.2-a5.2-a8.1-p10.6").check(life);
}

#[test]
fn a_close_in_the_middle_of_a_split_frame_still_waits_for_confirmation() {
    let line = "s2-a1.2-a2.1-x6.1-w3.27-r3.9-p9.5-a5.1-x49.1-r22.111-r25.5-r42.16-p57.6-r70.6";
    simulation().replay(line).check(life);
}

#[test]
fn an_idle_session_pays_152_bytes_at_most_for_its_link() {
    assert!(size_of::<super::resume::link::Link>() <= 152);
}
