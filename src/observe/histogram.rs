//! Latencies, counted in buckets that widen as the values grow (chapter 7).
//!
//! Below 64 ns each nanosecond has a bucket. From there on every doubling is cut into 32 equal
//! buckets: 64 to 127 in steps of 2, 128 to 255 in steps of 4, and so on. It is floating point in
//! miniature: a bucket's number is an exponent and the value's six leading bits.
//!
//! Invariant: the buckets cover every `u64` in order, with no gap or overlap, and none is wider than
//! 1/32 of its lowest value, or than 1 ns.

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

// ANCHOR: buckets
/// The number of the bucket that holds `nanos`. Buckets are numbered from 0 with no gaps: 63 holds
/// 63, 64 holds 64 and 65, 96 holds 128 to 131, and the last, 1,919, ends at `u64::MAX`.
pub(super) fn bucket_of(nanos: u64) -> usize {
    let dropped_bits = nanos.max(1).ilog2().saturating_sub(PRECISION);
    let leading_bits = (nanos >> dropped_bits) as usize;
    dropped_bits as usize * BUCKETS_PER_DOUBLING + leading_bits
}

/// The nanoseconds that `bucket` holds: the inverse of [`bucket_of`].
pub(super) fn range_of(bucket: usize) -> RangeInclusive<u64> {
    let dropped_bits = (bucket / BUCKETS_PER_DOUBLING).saturating_sub(1);
    let leading_bits = (bucket - dropped_bits * BUCKETS_PER_DOUBLING) as u64;
    let lowest = leading_bits << dropped_bits;
    lowest..=lowest + ((1 << dropped_bits) - 1)
}
// ANCHOR_END: buckets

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

// ANCHOR: tally
/// What the threads of one slot have recorded. These are plain counters, so `Relaxed` is enough.
struct Tally {
    /// A count for each bucket number.
    buckets: Box<[AtomicU64]>,
    sum_nanos: AtomicU64,
}
// ANCHOR_END: tally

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

    // ANCHOR: record
    /// Counts one duration. Durations, and their sum, stop at `u64::MAX` nanoseconds (584 years).
    pub fn record(&self, duration: Duration) {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        let tally = self.tallies.local().get_or_init(Tally::new);
        tally.buckets[bucket_of(nanos)].fetch_add(1, Relaxed);
        if tally.sum_nanos.fetch_add(nanos, Relaxed).checked_add(nanos).is_none() {
            tally.sum_nanos.store(u64::MAX, Relaxed);
        }
    }

    /// Sums what all threads have recorded so far, and leaves it in place.
    pub fn snapshot(&self) -> HistogramSnapshot {
        let mut snapshot = HistogramSnapshot::default();
        for tally in self.tallies.iter().filter_map(OnceLock::get) {
            for (bucket, count) in tally.buckets.iter().enumerate() {
                snapshot.add_to_bucket(bucket, count.load(Relaxed));
            }
            snapshot.add_to_sum(tally.sum_nanos.load(Relaxed));
        }
        snapshot
    }
    // ANCHOR_END: record
}

impl fmt::Debug for Histogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Histogram").field("count", &self.snapshot().count()).finish_non_exhaustive()
    }
}
