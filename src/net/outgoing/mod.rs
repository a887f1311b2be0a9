//! The bytes that wait for a peer, and the limits on them (chapters 14 and 16).

// Each of these modules uses only the ones before it.

mod output;

#[cfg(not(feature = "mine-14"))]
mod send_queue;
#[cfg(feature = "mine-14")]
#[path = "../../../exercises/14_send_queue/send_queue.rs"]
#[rustfmt::skip]
mod send_queue;

mod budget;

mod shared_frames;

mod queue;

#[cfg(test)]
mod send_queue_tests;

pub(super) use budget::Budget;
pub(super) use output::MOST_PIECES;
pub use output::Output;
pub(super) use queue::{Marks, Outgoing};
pub use send_queue::SendQueue;
pub(super) use shared_frames::SharedFrames;
