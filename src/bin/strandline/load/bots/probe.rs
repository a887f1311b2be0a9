//! What a bot's frame says, and the verdicts on one that comes back (chapter 19).

use std::fmt;
use std::time::Duration;

/// How many bytes a bot's frame has, without its length prefix.
pub const FRAME_SIZE: usize = 64;

/// All that is needed to check a frame. It travels in the frame, so a bot keeps no copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The id of the bot that sent it.
    pub sender: u64,
    /// How many frames that bot had sent before.
    pub sequence: u64,
    /// When it was sent, by the sender's clock.
    pub sent_nanos: u64,
}

/// A word to pad `probe`'s frame with. A change to any one field changes it, so a frame with a
/// damaged header, or pieced together from two, no longer matches its padding.
pub fn filler(probe: Probe, index: u64) -> u64 {
    // Each of these steps can be undone, so no two values of one field give the same result.
    let stir = |state: u64, word: u64| (state ^ word).wrapping_mul(GOLDEN).rotate_left(29);
    [probe.sender, probe.sequence, probe.sent_nanos, index].into_iter().fold(GOLDEN, stir)
}

/// 2^64 over the golden ratio: odd, and with no pattern in its bits.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A frame that was right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The bot's own, back after this long.
    Own(Duration),
    /// Another bot's, passed on by a fanout server.
    Other,
}

/// What was wrong with a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No bot would send these bytes.
    Damaged,
    /// It belongs on another connection.
    Misdelivered {
        /// Whose it is.
        sender: u64,
    },
    /// It has the bot's own id, but the bot has not got that far.
    NeverSent {
        /// Its sequence number.
        sequence: u64,
    },
    /// A frame was lost, repeated or overtaken.
    OutOfOrder {
        /// The sequence number that should have come.
        due: u64,
        /// The one that came.
        got: u64,
    },
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged => write!(f, "got a frame that no bot sent"),
            Self::Misdelivered { sender } => write!(f, "got a frame of bot {sender}'s"),
            Self::NeverSent { sequence } => write!(f, "got its frame {sequence} before sending it"),
            Self::OutOfOrder { due, got } => write!(f, "got frame {got} when {due} was due"),
        }
    }
}
