//! A mutex and a semaphore for tasks, which wait without holding up their threads (chapter 23).

use std::fmt;
use std::ops::{Deref, DerefMut};

use super::monitor::{Monitor, Stock};
use crate::sync::Arc;

/// A lock that a task may hold across an `await`. Waiters get it in the order in which they came.
///
/// Where no `await` comes between locking and unlocking, `std`'s is quicker. A panic does not poison
/// this one.
///
/// ```
/// use strandline::task::{Mutex, block_on, join, yield_now};
///
/// let balance = Mutex::new(0);
/// let deposit = async || {
///     let mut balance = balance.lock().await;
///     let before = *balance;
///     yield_now().await;
///     *balance = before + 1;
/// };
/// block_on(join(deposit(), deposit()));
/// assert_eq!(*balance.try_lock().unwrap(), 2);
/// ```
pub struct Mutex<T>(Monitor<Option<Box<T>>>);

impl<T> Stock for Option<Box<T>> {
    fn units(&self) -> [usize; 2] {
        [usize::from(self.is_some()), 0]
    }
}

impl<T> Mutex<T> {
    /// An unlocked mutex that guards `value`.
    pub fn new(value: T) -> Self {
        Self(Monitor::new(Some(Box::new(value))))
    }

    /// Waits for the lock. Dropping the future gives up its place in the line.
    pub async fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard { mutex: self, value: self.0.wait(0, Option::take).await }
    }

    /// Takes the lock if nobody has it or waits for it.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_take(0, Option::take).map(|value| MutexGuard { mutex: self, value })
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

/// Holds a [`Mutex`], which has an example, until it is dropped.
pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    value: Option<Box<T>>,
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("a guard has the value until it is dropped")
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.value.as_mut().expect("a guard has the value until it is dropped")
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        self.mutex.0.update(|place| *place = self.value.take());
    }
}

/// Lets a limited number of tasks do something at once. Waiters get their permits in the order in
/// which they came. Clones share the permits.
///
/// ```
/// use strandline::task::{Semaphore, block_on};
///
/// let downloads = Semaphore::new(1);
/// let permit = block_on(downloads.acquire());
/// assert!(downloads.try_acquire().is_none());
/// drop(permit);
/// assert!(downloads.try_acquire().is_some());
/// ```
#[derive(Clone)]
pub struct Semaphore(Arc<Monitor<usize>>);

impl Stock for usize {
    fn units(&self) -> [usize; 2] {
        [*self, 0]
    }
}

impl Semaphore {
    /// A semaphore with that many free permits.
    pub fn new(permits: usize) -> Self {
        Self(Arc::new(Monitor::new(permits)))
    }

    /// Waits for a permit. Dropping the future gives up its place in the line.
    pub async fn acquire(&self) -> SemaphorePermit {
        self.0.wait(0, |free| *free -= 1).await;
        SemaphorePermit(self.clone())
    }

    /// Takes a permit if one is free and nobody waits for it.
    pub fn try_acquire(&self) -> Option<SemaphorePermit> {
        self.0.try_take(0, |free| *free -= 1).map(|()| SemaphorePermit(self.clone()))
    }
}

/// One permit of a [`Semaphore`], which has an example. Dropping it, in any task, gives it back.
#[derive(Debug)]
#[must_use = "dropping a permit gives it back at once"]
pub struct SemaphorePermit(Semaphore);

impl Drop for SemaphorePermit {
    fn drop(&mut self) {
        self.0.0.update(|free| *free += 1);
    }
}

impl<T> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutex").finish_non_exhaustive()
    }
}

impl<T: fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").finish_non_exhaustive()
    }
}
