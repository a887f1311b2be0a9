// Exercise 1: Queues and backpressure (book/src/ch01_queue.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Shut down
//   2. Push and pop without waiting
//   3. Wait for an item
//   4. Give up in time
//   5. Wait for room
//
// Grade it:  cargo run -- check 1   (or `watch 1`)
// Stuck?     cargo run -- hint 1
//
// As handed out: 39e982c7df3b6d9d

//! A first-in, first-out queue for many producers and many consumers (chapter 1).
//!
//! Invariant: a thread decides to sleep under the same lock that every change is made under, so
//! whoever makes the change it waits for finds it asleep, and wakes it.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::VecDeque;
use std::time::Duration;
use std::{fmt, mem};

// `options.has_room(len)` says whether one more item fits, and `options.when_full` is the
// `Backpressure`. A `Deadline` (src/queue/deadline.rs) does the arithmetic of a timeout.
use super::{Backpressure, Deadline, PopError, PushError, QueueOptions};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// A FIFO queue that any number of threads push to and pop from.
///
/// Every item that a push accepts is popped at most once, and can still be popped after
/// [`shutdown`](Self::shutdown). Every item that it refuses comes back in the error.
///
/// ```
/// use strandline::queue::{Backpressure, ExecutionQueue, QueueOptions};
///
/// let options = QueueOptions::bounded(2).when_full(Backpressure::Block { timeout: None });
/// let queue = ExecutionQueue::new(options);
/// let mut total = 0;
/// std::thread::scope(|threads| {
///     threads.spawn(|| {
///         (1..=100).for_each(|number| queue.push(number).unwrap());
///         queue.shutdown();
///     });
///     while let Ok(number) = queue.pop() {
///         total += number;
///     }
/// });
/// assert_eq!(total, 5050);
/// ```
pub struct ExecutionQueue<T> {
    options: QueueOptions,
    state: Mutex<State<T>>,
    // One Condvar for each thing to wait for. On a shared one, a wake-up meant for a producer
    // could go to a consumer, and be lost.
    not_empty: Condvar,
    not_full: Condvar,
}

struct State<T> {
    items: VecDeque<T>,
    shut_down: bool,
}

impl<T> ExecutionQueue<T> {
    /// An empty queue.
    pub fn new(options: QueueOptions) -> Self {
        let state = State { items: VecDeque::new(), shut_down: false };
        Self {
            options,
            state: Mutex::new(state),
            not_empty: Condvar::new(),
            not_full: Condvar::new(),
        }
    }

    /// Adds `item` at the back if there is room now. Never waits, whatever the [`Backpressure`].
    /// If consumers are waiting for an item, one of them gets to go on.
    ///
    /// # Errors
    ///
    /// [`PushError::ShutDown`] after a shutdown, even if the queue is also full; otherwise
    /// [`PushError::Full`].
    pub fn try_push(&self, item: T) -> Result<(), PushError<T>> {
        todo!("step 2: try_push")
    }

    /// Takes the item at the front if there is one now. If producers are waiting for room, one of
    /// them gets to go on.
    ///
    /// # Errors
    ///
    /// With no item left, [`PopError::ShutDown`] after a shutdown and [`PopError::Empty`] before.
    pub fn try_pop(&self) -> Result<T, PopError> {
        todo!("step 2: try_pop")
    }

    /// Adds `item` at the back. If the queue is full, does what its [`Backpressure`] says.
    /// The `timeout` of `Block` counts from this call. It may be any duration, or `None` for no limit.
    ///
    /// # Errors
    ///
    /// [`PushError::Full`] under `RejectNewest`, [`PushError::TimedOut`] under `Block`, and
    /// [`PushError::ShutDown`] if the queue shuts down before or during the wait.
    pub fn push(&self, item: T) -> Result<(), PushError<T>> {
        todo!("step 5: push")
    }

    /// Takes the item at the front, sleeping until there is one if need be.
    ///
    /// # Errors
    ///
    /// [`PopError::ShutDown`] once the queue is shut down and has no item left.
    pub fn pop(&self) -> Result<T, PopError> {
        todo!("step 3: pop")
    }

    /// Like [`pop`](Self::pop), but waits no longer than `timeout`, which may be any duration.
    ///
    /// # Errors
    ///
    /// Also [`PopError::TimedOut`], if there is still no item when the whole timeout has passed.
    pub fn pop_timeout(&self, timeout: Duration) -> Result<T, PopError> {
        todo!("step 4: pop_timeout")
    }

    /// Refuses every later push and wakes every thread that waits. What is queued can still be
    /// popped. A second call does nothing.
    // For step 1, only set `shut_down`. `self.lock()` gives the state, as in `is_shut_down` below.
    pub fn shutdown(&self) {
        todo!("step 1: shutdown")
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shut_down(&self) -> bool {
        self.lock().shut_down
    }

    /// The number of items queued. Another thread may have changed it by the time you look.
    pub fn len(&self) -> usize {
        self.lock().items.len()
    }

    /// Whether no item is queued.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Shuts down, and drops the items that nobody is left to pop.
    pub(super) fn abandon(&self) {
        self.shutdown();
        let items = mem::take(&mut self.lock().items);
        // The lock is released by now, because an item's destructor may use this queue.
        drop(items);
    }

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        // No user's code runs under this lock, so nothing can poison it.
        self.state.lock().unwrap()
    }
}

impl<T> Default for ExecutionQueue<T> {
    /// An unbounded queue.
    fn default() -> Self {
        Self::new(QueueOptions::unbounded())
    }
}

impl<T> fmt::Debug for ExecutionQueue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExecutionQueue").field("options", &self.options).finish_non_exhaustive()
    }
}
