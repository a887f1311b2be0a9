//! Stands in for [`std::cell::UnsafeCell`], and reports data races on it.
//!
//! Invariant: a use is no scheduling point. Two uses race if neither happens before the other, and
//! the vector clocks tell that however far apart the two ran.

use std::{cell, fmt};

use super::hook::{CellUse, hook};
use super::identity::Identity;

/// As [`std::cell::UnsafeCell`]. An exploration fails if two threads' uses of it are a data race.
/// Dropping it counts as a write.
///
/// The explorer sees a pointer being taken and not being used, so take a new one for each access.
///
/// ```
/// use strandline::explore::{self, cell::UnsafeCell};
///
/// explore::check(|| {
///     let cell = UnsafeCell::new(1);
///     // SAFETY: no other thread has the cell.
///     unsafe { *cell.get() += 1 };
///     assert_eq!(cell.into_inner(), 2);
/// });
/// ```
#[repr(C)]
pub struct UnsafeCell<T: ?Sized> {
    owner: Owner,
    real: cell::UnsafeCell<T>,
}

/// Tells the explorer of the drop, which the cell itself cannot if it is to give up its value.
struct Owner(Identity);

impl Owner {
    #[inline]
    #[track_caller]
    fn start_afresh(&mut self) {
        if let Some(hook) = hook() {
            hook.use_cell(self.0.address(), CellUse::Own);
        }
        self.0.reset();
    }
}

impl Drop for Owner {
    #[inline]
    fn drop(&mut self) {
        self.start_afresh();
    }
}

impl<T> UnsafeCell<T> {
    /// A cell that holds `value`.
    pub const fn new(value: T) -> Self {
        Self { owner: Owner(Identity), real: cell::UnsafeCell::new(value) }
    }

    /// Gives up the cell for its value.
    pub fn into_inner(self) -> T {
        self.real.into_inner()
    }
}

impl<T: ?Sized> UnsafeCell<T> {
    /// A pointer to the value. It counts as a write, which races with any other use.
    #[inline]
    #[track_caller]
    pub fn get(&self) -> *mut T {
        self.used(CellUse::Write);
        self.real.get()
    }

    /// A pointer for reading only. That races with a write, but not with another read.
    #[inline]
    #[track_caller]
    pub fn get_const(&self) -> *const T {
        self.used(CellUse::Read);
        self.real.get()
    }

    /// Calls `read` with [`get_const`](Self::get_const)'s pointer, as in loom.
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        let result = read(self.get_const());
        // The pointer was in use up to here, past whatever `read` released.
        self.used(CellUse::Read);
        result
    }

    /// Calls `write` with [`get`](Self::get)'s pointer, as in loom.
    #[track_caller]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        let result = write(self.get());
        self.used(CellUse::Write);
        result
    }

    /// The value, which no other thread can be using.
    #[track_caller]
    pub fn get_mut(&mut self) -> &mut T {
        self.owner.start_afresh();
        self.real.get_mut()
    }

    #[inline]
    #[track_caller]
    fn used(&self, how: CellUse) {
        // A value of no size has no memory to race on, and no address of its own.
        if size_of_val(self) > 0
            && let Some(hook) = self.owner.0.hook()
        {
            hook.use_cell(self.owner.0.address(), how);
        }
    }
}

impl<T: Default> Default for UnsafeCell<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> From<T> for UnsafeCell<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: ?Sized> fmt::Debug for UnsafeCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.real.fmt(f)
    }
}
