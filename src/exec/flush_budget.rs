//! Hands the rest of a long flush to an executor (chapter 3).
//!
//! Invariant: the rest runs exactly once, whether the executor runs it later, runs it on the spot,
//! drops it or panics.

use std::cell::Cell;

use super::Job;
use crate::PanicHook;

/// A turn that lasts until the queue is empty.
pub(super) const UNLIMITED: u64 = u64::MAX;

thread_local! {
    /// Whether this thread is inside a call to an executor.
    static HANDING_OFF: Cell<bool> = const { Cell::new(false) };
}

/// How many jobs one turn may run, and who takes the next turn.
pub(super) struct FlushBudget {
    jobs: u64,
    executor: Box<dyn Fn(Job) + Send + Sync>,
}

impl FlushBudget {
    pub(super) fn new(jobs: usize, executor: impl Fn(Job) + Send + Sync + 'static) -> Self {
        // A turn of no jobs would be handed on for ever.
        Self { jobs: jobs.max(1) as u64, executor: Box::new(executor) }
    }

    pub(super) fn unlimited() -> Self {
        Self { jobs: UNLIMITED, executor: Box::new(drop) }
    }

    /// The number of jobs in one turn.
    pub(super) fn jobs(&self) -> u64 {
        self.jobs
    }

    /// Gives `turn` to the executor. It is called with the number of jobs that it may run.
    pub(super) fn hand_off(&self, hook: &PanicHook, turn: impl FnOnce(u64) + Send + 'static) {
        let (rest, jobs) = (Rest(Some(turn)), self.jobs);
        // A turn that is run on the spot has to finish the queue. If it were handed off again,
        // the calls would nest until the stack overflowed.
        let job = Box::new(move || rest.run(if HANDING_OFF.get() { UNLIMITED } else { jobs }));
        let outer = HANDING_OFF.replace(true);
        hook.catch(|| (self.executor)(job));
        HANDING_OFF.set(outer);
    }
}

/// The rest of a flush. It holds the queue's state, so losing it would strand every later job.
struct Rest<F: FnOnce(u64)>(Option<F>);

impl<F: FnOnce(u64)> Rest<F> {
    fn run(mut self, jobs: u64) {
        if let Some(turn) = self.0.take() {
            turn(jobs);
        }
    }
}

impl<F: FnOnce(u64)> Drop for Rest<F> {
    fn drop(&mut self) {
        if let Some(turn) = self.0.take() {
            turn(UNLIMITED);
        }
    }
}
