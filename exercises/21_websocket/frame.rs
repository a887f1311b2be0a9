// Exercise 21: WebSocket (book/src/ch21_websocket.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Parse a header
//   2. Write a header
//   3. Mask
//   4. Frames in pieces
//
// Grade it:  cargo run -- check 21   (or `watch 21`)
// Stuck?     cargo run -- hint 21
//
// As handed out: 16a1acf8a424d685

//! WebSocket's frames: the header, the mask, and a reader that takes them in pieces (chapter 21).
//!
//! ```text
//! byte 0   FIN (0x80), three reserved bits (0x70), the opcode (0x0f)
//! byte 1   MASK (0x80), and a length (0x7f): 0 to 125, or 126, or 127
//! then     after 126, the length as a big-endian u16; after 127, as a big-endian u64
//! then     if MASK is set, a key of four bytes
//! then     the payload
//! ```
//!
//! Invariant: the reader keeps no payload, so a length that a peer announces costs no memory.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::mem;

use super::close::Violation;

/// The longest header: two bytes, a 64-bit length and a key.
pub const MAX_HEADER: usize = 14;
/// The longest payload of a control frame.
pub const MAX_CONTROL: u64 = 125;

const FIN: u8 = 0x80;
const RESERVED: u8 = 0x70;
const MASKED: u8 = 0x80;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Continuation = 0,
    Text = 1,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

impl Opcode {
    /// The opcode with this number, if there is one.
    #[inline]
    pub fn from_number(number: u8) -> Option<Self> {
        let all =
            [Self::Continuation, Self::Text, Self::Binary, Self::Close, Self::Ping, Self::Pong];
        all.into_iter().find(|opcode| *opcode as u8 == number)
    }

    /// Whether the frame is about the connection, and no part of a message.
    #[inline]
    pub fn is_control(self) -> bool {
        matches!(self, Self::Close | Self::Ping | Self::Pong)
    }
}

/// All that stands before a frame's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// This frame is its message's last.
    pub fin: bool,
    pub opcode: Opcode,
    /// What the payload is masked with, if it is.
    pub key: Option<[u8; 4]>,
    /// The payload's length.
    pub len: u64,
}

impl Header {
    /// The header at the start of `input` and its size, or `None` if more bytes are needed.
    ///
    /// Once two bytes are there, it is a [`Violation::protocol`] if a reserved bit is set, if the opcode
    /// does not exist, or if a control frame lacks FIN or is longer than [`MAX_CONTROL`]. So is a length
    /// that a shorter form could hold, or that has its 64th bit set.
    #[inline]
    pub fn parse(input: &[u8]) -> Result<Option<(Self, usize)>, Violation> {
        todo!("step 1: Header::parse")
    }

    /// Writes the header at the start of `buffer`, with its length in the shortest form, and returns
    /// the part that it wrote.
    #[inline]
    pub fn encode(self, buffer: &mut [u8; MAX_HEADER]) -> &[u8] {
        todo!("step 2: Header::encode")
    }
}

/// Masks `bytes` as a WebSocket client must, or unmasks them: byte `i` is XORed with `key[i % 4]`.
///
/// ```
/// let mut bytes = *b"Hello";
/// strandline::web::apply_mask(&mut bytes, [0x37, 0xfa, 0x21, 0x3d]);
/// assert_eq!(bytes, [0x7f, 0x9f, 0x4d, 0x51, 0x58]);
/// ```
#[inline]
pub fn apply_mask(bytes: &mut [u8], key: [u8; 4]) {
    todo!("step 3: apply_mask")
}

/// As much of one frame as one read held.
#[derive(Debug)]
pub struct Piece<'a> {
    pub header: Header,
    /// The next bytes of the payload, unmasked. A frame's first piece may have none.
    pub payload: &'a [u8],
    pub is_first: bool,
    pub is_last: bool,
}

/// Cuts a stream into [`Piece`]s, wherever its reads happen to end.
#[derive(Default)]
pub struct FrameReader {
    /// The start of a header that a read ended in.
    partial: [u8; MAX_HEADER],
    partial_len: u8,
    /// The frame whose payload is arriving, and how many bytes of that have been handed out.
    current: Option<Header>,
    offset: u64,
}

impl FrameReader {
    /// Takes the next piece off the front of `input`, and unmasks it where it lies. Returns `None`
    /// when `input` is used up.
    ///
    /// A frame's first piece comes as soon as its header is whole, so that an empty frame is not
    /// kept waiting and one that is too long can be refused.
    #[inline]
    pub fn next<'a>(&mut self, input: &mut &'a mut [u8]) -> Result<Option<Piece<'a>>, Violation> {
        todo!("step 4: FrameReader::next")
    }

    /// Whether the stream could end here without cutting a frame short.
    pub fn is_between_frames(&self) -> bool {
        self.current.is_none() && self.partial_len == 0
    }

    /// Takes a header off the front of `input`. If `input` ends first, keeps what there is of the
    /// header for the next call, and returns `None`.
    #[inline]
    fn take_header(&mut self, input: &mut &mut [u8]) -> Result<Option<Header>, Violation> {
        let kept = usize::from(self.partial_len);
        let added = input.len().min(MAX_HEADER - kept);
        if kept == 0
            && let Some((header, size)) = Header::parse(input)?
        {
            take_front(input, size);
            return Ok(Some(header));
        }
        self.partial[kept..kept + added].copy_from_slice(&input[..added]);
        let parsed = Header::parse(&self.partial[..kept + added])?;
        take_front(input, parsed.map_or(added, |(_, size)| size - kept));
        self.partial_len = if parsed.is_some() { 0 } else { (kept + added) as u8 };
        Ok(parsed.map(|(header, _)| header))
    }
}

/// Removes the first `len` bytes from `input`, and returns them.
#[inline]
fn take_front<'a>(input: &mut &'a mut [u8], len: usize) -> &'a mut [u8] {
    let (front, rest) = mem::take(input).split_at_mut(len);
    *input = rest;
    front
}
