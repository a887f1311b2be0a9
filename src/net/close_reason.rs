//! Why a session ended (chapter 15).

use std::{fmt, io};

/// Why a session ended. It displays as the label that it has in the metrics.
///
/// ```
/// use strandline::net::CloseReason;
///
/// assert_eq!(CloseReason::IdleTimeout.to_string(), "idle_timeout");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CloseReason {
    /// The peer ended its stream between frames.
    PeerClosed,
    /// The peer ended its stream in the middle of a frame.
    Truncated,
    /// This side called `close`.
    Closed,
    /// The service stopped.
    Stopped,
    /// For the idle timeout, the peer sent no frame, or took none of the bytes that held the
    /// session up. A transfer at 256 bytes a second or more, in either direction, is not idle.
    IdleTimeout,
    /// The backlog passed the high watermark.
    SlowConsumer,
    /// The service's buffers passed their budget, and this session held among the most.
    OverBudget,
    /// The codec or the transport could not go on: a length past the limit, for instance.
    BadFrame,
    /// The handler, the codec or the transport panicked.
    Panicked,
    /// The socket failed, usually because the peer reset it.
    Io(io::ErrorKind),
    /// This side called `abort`.
    Aborted,
    /// The transport's handshake ended, failed or took too long. No handler was called.
    NoHandshake,
    /// The connection carried HTTP requests, and never became a WebSocket. No handler was called.
    Served,
    /// The peer's address had too many connections. No handler was called.
    AddressLimit,
    /// The connection was handed to the session that it came to resume. No handler was called.
    Resumed,
    /// A resumable session's peer did not come back in time, or no longer knew the session.
    Lost,
}

impl CloseReason {
    /// One of each.
    pub(super) const ALL: [Self; 16] = [
        Self::PeerClosed,
        Self::Truncated,
        Self::Closed,
        Self::Stopped,
        Self::IdleTimeout,
        Self::SlowConsumer,
        Self::OverBudget,
        Self::BadFrame,
        Self::Panicked,
        Self::Io(io::ErrorKind::Other),
        Self::Aborted,
        Self::NoHandshake,
        Self::Served,
        Self::AddressLimit,
        Self::Resumed,
        Self::Lost,
    ];

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::PeerClosed => "peer_closed",
            Self::Truncated => "truncated",
            Self::Closed => "closed",
            Self::Stopped => "stopped",
            Self::IdleTimeout => "idle_timeout",
            Self::SlowConsumer => "slow_consumer",
            Self::OverBudget => "over_budget",
            Self::BadFrame => "bad_frame",
            Self::Panicked => "panicked",
            Self::Io(_) => "io_error",
            Self::Aborted => "aborted",
            Self::NoHandshake => "no_handshake",
            Self::Served => "served",
            Self::AddressLimit => "address_limit",
            Self::Resumed => "resumed",
            Self::Lost => "lost",
        }
    }
}

impl fmt::Display for CloseReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}
