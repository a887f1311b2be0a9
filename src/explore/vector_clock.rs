//! Vector clocks, which say whether one event *happens before* another.
//!
//! Each thread counts its own events. Its clock also holds, for every other thread, the count of
//! the last event there that it has heard of through a lock, a join, or a release and an acquire.
//!
//! Invariant: an event happens before a thread's next one exactly if the thread's clock has it.

/// The `count`th event of a thread.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub thread: usize,
    pub count: usize,
}

#[derive(Clone, Default)]
pub(super) struct VectorClock {
    counts: Vec<usize>,
    /// The number of the last `SeqCst` fence that is known, counting from 1.
    pub fences: usize,
    /// Whether a known event read another thread's store, and the two were not both `SeqCst`.
    pub has_weak_news: bool,
}

impl VectorClock {
    /// Counts a new event of `thread`, whose clock this is.
    pub fn tick(&mut self, thread: usize) -> Event {
        self.counts.resize(self.counts.len().max(thread + 1), 0);
        self.counts[thread] += 1;
        Event { thread, count: self.counts[thread] }
    }

    /// Learns all that `other` knows.
    pub fn join(&mut self, other: &Self) {
        self.counts.resize(self.counts.len().max(other.counts.len()), 0);
        for (mine, &theirs) in self.counts.iter_mut().zip(&other.counts) {
            *mine = theirs.max(*mine);
        }
        self.fences = self.fences.max(other.fences);
        self.has_weak_news |= other.has_weak_news;
    }

    pub fn has(&self, event: Event) -> bool {
        self.counts.get(event.thread).is_some_and(|&count| count >= event.count)
    }
}
