//! The settings of a simulation, and the loop that runs it (chapter 20).
//!
//! Invariant: budgets count runs, steps and virtual time, so every machine reaches the same verdict.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use super::entry::Entry;
use super::failure::{Failure, Origin};
use super::html::REPLAY_VARIABLE;
use super::plan::{Answers, Plan};
use super::report::Extent;
use super::run::{Run, Runner};
use super::search::{Search, simplify};
use super::{Fault, Report, board};
use crate::explore::level::Board;
use crate::vec_map::VecMap;

const PAGE_VARIABLE: &str = "STRANDLINE_SIM_HTML";

const DEPTH: usize = 2;
const PREEMPTIONS: usize = 1;

/// Simulates `scenario` with [`Simulation`]'s defaults.
///
/// # Panics
///
/// With the [`Failure`]'s story, if some run fails.
#[track_caller]
pub fn check(scenario: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Report {
    Simulation::new().check(scenario)
}

/// How to simulate a scenario.
///
/// Runs are made on every core at once, and the verdict is the same on any number of them. One run
/// that passed is made again, and the simulation fails if it goes another way.
///
/// If the environment variable `STRANDLINE_SIM_REPLAY` holds a failure's replay line, every
/// simulation tries that run before any other.
///
/// ```
/// use std::time::Duration;
/// use strandline::sim::{self, Fault, Simulation};
/// use strandline::store::Wal;
///
/// let report = Simulation::new().with([Fault::Crash]).depth(1).check(|| {
///     sim::host("server", || Ok(Wal::open("events.wal")?.0.append(b"ada").map(drop)?));
///     sim::sleep(Duration::from_secs(5));
///     Ok(())
/// });
/// assert!(report.faults(Fault::Crash) > 0, "{report}");
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is simulated until `run` or `check`"]
pub struct Simulation {
    mode: Mode,
    faults: Vec<Fault>,
    depth: Option<usize>,
    preemptions: Option<usize>,
    max_runs: usize,
    max_steps: usize,
    time_limit: Duration,
}

#[derive(Clone, Debug)]
enum Mode {
    Search,
    Seeds(Range<u64>),
    Replay(String),
}

impl Default for Simulation {
    fn default() -> Self {
        Self::new()
    }
}

impl Simulation {
    /// A search with the faults that a correct program does not notice.
    ///
    /// It makes the simplest runs first, up to two faults and preemptions together. Two fifths of
    /// its budget are for random runs, which may have any number of preemptions, split reads, short
    /// and torn writes, and two other faults.
    pub fn new() -> Self {
        Self {
            mode: Mode::Search,
            faults: Fault::ALL.iter().copied().filter(|fault| fault.is_harmless()).collect(),
            depth: None,
            preemptions: None,
            max_runs: 1000,
            max_steps: 2_000_000,
            time_limit: Duration::from_secs(3600),
        }
    }

    /// Injects these kinds of fault too.
    pub fn with(mut self, faults: impl AsRef<[Fault]>) -> Self {
        // A seed must mean the same whatever the order in which they were named.
        let is_on = |fault: &Fault| self.faults.contains(fault) || faults.as_ref().contains(fault);
        self.faults = Fault::ALL.iter().copied().filter(is_on).collect();
        self
    }

    /// Does not inject these kinds of fault.
    pub fn without(mut self, faults: impl AsRef<[Fault]>) -> Self {
        self.faults.retain(|fault| !faults.as_ref().contains(fault));
        self
    }

    /// How many faults and preemptions together a run may have. This leaves out the random runs
    /// that go deeper. With 0 there is one run, in which nothing unusual happens.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth: Some(depth), ..self }
    }

    /// How many of those may be preemptions (default 1, and any number in a random run): another
    /// thread runs than the default one. A thread that is interrupted stays behind until every other
    /// has to wait.
    pub fn preemptions(self, preemptions: usize) -> Self {
        Self { preemptions: Some(preemptions), ..self }
    }

    /// Ends a search after this many runs (default 1,000, at least 1). The [`Report`] says how deep
    /// it got.
    pub fn max_runs(self, runs: usize) -> Self {
        Self { max_runs: runs.max(1), ..self }
    }

    /// Calls a run an endless loop after this many steps (default 2,000,000).
    pub fn max_steps(self, max_steps: usize) -> Self {
        Self { max_steps, ..self }
    }

    /// Fails a run that has not ended after this much virtual time (default one hour).
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Makes one run for each seed, in place of a search, with any number of faults and preemptions.
    /// A run that fails is shrunk before it is reported.
    ///
    /// # Panics
    ///
    /// If `seeds` is empty, since that would pass any scenario.
    #[track_caller]
    pub fn seeds(self, seeds: Range<u64>) -> Self {
        assert!(!seeds.is_empty(), "there is no seed in {seeds:?}");
        Self { mode: Mode::Seeds(seeds), ..self }
    }

    /// Makes only the run of a [`Failure::replay_line`].
    pub fn replay(self, line: &str) -> Self {
        Self { mode: Mode::Replay(line.to_owned()), ..self }
    }

    /// As [`run`](Self::run), for tests. If the environment variable `STRANDLINE_SIM_HTML` names a
    /// file, a failure's [page](Failure::html) is saved there.
    ///
    /// # Panics
    ///
    /// With the [`Failure`]'s story, if some run fails.
    #[track_caller]
    pub fn check(&self, scenario: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Report {
        let failure = match self.run(scenario) {
            Ok(report) => return report,
            Err(failure) => failure,
        };
        let Some(path) = env::var_os(PAGE_VARIABLE) else {
            panic!("{failure}\nevery step, as a diagram: {PAGE_VARIABLE}=story.html");
        };
        match fs::write(&path, failure.html()) {
            Ok(()) => panic!("{failure}\nevery step, as a diagram, is in {path:?}"),
            Err(error) => panic!("{failure}\ncannot save the diagram as {path:?}: {error}"),
        }
    }

    /// Runs `scenario` many times.
    ///
    /// # Errors
    ///
    /// The simplest failing run that was found.
    pub fn run(
        &self,
        scenario: impl Fn() -> io::Result<()> + Send + Sync + 'static,
    ) -> Result<Report, Failure> {
        let (runner, mut report) = (self.runner(scenario), Report::default());
        let Some((failed, origin)) = self.find_failure(&runner, &mut report)? else {
            return Ok(report);
        };
        let told = runner.tell(&failed);
        let repeats = told.failure.is_some();
        let failed = match origin {
            _ if !repeats => failed,
            Origin::Search => told,
            Origin::Sample | Origin::Seed(_) => {
                let simpler = runner.tell(&simplify(&runner, failed));
                if simpler.failure.is_some() { simpler } else { told }
            }
        };
        Err(Failure::new(failed, report, origin, repeats))
    }

    /// Every run with at most [`depth`](Self::depth) faults, for one of the book's levels.
    #[doc(hidden)]
    pub fn board(&self, scenario: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Board {
        board::every_run(&self.runner(scenario), self.depth.unwrap_or(DEPTH))
    }

    fn runner(&self, scenario: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Runner {
        let Self { max_steps, time_limit, .. } = *self;
        Runner { scenario: Arc::new(scenario), faults: self.faults.clone(), time_limit, max_steps }
    }

    /// The first run that fails. An error is a failure that no single run shows.
    fn find_failure(
        &self,
        runner: &Runner,
        report: &mut Report,
    ) -> Result<Option<(Run, Origin)>, Failure> {
        // The variable reaches every simulation in the process, so a misfit is no failure here.
        if let Some(line) = env::var(REPLAY_VARIABLE).ok().filter(|line| !line.trim().is_empty()) {
            let run = runner.follow(&parse(&line)?);
            report.add(&run);
            if run.failure.is_some() {
                return Ok(Some((run, Origin::Search)));
            }
        }
        let mut tally = Tally { report, last: Run::default(), marks: VecMap::new() };
        let failed = match &self.mode {
            Mode::Search => self.search(runner, &mut tally),
            Mode::Seeds(seeds) => {
                let all_answers = seeds.clone().map(|seed| Answers::seeded(seed, &self.faults));
                let before = tally.report.runs();
                let failed = runner.first_failure(all_answers, |run| tally.add(run));
                let seed = seeds.start + (tally.report.runs() - before - 1) as u64;
                failed.map(|run| (run, Origin::Seed(seed)))
            }
            Mode::Replay(line) => return replay(runner, line, report),
        };
        if failed.is_some() {
            return Ok(failed);
        }
        match doubt(runner, &tally) {
            Some(why) => Err(Failure::without_a_run(why, tally.report.clone())),
            None => Ok(None),
        }
    }

    /// The systematic search, and then, unless the test has set a depth, samples beyond its bounds.
    fn search(&self, runner: &Runner, tally: &mut Tally<'_>) -> Option<(Run, Origin)> {
        let depth = self.depth.unwrap_or(DEPTH);
        let preemptions = self.preemptions.unwrap_or(PREEMPTIONS);
        let reserve = if self.depth.is_none() { self.max_runs / 5 * 2 } else { 0 };
        let search = Search { depth, preemptions, runs: self.max_runs, reserve };
        let mut plain = None;
        let searched = search.run(runner, &self.faults, Plan::default(), |run| {
            plain.get_or_insert_with(|| run.open_questions.clone());
            tally.add(run);
        });
        let (first_gap, is_cut_short) = (searched.first_gap, searched.is_cut_short);
        if let Some(failed) = searched.failed {
            // Past a gap, a simpler run may fail too.
            let is_simplest = first_gap.is_none_or(|gap| gap >= failed.plan.0.len());
            return Some((failed, if is_simplest { Origin::Search } else { Origin::Sample }));
        }
        let left = self.max_runs.saturating_sub(tally.report.runs());
        let samples = if first_gap.is_some() || is_cut_short { reserve.min(left) } else { 0 };
        let plain = plain.unwrap_or_default();
        let limits = (self.preemptions.unwrap_or(usize::MAX), depth);
        let sample = |number| Answers::sampling(number, &self.faults, &plain, limits);
        let all_answers = (0..samples as u64).map(sample);
        if let Some(failed) = runner.first_failure(all_answers, |run| tally.add(run)) {
            return Some((failed, Origin::Sample));
        }
        tally.report.search = Some(Extent { depth, preemptions, first_gap, is_cut_short, samples });
        None
    }
}

fn replay(
    runner: &Runner,
    line: &str,
    report: &mut Report,
) -> Result<Option<(Run, Origin)>, Failure> {
    let plan = parse(line)?;
    let run = runner.follow(&plan);
    report.add(&run);
    if run.failure.is_none() && run.plan.0.len() != plan.0.len() {
        let why = format!(
            "the line {line:?} does not fit: has the code changed, or are other faults on?"
        );
        return Err(Failure::without_a_run(why, Report::default()));
    }
    Ok(run.failure.is_some().then_some((run, Origin::Search)))
}

/// Says why the runs that passed prove nothing, if that is so.
fn doubt(runner: &Runner, tally: &Tally<'_>) -> Option<String> {
    if let Some((label, _)) = tally.marks.iter().find(|(_, is_so)| !is_so) {
        return Some(format!("never reached: sometimes({label:?}) was false in every run"));
    }
    let repeat = || runner.follow(&tally.last.plan);
    let (first, second) = (&tally.last, repeat());
    // A static that is set up on first use takes steps in the first run alone.
    let takes_other_steps = first.history != second.history && second.history != repeat().history;
    if (first.digest, first.time) == (second.digest, second.time)
        && !takes_other_steps
        && second.failure.is_none()
    {
        return None;
    }
    let mut rows = first.log.iter().map(Entry::summary).zip(second.log.iter().map(Entry::summary));
    let difference = match (&second.failure, rows.find(|(one, other)| one != other)) {
        (Some(failure), _) => format!("\n  the second: {failure}"),
        (None, Some((one, other))) => format!("\n  first: {one}\n  then:  {other}"),
        (None, None) => String::new(),
    };
    Some(format!(
        "the scenario is not deterministic: the same decisions gave two different runs, so a pass \
         would mean little. Look for a HashMap's order, the real clock, a real file or a \
         static.{difference}"
    ))
}

/// What is kept of the runs so far.
struct Tally<'a> {
    report: &'a mut Report,
    last: Run,
    marks: VecMap<&'static str, bool>,
}

impl Tally<'_> {
    fn add(&mut self, run: Run) {
        self.report.add(&run);
        for (label, is_so) in run.marks.iter() {
            *self.marks.or_default(label) |= is_so;
        }
        self.last = run;
    }
}

fn parse(line: &str) -> Result<Plan, Failure> {
    Plan::parse(line).map_err(|why| Failure::without_a_run(why, Report::default()))
}
