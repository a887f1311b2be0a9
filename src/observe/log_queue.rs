//! The ring, and the sleeping and waking that a ring cannot do by itself (chapter 8).
//!
//! Many threads push and one, the consumer, pops. While the consumer is awake a push touches only
//! atomics. The mutex guards no data: it closes the gap between a sleeper's last look and its wait.
//!
//! Invariant: the consumer says what it is waiting for *before* its last look at the ring, and a
//! pusher reads that *after* its push. So the consumer sees the item, or the pusher sees the sleeper.

use std::time::Duration;

use crate::queue::{PushError, Ring};
use crate::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use crate::sync::{Condvar, Mutex, thread};

/// The value of `wake_at` while nobody needs waking.
const AWAKE: usize = usize::MAX;

pub(super) struct LogQueue<T> {
    ring: Ring<T>,
    /// How many items the sleeping consumer wants to be woken for. Always `SeqCst`: each side writes
    /// one place and then reads another, and under any weaker ordering both could read stale values.
    wake_at: AtomicUsize,
    lock: Mutex<()>,
    /// Where the consumer sleeps.
    has_items: Condvar,
    /// Where any number of blocking pushers sleep.
    has_room: Condvar,
}

impl<T> LogQueue<T> {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            ring: Ring::new(capacity),
            wake_at: AtomicUsize::new(AWAKE),
            lock: Mutex::new(()),
            has_items: Condvar::new(),
            has_room: Condvar::new(),
        }
    }

    // ANCHOR: try_push
    /// Adds `item` unless the queue is full or closed, and wakes the consumer if it asked for that.
    pub(super) fn try_push(&self, item: T) -> Result<(), PushError<T>> {
        self.ring.push(item)?;
        self.wake_consumer();
        Ok(())
    }
    // ANCHOR_END: try_push

    /// As `try_push`, but sleeps while the queue is full. Only closing makes it fail.
    pub(super) fn push(&self, mut item: T) -> Result<(), PushError<T>> {
        loop {
            match self.try_push(item) {
                Err(PushError::Full(refused)) => item = refused,
                outcome => return outcome,
            }
            let guard = self.lock.lock().unwrap();
            if self.ring.len() == self.ring.capacity() && !self.ring.is_closed() {
                drop(self.has_room.wait(guard).unwrap());
            } else {
                // A pop has claimed its slot, and may need this core to finish emptying it.
                drop(guard);
                thread::yield_now();
            }
        }
    }

    // ANCHOR: wake
    /// Wakes the consumer if the ring now holds what it is waiting for. Otherwise it takes no lock.
    /// One sleep costs one notify.
    fn wake_consumer(&self) {
        let wake_at = self.wake_at.load(SeqCst);
        if wake_at == AWAKE || self.ring.len() < wake_at {
            return;
        }
        // The swap picks one pusher to pay for the system call.
        if self.wake_at.swap(AWAKE, SeqCst) != AWAKE {
            drop(self.lock.lock().unwrap());
            self.has_items.notify_one();
        }
    }
    // ANCHOR_END: wake

    // ANCHOR: pop_batch
    /// Replaces what is in `batch` with the oldest items, at least one and at most `limit`, and wakes
    /// the pushers that wait for room. Sleeps, with no timeout, while the queue is empty.
    ///
    /// Returns `false` once the queue is closed and every item that it accepted has been handed out.
    /// That includes an item whose push is half done: the ring counts it, but cannot pop it yet.
    pub(super) fn pop_batch(&self, batch: &mut Vec<T>, limit: usize) -> bool {
        batch.clear();
        loop {
            batch.extend(std::iter::from_fn(|| self.ring.pop()).take(limit));
            if !batch.is_empty() {
                drop(self.lock.lock().unwrap());
                self.has_room.notify_all();
                return true;
            }
            // In this order: a ring that is empty first and closed later may have an item in it.
            let closed = self.ring.is_closed();
            if !self.ring.is_empty() {
                // A push has claimed its slot, and may need this core to finish filling it.
                thread::yield_now();
            } else if closed {
                return false;
            } else {
                self.sleep(1, None);
            }
        }
    }
    // ANCHOR_END: pop_batch

    /// Lets items gather: sleeps for `delay` at most, and less if the queue closes or is half full.
    ///
    /// Without this a fast consumer would fall asleep after every item, and every push would pay for
    /// a wake-up, which costs more than the write that the queue was meant to save.
    pub(super) fn linger(&self, delay: Duration) {
        self.sleep(self.ring.capacity().div_ceil(2), Some(delay));
    }

    // ANCHOR: sleep
    /// Sleeps until there are `items` in the ring, it closes, or `timeout` passes, and not at all if
    /// one of those is so already. Afterwards, pushes take no lock again.
    // One wait is enough, since callers allow for a spurious wake-up.
    fn sleep(&self, items: usize, timeout: Option<Duration>) {
        let guard = self.lock.lock().unwrap();
        self.wake_at.store(items, SeqCst);
        if self.ring.len() < items && !self.ring.is_closed() {
            match timeout {
                Some(timeout) => drop(self.has_items.wait_timeout(guard, timeout).unwrap()),
                None => drop(self.has_items.wait(guard).unwrap()),
            }
        }
        self.wake_at.store(AWAKE, SeqCst);
    }
    // ANCHOR_END: sleep

    /// Refuses later pushes and wakes every sleeper. What was accepted can still be popped.
    pub(super) fn close(&self) {
        self.ring.close();
        drop(self.lock.lock().unwrap());
        self.has_items.notify_one();
        self.has_room.notify_all();
    }
}
