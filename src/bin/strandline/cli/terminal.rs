//! Writing to the user: results on stdout, logs and progress on stderr.
//!
//! `println!` panics when the reader has gone, as in `strandline serve echo | head -1`, so the
//! commands print through [`Output`]. Colour and redrawing are for terminals only.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use strandline::sys;

pub use super::text::printable;
use super::{Error, Result};

/// How long a stream that takes nothing may hold up a server, or an exit.
pub const PATIENCE: Duration = Duration::from_millis(250);

/// One of the process's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// For results.
    Stdout,
    /// For logs, progress and errors.
    Stderr,
}

/// How [`Colour::paint`] makes text look. The values are the terminal's own codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colour {
    /// Headings.
    Bold = 1,
    /// Asides.
    Dim = 2,
    /// Failure.
    Red = 31,
    /// Success.
    Green = 32,
    /// A warning.
    Yellow = 33,
    /// Bars and commands.
    Cyan = 36,
}

impl Output {
    /// Writes `text` and a line end, and carries on if that fails.
    pub fn line(self, text: impl Display) {
        self.write(format_args!("{text}\n"));
    }

    /// Like [`line`](Self::line), for a server, which a reader that has stopped reading must not hold
    /// up. After a moment the line is left to a thread that ends with the process.
    pub fn line_without_blocking(self, text: String) {
        let (done, wait) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || (self.line(text), drop(done)));
        let _ = wait.recv_timeout(PATIENCE);
    }

    /// Writes `text` at once, with no line end, and carries on if that fails.
    pub fn write(self, text: impl Display) {
        let _ = self.try_write(&text.to_string());
    }

    /// Writes a line that the command was run for. A reader that has gone has all that it wanted,
    /// but any other failure, such as a full disk, loses the result and is an error.
    pub fn result(self, text: impl Display) -> Result {
        match self.try_write(&format!("{text}\n")) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::cannot("write the result", &error))
            }
            _ => Ok(()),
        }
    }

    /// Writes `text` at once, for a caller that wants to know whether anyone still reads.
    pub fn try_write(self, text: &str) -> io::Result<()> {
        match self {
            Self::Stdout => {
                let mut stdout = io::stdout().lock();
                stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
            }
            Self::Stderr => io::stderr().write_all(text.as_bytes()),
        }
    }

    /// Whether this stream goes to a terminal that can redraw.
    pub fn is_terminal(self) -> bool {
        let attached = match self {
            Self::Stdout => sys::enable_escapes(&io::stdout()),
            Self::Stderr => sys::enable_escapes(&io::stderr()),
        };
        attached && env::var_os("TERM").is_none_or(|kind| kind != "dumb")
    }

    /// Wipes the screen, if this stream has one.
    pub fn clear_screen(self) {
        if self.is_terminal() {
            self.write("\x1b[2J\x1b[H");
        }
    }
}

impl Colour {
    /// `text` in this colour, for stdout.
    pub fn paint(self, text: impl Display) -> String {
        self.paint_for(Output::Stdout, text)
    }

    /// The text is left plain unless `output` is a terminal and `NO_COLOR` is unset or empty.
    fn paint_for(self, output: Output, text: impl Display) -> String {
        if output.is_terminal() && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
            format!("\x1b[{}m{text}\x1b[0m", self as u8)
        } else {
            text.to_string()
        }
    }
}

/// A bar on stderr that is redrawn in place, and wiped when dropped. Off a terminal it is silent.
#[derive(Debug)]
pub struct ProgressBar {
    label: String,
    /// How many columns the last drawing took.
    drawn: usize,
}

impl ProgressBar {
    const WIDTH: u64 = 30;

    /// A bar that will appear at the first [`show`](Self::show).
    pub fn new(label: impl Display) -> Self {
        Self { label: label.to_string(), drawn: 0 }
    }

    /// Draws the bar at `done` of `total`.
    pub fn show(&mut self, done: u64, total: u64) {
        if Output::Stderr.is_terminal() {
            let filled = (done.min(total).saturating_mul(Self::WIDTH) / total.max(1)) as usize;
            let bar = "#".repeat(filled) + &".".repeat(Self::WIDTH as usize - filled);
            let line = format!("{} [{bar}] {} of {}", self.label, grouped(done), grouped(total));
            Output::Stderr.write(format_args!("\r{line:<0$}", self.drawn));
            self.drawn = self.drawn.max(line.chars().count());
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.drawn > 0 {
            Output::Stderr.write(format_args!("\r{:1$}\r", "", self.drawn));
        }
    }
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// A duration to three figures, in the unit that suits it: `27.4 µs`, `1.20 s`.
pub fn brief(duration: Duration) -> String {
    let (value, unit) = match duration.as_secs_f64() {
        seconds @ ..999.5e-6 => (seconds * 1e6, "µs"),
        seconds @ ..999.5e-3 => (seconds * 1e3, "ms"),
        seconds => (seconds, "s"),
    };
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// Prints `error` on stderr, unless the command's output has already explained it.
pub fn print_error(error: &Error) {
    // A message may quote a path or a peer, and neither is to control the terminal.
    let lines: Vec<String> = error.to_string().split('\n').map(printable).collect();
    if lines != [""] {
        let label = Colour::Red.paint_for(Output::Stderr, "error:");
        Output::Stderr.line_without_blocking(format!("{label} {}", lines.join("\n")));
    }
}
