//! A histogram at rest: a count for each bucket, and a sum (chapter 7).
//!
//! Invariant: the count is not stored but summed from the buckets, so the two always agree.

use std::time::Duration;

use crate::vec_map::VecMap;

/// What a [`Histogram`](super::Histogram) held at one time. The default is empty.
///
/// Quantiles cannot be averaged, but buckets can be added: to combine several processes' latencies,
/// send each snapshot as text, parse it and [`merge`](Self::merge). The text is one line: the
/// version, the sum, and `LOWEST:COUNT` for each bucket in use, with times in nanoseconds.
///
/// ```
/// use std::time::Duration;
/// use strandline::observe::{Histogram, HistogramSnapshot};
///
/// let latency = Histogram::new();
/// latency.record(Duration::from_nanos(1000));
/// let mut total = latency.snapshot();
/// assert_eq!(total.to_string(), "histogram-v1 sum=1000 992:1");
///
/// let other: HistogramSnapshot = "histogram-v1 sum=8000 3968:2".parse()?;
/// total.merge(&other);
/// assert_eq!((total.count(), total.mean()), (3, Duration::from_micros(3)));
/// # Ok::<(), strandline::observe::ParseSnapshotError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HistogramSnapshot {
    /// By bucket number. Empty buckets are left out.
    pub(super) counts: VecMap<usize, u64>,
    pub(super) sum_nanos: u64,
}

impl HistogramSnapshot {
    /// How many durations were recorded.
    pub fn count(&self) -> u64 {
        self.counts.values().copied().fold(0, u64::saturating_add)
    }

    /// Their exact sum.
    pub fn sum(&self) -> Duration {
        Duration::from_nanos(self.sum_nanos)
    }

    /// Their exact mean, or zero if there are none.
    pub fn mean(&self) -> Duration {
        Duration::from_nanos(self.sum_nanos.checked_div(self.count()).unwrap_or(0))
    }

    /// Adds `other`'s records, as if one histogram had seen them all.
    pub fn merge(&mut self, other: &Self) {
        for &(bucket, count) in other.counts.iter() {
            self.add_to_bucket(bucket, count);
        }
        self.add_to_sum(other.sum_nanos);
    }

    /// Adds `count`, which may be 0, to the bucket with that number.
    pub(super) fn add_to_bucket(&mut self, bucket: usize, count: u64) {
        if count > 0 {
            let total = self.counts.or_default(bucket);
            *total = total.saturating_add(count);
        }
    }

    /// Adds to the sum, which stops at `u64::MAX`.
    pub(super) fn add_to_sum(&mut self, nanos: u64) {
        self.sum_nanos = self.sum_nanos.saturating_add(nanos);
    }
}
