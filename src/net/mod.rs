//! Sessions, codecs, rooms and the service that owns them (chapters 14 to 17).
//!
//! A [`NetworkService`] listens and connects. Each connection gets a [`Handler`] of its own, which a
//! [`Codec`] feeds with frames and which answers through its [`Session`]. Other threads reach a
//! session through a [`SessionHandle`] or a [`Room`]. A [`Transport`], such as TLS, can stand between
//! the socket and the codec.
//!
//! Locks are taken in the order rooms, group, batch, log, mailbox, shard, run queue. No user code runs,
//! and no user value is dropped, under any of them.

// Each of these modules uses only the ones before it.

mod close_reason;

// What decides a session's life (chapters 15 and 17).
mod machine;

// The bytes that wait for a peer (chapter 14).
mod outgoing;

// Bytes to bytes (chapter 21).
mod transport;

// Bytes to frames (chapter 15).
mod codec;

// Sessions by number, and broadcast (chapter 16).
mod group;

// One session (chapter 15).
mod session;

mod room;

// Where sessions come from (chapter 17).
mod endpoint;

// The workers, the heartbeat and the stop (chapter 17).
mod service;

#[cfg(test)]
pub(crate) mod tests;

pub use close_reason::CloseReason;
pub use codec::{Codec, Decoded, LengthPrefixed, Lines, Raw};
pub use endpoint::{Connector, Listener};
pub use group::{SessionId, SessionMap};
pub use outgoing::{Output, SendQueue};
pub use room::Room;
pub use service::{NetworkService, ServiceBuilder, StopHandle, Topology, raise_open_file_limit};
pub use session::{Handler, Hold, Reply, Session, SessionGone, SessionHandle, SessionOptions};
pub use transport::{Transport, TransportIo};

pub(crate) use session::{Absence, Line, Nobody};
pub(crate) use transport::Moment;
