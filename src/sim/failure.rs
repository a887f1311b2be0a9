//! Tells a failed run as a story that fits one screen (chapter 20).
//!
//! Invariant: a row has text in one host's column only, so a long text may run over its neighbours.

use std::fmt;

use super::entry::{Entry, seconds};
use super::html::{self, REPLAY_VARIABLE};
use super::plan::THREAD;
use super::run::Run;
use super::{Fault, Report};

const MAX_ROWS: usize = 30;
/// The width of a host's column, and of all of them together unless a text is longer.
const COLUMN: usize = 12;
const MAX_WIDTH: usize = 76;

/// A run that fails. It prints as a story; `{:#}` prints it with no step or payload cut.
///
/// ```
/// use strandline::sim::{self, Simulation};
///
/// let scenario = || Ok(assert_ne!(sim::choose(5), 3, "unlucky"));
/// let failure = Simulation::new().run(scenario).unwrap_err();
/// println!("{failure}");
/// let again = Simulation::new().replay(failure.replay_line()).run(scenario).unwrap_err();
/// assert_eq!(again.message(), failure.message());
/// ```
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    run: Run,
    line: String,
    report: Report,
    origin: Origin,
    repeats: bool,
}

/// How a failing run was found.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// No simpler run fails.
    Search,
    Sample,
    Seed(u64),
}

impl Failure {
    pub(super) fn new(run: Run, report: Report, origin: Origin, repeats: bool) -> Self {
        Self(Box::new(Details { line: run.plan.to_string(), run, report, origin, repeats }))
    }

    pub(super) fn without_a_run(message: String, report: Report) -> Self {
        let (run, line) = (Run { failure: Some(message), ..Run::default() }, String::new());
        Self(Box::new(Details { run, line, report, origin: Origin::Search, repeats: true }))
    }

    /// What went wrong, without the story. For a panic, its place and message.
    pub fn message(&self) -> &str {
        self.0.run.failure.as_deref().unwrap_or_default()
    }

    /// The text to give [`Simulation::replay`](super::Simulation::replay), on any machine. It is
    /// empty if no one run shows the failure, as when a scenario does not repeat itself.
    pub fn replay_line(&self) -> &str {
        &self.0.line
    }

    /// The faults that were injected into the run, in their order.
    pub fn faults(&self) -> Vec<Fault> {
        self.0.run.plan.0.iter().filter_map(|detour| Fault::of(detour.topic)).collect()
    }

    /// The runs up to the first that failed, which is included.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// The whole story as a sequence diagram, on one page that needs no other file.
    pub fn html(&self) -> String {
        html::page(&self.0.run, self.message(), &self.origin(), self.replay_line())
    }

    /// How the run was found, and what is unusual in it.
    fn origin(&self) -> String {
        let counted = |count: usize, noun: &str| match count {
            0 => format!("no {noun}"),
            1 => format!("1 {noun}"),
            _ => format!("{count} {noun}s"),
        };
        let faults = counted(self.faults().len(), "injected fault");
        let preemptions = counted(self.0.run.plan.count(THREAD), "preemption");
        let (runs, cause) = (self.report().runs(), format!("{faults} and {preemptions}"));
        match self.0.origin {
            Origin::Search => format!("found on run {runs}, with {cause}"),
            Origin::Sample => format!("found on run {runs}, and shrunk to {cause}"),
            Origin::Seed(seed) => format!("found with seed {seed}, and shrunk to {cause}"),
        }
    }

    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Run { hosts, log, waits, .. } = &self.0.run;
        let is_full = f.alternate();
        let shown = if is_full { (0..log.len()).collect() } else { rows_to_show(log) };
        let column = hosts.iter().map(|name| name.len() + 3).fold(COLUMN, usize::max);
        let guides = |hosts: usize| format!("{:column$}", "|").repeat(hosts);
        let cells = |entry: &Entry| {
            let mark = if entry.is_unusual() { '!' } else { '|' };
            format!("{}{mark} {}", guides(entry.host), entry.sentence(is_full))
        };
        let heading: String =
            hosts.iter().map(|name| format!("{:column$}", format!("| {name}"))).collect();
        let widths = shown.iter().map(|&row| &log[row]).chain(waits).map(|e| cells(e).len());
        let width = widths.fold(0, usize::max).min(MAX_WIDTH).max(heading.len());
        let write_row = |f: &mut fmt::Formatter<'_>, time: &str, cells: &str, place: &str| {
            writeln!(f, "{}", format!("{time:>9} {cells:width$}  {place}").trim_end())
        };

        write_row(f, "time", &heading, "where")?;
        let (mut next, mut last_time) = (0, String::new());
        let rows = shown.iter().map(|&row| (row, &log[row]));
        for (row, entry) in rows.chain((log.len()..).zip(waits)) {
            if row > next {
                write_row(f, "", &format!(": ({} more)", row - next), "")?;
            }
            let time = seconds(if row < log.len() { entry.time } else { self.0.run.time });
            let new_time = if time == last_time { "" } else { &time };
            write_row(f, new_time, &cells(entry), &entry.file_and_line())?;
            (next, last_time) = (row + 1, time);
        }
        Ok(())
    }
}

/// The rows that fit a screen: the faults and preemptions, the end, and as many as there is room for near those.
fn rows_to_show(log: &[Entry]) -> Vec<usize> {
    let is_fault = |row: &usize| log[*row].is_unusual();
    let faults: Vec<usize> = (0..log.len()).filter(is_fault).collect();
    let distance = |&row: &usize| {
        let next = faults.partition_point(|&fault| fault < row);
        let near = faults[next.saturating_sub(1)..].iter().take(2);
        near.map(|fault| fault.abs_diff(row)).fold((log.len() - row) / 2, usize::min)
    };
    let mut rows: Vec<usize> = (0..log.len()).collect();
    rows.sort_unstable_by_key(|row| (distance(row), log.len() - row));
    rows.truncate(MAX_ROWS);
    rows.sort_unstable();
    rows
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        if self.replay_line().is_empty() {
            return Ok(());
        }
        writeln!(f, "\n{}:\n", self.origin())?;
        self.write_table(f)?;
        if !self.0.repeats {
            return f.write_str(
                "\nThe same decisions did not fail again. Look for a HashMap's order, the real \
                 clock, a real file or a static.",
            );
        }
        write!(f, "\nreplay: {REPLAY_VARIABLE}={}", self.replay_line())
    }
}

/// The same as `Display`, so that `unwrap` shows the story.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
