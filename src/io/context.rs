//! The handle to an event loop, and the ways in which work reaches it (chapter 12).
//!
//! The loop itself is in `run_loop.rs`.
//!
//! Invariant: no user's value is run or dropped under the context's lock.

use std::time::Duration;
use std::{fmt, io, mem};

use crate::PanicHook;
use crate::exec::TimerKey;
use crate::explore::is_exploring;
use crate::io::fake_poller::Poller;
use crate::io::run_loop::{State, Work};
use crate::io::tenant::{Tenancy, Tenant};
use crate::io::{Permit, Source};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Arc, Condvar, Instant, Mutex, MutexGuard, Weak};
use crate::sys::{self, Event};

/// A wait that brings this many events has hardly ever slept, because the first would have ended it.
const BUSY: usize = 16;

/// A boxed job. Whatever lives in a box already can be queued without allocating.
pub(crate) trait Task: Send {
    fn run(self: Box<Self>);
}

impl<F: FnOnce() + Send> Task for F {
    fn run(self: Box<Self>) {
        self();
    }
}

/// Runs jobs, timers and socket events on the threads that call [`run`](Self::run).
///
/// A clone is another handle to the same context. Work that has not run is dropped with the last
/// handle, so a queued job that holds one keeps the context alive.
///
/// ```
/// use strandline::io::IoContext;
///
/// let context = IoContext::new()?;
/// let (sender, receiver) = std::sync::mpsc::channel();
/// context.post(move || sender.send("hello").unwrap());
/// context.run(); // returns when no work is left
/// assert_eq!(receiver.try_recv(), Ok("hello"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct IoContext(Arc<Shared>);

/// A handle for things that the context's own queues may hold, and that must not keep it alive.
#[derive(Clone)]
pub(crate) struct WeakContext(Weak<Shared>);

struct Shared {
    state: Mutex<State>,
    /// Where idle threads park while another has the poll.
    idle: Condvar,
    /// Where a service's stop waits for the queued work to run out.
    rested: Condvar,
    /// Somebody has waited on `rested`. Relaxed is enough: it is only used under the lock.
    is_watched: AtomicBool,
    poller: Poller,
    /// An explored context has none, since its clock is virtual.
    wake_timer: Option<sys::WakeTimer>,
    panics: PanicHook,
    tenant: Tenancy,
}

impl IoContext {
    /// Makes a context with no work and no threads. Fails if the system has no descriptors left.
    pub fn new() -> io::Result<Self> {
        Self::with_panic_hook(PanicHook::default())
    }

    /// Like [`new`](Self::new), and reports jobs that panic to `panics`.
    pub fn with_panic_hook(panics: PanicHook) -> io::Result<Self> {
        let (state, idle) = (Mutex::new(State::new()), Condvar::new());
        let (rested, is_watched) = (Condvar::new(), AtomicBool::new(false));
        let (poller, tenant) = (Poller::new()?, Tenancy::default());
        let wake_timer = (!is_exploring()).then(|| sys::WakeTimer::new(&poller)).transpose()?;
        Ok(Self(Arc::new(Shared {
            state,
            idle,
            rested,
            is_watched,
            poller,
            wake_timer,
            panics,
            tenant,
        })))
    }

    /// Queues `job`, from any thread, and returns without running it.
    ///
    /// Jobs start in the order posted, but may overlap if several threads run the context.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        let permit = Permit::issue(size_of_val(&job));
        self.submit(Box::new(move || permit.run(job)));
    }

    // ANCHOR: submit
    /// Queues a user's task, or drops it if no thread will ever run it. Call it with no lock held.
    pub(super) fn submit(&self, task: Box<dyn Task>) {
        let mut state = self.lock();
        if !state.closed {
            state.push(Work::Task(task));
            self.wake_one(state);
        }
    }
    // ANCHOR_END: submit

    /// Queues `tasks` under one lock, and wakes a sleeping thread for them.
    pub(crate) fn schedule(&self, tasks: impl IntoIterator<Item = Box<dyn Task>>) {
        let mut state = self.lock();
        for task in tasks {
            state.push(Work::Task(task));
        }
        self.wake_one(state);
    }

    /// Undoes [`stop`](Self::stop). Call it after every `run` has returned.
    pub fn restart(&self) {
        let mut state = self.lock();
        state.stopped = state.closed;
    }

    /// Whether the context has been stopped and not restarted.
    pub fn is_stopped(&self) -> bool {
        self.lock().stopped
    }

    #[track_caller]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap()
    }

    pub(super) fn idle(&self) -> &Condvar {
        &self.0.idle
    }

    /// The name under which the first release of exercise 12 calls it.
    #[cfg(feature = "mine")]
    #[allow(dead_code)]
    pub(super) fn bench(&self) -> &Condvar {
        self.idle()
    }

    /// Appends the sockets' events. If there are none, sleeps for at most `timeout`.
    #[track_caller]
    pub(super) fn wait_for_events(&self, events: &mut Vec<Event>, timeout: Option<Duration>) {
        let timer = self.0.wake_timer.as_ref();
        let timeout = timeout.map(|timeout| timer.map_or(timeout, |timer| timer.prepare(timeout)));
        self.0.poller.wait(events, timeout).expect("the context owns a working poller");
        // A thread that never sleeps keeps its core for a whole time slice, which on Linux is some
        // milliseconds. Another worker that waits for that core would answer nobody for so long.
        if cfg!(target_os = "linux") && events.len() >= BUSY {
            std::thread::yield_now();
        }
    }

    /// Ends the current `wait_for_events`, or the next one if none is under way.
    #[track_caller]
    pub(super) fn interrupt_wait(&self) {
        self.0.poller.wake();
    }

    /// How often `interrupt_wait` has been called, in an exploration.
    #[cfg(test)]
    pub(super) fn interrupts(&self) -> usize {
        self.0.poller.wakes()
    }
}

// What guards, timers, strands and sockets need from the context.
impl IoContext {
    pub(crate) fn add_guard(&self) {
        self.lock().guards += 1;
    }

    pub(crate) fn remove_guard(&self) {
        self.remove_work(|state| state.guards -= 1);
    }

    /// Hands `task` back if no thread will ever run it.
    pub(super) fn add_timer(
        &self,
        deadline: Instant,
        task: Box<dyn Task>,
    ) -> Result<TimerKey, Box<dyn Task>> {
        let mut state = self.lock();
        if state.closed {
            return Err(task);
        }
        let deadline = deadline.into();
        let is_first = state.timers.next_deadline().is_none_or(|first| deadline < first);
        let key = state.timers.insert(deadline, task);
        // A thread that sleeps in the poller has worked out its timeout from a later deadline.
        if is_first {
            self.wake_poller(state);
        }
        Ok(key)
    }

    pub(super) fn remove_timer(&self, key: TimerKey) -> Option<Box<dyn Task>> {
        self.remove_work(|state| state.timers.cancel(key))
    }

    /// Returns the token under which the poller's events reach `source`.
    pub(crate) fn add_source(&self, source: Arc<dyn Source>) -> u64 {
        self.lock().sources.insert(source)
    }

    /// Sends a token's later events to `source`, and returns the one that had them.
    pub(crate) fn replace_source(
        &self,
        token: u64,
        source: Arc<dyn Source>,
    ) -> Option<Arc<dyn Source>> {
        self.lock().sources.get(token).map(|slot| mem::replace(slot, source))
    }

    pub(crate) fn remove_source(&self, token: u64) -> Option<Arc<dyn Source>> {
        self.remove_work(|state| state.sources.remove(token))
    }

    /// Returns what was removed, so that it is dropped outside the lock.
    fn remove_work<R>(&self, remove: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let removed = remove(&mut state);
        if state.is_over() {
            self.wake_one(state);
        }
        removed
    }

    /// Waits until nothing is queued or running, and returns how much has been run by then. Returns
    /// `None` if that has not happened within `timeout`.
    pub(crate) fn wait_for_rest(&self, timeout: Duration) -> Option<u64> {
        let state = self.lock();
        self.0.is_watched.store(true, Relaxed);
        let is_busy = |state: &mut State| state.unfinished > 0;
        let state = self.0.rested.wait_timeout_while(state, timeout, is_busy).unwrap().0;
        (state.unfinished == 0).then_some(state.finished)
    }

    /// Tells whoever is in `wait_for_rest` if `state` has no unfinished work.
    #[inline]
    #[cfg_attr(feature = "mine-12", allow(dead_code))]
    pub(super) fn announce_rest(&self, state: &State) {
        if state.unfinished == 0 && self.0.is_watched.load(Relaxed) {
            self.0.rested.notify_all();
        }
    }

    /// Drops all work, for good. It may hold handles to the context, which would then never be
    /// freed. Jobs and timers that users post later are dropped too, so that whoever waits for one
    /// finds out. Call it after every `run` has returned.
    pub(crate) fn clear(&self) {
        self.0.tenant.evict();
        loop {
            let mut state = self.lock();
            (state.closed, state.stopped) = (true, true);
            let work = state.queue.drain(..).collect::<Vec<_>>();
            let (timers, sources) = (mem::take(&mut state.timers), state.sources.drain());
            drop(state);
            // Dropping these may queue more.
            if work.is_empty() && timers.is_empty() && sources.is_empty() {
                return;
            }
        }
    }

    /// The context's one tenant, which `make` makes if there is none yet.
    pub(crate) fn tenant<T: Tenant>(&self, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        self.0.tenant.get(make)
    }

    pub(crate) fn poller(&self) -> &sys::Poller {
        &self.0.poller
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn panic_hook(&self) -> &PanicHook {
        &self.0.panics
    }

    pub(crate) fn downgrade(&self) -> WeakContext {
        WeakContext(Arc::downgrade(&self.0))
    }
}

impl WeakContext {
    pub fn upgrade(&self) -> Option<IoContext> {
        self.0.upgrade().map(IoContext)
    }

    pub fn is(&self, other: &IoContext) -> bool {
        std::ptr::eq(self.0.as_ptr(), Arc::as_ptr(&other.0))
    }

    /// Posts `job` if the context is still there. The caller may hold any lock: should the last other
    /// handle go meanwhile, the context's work is dropped on a thread of its own.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        let Some(context) = self.upgrade() else { return };
        context.post(job);
        if let Some(last) = Arc::into_inner(context.0) {
            crate::sync::thread::spawn(move || drop(last));
        }
    }
}

impl fmt::Debug for IoContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IoContext").finish_non_exhaustive()
    }
}
