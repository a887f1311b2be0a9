//! All that the stand-ins know of the explorer: a flag, and a table of functions.
//!
//! The first exploration fills in the table. A program that never explores so links none of what is
//! behind it. Locks, atomics and cells go by their addresses.
//!
//! Invariant: but for those that say so, only an explored thread calls these functions.

use std::any::Any;
use std::sync::atomic::{AtomicUsize, Ordering, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::trace::{Place, Value};

/// How many explorations are under way. Relaxed is enough: one is counted before its threads start,
/// and it matters to no other thread what it reads.
pub(super) static EXPLORATIONS: AtomicUsize = AtomicUsize::new(0);

pub(super) static HOOK: OnceLock<&'static dyn Hook> = OnceLock::new();

// ANCHOR: hook
/// Whether any thread of the process may be explored. In a server this one load, of a word that
/// nobody writes, is all that the stand-ins add to `std`'s types.
#[inline]
pub(super) fn anything_is_explored() -> bool {
    EXPLORATIONS.load(Relaxed) != 0
}

/// The explorer, if the calling thread is being explored.
#[inline]
pub(super) fn hook() -> Option<&'static dyn Hook> {
    if anything_is_explored() { look_up() } else { None }
}
// ANCHOR_END: hook

#[cold]
#[inline(never)]
fn look_up() -> Option<&'static dyn Hook> {
    HOOK.get().copied().filter(|hook| hook.is_explored())
}

pub(super) trait Hook: LockSteps + MemorySteps + ThreadSteps + Sync {}

impl<T: LockSteps + MemorySteps + ThreadSteps + Sync> Hook for T {}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Mutex,
    Read,
    Write,
}

pub(super) trait LockSteps {
    #[track_caller]
    fn lock(&self, lock: usize, want: Want);
    #[track_caller]
    fn try_lock(&self, lock: usize, want: Want) -> bool;
    fn unlock(&self, lock: usize);
    /// The threads of an ending run are made to unwind, and a destructor that unwrapped their
    /// poison would abort the process.
    fn ignores_poison(&self) -> bool;
    /// Returns whether the wait timed out.
    #[track_caller]
    fn wait(&self, condvar: usize, lock: usize, timeout: Option<Duration>) -> bool;
    #[track_caller]
    fn notify(&self, condvar: usize, all: bool);
}

/// An atomic, whose value goes by its bits.
pub(super) trait Atomic {
    fn address(&self) -> usize;
    /// What `bits` are, once they are cut to this type's width.
    fn value(&self, bits: u64) -> Value;
    fn get(&self) -> u64;
    fn set(&self, bits: u64);
}

#[derive(Clone, Copy)]
pub(super) enum Request {
    Load(Ordering),
    Store(u64, Ordering),
    Update(Update, u64, Ordering),
    Exchange { current: u64, new: u64, success: Ordering, failure: Ordering, is_weak: bool },
}

#[derive(Clone, Copy)]
pub(super) enum Update {
    Swap,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellUse {
    Read,
    Write,
    /// A drop or `get_mut`, after which the cell starts afresh.
    Own,
}

pub(super) trait MemorySteps {
    /// Any thread may call it. One that is not explored is noted as a stray user of `object`.
    fn is_user(&self, object: usize) -> bool;
    /// Any thread may call it, to free the address of `object` for another.
    fn forget(&self, object: usize);
    /// Returns what the operation read, as an error if it is an exchange that failed.
    #[track_caller]
    fn atomic(&self, atomic: &dyn Atomic, request: Request) -> Result<u64, u64>;
    #[track_caller]
    fn fence(&self, order: Ordering);
    #[track_caller]
    fn use_cell(&self, cell: usize, how: CellUse);
    /// Comes before a look at the count of an `Arc`, or a change of it.
    #[track_caller]
    fn count(&self, arc: usize, label: &'static str, releases: bool);
    /// Orders the caller after all the owners that `arc` has had.
    fn own(&self, arc: usize);
}

pub(super) type Body = Box<dyn FnOnce() + Send>;

/// An explored thread.
pub(super) struct Spawned {
    pub index: usize,
    pub thread: thread::Thread,
    pub outcome: Arc<Mutex<Option<thread::Result<()>>>>,
}

impl Spawned {
    pub fn has_outcome(&self) -> bool {
        self.outcome.lock().unwrap().is_some()
    }

    pub fn take_outcome(&self) -> thread::Result<()> {
        let outcome = self.outcome.lock().unwrap().take();
        outcome.expect("an explored thread is joined inside its own run")
    }
}

pub(super) trait ThreadSteps {
    /// Any thread may call it.
    fn is_explored(&self) -> bool;
    #[track_caller]
    fn step(&self, label: &'static str);
    #[track_caller]
    fn spawn(&self, name: Option<String>, body: Body) -> io::Result<Spawned>;
    #[track_caller]
    fn join(&self, thread: &Spawned) -> thread::Result<()>;
    #[track_caller]
    fn is_finished(&self, thread: &Spawned) -> bool;
    fn name(&self) -> Option<String>;
    #[track_caller]
    fn yield_now(&self);
    #[track_caller]
    fn sleep(&self, duration: Duration);
    #[track_caller]
    fn park(&self, timeout: Option<Duration>);
    #[track_caller]
    fn unpark(&self, thread: &thread::Thread);
    #[track_caller]
    fn now(&self) -> Instant;
    /// Returns whether the caller was in a waker before.
    fn set_in_waker(&self, is_in_waker: bool) -> bool;
    fn sometimes(&self, label: &'static str, is_so: bool);
    fn panic_caught(&self, payload: &(dyn Any + Send));
    fn is_directed(&self) -> bool;
    fn director(&self) -> Option<Arc<dyn Director>>;
}

/// Makes a run's decisions in the explorer's place, and keeps its own record of them. The
/// explorer's lock is held during each call, so none may call the explorer.
pub(crate) trait Director: Any + Send + Sync {
    /// Picks one of two or more `options`. The default is 0.
    fn choose(&self, options: usize) -> usize;

    /// Learns which thread would have run, had the last answer been 0, and where it stands. If it
    /// is the caller, so is this stack its own.
    fn preempted(
        &self,
        _name: Option<&str>,
        _group: usize,
        _place: Place,
        _is_caller: bool,
        _now: Duration,
    ) {
    }

    /// Learns of a call of [`sometimes`](super::sometimes).
    fn sometimes(&self, _label: &'static str, _is_so: bool) {}
}
