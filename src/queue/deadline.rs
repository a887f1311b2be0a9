//! The moment at which a wait gives up (chapter 1).
//!
//! Invariant: a deadline is fixed once, so waking early and waiting again does not extend it.

use std::time::Duration;

use crate::sync::{Condvar, Instant, MutexGuard};

/// An instant, or never.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) const NEVER: Self = Self(None);

    /// At `instant`, where `None` is never.
    pub(crate) fn at(instant: Option<impl Into<Instant>>) -> Self {
        Self(instant.map(Into::into))
    }

    /// `timeout` from now. Further than the clock can count is never.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self(Instant::now().checked_add(timeout))
    }

    pub(crate) fn has_passed(self) -> bool {
        self.0.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Waits on `condvar` once: until a notify, the deadline, or a spurious wake-up. Only a fresh
    /// look at the guarded state can tell the caller what to do next.
    #[track_caller]
    pub(crate) fn wait<'a, T>(
        self,
        condvar: &Condvar,
        guard: MutexGuard<'a, T>,
    ) -> MutexGuard<'a, T> {
        match self.0 {
            None => condvar.wait(guard).unwrap(),
            Some(deadline) => {
                let left = deadline.saturating_duration_since(Instant::now());
                condvar.wait_timeout(guard, left).unwrap().0
            }
        }
    }
}
