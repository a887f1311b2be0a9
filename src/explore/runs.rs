//! How an exploration divides its budget among the strategies.
//!
//! No one strategy finds every bug. The bounded search goes first, since its failures are the
//! simplest and it needs to know nothing of what steps touch. The reduced search is next, since it
//! may finish. Random walks and PCT share what is left, and reach every part of a long scenario.
//!
//! Invariant: which schedules run depends on the scenario and the settings, never on the cores.

use std::mem;

use super::chooser::Chooser;
use super::failure::Failure;
use super::pct::Pct;
use super::reduction::Obstacle;
use super::report::{Bounded, Report};
use super::runner::Runner;
use super::schedule::{REPLAY_VARIABLE, Rules, Schedule};
use super::search::Search;
use super::simplify::Guide;
use super::strategy::{Strategy, Walk};
use super::trace::FailureKind;
use super::world::World;

/// The bound of the default search.
const PREEMPTIONS: usize = 2;

/// From this bound on, the schedules within it are far more than the reduced search needs for all.
const AS_GOOD_AS_NONE: usize = 16;

/// How many schedules the bounded search then gets first.
const FIRST_LOOK: usize = 16;

/// The most schedules that are planned at once.
const WAVE: usize = 2_048;

/// Simplifying takes time with the square of a run's length, so longer ones stay as they are.
const LONGEST_TO_SIMPLIFY: usize = 3_000;

/// How to draw schedules.
#[derive(Clone, Copy, Debug)]
pub(super) enum Draw {
    Random,
    Pct,
    Both,
    /// At random, with at most so many preemptions.
    Within(usize),
}

impl Runner {
    pub fn search(&mut self) -> Result<Report, Failure> {
        let (budget, given) = (self.settings.max_schedules, self.settings.preemptions);
        let bound = given.unwrap_or(PREEMPTIONS);
        let (mut search, mut report) = (Search::new(bound), Report::default());
        if bound >= AS_GOOD_AS_NONE {
            self.bounded(&mut search, FIRST_LOOK)?;
            report.reduced = self.reduced(self.left() / 2)?;
        }
        if report.reduced.is_none() {
            self.bounded(&mut search, budget.div_ceil(2))?;
            // Beyond its half, it goes on for as long as it may still finish.
            while !search.is_over() && !search.needs_more_than(self.left()) {
                self.bounded(&mut search, 1 + budget / 64)?;
            }
        }
        if given.is_none() {
            let share = self.left() / if search.is_over() { 2 } else { 4 };
            // With no choice to make, the one run is all of them.
            report.reduced = if self.longest == 0 { Some(false) } else { self.reduced(share)? };
        }
        if report.reduced.is_none() && (given.is_none() || !search.is_over()) {
            let draw = given.map_or(Draw::Both, Draw::Within);
            report.sample = self.sample(draw, 0, self.left())?.sample;
        }
        Ok(Report { bounded: Some(Bounded { bound, gap: search.first_gap() }), ..report })
    }

    /// How many more schedules the budget allows.
    fn left(&self) -> usize {
        self.settings.max_schedules - self.count()
    }

    /// Goes on with `search` for at most this many `runs`.
    fn bounded(&mut self, search: &mut Search, runs: usize) -> Result<(), Failure> {
        let (settings, until) = (self.settings, self.count() + runs.min(self.left()));
        while self.count() < until && !search.is_over() {
            let branches = search.take(WAVE.min(until - self.count()));
            let start = |index: usize| {
                let chooser = Chooser::following(&branches[index].detours);
                settings.world(settings.rules, chooser, Strategy::Defaults)
            };
            let is_sound = |index: usize, run: &Chooser| branches[index].was_followed_by(run);
            let judge = |_: &mut Self, run: &World| Failure::of(run).unwrap_or_else(unrepeatable);
            let runs = self.many(branches.len(), &start, &is_sound, judge)?;
            for (branch, run) in branches.iter().zip(&runs) {
                search.branch_from(branch, run, self.left());
            }
            if runs.is_empty() {
                // The rest were never queued, for want of budget.
                break;
            }
        }
        Ok(())
    }

    /// If it comes to its end within `budget` runs, returns whether it capped spurious events.
    pub fn reduced(&mut self, budget: usize) -> Result<Option<bool>, Failure> {
        let rules = Rules { fine_steps: true, ..self.settings.rules };
        let mut search = Box::default();
        // It has to be free to try any thread at any step.
        for _ in 0..if rules.whole_wakers { 0 } else { budget } {
            let world = self.settings.world(rules, Chooser::default(), Strategy::Reduced(search));
            let mut run = self.once(world)?;
            match &run.verdict {
                // It is not fair to spinners, and its steps are smaller than those that the limit means.
                Some(verdict) if verdict.kind == FailureKind::Spin => break,
                Some(_) => return Err(self.simplest(&run)),
                None if run.has_spun_out() => break,
                None => {}
            }
            let Strategy::Reduced(used) = mem::take(&mut run.strategy) else { unreachable!() };
            search = used;
            if !search.advance(&run.events, run.threads.len(), run.retries) {
                return match search.obstacle {
                    None => Ok(Some(search.is_capped)),
                    Some(Obstacle::Endless) => Ok(None),
                    Some(Obstacle::Unrepeatable) => Err(unrepeatable()),
                };
            }
        }
        Ok(None)
    }

    pub fn sample(&mut self, draw: Draw, seed: u64, runs: usize) -> Result<Report, Failure> {
        let (settings, mut done) = (self.settings, 0);
        while done < runs {
            // PCT learns from each wave how long a run is, so the first ones are small.
            let (count, longest) = ((runs - done).min(self.count().clamp(1, WAVE)), self.longest);
            let start = |index: usize| {
                let strategy = match (draw, done + index) {
                    (Draw::Random, run) => Strategy::Random(Walk::new(seed, run)),
                    (Draw::Within(bound), run) => {
                        Strategy::Random(Walk::within(bound, seed, run, longest))
                    }
                    (Draw::Pct, run) => Strategy::Pct(Pct::new(seed, run, longest)),
                    (Draw::Both, run) if run % 2 == 0 => {
                        Strategy::Pct(Pct::new(seed, run / 2, longest))
                    }
                    (Draw::Both, run) => Strategy::Random(Walk::new(seed, run / 2)),
                };
                settings.world(settings.rules, Chooser::default(), strategy)
            };
            done += self.many(count, &start, &|_, _| true, Self::simplest)?.len();
        }
        let how = match draw {
            Draw::Random | Draw::Within(_) => "at random",
            Draw::Pct => "by PCT",
            Draw::Both => "at random and by PCT",
        };
        Ok(Report { sample: Some((runs, how)), ..Report::default() })
    }

    /// The failure of `run`, or the same failure in a run with fewer preemptions.
    fn simplest(&mut self, run: &World) -> Failure {
        let failure = Failure::of(run).expect("the run has failed");
        let keeps_all = failure.kind() == FailureKind::Deadlock;
        let trace = &run.trace[..run.verdict.as_ref().map_or(0, |verdict| verdict.steps)];
        if matches!(failure.kind(), FailureKind::Spin | FailureKind::Stuck)
            || trace.len() > LONGEST_TO_SIMPLIFY
        {
            return failure;
        }
        *self.progress.failure.lock().unwrap() = Some(failure.clone());
        let guide = Strategy::Guided(Guide::new(trace, &run.answers, keeps_all));
        let tidy =
            self.execute(self.settings.world(self.settings.rules, Chooser::default(), guide));
        let is_simpler = run.rules.fine_steps || tidy.preemptions <= run.preemptions;
        let is_better = |it: &Failure| is_simpler && it.message() == failure.message();
        Failure::of(&tidy).filter(is_better).unwrap_or(failure)
    }

    pub fn replay(&mut self, text: &str) -> Result<Report, Failure> {
        if self.follow(&parse(text)?)?.fitted() {
            return Ok(Report::default());
        }
        let message = format!("the schedule {text:?} does not fit: has the code changed since?");
        Err(Failure::new(FailureKind::Unrepeatable, message))
    }

    /// The variable reaches every exploration in the process, so a misfit is no failure here.
    pub fn try_environment(&mut self) -> Result<(), Failure> {
        let text = std::env::var(REPLAY_VARIABLE).unwrap_or_default();
        if !text.trim().is_empty() {
            let schedule = parse(&text)?;
            let chosen = |rules| Rules { fine_steps: false, whole_wakers: false, ..rules };
            if chosen(schedule.rules) == chosen(self.settings.rules) {
                self.settings.max_schedules = self.settings.max_schedules.saturating_add(1);
                self.follow(&schedule)?;
            }
        }
        Ok(())
    }

    fn follow(&mut self, schedule: &Schedule) -> Result<Chooser, Failure> {
        let chooser = Chooser::following(&schedule.detours);
        let run = self.once(self.settings.world(schedule.rules, chooser, Strategy::Defaults))?;
        Failure::of(&run).map_or(Ok(run.chooser), Err)
    }

    /// Fails a pass that would mean nothing: the scenario does not repeat itself, or it never got
    /// to where the test says that it sometimes must.
    pub fn confirm_pass(&mut self) -> Result<(), Failure> {
        let world =
            self.settings.world(self.settings.rules, Chooser::default(), Strategy::Defaults);
        let first = self.execute(world);
        Failure::of(&first).map_or(Ok(()), Err)?;
        let second = self.repeat(&first);
        let steps = |run: &World| Vec::from_iter(run.trace.iter().map(|it| (it.thread, it.place)));
        if second.verdict.is_some() || steps(&first) != steps(&second) {
            return Err(unrepeatable());
        }
        let Some((label, _)) = self.sometimes.iter().find(|(_, is_so)| !is_so) else {
            return Ok(());
        };
        let message = format!("never reached: sometimes({label:?}) was false in every schedule");
        Err(Failure::new(FailureKind::Unreached, message))
    }
}

fn unrepeatable() -> Failure {
    Failure::new(
        FailureKind::Unrepeatable,
        "the scenario took different steps under the same schedule: look for a HashMap's order, \
         the real clock, a static, or a thread-local (which needs Explorer::fresh_threads)",
    )
}

fn parse(text: &str) -> Result<Schedule, Failure> {
    Schedule::parse(text).ok_or_else(|| {
        let message = format!("cannot replay {text:?}: a schedule looks like \"v1tes-4.1-9.2\"");
        Failure::new(FailureKind::Unrepeatable, message)
    })
}
