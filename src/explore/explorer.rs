//! The settings of an exploration.
//!
//! Invariant: budgets count steps and schedules, so every machine reaches the same verdict.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, fs, thread};

use super::failure::Failure;
use super::level::{self, Played};
use super::report::Report;
use super::runner::{self, Progress, Runner, Scenario, Settings};
use super::runs::Draw;
use super::trace::FailureKind;
use super::watchdog::Watchdog;

/// Names the file in which `check` saves a failing schedule.
const PAGE_VARIABLE: &str = "STRANDLINE_SCHEDULE_HTML";

/// Explores `scenario` with [`Explorer`]'s defaults.
///
/// # Panics
///
/// With the [`Failure`]'s table, if some schedule fails.
#[track_caller]
pub fn check(scenario: impl Fn() + Send + Sync + 'static) -> Report {
    Explorer::new().check(scenario)
}

/// How to explore a scenario.
///
/// If the environment variable `STRANDLINE_REPLAY` holds a failure's schedule, every exploration
/// that it fits tries that schedule before any other.
///
/// ```
/// use std::sync::Arc;
/// use strandline::explore::{Coverage, Explorer, Mutex, thread};
///
/// let report = Explorer::new().timeouts(false).check(|| {
///     let count = Arc::new(Mutex::new(0));
///     let theirs = Arc::clone(&count);
///     let other = thread::spawn(move || *theirs.lock().unwrap() += 1);
///     *count.lock().unwrap() += 1;
///     other.join().unwrap();
///     assert_eq!(*count.lock().unwrap(), 2);
/// });
/// assert_eq!(report.coverage(), Coverage::Complete);
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is explored until `run` or `check`"]
pub struct Explorer {
    mode: Mode,
    settings: Settings,
}

#[derive(Clone, Debug)]
enum Mode {
    Systematic,
    Sample { draw: Draw, seed: u64, runs: usize },
    Replay(String),
}

impl Default for Explorer {
    fn default() -> Self {
        Self::new()
    }
}

impl Explorer {
    /// A search with timeouts, spurious wake-ups and weak memory. It tries the schedules with up to
    /// two preemptions, and then all the others. If those are too many, it draws a sample of them.
    pub fn new() -> Self {
        Self { mode: Mode::Systematic, settings: Settings::default() }
    }

    /// Searches only the schedules that interrupt a thread that could go on at most this often. A
    /// spurious wake-up, an early timeout or a stale load counts as one. Schedules with fewer are
    /// tried first. From 16 on, the search is for every schedule, with partial-order reduction.
    pub fn preemptions(mut self, preemptions: usize) -> Self {
        self.settings.preemptions = Some(preemptions);
        self
    }

    /// Ends a search after this many schedules (default 20,000, at least 1). One that cannot finish
    /// within them leaves up to half to a sample from the whole length of the scenario, and its
    /// [`Report`] says how far it came.
    pub fn max_schedules(mut self, schedules: usize) -> Self {
        self.settings.max_schedules = schedules.max(1);
        self
    }

    /// Calls a run an endless loop after this many steps (default 10,000).
    pub fn max_steps(mut self, max_steps: usize) -> Self {
        self.settings.max_steps = max_steps;
        self
    }

    /// Whether timed waits can time out (default: yes). Say no to expose a lost wake-up that a
    /// timeout would hide. A sleep, and a wait of zero, still end.
    pub fn timeouts(mut self, allowed: bool) -> Self {
        self.settings.rules.timeouts = allowed;
        self
    }

    /// Whether a deadline can pass while some thread could still run (default: yes). If not, the
    /// clock moves only when every thread waits, so a test can assert when things happen.
    pub fn early_timeouts(mut self, allowed: bool) -> Self {
        self.settings.rules.early_timeouts = allowed;
        self
    }

    /// Whether a wait or a park can end, and a `compare_exchange_weak` fail, for no reason (default:
    /// yes). That never rescues a deadlock.
    pub fn spurious_wakeups(mut self, allowed: bool) -> Self {
        self.settings.rules.spurious_wakeups = allowed;
        self
    }

    /// Whether a load can see any store that its `Ordering` allows, and cells are checked for races
    /// (default: yes). Say no if the threads are ordered by something that the explorer cannot see,
    /// such as one of `std`'s channels. Every load then sees the newest store.
    pub fn weak_memory(mut self, allowed: bool) -> Self {
        self.settings.weak_memory = allowed;
        self
    }

    /// Starts new OS threads for each schedule (default: no). That is slower, but thread-locals then
    /// behave as usual: each run has new ones, and their destructors run before a join returns.
    pub fn fresh_threads(mut self, fresh_threads: bool) -> Self {
        self.settings.fresh_threads = fresh_threads;
        self
    }

    /// How long, in real time, a thread may take over one step before it is reported as
    /// [`Stuck`](super::FailureKind::Stuck) (default 5 s). Raise it to work in a debugger.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.settings.patience = patience;
        self
    }

    /// How many schedules of a long search may run at once (default: one for each core). The verdict
    /// does not depend on it. Say 1 if the runs share something, such as a `static` or a file.
    pub fn cores(mut self, cores: usize) -> Self {
        self.settings.cores = Some(cores);
        self
    }

    /// Tries `runs` random schedules (at least 1), with any number of preemptions, for a scenario
    /// too large to search. The same seed gives the same schedules.
    pub fn random(self, seed: u64, runs: usize) -> Self {
        Self { mode: Mode::Sample { draw: Draw::Random, seed, runs: runs.max(1) }, ..self }
    }

    /// As [`random`](Self::random), but by probabilistic concurrency testing (PCT): threads run by
    /// random priorities, which change at up to three random steps. It is the better choice for a
    /// bug that needs one thread to stand still while another goes a long way.
    pub fn pct(self, seed: u64, runs: usize) -> Self {
        Self { mode: Mode::Sample { draw: Draw::Pct, seed, runs: runs.max(1) }, ..self }
    }

    /// Runs only the schedule that a [`Failure`] printed, under the rules that it was found with.
    pub fn replay(self, schedule: &str) -> Self {
        Self { mode: Mode::Replay(schedule.to_owned()), ..self }
    }

    /// As [`run`](Self::run), for tests. If the environment variable `STRANDLINE_SCHEDULE_HTML` names
    /// a file, a failing schedule is saved there as a page on which you can step through it.
    ///
    /// # Panics
    ///
    /// With the [`Failure`]'s table, if some schedule fails.
    #[track_caller]
    pub fn check(&self, scenario: impl Fn() + Send + Sync + 'static) -> Report {
        self.check_shared(Arc::new(scenario))
    }

    #[track_caller]
    fn check_shared(&self, scenario: Scenario) -> Report {
        let failure = match self.run_shared(scenario) {
            Ok(report) => return report,
            Err(failure) => failure,
        };
        if let Some(path) = env::var_os(PAGE_VARIABLE).filter(|_| !failure.schedule().is_empty())
            && let Err(error) =
                fs::write(&path, failure.page(thread::current().name().unwrap_or_default()))
        {
            panic!("{failure}\ncannot save the schedule as {path:?}: {error}");
        }
        panic!("{failure}")
    }

    /// Runs `scenario` once with these `answers`, for one of the book's levels.
    #[doc(hidden)]
    pub fn play(&self, scenario: impl Fn() + Send + Sync + 'static, answers: Vec<usize>) -> Played {
        runner::install();
        let mut runner =
            Runner::new(self.settings, Arc::new(scenario), Arc::default(), Arc::default());
        level::play(&mut runner, answers)
    }

    /// Runs `scenario` once for each schedule.
    ///
    /// # Errors
    ///
    /// The first schedule that fails.
    pub fn run(&self, scenario: impl Fn() + Send + Sync + 'static) -> Result<Report, Failure> {
        self.run_shared(Arc::new(scenario))
    }

    fn run_shared(&self, scenario: Scenario) -> Result<Report, Failure> {
        runner::install();
        let progress = Arc::new(Progress::default());
        let (Self { mode, settings }, theirs) =
            (self.clone(), (scenario.clone(), progress.clone()));
        let work =
            move |watchdog| mode.run(&mut Runner::new(settings, theirs.0, watchdog, theirs.1));
        let mut blames_waker = false;
        let outcome = Watchdog::supervise(settings.patience, work, |stuck| {
            let earlier = progress.failure.lock().unwrap().take();
            progress.count.fetch_add(usize::from(earlier.is_none()), Relaxed);
            blames_waker = stuck.has_interrupted_waker() && !matches!(self.mode, Mode::Replay(_));
            Err(earlier.or_else(|| Failure::of(stuck)).expect("a run that is given up has failed"))
        });
        let schedules = progress.count.load(Relaxed);
        match outcome {
            Ok(report) => Ok(Report { schedules, ..report }),
            Err(failure)
                if blames_waker
                    && failure.kind() == FailureKind::Stuck
                    && !settings.rules.whole_wakers =>
            {
                // The waker's caller holds a lock out of sight, so nobody could have come between.
                let mut again = self.clone();
                again.settings.rules.whole_wakers = true;
                again.run_shared(scenario)
            }
            Err(failure) => Err(failure.after(schedules)),
        }
    }
}

impl Mode {
    fn run(&self, runner: &mut Runner) -> Result<Report, Failure> {
        let report = match *self {
            Self::Replay(ref text) => return runner.replay(text),
            Self::Systematic => runner.try_environment().and_then(|()| runner.search()),
            Self::Sample { draw, seed, runs } => {
                runner.try_environment().and_then(|()| runner.sample(draw, seed, runs))
            }
        }?;
        runner.confirm_pass().map(|()| report)
    }
}
