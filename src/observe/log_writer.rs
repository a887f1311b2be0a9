//! The thread that turns queued records into writes (chapter 8).
//!
//! Invariant: it holds no lock while it writes, and no failure of the output ends it. So a full disk
//! or a closed pipe costs lines, which are counted, and never a caller.

use std::io::{self, Write};
use std::time::Duration;

use super::Level;
use super::logger::Log;
use super::record::Record;
use crate::PanicHook;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sys::simulated::wall_clock;

/// The most records in one write: enough that the system call is a small part of the cost.
const BATCH: usize = 512;

pub(super) struct LogWriter {
    output: Box<dyn Write + Send>,
    lines: String,
    /// How many of the dropped records the log has owned up to.
    reported: u64,
    /// Whether the output has taken the start of a line and not its end.
    mid_line: bool,
    first_error: Option<io::Error>,
}

impl LogWriter {
    pub(super) fn new(output: Box<dyn Write + Send>) -> Self {
        Self { output, lines: String::new(), reported: 0, mid_line: false, first_error: None }
    }

    /// Writes until the queue is closed and empty, calling `on_progress` after each batch. Then it
    /// drops the output and returns the first error, if there was one.
    pub(super) fn run(
        mut self,
        log: &Log,
        batch_delay: Duration,
        on_progress: impl Fn(),
    ) -> io::Result<()> {
        let mut batch = Vec::new();
        while log.queue.pop_batch(&mut batch, BATCH) {
            self.write_batch(log, &batch);
            on_progress();
            if batch.len() < BATCH && !batch_delay.is_zero() {
                log.queue.linger(batch_delay);
            }
        }
        self.write_batch(log, &[]);
        let closed = guarded(|| {
            drop(self.output);
            Ok(())
        });
        self.first_error.map_or(closed, Err)
    }

    fn write_batch(&mut self, log: &Log, batch: &[Record]) {
        self.lines.clear();
        if self.mid_line {
            self.lines.push('\n');
        }
        for record in batch {
            record.append_to(&mut self.lines);
        }
        let dropped = log.dropped.load(Relaxed);
        if dropped > self.reported {
            let notice = format!("log lines dropped: {}", dropped - self.reported);
            Record::new(wall_clock(), Level::Warn, &notice).append_to(&mut self.lines);
        }
        if self.lines.is_empty() {
            return;
        }
        match guarded(|| self.write_lines()) {
            Ok(()) => self.reported = dropped,
            Err(error) => {
                log.dropped.fetch_add(batch.len() as u64, Relaxed);
                self.first_error.get_or_insert(error);
            }
        }
    }

    /// `write_all`, but remembering where a failure left off, so the next record starts a new line.
    fn write_lines(&mut self) -> io::Result<()> {
        let mut rest = self.lines.as_bytes();
        while !rest.is_empty() {
            match self.output.write(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(taken) => {
                    self.mid_line = rest[taken - 1] != b'\n';
                    rest = &rest[taken..];
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        self.output.flush()
    }
}

/// Runs the output's code, and treats a panic in it as one more way to fail.
fn guarded(code: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    PanicHook::default().catch(code).unwrap_or_else(|| Err(io::Error::other("the output panicked")))
}
