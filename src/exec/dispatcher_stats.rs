//! What became of a dispatcher's jobs, counted without a lock (chapter 4).
//!
//! Invariant: a job is counted as submitted before its outcome is, and a snapshot reads them the
//! other way round, so it never shows more outcomes than jobs.

use crate::sync::atomic::{AtomicU64, Ordering};

/// A snapshot of a [`KeyedDispatcher`](super::KeyedDispatcher)'s counters.
///
/// Every submitted job ends up rejected, completed or failed. Until then it is pending.
///
/// ```
/// let pool = strandline::exec::KeyedDispatcher::builder().start()?;
/// pool.dispatch(7, || ()).unwrap();
/// pool.shutdown();
/// assert!(pool.dispatch(7, || ()).is_err());
///
/// let stats = pool.stats();
/// assert_eq!((stats.submitted, stats.completed, stats.rejected), (2, 1, 1));
/// assert_eq!(stats.pending(), 0);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DispatcherStats {
    /// Jobs that were offered, whether or not they were accepted.
    pub submitted: u64,
    /// Jobs that were handed back.
    pub rejected: u64,
    /// Jobs that ran and returned.
    pub completed: u64,
    /// Jobs that ran and panicked.
    pub failed: u64,
}

impl DispatcherStats {
    /// Jobs that are running, queued, or waiting for room in a queue.
    pub fn pending(&self) -> u64 {
        self.submitted.saturating_sub(self.rejected + self.completed + self.failed)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            submitted: self.submitted + other.submitted,
            rejected: self.rejected + other.rejected,
            completed: self.completed + other.completed,
            failed: self.failed + other.failed,
        }
    }
}

/// One worker's counters.
///
/// Outcomes are written with `Release` and read with `Acquire`, so that a reader who sees an
/// outcome also sees the submission that came before it.
#[derive(Default)]
pub(super) struct Counters {
    submitted: AtomicU64,
    rejected: AtomicU64,
    completed: AtomicU64,
    failed: AtomicU64,
}

impl Counters {
    pub(super) fn count_submitted(&self) {
        self.submitted.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn count_rejected(&self) {
        self.rejected.fetch_add(1, Ordering::Release);
    }

    pub(super) fn count_completed(&self) {
        self.completed.fetch_add(1, Ordering::Release);
    }

    pub(super) fn count_failed(&self) {
        self.failed.fetch_add(1, Ordering::Release);
    }

    pub(super) fn snapshot(&self) -> DispatcherStats {
        let rejected = self.rejected.load(Ordering::Acquire);
        let completed = self.completed.load(Ordering::Acquire);
        let failed = self.failed.load(Ordering::Acquire);
        let submitted = self.submitted.load(Ordering::Relaxed);
        DispatcherStats { submitted, rejected, completed, failed }
    }
}
