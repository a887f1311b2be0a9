//! Stands in for `std`'s `Condvar`.
//!
//! Invariant: as in the real one, unlocking and starting to wait are one step, and a notify reaches
//! only the threads that are waiting already.

use std::fmt;
use std::sync::{self, LockResult};
use std::time::Duration;

use super::identity::Identity;
use super::mutex::{self, Lock, MutexGuard, map_lock};
use super::time::Instant;

/// As [`std::sync::Condvar`]. The explorer chooses which waiter a notify wakes, and whether a wait
/// times out or ends for no reason.
///
/// ```
/// use std::sync::Arc;
/// use strandline::explore::{self, Condvar, Mutex, thread};
///
/// explore::check(|| {
///     let shared = Arc::new((Mutex::new(false), Condvar::new()));
///     let theirs = Arc::clone(&shared);
///     thread::spawn(move || {
///         *theirs.0.lock().unwrap() = true;
///         theirs.1.notify_one();
///     });
///     assert!(*shared.1.wait_while(shared.0.lock().unwrap(), |ready| !*ready).unwrap());
/// });
/// ```
#[repr(C)]
pub struct Condvar {
    id: Identity,
    real: sync::Condvar,
}

/// As [`std::sync::WaitTimeoutResult`].
///
/// ```
/// use std::time::Duration;
/// use strandline::explore::{self, Condvar, Mutex};
///
/// explore::check(|| {
///     let (mutex, condvar, hour) = (Mutex::new(()), Condvar::new(), Duration::from_secs(3600));
///     let waited = condvar.wait_timeout_while(mutex.lock().unwrap(), hour, |_| true);
///     assert!(waited.unwrap().1.timed_out());
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitTimeoutResult(bool);

impl WaitTimeoutResult {
    /// Whether the wait ended because its time was up.
    #[must_use]
    pub fn timed_out(&self) -> bool {
        self.0
    }
}

impl Condvar {
    /// A condition variable with no waiters.
    #[inline]
    pub const fn new() -> Self {
        Self { id: Identity, real: sync::Condvar::new() }
    }

    /// As [`std::sync::Condvar::wait`].
    #[track_caller]
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> LockResult<MutexGuard<'a, T>> {
        map_lock(self.block(guard, None), |(guard, _)| guard)
    }

    /// As [`std::sync::Condvar::wait_while`].
    #[track_caller]
    pub fn wait_while<'a, T, F: FnMut(&mut T) -> bool>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: F,
    ) -> LockResult<MutexGuard<'a, T>> {
        while condition(&mut guard) {
            guard = self.wait(guard)?;
        }
        Ok(guard)
    }

    /// As [`std::sync::Condvar::wait_timeout`].
    #[track_caller]
    pub fn wait_timeout<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Duration,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        self.block(guard, Some(timeout))
    }

    /// As [`std::sync::Condvar::wait_timeout_while`].
    #[track_caller]
    pub fn wait_timeout_while<'a, T, F: FnMut(&mut T) -> bool>(
        &self,
        mut guard: MutexGuard<'a, T>,
        timeout: Duration,
        mut condition: F,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let start = Instant::now();
        while condition(&mut guard) {
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() {
                return Ok((guard, WaitTimeoutResult(true)));
            }
            guard = self.wait_timeout(guard, left)?.0;
        }
        Ok((guard, WaitTimeoutResult(false)))
    }

    /// As [`std::sync::Condvar::notify_one`].
    #[inline]
    #[track_caller]
    pub fn notify_one(&self) {
        match self.id.hook() {
            None => self.real.notify_one(),
            Some(hook) => hook.notify(self.id.address(), false),
        }
    }

    /// As [`std::sync::Condvar::notify_all`].
    #[inline]
    #[track_caller]
    pub fn notify_all(&self) {
        match self.id.hook() {
            None => self.real.notify_all(),
            Some(hook) => hook.notify(self.id.address(), true),
        }
    }

    #[inline]
    #[track_caller]
    fn block<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        timeout: Option<Duration>,
    ) -> LockResult<(MutexGuard<'a, T>, WaitTimeoutResult)> {
        let MutexGuard { real, held } = guard;
        if let Some(hook) = self.id.hook() {
            // No other thread can lock it until the model lets go as well.
            drop(real);
            let result =
                WaitTimeoutResult(hook.wait(self.id.address(), held.0.id().address(), timeout));
            return mutex::guard(held.0.real.lock(), |real| (MutexGuard { real, held }, result));
        }
        let waited = match timeout {
            Some(t) => map_lock(self.real.wait_timeout(real, t), |(g, r)| (g, r.timed_out())),
            None => map_lock(self.real.wait(real), |guard| (guard, false)),
        };
        map_lock(waited, |(real, timed_out)| {
            (MutexGuard { real, held }, WaitTimeoutResult(timed_out))
        })
    }
}

impl Default for Condvar {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Condvar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.real.fmt(f)
    }
}
