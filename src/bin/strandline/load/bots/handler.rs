//! The handler that puts a [`Bot`] on a session and runs its batches (chapter 19).

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use strandline::net::{CloseReason, Handler, Session, SessionHandle};
use strandline::observe::{Counter, Histogram};

use super::Bot;
use super::driver::{Pending, Totals};
use super::probe::Reply;

/// A frame that is no probe. A bot that hears it knows that a fanout server has accepted it.
pub(super) const ACCEPTED: &[u8] = b"accepted";

/// One part of a test, shared by the bots that take part.
pub(super) struct Round {
    started: Instant,
    /// The most frames that a bot may have in flight.
    window: u64,
    /// No frame is sent after this long.
    duration: Duration,
    pub sent: Counter,
    pub round_trips: Histogram,
}

impl Round {
    pub fn new(window: u64, duration: Duration) -> Arc<Self> {
        let (sent, round_trips) = (Counter::new(), Histogram::new());
        Arc::new(Self { started: Instant::now(), window, duration, sent, round_trips })
    }
}

/// One bot's share of a round: to send some frames and see them come back.
pub(super) struct Batch {
    round: Arc<Round>,
    frames_left: u64,
    _pending: Pending,
}

impl Batch {
    pub fn new(round: &Arc<Round>, frames: u64, pending: Pending) -> Self {
        Self { round: Arc::clone(round), frames_left: frames, _pending: pending }
    }
}

/// Where each bot leaves its handle once it is connected.
type Sessions = Arc<Mutex<Vec<SessionHandle>>>;

pub(super) struct BotHandler {
    id: u64,
    bot: Bot,
    totals: Arc<Totals>,
    sessions: Sessions,
    batch: Option<Batch>,
    proven: bool,
    faulty: bool,
}

impl BotHandler {
    /// A handler that starts on `batch` as soon as it is connected.
    pub fn new(id: u64, bot: Bot, totals: Arc<Totals>, sessions: Sessions, batch: Batch) -> Self {
        Self { id, bot, totals, sessions, batch: Some(batch), proven: false, faulty: false }
    }

    pub fn begin(&mut self, session: &mut Session, batch: Batch) {
        self.batch = Some(batch);
        self.send_more(session);
    }

    /// Fills the window, and ends the batch when nothing is left to send or to wait for.
    fn send_more(&mut self, session: &mut Session) {
        let Some(Batch { round, frames_left, .. }) = &mut self.batch else { return };
        let now = round.started.elapsed();
        while *frames_left > 0
            && now < round.duration
            && let Some(frame) = self.bot.next_frame(round.window, now.as_nanos() as u64)
        {
            session.send(frame);
            round.sent.increment();
            *frames_left -= 1;
        }
        if self.bot.in_flight() == 0 {
            self.batch = None;
        }
    }

    fn note_proven(&mut self) {
        if !std::mem::replace(&mut self.proven, true) {
            self.totals.proven.increment();
        }
    }
}

impl Handler for BotHandler {
    fn on_open(&mut self, session: &mut Session) {
        self.sessions.lock().unwrap().push(session.handle());
        self.send_more(session);
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        if frame == ACCEPTED {
            return self.note_proven();
        }
        // With no batch, none of this bot's frames is in flight and there is nothing to time.
        let round = self.batch.as_ref().map(|batch| &batch.round);
        let now = round.map_or(0, |round| round.started.elapsed().as_nanos() as u64);
        match self.bot.check(frame, now) {
            Ok(reply) => {
                if let (Reply::Own(round_trip), Some(round)) = (reply, round) {
                    round.round_trips.record(round_trip);
                }
                self.totals.checked.increment();
                self.note_proven();
                self.send_more(session);
            }
            Err(fault) => {
                self.totals.fail(format_args!("bot {} {fault}", self.id));
                self.faulty = true;
                session.close();
            }
        }
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        let is_idle = self.proven && !self.faulty && self.batch.is_none();
        if is_idle && self.totals.is_over() {
            self.totals.succeeded.increment();
        } else {
            self.totals.fail(format_args!("bot {} was closed early ({reason})", self.id));
        }
    }
}
