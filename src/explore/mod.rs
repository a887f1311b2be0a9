//! Runs a closure under every interleaving of its threads (chapter 2).
//!
//! Write the scenario with this module's [`Mutex`], [`Condvar`], [`RwLock`], [`atomic`], [`thread`],
//! [`hint`] and [`Instant`] in place of `std`'s. They have the same signatures, and outside an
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
//!   buffering). `SeqCst` operations are ordered as they ran, and `compare_exchange_weak` never
//!   fails spuriously.
//! - The explorer sees only its own types: no sockets, files, `Arc` counts or `std` locks. Mark a
//!   place where such a thing races with [`step`]. A critical section with no operation in it is
//!   never interrupted, so it needs a [`step`] too if a `try_lock` is to fail against it.
//! - Nor does it see the order that those things give. A `Relaxed` load that is right only because
//!   an `Arc` was dropped may be shown stale: use `get_mut`, or [`Explorer::weak_memory`].
//! - A thread from `std::thread::spawn` is not explored. One that uses a lock or an atomic which
//!   the scenario uses too fails the exploration, and so does another test that shares a `static`.
//! - A waiting writer does not hold back the readers of a [`RwLock`], as it does on some systems.
//! - The closure must take the same steps whenever it gets the same schedule. Build its state inside
//!   it, and keep `HashMap`'s order, the real clock and random numbers out of it.
//! - A run ends when all its threads have, so a thread that is left waiting is a deadlock.
//! - The threads of a failed run stay parked until the process ends, and what they own is leaked.
//! - A destructor that panics during a failed run's panic aborts the process, as it does anywhere.
//! - The first exploration wraps the process's panic hook, to learn where explored threads panic.

// In reading order, each using only those above it. First, which schedule to try:
mod schedule;

mod dice;

mod pct;

mod chooser;

mod search;

// What a schedule means:
mod trace;

mod vector_clock;

mod memory;

mod stray;

mod objects;

mod world;

mod recording;

mod pick;

// How real threads follow it:
mod scheduler;

mod explored;

mod carrier;

mod panics;

// How the outcome reads, and the two ways to start runs:
mod table;

mod failure;

mod report;

mod runs;

#[doc(hidden)]
pub mod level;

mod explorer;

pub(crate) mod directed;

// The stand-ins for `std`:
mod identity;

pub mod atomic;
pub mod cell;
mod mutex;
mod rw_lock;
pub mod thread;
mod time;

mod condvar;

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
mod stand_in_tests;

pub use condvar::{Condvar, WaitTimeoutResult};
#[doc(hidden)]
pub use dice::Dice;
pub use explorer::{Explorer, check};
pub use failure::Failure;
pub use mutex::{Mutex, MutexGuard};
pub(crate) use panics::panic_caught;
pub use panics::{expect_panic, expect_panics};
pub use report::Report;
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};
pub use time::Instant;
pub use trace::FailureKind;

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
    if let Some(me) = explored::current() {
        me.step(label);
    }
}

/// Whether the calling thread is being explored.
pub(crate) fn is_exploring() -> bool {
    explored::current().is_some()
}

/// How many notifies this run has made so far. On real threads each may be a system call.
#[cfg(test)]
pub(crate) fn notifies() -> usize {
    let me = explored::current().expect("only an exploration counts notifies");
    me.lock().trace.iter().filter(|step| matches!(step.op, trace::Op::Notify { .. })).count()
}

/// Stands in for [`std::hint`].
pub mod hint {
    pub use std::hint::black_box;

    /// As [`std::hint::spin_loop`]. An explored thread gives way to the others.
    #[inline]
    #[track_caller]
    pub fn spin_loop() {
        match super::explored::current() {
            Some(_) => super::thread::yield_now(),
            None => std::hint::spin_loop(),
        }
    }
}
