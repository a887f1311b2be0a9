//! Checkpoint 22: a player who cheats, the size of a snapshot, a slow link, and 1,000 bots.

#[path = "../checkpoint.rs"]
mod checkpoint;
#[path = "../command.rs"]
mod command;
mod experiments;

use std::path::Path;
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, fs, thread};

use checkpoint::{Checkpoint, commas, heading};
use command::{cli, load, servers};
use load::bots::{Load, load_play};
use load::capacity::Machine;
use servers::play::{Game, PLAY};
use strandline::observe::Logger;

fn main() -> ExitCode {
    cli::exit_code(run(Checkpoint::start_with_server("Chapter 22: a game at 60 ticks a second")))
}

fn run(checkpoint: Checkpoint) -> cli::Result {
    heading("Distance sailed in a second");
    experiments::cheat();
    heading("Bytes a second for each player");
    experiments::sizes();
    heading("Age of the picture on a link of 3,000 bytes a second, in a room of 20");
    experiments::slow_link();

    let program = env::current_exe()?;
    if checkpoint.serves() {
        heading("Your game");
        let data = program.with_file_name("ch22-play");
        let words = ["--listen", "0", "--data", &data.to_string_lossy()];
        return PLAY.execute(&words.map(String::from));
    }
    let (bots, seconds) = checkpoint.size((1000, 20), (40, 1));
    heading(&format!("{} bots in {} rooms, for {seconds} s", commas(bots), bots / 20));
    let data = program.with_file_name(format!("ch22-data-{}", process::id()));
    let outcome = load(bots, Duration::from_secs(seconds), &data);
    fs::remove_dir_all(&data)?;
    outcome
}

/// The server and the bots are two services in this process, each with workers for half the cores.
fn load(connections: u64, duration: Duration, data: &Path) -> cli::Result {
    let threads = thread::available_parallelism()?.get().div_ceil(2);
    let service = Game::service().threads(threads).start()?;
    let game = Game::open(&service, data, 0, None, &Logger::default())?;
    // Both ends of each connection are here.
    Machine::measure(2 * threads)?.ceiling_for_bots().admit(2 * connections)?;
    let (tick_time, lateness) = (game.shared.tick_time.clone(), game.shared.tick_lateness.clone());
    let listener = service.listen("127.0.0.1:0", Game::codec(), move || game.handler())?;

    let (server, think) = (vec![listener.local_addr()], Duration::ZERO);
    let report = load_play(&Load {
        servers: vec![server],
        connections,
        duration,
        window: 1,
        think,
        threads,
        websocket: None,
    })?;
    service.stop()?;
    let ticks = report.ticks.expect("these bots count ticks");
    let (seen, expected) = (commas(ticks.seen), commas(ticks.expected));
    let share = 100.0 * ticks.seen as f64 / ticks.expected as f64;
    println!("ticks seen       {seen} of {expected} ({share:.3}%)");
    println!("bytes a second   {} for each bot", commas(ticks.bytes_per_player_second));
    let rows = [
        ("a tick takes", tick_time.snapshot()),
        ("a tick is late", lateness.snapshot()),
        ("a round trip", report.round_trips.clone()),
    ];
    for (label, times) in rows {
        println!(
            "{label:<16} median {:.1?}, p99 {:.1?}",
            times.quantile(0.5),
            times.quantile(0.99)
        );
    }
    report.verdict()
}
