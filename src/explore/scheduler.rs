//! The lock around a run's model, and the turn that threads pass to each other.
//!
//! Explored thread `n` runs on carrier `n`, a thread that is kept from run to run.
//!
//! Invariant: only the thread whose turn it is runs explored code.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Instant;

use super::hook::Body;
use super::world::World;
use crate::sys::fiber::Fiber;

pub(super) struct Scheduler {
    state: Mutex<State>,
    /// The thread that starts each run. It has the turn between them.
    pub driver: Fiber,
    /// The real time at which every run's virtual clock starts.
    pub epoch: Instant,
    /// Whether a carrier ends with its explored thread, which drops its thread-locals.
    pub fresh_threads: bool,
}

#[derive(Default)]
pub(super) struct State {
    /// `None` between runs.
    pub world: Option<World>,
    pub carriers: Vec<Carrier>,
}

pub(super) struct Carrier {
    pub fiber: Fiber,
    pub thread: thread::Thread,
    /// The explored thread that it starts on its next turn. With none, that turn ends it.
    pub body: Option<Body>,
    /// Whether it is waiting for one.
    pub is_idle: bool,
}

/// The scheduler's lock, held during a run.
pub(super) struct Locked<'a>(pub MutexGuard<'a, State>);

impl Deref for Locked<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.0.world.as_ref().expect("a run is under way")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut World {
        self.0.world.as_mut().expect("a run is under way")
    }
}

impl Locked<'_> {
    /// Which explored thread runs on `carrier`.
    pub fn index_of(&self, carrier: &thread::Thread) -> Option<usize> {
        let mut in_use = self.0.carriers.iter().take(self.threads.len());
        in_use.position(|c| c.thread.id() == carrier.id())
    }
}

impl Scheduler {
    /// Makes the calling thread its driver.
    pub fn new(fresh_threads: bool) -> Arc<Self> {
        let driver = Fiber::host();
        Arc::new(Self { state: Mutex::default(), driver, epoch: Instant::now(), fresh_threads })
    }

    pub fn lock(&self) -> Locked<'_> {
        Locked(self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Unlocks, and returns the carrier of thread `next`, or the driver if the run is over.
    pub fn successor(&self, locked: Locked<'_>, next: Option<usize>) -> Fiber {
        next.map_or(&self.driver, |next| &locked.0.carriers[next].fiber).clone()
    }
}
