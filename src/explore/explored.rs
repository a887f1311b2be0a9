//! An explored thread's own view of its run: whether it is in one, and how it pauses.
//!
//! Whoever pauses picks its own successor, so a thread that carries on costs no hand-off.
//!
//! Invariant: after a failure, no thread of a search gets past a pause. Unwinding it would run
//! destructors that lock, join and panic, and could end the process before the failure is reported.

use std::cell::RefCell;
use std::panic::{self, Location};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use super::footprint::Footprint;
use super::scheduler::{Locked, Scheduler};
use super::thread_state::Wait;
use super::trace::Op;
use super::world::Phase;
use crate::sys::fiber::Fiber;

/// What is behind the stand-ins' hook.
pub(super) struct Model;

#[derive(Clone)]
pub(super) struct Explored {
    pub scheduler: Arc<Scheduler>,
    pub index: usize,
    pub fiber: Fiber,
    pub is_directed: bool,
}

/// The payload with which a cancelled thread unwinds.
pub(super) struct Cancelled;

thread_local! {
    /// Set while explored code runs.
    pub(super) static CURRENT: RefCell<Option<Rc<Explored>>> = const { RefCell::new(None) };
}

/// The explored threads that are dropping their thread-locals, of which `CURRENT` may go first.
static EXITING: Mutex<Vec<(ThreadId, Explored)>> = Mutex::new(Vec::new());

/// The length of `EXITING`, so that other threads seldom lock it. Relaxed is enough: it
/// matters only to a thread that has counted itself.
static EXITING_COUNT: AtomicUsize = AtomicUsize::new(0);

/// The calling thread, which is being explored.
pub(super) fn me() -> Rc<Explored> {
    current().expect("only an explored or simulated thread can do this")
}

/// The calling thread, if it is being explored.
pub(super) fn current() -> Option<Rc<Explored>> {
    let current = CURRENT.try_with(|me| me.borrow().clone()).ok().flatten();
    if current.is_some() || EXITING_COUNT.load(Relaxed) == 0 {
        return current;
    }
    let id = thread::current().id();
    exiting().iter().find(|(thread, _)| *thread == id).map(|(_, me)| Rc::new(me.clone()))
}

fn exiting() -> MutexGuard<'static, Vec<(ThreadId, Explored)>> {
    EXITING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Explored {
    pub fn lock(&self) -> Locked<'_> {
        self.scheduler.lock()
    }

    /// A scheduling point before an operation that touches `next`. Returns when `wait` is satisfied
    /// and this thread has been picked.
    #[track_caller]
    pub fn pause<'a>(&'a self, mut locked: Locked<'a>, wait: Wait, next: Footprint) -> Locked<'a> {
        let me = locked.me();
        (me.wait, me.next, me.place) = (wait, next, Location::caller());
        self.switch(locked)
    }

    /// A scheduling point that only a run with fine steps has.
    #[track_caller]
    pub fn pause_if_fine<'a>(&'a self, locked: Locked<'a>, next: Footprint) -> Locked<'a> {
        if locked.rules.fine_steps { self.pause(locked, Wait::Nothing, next) } else { locked }
    }

    /// A scheduling point before something that the explorer cannot see.
    #[track_caller]
    pub fn step(&self, label: &'static str, next: Footprint) -> Locked<'_> {
        let mut locked = self.lock();
        // The thread has done something already, although the explorer did not see it.
        locked.me().starting = false;
        locked = self.pause(locked, Wait::Nothing, next);
        locked.log(Op::Plain(label));
        locked
    }

    /// As `pause`, for a thread whose wait has been set already.
    // ANCHOR: switch
    pub fn switch<'a>(&'a self, mut locked: Locked<'a>) -> Locked<'a> {
        loop {
            locked = unwind_if_cancelled(locked);
            let next = locked.pick();
            if next != Some(self.index) {
                locked = self.hand_over(locked, next);
            }
            // Only a cancelled thread is picked when it cannot run.
            if locked.phase == Phase::Running || locked.can_run(self.index) {
                locked.me().wait = Wait::Nothing;
                return unwind_if_cancelled(locked);
            }
        }
    }
    // ANCHOR_END: switch

    /// Gives the turn to thread `next`, or for good to the driver, and returns when it is back.
    pub fn hand_over<'a>(&'a self, locked: Locked<'a>, next: Option<usize>) -> Locked<'a> {
        self.fiber.switch_to(&self.scheduler.successor(locked, next));
        self.lock()
    }

    /// If the run has halted, tells the driver and never returns.
    pub fn stop_if_halted<'a>(&'a self, locked: Locked<'a>) {
        if locked.phase == Phase::Halted {
            self.hand_over(locked, None);
        }
    }

    /// Keeps the calling thread explored while its thread-locals are dropped.
    pub fn begin_exit(&self) {
        exiting().push((thread::current().id(), self.clone()));
        EXITING_COUNT.fetch_add(1, Relaxed);
    }
}

/// Undoes `begin_exit`, for a thread that has ended.
pub(super) fn end_exit(thread: ThreadId) {
    exiting().retain(|(other, _)| *other != thread);
    EXITING_COUNT.fetch_sub(1, Relaxed);
}

/// A thread that unwinds already, or is dropping its thread-locals, would abort the process.
pub(super) fn unwind_if_cancelled(mut locked: Locked<'_>) -> Locked<'_> {
    let me = locked.me();
    if me.cancelled && !me.exiting && !thread::panicking() && cfg!(panic = "unwind") {
        (me.wait, me.deadline) = (Wait::Nothing, None);
        // Counted, in case the thread catches this and tries again for ever.
        locked.count_step();
        if locked.phase == Phase::Ending {
            drop(locked);
            panic::resume_unwind(Box::new(Cancelled));
        }
    }
    locked
}
