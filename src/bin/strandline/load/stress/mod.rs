//! `strandline stress`: 100,000 connections with one command (chapter 19).

mod child;
mod load_test;
mod process_pool;

use std::env;

use strandline::sys::limits;

pub use child::run_child;
pub use load_test::LoadTest;
use process_pool::CHILD_COMMAND;

use crate::cli::terminal::{Output, brief, grouped};
use crate::cli::{Arguments, Command, Flag, Result, values, worker_threads};
use crate::load::bots::{ECHO_WINDOW, FRAME_SIZE};
use crate::load::capacity::Machine;

const CONNECTIONS: u64 = 100_000;
const FRAMES: u64 = 1_000_000;
/// One round trip is timed for this many frames that are echoed.
const FRAMES_PER_ROUND_TRIP: u64 = 50;

pub const STRESS: Command = Command {
    name: "stress",
    operands: "",
    summary: "Hold 100,000 connections on this machine, and measure them",
    details: "\
Starts its own servers and bots on loopback. It connects the bots and proves each by an echo,
times round trips while all are connected, echoes frames and checks every byte, and then stops
the servers gracefully. It exits 0 if nothing failed or was lost, whatever the timings.",
    flags: &[
        Flag::value("--connections", "N", "How many (default 100k, or as many as fit)"),
        Flag::value("--frames", "N", "How many to echo over them in all (default 1m)"),
        Flag::value("--threads", "N", "Workers in each process (default: one for each core)"),
        Flag::switch("--json", "Print the results as one JSON object"),
    ],
    run,
};

/// Whether this process was started by a [`LoadTest`], and should [`run_child`].
pub fn is_child() -> bool {
    env::args_os().nth(1).is_some_and(|word| word == CHILD_COMMAND)
}

fn run(arguments: &Arguments) -> Result {
    let asked = arguments.value("--connections", values::count)?.map(|count| count as u64);
    let frames = arguments.value("--frames", values::count)?.map_or(FRAMES, |count| count as u64);
    let threads = worker_threads(arguments)?;
    let (connections, servers) = plan(asked, threads)?;
    if cfg!(debug_assertions) {
        note("This build is not optimised. For timings to trust, use `cargo run --release`.");
    }

    let mut test = LoadTest::start(servers, threads)?;
    let so_far = test.connect(connections)?;
    let (connected, time) = (grouped(so_far.connections), brief(so_far.connect_time));
    note(format!("Connected {connected} bots in {time}, and proved each by an echo."));
    let timed = test.time_round_trips(frames.div_ceil(FRAMES_PER_ROUND_TRIP))?.count();
    note(format!("Timed {} round trips, one at a time.", grouped(timed)));
    let echoed = grouped(test.echo(frames)?.count());
    note(format!(
        "Echoed {echoed} frames of {FRAME_SIZE} bytes, up to {ECHO_WINDOW} in flight on a connection."
    ));
    let report = test.stop()?;
    note("Stopped the servers.\n");
    report.publish(arguments.has("--json"))
}

/// How many connections to make, and how many servers that takes. With no count asked for, it is
/// 100,000 or as many as fit. Whatever the machine forces is said on stderr.
pub fn plan(asked: Option<u64>, threads: usize) -> Result<(u64, usize)> {
    let machine = Machine::measure(threads)?;
    let ceiling = machine.ceiling_for_stress();
    let connections = ceiling.admit(asked.unwrap_or(ceiling.connections.clamp(1, CONNECTIONS)))?;
    if asked.is_none() && connections < CONNECTIONS {
        let (fit, wanted) = (grouped(connections), grouped(CONNECTIONS));
        note(format!("This machine has room for {fit} connections, not {wanted}."));
        note(format!("  {}", ceiling.reason));
    }
    let servers = machine.servers_for(connections);
    if servers > 1 {
        let files = grouped(machine.open_files);
        note(format!(
            "A process may open {files} files, so the load is spread over {servers} servers."
        ));
        note(format!("  To use one, {}.", limits::HOW_TO_RAISE));
    }
    Ok((connections, servers as usize))
}

fn note(text: impl std::fmt::Display) {
    Output::Stderr.line(text);
}
