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
// As handed out: c366aa225ad1efdc

//! A row of padded slots, of which each thread writes to one (chapter 7).
//!
//! Invariant: a thread always gets the same slot. Threads may share one, so what is in a slot must
//! still be atomic: sharing then costs speed, and never a count.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

// `std`'s atomic, not the explorer's: thread numbers outlive an exploration, and taking one must not
// be a step that some runs of a schedule have and others lack.
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::CachePadded;
use crate::sync::Arc;

/// Threads take slots in turn, so this many in a row, such as a pool's workers, have one each.
const SLOTS: usize = 32;

/// Clones share the slots. A slot outlives its threads, so nothing is lost when one ends.
pub(super) struct PerThread<T>(Arc<[CachePadded<T>]>);

impl<T: Default> PerThread<T> {
    /// `slots` is a power of two, which lets a mask do the work of a division.
    pub(super) fn with_slots(slots: usize) -> Self {
        assert!(slots.is_power_of_two());
        Self((0..slots).map(|_| CachePadded::default()).collect())
    }
}

impl<T> PerThread<T> {
    /// The calling thread's slot: the one at its [`thread_number`], counted round the row.
    #[inline]
    pub(super) fn local(&self) -> &T {
        todo!("step 2: PerThread::local")
    }

    /// Every slot.
    pub(super) fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|slot| &**slot)
    }
}

impl<T: Default> Default for PerThread<T> {
    fn default() -> Self {
        // Threads' numbers differ from run to run, and a simulation must repeat itself.
        Self::with_slots(if crate::sys::simulated::is_simulated() { 1 } else { SLOTS })
    }
}

impl<T> Clone for PerThread<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Each thread that asks gets one more than the one before it. A thread keeps its number.
#[inline]
fn thread_number() -> usize {
    todo!("step 2: thread_number")
}
