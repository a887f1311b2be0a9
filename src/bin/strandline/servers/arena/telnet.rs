//! Lines as a telnet client sends them (chapter 18).
//!
//! Such a client may open by proposing options (RFC 854), and may end a line with CR NUL. Proposals
//! that get no answer leave a connection as plain text, so they are skipped.
//!
//! Invariant: input with neither is decoded exactly as [`Lines`] does, and nothing is searched
//! twice.

use strandline::net::{Codec, Decoded, Lines, Output};

/// "Interpret as command". No UTF-8 text has this byte.
const IAC: u8 = 255;
/// These begin and end a subnegotiation, which carries an option's value.
const SB: u8 = 250;
const SE: u8 = 240;
/// `WILL`, `WONT`, `DO` and `DONT` are each followed by an option's number.
const WILL: u8 = 251;
const DONT: u8 = 254;
/// What has not ended by now is no subnegotiation, and is read as a line.
const LONGEST_COMMAND: usize = 256;

#[derive(Clone)]
pub struct TelnetLines {
    lines: Lines,
    /// How much of the input is known to have no line ending.
    searched: usize,
    /// The last byte consumed, if that was inside a line. Only an oversize one is consumed in
    /// pieces.
    previous: Option<u8>,
    /// The current line if it ended in CR NUL, with CR LF in its place.
    rewritten: Vec<u8>,
}

impl TelnetLines {
    pub fn new(lines: Lines) -> Self {
        Self { lines, searched: 0, previous: None, rewritten: Vec::new() }
    }

    /// Where the first LF is, or the first NUL that follows a CR.
    fn line_end(&self, input: &[u8]) -> Option<usize> {
        let before = |at: usize| if at == 0 { self.previous } else { Some(input[at - 1]) };
        let is_end =
            |&at: &usize| input[at] == b'\n' || (input[at] == 0 && before(at) == Some(b'\r'));
        (self.searched..input.len()).find(is_end)
    }
}

/// What to do with the telnet command that `input` starts with, if it starts with one.
fn command(input: &[u8]) -> Option<Decoded<'static>> {
    let length = match input {
        [IAC] | [IAC, WILL..=DONT] => None,
        [IAC, WILL..=DONT, ..] => Some(3),
        [IAC, SB, ..] => {
            let mut pairs = input.windows(2).take(LONGEST_COMMAND - 1);
            match pairs.position(|pair| pair == [IAC, SE]) {
                None if input.len() >= LONGEST_COMMAND => return None,
                end => end.map(|end| end + 2),
            }
        }
        [IAC, SE..SB, ..] => Some(2),
        _ => return None,
    };
    Some(length.map_or(Decoded::Incomplete, |consumed| Decoded::Skipped { consumed }))
}

impl Codec for TelnetLines {
    fn decode<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        self.rewritten = Vec::new();
        if let Some(decoded) = command(input).filter(|_| self.previous.is_none()) {
            return decoded;
        }
        let Some(end) = self.line_end(input) else {
            let decoded = self.lines.decode(input);
            if decoded == Decoded::Incomplete {
                self.searched = input.len();
            } else {
                (self.searched, self.previous) = (0, input.last().copied());
            }
            return decoded;
        };
        (self.searched, self.previous) = (0, None);
        if input[end] == b'\n' {
            return self.lines.decode(input);
        }
        self.rewritten = [&input[..end], b"\n"].concat();
        self.lines.decode(&self.rewritten)
    }

    fn decode_last<'a>(&'a mut self, rest: &'a [u8]) -> Option<&'a [u8]> {
        self.lines.decode_last(rest)
    }

    fn encode(&self, frame: &[u8], output: &mut Output) {
        self.lines.encode(frame, output);
    }
}
