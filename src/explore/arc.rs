//! Stands in for `std`'s `Arc`.
//!
//! Invariant: as in the real one, each drop is a release, and whoever finds that it is the last
//! owner acquires them all.

use std::ops::Deref;
use std::{fmt, sync};

use super::hook::hook;

/// As [`std::sync::Arc`], without weak references. The explorer sees its count, so it tries each
/// thread as the last owner, and knows that one to come after all the others.
///
/// ```
/// use strandline::explore::{self, Arc, thread};
///
/// explore::check(|| {
///     let mine = Arc::new(7);
///     let theirs = Arc::clone(&mine);
///     let other = thread::spawn(move || Arc::into_inner(theirs));
///     assert_eq!(Arc::into_inner(mine).xor(other.join().unwrap()), Some(7));
/// });
/// ```
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arc<T: ?Sized>(
    /// Taken only by a method that consumes it.
    Option<sync::Arc<T>>,
);

impl<T> Arc<T> {
    /// The first owner of `value`.
    pub fn new(value: T) -> Self {
        sync::Arc::new(value).into()
    }

    /// As [`std::sync::Arc::try_unwrap`].
    #[track_caller]
    pub fn try_unwrap(mut this: Self) -> Result<T, Self> {
        this.count("try_unwrap an Arc", false, true);
        sync::Arc::try_unwrap(this.0.take().expect("it is whole")).map_err(Self::from)
    }

    /// As [`std::sync::Arc::into_inner`].
    #[track_caller]
    pub fn into_inner(mut this: Self) -> Option<T> {
        this.count("give up an Arc", true, true);
        sync::Arc::into_inner(this.0.take()?)
    }
}

impl<T: ?Sized> Arc<T> {
    /// As [`std::sync::Arc::get_mut`].
    #[track_caller]
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        this.count("get_mut an Arc", false, true);
        sync::Arc::get_mut(this.0.as_mut()?)
    }

    /// As [`std::sync::Arc::strong_count`], which orders nothing.
    #[track_caller]
    pub fn strong_count(this: &Self) -> usize {
        this.count("count an Arc", false, false);
        sync::Arc::strong_count(this.real())
    }

    /// As [`std::sync::Arc::as_ptr`].
    pub fn as_ptr(this: &Self) -> *const T {
        sync::Arc::as_ptr(this.real())
    }

    /// As [`std::sync::Arc::ptr_eq`].
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        sync::Arc::ptr_eq(this.real(), other.real())
    }

    fn real(&self) -> &sync::Arc<T> {
        self.0.as_ref().expect("it is whole")
    }

    #[track_caller]
    fn count(&self, label: &'static str, releases: bool, may_own: bool) {
        let Some(hook) = hook() else { return };
        // The value may begin with a lock or an atomic. What comes before it is the `Arc`'s own.
        let address = Self::as_ptr(self).addr() - 1;
        hook.count(address, label, releases);
        if may_own && sync::Arc::strong_count(self.real()) == 1 {
            hook.own(address);
        }
    }
}

impl<T: ?Sized> Clone for Arc<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.count("clone an Arc", false, false);
        Self(self.0.clone())
    }
}

impl<T: ?Sized> Drop for Arc<T> {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.count("drop an Arc", true, true);
        }
    }
}

impl<T: ?Sized> Deref for Arc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.real()
    }
}

/// This is also the way to an `Arc` of a slice or a `dyn` trait.
impl<T: ?Sized> From<sync::Arc<T>> for Arc<T> {
    fn from(real: sync::Arc<T>) -> Self {
        Self(Some(real))
    }
}

impl<T: Default> Default for Arc<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Arc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.real().fmt(f)
    }
}
