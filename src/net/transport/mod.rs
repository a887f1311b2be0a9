//! A layer between a session's socket and its codec: bytes to bytes (chapter 21).
//!
//! A transport touches no socket. The engine hands it bytes, and it answers through a
//! [`TransportIo`]. So it runs unchanged on every back end, and in the simulator.

mod traits;

mod stack;

pub(super) use stack::stack;
pub use traits::{Moment, Transport, TransportIo};
