//! Values that fall due at a deadline, with no thread and no clock of their own (chapter 6).
//!
//! Invariant: the top of the heap is a live timer, and cancelled ones never outnumber the live.

use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasherDefault, DefaultHasher};
use std::time::Instant;

use super::min_heap::MinHeap;

/// Room for this many timers is always kept, so that a small heap is not forever reallocating.
const SPARE: usize = 64;

/// Names one timer of the `TimerHeap` that issued it, which never issues the same key again.
///
/// ```
/// let mut timers = strandline::exec::TimerHeap::new();
/// let key = timers.insert(std::time::Instant::now(), "respawn");
/// assert_eq!(timers.cancel(key), Some("respawn"));
/// assert_eq!(timers.cancel(key), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimerKey(u64);

/// A min-heap of deadlines, each with a value. The caller says what time it is.
///
/// Equal deadlines come out in the order they went in. Every operation takes amortised logarithmic
/// time, and memory follows the live timers, however many were cancelled.
///
/// ```
/// use std::time::{Duration, Instant};
/// use strandline::exec::TimerHeap;
///
/// let now = Instant::now();
/// let later = now + Duration::from_secs(3);
/// let mut timers = TimerHeap::new();
/// timers.insert(later, "respawn");
/// timers.insert(now, "tick");
///
/// assert_eq!(timers.pop_due(now), Some((now, "tick")));
/// assert_eq!(timers.pop_due(now), None);
/// assert_eq!(timers.next_deadline(), Some(later));
/// ```
// ANCHOR: fields
pub struct TimerHeap<T> {
    /// Keys count up, so they break ties in order of insertion.
    deadlines: MinHeap<(Instant, TimerKey)>,
    /// A timer is live while it is in here. Nobody outside picks the keys, so the hasher needs no
    /// random seed.
    live: HashMap<TimerKey, T, BuildHasherDefault<DefaultHasher>>,
    next_key: u64,
}
// ANCHOR_END: fields

impl<T> TimerHeap<T> {
    /// An empty heap.
    pub fn new() -> Self {
        Self { deadlines: MinHeap::new(), live: HashMap::default(), next_key: 0 }
    }

    // ANCHOR: operations
    /// Adds a timer that is due from `deadline` on.
    pub fn insert(&mut self, deadline: Instant, value: T) -> TimerKey {
        let key = TimerKey(self.next_key);
        self.next_key += 1;
        self.deadlines.push((deadline, key));
        self.live.insert(key, value);
        key
    }

    /// Removes a timer and returns its value, or `None` if it was already popped or cancelled.
    pub fn cancel(&mut self, key: TimerKey) -> Option<T> {
        let value = self.live.remove(&key)?;
        self.sweep();
        Some(value)
    }

    /// The earliest deadline of any live timer.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.peek().map(|&(deadline, _)| deadline)
    }

    /// Removes the earliest timer if its deadline is `now` or before, and returns that deadline
    /// with its value.
    pub fn pop_due(&mut self, now: Instant) -> Option<(Instant, T)> {
        let &(deadline, key) = self.deadlines.peek()?;
        if deadline > now {
            return None;
        }
        self.cancel(key).map(|value| (deadline, value))
    }
    // ANCHOR_END: operations

    /// The number of live timers.
    pub fn len(&self) -> usize {
        self.live.len()
    }

    /// Whether no timer is live.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of timers that the heap holds memory for: at most 16 times [`len`](Self::len),
    /// plus 1,024.
    pub fn capacity(&self) -> usize {
        self.deadlines.capacity().max(self.live.capacity())
    }

    /// Restores the invariant after a removal.
    // ANCHOR: sweep
    fn sweep(&mut self) {
        // A heap cannot remove from its middle, so dead entries stay until they are the majority.
        // The removals that made them so have then paid for one pass over the whole heap.
        if self.deadlines.len() > 2 * self.live.len() {
            self.deadlines.retain(|(_, key)| self.live.contains_key(key));
        }
        while self.deadlines.peek().is_some_and(|(_, key)| !self.live.contains_key(key)) {
            self.deadlines.pop();
        }
        // Neither collection gives memory back unless it is asked to.
        if self.capacity() > 8 * (self.live.len() + SPARE) {
            self.deadlines.shrink_to(2 * self.live.len() + SPARE);
            self.live.shrink_to(self.live.len() + SPARE);
        }
    }
    // ANCHOR_END: sweep
}

impl<T> Default for TimerHeap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for TimerHeap<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimerHeap").field("len", &self.len()).finish_non_exhaustive()
    }
}
