//! The contract of [`next_tick`].

use std::iter;
use std::time::Duration;

use super::next_tick;
use crate::contract::{generate, promise_eq};
use crate::queue::scenario::SECOND;
use crate::sync::Instant;

#[test]
fn a_stall_of_more_periods_than_a_u32_holds_is_skipped_exactly() {
    let (start, period) = (Instant::now(), Duration::from_micros(1));
    let now = start + 86_400 * SECOND;
    assert_eq!(next_tick(start, period, now), Some(now + period));
}

/// `None` means never: the clock cannot count that far, or `period` is zero.
#[test]
fn a_tick_beyond_the_clock_is_never() {
    let start = Instant::now();
    assert_eq!(next_tick(start, Duration::MAX, start), None);
    // A period that can be added once may still overflow when the timer is armed again.
    let rearm = |&last: &Instant| next_tick(last, Duration::from_secs(1 << 62), last);
    assert!(iter::successors(Some(start), rearm).take(10).count() <= 4);
}

/// `None` means never: the clock cannot count that far, or `period` is zero.
#[test]
fn a_period_of_zero_is_never() {
    let start = Instant::now();
    assert_eq!(next_tick(start, Duration::ZERO, start + SECOND), None);
}

#[test]
fn generated_ticks_are_those_that_counting_period_by_period_gives() {
    generate(500, |case| {
        // Five of the last are more nanoseconds than a `u64` holds.
        let (seconds, nanos) = case.pick(&[(1, 0), (0, 1), (40_000_000, 333), (1 << 32, 1)]);
        let unit = Duration::new(seconds, nanos);
        let [previous, period, now] =
            [case.below(9), 1 + case.below(9), case.below(60)].map(|it| unit * it as u32);
        case.note(format_args!("next_tick(start + {previous:?}, {period:?}, start + {now:?})"));
        let start = Instant::now();
        let next = next_tick(start + previous, period, start + now).map(|next| next - start);
        let counted = (1..).map(|periods| previous + period * periods).find(|&tick| tick > now);
        promise_eq!(
            next,
            counted,
            "The first instant after `now` that lies one or more whole periods after `previous_deadline`."
        );
    });
}
