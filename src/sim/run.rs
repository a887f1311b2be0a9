//! One run of a scenario, from its first thread to its last (chapter 20).
//!
//! The first thread fires the kernel's timers, restarts hosts, and judges the run. Then the explorer
//! unwinds the other threads, those of crashed hosts too, so that none piles up.
//!
//! Invariant: the record is taken before the unwinding, so nothing that a destructor does is in it.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{mem, thread};

use super::Fault;
use super::entry::{Entry, mix};
use super::host;
use super::kernel::state::Program;
use super::kernel::system::System;
use super::plan::{Answers, Plan};
use crate::explore::chooser::Decision;
use crate::explore::directed;
use crate::vec_map::VecMap;

/// The record of a run.
#[derive(Clone, Default)]
pub(super) struct Run {
    pub failure: Option<String>,
    /// Replays it.
    pub plan: Plan,
    /// Where one more fault or preemption could follow those of the plan.
    pub open_questions: Vec<Decision>,
    pub hosts: Vec<String>,
    pub log: Vec<Entry>,
    /// What the threads that were blocked at the time limit waited for.
    pub waits: Vec<Entry>,
    pub time: Duration,
    /// A hash of its decisions and of all that happened.
    pub digest: u64,
    /// A hash of the questions that it asked.
    pub history: u64,
    /// Whether each label of `sometimes` held.
    pub marks: VecMap<&'static str, bool>,
}

/// A scenario, the faults that may strike it, and its limits.
pub(super) struct Runner {
    pub scenario: Program,
    pub faults: Vec<Fault>,
    pub time_limit: Duration,
    pub max_steps: usize,
}

/// Puts runs that end in any order back into that of their numbers.
#[derive(Default)]
struct InOrder {
    /// The number of the run that is due.
    next: usize,
    early: VecMap<usize, Run>,
    failed: Option<Run>,
}

impl InOrder {
    /// Takes one run, and gives `observe` those that are now due, up to the first that fails.
    fn add(&mut self, number: usize, run: Run, observe: &mut dyn FnMut(Run)) {
        self.early.insert(number, run);
        while self.failed.is_none()
            && let Some(run) = self.early.remove(&self.next)
        {
            self.failed = run.failure.is_some().then(|| run.clone());
            self.next += 1;
            observe(run);
        }
    }
}

impl Runner {
    /// Makes a run for each of `all_answers`, on every core, up to the first that fails. It gives them to
    /// `observe` in their order, so the number of cores makes no difference.
    pub fn first_failure(
        &self,
        all_answers: impl Iterator<Item = Answers> + Send,
        observe: impl FnMut(Run) + Send,
    ) -> Option<Run> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = cores.min(all_answers.size_hint().0);
        let all_answers = Mutex::new(Some(all_answers.enumerate()));
        let results = Mutex::new((InOrder::default(), observe));
        let work = || {
            let next = || all_answers.lock().unwrap().as_mut()?.next();
            while let Some((number, answers)) = next() {
                let run = self.run(answers);
                // After a failure, no more runs are begun.
                all_answers.lock().unwrap().take_if(|_| run.failure.is_some());
                let (in_order, observe) = &mut *results.lock().unwrap();
                in_order.add(number, run, observe);
            }
        };
        thread::scope(|scope| {
            (1..workers).for_each(|_| drop(scope.spawn(work)));
            work();
        });
        let (in_order, _) = results.into_inner().unwrap();
        in_order.failed
    }

    pub fn run(&self, answers: Answers) -> Run {
        self.run_on(System::new(answers, None))
    }

    /// Makes the run that `plan` describes.
    pub fn follow(&self, plan: &Plan) -> Run {
        self.run(Answers::following(plan, &self.faults))
    }

    /// Makes `run` again, for its story.
    pub fn tell(&self, run: &Run) -> Run {
        self.run_on(System::new(Answers::following(&run.plan, &self.faults), Some(run.log.len())))
    }

    fn run_on(&self, system: Arc<System>) -> Run {
        let record = Arc::new(Mutex::new(None));
        let first_thread = {
            let (system, record) = (Arc::clone(&system), Arc::clone(&record));
            let (scenario, time_limit) = (Arc::clone(&self.scenario), self.time_limit);
            move || {
                host::client("test", move || scenario());
                supervise(&system, time_limit);
                directed::end();
                let mut run = take_record(&system);
                run.time = directed::now();
                if run.time < time_limit {
                    run.waits.clear();
                }
                *record.lock().unwrap() = Some(run);
                let programs = system.enter().shut_down();
                drop(programs);
            }
        };
        let verdict = directed::run(system.clone(), self.max_steps, first_thread);
        // If a thread is stuck where the explorer cannot see it, the first thread never ran again.
        let run = record.lock().unwrap().take().unwrap_or_else(|| take_record(&system));
        Run { failure: verdict.map(|verdict| verdict.message), ..run }
    }
}

/// Returns when the clients have finished or the run has failed.
fn supervise(system: &System, time_limit: Duration) {
    while !directed::has_failed() {
        let mut kernel = system.enter();
        let next_timer = kernel.fire_timers();
        if kernel.hosts.iter().all(|host| host.program.is_some() || host.process.is_none()) {
            return;
        }
        let to_start = kernel.to_start.pop();
        drop(kernel);
        match to_start {
            Some(host) => host::start(host, None),
            None if directed::now() >= time_limit => directed::fail(format!(
                "the run has not ended after {time_limit:?} of virtual time (the limit is \
                 Simulation::time_limit)"
            )),
            None => directed::wait(Some(next_timer.map_or(time_limit, |at| at.min(time_limit)))),
        }
    }
}

fn take_record(system: &System) -> Run {
    let mut kernel = system.kernel();
    let answers = system.answers();
    let plan = Plan(answers.chooser.taken.clone());
    for (row, preemption) in mem::take(&mut kernel.preemptions).into_iter().rev() {
        kernel.log.insert(row, preemption);
    }
    Run {
        failure: None,
        digest: mix(kernel.digest, plan.to_string().as_bytes()),
        history: answers.chooser.decisions.last().map_or(0, |last| last.history),
        plan,
        open_questions: answers.open_questions().into(),
        marks: mem::take(&mut kernel.marks),
        hosts: kernel.hosts.iter().map(|host| host.name.clone()).collect(),
        time: kernel.log.last().map_or(Duration::ZERO, |entry| entry.time),
        log: mem::take(&mut kernel.log),
        waits: kernel.waits.values().cloned().collect(),
    }
}
