// Exercise 12: The I/O context (book/src/ch12_io_context.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. One thread
//   2. Sleep and wake
//   3. Many threads
//
// Grade it:  cargo run -- check 12   (or `watch 12`)
// Stuck?     cargo run -- hint 12
//
// Revision: 2
// As handed out: d72c9c09d92a5406

//! The event loop: one queue of work that any number of threads compete for (chapter 12).
//!
//! Polling is itself a piece of work in that queue. Whoever takes it asks the system for events,
//! queues them and the timers that are due, and queues the poll again. So one thread at a time is
//! in the poller, other idle threads are parked on a `Condvar`, and neither sockets nor jobs
//! can starve the other.
//!
//! Invariant: if work is queued while a thread sleeps, some thread is on its way to the queue.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::VecDeque;
use std::time::{self, Duration};
use std::{io, mem};

use crate::PanicHook;
use crate::exec::TimerHeap;
use crate::explore::is_exploring;
use crate::io::fake_poller::Poller;
use crate::io::registry::{Registry, Source};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Arc, Condvar, Instant, Mutex, MutexGuard};
use crate::sys::{Event, Ready, WakeTimer};

/// A long queue is not run to its end before the sockets are heard again.
const TURNS_BETWEEN_POLLS: usize = 64;
/// A wait that brings this many events has hardly ever slept, because the first would have ended it.
const BUSY: usize = 16;

/// A boxed job. Whatever lives in a box already can be queued without allocating.
pub(crate) trait QueuedJob: Send {
    fn run(self: Box<Self>);
}

impl<F: FnOnce() + Send> QueuedJob for F {
    fn run(self: Box<Self>) {
        self();
    }
}

pub(super) enum Work {
    /// A job, a timer's callback or an actor's turn. It is done by `job.run()`.
    Job(Box<dyn QueuedJob>),
    /// News about a socket. It is done by `source.on_ready(ready)`.
    Event(Arc<dyn Source>, Ready),
    /// The right to poll, with the buffer for it. There is exactly one.
    Poll(Vec<Event>),
}

/// What a service knows of the threads that will run a context.
#[derive(Clone, Copy, Default)]
pub(crate) struct Threads {
    /// This context has only one.
    pub is_alone: bool,
    /// The service has several, which may be waiting for each other's cores.
    pub share_cores: bool,
}

/// What an `IoContext` is a handle to. The `pub` fields are shared with `context.rs`.
pub(super) struct RunLoop {
    state: Mutex<State>,
    /// Where idle threads park while another has the poll.
    idle: Condvar,
    /// Where a service's stop waits for the queued work to run out.
    pub rested: Condvar,
    /// Somebody has waited on `rested`. Relaxed is enough: it is only used under the lock.
    pub is_watched: AtomicBool,
    pub poller: Poller,
    /// An explored context has none, since its clock is virtual.
    wake_timer: Option<WakeTimer>,
    pub panics: PanicHook,
    threads: Threads,
}

/// All that the context's one mutex guards. The `pub` fields are shared with `context.rs`.
#[derive(Default)]
pub(super) struct State {
    pub queue: VecDeque<Work>,
    pub timers: TimerHeap<Box<dyn QueuedJob>>,
    /// The open sockets.
    pub sources: Registry,
    /// Jobs and events that are queued or running.
    pub unfinished: usize,
    /// Jobs and events that have been run.
    pub finished: u64,
    /// Live `WorkGuard`s.
    pub guards: usize,
    pub stopped: bool,
    /// The context's owner has shut it down for good, and new jobs are dropped.
    pub closed: bool,
    /// Threads that are parked: they wait on the `Condvar`.
    parked: usize,
    /// One of them has been notified and has yet to look at the queue.
    notified: bool,
    /// A thread sleeps in the poller, and nobody has woken it yet.
    poller_asleep: bool,
    /// Where a thread that is alone keeps the events of one poll.
    arrived: Vec<(Arc<dyn Source>, Ready)>,
}

/// The state with its lock held, as `self.lock()` returns it. A method that is given one and
/// returns one may release the lock in between, so anything may have changed by then.
type Locked<'a> = MutexGuard<'a, State>;

impl State {
    fn new() -> Self {
        Self { queue: [Work::Poll(Vec::new())].into(), ..Self::default() }
    }

    /// Queues a job or an event.
    pub fn push(&mut self, work: Work) {
        self.unfinished += 1;
        self.queue.push_back(work);
    }

    /// Whether `run` should return: the context is stopped, or it has no unfinished job or event,
    /// no timer, no socket and no guard.
    pub fn is_over(&self) -> bool {
        todo!("step 1: State::is_over")
    }
}

impl RunLoop {
    pub fn new(panics: PanicHook, threads: Threads) -> io::Result<Self> {
        let (state, poller) = (Mutex::new(State::new()), Poller::new()?);
        let wake_timer = (!is_exploring()).then(|| WakeTimer::new(&poller)).transpose()?;
        let (idle, rested, is_watched) = Default::default();
        Ok(Self { state, idle, rested, is_watched, poller, wake_timer, panics, threads })
    }

    #[inline]
    #[track_caller]
    pub fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap()
    }

    /// Does the context's work on this thread, front first, and sleeps while there is none yet.
    ///
    /// Returns, on every thread, after `stop` or when nothing is left: no job queued
    /// or running anywhere, no timer, no socket and no `WorkGuard`. A job that panics is reported
    /// and costs nothing else.
    pub fn run(&self) {
        todo!("step 1: RunLoop::run")
    }

    /// Runs a job or an event that has been taken from the queue, with the lock released and
    /// through `self.panics.catch`. Then moves it from `unfinished` to `finished`, and calls
    /// `self.announce_rest(&state)`.
    ///
    /// `work` may take long, so whatever is left in the queue, even the poll, needs another thread.
    fn perform(&self, state: Locked<'_>, work: impl FnOnce()) -> Locked<'_> {
        todo!("step 1: RunLoop::perform")
    }

    /// Makes every `run` return, even one that sleeps, and later ones return at once. A job or an
    /// actor's turn that has begun is finished first. Queued jobs and timers stay where they are.
    pub fn stop(&self) {
        todo!("step 2: stop")
    }

    /// Releases the lock and sends one sleeping thread to the queue, if any sleeps. One is enough,
    /// as long as every thread that leaves something for the others wakes the next.
    #[inline]
    pub fn wake_one(&self, state: Locked<'_>) {
        if state.parked > 0 {
            self.unpark_one(state);
        } else if state.poller_asleep {
            self.wake_poller(state);
        }
    }

    /// Queues socket events at the front, the timers that are due at the back, and the next poll.
    fn poll<'a>(&'a self, mut state: Locked<'a>, mut events: Vec<Event>) -> Locked<'a> {
        let now = Instant::now().into();
        let is_due = |deadline| deadline <= now;
        if state.queue.is_empty() && !state.timers.next_deadline().is_some_and(is_due) {
            state = self.sleep_in_poller(state, &mut events, now);
        } else if !state.sources.is_empty() {
            drop(state);
            self.wait_for_events(&mut events, Some(Duration::ZERO));
            state = self.lock();
        }
        let mut arrived = mem::take(&mut state.arrived);
        for Event { token, ready } in events.drain(..) {
            if let Some(source) = state.sources.get(token) {
                arrived.push((source.clone(), ready));
            }
        }
        // A timer that came due during the sleep is found by the next poll, which does not sleep.
        while let Some((_, job)) = state.timers.pop_due(now) {
            state.push(Work::Job(job));
        }
        // The work that waits gets at least as many turns as the events that go ahead of it.
        let place = state.queue.len().min(arrived.len().max(TURNS_BETWEEN_POLLS));
        state.queue.insert(place, Work::Poll(events));
        // Reading first lets the writes that are waiting take along whatever the reads add to them.
        state = self.put_first(state, &mut arrived);
        state.arrived = arrived;
        state
    }

    /// Queues `events` at the front. A thread that is alone would only take them out again one by one,
    /// so it runs them here, as one piece of work.
    fn put_first<'a>(
        &'a self,
        mut state: Locked<'a>,
        events: &mut Vec<(Arc<dyn Source>, Ready)>,
    ) -> Locked<'a> {
        if self.threads.is_alone && !events.is_empty() && !state.stopped {
            state.unfinished += 1;
            return self.perform(state, || {
                for (source, ready) in events.drain(..) {
                    self.panics.catch(|| source.on_ready(ready));
                }
            });
        }
        let count = events.len();
        events.drain(..).for_each(|(source, ready)| state.push(Work::Event(source, ready)));
        state.queue.rotate_right(count);
        state
    }

    /// Appends the sockets' events. If there are none, sleeps for at most `timeout`.
    #[track_caller]
    fn wait_for_events(&self, events: &mut Vec<Event>, timeout: Option<Duration>) {
        let timer = self.wake_timer.as_ref();
        let timeout = timeout.map(|timeout| timer.map_or(timeout, |timer| timer.prepare(timeout)));
        self.poller.wait(events, timeout).expect("the context owns a working poller");
        // A thread that never sleeps keeps its core for a whole time slice, which on Linux is some
        // milliseconds. Another worker that waits for that core would answer nobody for so long.
        if cfg!(target_os = "linux") && self.threads.share_cores && events.len() >= BUSY {
            std::thread::yield_now();
        }
    }

    /// Tells a stop that is waiting for it if `state` has no unfinished work.
    #[inline]
    fn announce_rest(&self, state: &State) {
        if state.unfinished == 0 && self.is_watched.load(Relaxed) {
            self.rested.notify_all();
        }
    }

    /// Calls `self.wait_for_events(events, timeout)` once, with the lock released. The timeout is
    /// the time from `now` to the first timer's deadline, or `None` if there is no timer.
    ///
    /// Whoever takes the lock in the meantime finds `poller_asleep` set. On return it is clear.
    fn sleep_in_poller<'a>(
        &'a self,
        mut state: Locked<'a>,
        events: &mut Vec<Event>,
        now: time::Instant,
    ) -> Locked<'a> {
        todo!("step 2: sleep_in_poller")
    }

    /// Releases the lock and, if a thread sleeps in the poller, calls `self.poller.wake()`. That
    /// is a system call, so one sleep gets at most one.
    pub fn wake_poller(&self, mut state: Locked<'_>) {
        todo!("step 2: wake_poller")
    }

    /// What `run` does when the queue is empty, which means that another thread has the poll. Waits
    /// once on the `Condvar` `self.idle`, and is counted in `parked` for that long.
    ///
    /// The caller looks at the queue next, so it clears `notified` whatever woke it.
    fn park<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        todo!("step 3: park")
    }

    /// Releases the lock and notifies one parked thread, unless one is `notified` already.
    fn unpark_one(&self, mut state: Locked<'_>) {
        todo!("step 3: unpark_one")
    }
}
