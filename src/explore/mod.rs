//! Runs a closure under every interleaving of its threads (chapter 2).
//!
//! Write the scenario with this module's [`Mutex`], [`Condvar`], [`RwLock`], [`Arc`], [`OnceLock`],
//! [`atomic`], [`cell`], [`mpsc`], [`thread`], [`hint`] and [`Instant`] in place of `std`'s.
//! They have the same signatures, and outside an
//! exploration they do the same. Inside one, a single thread runs at a time, and the explorer
//! chooses who goes next before each operation. It finds panics, deadlocks, lost wake-ups, endless
//! spins, stale loads and data races, and shows the steps that led there. The engine's own queues,
//! strands and timers are made of these types, so a scenario can use them as they are.
//!
//! ```
//! use std::sync::Arc;
//! use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};
//! use strandline::explore::{Explorer, thread};
//!
//! let failure = Explorer::new().run(|| {
//!     let count = Arc::new(AtomicU32::new(0));
//!     let theirs = Arc::clone(&count);
//!     let other = thread::spawn(move || theirs.store(theirs.load(SeqCst) + 1, SeqCst));
//!     count.store(count.load(SeqCst) + 1, SeqCst);
//!     other.join().unwrap();
//!     assert_eq!(count.load(SeqCst), 2, "an update was lost");
//! });
//! assert!(failure.unwrap_err().to_string().contains("an update was lost"));
//! ```
//!
//! # Limits
//!
//! - A load may see any store that its `Ordering` allows, except one that has yet to run (load
//!   buffering).
//! - The explorer sees only its own types: no sockets, files, or `std`'s locks, atomics and `Arc`
//!   counts. Mark a place where such a thing races with [`step`], or the search for every schedule
//!   will take the order of its uses not to matter.
//! - Nor does it see the order that those things give. A `Relaxed` load that is right only because
//!   one of `std`'s `Arc`s was dropped may be shown stale: use this module's [`Arc`].
//! - A thread from `std::thread::spawn` is not explored. One that uses a lock or an atomic which
//!   the scenario uses too fails the exploration, and so does another test that shares a `static`.
//! - The closure must take the same steps whenever it gets the same schedule. Build its state inside
//!   it, and keep `HashMap`'s order, the real clock and random numbers out of it. A long search
//!   runs it on several [cores](Explorer::cores) at once.
//! - Computing takes no time. The clock moves only to end a sleep, a timeout or a long spin, so two
//!   readings of it agree unless the scenario sleeps between them.
//! - A run ends when all its threads have, so a thread that is left waiting is a deadlock.
//! - The threads of a failed run stay parked until the process ends, and what they own is leaked.
//! - A destructor that panics during a failed run's panic aborts the process, as it does anywhere.
//! - The first exploration wraps the process's panic hook, to learn where explored threads panic.

// In reading order. First, the stand-ins for `std`, and all that they know of the rest:
mod hook;
mod identity;
mod trace;

mod arc;
pub mod atomic;
pub mod cell;
mod condvar;
pub mod mpsc;
mod mutex;
mod once_lock;
mod rw_lock;
pub mod thread;
mod time;

// Which schedule to try:
pub(crate) mod chooser;
mod dice;
mod footprint;
mod pct;
mod races;
mod reduction;
mod schedule;
mod search;
mod simplify;
mod strategy;

// What a schedule means:
mod memory;
mod objects;
mod pick;
mod questions;
mod recording;
mod seq_cst;
mod stray;
mod thread_state;
mod vector_clock;
mod world;

// How real threads follow it:
mod carrier;
mod explored;
mod lock_steps;
mod memory_steps;
mod panics;
mod scheduler;
mod thread_steps;
mod watchdog;

// How the outcome reads:
#[cfg(test)]
pub(crate) mod cost;
mod failure;
mod page;
mod report;
mod table;

// The ways to start runs:
pub(crate) mod directed;
mod explorer;
#[doc(hidden)]
pub mod level;
mod runner;
mod runs;

#[cfg(test)]
mod cell_tests;
#[cfg(test)]
mod classic_bugs_tests;
#[cfg(test)]
mod directed_tests;
#[cfg(test)]
mod explorer_tests;
#[cfg(test)]
mod failure_tests;
#[cfg(test)]
mod litmus_tests;
#[cfg(test)]
mod reduction_tests;
#[cfg(test)]
mod runs_tests;
#[cfg(test)]
mod stand_in_tests;

pub use arc::Arc;
pub use condvar::{Condvar, WaitTimeoutResult};
#[doc(hidden)]
pub use dice::Dice;
pub use explorer::{Explorer, check};
pub use failure::Failure;
pub use mutex::{Mutex, MutexGuard};
pub use once_lock::OnceLock;
pub use panics::{expect_panic, expect_panics};
pub use report::{Coverage, Report};
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use time::Instant;
pub use trace::FailureKind;

use footprint::{Footprint, Mode, Object};
use hook::hook;

/// Lets another thread run here. Outside an exploration it does nothing.
///
/// Put it between two accesses that the explorer cannot see. `label` names the step in the table.
///
/// ```
/// strandline::explore::check(|| strandline::explore::step("write the slot"));
/// ```
#[inline]
#[track_caller]
pub fn step(label: &'static str) {
    if let Some(hook) = hook() {
        hook.step(label);
    }
}

/// Fails an exploration or a simulation in which `condition` is false at every call with this
/// `label`, so that a test cannot pass by never getting to its point. Elsewhere it does nothing.
///
/// A call that no run reaches cannot complain, so put it where every run does.
///
/// ```
/// use strandline::explore::{self, Explorer, FailureKind, Mutex};
///
/// let failure = Explorer::new().run(|| {
///     explore::sometimes("the lock is taken", Mutex::new(()).try_lock().is_err());
/// });
/// assert_eq!(failure.unwrap_err().kind(), FailureKind::Unreached);
/// ```
#[inline]
pub fn sometimes(label: &'static str, condition: bool) {
    if let Some(hook) = hook() {
        hook.sometimes(label, condition);
    }
}

/// Sleeps until no other thread can run and none has a deadline left.
#[track_caller]
pub(crate) fn settle() {
    let me = explored::me();
    me.pause(me.lock(), thread_state::Wait::Quiet, Footprint::NOTHING);
}

/// A step that happens after every earlier one of its kind, and races with no other.
#[track_caller]
pub(crate) fn synchronize(label: &'static str) {
    let me = explored::me();
    me.step(label, Footprint::of(Object::Calls, Mode::Write)).with_memory(|memory, me| {
        memory.acquire(me, memory::Channel::Calls);
        memory.release(me, memory::Channel::Calls);
    });
}

/// Marks a waker's `wake` for as long as it lives. The caller may hold a lock that the explorer
/// cannot see, and another thread that ran meanwhile would then get stuck on it.
pub(crate) struct Waking(bool);

impl Waking {
    #[inline]
    pub fn begin() -> Self {
        Self(hook().is_some_and(|hook| !hook.set_in_waker(true)))
    }
}

impl Drop for Waking {
    #[inline]
    fn drop(&mut self) {
        if self.0 {
            hook().inspect(|hook| _ = hook.set_in_waker(false));
        }
    }
}

/// Called wherever a panic is caught, so that an explored thread cannot hide one.
pub(crate) fn panic_caught(payload: &(dyn std::any::Any + Send)) {
    hook().inspect(|hook| hook.panic_caught(payload));
}

/// Whether the calling thread is being explored.
#[inline]
pub(crate) fn is_exploring() -> bool {
    hook().is_some()
}

/// How many notifies this run has made so far. On real threads each may be a system call.
#[cfg(test)]
pub(crate) fn notifies() -> usize {
    let me = explored::me();
    me.lock().trace.iter().filter(|step| matches!(step.op, trace::Op::Notify { .. })).count()
}

/// Stands in for [`std::hint`].
pub mod hint {
    pub use std::hint::black_box;

    /// As [`std::hint::spin_loop`]. An explored thread gives way to the others.
    #[inline]
    #[track_caller]
    pub fn spin_loop() {
        match super::hook() {
            Some(hook) => hook.yield_now(),
            None => std::hint::spin_loop(),
        }
    }
}
