// Exercise 7: Metrics and false sharing (book/src/ch07_metrics.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Pad a value (cache_padded.rs)
//   2. Give each thread a slot
//   3. Count
//   4. Number the buckets
//   5. Record and sum
//
// Grade it:  cargo run -- check 7   (or `watch 7`)
// Stuck?     cargo run -- hint 7
//
// As handed out: 5221a11690736a06

//! Numbers that many threads add to and few read (chapter 7).
//!
//! Invariant: the value is the sum of all the slots. An add touches only the caller's slot, in one
//! atomic step, because another thread may have been given the same one.
//!
//! `Relaxed` is enough throughout: nobody relies on a count to learn that other memory is ready.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::fmt;

use super::per_thread::PerThread;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A total that only goes up, such as frames received. Clones share it.
///
/// Adding takes no lock, allocates nothing and, for up to 32 threads, writes to a cache line that
/// only the caller uses. That takes up to 4 KiB a counter: keep one per server, not one per session.
///
/// ```
/// let frames = strandline::observe::Counter::new();
/// std::thread::scope(|scope| {
///     scope.spawn(|| frames.add(2));
///     scope.spawn(|| frames.increment());
/// });
/// assert_eq!(frames.get(), 3);
/// ```
#[derive(Clone, Default)]
pub struct Counter {
    /// `slots.local()` is the calling thread's, and `slots.iter()` gives them all.
    slots: PerThread<AtomicU64>,
}

impl Counter {
    /// A counter at 0 that belongs to no [`Metrics`](super::Metrics).
    pub fn new() -> Self {
        Self::default()
    }

    /// A counter whose threads all share one slot, as two of them may in any counter.
    #[cfg(test)]
    pub(super) fn crowded() -> Self {
        Self { slots: PerThread::with_slots(1) }
    }

    /// Adds `amount`. The total wraps round after `u64::MAX`.
    #[inline]
    pub fn add(&self, amount: u64) {
        todo!("step 3: Counter::add")
    }

    /// Adds 1.
    #[inline]
    pub fn increment(&self) {
        self.add(1);
    }

    /// The total. It has every add that finished before this call, and perhaps some made during it.
    pub fn get(&self) -> u64 {
        todo!("step 3: Counter::get")
    }
}

/// A level that goes up and down, such as open sessions. Clones share it.
///
/// It costs what a [`Counter`] does. One thread may take away what another added. A read that overlaps
/// adds may see any subset of them, so use it to report, and not to enforce a limit.
///
/// ```
/// let sessions = strandline::observe::Gauge::new();
/// sessions.add(3);
/// sessions.add(-1);
/// assert_eq!(sessions.get(), 2);
/// ```
#[derive(Clone, Default)]
pub struct Gauge {
    /// In two's complement, adding a negative number is the same as adding a huge one and wrapping.
    total: Counter,
}

impl Gauge {
    /// A gauge at 0 that belongs to no [`Metrics`](super::Metrics).
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `amount`, which may be negative.
    #[inline]
    pub fn add(&self, amount: i64) {
        todo!("step 3: Gauge::add")
    }

    /// The level.
    pub fn get(&self) -> i64 {
        todo!("step 3: Gauge::get")
    }
}

impl fmt::Debug for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.get()).finish()
    }
}

impl fmt::Debug for Gauge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Gauge").field(&self.get()).finish()
    }
}
