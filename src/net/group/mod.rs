//! Many sessions at once: finding them by number, and broadcasting to them (chapter 16).
//!
//! There is one broadcast, for a room and for a listener's sessions alike:
//!
//! 1. [`Group::broadcast`] adds the frame to a batch, which is in the [`BroadcastLog`] of each context
//!    that has members. That takes no longer for many members than for few.
//! 2. A job on each context seals the batch, and puts its one buffer in the members' outboxes.
//! 3. Whoever is about to send to a member by itself first lets it catch up with the log.

// Each of these modules uses only the ones before it.

#[cfg(not(feature = "mine-16"))]
mod session_map;
#[cfg(feature = "mine-16")]
#[path = "../../../exercises/16_session_map/session_map.rs"]
#[rustfmt::skip]
mod session_map;

mod batch;

#[cfg(not(feature = "mine-16"))]
mod log;
#[cfg(feature = "mine-16")]
#[path = "../../../exercises/16_session_map/log.rs"]
#[rustfmt::skip]
mod log;

mod members;

#[cfg(test)]
mod log_tests;
#[cfg(test)]
mod session_map_tests;

pub(super) use log::{BroadcastLog, Member};
pub(super) use members::Group;
pub use session_map::{SessionId, SessionMap};
