//! Sleeping and timing out, on the context's timers (chapter 23).

use std::time::Duration;
use std::{error, fmt, io};

use super::owner::Owner;
use super::{Either, race};
use crate::io::{Promise, Timer, after};
use crate::sync::Instant;

/// Waits until `duration` has passed since this call, never less. Dropping it cancels its timer.
///
/// # Panics
///
/// If it is polled outside a task and outside [`block_on`](super::block_on).
// ANCHOR: sleep
pub fn sleep(duration: Duration) -> impl Future<Output = ()> + Send {
    let deadline = after(duration);
    async move {
        // A timer is dropped with its context, and the future may have moved on to another.
        loop {
            let (promise, has_fired) = Promise::new();
            let left = deadline.saturating_duration_since(Instant::now());
            let context = Owner::expect_current().context.clone();
            let _timer = CancelOnDrop(Timer::once(context, left, |_| promise.keep(())));
            if has_fired.await.is_some() {
                return;
            }
        }
    }
}
// ANCHOR_END: sleep

struct CancelOnDrop(Timer);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Waits for `future`, but drops it and fails once `limit` has passed since this call.
///
/// A future that is ready wins, however late it is. One that blocks cannot be interrupted.
pub fn timeout<F: Future>(
    limit: Duration,
    future: F,
) -> impl Future<Output = Result<F::Output, TimedOut>> {
    let first = race(future, sleep(limit));
    async {
        match first.await {
            Either::Left(output) => Ok(output),
            Either::Right(()) => Err(TimedOut),
        }
    }
}

/// The limit of a [`timeout`] has passed.
///
/// ```
/// use std::{future::pending, time::Duration};
/// use strandline::task::{TimedOut, block_on, timeout};
///
/// assert_eq!(block_on(timeout(Duration::from_millis(1), pending::<()>())), Err(TimedOut));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedOut;

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the time limit has passed")
    }
}

impl error::Error for TimedOut {}

impl From<TimedOut> for io::Error {
    fn from(error: TimedOut) -> Self {
        Self::new(io::ErrorKind::TimedOut, error)
    }
}
