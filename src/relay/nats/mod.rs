//! A client of the NATS message broker (chapter 24).
//!
//! Each connection, or link, is a session of a small service of the client's own. So the caller's
//! limits never cut it off, busy handlers never delay it, and it can outlast the caller's sessions.
//! One more thread makes the links, since looking up a host name blocks.

mod client;
mod handshake;
mod link;
mod options;
mod outbox;
mod protocol;
mod reconnect;
mod shared;

#[cfg(test)]
mod client_tests;
#[cfg(test)]
mod protocol_tests;

pub use client::{Nats, Subscription};
pub use options::NatsOptions;
pub(super) use protocol::check_subject;
