//! One log record, and the line that it becomes (chapter 8).
//!
//! The caller does only what cannot wait: it reads the clock and formats its message. The calendar
//! and the escaping are left to the writer's thread.
//!
//! Invariant: a record becomes exactly one line, with nothing in it that a terminal would obey.

use std::fmt::{self, Display, Write};
use std::ops::Range;
use std::time::{Duration, SystemTime};

/// The most bytes of a message that are kept, so that a bounded ring is bounded in memory too.
const MESSAGE_LIMIT: usize = 16 * 1024;
/// A message of up to this many bytes needs no allocation.
const SHORT: usize = 94;

/// How much a record matters. Levels compare by that: `Debug` is the least.
///
/// ```
/// use strandline::observe::Level;
///
/// assert!(Level::Warn > Level::Info);
/// assert_eq!(Level::Warn.to_string(), "WARN");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Level {
    /// Detail for whoever is working on the program.
    Debug,
    /// An ordinary event.
    Info,
    /// Something went wrong, and the program has dealt with it.
    Warn,
    /// Something went wrong that needs attention.
    Error,
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Debug => "DEBUG",
            Self::Info => "INFO",
            Self::Warn => "WARN",
            Self::Error => "ERROR",
        })
    }
}

pub(super) struct Record {
    time: SystemTime,
    level: Level,
    message: Message,
}

impl Record {
    pub(super) fn new(time: SystemTime, level: Level, message: &dyn Display) -> Self {
        let mut text = Message::Short { bytes: [0; SHORT], len: 0 };
        if write!(text, "{message}").is_err() {
            text.push(" [cut short]");
        }
        Self { time, level, message: text }
    }

    /// Appends `2024-02-29T12:00:00.000000Z INFO  the message` and a line feed.
    pub(super) fn append_to(&self, lines: &mut String) {
        // A clock set before 1970 shows as 1970.
        append_utc(lines, self.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default());
        write!(lines, " {:5} ", self.level).expect("a String takes any text");
        append_escaped(lines, self.message.as_str());
        lines.push('\n');
    }
}

fn append_escaped(lines: &mut String, mut text: &str) {
    // Most messages are all printable ASCII. With no early exit, this checks many bytes at a time.
    let plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if !plain {
        while let Some((at, c)) = text.char_indices().find(|&(_, c)| needs_escape(c)) {
            lines.push_str(&text[..at]);
            lines.extend(c.escape_default());
            text = &text[at + c.len_utf8()..];
        }
    }
    lines.push_str(text);
}

/// Control characters, Unicode's own line breaks, and the marks that reorder the text after them.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that refuses to grow past [`MESSAGE_LIMIT`].
///
/// A short one travels inside its record. Memory that one thread allocates and another frees costs
/// both of them more than the copying does.
enum Message {
    Short { bytes: [u8; SHORT], len: u8 },
    Long(String),
}

impl Message {
    fn len(&self) -> usize {
        match self {
            Self::Short { len, .. } => usize::from(*len),
            Self::Long(text) => text.len(),
        }
    }

    fn as_str(&self) -> &str {
        match self {
            Self::Short { bytes, .. } => str::from_utf8(&bytes[..self.len()]).expect("whole strs"),
            Self::Long(text) => text,
        }
    }

    fn push(&mut self, more: &str) {
        let place = self.len()..self.len() + more.len();
        match self {
            Self::Short { bytes, len } if place.end <= SHORT => {
                *len = place.end as u8;
                bytes[place].copy_from_slice(more.as_bytes());
            }
            Self::Short { .. } => *self = Self::Long([self.as_str(), more].concat()),
            Self::Long(text) => text.push_str(more),
        }
    }
}

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let mut fits = text.len().min(MESSAGE_LIMIT - self.len());
        while !text.is_char_boundary(fits) {
            fits -= 1;
        }
        self.push(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Appends a time since 1970 as in RFC 3339. One thread does this for every record, and seven padded
/// numbers through `write!` would be most of its work.
fn append_utc(lines: &mut String, time: Duration) {
    let mut text = *b"0000-00-00T00:00:00.000000Z";
    let mut field = |places: Range<usize>, mut number: u64| {
        for digit in text[places].iter_mut().rev() {
            *digit += (number % 10) as u8;
            number /= 10;
        }
    };
    let seconds = time.as_secs();
    let (year, month, day) = date(seconds / 86_400);
    field(0..4, year);
    field(5..7, month);
    field(8..10, day);
    field(11..13, seconds / 3600 % 24);
    field(14..16, seconds / 60 % 60);
    field(17..19, seconds % 60);
    field(20..26, time.subsec_micros().into());
    lines.push_str(str::from_utf8(&text).expect("digits are ASCII"));
}

/// The year, month and day that is `days` after 1 January 1970.
pub(crate) fn date(days: u64) -> (u64, u64, u64) {
    let leap_days_to = |year: u64| year / 4 - year / 100 + year / 400;
    let start_of = |year: u64| (year - 1970) * 365 + leap_days_to(year - 1) - leap_days_to(1969);

    // A guess that ignores leap days is never too early.
    let mut year = 1970 + days / 365;
    while start_of(year) > days {
        year -= 1;
    }
    let february = 28 + leap_days_to(year) - leap_days_to(year - 1);
    let (mut month, mut day) = (1, days - start_of(year));
    for length in [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30] {
        if day < length {
            break;
        }
        month += 1;
        day -= length;
    }
    (year, month, day + 1)
}
