//! Stands in for `std`'s `Mutex`.
//!
//! Invariant: an explored thread takes the real lock only once the model has given it the lock, so
//! it never blocks there. The real lock still guards the data and keeps the poison flag.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::{self, LockResult, PoisonError, TryLockError, TryLockResult};

use super::hook::{Want, anything_is_explored, hook};
use super::identity::Identity;

/// A stand-in for a lock.
pub(super) trait Lock {
    fn id(&self) -> &Identity;
}

/// A hold on a lock in the model, given up on drop. Outside an exploration it is only a reference.
pub(super) struct Held<'a, L: Lock + ?Sized>(pub &'a L);

impl<L: Lock + ?Sized> Drop for Held<'_, L> {
    #[inline]
    fn drop(&mut self) {
        if anything_is_explored() {
            release(self.0.id());
        }
    }
}

/// Returns when the model has given the caller the lock.
#[inline]
#[track_caller]
pub(super) fn acquire(lock: &Identity, want: Want) {
    if anything_is_explored() {
        acquire_in_model(lock, want);
    }
}

#[inline]
#[track_caller]
pub(super) fn try_acquire(lock: &Identity, want: Want) -> bool {
    let Some(hook) = lock.hook() else { return true };
    hook.try_lock(lock.address(), want)
}

#[cold]
#[inline(never)]
#[track_caller]
fn acquire_in_model(lock: &Identity, want: Want) {
    if let Some(hook) = lock.hook() {
        hook.lock(lock.address(), want);
    }
}

#[cold]
#[inline(never)]
fn release(lock: &Identity) {
    hook().inspect(|hook| hook.unlock(lock.address()));
}

#[cold]
#[inline(never)]
fn heeds_poison() -> bool {
    !hook().is_some_and(|hook| hook.ignores_poison())
}

/// Wraps a real lock's guard, and passes on its poison unless the model says not to.
#[inline]
pub(super) fn guard<A, B>(result: LockResult<A>, wrap: impl FnOnce(A) -> B) -> LockResult<B> {
    // A guard that was alive across this call would need a way to be dropped if the call panicked.
    let result = ManuallyDrop::new(result);
    let is_poisoned = result.is_err() && heeds_poison();
    let guard = wrap(ManuallyDrop::into_inner(result).unwrap_or_else(PoisonError::into_inner));
    if is_poisoned { Err(PoisonError::new(guard)) } else { Ok(guard) }
}

/// Wraps the guard in a result, poisoned or not.
#[inline]
pub(super) fn map_lock<A, B>(result: LockResult<A>, wrap: impl FnOnce(A) -> B) -> LockResult<B> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(poisoned) => Err(PoisonError::new(wrap(poisoned.into_inner()))),
    }
}

pub(super) fn map_try<A, B>(
    result: TryLockResult<A>,
    wrap: impl FnOnce(A) -> B,
) -> TryLockResult<B> {
    match result {
        Ok(guard) => Ok(wrap(guard)),
        Err(TryLockError::Poisoned(poisoned)) => Ok(map_lock(Err(poisoned), wrap)?),
        Err(TryLockError::WouldBlock) => Err(TryLockError::WouldBlock),
    }
}

/// The methods and traits that `Mutex` and `RwLock` have in common, none of them a step.
macro_rules! lock_basics {
    ($lock:ident) => {
        impl<T> $lock<T> {
            /// An unlocked lock.
            pub const fn new(value: T) -> Self {
                Self { id: Identity, real: std::sync::$lock::new(value) }
            }

            /// Gives up the lock for its value.
            pub fn into_inner(self) -> LockResult<T> {
                self.real.into_inner()
            }
        }

        impl<T: ?Sized> $lock<T> {
            /// The value, with no need to lock.
            pub fn get_mut(&mut self) -> LockResult<&mut T> {
                self.real.get_mut()
            }

            /// Whether a thread panicked while it held the lock.
            pub fn is_poisoned(&self) -> bool {
                self.real.is_poisoned()
            }

            /// Forgets that a thread panicked while it held the lock.
            pub fn clear_poison(&self) {
                self.real.clear_poison();
            }
        }

        impl<T: ?Sized> Lock for $lock<T> {
            fn id(&self) -> &Identity {
                &self.id
            }
        }

        impl<T: Default> Default for $lock<T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $lock<T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $lock<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.real.fmt(f)
            }
        }
    };
}

macro_rules! guard_basics {
    ($guard:ident) => {
        impl<T: ?Sized> Deref for $guard<'_, T> {
            type Target = T;

            fn deref(&self) -> &T {
                &self.real
            }
        }

        impl<T: ?Sized + fmt::Debug> fmt::Debug for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&**self, f)
            }
        }

        impl<T: ?Sized + fmt::Display> fmt::Display for $guard<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&**self, f)
            }
        }
    };
}

pub(super) use {guard_basics, lock_basics};

/// As [`std::sync::Mutex`].
///
/// ```
/// let count = strandline::explore::Mutex::new(1);
/// *count.lock().unwrap() += 1;
/// assert_eq!(count.into_inner().unwrap(), 2);
/// ```
#[repr(C)]
pub struct Mutex<T: ?Sized> {
    id: Identity,
    pub(super) real: sync::Mutex<T>,
}

lock_basics!(Mutex);

impl<T: ?Sized> Mutex<T> {
    /// As [`std::sync::Mutex::lock`].
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> LockResult<MutexGuard<'_, T>> {
        acquire(&self.id, Want::Mutex);
        guard(self.real.lock(), |real| MutexGuard { real, held: Held(self) })
    }

    /// As [`std::sync::Mutex::try_lock`].
    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        let held = try_acquire(&self.id, Want::Mutex).then(|| Held(self));
        let held = held.ok_or(TryLockError::WouldBlock)?;
        map_try(self.real.try_lock(), |real| MutexGuard { real, held })
    }

    /// Runs `code` with the lock held. It makes no guard that could be explored, and so costs the
    /// engine's hottest paths hardly more than `std`'s lock.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn with<R>(&self, code: impl FnOnce(&mut T) -> R) -> R {
        if anything_is_explored() {
            self.with_guard(code)
        } else {
            code(&mut self.real.lock().unwrap())
        }
    }

    #[cold]
    #[track_caller]
    fn with_guard<R>(&self, code: impl FnOnce(&mut T) -> R) -> R {
        code(&mut self.lock().unwrap())
    }
}

/// As [`std::sync::MutexGuard`].
///
/// ```
/// let mutex = strandline::explore::Mutex::new(());
/// let guard = mutex.lock().unwrap();
/// assert!(mutex.try_lock().is_err());
/// drop(guard);
/// assert!(mutex.try_lock().is_ok());
/// ```
#[must_use = "the mutex unlocks as soon as the guard is dropped"]
pub struct MutexGuard<'a, T: ?Sized> {
    pub(super) real: sync::MutexGuard<'a, T>,
    pub(super) held: Held<'a, Mutex<T>>,
}

guard_basics!(MutexGuard);

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}
