//! `strandline bots --mode play`: bots that play in rooms of twenty (chapter 22).

use std::process;
use std::sync::Arc;
use std::time::{Duration, Instant};

use strandline::net::{CloseReason, Handler, Session};
use strandline::observe::Counter;
use strandline::web::WebSession;

use super::driver::{Driver, Player};
use super::plan::{Load, server_for};
use crate::cli::Result;
use crate::load::report::{Report, TickFigures};
use crate::servers::play::client::Client;
use crate::servers::play::protocol::{ClientMessage, ServerMessage};

const ROOM_SIZE: u64 = 20;
/// A bot pings twice a second, as the page does.
const TICKS_PER_PING: u64 = 30;

/// What the bots count beside the snapshots that they get.
#[derive(Default)]
struct Counts {
    ticks: Counter,
    bytes: Counter,
}

/// Runs `load.connections` bots. They are measured from when all are in, and a frame is a snapshot.
pub fn load_play(load: &Load) -> Result<Report> {
    let counts = Arc::new(Counts::default());
    let driver = Driver::start(load.threads)?;
    let report = driver.play(load.connections, load.duration, |service, player| {
        let (number, totals) = (player.number, Arc::clone(&player.totals));
        let server = server_for(&load.servers, number / ROOM_SIZE);
        let room = format!("bots{}-{}", process::id(), number / ROOM_SIZE);
        let codec = Client::codec(&server[0].to_string(), &room, &format!("bot{number}"));
        let (client, counts) = (Client::new(number), Arc::clone(&counts));
        let bot = PlayBot { player, counts, client, born: Instant::now(), has_finished: false };
        totals.connect(&service.connector(codec), server, bot);
    })?;
    let player_seconds = report.connections as f64 * report.frame_time.as_secs_f64();
    let ticks = TickFigures {
        expected: counts.ticks.get(),
        seen: report.frames,
        bytes_per_player_second: (counts.bytes.get() as f64 / player_seconds).round() as u64,
    };
    Ok(Report { ticks: Some(ticks), ..report })
}

struct PlayBot {
    player: Player,
    counts: Arc<Counts>,
    client: Client,
    born: Instant,
    has_finished: bool,
}

impl PlayBot {
    /// Microseconds, which wrap round after an hour.
    fn clock(&self) -> u32 {
        self.born.elapsed().as_micros() as u32
    }

    fn tick(&self) -> Option<u64> {
        self.client.snapshot().map(|snapshot| snapshot.tick.into())
    }

    /// Ticks are numbered by the server's clock, so one that it missed or skipped leaves a gap.
    fn on_snapshot(&mut self, session: &mut Session, previous_tick: Option<u64>) {
        let tick = self.tick().expect("it has a snapshot");
        if self.player.totals.is_measuring() {
            self.counts.ticks.add(previous_tick.map_or(1, |previous| tick - previous));
            self.player.totals.checked.increment();
        }
        if self.player.totals.is_over() {
            self.has_finished = true;
            return session.close();
        }
        if (tick + self.player.number).is_multiple_of(TICKS_PER_PING) {
            session.send(ClientMessage::Ping(self.clock()).encode());
        }
    }
}

impl Handler for PlayBot {
    fn on_open(&mut self, session: &mut Session) {
        Client::start_steering(session, |bot: &mut Self| &mut bot.client);
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        let (previous_tick, is_measuring) = (self.tick(), self.player.totals.is_measuring());
        if is_measuring {
            let websocket_header = if frame.len() < 126 { 2 } else { 4 };
            self.counts.bytes.add(websocket_header + frame.len() as u64);
        }
        match self.client.receive(frame) {
            Ok(ServerMessage::Welcome { .. }) => self.player.welcome(),
            Ok(ServerMessage::Snapshot { .. }) => self.on_snapshot(session, previous_tick),
            Ok(ServerMessage::Pong { stamp, .. }) if is_measuring => {
                let micros = self.clock().wrapping_sub(stamp);
                self.player.totals.round_trips.record(Duration::from_micros(micros.into()));
            }
            Ok(_) => {}
            Err(fault) => {
                self.player.totals.fail(format!("bot {} was sent {fault}", self.player.number));
                session.close();
            }
        }
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        if self.has_finished {
            return self.player.totals.succeeded.increment();
        }
        let words = session.peer_close().map(|close| format!(": {:?}", close.reason()));
        let (number, words) = (self.player.number, words.unwrap_or_default());
        self.player.totals.fail(format!("bot {number} was closed early ({reason}){words}"));
    }
}
