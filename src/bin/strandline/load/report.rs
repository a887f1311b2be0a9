//! What a load test found: as a histogram and a table for people, and as JSON for programs.

use std::time::Duration;

use strandline::observe::HistogramSnapshot;

use crate::cli::terminal::{Colour, Output, brief, grouped};
use crate::cli::{Error, Result};

/// The figures that `stress` prints beside its own. They never decide the exit status.
const MARK_ROUND_TRIP: Duration = Duration::from_micros(100);
const MARK_FRAMES_PER_SECOND: u64 = 160_000;
const MARK_IMBALANCE_PERCENT: f64 = 5.0;
const MARK_BYTES_PER_SESSION: u64 = 1_840;

/// The results of `bots` or `stress`. What was not measured is `None`.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Bots that connected and heard from the server.
    pub connections: u64,
    /// Bots that did not, or that later got a wrong reply or were cut off.
    pub failed: u64,
    /// What happened to the first of those.
    pub first_failure: Option<String>,
    /// How many servers `stress` started.
    pub server_processes: Option<u64>,
    /// How long it took to make all the connections.
    pub connect_time: Duration,
    /// The times from a frame's sending to its reply.
    pub round_trips: HistogramSnapshot,
    /// Frames that the bots should have received.
    pub frames: u64,
    /// Those that did not arrive whole and in order.
    pub frames_lost: u64,
    /// How long the frames took.
    pub frame_time: Duration,
    /// The growth of the servers' resident memory, for each connection.
    pub bytes_per_session: Option<u64>,
    /// The busiest worker's frames less the idlest's, over the mean, on the least even server.
    pub worker_imbalance_percent: Option<f64>,
    /// Connections that ended with a FIN each way.
    pub clean_closes: u64,
    /// What the bots saw of a game.
    pub ticks: Option<TickFigures>,
}

/// How well a game's snapshots reached its players.
#[derive(Clone, Copy, Debug)]
pub struct TickFigures {
    /// The ticks that passed while each bot played, summed over the bots.
    pub expected: u64,
    /// Those for which the bot got a snapshot.
    pub seen: u64,
    /// What a bot was sent in a second, with WebSocket's headers and without TCP's.
    pub bytes_per_player_second: u64,
}

impl Report {
    /// Prints the report on stdout, and gives its [`verdict`](Self::verdict).
    pub fn publish(&self, json: bool) -> Result {
        let text = if json {
            self.json()
        } else {
            format!("{}\n{}", histogram("Round trips", &self.round_trips), self.table())
        };
        Output::Stdout.result(text)?;
        self.verdict()
    }

    /// Succeeds if nothing failed or was lost. Timings play no part.
    pub fn verdict(&self) -> Result {
        let unclean = self.connections.saturating_sub(self.clean_closes);
        if self.failed == 0 && self.frames_lost == 0 && unclean == 0 {
            return Ok(());
        }
        let [failed, lost, unclean] = [self.failed, self.frames_lost, unclean].map(grouped);
        let error = Error::failure(format!(
            "the run failed (bots failed: {failed}, frames lost: {lost}, unclean closes: {unclean})"
        ));
        Err(match &self.first_failure {
            Some(failure) => error.advise(format!("The first failure: {failure}.")),
            None => error,
        })
    }

    fn connects_per_second(&self) -> Option<u64> {
        per_second(self.connections, self.connect_time)
    }

    fn frames_per_second(&self) -> Option<u64> {
        per_second(self.frames - self.frames_lost, self.frame_time)
    }

    /// The mean, the median and the 99th percentile.
    fn round_trip_figures(&self) -> [Option<Duration>; 3] {
        let trips = &self.round_trips;
        [trips.mean(), trips.quantile(0.5), trips.quantile(0.99)]
            .map(|figure| (trips.count() > 0).then_some(figure))
    }

    /// One JSON object, on one line.
    pub fn json(&self) -> String {
        let mut members = Vec::new();
        let mut add = |key: &str, value: Option<String>| {
            members.push(format!("\"{key}\": {}", value.as_deref().unwrap_or("null")));
        };
        let whole = |number: u64| Some(number.to_string());
        let micros = |time: Duration| format!("{:.1}", time.as_secs_f64() * 1e6);
        let [mean, p50, p99] = self.round_trip_figures();
        add("connections", whole(self.connections));
        add("failed", whole(self.failed));
        add("server_processes", self.server_processes.and_then(whole));
        add("connects_per_second", self.connects_per_second().and_then(whole));
        add("rtt_mean_us", mean.map(micros));
        add("rtt_p50_us", p50.map(micros));
        add("rtt_p99_us", p99.map(micros));
        add("frames", whole(self.frames));
        add("frames_lost", whole(self.frames_lost));
        add("frames_per_second", self.frames_per_second().and_then(whole));
        add("bytes_per_session", self.bytes_per_session.and_then(whole));
        add("worker_imbalance_percent", self.worker_imbalance_percent.map(|it| format!("{it:.2}")));
        add("clean_closes", whole(self.clean_closes));
        if let Some(ticks) = self.ticks {
            add("ticks_expected", whole(ticks.expected));
            add("ticks_seen", whole(ticks.seen));
            add("bytes_per_player_second", whole(ticks.bytes_per_player_second));
        }
        format!("{{{}}}", members.join(", "))
    }

    /// A row for each figure that was measured.
    pub fn table(&self) -> String {
        let mut text = Colour::Bold.paint("Results");
        let mut row = |label: &str, value: Option<String>, mark: &str| {
            if let Some(value) = value {
                text += &format!("\n  {label:<20}{value:>12}{mark}");
            }
        };
        let count = |number: u64| Some(grouped(number));
        row("connections", count(self.connections), "");
        row("failed", count(self.failed), "");
        row("server processes", self.server_processes.map(grouped), "");
        row("connects a second", self.connects_per_second().map(grouped), "");

        let [mean, p50, p99] = self.round_trip_figures();
        let mark = self.mark(mean < Some(MARK_ROUND_TRIP), "under", brief(MARK_ROUND_TRIP));
        row("round trip, mean", mean.map(brief), &mark);
        row("round trip, median", p50.map(brief), "");
        row("round trip, p99", p99.map(brief), "");
        row("frames", count(self.frames), "");
        row("frames lost", count(self.frames_lost), "");

        let rate = self.frames_per_second();
        let mark = self.mark(
            rate >= Some(MARK_FRAMES_PER_SECOND),
            "at least",
            grouped(MARK_FRAMES_PER_SECOND),
        );
        row("frames a second", rate.map(grouped), &mark);

        let bytes = self.bytes_per_session;
        let mark = self.mark(
            bytes <= Some(MARK_BYTES_PER_SESSION),
            "at most",
            grouped(MARK_BYTES_PER_SESSION),
        );
        row("bytes a session", bytes.map(grouped), &mark);

        let percent = self.worker_imbalance_percent;
        let mark = self.mark(
            percent <= Some(MARK_IMBALANCE_PERCENT),
            "within",
            format!("{MARK_IMBALANCE_PERCENT}%"),
        );
        row("worker imbalance", percent.map(|percent| format!("{percent:.1}%")), &mark);

        if let Some(ticks) = self.ticks {
            row("ticks expected", count(ticks.expected), "");
            row("ticks seen", count(ticks.seen), "");
            row("bytes a second each", count(ticks.bytes_per_player_second), "");
        }
        row("clean closes", count(self.clean_closes), "");
        text
    }

    /// The marks are for the load that `stress` makes, so a report of `bots` has none.
    fn mark(&self, met: bool, relation: &str, figure: String) -> String {
        if self.server_processes.is_none() {
            return String::new();
        }
        let word = if met { Colour::Green.paint("met") } else { Colour::Yellow.paint("missed") };
        format!("    {word} the mark: {relation} {figure}")
    }
}

fn per_second(count: u64, time: Duration) -> Option<u64> {
    (!time.is_zero()).then(|| (count as f64 / time.as_secs_f64()).round() as u64)
}

/// `times` as bars under a heading, one for each doubling from the shortest to the longest.
pub fn histogram(heading: &str, times: &HistogramSnapshot) -> String {
    const WIDTH: u64 = 40;
    // No bucket of a snapshot straddles a power of two, so the rows are exact.
    let mut rows = [0u64; 64];
    for (range, count) in times.buckets() {
        rows[range.start().as_nanos().max(1).ilog2() as usize] += count;
    }
    let tallest = rows.into_iter().max().unwrap_or(0);
    let first = rows.iter().position(|&count| count > 0).unwrap_or(rows.len());
    let end = rows.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1);

    let mut text = Colour::Bold.paint(heading) + "\n";
    for (row, &count) in rows.iter().enumerate().take(end).skip(first) {
        let below = brief(Duration::from_nanos(1 << row) * 2);
        let bar = "#".repeat((count * WIDTH).div_ceil(tallest) as usize);
        let bar = Colour::Cyan.paint(bar);
        text += format!("  under {below:>8} {:>10}  {bar}", grouped(count)).trim_end();
        text += "\n";
    }
    text
}
