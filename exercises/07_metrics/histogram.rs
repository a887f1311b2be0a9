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
// As handed out: aa19a3241e41f193

//! Latencies, counted in buckets that widen as the values grow (chapter 7).
//!
//! Below 64 ns each nanosecond has a bucket. From there on every doubling is cut into 32 equal
//! buckets: 64 to 127 in steps of 2, 128 to 255 in steps of 4, and so on. It is floating point in
//! miniature: a bucket's number is an exponent and the value's six leading bits.
//!
//! Invariant: the buckets cover every `u64` in order, with no gap or overlap, and none is wider than
//! 1/32 of its lowest value, or than 1 ns.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::time::Duration;

use super::HistogramSnapshot;
use super::per_thread::PerThread;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many bits after a value's leading 1 tell its bucket from the next.
const PRECISION: u32 = 5;
const BUCKETS_PER_DOUBLING: usize = 1 << PRECISION;
const BUCKETS: usize = (u64::BITS - PRECISION + 1) as usize * BUCKETS_PER_DOUBLING;

/// The number of the bucket that holds `nanos`. Buckets are numbered from 0 with no gaps: 63 holds
/// 63, 64 holds 64 and 65, 96 holds 128 to 131, and the last, 1,919, ends at `u64::MAX`.
pub(super) fn bucket_of(nanos: u64) -> usize {
    todo!("step 4: bucket_of")
}

/// The nanoseconds that `bucket` holds: the inverse of [`bucket_of`].
pub(super) fn range_of(bucket: usize) -> RangeInclusive<u64> {
    todo!("step 4: range_of")
}

/// The distribution of a duration, from which quantiles can be read to within 2%. Clones share it.
///
/// A thread's first record allocates 15 KiB for its buckets. Later ones take no lock and allocate
/// nothing. One that is made during a snapshot may be in its buckets and not in its sum, or the reverse.
///
/// ```
/// use std::time::Duration;
///
/// let latency = strandline::observe::Histogram::new();
/// for millis in 1..=100 {
///     latency.record(Duration::from_millis(millis));
/// }
/// let p99 = latency.snapshot().quantile(0.99);
/// assert!(p99.abs_diff(Duration::from_millis(99)) < Duration::from_millis(2));
/// ```
#[derive(Clone, Default)]
pub struct Histogram {
    /// Empty until a thread of that slot records something.
    tallies: PerThread<OnceLock<Tally>>,
}

/// What the threads of one slot have recorded. These are plain counters, so `Relaxed` is enough.
struct Tally {
    /// A count for each bucket number.
    buckets: Box<[AtomicU64]>,
    sum_nanos: AtomicU64,
}

impl Tally {
    fn new() -> Self {
        let buckets = (0..BUCKETS).map(|_| AtomicU64::new(0)).collect();
        Self { buckets, sum_nanos: AtomicU64::new(0) }
    }
}

impl Histogram {
    /// An empty histogram that belongs to no [`Metrics`](super::Metrics).
    pub fn new() -> Self {
        Self::default()
    }

    /// A histogram whose threads all share one slot, as two of them may in any histogram.
    #[cfg(test)]
    pub(super) fn crowded() -> Self {
        Self { tallies: PerThread::with_slots(1) }
    }

    /// Counts one duration. Durations, and their sum, stop at `u64::MAX` nanoseconds (584 years).
    pub fn record(&self, duration: Duration) {
        todo!("step 5: Histogram::record")
    }

    /// Sums what all threads have recorded so far, and leaves it in place.
    ///
    /// Start from `HistogramSnapshot::default()`, and fill it with `add_to_bucket(bucket, count)`,
    /// which ignores a count of 0, and `add_to_sum(nanos)`.
    pub fn snapshot(&self) -> HistogramSnapshot {
        todo!("step 5: Histogram::snapshot")
    }
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram").field("count", &self.snapshot().count()).finish_non_exhaustive()
    }
}
