//! One limit on the memory that a service holds for all its peers (chapter 16).
//!
//! Invariant: every byte that the engine holds for a peer is in the total once. A session is charged
//! for its own bytes at the end of each turn, an outbox and a broadcast's buffer when they are
//! filled, and a job when it is posted.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use crate::observe::Gauge;
use crate::sync::Arc;
use crate::sys;

thread_local! {
    /// How much this thread has freed and not used again.
    static SPARE: Cell<i64> = const { Cell::new(0) };
}

/// The totals are plain counters, and `std`'s, since every turn reads one.
pub(crate) struct Budget {
    limit: i64,
    /// Half frames, outboxes, backlogs, deferred replies, and what transports and handlers keep.
    buffers: AtomicI64,
    gauge: Gauge,
    /// Jobs that have been posted and have not run.
    jobs: AtomicI64,
    most_jobs: i64,
    /// The most that one thread leaves with the allocator. All together leave half of the limit.
    most_spare: i64,
}

impl Budget {
    pub fn new(limit: usize, threads: usize, gauge: Gauge) -> Arc<Self> {
        let limit = limit.try_into().unwrap_or(i64::MAX);
        let most_spare = (limit / 2 / threads as i64).max(256 << 10);
        let (buffers, jobs) = (AtomicI64::new(0), AtomicI64::new(0));
        Arc::new(Self { limit, buffers, gauge, jobs, most_jobs: limit / 2, most_spare })
    }

    /// Charges `bytes`, or if they are negative refunds some that have been freed.
    pub fn add(&self, bytes: i64) {
        self.buffers.fetch_add(bytes, Relaxed);
        self.gauge.add(bytes);
        // An allocator keeps what a thread frees for that thread. Without this, each worker in turn
        // could fill the budget and then sit on it.
        SPARE.set((SPARE.get() - bytes).max(0));
        if SPARE.get() > self.most_spare {
            SPARE.set(0);
            sys::release_free_memory();
        }
    }

    /// How much must go for the total to be a sixteenth below the limit. That margin keeps the next
    /// byte from starting another search for sessions to cut off.
    pub fn to_shed(&self) -> i64 {
        self.excess() + self.limit / 16
    }

    fn excess(&self) -> i64 {
        self.buffers.load(Relaxed) + self.jobs.load(Relaxed) - self.limit
    }

    pub fn is_over(&self) -> bool {
        self.excess() > 0
    }

    /// A session that is chosen to be cut off frees its memory only in its turn. If others grow this
    /// far in the meantime, they are cut off at once.
    pub fn is_far_over(&self) -> bool {
        self.excess() > self.limit / 4
    }

    /// Cutting a session off would not free its jobs, so they are limited by pausing everybody.
    #[inline]
    pub fn has_too_many_jobs(&self) -> bool {
        self.jobs.load(Relaxed) > self.most_jobs
    }

    pub fn charge_job(&self, cost: usize) {
        self.jobs.fetch_add(cost as i64, Relaxed);
    }

    /// Returns whether there were too many jobs until now.
    pub fn refund_job(&self, cost: usize) -> bool {
        let before = self.jobs.fetch_sub(cost as i64, Relaxed);
        before > self.most_jobs && before - cost as i64 <= self.most_jobs
    }
}
