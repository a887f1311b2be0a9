//! A broker that knows just enough of NATS, and a chat server that uses it, for simulated tests.

use std::io::{self, Write};
use std::time::Duration;

use super::{Nats, NatsOptions, RelayRoom};
use crate::net::{CloseReason, Handler, Lines, NetworkService, Raw, Session, SessionHandle};
use crate::sim::{self, Host, TcpStream};
use crate::sync::{Arc, Mutex};

pub const BROKER_PORT: u16 = 4222;
pub const MAX_PAYLOAD: usize = 100;

/// What a broker has been told. It is shared with the test, and outlasts a crash.
#[derive(Default)]
pub struct Ledger {
    /// Every line but the pings, with the time at which it came.
    pub lines: Vec<(Duration, String)>,
    pub messages_sent: usize,
    /// How long it holds a publisher back after each message.
    pub stall: Duration,
}

/// Only one thread of a simulation runs at a time, so `std`'s lock is never waited for.
#[derive(Clone)]
pub struct Broker {
    pub host: Host,
    pub ledger: Arc<std::sync::Mutex<Ledger>>,
}

impl Broker {
    pub fn start() -> Self {
        Self::with("", "")
    }

    /// `info` is added to its INFO's fields. It refuses a CONNECT that does not contain `login`.
    pub fn with(info: &str, login: &'static str) -> Self {
        let info = format!("INFO {{\"max_payload\":{MAX_PAYLOAD}{info}}}\r\n");
        let ledger = Arc::<std::sync::Mutex<Ledger>>::default();
        let shared = ledger.clone();
        let host = sim::host("broker", move || {
            let service = NetworkService::builder().threads(1).start()?;
            let (info, ledger, interests) = (info.clone(), shared.clone(), Arc::default());
            service.listen(("0.0.0.0", BROKER_PORT), Raw, move || BrokerSession {
                info: info.clone(),
                login,
                ledger: ledger.clone(),
                interests: Arc::clone(&interests),
                unread: Vec::new(),
                echo: true,
                is_stalled: false,
            })?;
            service.run_until_signal()
        });
        Self { host, ledger }
    }

    pub fn url(&self) -> String {
        format!("nats://{}", self.host.addr(BROKER_PORT))
    }

    /// When it got each line that starts with `start`.
    pub fn times_of(&self, start: &str) -> Vec<Duration> {
        let ledger = self.ledger.lock().unwrap();
        ledger.lines.iter().filter(|(_, line)| line.starts_with(start)).map(|line| line.0).collect()
    }
}

struct Interest {
    client: SessionHandle,
    subject: String,
    id: String,
}

struct BrokerSession {
    info: String,
    login: &'static str,
    ledger: Arc<std::sync::Mutex<Ledger>>,
    interests: Arc<Mutex<Vec<Interest>>>,
    unread: Vec<u8>,
    echo: bool,
    is_stalled: bool,
}

impl BrokerSession {
    /// Obeys the first operation that is unread, if it has come whole.
    fn obey(&mut self, session: &mut Session) -> Option<()> {
        let mut end = self.unread.iter().position(|&byte| byte == b'\n')? + 1;
        let line = String::from_utf8(self.unread[..end - 2].to_vec()).unwrap();
        let (client, mut interests) = (session.handle(), self.interests.lock().unwrap());
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["CONNECT", ..] if line.contains(self.login) => {
                self.echo = line.contains("echo\":true")
            }
            ["CONNECT", ..] => {
                session.send("-ERR 'Authorization Violation'\r\n");
                session.close();
            }
            ["PING"] => session.send("PONG\r\n"),
            ["SUB", subject, _] if subject.contains("forbidden") => {
                session.send(format!(
                    "-ERR 'Permissions Violation for Subscription to \"{subject}\"'\r\n"
                ));
            }
            ["SUB", subject, id] => {
                interests.push(Interest { client, subject: subject.into(), id: id.into() });
            }
            ["UNSUB", id] => interests.retain(|known| known.client != client || known.id != id),
            ["PUB", subject, ref reply @ .., len] => {
                let len: usize = len.parse().unwrap();
                assert!(
                    len <= MAX_PAYLOAD || self.info.contains("1048576"),
                    "a payload of {len} bytes is over max_payload"
                );
                let payload = self.unread.get(end..end + len + 2)?;
                end += len + 2;
                for to in interests.iter().filter(|to| to.subject == subject) {
                    let head = format!("MSG {subject} {} {} {len}\r\n", to.id, reply.concat());
                    if self.echo || to.client != client {
                        let sent = to.client.send([head.as_bytes(), payload].concat());
                        self.ledger.lock().unwrap().messages_sent += usize::from(sent.is_ok());
                    }
                }
                // It answers a request to `echo` itself.
                for to in interests.iter().filter(|to| subject == "echo" && reply == [&to.subject])
                {
                    session.send(
                        [format!("MSG {} {} {len}\r\n", to.subject, to.id).as_bytes(), payload]
                            .concat(),
                    );
                }
                self.is_stalled = !self.ledger.lock().unwrap().stall.is_zero();
            }
            _ => panic!("the broker got {line:?}"),
        }
        if line != "PING" {
            let entry = (sim::now(), line);
            self.ledger.lock().unwrap().lines.push(entry);
        }
        self.unread.drain(..end);
        Some(())
    }
}

impl Handler for BrokerSession {
    fn on_open(&mut self, session: &mut Session) {
        session.send(&self.info);
    }

    fn on_frame(&mut self, session: &mut Session, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
        while !self.is_stalled && self.obey(session).is_some() {
            if self.is_stalled {
                let stall = self.ledger.lock().unwrap().stall;
                session.hold_for(stall);
                session.post_after(stall, |broker: &mut Self, session| {
                    broker.is_stalled = false;
                    broker.on_frame(session, &[]);
                });
            }
        }
    }
}

/// A member, and whether it has asked for its leaving to be announced.
struct Chat(RelayRoom, bool);

impl Handler for Chat {
    fn on_open(&mut self, session: &mut Session) {
        self.0.join(session.handle());
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        if reason == CloseReason::Stopped && self.1 {
            self.0.broadcast("left");
        }
    }

    fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
        self.1 |= line == b"say when I leave";
        if line == b"lost?" {
            session.send(format!("lost {}", self.0.lost()));
        } else {
            self.0.broadcast(line);
        }
    }
}

/// Starts a server on which every client is in one room that spans servers.
pub fn chat_server(name: &str, broker: &Broker) -> Host {
    chat_server_with(name, broker, 16 << 20)
}

pub fn chat_server_with(name: &str, broker: &Broker, high_watermark: usize) -> Host {
    let url = broker.url();
    sim::host(name, move || {
        let service = NetworkService::builder().threads(1).idle_timeout(Duration::ZERO);
        let service = service.high_watermark(high_watermark).start()?;
        let nats = Nats::connect(&service, NatsOptions::new(&url)?.no_echo())?;
        let room = RelayRoom::new(&nats, "chat", "lobby", Lines::default())?;
        service.listen("0.0.0.0:9000", Lines::default(), move || Chat(room.clone(), false))?;
        service.run_until_signal()
    })
}

/// A client of a [`chat_server`].
pub struct Member(pub TcpStream);

impl Member {
    /// Connects as soon as `server` listens.
    pub fn of(server: Host) -> Self {
        loop {
            match TcpStream::connect(server.addr(9000)) {
                Ok(stream) => return Self(stream),
                Err(_) => sim::sleep(Duration::from_millis(500)),
            }
        }
    }

    pub fn say(&mut self, line: &str) -> io::Result<()> {
        self.0.write_all(format!("{line}\n").as_bytes())
    }

    /// The lines that have come since the last call, and how many its server has counted as lost.
    pub fn heard(&mut self) -> io::Result<(Vec<String>, usize)> {
        self.say("lost?")?;
        let mut lines = Vec::new();
        loop {
            let line = self.0.read_line()?;
            match line.strip_prefix("lost ") {
                Some(count) => return Ok((lines, count.parse().unwrap())),
                None => lines.push(line),
            }
        }
    }
}

pub fn wait(seconds: u64) {
    sim::sleep(Duration::from_secs(seconds));
}
