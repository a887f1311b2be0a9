//! Reading a snapshot's buckets as durations: its quantiles, and a line of text to carry it between
//! processes (chapter 7).

use std::error::Error;
use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::HistogramSnapshot;
use super::histogram::{bucket_of, range_of};
use crate::vec_map::VecMap;

const VERSION: &str = "histogram-v1";

impl HistogramSnapshot {
    /// The duration that `fraction` of the records do not exceed, to within 2%, or zero if there
    /// are none. 0.0 gives the shortest, 0.5 the median and 1.0 the longest.
    ///
    /// # Panics
    ///
    /// If `fraction` is not between 0 and 1.
    #[track_caller]
    pub fn quantile(&self, fraction: f64) -> Duration {
        assert!((0.0..=1.0).contains(&fraction), "a quantile is from 0 to 1, not {fraction}");
        let total = self.count();
        // The product can be a hair too large (0.07 * 100.0 is above 7), which must not cost a rank.
        let mut rank = (fraction * total as f64 * (1.0 - f64::EPSILON)).ceil() as u64;
        for (range, count) in self.buckets() {
            if rank <= count {
                // The middle is at most half a bucket from the truth.
                return (*range.start() + *range.end()) / 2;
            }
            rank -= count;
        }
        Duration::ZERO
    }

    /// The buckets that are not empty, shortest first: the durations that each covers, and how many
    /// fell in it.
    pub fn buckets(&self) -> impl Iterator<Item = (RangeInclusive<Duration>, u64)> {
        self.counts.iter().map(|&(bucket, count)| {
            let (lowest, highest) = range_of(bucket).into_inner();
            (Duration::from_nanos(lowest)..=Duration::from_nanos(highest), count)
        })
    }
}

impl fmt::Display for HistogramSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION} sum={}", self.sum_nanos)?;
        for &(bucket, count) in self.counts.iter() {
            write!(f, " {}:{count}", range_of(bucket).start())?;
        }
        Ok(())
    }
}

impl FromStr for HistogramSnapshot {
    type Err = ParseSnapshotError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let error = |expected, found: &str| ParseSnapshotError { expected, found: found.into() };
        let mut words = text.trim_start_matches('\u{feff}').split_whitespace();

        let word = words.next().unwrap_or_default();
        if word != VERSION {
            return Err(error(VERSION, word));
        }
        let word = words.next().unwrap_or_default();
        let sum = word.strip_prefix("sum=").and_then(|digits| digits.parse().ok());
        let sum_nanos = sum.ok_or_else(|| error("sum=NANOSECONDS", word))?;

        let mut snapshot = Self { counts: VecMap::new(), sum_nanos };
        for word in words {
            let (nanos, count) = pair(word).ok_or_else(|| error("NANOSECONDS:COUNT", word))?;
            snapshot.add_to_bucket(bucket_of(nanos), count);
        }
        Ok(snapshot)
    }
}

fn pair(word: &str) -> Option<(u64, u64)> {
    let (left, right) = word.split_once(':')?;
    Some((left.parse().ok()?, right.parse().ok()?))
}

/// Text that is not a [`HistogramSnapshot`].
///
/// ```
/// let error = "histogram-v2".parse::<strandline::observe::HistogramSnapshot>().unwrap_err();
/// assert!(error.to_string().contains("expected histogram-v1"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseSnapshotError {
    expected: &'static str,
    found: String,
}

impl fmt::Display for ParseSnapshotError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot read a histogram: expected {}, found {:?}", self.expected, self.found)
    }
}

impl Error for ParseSnapshotError {}
