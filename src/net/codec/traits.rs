//! What a codec supplies (chapter 15).

use crate::net::outgoing::Output;
use crate::net::transport::Transport;

/// Finds frames in the bytes that arrive, and wraps the frames that leave.
///
/// Each session decodes with a clone of its own, so decoding may keep state. Encoding may not: a
/// broadcast is encoded once for all its receivers.
///
/// ```
/// use strandline::net::{Codec, Decoded, Output};
///
/// /// One byte of length, then that many bytes.
/// #[derive(Clone)]
/// struct Short;
///
/// impl Codec for Short {
///     fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
///         let consumed = 1 + usize::from(input[0]);
///         match input.get(1..consumed) {
///             Some(frame) => Decoded::Frame { frame, consumed },
///             None => Decoded::Incomplete,
///         }
///     }
///
///     fn encode(&self, frame: &[u8], output: &mut Output) {
///         output.put(&[u8::try_from(frame.len()).expect("at most 255 bytes")]);
///         output.put(frame);
///     }
/// }
///
/// let wire = Short.encoded(b"hi");
/// assert_eq!(Short.decode(&wire), Decoded::Frame { frame: b"hi", consumed: 3 });
/// ```
pub trait Codec: Clone + Send + Sync + 'static {
    /// Says what stands at the start of `input`, which is never empty.
    ///
    /// The next call's input starts after the bytes consumed, at least one. After
    /// [`Incomplete`](Decoded::Incomplete) it starts at the same place, and may be longer. The
    /// engine keeps those bytes, so a codec should refuse a frame that is too long.
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a>;

    /// The peer's stream has ended, and `rest`, which is not empty, was incomplete. Returns it as a
    /// frame if the format allows that. By default it is [truncated](crate::net::CloseReason::Truncated).
    fn decode_last<'a>(&'a mut self, rest: &'a [u8]) -> Option<&'a [u8]> {
        let _ = rest;
        None
    }

    /// Writes `frame` as it goes on the wire.
    fn encode(&self, frame: &[u8], output: &mut Output);

    /// What [`encode`](Self::encode) writes, as a vector.
    fn encoded(&self, frame: &[u8]) -> Vec<u8> {
        let mut output = Output::new();
        self.encode(frame, &mut output);
        std::mem::take(output.bytes())
    }

    /// Says why `input`, which [`decode`](Self::decode) has just called invalid, is so. The text goes
    /// to the log and to [`Handler::on_invalid`](crate::net::Handler::on_invalid).
    fn explain(&self, input: &[u8]) -> String {
        let _ = input;
        "the input is not a valid frame".to_owned()
    }

    /// Writes a ping as it goes on the wire. By default that is an empty frame. A protocol that has
    /// no ping writes nothing.
    fn ping(&self, output: &mut Output) {
        self.encode(&[], output);
    }

    /// Whether a peer must answer a ping. If so, one that has been silent for half the idle timeout
    /// is pinged, so that only a dead one is closed. By default it need not.
    fn is_ping_answered(&self) -> bool {
        false
    }

    /// A new transport for a session to have beneath this codec, if the protocol needs one. It goes
    /// on top of those in the [`SessionOptions`](crate::net::SessionOptions). By default there is none.
    fn transport(&self) -> Option<Box<dyn Transport>> {
        None
    }
}

/// What a [`Codec`] found at the start of its input.
///
/// ```
/// use strandline::net::{Codec, Decoded, Lines};
///
/// let mut lines = Lines::default();
/// assert_eq!(lines.decode(b"hel"), Decoded::Incomplete);
/// assert_eq!(lines.decode(b"hello\r\nwo"), Decoded::Frame { frame: b"hello", consumed: 7 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decoded<'a> {
    /// A whole frame, for the handler.
    Frame {
        /// Its content.
        frame: &'a [u8],
        /// The bytes that it took up in the input.
        consumed: usize,
    },
    /// A sign of life that the handler need not see.
    Heartbeat {
        /// The bytes that it took up in the input.
        consumed: usize,
    },
    /// A frame that is too long, in a format that can go on after one. The handler is told.
    Oversize {
        /// The bytes of it to throw away now.
        consumed: usize,
    },
    /// Bytes that mean nothing, such as the rest of an oversize frame.
    Skipped {
        /// How many.
        consumed: usize,
    },
    /// More bytes are needed to tell.
    Incomplete,
    /// Nothing after this can be understood. The session closes, after the replies that it is owed.
    Invalid,
}
