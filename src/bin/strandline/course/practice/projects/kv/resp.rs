//! As much of RESP, Redis's protocol, as the stages need to write requests and check replies.

use crate::course::practice::wire::{Checked, Client, Trial};

pub const OK: &str = "+OK\r\n";
pub const PONG: &str = "+PONG\r\n";
pub const NIL: &str = "$-1\r\n";
pub const NIL_ARRAY: &str = "*-1\r\n";

pub fn bulk(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat()
}

pub fn integer(number: impl std::fmt::Display) -> String {
    format!(":{number}\r\n")
}

/// An array of bulk strings, which is what every request is.
pub fn array<W: AsRef<[u8]>>(words: &[W]) -> Vec<u8> {
    let header = format!("*{}\r\n", words.len()).into_bytes();
    [header, words.iter().flat_map(bulk).collect()].concat()
}

/// The array of the words in `line`.
pub fn words(line: &str) -> Vec<u8> {
    array(&line.split(' ').collect::<Vec<_>>())
}

/// A key or channel that is this trial's alone.
pub fn key(trial: &Trial, name: &str) -> String {
    if trial.tag.is_empty() { name.to_owned() } else { format!("strandline:{}:{name}", trial.tag) }
}

impl Client {
    /// Sends the command in `line`, and expects `reply`.
    pub(super) fn call(&mut self, line: &str, reply: impl AsRef<[u8]>) -> Checked {
        self.ask(words(line), reply)
    }

    /// Sends the command in `line`, and expects an error whose first word is `code`.
    pub(super) fn refused(&mut self, line: &str, code: &str) -> Checked {
        self.send(words(line))?;
        self.error(code)
    }

    pub(super) fn error(&mut self, code: &str) -> Checked {
        let start = format!("-{code} ");
        let wanted = format!("an error: \"{start}\", any words, and \"\\r\\n\"");
        let accept = |line: &[u8]| line.starts_with(start.as_bytes()) && line.ends_with(b"\r\n");
        self.line(&wanted, accept).map(drop)
    }

    pub(super) fn integer(&mut self) -> Checked<i64> {
        let read = |line: &[u8]| {
            str::from_utf8(line).ok()?.strip_prefix(':')?.strip_suffix("\r\n")?.parse().ok()
        };
        let line = self.line("an integer, such as \":7\\r\\n\"", |line| read(line).is_some())?;
        Ok(read(&line).unwrap_or_default())
    }

    /// Deletes a stage's keys, so that a server that stays up is left as it was found.
    pub(super) fn tidy(&mut self, keys: &[&str]) -> Checked {
        self.send(words(&format!("DEL {}", keys.join(" "))))?;
        self.integer().map(drop)
    }
}
