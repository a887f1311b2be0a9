//! Stands in for `std`'s `OnceLock`.
//!
//! Invariant: the real cell is set under the mutex, so no explored thread blocks in it.

use std::sync::{self, PoisonError};

use super::atomic::AtomicBool;
use super::atomic::Ordering::{Acquire, Release};
use super::mutex::Mutex;

/// As [`std::sync::OnceLock`]. Make it inside the scenario: a `static` is set in the first run only.
///
/// ```
/// use std::sync::Arc;
/// use strandline::explore::{self, OnceLock, thread};
///
/// explore::check(|| {
///     let winner = Arc::new(OnceLock::new());
///     let theirs = Arc::clone(&winner);
///     let other = thread::spawn(move || *theirs.get_or_init(|| "bo"));
///     assert_eq!(*winner.get_or_init(|| "ada"), other.join().unwrap());
/// });
/// ```
#[derive(Debug)]
pub struct OnceLock<T> {
    /// Release and acquire pass on the value.
    is_set: AtomicBool,
    setter: Mutex<()>,
    real: sync::OnceLock<T>,
}

impl<T> OnceLock<T> {
    /// A cell with no value yet.
    pub const fn new() -> Self {
        Self { is_set: AtomicBool::new(false), setter: Mutex::new(()), real: sync::OnceLock::new() }
    }

    /// As [`std::sync::OnceLock::get`].
    #[track_caller]
    pub fn get(&self) -> Option<&T> {
        self.is_set.load(Acquire).then(|| self.real.get())?
    }

    /// As [`std::sync::OnceLock::get_or_init`].
    #[track_caller]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if let Some(value) = self.get() {
            return value;
        }
        let _setter = self.setter.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = self.real.get().is_none();
        let value = self.real.get_or_init(make);
        if is_first {
            self.is_set.store(true, Release);
        }
        value
    }

    /// As [`std::sync::OnceLock::set`].
    #[track_caller]
    pub fn set(&self, value: T) -> Result<(), T> {
        let mut value = Some(value);
        self.get_or_init(|| value.take().expect("it is called once"));
        value.map_or(Ok(()), Err)
    }

    /// The value, with no need for an atomic access.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.real.get_mut()
    }

    /// Gives up the cell for its value.
    pub fn into_inner(self) -> Option<T> {
        self.real.into_inner()
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}
