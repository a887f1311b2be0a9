//! The thread that makes a link, waits for it to go down, and makes the next (chapter 24).
//!
//! Invariant: there is one link at most, so subscribers' calls never overlap.

use std::io::{self, ErrorKind, PipeReader};
use std::time::Duration;

use super::NatsOptions;
use super::handshake::{Handshake, Probe};
use super::link::{Link, LinkEvent};
use super::options::Server;
use super::protocol::NatsCodec;
use super::shared::Shared;
use crate::net::{NetworkService, SessionOptions};
use crate::observe::{Counter, Gauge, Metrics};
use crate::queue::{Channel, QueueOptions, Receiver, Sender};
use crate::sync::{Arc, Instant, thread};
use crate::vec_map::VecMap;

/// How long a server has to accept a connection, and then to finish the handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const SHORTEST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(2);
/// The kernel holds little of a long message, so that its progress shows in the session's backlog.
const SEND_BUFFER: usize = 128 << 10;
/// Descriptors that are kept back from a listener that would take them all.
const SPARE_DESCRIPTORS: usize = 4;

struct Reconnector {
    service: NetworkService,
    shared: Arc<Shared>,
    options: NatsOptions,
    /// The server of the latest link, whose credentials also serve for those that it has announced.
    latest: Option<Server>,
    /// The latest failure that has been logged.
    complaint: String,
    spares: Vec<PipeReader>,
    connected: Gauge,
    links_lost: Counter,
    /// It is dropped last, which says that the service has stopped.
    _running: Sender<()>,
}

/// Makes the first round of attempts on the calling thread, and leaves the rest to a new one, which
/// ends when `service` is asked to stop.
pub(super) fn start(
    service: NetworkService,
    shared: Arc<Shared>,
    options: NatsOptions,
    metrics: &Metrics,
    running: Sender<()>,
) -> io::Result<()> {
    let mut reconnector = Reconnector {
        service,
        shared,
        options,
        latest: None,
        complaint: String::new(),
        spares: Vec::from_iter(io::pipe().map(|(reader, _)| reader)),
        connected: metrics.gauge("strandline_nats_links", "Links to NATS that are up now."),
        links_lost: metrics
            .counter("strandline_nats_links_lost_total", "Links to NATS that broke."),
        _running: running,
    };
    let first = match reconnector.try_all(true) {
        Err(error) if is_refusal(&error) => return Err(error),
        outcome => outcome.inspect_err(|error| reconnector.complain(error)).ok(),
    };
    thread::Builder::new().name("nats".into()).spawn(move || reconnector.run(first)).map(drop)
}

impl Reconnector {
    fn run(mut self, mut link: Option<Receiver<LinkEvent>>) {
        let mut backoff = SHORTEST_BACKOFF;
        loop {
            // A server that accepts and then hangs up at once must not be tried ever faster.
            if link.is_some_and(|link| self.wait_until_down(link) > LONGEST_BACKOFF) {
                backoff = SHORTEST_BACKOFF;
            }
            if self.is_stopping() {
                return;
            }
            // Without jitter, all the clients of a server that has died would come back together.
            let jitter = (self.shared.random() % 1000) as u32;
            thread::sleep(backoff / 2 + backoff / 2 * jitter / 1000);
            backoff = LONGEST_BACKOFF.min(backoff * 2);
            link = self.try_all(false).inspect_err(|error| self.complain(error)).ok();
        }
    }

    fn is_stopping(&self) -> bool {
        self.service.stop_handle().is_stopping()
    }

    /// Returns how long the link lasted.
    fn wait_until_down(&mut self, link: Receiver<LinkEvent>) -> Duration {
        let began = Instant::now();
        let event = link.recv();
        self.connected.add(-1);
        self.renew_spares();
        if let Ok(LinkEvent::Down(cause)) = event
            && !self.is_stopping()
        {
            self.links_lost.increment();
            self.shared.logger.warn(format_args!("the link to NATS is down: {cause}"));
        }
        began.elapsed()
    }

    fn renew_spares(&mut self) {
        while self.spares.len() < SPARE_DESCRIPTORS
            && let Some(Ok(spare)) = self.spares.first().map(PipeReader::try_clone)
        {
            self.spares.push(spare);
        }
    }

    /// Tries each known server once. If none accepts, a refusal is the error that says most.
    fn try_all(&mut self, is_first: bool) -> io::Result<Receiver<LinkEvent>> {
        let mut failures = Vec::new();
        for server in self.candidates() {
            self.renew_spares();
            self.spares.truncate(self.spares.len().max(2) - 1);
            let outcome = match self.try_one(&server) {
                Err(error) if is_first && error.kind() == ErrorKind::TimedOut => {
                    Err(self.probe(&server).unwrap_or(error))
                }
                outcome => outcome,
            };
            self.renew_spares();
            match outcome {
                Ok(link) => {
                    self.connected.add(1);
                    self.shared.logger.info(format_args!("linked to NATS at {}", server.address));
                    (self.latest, self.complaint) = (Some(server), String::new());
                    return Ok(link);
                }
                Err(error) => failures.push((server.address, error)),
            }
        }
        let worst = failures.into_iter().max_by_key(|(at, error)| (is_refusal(error), at.clone()));
        let (address, error) = worst.expect("the options name a server");
        Err(io::Error::new(error.kind(), format!("cannot connect to NATS at {address}: {error}")))
    }

    /// The servers that were given or announced. They are shuffled, to spread the load, and the one
    /// that has just failed comes last.
    fn candidates(&self) -> Vec<Server> {
        let mut servers = self.options.servers.clone();
        if let Some(latest) = &self.latest {
            let announced = self.shared.announced.lock().unwrap().clone();
            for address in announced {
                if servers.iter().all(|server| server.address != address) {
                    servers.push(Server { address, credentials: latest.credentials.clone() });
                }
            }
        }
        let mut shuffled = VecMap::new();
        for server in servers {
            shuffled.insert((self.latest.as_ref() == Some(&server), self.shared.random()), server);
        }
        shuffled.values().cloned().collect()
    }

    fn try_one(&self, server: &Server) -> io::Result<Receiver<LinkEvent>> {
        let (credentials, echo) = (server.credentials.clone(), self.options.echo);
        let options =
            SessionOptions::default().transport(move || Handshake::new(&credentials, echo));
        let events = self.connect(server, options)?;
        events.recv().map_err(|_| io::Error::from(ErrorKind::ConnectionAborted))?;
        Ok(events)
    }

    /// The refusal, if what listens at `server` turns out to be no broker.
    fn probe(&self, server: &Server) -> Option<io::Error> {
        self.connect(server, SessionOptions::default().transport(|| Probe)).err().filter(is_refusal)
    }

    fn connect(&self, server: &Server, options: SessionOptions) -> io::Result<Receiver<LinkEvent>> {
        // The link watches for silence itself, and sends one batch at a time, which the outbox limits.
        // It must read on however much it has to write, or it would miss the broker's answers.
        let options = options
            .handshake_timeout(CONNECT_TIMEOUT)
            .idle_timeout(Duration::ZERO)
            .send_buffer(SEND_BUFFER)
            .pause_mark(usize::MAX)
            .high_watermark(usize::MAX);
        let (sender, events) = Channel::open(QueueOptions::default());
        let connector = self.service.connector(NatsCodec).timeout(CONNECT_TIMEOUT).options(options);
        connector.connect(server.address.as_str(), Link::new(Arc::clone(&self.shared), sender))?;
        Ok(events)
    }

    /// Logs `error`, unless it is the same as the last.
    fn complain(&mut self, error: &io::Error) {
        if self.complaint != error.to_string() && !self.is_stopping() {
            self.complaint = error.to_string();
            self.shared.logger.warn(format_args!("{error}; trying again until it answers"));
        }
    }
}

fn is_refusal(error: &io::Error) -> bool {
    use ErrorKind::{Deadlock, InvalidData, PermissionDenied, Unsupported};
    matches!(error.kind(), PermissionDenied | Unsupported | InvalidData | Deadlock)
}
