//! The model of one run: who waits for what, who holds which lock, and what time it is.
//!
//! This is plain data. No thread blocks here; the scheduler makes real threads follow it.
//!
//! Invariant: a thread can run only if the operation that it paused before can go ahead at once.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::chooser::Chooser;
use super::footprint::{CLOCK, Event, Footprint};
use super::hook::Director;
use super::memory::{Channel, Memory};
use super::objects::Objects;
use super::schedule::Rules;
use super::simplify::Answer;
use super::strategy::Strategy;
use super::thread_state::{Claim, ThreadState, Wait};
use super::trace::{FailureKind, Op, Place, Step};
use crate::vec_map::VecMap;

/// How many steps the threads of a directed run get in which to end, once it is judged.
const STEPS_TO_END: usize = 200_000;

#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub claim: Claim,
    pub thread: usize,
    pub since: Place,
}

/// A thread that could not run when its run failed.
#[derive(Clone, Copy)]
pub(super) struct Blocked {
    pub thread: usize,
    pub place: Place,
    pub(super) wait: Wait,
}

/// A run's failure, and how things stood at that moment.
#[derive(Clone)]
pub(crate) struct Verdict {
    pub kind: FailureKind,
    pub message: String,
    pub(super) blocked: Vec<Blocked>,
    pub(super) holds: Vec<Hold>,
    /// The length of the trace.
    pub(super) steps: usize,
}

/// What is kept of a run that is to be shown a step at a time.
#[derive(Default)]
pub(super) struct Recording {
    pub watches: Vec<Watch>,
    /// One for each time that a thread was to be picked, and one for the end.
    pub stops: Vec<Stop>,
}

/// An object with a name, and its value when that could last be read.
pub(super) struct Watch {
    pub name: &'static str,
    pub object: usize,
    pub read: Box<dyn Fn() -> Option<String> + Send>,
    pub value: String,
}

/// How things stood after so many `steps` and `decisions`.
pub(super) struct Stop {
    pub steps: usize,
    pub decisions: usize,
    pub threads: Vec<(Wait, Place)>,
    pub holds: Vec<Hold>,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Running,
    /// A directed run is judged, and its threads are being made to end.
    Ending,
    /// It is nobody's turn ever again.
    Halted,
}

pub(super) struct World {
    pub rules: Rules,
    pub chooser: Chooser,
    pub strategy: Strategy,
    /// The answers to the questions that are not about who runs.
    pub answers: Vec<Answer>,
    pub preemptions: usize,
    /// Kept only if the steps are fine.
    pub events: Vec<Event>,
    /// A thread that goes on without a choice, as soon as the one that it has spawned pauses.
    pub resume: Option<usize>,
    /// How often a thread has given way, or a deadline has passed early.
    pub retries: usize,
    pub sometimes: VecMap<&'static str, bool>,
    /// Whether a thread has panicked while it was unwinding.
    pub may_abort: bool,
    /// A directed run keeps no trace, and ends with its main thread.
    pub director: Option<Arc<dyn Director>>,
    /// `None` if every load sees the newest store.
    pub memory: Option<Memory>,
    pub objects: Objects,
    pub threads: Vec<ThreadState>,
    pub running: usize,
    pub holds: Vec<Hold>,
    /// The groups whose threads may not run.
    pub suspended: Vec<usize>,
    /// The threads outside those groups, less some that have finished. A simulation has many dead.
    pub live: Vec<usize>,
    pub trace: Vec<Step>,
    pub recording: Option<Recording>,
    /// Virtual time since the run began.
    pub clock: Duration,
    pub expected_panics: Vec<String>,
    pub phase: Phase,
    pub verdict: Option<Verdict>,
    pub steps: usize,
    max_steps: usize,
    /// How often a thread was picked while all that could run had yielded.
    pub spins: usize,
    /// When the spinners of a directed run began to move the clock.
    pub spinning_since: Duration,
    /// The step at which a thread was last cancelled.
    pub cancelled_at: usize,
    /// Scratch space for `pick`.
    pub options: Vec<usize>,
}

impl World {
    pub fn new(rules: Rules, chooser: Chooser, strategy: Strategy, max_steps: usize) -> Self {
        Self {
            rules,
            chooser,
            strategy,
            answers: Vec::new(),
            preemptions: 0,
            events: Vec::new(),
            resume: None,
            retries: 0,
            sometimes: VecMap::new(),
            may_abort: false,
            director: None,
            memory: None,
            objects: Objects::new(),
            threads: Vec::new(),
            running: 0,
            holds: Vec::new(),
            suspended: Vec::new(),
            live: Vec::new(),
            trace: Vec::new(),
            recording: None,
            clock: Duration::ZERO,
            expected_panics: Vec::new(),
            phase: Phase::Running,
            verdict: None,
            steps: 0,
            max_steps,
            spins: 0,
            spinning_since: Duration::ZERO,
            cancelled_at: 0,
            options: Vec::new(),
        }
    }

    pub fn add_thread(&mut self, name: Option<String>, place: Place) {
        self.with_memory(Memory::add_thread);
        let group = self.threads.get(self.running).map_or(0, |parent| parent.group);
        self.threads.push(ThreadState::new(name, group, place, self.events.len().checked_sub(1)));
        self.list_live();
    }

    pub fn list_live(&mut self) {
        let mut live = std::mem::take(&mut self.live);
        let is_live =
            |&it: &usize| self.threads[it].wait != Wait::Finished && !self.is_suspended(it);
        live.clear();
        live.extend((0..self.threads.len()).filter(is_live));
        self.live = live;
    }

    /// The running thread.
    pub fn me(&mut self) -> &mut ThreadState {
        &mut self.threads[self.running]
    }

    pub fn name(&self, thread: usize) -> String {
        let name = self.threads[thread].name.as_ref();
        name.map_or_else(|| format!("thread {thread}"), |name| name.escape_debug().to_string())
    }

    pub fn is_under_way(&self, thread: usize) -> bool {
        !self.threads[thread].starting && self.threads[thread].wait != Wait::Finished
    }

    /// Whether some thread was stopped inside a waker, which another rule would have prevented.
    pub fn has_interrupted_waker(&self) -> bool {
        let is_interrupted = |t: usize| t != self.running && self.threads[t].is_in_waker;
        !self.rules.whole_wakers && (0..self.threads.len()).any(is_interrupted)
    }

    /// The number in this run of the object at `address`.
    #[track_caller]
    pub fn number(&mut self, address: usize) -> usize {
        // A directed run shows no numbers, and only compares them.
        if self.director.is_some() {
            address
        } else {
            self.objects.number(address, Location::caller())
        }
    }

    /// The place of the current step among the fine ones.
    pub fn event(&self) -> usize {
        self.events.len().saturating_sub(1)
    }

    /// Notes that `thread`, which may be the clock, begins a fine step.
    pub fn begin_event(&mut self, thread: usize) {
        if !self.rules.fine_steps {
            return;
        }
        let (mut footprint, mut causes) = (Footprint::EVERYTHING, [None; 2]);
        if thread != CLOCK {
            let state = &mut self.threads[thread];
            footprint = std::mem::take(&mut state.next);
            causes = std::mem::replace(&mut state.causes, [Some(self.events.len()), None]);
            if let Wait::Join(other) = state.wait {
                causes[1] = self.threads[other].causes[0];
            }
        }
        self.events.push(Event { thread, footprint, causes, source: None });
    }

    /// Tells the model of weak memory, if there is one, what the running thread did.
    pub fn with_memory(&mut self, change: impl FnOnce(&mut Memory, usize)) {
        if let Some(memory) = &mut self.memory {
            change(memory, self.running);
        }
    }

    /// Records what the running thread did at the place where it last paused.
    pub fn log(&mut self, op: Op) {
        let place = Some(self.me().place);
        self.record(Step { thread: self.running, op, place });
    }

    /// Records something about the running thread that has no place in its code.
    pub fn note(&mut self, op: Op) {
        self.record(Step { thread: self.running, op, place: None });
    }

    fn record(&mut self, step: Step) {
        if self.director.is_none() {
            self.threads[step.thread].operations += usize::from(step.op.is_own());
            self.trace.push(step);
        }
    }

    /// Ends the run. Only the first failure counts: the others follow from it.
    pub fn fail(&mut self, kind: FailureKind, message: String) {
        let is_first = self.phase == Phase::Running;
        if is_first {
            let blocked =
                self.threads.iter().enumerate().filter(|&(thread, state)| {
                    state.wait != Wait::Finished && !self.can_run(thread)
                });
            let blocked =
                blocked.map(|(thread, t)| Blocked { thread, place: t.place, wait: t.wait });
            let (blocked, holds, steps) = (blocked.collect(), self.holds.clone(), self.trace.len());
            self.verdict = Some(Verdict { kind, message, blocked, holds, steps });
            self.record_stop();
        }
        match kind {
            _ if self.director.is_none() => self.phase = Phase::Halted,
            FailureKind::Stuck => self.phase = Phase::Halted,
            FailureKind::Spin if !is_first => self.phase = Phase::Halted,
            _ => self.end(),
        }
    }

    /// Begins the end of a directed run, of which its main thread hears first.
    pub fn end(&mut self) {
        if self.phase == Phase::Running {
            self.phase = Phase::Ending;
            self.strategy = Strategy::Defaults;
            self.max_steps = self.steps + STEPS_TO_END;
            self.suspended.clear();
            self.list_live();
            if self.threads[0].wait == Wait::Wake {
                self.wake(0);
            }
        }
    }

    pub fn count_step(&mut self) {
        self.steps += 1;
        if self.steps > self.max_steps {
            let message = format!(
                "endless loop: still running after {} steps (the limit is Explorer::max_steps)",
                self.max_steps
            );
            self.fail(FailureKind::Spin, message);
        }
    }

    pub fn can_run(&self, thread: usize) -> bool {
        let is_ready = match self.threads[thread].wait {
            Wait::Nothing | Wait::Others => true,
            Wait::Lock(claim) => self.is_free(claim),
            Wait::Join(other) => matches!(self.threads[other].wait, Wait::Finished),
            Wait::Notify { .. }
            | Wait::Unpark
            | Wait::Clock
            | Wait::Wake
            | Wait::Quiet
            | Wait::Finished => false,
        };
        is_ready && !self.is_suspended(thread)
    }

    fn is_suspended(&self, thread: usize) -> bool {
        !self.suspended.is_empty() && self.suspended.contains(&self.threads[thread].group)
    }

    pub fn is_free(&self, claim: Claim) -> bool {
        let blocks = |held: Claim| held.lock == claim.lock && !(held.shared && claim.shared);
        let writing = Wait::Lock(Claim { shared: false, ..claim });
        let is_held_back =
            claim.shared && self.threads.iter().any(|it| it.is_queued && it.wait == writing);
        !is_held_back && !self.holds.iter().any(|hold| blocks(hold.claim))
    }

    pub fn acquire(&mut self, claim: Claim) {
        self.me().is_queued = false;
        let since = self.me().place;
        self.holds.push(Hold { claim, thread: self.running, since });
        self.with_memory(|memory, me| {
            // One reader is not ordered after another.
            memory.acquire(me, Channel::Lock { lock: claim.lock, shared: false });
            if !claim.shared {
                memory.acquire(me, Channel::Lock { lock: claim.lock, shared: true });
            }
        });
    }

    pub fn release(&mut self, claim: Claim) {
        let mine = |hold: &Hold| hold.claim == claim && hold.thread == self.running;
        if let Some(index) = self.holds.iter().rposition(mine) {
            self.holds.remove(index);
        }
        let Claim { lock, shared } = claim;
        self.with_memory(|memory, me| memory.release(me, Channel::Lock { lock, shared }));
    }

    pub fn wake(&mut self, thread: usize) {
        let thread = &mut self.threads[thread];
        (thread.deadline, thread.causes[1]) = (None, self.events.len().checked_sub(1));
        thread.wait = match thread.wait {
            Wait::Notify { then, .. } => Wait::Lock(then),
            _ => Wait::Nothing,
        };
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.threads.iter().filter_map(|thread| thread.deadline).min()
    }

    pub fn advance_clock(&mut self, to: Duration) {
        self.clock = to;
        for thread in 0..self.threads.len() {
            let state = &mut self.threads[thread];
            if state.deadline.is_some_and(|deadline| deadline <= to) {
                state.timed_out = true;
                let place = Some(state.place);
                self.record(Step { thread, op: Op::Clock(to), place });
                self.wake(thread);
            }
        }
    }
}
