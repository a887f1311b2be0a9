//! Runs one schedule and judges it, or many on every core.
//!
//! Invariant: the verdict is the one that running them one by one would give. Trouble that a run
//! meets beside others is believed only if it comes back when that run is made alone.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{panic, thread};

use super::carrier::Driver;
use super::chooser::Chooser;
use super::explored::Model;
use super::failure::Failure;
use super::hook::HOOK;
use super::memory::Memory;
use super::panics;
use super::schedule::Rules;
use super::strategy::Strategy;
use super::trace::{FailureKind, short};
use super::watchdog::{PATIENCE, Watchdog};
use super::world::World;
use crate::vec_map::VecMap;

/// How many more times a schedule must show a stray thread before that is reported.
const CONFIRMATIONS: usize = 2;

/// A search that has taken fewer steps than this, or runs that are fewer than that, would gain less
/// from another core than it costs to start its threads.
const STEPS_ON_ONE_CORE: usize = 50_000;
const RUNS_PER_CORE: usize = 32;

pub(super) type Scenario = Arc<dyn Fn() + Send + Sync>;

/// [`Explorer`](super::Explorer) has a method for each, which says what it means.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub rules: Rules,
    pub preemptions: Option<usize>,
    pub max_schedules: usize,
    pub max_steps: usize,
    pub weak_memory: bool,
    pub fresh_threads: bool,
    pub patience: Duration,
    pub cores: Option<usize>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: Rules {
                timeouts: true,
                early_timeouts: true,
                spurious_wakeups: true,
                ..Rules::default()
            },
            preemptions: None,
            max_schedules: 20_000,
            max_steps: 10_000,
            weak_memory: true,
            fresh_threads: false,
            patience: PATIENCE,
            cores: None,
        }
    }
}

impl Settings {
    /// The start of a run.
    pub fn world(&self, rules: Rules, chooser: Chooser, strategy: Strategy) -> World {
        let mut world = World::new(rules, chooser, strategy, self.max_steps);
        world.memory = self.weak_memory.then(Memory::default);
        world
    }
}

/// What the caller needs if it has to give up on a run that is stuck.
#[derive(Default)]
pub(super) struct Progress {
    /// How many schedules have been judged.
    pub count: AtomicUsize,
    /// A failure that is being confirmed or simplified. It may have left a `static` locked.
    pub failure: Mutex<Option<Failure>>,
}

pub(super) struct Runner {
    pub settings: Settings,
    scenario: Scenario,
    driver: Driver,
    pub progress: Arc<Progress>,
    steps: usize,
    /// The most decisions that a run has made.
    pub longest: usize,
    /// Whether the condition of each `sometimes` has held.
    pub sometimes: VecMap<&'static str, bool>,
}

/// Lets the stand-ins and the panic hook find the explorer.
pub(super) fn install() {
    HOOK.get_or_init(|| {
        panics::install_hook();
        &Model
    });
}

impl Runner {
    pub fn new(
        settings: Settings,
        scenario: Scenario,
        watchdog: Arc<Watchdog>,
        progress: Arc<Progress>,
    ) -> Self {
        let driver = Driver::new(watchdog, settings.fresh_threads);
        Self {
            settings,
            scenario,
            driver,
            progress,
            steps: 0,
            longest: 0,
            sometimes: VecMap::new(),
        }
    }

    pub fn count(&self) -> usize {
        self.progress.count.load(Relaxed)
    }

    /// Makes a run that is neither counted nor judged.
    pub fn execute(&mut self, world: World) -> World {
        let scenario = Arc::clone(&self.scenario);
        self.driver.run(world, Box::new(move || panics::catch_main(&*scenario)))
    }

    /// Makes `run` once more, in the same way.
    pub fn repeat(&mut self, run: &World) -> World {
        let chooser = Chooser::following(&run.chooser.taken);
        self.execute(self.settings.world(run.rules, chooser, Strategy::Defaults))
    }

    /// Makes a run and counts it. Its own failure, if it has one, is left to the caller.
    pub fn once(&mut self, world: World) -> Result<World, Failure> {
        let run = self.execute(world);
        self.note(Summary::of(&run));
        if let Some(place) = run.objects.stray()
            && (0..CONFIRMATIONS).all(|_| self.repeat(&run).objects.stray().is_some())
        {
            let message = format!(
                "stray thread: a thread that is not explored uses the lock or atomic that the \
                 scenario uses at {}, so a pass would mean nothing: start it with \
                 explore::thread::spawn, not with std's",
                short(place)
            );
            return Err(Failure::new(FailureKind::StrayThread, message));
        }
        Ok(run)
    }

    fn note(&mut self, summary: Summary) {
        self.progress.count.fetch_add(1, Relaxed);
        (self.steps, self.longest) =
            (self.steps + summary.steps, self.longest.max(summary.decisions));
        for (label, is_so) in summary.sometimes {
            *self.sometimes.or_default(label) |= is_so;
        }
    }

    /// Makes the runs `start(0)` to `start(count - 1)`, and returns their choosers. One that fails,
    /// or that `is_sound` objects to, is the last, and `judge` says what is wrong with it.
    pub fn many(
        &mut self,
        count: usize,
        start: &(dyn Fn(usize) -> World + Sync),
        is_sound: &(dyn Fn(usize, &Chooser) -> bool + Sync),
        judge: fn(&mut Self, &World) -> Failure,
    ) -> Result<Vec<Chooser>, Failure> {
        let (mut choosers, mut was_troubled) = (Vec::new(), false);
        for passed in self.side_by_side(count, start, is_sound) {
            was_troubled = passed.is_none();
            let Some((summary, chooser)) = passed else { break };
            self.note(summary);
            choosers.push(chooser);
        }
        for index in choosers.len()..count {
            let run = self.once(start(index))?;
            if run.verdict.is_some() || !is_sound(index, &run.chooser) {
                return Err(judge(self, &run));
            } else if std::mem::take(&mut was_troubled) {
                // The runs must share something, such as a `static` or a file.
                self.settings.cores = Some(1);
                *self.progress.failure.lock().unwrap() = None;
            }
            choosers.push(run.chooser);
        }
        Ok(choosers)
    }

    /// What each run came to, at least up to the first that met trouble, which is `None`. The list
    /// is empty if more cores are not worth it.
    fn side_by_side(
        &mut self,
        count: usize,
        start: &(dyn Fn(usize) -> World + Sync),
        is_sound: &(dyn Fn(usize, &Chooser) -> bool + Sync),
    ) -> Vec<Option<(Summary, Chooser)>> {
        if self.steps < STEPS_ON_ONE_CORE {
            return Vec::new();
        }
        let all = || thread::available_parallelism().map_or(1, usize::from);
        let cores = (*self.settings.cores.get_or_insert_with(all)).min(count / RUNS_PER_CORE);
        if cores < 2 {
            return Vec::new();
        }
        // Relaxed: each number is taken once, and the results come back through a join.
        let next = AtomicUsize::new(0);
        let work = |runner: &mut Self| {
            let mut done = Vec::new();
            while let Some(index) = Some(next.fetch_add(1, Relaxed)).filter(|&index| index < count)
            {
                let run = runner.execute(start(index));
                if run.verdict.is_none()
                    && run.objects.stray().is_none()
                    && is_sound(index, &run.chooser)
                {
                    done.push((index, Some((Summary::of(&run), run.chooser))));
                } else {
                    next.store(count, Relaxed);
                    *runner.progress.failure.lock().unwrap() = Failure::of(&run);
                    done.push((index, None));
                }
            }
            done
        };
        let (settings, scenario, progress) =
            (self.settings, self.scenario.clone(), self.progress.clone());
        let watchdog = self.driver.watchdog.clone();
        let help =
            || work(&mut Self::new(settings, scenario.clone(), watchdog.clone(), progress.clone()));
        let mut done = thread::scope(|scope| {
            let helpers: Vec<_> = (1..cores).map(|_| scope.spawn(help)).collect();
            let mut done = work(self);
            for helper in helpers {
                done.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
            }
            done
        });
        done.sort_unstable_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, passed)| passed).collect()
    }
}

/// What is kept of a run that passed.
struct Summary {
    steps: usize,
    decisions: usize,
    sometimes: VecMap<&'static str, bool>,
}

impl Summary {
    fn of(run: &World) -> Self {
        Self {
            steps: run.steps,
            decisions: run.chooser.decisions.len(),
            sometimes: run.sometimes.clone(),
        }
    }
}
