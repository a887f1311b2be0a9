//! The part of a stand-in by which a run knows it.
//!
//! Invariant: an `Identity` takes no space, and comes first in a `repr(C)` struct, so its address
//! is that of the lock or atomic and of no other.

use super::hook::{HOOK, Hook, anything_is_explored};

pub(super) struct Identity;

impl Identity {
    /// The explorer, if the calling thread is being explored.
    #[inline]
    pub fn hook(&self) -> Option<&'static dyn Hook> {
        if anything_is_explored() { self.look_up() } else { None }
    }

    /// Makes the run forget all that was done with the object, as its sole owner may.
    #[inline]
    pub fn reset(&mut self) {
        if anything_is_explored() {
            self.forget();
        }
    }

    #[inline]
    pub fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[cold]
    #[inline(never)]
    fn look_up(&self) -> Option<&'static dyn Hook> {
        HOOK.get().copied().filter(|hook| hook.is_user(self.address()))
    }

    #[cold]
    #[inline(never)]
    fn forget(&self) {
        HOOK.get().inspect(|hook| hook.forget(self.address()));
    }
}

impl Drop for Identity {
    // The next object at this address must not inherit this one's past.
    #[inline]
    fn drop(&mut self) {
        self.reset();
    }
}
