//! Stands in for `std`'s `RwLock`, in the same way as the mutex does.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{self, LockResult, TryLockError, TryLockResult};

use super::hook::Want;
use super::identity::Identity;
use super::mutex::{Held, Lock, acquire, guard, guard_basics, lock_basics, map_try, try_acquire};

/// As [`std::sync::RwLock`]. A writer that waits may hold back new readers, as it does on Linux.
///
/// ```
/// let lock = strandline::explore::RwLock::new(1);
/// *lock.write().unwrap() += 1;
/// assert_eq!(*lock.read().unwrap(), 2);
/// ```
#[repr(C)]
pub struct RwLock<T: ?Sized> {
    id: Identity,
    real: sync::RwLock<T>,
}

lock_basics!(RwLock);

impl<T: ?Sized> RwLock<T> {
    /// As [`std::sync::RwLock::read`].
    #[inline]
    #[track_caller]
    pub fn read(&self) -> LockResult<RwLockReadGuard<'_, T>> {
        acquire(&self.id, Want::Read);
        guard(self.real.read(), |real| RwLockReadGuard { real, _held: Held(self) })
    }

    /// As [`std::sync::RwLock::write`].
    #[inline]
    #[track_caller]
    pub fn write(&self) -> LockResult<RwLockWriteGuard<'_, T>> {
        acquire(&self.id, Want::Write);
        guard(self.real.write(), |real| RwLockWriteGuard { real, _held: Held(self) })
    }

    /// As [`std::sync::RwLock::try_read`].
    #[inline]
    #[track_caller]
    pub fn try_read(&self) -> TryLockResult<RwLockReadGuard<'_, T>> {
        let held = try_acquire(&self.id, Want::Read).then(|| Held(self));
        let _held = held.ok_or(TryLockError::WouldBlock)?;
        map_try(self.real.try_read(), |real| RwLockReadGuard { real, _held })
    }

    /// As [`std::sync::RwLock::try_write`].
    #[inline]
    #[track_caller]
    pub fn try_write(&self) -> TryLockResult<RwLockWriteGuard<'_, T>> {
        let held = try_acquire(&self.id, Want::Write).then(|| Held(self));
        let _held = held.ok_or(TryLockError::WouldBlock)?;
        map_try(self.real.try_write(), |real| RwLockWriteGuard { real, _held })
    }
}

/// As [`std::sync::RwLockReadGuard`].
///
/// ```
/// let lock = strandline::explore::RwLock::new(());
/// let _reading = lock.read().unwrap();
/// assert!(lock.try_write().is_err());
/// ```
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct RwLockReadGuard<'a, T: ?Sized> {
    real: sync::RwLockReadGuard<'a, T>,
    _held: Held<'a, RwLock<T>>,
}

guard_basics!(RwLockReadGuard);

/// As [`std::sync::RwLockWriteGuard`].
///
/// ```
/// let lock = strandline::explore::RwLock::new(());
/// let _writing = lock.write().unwrap();
/// assert!(lock.try_read().is_err());
/// ```
#[must_use = "the lock is released as soon as the guard is dropped"]
pub struct RwLockWriteGuard<'a, T: ?Sized> {
    real: sync::RwLockWriteGuard<'a, T>,
    _held: Held<'a, RwLock<T>>,
}

guard_basics!(RwLockWriteGuard);

impl<T: ?Sized> DerefMut for RwLockWriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}
