//! The handle to an event loop, and the ways in which work reaches it (chapter 12).
//!
//! The loop itself is in `run_loop.rs`.
//!
//! Invariant: no user's value is run or dropped under the context's lock.

use std::time::Duration;
use std::{fmt, io, mem};

use crate::PanicHook;
use crate::exec::TimerKey;
use crate::io::run_loop::{QueuedJob, RunLoop, State, Threads, Work};
use crate::io::tenant::{Tenancy, Tenant};
use crate::io::{Permit, Source};
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Arc, Instant, MutexGuard, Weak};
use crate::sys::{self, Ready};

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
    run_loop: RunLoop,
    tenant: Tenancy,
}

impl IoContext {
    /// Makes a context with no work and no threads. Fails if the system has no descriptors left.
    pub fn new() -> io::Result<Self> {
        Self::with_panic_hook(PanicHook::default())
    }

    /// Like [`new`](Self::new), and reports jobs that panic to `panics`.
    pub fn with_panic_hook(panics: PanicHook) -> io::Result<Self> {
        Self::for_service(panics, Threads::default())
    }

    pub(crate) fn for_service(panics: PanicHook, threads: Threads) -> io::Result<Self> {
        Ok(Self(Arc::new(Shared {
            run_loop: RunLoop::new(panics, threads)?,
            tenant: Tenancy::default(),
        })))
    }

    /// Does the context's work on this thread, front first, and sleeps while there is none yet.
    ///
    /// Returns, on every thread, after [`stop`](Self::stop) or when nothing is left: no job queued
    /// or running anywhere, no timer, no socket and no [`WorkGuard`](crate::io::WorkGuard). A job
    /// that panics is reported and costs nothing else. A job must not call `run` on its own
    /// context: it would wait for itself.
    pub fn run(&self) {
        self.0.run_loop.run();
    }

    /// Makes every `run` return, even one that sleeps, and later ones return at once. A job or an
    /// actor's turn that has begun is finished first. Queued jobs and timers stay where they are.
    pub fn stop(&self) {
        self.0.run_loop.stop();
    }

    /// Queues `job`, from any thread, and returns without running it.
    ///
    /// Jobs start in the order posted, but may overlap if several threads run the context.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        let permit = Permit::issue(size_of_val(&job));
        self.submit(Box::new(move || permit.run(job)));
    }

    // ANCHOR: submit
    /// Queues a job, or drops it if no thread will ever run it. Call it with no lock held.
    pub(crate) fn submit(&self, job: Box<dyn QueuedJob>) {
        let mut state = self.lock();
        if !state.closed {
            state.push(Work::Job(job));
            self.0.run_loop.wake_one(state);
        }
    }
    // ANCHOR_END: submit

    /// Queues `job` behind the first quarter of a long queue, or at the back of a short one.
    pub(crate) fn submit_early(&self, job: Box<dyn QueuedJob>) {
        const SHORT_QUEUE: usize = 128;
        let mut state = self.lock();
        if !state.closed {
            let len = state.queue.len();
            state.queue.insert((len / 4).max(SHORT_QUEUE).min(len), Work::Job(job));
            state.unfinished += 1;
            self.0.run_loop.wake_one(state);
        }
    }

    /// Queues a turn for each of `sources`, with `Ready::NONE`, under one lock and with one wake-up.
    pub(crate) fn queue_turns(&self, sources: impl IntoIterator<Item = Arc<dyn Source>>) {
        let mut state = self.lock();
        if !state.closed {
            sources.into_iter().for_each(|source| state.push(Work::Event(source, Ready::NONE)));
            self.0.run_loop.wake_one(state);
        }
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
        self.0.run_loop.lock()
    }

    /// Ends its poller's wait for no reason.
    #[cfg(test)]
    pub(super) fn interrupt(&self) {
        self.0.run_loop.poller.wake();
    }

    /// How often its poller has been interrupted, in an exploration.
    #[cfg(test)]
    pub(super) fn interrupts(&self) -> usize {
        self.0.run_loop.poller.wakes()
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

    /// Hands `job` back if no thread will ever run it.
    pub(super) fn add_timer(
        &self,
        deadline: Instant,
        job: Box<dyn QueuedJob>,
    ) -> Result<TimerKey, Box<dyn QueuedJob>> {
        let mut state = self.lock();
        if state.closed {
            return Err(job);
        }
        let deadline = deadline.into();
        let is_first = state.timers.next_deadline().is_none_or(|first| deadline < first);
        let key = state.timers.insert(deadline, job);
        // A thread that sleeps in the poller has worked out its timeout from a later deadline.
        if is_first {
            self.0.run_loop.wake_poller(state);
        }
        Ok(key)
    }

    pub(super) fn remove_timer(&self, key: TimerKey) -> Option<Box<dyn QueuedJob>> {
        self.remove_work(|state| state.timers.cancel(key))
    }

    /// Returns the token under which the poller's events reach `source`.
    pub(crate) fn add_source(&self, source: Arc<dyn Source>) -> u64 {
        self.lock().sources.insert(source)
    }

    /// Sends the later events of a token's `slot` to `source`, and returns the one that had them.
    pub(crate) fn replace_source(
        &self,
        slot: u32,
        source: Arc<dyn Source>,
    ) -> Option<Arc<dyn Source>> {
        self.lock().sources.get_at(slot).map(|old| mem::replace(old, source))
    }

    pub(crate) fn remove_source(&self, token: u64) -> Option<Arc<dyn Source>> {
        self.remove_work(|state| state.sources.remove(token))
    }

    /// The same for the owner of a source, which need keep only its token's slot.
    pub(crate) fn remove_source_at(&self, slot: u32) -> Option<Arc<dyn Source>> {
        self.remove_work(|state| state.sources.remove_at(slot))
    }

    /// Returns what was removed, so that it is dropped outside the lock.
    fn remove_work<R>(&self, remove: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let removed = remove(&mut state);
        if state.is_over() {
            self.0.run_loop.wake_one(state);
        }
        removed
    }

    /// Waits until nothing is queued or running, and returns how much has been run by then. Returns
    /// `None` if that has not happened within `timeout`.
    pub(crate) fn wait_for_rest(&self, timeout: Duration) -> Option<u64> {
        let state = self.lock();
        self.0.run_loop.is_watched.store(true, Relaxed);
        let is_busy = |state: &mut State| state.unfinished > 0;
        let state = self.0.run_loop.rested.wait_timeout_while(state, timeout, is_busy).unwrap().0;
        (state.unfinished == 0).then_some(state.finished)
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
        &self.0.run_loop.poller
    }

    pub(crate) fn panic_hook(&self) -> &PanicHook {
        &self.0.run_loop.panics
    }

    /// What tells this context from all others, for as long as it has a handle, weak or not.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn downgrade(&self) -> WeakContext {
        WeakContext(Arc::downgrade(&self.0))
    }
}

impl WeakContext {
    pub fn upgrade(&self) -> Option<IoContext> {
        self.0.upgrade().map(IoContext)
    }

    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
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
