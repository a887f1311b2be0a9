//! `strandline bots --mode arena`: bots that connect, play, quit and connect again (chapter 18).

use std::process;
use std::sync::Arc;
use std::time::Instant;

use strandline::net::{CloseReason, Connector, Handler, Lines, Session};
use strandline::observe::Counter;

use super::driver::{Driver, Player};
use super::plan::{Load, server_for};
use super::script::{BotScript, LineKind, ROOM_SIZE};
use crate::cli::{Error, Result};
use crate::load::report::Report;

/// What the bots share.
struct Shared {
    load: Load,
    connector: Connector<Lines>,
    asked: Counter,
}

/// Runs `load.connections` bots. In the report, a frame is a request with its answer.
pub fn load_arena(load: &Load) -> Result<Report> {
    if load.websocket.is_some() {
        return Err(Error::usage("the arena speaks lines, not WebSocket"));
    }
    let mut driver = Driver::start(load.threads)?;
    driver.patience = driver.patience.saturating_add(load.think.saturating_mul(2));
    let connector = driver.service.connector(Lines::default());
    let shared = Arc::new(Shared { load: load.clone(), connector, asked: Counter::new() });
    let (run, started) = (format!("bot{}", process::id()), Instant::now());
    let report = driver.play(load.connections, load.duration, |_, player| {
        let script = BotScript::new(&run, player.number);
        ArenaBot { player, shared: Arc::clone(&shared), script, asked_at: None }.connect();
    })?;
    Ok(Report {
        frames: shared.asked.get(),
        frames_lost: shared.asked.get() - report.frames,
        // The first bots play while the last ones connect, and each closes many connections.
        frame_time: started.elapsed(),
        clean_closes: load.connections - report.failed,
        ..report
    })
}

struct ArenaBot {
    player: Player,
    shared: Arc<Shared>,
    script: BotScript,
    asked_at: Option<Instant>,
}

impl ArenaBot {
    fn connect(mut self) {
        self.script.begin_session();
        let (shared, totals) = (Arc::clone(&self.shared), Arc::clone(&self.player.totals));
        let server = server_for(&shared.load.servers, self.player.number / ROOM_SIZE);
        totals.connect(&shared.connector, server, BotConnection(Some(self)));
    }

    fn ask(&mut self, session: &mut Session) {
        session.send(self.script.next_request(self.player.totals.is_over()));
        self.shared.asked.increment();
        self.asked_at = Some(Instant::now());
    }

    fn on_answer(&mut self, session: &mut Session) {
        let Some(asked_at) = self.asked_at.take() else {
            self.player.welcome();
            return self.ask(session);
        };
        self.player.totals.round_trips.record(asked_at.elapsed());
        self.player.totals.checked.increment();
        if !self.script.has_quit() {
            // From half to one and a half times the setting, so that the bots fall out of step.
            let percent = 50 + self.script.random_below(101) as u32;
            let think = (self.shared.load.think / 100).saturating_mul(percent);
            let handle = session.handle();
            session.context().post_after(think, move || {
                let _ = handle.post_to_handler(|connection: &mut BotConnection, session| {
                    connection.0.iter_mut().for_each(|bot| bot.ask(session));
                });
            });
        }
    }
}

/// One connection. It holds its bot until that has failed or gone on to its next connection.
struct BotConnection(Option<ArenaBot>);

impl Handler for BotConnection {
    fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
        let Some(bot) = &mut self.0 else { return };
        let line = String::from_utf8_lossy(line);
        match bot.script.check(&line) {
            Some(LineKind::Notification) => {}
            Some(LineKind::Answer) => bot.on_answer(session),
            None => {
                bot.player.totals.fail(format!("a bot did not expect {line:?}"));
                self.0 = None;
                session.close();
            }
        }
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        let Some(bot) = self.0.take() else { return };
        let was_told_bye = bot.script.has_quit() && !bot.script.is_waiting();
        if !was_told_bye || reason != CloseReason::PeerClosed {
            bot.player.totals.fail(format!("a bot was closed early ({reason})"));
        } else if bot.player.totals.is_over() {
            bot.player.totals.succeeded.increment();
        } else {
            bot.connect();
        }
    }
}
