//! The load generator: bots that speak frames, taken through rounds of batches (chapter 19).

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use strandline::net::{Codec, LengthPrefixed, SessionHandle};
use strandline::observe::HistogramSnapshot;
use strandline::web::WebSocket;

use super::Bot;
use super::driver::{AT_ONCE, Driver, Observer};
use super::handler::{ACCEPTED, Batch, BotHandler, Round};
use super::plan::{server_for, shares};
use crate::cli::Result;
use crate::load::capacity::Machine;
use crate::load::report::Report;

/// The frames that each bot may have in flight in [`LoadGenerator::echo`].
pub const ECHO_WINDOW: u64 = 16;

pub struct LoadGenerator {
    pub driver: Driver,
    /// The codec for the bots that connect from now on, if they are not to send plain frames.
    pub websocket: Option<WebSocket>,
    machine: Machine,
    /// How many bots there should be, and the sessions of those that connected.
    size: u64,
    sessions: Vec<SessionHandle>,
}

/// Whom a server sends each frame to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ServerKind {
    /// Its sender.
    Echo,
    /// Every client.
    Fanout,
}

impl LoadGenerator {
    /// Starts `threads` workers, with no bots yet.
    pub fn start(threads: usize) -> Result<Self> {
        let (machine, driver) = (Machine::measure(threads)?, Driver::start(threads)?);
        Ok(Self { driver, websocket: None, machine, size: 0, sessions: Vec::new() })
    }

    /// Connects `count` bots, and returns how many have heard from their server. A finished
    /// `connect` alone proves little: the kernel does that before the server has seen the client.
    pub fn connect(
        &mut self,
        kind: ServerKind,
        servers: &[Vec<SocketAddr>],
        count: u64,
        observe: Observer,
    ) -> u64 {
        self.size = count;
        match self.websocket.clone() {
            Some(codec) => self.connect_with(codec, kind, servers, observe),
            None => self.connect_with(LengthPrefixed::default(), kind, servers, observe),
        }
        // An echo for each bot of a fanout server would be `count` squared frames, so one calls all.
        if let (ServerKind::Fanout, Some(caller)) = (kind, self.sessions.first()) {
            let connected = self.sessions.len() as u64;
            self.driver.wait_for("every bot to hear a broadcast", |driver| {
                let missing = connected.saturating_sub(driver.totals.proven.get());
                if missing > 0 && caller.send(ACCEPTED).is_ok() { missing } else { 0 }
            });
        }
        self.driver.totals.proven.get()
    }

    fn connect_with(
        &mut self,
        codec: impl Codec,
        kind: ServerKind,
        servers: &[Vec<SocketAddr>],
        observe: Observer,
    ) {
        let connector = self.driver.service.connector(codec);
        let totals = &Arc::clone(&self.driver.totals);
        let (round, sessions) = (&Round::new(1, Duration::MAX), &Arc::new(Mutex::default()));
        let launches = (0..self.size).map(|id| {
            let (server, mut connector) = (server_for(servers, id), connector.clone());
            let is_local = matches!(server, [SocketAddr::V4(only)] if only.ip().is_loopback());
            if is_local && let Some(source) = self.machine.source(id) {
                connector = connector.source(source.into());
            }
            move |pending| {
                let (bot, batch) = match kind {
                    ServerKind::Echo => (Bot::for_echo(id), Batch::new(round, 1, pending)),
                    ServerKind::Fanout => (Bot::for_fanout(id), Batch::new(round, 0, pending)),
                };
                let handler = BotHandler::new(id, bot, totals.clone(), sessions.clone(), batch);
                totals.connect(&connector, server, handler);
            }
        });
        self.driver.run_round(launches, AT_ONCE, observe);
        self.sessions = std::mem::take(&mut sessions.lock().unwrap());
    }

    /// Times `count` round trips, one after another, each on the next connection.
    pub fn time_round_trips(&mut self, count: u64, observe: Observer) -> HistogramSnapshot {
        let round = Round::new(1, Duration::MAX);
        self.run_batches(&round, (0..count).map(|_| 1), 1, observe)
    }

    /// Echoes `frames` frames, shared evenly among the bots. Gives the times of those that passed.
    pub fn echo(&mut self, frames: u64, observe: Observer) -> HistogramSnapshot {
        let round = Round::new(ECHO_WINDOW, Duration::MAX);
        self.run_batches(&round, shares(frames, self.sessions.len()), AT_ONCE, observe)
    }

    /// Has the first `senders` bots keep `window` frames in flight for `duration`, and waits for
    /// each frame to reach `receivers` bots. Gives a report with the frames' figures filled in.
    pub fn load(
        &mut self,
        senders: usize,
        receivers: u64,
        window: u64,
        duration: Duration,
        observe: Observer,
    ) -> Report {
        let (started, before) = (Instant::now(), self.driver.totals.checked.get());
        let round = Round::new(window, duration);
        let round_trips =
            self.run_batches(&round, (0..senders).map(|_| u64::MAX), senders, observe);
        let frames = round.sent.get() * receivers;
        let missing = |driver: &Driver| frames.saturating_sub(driver.totals.checked.get() - before);
        // A bot that has failed will never get its share, so there is no sense in waiting.
        self.driver.wait_for("the last frames", |driver| {
            if driver.totals.failure().is_some() { 0 } else { missing(driver) }
        });
        let (frames_lost, frame_time) = (missing(&self.driver), started.elapsed());
        Report { round_trips, frames, frames_lost, frame_time, ..Report::default() }
    }

    /// Closes whatever is still open, and adds to `report` how the bots ended.
    pub fn finish(&self, report: Report) -> Result<Report> {
        self.driver.finish(self.size, report)
    }

    /// Gives one bot after another a batch of each of these `sizes`. Returns the round trips.
    fn run_batches(
        &mut self,
        round: &Arc<Round>,
        sizes: impl Iterator<Item = u64>,
        at_once: usize,
        observe: Observer,
    ) -> HistogramSnapshot {
        let launches = self.sessions.iter().cycle().zip(sizes).map(|(session, frames)| {
            move |pending| {
                let batch = Batch::new(round, frames, pending);
                // A session that has gone drops the batch, and has noted its own failure.
                let _ = session
                    .post_to_handler(|bot: &mut BotHandler, session| bot.begin(session, batch));
            }
        });
        self.driver.run_round(launches, at_once, observe);
        round.round_trips.snapshot()
    }
}
