//! Resumable sessions: generated lives under faults, and the wire format by hand.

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

/// Echoes, and reports all that happens to it.
struct Reporter(Sender<String>);

impl Handler for Reporter {
    fn on_open(&mut self, session: &mut Session) {
        let _ = self.0.send(format!("open {:?}", session.protocol()));
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.send(frame);
    }

    fn on_away(&mut self, _: &mut Session) {
        let _ = self.0.send("away".into());
    }

    fn on_back(&mut self, _: &mut Session) {
        let _ = self.0.send("back".into());
    }

    fn on_close(&mut self, _: &mut Session, reason: CloseReason) {
        let _ = self.0.send(reason.to_string());
    }
}

struct Site(NetworkService, SocketAddr, Receiver<String>);

const FIRST: &str = "0123456789abcdef0123456789abcdef";

impl Site {
    fn start(builder: ServiceBuilder) -> Self {
        let (service, (sender, reports)) = (builder.start().unwrap(), channel());
        let codec = WebSocket::server().resumable(Duration::from_secs(20)).protocol("chat");
        let options = SessionOptions::default().max_per_address(1).high_watermark(5000);
        let listener =
            service.listen_with("127.0.0.1:0", codec, options, move || Reporter(sender.clone()));
        Self(service, listener.unwrap().local_addr(), reports)
    }

    fn greet(&self, greeting: &str) -> WebSocketClient {
        let offer = [("Sec-WebSocket-Protocol", "strandline.resume.v1+chat, chat")];
        let mut client =
            WebSocketClient::upgrade(TcpStream::connect(self.1).unwrap(), "/", &offer).unwrap();
        client.send_text(&format!("\0{greeting}")).unwrap();
        client
    }

    /// The connection, and the token that it was welcomed with. The server's count must be `count`.
    fn welcomed(&self, greeting: &str, count: u64) -> (WebSocketClient, String) {
        let mut client = self.greet(greeting);
        let welcome = String::from_utf8(client.read_message().unwrap()).unwrap();
        let token =
            welcome.strip_prefix("\0welcome ").unwrap().strip_suffix(&format!(" {count} 20000"));
        (client, token.unwrap().to_owned())
    }

    fn refuses(&self, greeting: &str) -> Option<u16> {
        let mut client = self.greet(greeting);
        client.read_message().err().and(client.close_code())
    }

    #[track_caller]
    fn reports(&self, expected: &[&str]) {
        assert_eq!(expected.iter().map(|_| self.2.recv().unwrap()).collect::<Vec<_>>(), expected);
    }
}

/// This is the sample of version 1.
#[test]
fn the_wire_format_is_as_documented_and_a_token_changes_at_each_resumption() {
    simulated(|builder| {
        let site = Site::start(builder);
        // The first welcome is never seen, so the client starts again.
        let (_unheard, token) = site.welcomed(&format!("start {FIRST}"), 0);
        let (mut old, again) = site.welcomed(&format!("start {FIRST}"), 0);
        assert_eq!(token, again);
        site.reports(&["open Some(\"chat\")", "away", "back"]);
        old.send_text("one").unwrap();
        while old.read_message().unwrap() != b"one" {}
        for text in ["\0data", "\0two", "\0newest", "three", "\0ask 1"] {
            old.send_text(text).unwrap();
        }
        while old.read_message().unwrap() != b"\0ack 2" {}

        let (mut new, next) = site.welcomed(&format!("resume {token} 1"), 2);
        assert_eq!(
            [(); 3].map(|()| new.read_message().unwrap()),
            [&b"\0data"[..], b"\0two", b"three"]
        );
        let _ = old.close(1000);
        new.send_text("\0ask 3").unwrap();
        while new.read_message().unwrap() != b"\0ack 2" {}
        site.reports(&["away", "back"]);

        for stale in [FIRST, &token, &"f".repeat(32)] {
            assert_eq!(site.refuses(&format!("resume {stale} 0")), Some(3410));
        }
        assert_eq!(site.refuses("resume short 0"), Some(1002));
        drop(new);
        let dropped = sim::now();
        site.reports(&["away", "lost"]);
        assert_eq!((sim::now() - dropped).as_secs(), 20);
        assert_eq!(site.refuses(&format!("resume {next} 3")), Some(3410));
        until(|| site.0.session_count() == 0);
    });
}

#[test]
fn a_return_ends_the_grace_period() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (_, token) = site.welcomed(&format!("start {FIRST}"), 0);
        site.reports(&["open Some(\"chat\")", "away"]);
        let (mut client, _) = site.welcomed(&format!("resume {token} 0"), 0);
        thread::sleep(Duration::from_secs(25));
        client.send_text("still here").unwrap();
        while client.read_message().unwrap() != b"still here" {}
    });
}

#[test]
fn a_plain_client_needs_no_special_code_and_its_drop_is_its_end() {
    simulated(|builder| {
        let site = Site::start(builder);
        let mut client = WebSocketClient::connect(site.1, "/").unwrap();
        client.send_text("\0ask 0").unwrap();
        assert_eq!(client.read_message().unwrap(), b"\0ask 0");
        drop(client);
        site.reports(&["open None", "peer_closed"]);
    });
}

#[test]
fn one_session_too_many_is_closed_at_once_and_a_page_that_gives_up_is_lost() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (mut first, _) = site.welcomed(&format!("start {FIRST}"), 0);
        let (mut second, _) = site.welcomed(&format!("start {}", "f".repeat(32)), 0);
        assert!(second.read_message().is_err() && second.close_code() == Some(1013));
        first.close(3410).unwrap();
        site.reports(&["open Some(\"chat\")", "lost"]);
    });
}

#[test]
fn what_is_kept_is_charged_and_bounded_and_a_stop_does_not_wait_for_who_is_away() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (mut client, _) = site.welcomed(&format!("start {FIRST}"), 0);
        client.send_binary(&[1; 6000]).unwrap();
        until(|| metric(site.0.metrics(), "strandline_buffered_bytes") >= 6000);
        client.send_binary(&[1; 6000]).unwrap();
        site.reports(&["open Some(\"chat\")", "slow_consumer"]);
        until(|| site.0.session_count() == 0);

        drop(site.welcomed(&format!("start {FIRST}"), 0));
        site.reports(&["open Some(\"chat\")", "away"]);
        let began = sim::now();
        site.0.stop().unwrap();
        site.reports(&["stopped"]);
        assert!(sim::now() - began < Duration::from_secs(1));
    });
}

#[test]
fn a_stream_is_confirmed_while_the_peers_frames_wait_and_a_cut_after_its_end_is_told() {
    simulated(|builder| {
        let (service, (sender, ends)) =
            (builder.high_watermark(400_000).pause_mark(9000).start().unwrap(), channel());
        let codec = WebSocket::server().resumable(FOR_EVER);
        let listener = service.listen_async("127.0.0.1:0", codec, async move |mut connection| {
            for _ in 0..200 {
                connection.send([0xff; 5000]).await?;
            }
            connection.handle().shutdown_write()?;
            while connection.recv().await.map_err(|end| sender.send(end)).is_ok() {}
            Ok(())
        });
        let site = Site(service, listener.unwrap().local_addr(), channel().1);
        let offer = [("Sec-WebSocket-Protocol", "strandline.resume.v1")];
        let mut client =
            WebSocketClient::upgrade(TcpStream::connect(site.1).unwrap(), "/", &offer).unwrap();
        client.send_text(&format!("\0start {FIRST}")).unwrap();
        client.read_message().unwrap();
        (0..8).for_each(|_| client.send_binary(&[1; 5000]).unwrap());
        for count in 1..=200 {
            while client.read_message().unwrap().len() != 5000 {}
            client.send_text(&format!("\0ack {count}")).unwrap();
        }
        // The server's close frame goes out, and is never answered.
        thread::sleep(Duration::from_secs(1));
        client.stream().close_write().unwrap();
        assert_eq!(ends.recv().unwrap(), crate::task::RecvError::Ended(CloseReason::Lost));
    });
}
