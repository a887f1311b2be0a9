//! The head of an HTTP message: a first line, header fields, and an empty line (chapter 21).
//!
//! Invariant: each line is judged as soon as it ends, so a peer that speaks some other protocol is
//! refused at once, and no byte is looked at again for each read that follows it.

use std::mem;
use std::ops::Range;

/// The longest head. A browser sends all of a site's cookies, which can pass 8 KiB.
const MAX_HEAD: usize = 16 << 10;

/// Why a head was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadHead {
    TooLong,
    Malformed,
}

/// A whole head.
pub struct Head {
    text: String,
    /// Where the first three words of the first line are.
    words: [Range<usize>; 3],
    /// Where each field's line starts, has its colon, and ends.
    fields: Vec<[u16; 3]>,
}

impl Head {
    /// `text` has been judged line by line. It may have grown to three times the limit.
    fn new(text: String) -> Self {
        let (mut words, mut fields) = (<[Range<usize>; 3]>::default(), Vec::new());
        let mut lines = text.as_bytes().split_inclusive(|&byte| byte == b'\n');
        let first = lines.next().unwrap_or_default();
        let offset = |part: &[u8]| part.as_ptr().addr() - text.as_ptr().addr();
        for (place, word) in words.iter_mut().zip(split_words(first)) {
            *place = offset(word)..offset(word) + word.len();
        }
        for line in lines {
            let colon = line.iter().position(|&byte| byte == b':');
            fields.extend(colon.map(|at| [0, at, line.len()].map(|at| (offset(line) + at) as u16)));
        }
        Self { text, words, fields }
    }

    pub fn first_line(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    /// One of the three words of the first line.
    pub fn word(&self, index: usize) -> &str {
        &self.text[self.words[index].clone()]
    }

    /// Whether a request is of that version, or of a later 1.x.
    pub fn is_http_1_1(&self) -> bool {
        self.word(2).ends_with(|minor| minor > '0')
    }

    /// The memory that it holds.
    pub fn len(&self) -> usize {
        self.text.len() + size_of_val(&self.fields[..])
    }

    /// Each field's name and value.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|field| self.field(field))
    }

    fn field(&self, field: &[u16; 3]) -> (&str, &str) {
        let [start, colon, end] = field.map(usize::from);
        (&self.text[start..colon], self.text[colon + 1..end].trim_ascii())
    }

    /// The value of each field called `name`, in any letter case.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let as_long =
            self.fields.iter().filter(|[start, colon, _]| usize::from(colon - start) == name.len());
        as_long.map(|it| self.field(it)).filter(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1)
    }

    /// The value of a field that must be there exactly once.
    pub fn only(&self, name: &str) -> Option<&str> {
        let mut values = self.values(name);
        values.next().filter(|_| values.next().is_none())
    }

    /// The items of a field that is a list. They may be parted by commas, or be on several lines.
    pub fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values(name).flat_map(|value| value.split(',')).map(str::trim_ascii)
    }

    /// Whether the list called `name` has `item`, in any letter case.
    pub fn lists(&self, name: &str, item: &str) -> bool {
        self.items(name).any(|listed| listed.eq_ignore_ascii_case(item))
    }
}

/// Gathers a head from as many reads as it takes.
#[derive(Default)]
pub struct HeadReader {
    bytes: Vec<u8>,
    /// Where in `bytes` the unfinished line starts.
    line_start: usize,
    /// All bytes so far, with the empty lines that may come before the first.
    received: usize,
}

impl HeadReader {
    /// Takes the next bytes. Once the head is whole, returns it and how many of `input` it took.
    pub fn read(
        &mut self,
        input: &[u8],
        is_first_line: fn(&[u8]) -> bool,
    ) -> Result<Option<(Head, usize)>, BadHead> {
        let mut taken = 0;
        self.bytes.reserve(input.len().min(1 << 10));
        for piece in input.split_inclusive(|&byte| byte == b'\n') {
            let allowed = &piece[..piece.len().min(MAX_HEAD - self.received)];
            let is_forbidden =
                |byte: &u8| matches!(byte, ..b'\t' | 0x0b | 0x0c | 0x0e..b' ' | 0x7f);
            if allowed.iter().any(is_forbidden) {
                return Err(BadHead::Malformed);
            }
            if allowed.len() < piece.len() {
                return Err(BadHead::TooLong);
            }
            self.bytes.extend_from_slice(piece);
            self.received += piece.len();
            taken += piece.len();
            if piece.ends_with(b"\n") && self.end_line(is_first_line)? {
                let text = String::from_utf8(mem::take(self).bytes);
                let text =
                    text.unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into());
                return Ok(Some((Head::new(text), taken)));
            }
        }
        Ok(None)
    }

    /// Whether a head has begun.
    pub fn has_begun(&self) -> bool {
        !self.bytes.is_empty()
    }

    /// The memory that it holds.
    pub fn buffered(&self) -> usize {
        self.bytes.capacity()
    }

    /// Judges the line that has just ended, and says whether it was the head's last.
    fn end_line(&mut self, is_first_line: fn(&[u8]) -> bool) -> Result<bool, BadHead> {
        let line = &self.bytes[self.line_start..self.bytes.len() - 1];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let is_valid = match (self.line_start, line) {
            (0, []) => {
                self.bytes.clear();
                return Ok(false);
            }
            (_, []) => return Ok(true),
            // A proxy in front might take a lone CR for a line's end, and so see other fields.
            _ if line.contains(&b'\r') => false,
            (0, _) if is_first_line(line) => true,
            // Somebody who types a request into `nc` leaves out the version, and all that follows.
            (0, _) if line.starts_with(b"GET ") && split_words(line).count() == 2 => {
                return Ok(true);
            }
            (0, _) => false,
            _ => line.iter().position(|&byte| byte == b':').is_some_and(|at| is_token(&line[..at])),
        };
        self.line_start = self.bytes.len();
        if is_valid { Ok(false) } else { Err(BadHead::Malformed) }
    }
}

pub fn split_words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// Whether `text` can be a method or a field's name.
pub fn is_token(text: impl AsRef<[u8]>) -> bool {
    let is_allowed =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"-!#$%&'*+.^_`|~".iter().any(|it| it == byte);
    !text.as_ref().is_empty() && text.as_ref().iter().all(is_allowed)
}

/// One field as it goes on the wire. Control characters become spaces, so a value that came from a
/// user cannot end the line and add fields of its own.
pub fn field_line(name: &str, value: &str) -> String {
    assert!(is_token(name), "{name:?} cannot be the name of an HTTP header");
    if value.bytes().fold(false, |found, byte| found | byte.is_ascii_control()) {
        return field_line(name, &value.replace(|c: char| c.is_ascii_control(), " "));
    }
    [name, ": ", value, "\r\n"].concat()
}
