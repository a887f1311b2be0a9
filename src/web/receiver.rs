//! From frames to messages: fragments, the size limit, text, and control frames (chapter 21).
//!
//! Messages are passed on as [records](super::record). Only fragments before a message's last are
//! kept here. The last one's header settles the length, so from there on the bytes go straight
//! through. Usually they are not even copied: the record's prefix is written over the frame's header.
//!
//! Invariant: a record's last byte is passed on only when the whole message is known to be valid.

use std::mem;

use super::close::{Close, Violation};
use super::frame::{FrameReader, Header, Opcode, Piece, apply_mask};
use super::record::{MIN_PREFIX, write_prefix};
use super::role::Role;
use super::utf8::Utf8Check;

/// What a [`Receiver`] has found.
// ANCHOR: event
#[derive(Debug)]
pub enum Event<'a> {
    /// The input's first so many bytes are now records. Any `Data` from the same input follows them.
    InPlace(usize),
    /// The next bytes of the records.
    Data(&'a [u8]),
    Ping(&'a [u8]),
    Pong,
}
// ANCHOR_END: event

/// The receiving half of one WebSocket. It touches no socket.
pub struct Receiver {
    role: Role,
    frames: FrameReader,
    /// The type of the message that is arriving.
    message: Option<Opcode>,
    utf8: Utf8Check,
    /// Most sessions never need this, and none keeps it between messages.
    kept: Option<Box<Kept>>,
}

#[derive(Default)]
struct Kept {
    fragments: Vec<u8>,
    /// The start of a control frame's payload, which may come between two fragments.
    control: Vec<u8>,
}

/// Makes records of the whole, valid messages of one frame each that a client's `input` starts with,
/// and returns their length. That is nearly always all of it, and then no [`Receiver`] is needed.
#[inline]
pub fn take_whole_messages(input: &mut [u8], max_message: u32) -> usize {
    let mut taken = 0;
    while let Ok(Some((header, size))) = Header::parse(&input[taken..])
        && let Header { fin: true, opcode: Opcode::Text | Opcode::Binary, key: Some(key), len } =
            header
        && len <= max_message.into()
        && let Some(frame) = input[taken..].get_mut(..size + len as usize)
    {
        let (prefix, payload) = frame.split_at_mut(size);
        apply_mask(payload, key);
        if header.opcode == Opcode::Text && str::from_utf8(payload).is_err() {
            // Masked again, for a receiver to refuse.
            apply_mask(payload, key);
            break;
        }
        write_prefix(prefix, len, header.opcode);
        taken += frame.len();
    }
    taken
}

impl Receiver {
    pub fn new(role: Role) -> Self {
        let (frames, utf8) = Default::default();
        Self { role, frames, message: None, utf8, kept: None }
    }

    /// Tells `emit` all that `input` holds, up to a close frame, which it returns. After that, or
    /// after an error, it must not be called again.
    #[inline]
    pub fn receive(
        &mut self,
        input: &mut [u8],
        max_message: u32,
        mut emit: impl FnMut(Event),
    ) -> Result<Option<Close>, Violation> {
        let (total, mut start, mut in_place) = (input.len(), 0, 0);
        while start < total {
            let mut rest = &mut input[start..];
            let Some(piece) = self.frames.next(&mut rest)? else { break };
            let (header, end) = (piece.header, total - rest.len());
            if header.key.is_some() != (self.role == Role::Server) {
                return Err(Violation::protocol(
                    "a client masks its frames, and a server does not",
                ));
            }
            if header.opcode.is_control() {
                if let Some(close) = self.control(&piece, &mut emit)? {
                    return Ok(Some(close));
                }
            } else {
                let opcode = self.check(&piece, max_message)?;
                let header_bytes = start..end - piece.payload.len();
                let has_room = !piece.is_first || header_bytes.len() >= MIN_PREFIX;
                if in_place == start && header.fin && has_room && self.fragments_len() == 0 {
                    if piece.is_first {
                        write_prefix(&mut input[header_bytes], header.len, opcode);
                    }
                    in_place = end;
                    emit(Event::InPlace(end));
                } else {
                    self.copy(&piece, opcode, &mut emit);
                }
            }
            start = end;
        }
        self.kept.take_if(|kept| kept.fragments.is_empty() && kept.control.is_empty());
        Ok(None)
    }

    /// Whether the stream could end here without cutting anything short.
    pub fn is_between_messages(&self) -> bool {
        self.message.is_none() && self.frames.is_between_frames()
    }

    /// The memory that it holds.
    pub fn buffered(&self) -> usize {
        self.kept.as_ref().map_or(0, |kept| kept.fragments.capacity() + kept.control.capacity())
    }

    /// Judges a piece of a data frame, and returns its message's type.
    #[inline]
    fn check(&mut self, piece: &Piece, max_message: u32) -> Result<Opcode, Violation> {
        let &Piece { header, payload, is_first, is_last } = piece;
        let opcode = match self.message {
            Some(opcode) if !is_first => opcode,
            _ => self.admit(header, max_message)?,
        };
        let ends_message = header.fin && is_last;
        self.message = (!ends_message).then_some(opcode);
        if opcode == Opcode::Text
            && (!self.utf8.accepts(payload) || ends_message && !self.utf8.is_at_boundary())
        {
            return Err(Violation::INVALID_TEXT);
        }
        Ok(opcode)
    }

    /// Keeps a piece of an early fragment, or passes on a piece that cannot stay where it lies.
    #[inline]
    fn copy(&mut self, piece: &Piece, opcode: Opcode, emit: &mut impl FnMut(Event)) {
        if !piece.header.fin {
            return self.kept.get_or_insert_default().fragments.extend_from_slice(piece.payload);
        }
        if piece.is_first {
            let mut prefix = [0; MIN_PREFIX];
            write_prefix(&mut prefix, self.fragments_len() + piece.header.len, opcode);
            emit(Event::Data(&prefix));
            if let Some(kept) = self.kept.take() {
                emit(Event::Data(&kept.fragments));
            }
        }
        emit(Event::Data(piece.payload));
    }

    /// Judges a data frame by its header alone, and returns its message's type.
    // ANCHOR: admit
    #[inline]
    fn admit(&self, header: Header, max_message: u32) -> Result<Opcode, Violation> {
        let opcode = match (self.message, header.opcode) {
            (Some(opcode), Opcode::Continuation) => Ok(opcode),
            (Some(_), _) => Err(Violation::protocol("the last message is not finished")),
            (None, Opcode::Continuation) => {
                Err(Violation::protocol("there is nothing to continue"))
            }
            (None, opcode) => Ok(opcode),
        }?;
        if self.fragments_len() + header.len > u64::from(max_message) {
            return Err(Violation::TOO_BIG);
        }
        Ok(opcode)
    }
    // ANCHOR_END: admit

    fn control(
        &mut self,
        piece: &Piece,
        emit: &mut impl FnMut(Event),
    ) -> Result<Option<Close>, Violation> {
        let control = &mut self.kept.get_or_insert_default().control;
        control.extend_from_slice(piece.payload);
        if piece.is_last {
            let payload = mem::take(control);
            match piece.header.opcode {
                Opcode::Close => return Close::parse(&payload).map(Some),
                Opcode::Ping => emit(Event::Ping(&payload)),
                _ => emit(Event::Pong),
            }
        }
        Ok(None)
    }

    #[inline]
    fn fragments_len(&self) -> u64 {
        self.kept.as_ref().map_or(0, |kept| kept.fragments.len() as u64)
    }
}
