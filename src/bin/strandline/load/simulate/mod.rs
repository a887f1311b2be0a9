//! `strandline simulate`: the real servers, through random lives with faults and crashes (chapter 20).
//!
//! A scenario is a function in a file of its own, and one row of [`SCENARIOS`].

mod arena;
mod frames;
mod play;
mod server;

#[cfg(test)]
mod simulate_tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;
use std::{fs, io};

use strandline::sim::{Failure, Fault, Report, Simulation};

use crate::cli::terminal::{Colour, Output, ProgressBar, grouped};
use crate::cli::{Arguments, Command, Error, Flag, Result, values};

/// One run: it starts a server and its clients, and panics if a promise is broken.
type Scenario = fn() -> io::Result<()>;

/// The first is the default.
const SCENARIOS: &[(&str, Scenario)] = &[
    ("arena", arena::arena),
    ("echo", frames::echo),
    ("fanout", frames::fanout),
    ("play", play::play),
];

const SEEDS: usize = 500;
/// How many seeds are run between two steps of the progress bar.
const BATCH: usize = 250;

pub const SIMULATE: Command = Command {
    name: "simulate",
    operands: "[arena|echo|fanout|play]",
    summary: "Run a server through simulated faults and crashes, and check its promises",
    details: "  \
  arena   no announced hit is lost or doubled, and a life has one death (the default)
  echo    every frame comes back whole and in order
  fanout  every client gets each sender's frames once and in order
  play    every snapshot fits the inputs, and no score that was shown is lost

Every server must also end all its sessions, and stop when it is asked to.
Each seed is one run, the same on every machine. No real socket, file or second is used.",
    flags: &[
        Flag::value("--seeds", "N", "How many runs (default 500, or 1 with --seed)"),
        Flag::value("--seed", "S", "The first run's seed (default 0)"),
        Flag::value("--replay", "LINE", "Make only the run of a failure's replay line"),
        Flag::value("--html", "FILE", "Save a failure's story there, as a sequence diagram"),
        Flag::switch("--json", "Print one JSON object, and a failure's story on stderr"),
    ],
    run,
};

/// What the runs so far add up to.
#[derive(Default)]
struct Totals {
    runs: u64,
    time: Duration,
    faults: BTreeMap<Fault, u64>,
    digest: u64,
    failure: Option<Failure>,
}

fn run(arguments: &Arguments) -> Result {
    let (name, scenario) = find(arguments.operand(0).unwrap_or(SCENARIOS[0].0))?;
    let totals = match arguments.text("--replay") {
        Some(_) if arguments.has("--seed") || arguments.has("--seeds") => {
            return Err(Error::usage("--replay makes one run, and takes no --seed or --seeds"));
        }
        Some(line) => replay(scenario, line)?,
        None => run_seeds(name, scenario, seeds(arguments)?),
    };
    let json = arguments.has("--json");
    Output::Stdout.result(if json { totals.json() } else { totals.table(name) })?;
    let Some(failure) = &totals.failure else { return Ok(()) };

    let output = if json { Output::Stderr } else { Output::Stdout };
    output.result(format_args!("\n{failure}"))?;
    if failure.replay_line().is_empty() {
        return Err(Error::failure(format!("the simulation of the {name} server proves nothing")));
    }
    let again = format!("strandline simulate {name} --replay {}", failure.replay_line());
    let advice = match arguments.text("--html") {
        Some(path) => {
            let cannot = |error| Error::cannot(format_args!("save the story as {path:?}"), &error);
            fs::write(path, failure.html()).map_err(cannot)?;
            format!("Every step is in {path:?}.")
        }
        None => format!("To see every step: {again} --html story.html"),
    };
    Err(Error::failure(format!("the {name} server broke a promise")).advise(advice))
}

fn find(typed: &str) -> Result<(&'static str, Scenario)> {
    let found = SCENARIOS.iter().find(|(name, _)| name.eq_ignore_ascii_case(typed));
    found.copied().ok_or_else(|| {
        let names: Vec<&str> = SCENARIOS.iter().map(|(name, _)| *name).collect();
        Error::usage(format!("there is no server {typed:?}"))
            .advise(format!("Choose one of {}.", names.join(", ")))
    })
}

fn seeds(arguments: &Arguments) -> Result<Range<u64>> {
    let whole = |text: &str| text.trim().parse().map_err(|_| "it is a whole number from 0".into());
    let first: Option<u64> = arguments.value("--seed", whole)?;
    let count = arguments.value("--seeds", values::count)?;
    let count = count.unwrap_or(if first.is_some() { 1 } else { SEEDS });
    let first = first.unwrap_or(0);
    let end = first.checked_add(count as u64);
    Ok(first..end.ok_or_else(|| Error::usage(format!("every seed must be below {}", u64::MAX)))?)
}

fn simulation() -> Simulation {
    Simulation::new().with(Fault::ALL)
}

/// Stops at the first failure in the order of the seeds.
fn run_seeds(name: &str, scenario: Scenario, seeds: Range<u64>) -> Totals {
    let (mut totals, mut progress) = (Totals::default(), ProgressBar::new(name));
    for first in seeds.clone().step_by(BATCH) {
        progress.show(totals.runs, seeds.end - seeds.start);
        let batch = first..first.saturating_add(BATCH as u64).min(seeds.end);
        totals.add(simulation().seeds(batch).run(scenario));
        if totals.failure.is_some() {
            break;
        }
    }
    totals
}

fn replay(scenario: Scenario, line: &str) -> Result<Totals> {
    let mut totals = Totals::default();
    match simulation().replay(line).run(scenario) {
        Err(failure) if failure.report().runs() == 0 => return Err(Error::usage(failure)),
        outcome => totals.add(outcome),
    }
    Ok(totals)
}

impl Totals {
    fn add(&mut self, outcome: std::result::Result<Report, Failure>) {
        let report = outcome.as_ref().unwrap_or_else(Failure::report);
        self.runs += report.runs() as u64;
        self.time += report.virtual_time();
        self.digest = self.digest.wrapping_add(report.digest());
        for &fault in Fault::ALL {
            *self.faults.entry(fault).or_default() += report.faults(fault);
        }
        self.failure = outcome.err();
    }

    fn json(&self) -> String {
        let key = |fault: &Fault| fault.to_string().replace(' ', "_");
        let faults =
            self.faults.iter().map(|(fault, count)| format!("\"{}\": {count}", key(fault)));
        format!(
            r#"{{"runs": {}, "failures": {}, "virtual_seconds": {:.3}, "faults": {{{}}}, "digest": "{:016x}"}}"#,
            self.runs,
            u8::from(self.failure.is_some()),
            self.time.as_secs_f64(),
            faults.collect::<Vec<_>>().join(", "),
            self.digest,
        )
    }

    fn table(&self, name: &str) -> String {
        let row = |label: &str, value: String| format!("\n  {label:<18}{value:>16}");
        let mut text = Colour::Bold.paint("Faults");
        for (fault, &count) in &self.faults {
            text += &row(&fault.to_string(), grouped(count));
        }
        text += &format!("\n\n{}", Colour::Bold.paint(format!("Results for {name}")));
        text += &row("runs", grouped(self.runs));
        text += &row("failures", u8::from(self.failure.is_some()).to_string());
        text += &row("virtual seconds", grouped(self.time.as_secs()));
        text + &row("digest", format!("{:016x}", self.digest))
    }
}
