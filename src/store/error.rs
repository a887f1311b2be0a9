//! Why a store could not do what it was asked (chapter 9).

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// A failure of a [`Wal`](super::Wal) or a [`DbTaskQueue`](super::DbTaskQueue).
///
/// It can be cloned, because one failed sync is the answer to every record that shared it.
///
/// ```
/// use strandline::store::{StoreError, Wal};
/// # let folder = std::env::temp_dir().join(format!("store-error-{}", std::process::id()));
/// let first = Wal::open(folder.join("events.wal"))?;
/// assert!(matches!(Wal::open(folder.join("events.wal")), Err(StoreError::InUse { .. })));
/// # drop(first); std::fs::remove_dir_all(folder)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum StoreError {
    /// The system refused an operation on a file.
    #[non_exhaustive]
    Io {
        /// What was being done, such as `"sync"`.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// Somebody else has it open.
    #[non_exhaustive]
    InUse {
        /// The log, or the queue's folder.
        path: PathBuf,
    },
    /// The file is not a log.
    #[non_exhaustive]
    Foreign {
        /// The file, which is left as it was.
        path: PathBuf,
    },
    /// The log is in a format that this release cannot read.
    #[non_exhaustive]
    UnknownVersion {
        /// The file, which is left as it was.
        path: PathBuf,
        /// The version in its header.
        version: u32,
    },
    /// The log is damaged in a way that no crash explains.
    #[non_exhaustive]
    Damaged {
        /// The file, which is left as it was.
        path: PathBuf,
        /// Where the damaged header or record starts.
        offset: u64,
    },
    /// A record is longer than [`Wal::MAX_RECORD`](super::Wal::MAX_RECORD). Others are unaffected.
    #[non_exhaustive]
    TooLarge {
        /// Its length in bytes.
        length: usize,
    },
    /// The sink failed or panicked, or does not fit the log. Unfinished tasks stay in the log.
    Sink(Arc<io::Error>),
    /// A stop returned before everything was flushed.
    Unflushed,
}

impl StoreError {
    pub(super) fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause: Arc::new(cause) }
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use super::format::{MAX_RECORD, VERSION, VERSION_OFFSET};
        match self {
            Self::Io { action, path, cause } => {
                write!(f, "cannot {action} {}: {cause}", path.display())
            }
            Self::InUse { path } => write!(f, "{} is already in use", path.display()),
            Self::Foreign { path } => {
                write!(f, "{} is not a strandline log: no log header at offset 0", path.display())
            }
            Self::UnknownVersion { path, version } => write!(
                f,
                "{} has format version {version} at offset {VERSION_OFFSET}, and this release \
                 reads versions 1 to {VERSION}",
                path.display()
            ),
            Self::Damaged { path, offset } => {
                write!(f, "{} is damaged at offset {offset} and was left as it is", path.display())
            }
            Self::TooLarge { length } => {
                write!(f, "a record of {length} bytes is over the limit of {MAX_RECORD}")
            }
            Self::Sink(cause) => write!(f, "the task sink failed: {cause}"),
            Self::Unflushed => f.write_str("the store was stopped before it had finished flushing"),
        }
    }
}

impl Error for StoreError {}

impl From<StoreError> for io::Error {
    fn from(error: StoreError) -> Self {
        let kind = match &error {
            StoreError::Io { cause, .. } | StoreError::Sink(cause) => cause.kind(),
            StoreError::InUse { .. } => io::ErrorKind::ResourceBusy,
            StoreError::TooLarge { .. } => io::ErrorKind::InvalidInput,
            StoreError::Unflushed => io::ErrorKind::TimedOut,
            _ => io::ErrorKind::InvalidData,
        };
        Self::new(kind, error)
    }
}
