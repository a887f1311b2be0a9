//! Servers and bots in processes of their own, taken through a load test step by step (chapter 19).
//!
//! Each process of bots loads one server. They are apart even when one process could hold both, so
//! that the growth of a server's memory is the server's alone.

use std::time::Instant;

use strandline::observe::HistogramSnapshot;

use super::process_pool::{Answer, ProcessPool};
use crate::cli::terminal::ProgressBar;
use crate::cli::{Error, Result};
use crate::load::bots;
use crate::load::report::Report;

/// A load test under way. Dropping it ends its processes.
///
/// The processes are copies of the running program, whose `main` must therefore begin by calling
/// `run_child` if `is_child`.
pub struct LoadTest {
    servers: ProcessPool,
    bots: ProcessPool,
    /// Each server's address, and its resident memory before the first connection.
    fresh_servers: Vec<Answer>,
    report: Report,
}

impl LoadTest {
    /// Starts that many echo servers on loopback and as many processes of bots, each process with
    /// `threads` workers.
    pub fn start(servers: usize, threads: usize) -> Result<Self> {
        let start = |role| {
            ProcessPool::start(role, servers, threads)
                .map_err(|error| Error::cannot(format_args!("start a {role} process"), &error))
        };
        let report = Report { server_processes: Some(servers as u64), ..Report::default() };
        let (mut servers, mut bots) = (start("server")?, start("bot")?);
        let fresh_servers = servers.ask_all("measure")?;
        bots.ask_all("ready")?;
        Ok(Self { servers, bots, fresh_servers, report })
    }

    /// Makes `count` connections, and proves each by an echo.
    pub fn connect(&mut self, count: u64) -> Result<&Report> {
        let mut requests = Vec::new();
        for (index, share) in self.shares(count) {
            let address: String = self.fresh_servers[index].get("address")?;
            requests.push((index, format!("connect {share} {address}")));
        }
        let (mut progress, started) = (ProgressBar::new("connecting"), Instant::now());
        let answers = self.bots.ask(requests, |done| progress.show(done, count))?;
        self.report.connect_time = started.elapsed();
        self.report.connections = sum(&answers, "connections")?;
        Ok(&self.report)
    }

    /// Times `count` round trips, with only one frame in flight on the whole machine.
    pub fn time_round_trips(&mut self, count: u64) -> Result<&HistogramSnapshot> {
        let mut progress = ProgressBar::new("timing");
        for (index, share) in self.shares(count) {
            let before = self.report.round_trips.count();
            let request = (index, format!("time {share}"));
            let answers = self.bots.ask([request], |done| progress.show(before + done, count))?;
            self.report.round_trips.merge(&answers[0].get("round_trips")?);
        }
        Ok(&self.report.round_trips)
    }

    /// Echoes `frames` frames, spread over all connections, as fast as they will go. Gives their
    /// round trips, which are mostly time spent behind other frames.
    pub fn echo(&mut self, frames: u64) -> Result<HistogramSnapshot> {
        let requests = self.shares(frames).map(|(index, share)| (index, format!("echo {share}")));
        let (mut progress, started) = (ProgressBar::new("echoing"), Instant::now());
        let answers = self.bots.ask(requests, |done| progress.show(done, frames))?;
        self.report.frame_time += started.elapsed();
        let mut round_trips = HistogramSnapshot::default();
        for answer in answers {
            round_trips.merge(&answer.get("round_trips")?);
        }
        self.report.frames += frames;
        self.report.frames_lost += frames.saturating_sub(round_trips.count());
        Ok(round_trips)
    }

    /// Measures the servers, stops them gracefully, and gives the figures of the whole run.
    pub fn stop(mut self) -> Result<Report> {
        let loaded_servers = self.servers.ask_all("measure")?;
        let growth =
            sum(&loaded_servers, "resident").ok().zip(sum(&self.fresh_servers, "resident").ok());
        let imbalances = loaded_servers.iter().filter_map(|server| server.find("imbalance"));

        self.bots.ask_all("expect-close")?;
        let servers = self.servers.ask_all("stop")?;
        let bots = self.bots.ask_all("finish")?;
        Ok(Report {
            failed: sum(&bots, "failed")?,
            first_failure: bots.iter().find_map(|bot| bot.find("first_failure")),
            bytes_per_session: growth.and_then(|(after, before)| {
                after.saturating_sub(before).checked_div(self.report.connections)
            }),
            worker_imbalance_percent: imbalances.reduce(f64::max),
            // A close is clean only if both ends found it so.
            clean_closes: sum(&servers, "clean_closes")?.min(sum(&bots, "clean_closes")?),
            ..self.report
        })
    }

    /// Each pair of processes' index, and its part of `total`.
    fn shares(&self, total: u64) -> impl Iterator<Item = (usize, u64)> + use<> {
        bots::shares(total, self.fresh_servers.len()).enumerate()
    }
}

fn sum(answers: &[Answer], key: &str) -> Result<u64> {
    answers.iter().map(|answer| answer.get::<u64>(key)).sum()
}
