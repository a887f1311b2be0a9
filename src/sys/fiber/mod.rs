//! Threads that take turns, for the explorer (chapter 2).
//!
//! A fiber is a real thread, with its own stack and thread-locals, that runs only when another has
//! handed it the turn. Waking a thread costs microseconds, and that is nearly all that a schedule
//! costs. So where it can, a hand-off stays in user space: `borrowed.rs` says how.
//!
//! Invariant: of a host and the fibers that descend from it, exactly one runs.

#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64", not(miri)))]
mod borrowed;
mod parked;

/// Elsewhere every fiber is parked.
#[cfg(not(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64", not(miri))))]
mod borrowed {
    pub(super) use super::parked::Context;

    pub(super) fn is_possible() -> bool {
        false
    }
}

#[cfg(test)]
mod fiber_tests;

use std::io;
use std::sync::Arc;
use std::thread::{self, Thread};

/// Keeps the calling thread, and those that it spawns, on the core that it is on. Starting or waking a
/// thread there needs no interrupt. Only Linux is asked, and a refusal costs nothing but time.
pub(crate) fn stay_on_this_core() {
    #[cfg(all(target_os = "linux", not(miri)))]
    {
        use std::ffi::c_int;
        unsafe extern "C" {
            safe fn sched_getcpu() -> c_int;
            fn sched_setaffinity(thread: c_int, size: usize, cores: &[u64; 16]) -> c_int;
        }
        let core = sched_getcpu() as usize;
        let cores = std::array::from_fn(|word| u64::from(word == core / 64) << (core % 64));
        // SAFETY: the kernel only reads `cores`, which has that size.
        unsafe { sched_setaffinity(0, size_of_val(&cores), &cores) };
    }
}

/// A thread that runs only in its turn.
#[derive(Clone)]
pub(crate) struct Fiber(Kind);

#[derive(Clone)]
enum Kind {
    Borrowed(Arc<borrowed::Context>),
    Parked(Arc<parked::Context>),
}

impl Fiber {
    /// The calling thread, which has the turn.
    pub fn host() -> Self {
        match borrowed::is_possible() {
            true => Self(Kind::Borrowed(borrowed::Context::host())),
            false => Self(Kind::Parked(parked::Context::host())),
        }
    }

    /// Adds a fiber to this one's family. On its first turn it runs `body` and drops its
    /// thread-locals. Then `successor` says who gets the turn.
    pub fn spawn(
        &self,
        name: String,
        body: impl FnOnce(Self) + Send + 'static,
        successor: impl FnOnce() -> Self + Send + 'static,
    ) -> io::Result<(Self, Thread)> {
        let builder = thread::Builder::new().name(name);
        match &self.0 {
            Kind::Borrowed(family) => {
                let wrap = |context| Self(Kind::Borrowed(context));
                let successor = Box::new(move || Arc::clone(successor().borrowed()));
                let new = family.spawn(builder, Box::new(move |me| body(wrap(me))), successor);
                new.map(|(context, thread)| (wrap(context), thread))
            }
            Kind::Parked(family) => {
                let wrap = |context| Self(Kind::Parked(context));
                let successor = Box::new(move || Arc::clone(successor().parked()));
                let new = family.spawn(builder, Box::new(move |me| body(wrap(me))), successor);
                new.map(|(context, thread)| (wrap(context), thread))
            }
        }
    }

    /// Hands the turn from this fiber, which is the caller, to `next`. Returns when it is back.
    pub fn switch_to(&self, next: &Self) {
        match &self.0 {
            Kind::Borrowed(me) => me.switch_to(next.borrowed()),
            Kind::Parked(me) => me.switch_to(next.parked()),
        }
    }

    fn borrowed(&self) -> &Arc<borrowed::Context> {
        let Kind::Borrowed(context) = &self.0 else { panic!("a fiber of another family") };
        context
    }

    fn parked(&self) -> &Arc<parked::Context> {
        let Kind::Parked(context) = &self.0 else { panic!("a fiber of another family") };
        context
    }
}
