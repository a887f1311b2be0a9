// Exercise 6: Timers (book/src/ch06_timers.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Order and cancel deadlines
//   2. Give the memory back
//   3. Find the next tick
//   4. Sleep and fire
//   5. Repeat and cancel
//
// Grade it:  cargo run -- check 6   (or `watch 6`)
// Stuck?     cargo run -- hint 6
//
// Revision: 2
// As handed out: b04baca03f98f86b

//! One thread that sleeps until the next deadline, and calls back (chapter 6).
//!
//! Invariant: a timer is live exactly while it is in the table. Firing and cancelling both decide
//! under the table's lock, and take one timer at a time, so only one of them can win.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;
use std::{fmt, io, mem};

use super::worker_thread::WorkerThread;
use super::{Job, ScheduleError, TimerHeap, TimerKey, next_tick};
use crate::PanicHook;
use crate::queue::Deadline;
use crate::sync::{Arc, Condvar, Instant, Mutex, MutexGuard, Weak};

/// Runs callbacks at their deadlines, by the monotonic clock, on a thread of its own.
///
/// A callback never runs early, and equal deadlines fire in the order they were set. Callbacks run
/// one at a time with no lock held, so a slow one delays the rest: hand long work elsewhere. A
/// deadline further off than the clock can count never comes. Dropping the queue stops it.
///
/// ```
/// use std::time::Duration;
/// use strandline::exec::TimerQueue;
///
/// let timers = TimerQueue::start()?;
/// let kick = timers.once(Duration::from_secs(3600), || println!("idle too long")).unwrap();
///
/// let (fired, alarm) = std::sync::mpsc::channel();
/// timers.once(Duration::from_millis(5), move || fired.send("respawn").unwrap()).unwrap();
/// assert_eq!(alarm.recv(), Ok("respawn"));
/// assert!(kick.cancel());
/// # std::io::Result::Ok(())
/// ```
pub struct TimerQueue {
    shared: Arc<Shared>,
    thread: WorkerThread,
}

struct Shared {
    state: Mutex<State>,
    /// The thread has to look again: there is an earlier deadline, or a stop.
    changed: Condvar,
    hook: PanicHook,
}

#[derive(Default)]
struct State {
    /// The live timers. An id lasts for a timer's life, where a heap key lasts for one tick.
    table: BTreeMap<TimerId, TimerEntry>,
    heap: TimerHeap<TimerId>,
    next_id: TimerId,
    panics: u64,
    stopped: bool,
}

type TimerId = u64;

/// Both fields are `None` while a repeating timer's callback is running.
#[derive(Default)]
struct TimerEntry {
    /// Also `None` if the deadline never comes.
    key: Option<TimerKey>,
    callback: Option<Callback>,
}

enum Callback {
    Once(Job),
    Repeat(Duration, Tick),
}

type Tick = Box<dyn FnMut() -> ControlFlow<()> + Send>;

impl TimerQueue {
    /// Starts a queue whose callbacks' panics are counted, and reported only by `std`.
    ///
    /// # Errors
    ///
    /// If the system refuses a thread.
    pub fn start() -> io::Result<Self> {
        Self::with_panic_hook(PanicHook::default())
    }

    /// Like [`start`](Self::start), and reports callbacks' panics to `hook`.
    pub fn with_panic_hook(hook: PanicHook) -> io::Result<Self> {
        let shared = Arc::new(Shared { state: Mutex::default(), changed: Condvar::new(), hook });
        let thread = WorkerThread::spawn("timers".to_owned(), {
            let shared = Arc::clone(&shared);
            move || shared.run()
        })?;
        Ok(Self { shared, thread })
    }

    /// Calls `callback` once, when `delay` has passed.
    ///
    /// # Errors
    ///
    /// If the queue is stopped.
    pub fn once<F>(&self, delay: Duration, callback: F) -> Result<TimerHandle, ScheduleError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        let deadline = Instant::now().checked_add(delay);
        self.schedule(deadline, callback, |callback| Callback::Once(Box::new(callback)))
    }

    /// Like [`once`](Self::once), at `deadline`, which is `std`'s `Instant` or the explorer's. One
    /// in the past is due at once.
    pub fn once_at<F>(
        &self,
        deadline: impl Into<Instant>,
        callback: F,
    ) -> Result<TimerHandle, ScheduleError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.schedule(Some(deadline.into()), callback, |callback| {
            Callback::Once(Box::new(callback))
        })
    }

    /// Calls `tick` every `period`, starting one period from now, until it returns `Break` or is
    /// cancelled. A panic costs that one tick.
    ///
    /// Ticks fall due whole periods after the first, so lateness does not add up. Those that a
    /// stall or a slow callback made it miss are skipped.
    ///
    /// # Errors
    ///
    /// If `period` is zero or the queue is stopped.
    pub fn repeat<F>(&self, period: Duration, tick: F) -> Result<TimerHandle, ScheduleError<F>>
    where
        F: FnMut() -> ControlFlow<()> + Send + 'static,
    {
        if period.is_zero() {
            return Err(ScheduleError::ZeroPeriod(tick));
        }
        let deadline = Instant::now().checked_add(period);
        self.schedule(deadline, tick, |tick| Callback::Repeat(period, Box::new(tick)))
    }

    /// Drops every timer unfired, refuses new ones, and waits for a callback that is running,
    /// unless that callback is the caller. It may be called again.
    pub fn stop(&self) {
        let mut state = self.shared.lock();
        state.stopped = true;
        state.heap = TimerHeap::new();
        let unfired = mem::take(&mut state.table);
        drop(state);
        self.shared.changed.notify_one();
        for timer in unfired.into_values() {
            self.shared.guarded(|| drop(timer));
        }
        self.thread.join();
    }

    /// The number of live timers: those that a cancel would be in time for.
    pub fn len(&self) -> usize {
        self.shared.lock().table.len()
    }

    /// Whether no timer is live.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of timers that the heap holds memory for, as [`TimerHeap::capacity`] gives it.
    pub fn capacity(&self) -> usize {
        self.shared.lock().heap.capacity()
    }

    /// The number of times that a callback has panicked.
    pub fn panics(&self) -> u64 {
        self.shared.lock().panics
    }

    /// Arms a timer under a new id, unless the queue is stopped, and sees to it that the thread
    /// does not sleep past it. A deadline of `None` is never.
    // `callback` is boxed by `erase` only once it is accepted, so that a refusal can hand it back as
    // it came, in `ScheduleError::Stopped`.
    fn schedule<F>(
        &self,
        deadline: Option<Instant>,
        callback: F,
        erase: impl FnOnce(F) -> Callback,
    ) -> Result<TimerHandle, ScheduleError<F>> {
        todo!("step 4: TimerQueue::schedule")
    }
}

impl State {
    /// Puts a timer in the table and, if its deadline ever comes, in the heap.
    fn arm(&mut self, id: TimerId, deadline: Option<Instant>, callback: Callback) {
        let key = deadline.map(|deadline| self.heap.insert(deadline.into(), id));
        self.table.insert(id, TimerEntry { key, callback: Some(callback) });
    }

    /// Takes a timer out of the table and the heap. The caller drops it, after unlocking.
    fn remove(&mut self, id: TimerId) -> Option<TimerEntry> {
        let timer = self.table.remove(&id)?;
        if let Some(key) = timer.key {
            self.heap.cancel(key);
        }
        Some(timer)
    }

    /// Takes the callback of the earliest timer that is due. A one-shot timer leaves the table.
    fn take_due(&mut self, now: Instant) -> Option<(TimerId, Instant, Callback)> {
        let (deadline, id) = self.heap.pop_due(now.into())?;
        let callback = self.table.remove(&id)?.callback?;
        if let Callback::Repeat(..) = callback {
            // Still live, so that a cancel during the tick has something to remove.
            self.table.insert(id, TimerEntry::default());
        }
        Some((id, deadline.into(), callback))
    }
}

impl Shared {
    /// The thread's life: fires what is due and sleeps when nothing is, until the stop.
    ///
    /// A one-shot callback goes to `guarded`, and a repeating one to `tick`.
    /// `Deadline::at(instant).wait(condvar, guard)` sleeps once, where `None` is no deadline.
    fn run(&self) {
        todo!("step 4: Shared::run")
    }

    /// Runs the tick that was due at `deadline`, and arms the timer again at [`next_tick`]. If it
    /// returned `Break`, or left the table while it ran, the timer ends and `tick` is dropped.
    /// Both the call and the drop go through `guarded`.
    fn tick(&self, id: TimerId, deadline: Instant, period: Duration, mut tick: Tick) {
        todo!("step 5: Shared::tick")
    }

    /// Runs a user's code, which a destructor is too, and counts a panic. Hold no lock.
    fn guarded<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        let outcome = self.hook.catch(code);
        if outcome.is_none() {
            self.lock().panics += 1;
        }
        outcome
    }

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Drop for TimerQueue {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for TimerQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerQueue").finish_non_exhaustive()
    }
}

/// Cancels one timer of a [`TimerQueue`]. Dropping the handle leaves the timer running.
///
/// ```
/// use std::ops::ControlFlow;
/// use std::time::Duration;
///
/// let timers = strandline::exec::TimerQueue::start()?;
/// let ping = timers.repeat(Duration::from_secs(10), || ControlFlow::Continue(())).unwrap();
/// assert!(ping.cancel());
/// assert!(!ping.cancel());
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone)]
pub struct TimerHandle {
    /// Weak, because a callback may hold its own handle, and the queue holds the callback.
    shared: Weak<Shared>,
    id: TimerId,
}

impl TimerHandle {
    /// Cancels the timer, and says whether that was in time. It never waits for a callback, so any
    /// callback may call it, the timer's own too.
    ///
    /// After `true`, a one-shot timer never runs, and a repeating one runs no tick but one that
    /// had already been taken up. `false` means that a one-shot timer has fired or is firing, or
    /// that the timer had ended, been cancelled, or been dropped by a stop.
    pub fn cancel(&self) -> bool {
        todo!("step 5: TimerHandle::cancel")
    }
}

impl fmt::Debug for TimerHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimerHandle").field(&self.id).finish()
    }
}
