//! `strandline bots`: load for a running server, with every reply checked (chapter 19).

#[cfg(not(feature = "mine-19"))]
mod bot;
#[cfg(feature = "mine-19")]
#[path = "../../../../../exercises/19_stress/bot.rs"]
#[rustfmt::skip]
mod bot;
#[cfg(test)]
mod bot_tests;

mod arena;
mod driver;
mod generator;
mod handler;
mod plan;
mod play;
mod probe;
mod script;

#[cfg(test)]
mod games_tests;
#[cfg(test)]
mod script_tests;

use std::time::{Duration, Instant};

use strandline::web::WebSocket;

use super::capacity::Machine;
use super::report::Report;
use crate::cli::terminal::ProgressBar;
use crate::cli::{Arguments, Command, Flag, Result, url, values, worker_threads};
use arena::load_arena;
pub use bot::Bot;
pub use generator::{ECHO_WINDOW, LoadGenerator, ServerKind};
pub use plan::{Load, shares};
pub use play::load_play;
pub use probe::FRAME_SIZE;

/// How many of a fanout server's clients send. Each frame of theirs is checked by all.
const FANOUT_SENDERS: usize = 10;
/// A window's frames fit under a session's pause mark, so a bot never stops reading.
const WIDEST_WINDOW: usize = 1024;
/// Slow enough that the arena does not have to slow a bot down.
const THINK: Duration = Duration::from_millis(10);

pub const BOTS: Command = Command {
    name: "bots",
    operands: "ADDR,...",
    summary: "Load a running server, and check every reply",
    details: "\
ADDR is HOST:PORT, or a bare port on this machine. For echo every bot sends 64-byte frames.
For fanout ten of them do, and all check all, so the server must have no other senders.
In the arena they come, talk, fight in rooms of ten, quit and come again; their scores are kept.
For play they fight in rooms of twenty, and count the ticks that they see.
With several addresses, such as 9001,9002, the bots are spread evenly over those servers.
It exits 0 if no bot failed, no frame was lost, and every connection closed cleanly.",
    flags: &[
        Flag::value("--mode", "MODE", "What the server is: echo (default), fanout, arena or play"),
        Flag::value("--connections", "N", "How many bots (default 100)"),
        Flag::value("--duration", "D", "How long they send for (default 5s)"),
        Flag::value("--window", "N", "Frames that a sender keeps in flight (default 1)"),
        Flag::value("--think", "D", "An arena bot's pause between requests (default 10ms)"),
        Flag::value("--threads", "N", "Workers (default: one for each core)"),
        Flag::switch("--websocket", "Send frames as WebSocket messages; a ws:// ADDR implies it"),
        Flag::switch("--json", "Print the results as one JSON object"),
    ],
    run,
};

type Mode = fn(&Load) -> Result<Report>;

/// The first is the default.
const MODES: &[(&str, Mode)] = &[
    ("echo", |load| load_frames(load, ServerKind::Echo)),
    ("fanout", |load| load_frames(load, ServerKind::Fanout)),
    ("arena", load_arena),
    ("play", load_play),
];

fn run(arguments: &Arguments) -> Result {
    let mode = arguments.value("--mode", values::one_of(MODES))?.unwrap_or(MODES[0].1);
    let duration = arguments.value("--duration", values::duration)?;
    let window = arguments.value("--window", values::count_up_to(WIDEST_WINDOW))?;
    let destinations = arguments.operand_value(0, "ADDR", url::destinations)?;
    let websocket = destinations[0].websocket.clone();
    let servers: Vec<_> = destinations.into_iter().map(|server| server.addresses).collect();
    let at_root = || WebSocket::client(&servers[0][0].to_string(), "/");
    let load = Load {
        websocket: websocket.or_else(|| arguments.has("--websocket").then(at_root)),
        servers,
        connections: arguments.value("--connections", values::count)?.unwrap_or(100) as u64,
        duration: duration.unwrap_or(Duration::from_secs(5)),
        window: window.unwrap_or(1) as u64,
        think: arguments.value("--think", values::duration)?.unwrap_or(THINK),
        threads: worker_threads(arguments)?,
    };
    Machine::measure(load.threads)?.ceiling_for_bots().admit(load.connections)?;
    mode(&load)?.publish(arguments.has("--json"))
}

fn load_frames(load: &Load, kind: ServerKind) -> Result<Report> {
    let mut generator = LoadGenerator::start(load.threads)?;
    generator.websocket = load.websocket.clone().map(WebSocket::binary);
    let started = Instant::now();
    let (senders, receivers) = if kind == ServerKind::Echo {
        let mut progress = ProgressBar::new("connecting");
        let show = &mut |done| progress.show(done, load.connections);
        (generator.connect(kind, &load.servers, load.connections, show) as usize, 1)
    } else {
        let proven = generator.connect(kind, &load.servers, load.connections, &mut |_| ());
        (FANOUT_SENDERS.min(proven as usize), proven)
    };
    let connect_time = started.elapsed();
    generator.driver.require_contact()?;
    let (mut progress, started) = (ProgressBar::new("seconds"), Instant::now());
    let show = &mut |_| progress.show(started.elapsed().as_secs(), load.duration.as_secs());
    let report = generator.load(senders, receivers, load.window, load.duration, show);
    generator.finish(Report { connect_time, ..report })
}
