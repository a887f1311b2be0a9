//! The event loop: one queue of work that any number of threads compete for (chapter 12).
//!
//! Polling is itself a piece of work in that queue. Whoever takes it asks the system for events,
//! queues them and the timers that are due, and queues the poll again. So one thread at a time is
//! in the poller, other idle threads are parked on a `Condvar`, and neither sockets nor jobs
//! can starve the other.
//!
//! Invariant: if work is queued while a thread sleeps, some thread is on its way to the queue.

use std::collections::VecDeque;
use std::time::{self, Duration};

use crate::exec::TimerHeap;
use crate::io::registry::Registry;
use crate::io::{IoContext, Source, Task};
use crate::sync::{Arc, Instant, MutexGuard};
use crate::sys::{Event, Ready};

/// A long queue is not run to its end before the sockets are heard again.
const TURNS_BETWEEN_POLLS: usize = 64;

// ANCHOR: work
pub(super) enum Work {
    /// A job, a timer's callback or an actor's turn.
    Task(Box<dyn Task>),
    /// News about a socket.
    Event(Arc<dyn Source>, Ready),
    /// The right to poll, with the buffer for it. There is exactly one.
    Poll(Vec<Event>),
}
// ANCHOR_END: work

/// All that the context's one mutex guards. The `pub` fields are shared with `context.rs`.
#[derive(Default)]
pub(super) struct State {
    pub queue: VecDeque<Work>,
    pub timers: TimerHeap<Box<dyn Task>>,
    /// The open sockets.
    pub sources: Registry,
    /// Tasks and events that are queued or running.
    pub unfinished: usize,
    /// Tasks and events that have been run.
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
}

/// The state with its lock held, as `self.lock()` returns it. A method that is given one and
/// returns one may release the lock in between, so anything may have changed by then.
type Locked<'a> = MutexGuard<'a, State>;

impl State {
    pub fn new() -> Self {
        Self { queue: [Work::Poll(Vec::new())].into(), ..Self::default() }
    }

    /// Queues a task or an event.
    pub fn push(&mut self, work: Work) {
        self.unfinished += 1;
        self.queue.push_back(work);
    }

    // ANCHOR: is_over
    /// Whether `run` should return: the context is stopped, or it has no unfinished task or event,
    /// no timer, no socket and no guard.
    pub fn is_over(&self) -> bool {
        let no_work = self.unfinished == 0 && self.timers.is_empty() && self.sources.is_empty();
        self.stopped || (no_work && self.guards == 0)
    }
    // ANCHOR_END: is_over
}

impl IoContext {
    // ANCHOR: run
    /// Does the context's work on this thread, front first, and sleeps while there is none yet.
    ///
    /// Returns, on every thread, after [`stop`](Self::stop) or when nothing is left: no job queued
    /// or running anywhere, no timer, no socket and no [`WorkGuard`](crate::io::WorkGuard). A job
    /// that panics is reported and costs nothing else. A job must not call `run` on its own
    /// context: it would wait for itself.
    pub fn run(&self) {
        let mut state = self.lock();
        while !state.is_over() {
            state = match state.queue.pop_front() {
                None => self.park(state),
                Some(Work::Poll(events)) => self.poll(state, events),
                Some(Work::Task(task)) => self.perform(state, || task.run()),
                Some(Work::Event(source, ready)) => self.perform(state, || source.on_ready(ready)),
            };
        }
        // Each thread that leaves wakes the next.
        self.wake_one(state);
    }

    /// Runs a task or an event that has been taken from the queue, with the lock released and its
    /// panic caught. Then moves it from `unfinished` to `finished`, and calls `announce_rest`.
    ///
    /// `work` may take long, so whatever is left in the queue, even the poll, needs another thread.
    fn perform(&self, state: Locked<'_>, work: impl FnOnce()) -> Locked<'_> {
        if state.queue.is_empty() {
            drop(state);
        } else {
            self.wake_one(state);
        }
        self.panic_hook().catch(work);
        let mut state = self.lock();
        state.unfinished -= 1;
        state.finished += 1;
        self.announce_rest(&state);
        state
    }
    // ANCHOR_END: run

    // ANCHOR: stop
    /// Makes every `run` return, even one that sleeps, and later ones return at once. A job or an
    /// actor's turn that has begun is finished first. Queued jobs and timers stay where they are.
    pub fn stop(&self) {
        let mut state = self.lock();
        state.stopped = true;
        self.wake_one(state);
    }
    // ANCHOR_END: stop

    // ANCHOR: wake_one
    /// Releases the lock and sends one sleeping thread to the queue, if any sleeps. One is enough,
    /// as long as every thread that leaves something for the others wakes the next.
    pub(super) fn wake_one(&self, state: Locked<'_>) {
        if state.parked > 0 {
            self.unpark_one(state);
        } else if state.poller_asleep {
            self.wake_poller(state);
        }
    }
    // ANCHOR_END: wake_one

    // ANCHOR: poll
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
        let waiting = state.queue.len();
        for Event { token, ready } in events.drain(..) {
            if let Some(source) = state.sources.get(token).cloned() {
                state.push(Work::Event(source, ready));
            }
        }
        // Reading first lets the writes that are waiting take along whatever the reads add to them.
        state.queue.rotate_left(waiting);
        let arrived = state.queue.len() - waiting;
        // A timer that came due during the sleep is found by the next poll, which does not sleep.
        while let Some((_, task)) = state.timers.pop_due(now) {
            state.push(Work::Task(task));
        }
        // The work that waits gets at least as many turns as the events that went ahead of it.
        let place = state.queue.len().min(arrived + arrived.max(TURNS_BETWEEN_POLLS));
        state.queue.insert(place, Work::Poll(events));
        state
    }
    // ANCHOR_END: poll

    // ANCHOR: sleep
    /// Waits for events once, with the lock released, until the first timer's deadline at most.
    ///
    /// Whoever takes the lock in the meantime finds `poller_asleep` set. On return it is clear.
    fn sleep_in_poller<'a>(
        &'a self,
        mut state: Locked<'a>,
        events: &mut Vec<Event>,
        now: time::Instant,
    ) -> Locked<'a> {
        let timeout = state.timers.next_deadline().map(|deadline| deadline - now);
        // Set under the lock that saw the queue empty, so that the very next post sees it.
        state.poller_asleep = true;
        drop(state);
        self.wait_for_events(events, timeout);
        let mut state = self.lock();
        state.poller_asleep = false;
        state
    }

    /// Releases the lock and, if a thread sleeps in the poller, interrupts it. That is a system
    /// call, so one sleep gets at most one.
    pub(super) fn wake_poller(&self, mut state: Locked<'_>) {
        if std::mem::take(&mut state.poller_asleep) {
            drop(state);
            self.interrupt_wait();
        }
    }
    // ANCHOR_END: sleep

    // ANCHOR: park
    /// What `run` does when the queue is empty, which means that another thread has the poll. Waits
    /// once on the `Condvar`, and is counted in `parked` for that long.
    ///
    /// The caller looks at the queue next, so it clears `notified` whatever woke it.
    fn park<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        state.parked += 1;
        let mut state = self.idle().wait(state).unwrap();
        state.parked -= 1;
        state.notified = false;
        state
    }

    /// Releases the lock and notifies one parked thread, unless one is `notified` already.
    fn unpark_one(&self, mut state: Locked<'_>) {
        if !std::mem::replace(&mut state.notified, true) {
            drop(state);
            self.idle().notify_one();
        }
    }
    // ANCHOR_END: park
}
