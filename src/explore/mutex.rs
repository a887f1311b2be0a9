//! Stands in for `std`'s `Mutex`.
//!
//! Invariant: an explored thread takes the real lock only once the model has given it the lock, so
//! it never blocks there. The real lock still guards the data and keeps the poison flag.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{self, LockResult, PoisonError, TryLockError, TryLockResult};

use super::hook::{Claim, Want, anything_is_explored, hook};
use super::identity::Identity;

/// A lock's hold in the model, given up on drop. It is empty outside an exploration.
pub(super) struct Held(pub Option<Claim>);

impl Held {
    #[inline]
    #[track_caller]
    pub fn acquire(lock: &Identity, want: Want) -> Self {
        if anything_is_explored() { Self::acquire_in_model(lock, want) } else { Self(None) }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn acquire_in_model(lock: &Identity, want: Want) -> Self {
        let Some(hook) = lock.hook() else { return Self(None) };
        Self(Some(hook.lock(lock.address(), want)))
    }

    #[inline]
    #[track_caller]
    pub fn try_acquire(lock: &Identity, want: Want) -> Option<Self> {
        let Some(hook) = lock.hook() else { return Some(Self(None)) };
        hook.try_lock(lock.address(), want).map(|claim| Self(Some(claim)))
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if let Some(claim) = self.0 {
            release(claim);
        }
    }
}

#[cold]
#[inline(never)]
fn release(claim: Claim) {
    hook().inspect(|hook| hook.unlock(claim));
}

#[cold]
#[inline(never)]
fn ignores_poison() -> bool {
    hook().is_some_and(|hook| hook.ignores_poison())
}

/// Joins a real lock's guard and the model's hold into one guard.
#[inline]
pub(super) fn guard<A, B>(
    result: LockResult<A>,
    held: Held,
    wrap: impl FnOnce(A, Held) -> B,
) -> LockResult<B> {
    let is_poisoned = result.is_err();
    let guard = wrap(result.unwrap_or_else(PoisonError::into_inner), held);
    if is_poisoned && !ignores_poison() { Err(PoisonError::new(guard)) } else { Ok(guard) }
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
        self.guard(Held::acquire(&self.id, Want::Mutex))
    }

    /// As [`std::sync::Mutex::try_lock`].
    #[inline]
    #[track_caller]
    pub fn try_lock(&self) -> TryLockResult<MutexGuard<'_, T>> {
        let held = Held::try_acquire(&self.id, Want::Mutex).ok_or(TryLockError::WouldBlock)?;
        map_try(self.real.try_lock(), |real| MutexGuard { real, held, mutex: self })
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

    #[inline]
    pub(super) fn guard(&self, held: Held) -> LockResult<MutexGuard<'_, T>> {
        guard(self.real.lock(), held, |real, held| MutexGuard { real, held, mutex: self })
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
    pub(super) held: Held,
    pub(super) mutex: &'a Mutex<T>,
}

guard_basics!(MutexGuard);

impl<T: ?Sized> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}
