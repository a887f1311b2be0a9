//! One connection, from its first turn to its last (chapter 15).
//!
//! A session has two halves. Other threads can reach the shared one, which has the mailbox. The other
//! belongs to whichever thread is running the session's turn. A [`Session`] is the handler's view of
//! both.
//!
//! A frame goes through four files. `run.rs` takes the state and runs the turn, `socket.rs` makes the two
//! system calls, `protocol.rs` decodes the bytes and calls the handler, and
//! `send.rs` gathers its reply.

// Each of these modules uses only the ones before it.

// The parts.
mod buffers;
mod connection_limit;
mod input;
#[cfg(not(feature = "mine-15"))]
mod mailbox;
#[cfg(feature = "mine-15")]
#[path = "../../../exercises/15_sessions/mailbox.rs"]
#[rustfmt::skip]
mod mailbox;
mod options;
mod seats;
mod socket;
mod stats;

// What they make up.
mod core;
mod shared;

// What other threads do to a session.
mod flow;
mod outbox;
mod service;

// What a program does to one.
mod handle;
mod handler;
mod replies;
mod send;
mod timers;
mod view;

// The turn.
mod commands;
mod handover;
mod limits;
mod protocol;
mod transport;
#[cfg(not(feature = "mine-15"))]
mod turn;
#[cfg(feature = "mine-15")]
#[path = "../../../exercises/15_sessions/turn.rs"]
#[rustfmt::skip]
mod turn;

mod run;

mod start;

#[cfg(test)]
mod mailbox_tests;
#[cfg(test)]
mod turn_tests;

pub use handle::{Hold, SessionGone, SessionHandle};
pub use handler::Handler;
pub use options::SessionOptions;
pub use replies::Reply;
pub use shared::Session;

pub(super) use self::core::Core;
pub(super) use buffers::Buffers;
pub(crate) use handover::{Absence, Line};
pub(super) use options::{Limits, Settings};
pub(super) use service::stopped;
pub(super) use shared::{Command, EndpointShared, ServiceShared, SessionShared};
pub(crate) use start::{Nobody, start};
