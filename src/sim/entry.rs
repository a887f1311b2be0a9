//! One row of a run's story, and the place in the user's code that it is about (chapter 20).

use std::backtrace::Backtrace;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use super::Fault;

/// How many bytes of a payload the short form of a story shows.
const SHOWN: usize = 32;

pub type Place = &'static Location<'static>;

#[derive(Clone)]
pub struct Entry {
    pub time: Duration,
    pub host: usize,
    pub kind: EntryKind,
    pub text: String,
    pub place: Option<Place>,
    // These two are costly, so only a run that is made to be told has them.
    /// The text with no payload cut short, if that is another.
    pub full_text: Option<String>,
    pub stack: Option<Arc<Backtrace>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum EntryKind {
    Local,
    /// Something sent to this host.
    To(usize),
    Fault(Fault),
    Preemption,
    /// The program's own words, which may hold a path as this system spells it.
    Note,
}

impl Entry {
    pub fn new(time: Duration, host: usize, kind: EntryKind, text: String) -> Self {
        Self { time, host, kind, text, place: None, full_text: None, stack: None }
    }

    pub fn is_unusual(&self) -> bool {
        matches!(self.kind, EntryKind::Fault(_) | EntryKind::Preemption)
    }

    /// What happened, with control characters spelt out.
    pub fn sentence(&self, is_full: bool) -> String {
        let text = self.full_text.as_ref().filter(|_| is_full).unwrap_or(&self.text);
        let spell = |c: char| if c.is_control() { c.escape_default().collect() } else { c.into() };
        let text = text.chars().map(spell).collect::<Vec<String>>().concat();
        match self.kind {
            EntryKind::Fault(fault) => format!("{}: {text}", fault.to_string().to_uppercase()),
            EntryKind::Preemption => format!("PREEMPTED: {text}"),
            EntryKind::Note => format!("({text})"),
            EntryKind::Local | EntryKind::To(_) => text,
        }
    }

    pub fn summary(&self) -> String {
        format!("{} {}", seconds(self.time), self.sentence(false))
    }

    /// Notes the calling thread's stack, unless the place is already a line of the user's.
    pub fn capture_stack(&mut self) {
        if !self.place.is_some_and(|place| is_users(place.file())) {
            self.stack = Some(Arc::new(Backtrace::force_capture()));
        }
    }

    /// The file's name and the line: the user's, if the build can name one on the stack, and
    /// otherwise the engine's.
    pub fn file_and_line(&self) -> String {
        let stack = self.stack.as_ref().map(ToString::to_string).unwrap_or_default();
        let mut frames = stack.lines().filter_map(|line| {
            let (file, rest) = line.trim_start().strip_prefix("at ")?.rsplit_once(".rs:")?;
            Some((format!("{file}.rs"), rest.split(':').next()?.parse::<u32>().ok()?))
        });
        let own = self.place.filter(|place| !is_in_std(place.file()));
        let own = own.map(|place| (place.file().to_owned(), place.line()));
        let Some((file, line)) = frames.find(|(file, _)| is_users(file)).or(own) else {
            return String::new();
        };
        // The engine has many a `mod.rs`, so its files go by their paths.
        let (start, file) = (if is_users(&file) { "/" } else { "src/" }, file.replace('\\', "/"));
        format!("{}:{line}", file.rsplit(start).next().unwrap_or_default())
    }
}

pub fn is_in_std(file: &str) -> bool {
    let file = file.replace('\\', "/");
    ["library/std/", "library/core/", "library/alloc/"].iter().any(|part| file.contains(part))
}

/// Whether `file` is neither `std`'s nor the engine's. The engine's tests and its command are users.
fn is_users(file: &str) -> bool {
    let [file, this_file, absolute] = [file, file!(), concat!(env!("CARGO_MANIFEST_DIR"), "/src/")]
        .map(|path| path.replace('\\', "/"));
    let engine = [this_file.trim_end_matches("sim/entry.rs"), &absolute];
    match engine.iter().find_map(|source| file.trim_start_matches("./").strip_prefix(source)) {
        Some(inside) => inside.starts_with("bin/") || inside.contains("test"),
        None => !is_in_std(&file),
    }
}

pub fn seconds(time: Duration) -> String {
    format!("{}.{:03}s", time.as_secs(), time.subsec_millis())
}

/// Bytes as a story shows them: escaped, and unless `is_full` cut short if they are many.
pub fn quote(bytes: &[u8], is_full: bool) -> String {
    if is_full || bytes.len() <= SHOWN {
        return format!("\"{}\"", bytes.escape_ascii());
    }
    format!("\"{}\"... ({} bytes)", bytes[..SHOWN].escape_ascii(), bytes.len())
}

/// Adds `bytes` to a hash, eight at a time. `std`'s hasher may change from one release to the next.
pub fn mix(hash: u64, bytes: &[u8]) -> u64 {
    let step =
        |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks::<8>();
    let words = words.iter().map(|&word| u64::from_le_bytes(word));
    words.chain(rest.iter().map(|&byte| byte.into())).chain([bytes.len() as u64]).fold(hash, step)
}
