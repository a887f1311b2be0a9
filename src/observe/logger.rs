//! The caller's end of the log (chapter 8).
//!
//! Invariant: a record at or above the logger's level is either queued or counted as dropped.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use super::Level;
use super::log_queue::LogQueue;
use super::record::Record;
use crate::queue::PushError;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Arc, thread};
use crate::sys::simulated::wall_clock;

/// What the callers and the writer's thread share.
pub(super) struct Log {
    pub(super) queue: LogQueue<Record>,
    pub(super) level: Level,
    pub(super) block_when_full: bool,
    pub(super) dropped: AtomicU64,
    pub(super) writer: OnceLock<thread::ThreadId>,
}

impl Log {
    /// The output is users' code, and may log or stop the logger. It must not wait for itself.
    pub(super) fn on_writer_thread(&self) -> bool {
        self.writer.get() == Some(&thread::current().id())
    }

    // ANCHOR: submit
    fn submit(&self, level: Level, message: &dyn Display) {
        let record = Record::new(wall_clock(), level, message);
        let outcome = match self.queue.try_push(record) {
            Err(PushError::Full(record)) if self.block_when_full && !self.on_writer_thread() => {
                self.queue.push(record)
            }
            outcome => outcome,
        };
        if outcome.is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
    // ANCHOR_END: submit
}

/// A cheap handle for writing to an [`AsyncLogger`](super::AsyncLogger) from any thread.
///
/// The default discards everything, so code can take a `Logger` and need no `Option`. A message
/// that is below the level, or goes to the default, is never formatted.
///
/// ```
/// use strandline::observe::{AsyncLogger, Logger};
///
/// fn accept(logger: &Logger, id: u64) {
///     logger.info(format_args!("session {id} opened"));
/// }
///
/// let log = AsyncLogger::builder().to_stderr()?;
/// accept(&log.logger(), 1);
/// accept(&Logger::default(), 2);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Logger(pub(super) Option<Arc<Log>>);

impl Logger {
    /// Whether records at `level` are wanted.
    #[inline]
    pub fn enabled(&self, level: Level) -> bool {
        self.0.as_ref().is_some_and(|log| level >= log.level)
    }

    /// Queues one line. Control characters in `message` are escaped, and a message of more than
    /// 16 KiB is cut short and marked so.
    pub fn log(&self, level: Level, message: impl Display) {
        if let Some(log) = self.0.as_ref().filter(|log| level >= log.level) {
            log.submit(level, &message);
        }
    }

    /// Logs at [`Level::Info`].
    pub fn info(&self, message: impl Display) {
        self.log(Level::Info, message);
    }

    /// Logs at [`Level::Warn`].
    pub fn warn(&self, message: impl Display) {
        self.log(Level::Warn, message);
    }

    /// Logs at [`Level::Error`].
    pub fn error(&self, message: impl Display) {
        self.log(Level::Error, message);
    }
}

impl fmt::Debug for Logger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Logger").field("level", &self.0.as_ref().map(|log| log.level)).finish()
    }
}

/// Logs at [`Level::Debug`], and compiles to nothing where debug assertions are off.
///
/// The arguments are type-checked in every build, but evaluated only if the record is wanted.
///
/// ```
/// use strandline::observe::{Logger, debug};
///
/// let (logger, backlog) = (Logger::default(), vec![1, 2, 3]);
/// debug!(logger, "{} frames wait: {backlog:?}", backlog.len());
/// ```
// An exported macro lands in the crate's root. It is hidden there, and shown as `observe::debug`.
#[doc(hidden)]
#[macro_export]
macro_rules! __debug {
    ($logger:expr, $($format:tt)+) => {
        if ::std::cfg!(debug_assertions) {
            let logger: &$crate::observe::Logger = &$logger;
            if logger.enabled($crate::observe::Level::Debug) {
                logger.log($crate::observe::Level::Debug, ::std::format_args!($($format)+));
            }
        }
    };
}
