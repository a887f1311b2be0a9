//! The last things that a check's clients sent and received, which a failure shows.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::cli::terminal::grouped;

const LINES_KEPT: usize = 8;

/// How many characters of a message are shown.
pub const WIDTH: usize = 76;

/// Shared by all the clients of one check.
#[derive(Clone, Default)]
pub struct Transcript(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    rule: String,
    lines: VecDeque<String>,
    dropped: bool,
}

impl Transcript {
    /// States the rule of the contract that is tested from here on.
    pub fn rule(&self, rule: &str) {
        rule.clone_into(&mut self.0.lock().unwrap().rule);
    }

    pub fn note(&self, line: String) {
        let mut record = self.0.lock().unwrap();
        if record.lines.len() == LINES_KEPT {
            record.lines.pop_front();
            record.dropped = true;
        }
        record.lines.push_back(line);
    }

    /// Drops the lines so far, which have no bearing on what is checked next.
    pub fn forget(&self) {
        let mut record = self.0.lock().unwrap();
        (record.lines, record.dropped) = (VecDeque::new(), true);
    }

    /// The rule, what led up to the failure, and then the lines of `ending`.
    pub fn explain(&self, ending: &[String]) -> String {
        let record = self.0.lock().unwrap();
        let mut text = format!("{}\n", record.rule);
        if record.dropped {
            text += "\n  ...";
        }
        // What was received last may be the very thing that `ending` shows.
        let before =
            record.lines.len().saturating_sub((record.lines.back() == ending.last()).into());
        for line in record.lines.iter().take(before).chain(ending) {
            text += &format!("\n  {line}");
        }
        text.trim_start_matches('\n').to_owned()
    }
}

/// One line of a transcript.
pub fn entry(client: &str, verb: &str, what: &str) -> String {
    format!("{client:<6} {verb:<9} {what}").trim_end().to_owned()
}

/// `bytes` in quotes, cut short if they are many. All but printable ASCII is escaped, so that a
/// line end can be seen, and a server cannot write to the terminal.
pub fn shown(bytes: &[u8]) -> String {
    let mut start = String::new();
    for byte in bytes {
        if start.len() >= WIDTH {
            return format!("\"{start}\"... ({} bytes)", grouped(bytes.len() as u64));
        }
        start += &byte.escape_ascii().to_string().replace("\\'", "'");
    }
    format!("\"{start}\"")
}
