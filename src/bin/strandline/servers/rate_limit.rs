//! How fast one player is read (chapter 18).
//!
//! Invariant: no second holds more than 200 lines.

use std::time::Duration;

use strandline::sync::Instant;

/// How many lines may come at once after a rest.
const BURST: u32 = 10;
/// The time that one line uses up: the burst and a second's worth of these make 200.
const SPACING: Duration = Duration::from_nanos(1_000_000_000_u64.div_ceil(200 - BURST as u64));

/// When the lines so far will have been paid for.
pub struct RateLimiter(Instant);

impl RateLimiter {
    pub fn new(now: Instant) -> Self {
        Self(now)
    }

    /// Counts a line, and says how long to wait before the next, if at all.
    pub fn after_line(&mut self, now: Instant) -> Option<Duration> {
        self.0 = self.0.max(now) + SPACING;
        (self.0 - now).checked_sub(SPACING * (BURST - 1)).filter(|wait| !wait.is_zero())
    }
}
