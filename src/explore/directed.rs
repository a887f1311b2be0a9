//! Runs that the simulator directs (chapter 20).
//!
//! A [`Director`] makes every decision of one run and keeps its own record of them, so the explorer
//! keeps none. Memory is sequentially consistent, time passes only when every thread waits, no
//! wake-up is spurious, no waker is preempted, and thread-locals are fresh. Each thread is in a
//! *group*, at first that of its parent,
//! which can be suspended: for a while to pause a host, or for good to crash it.
//!
//! A run is *ending* from its first failure, from [`end`], or when its main closure returns. Then
//! the director is asked no more, no group is suspended, panics fail nothing and print nothing,
//! and locks report no poison. The main thread is woken and runs first. Once it has finished, the
//! threads that are left unwind, oldest first, and any that cannot end is parked for ever.
//!
//! Invariant: of the functions here only [`wait`] lets another thread run.

use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::carrier::Driver;
use super::chooser::Chooser;
use super::explored;
pub(crate) use super::hook::Director;
use super::hook::hook;
use super::schedule::Rules;
use super::strategy::Strategy;
use super::thread_state::Wait;
use super::trace::FailureKind;
use super::watchdog::{PATIENCE, Watchdog};
use super::world::{Phase, Verdict, World};
use super::{panics, runner};

/// Runs `main` once, as thread 0 of group 0, and returns the run's first failure. After `max_steps`
/// the run fails as an endless loop.
pub(crate) fn run(
    director: Arc<dyn Director>,
    max_steps: usize,
    main: impl FnOnce() + Send + 'static,
) -> Option<Verdict> {
    runner::install();
    let rules = Rules { timeouts: true, whole_wakers: true, ..Rules::default() };
    let strategy = Strategy::Directed(Arc::clone(&director));
    let mut world = World::new(rules, Chooser::default(), strategy, max_steps);
    world.director = Some(director);
    let main = Box::new(move || {
        panics::catch_main(main);
        end();
    });
    let work = |watchdog| {
        // Every run starts dozens of threads. The system picks a core afresh for the next run.
        crate::sys::fiber::stay_on_this_core();
        Driver::new(watchdog, true).run(world, main).verdict
    };
    Watchdog::supervise(PATIENCE, work, |stuck| stuck.verdict.clone())
}

/// The director of the calling thread's run, if it is in a directed one.
#[inline]
pub(crate) fn director() -> Option<Arc<dyn Director>> {
    hook()?.director()
}

/// Whether the calling thread is in a directed run.
#[inline]
pub(crate) fn is_directed() -> bool {
    hook().is_some_and(|hook| hook.is_directed())
}

fn with_world<R>(action: impl FnOnce(&mut World) -> R) -> R {
    action(&mut explored::me().lock())
}

/// The virtual time since the run began.
pub(crate) fn now() -> Duration {
    with_world(|world| world.clock)
}

/// The calling thread. Threads are numbered from 0, in the order in which they were spawned.
pub(crate) fn me() -> usize {
    with_world(|world| world.running)
}

/// Blocks until [`wake`] is called for this thread, or [`now`] reaches `deadline`. No other thread
/// runs between the caller's look at its condition and this call, so no wake-up is lost.
#[track_caller]
pub(crate) fn wait(deadline: Option<Duration>) {
    let me = explored::me();
    let mut world = me.lock();
    let is_due = deadline.is_some_and(|deadline| deadline <= world.clock);
    let state = world.me();
    state.place = Location::caller();
    if !is_due {
        (state.wait, state.deadline) = (Wait::Wake, deadline);
    }
    me.switch(world);
}

/// Ends the [`wait`] of `thread`. If it is in none, nothing happens, now or later.
pub(crate) fn wake(thread: usize) {
    with_world(|world| {
        if world.threads[thread].wait == Wait::Wake {
            world.wake(thread);
        }
    });
}

pub(crate) fn group() -> usize {
    with_world(|world| world.me().group)
}

/// Moves the calling thread, and so the threads that it spawns from now on, to `group`.
pub(crate) fn set_group(group: usize) {
    with_world(|world| {
        world.me().group = group;
        world.list_live();
    });
}

/// Stops or restarts the threads of `group`, whose deadlines pass meanwhile. A caller that is in
/// the group stops at its next step.
pub(crate) fn suspend(group: usize, is_suspended: bool) {
    with_world(|world| {
        world.suspended.retain(|&other| other != group);
        if is_suspended && world.phase == Phase::Running {
            world.suspended.push(group);
        }
        world.list_live();
    });
}

/// Fails the run as a panic would, but the caller goes on.
pub(crate) fn fail(message: impl Into<String>) {
    with_world(|world| world.fail(FailureKind::Panic, message.into()));
}

pub(crate) fn has_failed() -> bool {
    with_world(|world| world.verdict.is_some())
}

/// Judges the run: nothing that happens from now on can fail it.
pub(crate) fn end() {
    with_world(World::end);
}
