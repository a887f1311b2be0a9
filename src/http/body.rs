//! A request's body, by its length or in chunks (chapter 21).
//!
//! Invariant: a body whose end could be read in two ways is refused. Otherwise a proxy in front might
//! see one request where this server sees two.

use super::head::Head;
use super::response::Response;

/// The longest line that gives a chunk's size, or that is part of the trailer.
const MAX_LINE: usize = 4 << 10;

/// Gathers a body from as many reads as it takes.
pub struct BodyReader {
    pub bytes: Vec<u8>,
    /// How many more bytes there may be.
    room: usize,
    next: Next,
    line: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Next {
    /// So many bytes, which end the body or else a chunk.
    Bytes {
        left: usize,
        is_chunk: bool,
    },
    ChunkEnd,
    ChunkSize,
    Trailer,
    Nothing,
}

impl BodyReader {
    /// A reader for the body that `head` announces, of `most` bytes at most.
    pub fn new(head: &Head, is_http_1_1: bool, most: usize) -> Result<Self, Response> {
        let mut reader = Self { bytes: vec![], room: most, next: Next::Nothing, line: vec![] };
        let mut lengths = head.values("Content-Length");
        let codings: Vec<&str> = head.items("Transfer-Encoding").collect();
        match (lengths.next(), lengths.next(), &codings[..]) {
            (None, _, []) => {}
            (Some(length), None, []) => reader.expect(length.as_bytes(), 10)?,
            (None, _, [others @ .., last])
                if is_http_1_1 && last.eq_ignore_ascii_case("chunked") =>
            {
                if !others.is_empty() {
                    return Err(Response::text(501, "The only transfer coding here is chunked."));
                }
                reader.next = Next::ChunkSize;
            }
            _ => return Err(Response::text(400, "A body has one length, or else is in chunks.")),
        }
        Ok(reader)
    }

    pub fn is_whole(&self) -> bool {
        self.next == Next::Nothing
    }

    /// Takes what belongs to the body from the start of `input`.
    pub fn read(&mut self, input: &mut &[u8]) -> Result<(), Response> {
        while !input.is_empty() && !self.is_whole() {
            if let Next::Bytes { left, is_chunk } = self.next {
                let piece = input.split_off(..left.min(input.len())).unwrap_or_default();
                self.bytes.extend_from_slice(piece);
                self.next = match (left - piece.len(), is_chunk) {
                    (0, true) => Next::ChunkEnd,
                    (0, false) => Next::Nothing,
                    (left, _) => Next::Bytes { left, is_chunk },
                };
                continue;
            }
            let end = input.iter().position(|&byte| byte == b'\n').map_or(input.len(), |at| at + 1);
            self.line.extend_from_slice(input.split_off(..end).unwrap_or_default());
            if self.line.len() > MAX_LINE {
                return Err(malformed());
            }
            if self.line.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.end_line(line.strip_suffix(b"\r\n").ok_or_else(malformed)?)?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self, line: &[u8]) -> Result<(), Response> {
        match (self.next, line) {
            _ if line.contains(&b'\r') => return Err(malformed()),
            (Next::ChunkSize, _) => {
                let size = line.split(|&byte| byte == b';').next().unwrap_or_default();
                self.expect(size.trim_ascii_end(), 16)?;
            }
            (Next::ChunkEnd, []) => self.next = Next::ChunkSize,
            (Next::Trailer, []) => self.next = Next::Nothing,
            (Next::Trailer, _) => {}
            _ => return Err(malformed()),
        }
        Ok(())
    }

    /// Goes on to as many bytes as `digits` says. A chunk's size is in hexadecimal.
    fn expect(&mut self, digits: &[u8], radix: u32) -> Result<(), Response> {
        let add = |sum: usize, &digit: &u8| {
            let digit = char::from(digit).to_digit(radix)?;
            Some(sum.saturating_mul(radix as usize).saturating_add(digit as usize))
        };
        let left = digits.iter().try_fold(0, add).filter(|_| !digits.is_empty());
        let (left, is_chunk) = (left.ok_or_else(malformed)?, radix == 16);
        let most = self.room + self.bytes.len();
        let too_long = || Response::text(413, &format!("A body may have {most} bytes at most."));
        self.room = self.room.checked_sub(left).ok_or_else(too_long)?;
        self.next = match left {
            0 if is_chunk => Next::Trailer,
            0 => Next::Nothing,
            _ => Next::Bytes { left, is_chunk },
        };
        Ok(())
    }
}

fn malformed() -> Response {
    Response::text(400, "The body's length or chunks are malformed.")
}
