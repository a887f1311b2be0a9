//! What the processes of a [`LoadTest`](super::LoadTest) do when they are given requests (chapter
//! 19).

use std::env;
use std::fmt::Debug;
use std::str::FromStr;
use std::time::Duration;

use strandline::net::{LengthPrefixed, NetworkService};
use strandline::sys::limits;

use super::process_pool::{PROGRESS, respond, serve_requests};
use crate::cli::{Error, Result, raise_open_file_limit};
use crate::load::bots::{LoadGenerator, ServerKind};
use crate::load::report::Report;
use crate::servers::frames::Echo;

/// All the servers stop at once, on what may be a slow machine, and slowness is no failure here.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(30);

/// Takes the role that this process's arguments give it, until its parent goes.
pub fn run_child() -> Result {
    match &env::args().skip(2).collect::<Vec<_>>()[..] {
        [role, threads] if role == "server" => run_server(parse(threads)?),
        [role, threads] if role == "bot" => run_bots(parse(threads)?),
        other => Err(misunderstood(other)),
    }
}

fn run_server(threads: usize) -> Result {
    raise_open_file_limit()?;
    let service =
        NetworkService::builder().threads(threads).drain_timeout(DRAIN_TIMEOUT).start()?;
    let listener = service.listen("127.0.0.1:0", LengthPrefixed::default(), || Echo)?;
    serve_requests(|request| {
        match request {
            ["measure"] => {
                respond("address", listener.local_addr());
                if let Some(bytes) = limits::resident_bytes() {
                    respond("resident", bytes);
                }
                if let Some(percent) = imbalance(&service.frames_per_worker()) {
                    respond("imbalance", percent);
                }
            }
            ["stop"] => {
                service.stop()?;
                respond("clean_closes", service.clean_closes());
            }
            other => return Err(misunderstood(other)),
        }
        Ok(())
    })
}

fn run_bots(threads: usize) -> Result {
    let mut generator = LoadGenerator::start(threads)?;
    serve_requests(|request| {
        let progress = &mut |done| respond(PROGRESS, done);
        match request {
            ["ready"] => {}
            ["connect", count, server] => {
                let servers = [vec![parse(server)?]];
                let proven = generator.connect(ServerKind::Echo, &servers, parse(count)?, progress);
                respond("connections", proven);
            }
            ["time", count] => {
                respond("round_trips", generator.time_round_trips(parse(count)?, progress))
            }
            ["echo", frames] => respond("round_trips", generator.echo(parse(frames)?, progress)),
            ["expect-close"] => generator.driver.totals.end(),
            ["finish"] => {
                let driver = &mut generator.driver;
                driver.wait_for("the server to close", |it| it.service.session_count() as u64);
                let report = generator.finish(Report::default())?;
                respond("failed", report.failed);
                respond("clean_closes", report.clean_closes);
                if let Some(failure) = report.first_failure {
                    respond("first_failure", failure);
                }
            }
            other => return Err(misunderstood(other)),
        }
        Ok(())
    })
}

/// The gap between the most and the fewest, as a percentage of the mean.
fn imbalance(frames: &[u64]) -> Option<f64> {
    let gap = frames.iter().max()? - frames.iter().min()?;
    let mean = frames.iter().sum::<u64>() as f64 / frames.len() as f64;
    (mean > 0.0).then(|| 100.0 * gap as f64 / mean)
}

fn parse<T: FromStr>(word: &str) -> Result<T> {
    word.parse().map_err(|_| misunderstood(word))
}

fn misunderstood(words: impl Debug) -> Error {
    Error::usage(format!("a process of `stress` cannot follow {words:?}"))
}
