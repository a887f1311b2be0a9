// Exercise 5: Waiting for work to end (book/src/ch05_scope.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Count the jobs in flight
//   2. Wait for the last one
//   3. Cancel and reset
//
// Grade it:  cargo run -- check 5   (or `watch 5`)
// Stuck?     cargo run -- hint 5
//
// Revision: 2
// As handed out: d78614a08373ef84

//! Counts a group of jobs, so that they can be waited for or cancelled together (chapter 5).
//!
//! Invariant: the count in flight is the number of guards that exist. A job carries its guard,
//! and however the job ends (run, skipped, refused or panicking), the guard is dropped once.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::fmt;
use std::time::Duration;

use super::job::Runnable;
use super::keyed_dispatcher::Waiting;
use super::{JobsInFlight, KeyedDispatcher, SpawnError};
use crate::queue::Deadline;
use crate::sync::{Arc, Condvar, Mutex, MutexGuard};

/// A group of jobs on a [`KeyedDispatcher`], which can be waited for while the dispatcher runs on.
///
/// Clones are handles to the same scope. Dropping one neither waits nor cancels.
///
/// ```
/// use strandline::exec::{AsyncScope, KeyedDispatcher};
///
/// let pool = KeyedDispatcher::builder().start()?;
/// let saves = AsyncScope::new();
/// for player in 0..100 {
///     saves.spawn(&pool, player, move || println!("saved player {player}")).unwrap();
/// }
/// saves.wait();
/// assert_eq!((saves.in_flight(), saves.panics()), (0, 0));
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Default)]
pub struct AsyncScope {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Not atomics. A count that fell outside the lock could reach zero, and notify, between a
    /// waiter's look at it and its sleep.
    state: Mutex<State>,
    drained: Condvar,
}

#[derive(Default)]
struct State {
    in_flight: usize,
    panics: u64,
    cancelled: bool,
}

impl AsyncScope {
    /// A scope with no jobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Dispatches `job` as [`KeyedDispatcher::dispatch`] does. It is in flight until it has run or
    /// been skipped, and all that it captured has been dropped.
    ///
    /// # Errors
    ///
    /// [`SpawnError::Cancelled`] if the scope is cancelled, and otherwise [`SpawnError::Refused`]
    /// with the dispatcher's error. Either holds `job`, which is not in flight and is no panic.
    pub fn spawn<F>(
        &self,
        dispatcher: &KeyedDispatcher,
        key: u64,
        job: F,
    ) -> Result<(), SpawnError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        todo!("step 1: AsyncScope::spawn")
    }

    /// Waits until no job is in flight. A job must not wait for its own scope, which counts it.
    pub fn wait(&self) {
        self.wait_until(Deadline::NEVER).expect("only a deadline ends the wait early");
    }

    /// Like [`wait`](Self::wait), but for no longer than `timeout`, which may be any duration.
    ///
    /// # Errors
    ///
    /// If jobs are still in flight when the whole timeout has passed. They carry on.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<(), JobsInFlight> {
        self.wait_until(Deadline::after(timeout))
    }

    /// Refuses new jobs, and has the queued ones dropped unrun when their turn comes. Jobs that
    /// have started run on; a long one can ask [`is_cancelled`](Self::is_cancelled).
    pub fn cancel(&self) {
        todo!("step 3: AsyncScope::cancel")
    }

    /// Makes the scope as new: not cancelled, and with no panics counted.
    ///
    /// # Errors
    ///
    /// If jobs are in flight, since cancelled ones would come back to life. Nothing is changed.
    pub fn reset(&self) -> Result<(), JobsInFlight> {
        todo!("step 3: AsyncScope::reset")
    }

    /// Whether the scope is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.lock().cancelled
    }

    /// The number of jobs that are queued or running.
    pub fn in_flight(&self) -> usize {
        self.lock().in_flight
    }

    /// The number of jobs that have panicked. The dispatcher's hook gets their messages.
    pub fn panics(&self) -> u64 {
        self.lock().panics
    }

    /// Counts one more job in flight, unless the scope is cancelled.
    fn enter(&self) -> Option<JobGuard> {
        todo!("step 1: AsyncScope::enter")
    }

    /// Counts one job out, with its panic if any, and wakes those who wait if it was the last.
    fn leave(&self, panicked: bool) {
        todo!("step 1: AsyncScope::leave")
    }

    /// Waits until no job is in flight. At the deadline, fails with the number that still are.
    /// A scope that is found drained is a success, however late that is.
    ///
    /// A `Deadline` has `has_passed()`, and `wait(condvar, guard)`, which sleeps once.
    fn wait_until(&self, deadline: Deadline) -> Result<(), JobsInFlight> {
        todo!("step 2: AsyncScope::wait_until")
    }

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }
}

/// One job's place in the count.
struct JobGuard {
    scope: AsyncScope,
    /// Whether dropping the guard is to count a panic.
    panicked: bool,
}

impl Drop for JobGuard {
    fn drop(&mut self) {
        self.scope.leave(self.panicked);
    }
}

/// What a scope dispatches, with `dispatcher.submit(key, scoped_job, Waiting::Allowed)`. A refusal
/// brings it back in a `PushError<ScopedJob<F>>`, and `refused.map(|scoped| scoped.job)` makes of
/// that the `PushError<F>` that `SpawnError::Refused` holds.
struct ScopedJob<F> {
    job: F,
    guard: JobGuard,
}

impl<F: FnOnce() + Send + 'static> Runnable for ScopedJob<F> {
    /// Runs the job, or drops it if the scope is cancelled, and only then gives up the guard.
    ///
    /// A panic is counted by the scope, and unwinds on to the dispatcher, which reports it.
    fn run(self: Box<Self>) {
        todo!("step 1: ScopedJob::run")
    }
}

impl fmt::Debug for AsyncScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncScope").finish_non_exhaustive()
    }
}
