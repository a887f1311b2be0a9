// Exercise 15: Sessions and frames (book/src/ch15_sessions.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Length-prefixed frames
//   2. Lines
//   3. Take the state and put it back
//   4. The turn
//
// Grade it:  cargo run -- check 15   (or `watch 15`)
// Stuck?     cargo run -- hint 15
//
// Revision: 3
// As handed out: 408f38fe7be23982

//! The codecs that come with the engine (chapter 15).
//!
//! Invariant: however the stream is split into reads, the same frames come out.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use super::traits::{Codec, Decoded};
use crate::net::outgoing::Output;

/// The byte order mark, with which some Windows tools start their text.
const BOM: &[u8] = "\u{feff}".as_bytes();

/// A big-endian `u32` length, then that many bytes.
///
/// ```
/// use strandline::net::{Codec, LengthPrefixed};
///
/// assert_eq!(LengthPrefixed::default().encoded(b"hi"), b"\0\0\0\x02hi");
/// ```
#[derive(Clone, Debug)]
pub struct LengthPrefixed {
    max: u32,
}

impl LengthPrefixed {
    /// Accepts frames of up to `max` bytes, the prefix not counted. The default is 1 MiB.
    pub fn new(max: usize) -> Self {
        Self { max: max.try_into().unwrap_or(u32::MAX) }
    }
}

impl Default for LengthPrefixed {
    fn default() -> Self {
        Self::new(1 << 20)
    }
}

impl Codec for LengthPrefixed {
    /// A length of zero is a heartbeat, and a length past the limit is invalid. Both are known as
    /// soon as the four bytes of the prefix are there.
    #[inline]
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        todo!("step 1: LengthPrefixed::decode")
    }

    /// The limit is for what comes in.
    // It panics if the frame's length does not fit in a `u32`.
    #[inline]
    fn encode(&self, frame: &[u8], output: &mut Output) {
        todo!("step 1: LengthPrefixed::encode")
    }

    fn explain(&self, input: &[u8]) -> String {
        let length = input.first_chunk().map_or(0, |prefix| u32::from_be_bytes(*prefix));
        format!("a frame of {length} bytes is over the limit of {}", self.max)
    }
}

/// Lines that end in LF or CRLF. The last one needs no ending, and a leading byte order mark is
/// dropped. The bytes are not checked for being UTF-8.
///
/// ```
/// use strandline::net::{Codec, Decoded, Lines};
///
/// let mut lines = Lines::new(5);
/// assert_eq!(lines.decode(b"short\r\n"), Decoded::Frame { frame: b"short", consumed: 7 });
/// assert_eq!(lines.decode(b"longer\n"), Decoded::Oversize { consumed: 7 });
/// ```
#[derive(Clone, Debug)]
pub struct Lines {
    max: usize,
    keep_empty: bool,
    /// No line has been decoded yet, so a byte order mark may come.
    first: bool,
    /// How much of the incomplete line is known to have no LF. Without this, a line that trickles in
    /// would be searched again for every byte.
    searched: usize,
    /// The input starts inside an oversize line, which has been reported.
    skipping: bool,
}

impl Lines {
    /// Accepts lines of up to `max` bytes, the ending not counted. The default is 64 KiB.
    pub fn new(max: usize) -> Self {
        Self { max, keep_empty: false, first: true, searched: 0, skipping: false }
    }

    /// Hands empty lines to the handler. By default they are heartbeats.
    pub fn keep_empty(self) -> Self {
        Self { keep_empty: true, ..self }
    }

    /// What counts of a line, or of the start of one, given without its LF.
    fn content<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match line.strip_prefix(BOM) {
            Some(rest) if self.first => rest,
            None if self.first && BOM.starts_with(line) => &[],
            _ => line,
        }
    }
}

impl Default for Lines {
    fn default() -> Self {
        Self::new(64 << 10)
    }
}

impl Codec for Lines {
    /// A line is consumed with its ending, and its frame is its content. An empty one is a heartbeat
    /// unless those are kept.
    ///
    /// A line is oversize as soon as its content passes the limit, ended or not. It is reported
    /// once, and consumed as far as it has come. What comes of it later, up to and including its LF,
    /// is skipped.
    ///
    /// After `Incomplete`, the next input begins with the same bytes, and they are not searched again.
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        todo!("step 2: Lines::decode")
    }

    fn decode_last<'a>(&'a mut self, rest: &'a [u8]) -> Option<&'a [u8]> {
        Some(self.content(rest)).filter(|line| !line.is_empty())
    }

    /// Adds an LF. A frame that has one inside arrives as two lines.
    fn encode(&self, frame: &[u8], output: &mut Output) {
        output.put(frame);
        output.put(b"\n");
    }
}

/// No framing: the handler gets the bytes in whatever pieces they arrive.
///
/// ```
/// use strandline::net::{Codec, Decoded, Raw};
///
/// assert_eq!(Raw.decode(b"abc"), Decoded::Frame { frame: b"abc", consumed: 3 });
/// ```
#[derive(Clone, Debug, Default)]
pub struct Raw;

impl Codec for Raw {
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        Decoded::Frame { frame: input, consumed: input.len() }
    }

    fn encode(&self, frame: &[u8], output: &mut Output) {
        output.put(frame);
    }
}
