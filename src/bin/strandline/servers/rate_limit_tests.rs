//! The rate at which a player is read, on a made-up clock.

use std::time::Duration;

use strandline::sync::Instant;

use super::rate_limit::RateLimiter;

#[test]
fn no_second_holds_more_than_200_lines_even_after_a_rest() {
    let mut now = Instant::now();
    let (mut limiter, mut times) = (RateLimiter::new(now), Vec::new());
    for line in 1..=1500 {
        times.push(now);
        now += limiter.after_line(now).unwrap_or_default();
        now += Duration::from_secs(if line % 500 == 0 { 60 } else { 0 });
    }
    assert!(times.windows(201).all(|lines| lines[200] - lines[0] >= Duration::from_secs(1)));
    assert_eq!(times[0], times[9], "a short burst is not slowed");
    assert!(times[499] - times[0] < Duration::from_millis(2600), "the limit is nearly reached");
}
