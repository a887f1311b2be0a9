//! The head of an HTTP message: a first line, header fields, and an empty line (chapter 21).
//!
//! Invariant: each line is judged as soon as it ends, so a peer that speaks some other protocol is
//! refused at once, and no byte is looked at again for each read that follows it.

use std::mem;

/// The longest head. A browser sends all of a site's cookies, which can pass 8 KiB.
const MAX_HEAD: usize = 16 << 10;

/// Why a head was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadHead {
    TooLong,
    Malformed,
}

/// A whole head. It is kept as text and searched on demand, so that a thousand tiny fields take no
/// more memory than they did on the wire.
pub struct Head(String);

impl Head {
    pub fn first_line(&self) -> &str {
        self.0.lines().next().unwrap_or_default()
    }

    /// One of the three words of a request's first line.
    pub fn word(&self, index: usize) -> &str {
        self.first_line().split_ascii_whitespace().nth(index).unwrap_or_default()
    }

    /// Whether a request is of that version, or of a later 1.x.
    pub fn is_http_1_1(&self) -> bool {
        self.word(2) >= "HTTP/1.1"
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Each field's name and value.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let fields = self.0.lines().skip(1).filter_map(|line| line.split_once(':'));
        fields.map(|(name, value)| (name, value.trim_ascii()))
    }

    /// The value of each field called `name`, in any letter case.
    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.split('\n').skip(1).filter_map(move |line| {
            let (start, rest) = line.split_at_checked(name.len())?;
            rest.strip_prefix(':').filter(|_| start.eq_ignore_ascii_case(name)).map(str::trim_ascii)
        })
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
        is_first_line: fn(&str) -> bool,
    ) -> Result<Option<(Head, usize)>, BadHead> {
        let mut taken = 0;
        for piece in input.split_inclusive(|&byte| byte == b'\n') {
            let allowed = &piece[..piece.len().min(MAX_HEAD - self.received)];
            if allowed.iter().any(|byte| byte.is_ascii_control() && !b"\t\r\n".contains(byte)) {
                return Err(BadHead::Malformed);
            }
            if allowed.len() < piece.len() {
                return Err(BadHead::TooLong);
            }
            self.bytes.extend_from_slice(piece);
            self.received += piece.len();
            taken += piece.len();
            if piece.ends_with(b"\n") && self.end_line(is_first_line)? {
                let text = String::from_utf8_lossy(&mem::take(self).bytes).into_owned();
                return Ok(Some((Head(text), taken)));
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
    fn end_line(&mut self, is_first_line: fn(&str) -> bool) -> Result<bool, BadHead> {
        let text = String::from_utf8_lossy(&self.bytes[self.line_start..]);
        let line = text.lines().next().unwrap_or_default();
        let is_valid = match (self.line_start, line) {
            (0, "") => {
                self.bytes.clear();
                return Ok(false);
            }
            (_, "") => return Ok(true),
            // A proxy in front might take a lone CR for a line's end, and so see other fields.
            _ if line.contains('\r') => false,
            // Somebody who types a request into `nc` leaves out the version, and all that follows.
            (0, _) if line.starts_with("GET ") && line.split_ascii_whitespace().count() == 2 => {
                return Ok(true);
            }
            (0, _) => is_first_line(line),
            _ => line.split_once(':').is_some_and(|(name, _)| is_token(name)),
        };
        self.line_start = self.bytes.len();
        if is_valid { Ok(false) } else { Err(BadHead::Malformed) }
    }
}

/// Whether `text` can be a method or a field's name.
pub fn is_token(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

/// One field as it goes on the wire. Control characters become spaces, so a value that came from a
/// user cannot end the line and add fields of its own.
pub fn field_line(name: &str, value: &str) -> String {
    assert!(is_token(name), "{name:?} cannot be the name of an HTTP header");
    format!("{name}: {}\r\n", value.replace(|c: char| c.is_ascii_control(), " "))
}
