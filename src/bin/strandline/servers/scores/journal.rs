//! All that a game knows of the disk (chapter 18). A player's tests supply a journal of their own.

use strandline::exec::Job;

use super::event::Event;

// ANCHOR: journal
/// The log on the disk. Neither method waits.
///
/// Callbacks run one at a time, in the order of the calls, on another thread. If the journal is
/// full or its disk has failed, a callback is dropped without being run.
pub trait Journal: Send + Sync {
    /// Queues `event`, and runs `then` once it is durable. Returns `false` if it was refused.
    #[must_use]
    fn record(&self, event: Event, then: Job) -> bool;

    /// Runs `then` once every event recorded so far is durable.
    fn after_all(&self, then: Job);
}
// ANCHOR_END: journal
