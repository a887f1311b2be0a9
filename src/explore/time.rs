//! Stands in for `std`'s `Instant`.
//!
//! Invariant: explored time moves only to end a sleep, a timeout or a spin, and then it jumps.

use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::time::{self, Duration};

use super::hook::hook;

/// As [`std::time::Instant`]. In an exploration it reads the virtual clock.
///
/// ```
/// use std::time::Duration;
/// use strandline::explore::{self, Instant, thread};
///
/// explore::check(|| {
///     let start = Instant::now();
///     thread::sleep(Duration::from_secs(3600)); // Takes no real time.
///     assert_eq!(start.elapsed(), Duration::from_secs(3600));
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(time::Instant);

impl Instant {
    /// The present moment.
    #[must_use]
    #[inline]
    #[track_caller]
    pub fn now() -> Self {
        let Some(hook) = hook() else { return Self(time::Instant::now()) };
        Self(hook.now())
    }

    /// The time since this instant, or zero if it is still to come.
    #[must_use]
    #[track_caller]
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    /// The time since `earlier`, or zero if that is later.
    #[must_use]
    #[inline]
    pub fn duration_since(&self, earlier: Self) -> Duration {
        self.0.duration_since(earlier.0)
    }

    /// The time since `earlier`, or zero if that is later.
    #[must_use]
    #[inline]
    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }

    /// The time since `earlier`, unless that is later.
    #[must_use]
    #[inline]
    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_duration_since(earlier.0)
    }

    /// The instant `duration` later, if there is one.
    #[inline]
    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }

    /// The instant `duration` earlier, if there is one.
    #[inline]
    pub fn checked_sub(&self, duration: Duration) -> Option<Self> {
        self.0.checked_sub(duration).map(Self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0 - duration)
    }
}

impl Sub for Instant {
    type Output = Duration;

    #[inline]
    fn sub(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }
}

impl AddAssign<Duration> for Instant {
    #[inline]
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}

impl SubAssign<Duration> for Instant {
    #[inline]
    fn sub_assign(&mut self, duration: Duration) {
        self.0 -= duration;
    }
}

impl From<time::Instant> for Instant {
    #[inline]
    fn from(instant: time::Instant) -> Self {
        Self(instant)
    }
}

impl From<Instant> for time::Instant {
    #[inline]
    fn from(instant: Instant) -> Self {
        instant.0
    }
}
