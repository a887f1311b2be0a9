// Exercise 9: The write-ahead log (book/src/ch09_wal.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Append, from one thread
//   2. Share a sync between threads
//   3. Recover
//   4. Compact
//   5. Write the tests (test_wal.rs)
//
// Grade it:  cargo run -- check 9   (or `watch 9`)
// Stuck?     cargo run -- hint 9
//
// Revision: 2
// As handed out: dcd0d5ca066ad019

//! A write-ahead log: recovery and group commit (chapter 9).
//!
//! Invariant: a record is acknowledged only after a sync that began after it was written. Whoever
//! takes the file out of the mutex writes and syncs for everybody, and then puts it back.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::path::{Path, PathBuf};
use std::{fmt, mem};

use super::format::{self, FILE_HEADER, Parsed, RECORD_HEADER};
use super::log_file::LogFile;
use super::{Recovery, StoreError};
use crate::sync::{Condvar, Mutex, MutexGuard};

/// An append-only file of checksummed records, numbered from 1, that survives a crash.
///
/// Threads that append at the same time share one write and one sync. If either fails, those
/// records get an error and may or may not be there after a restart. The log then refuses all
/// writes until it is reopened, because a sync that is tried again can succeed without the data.
///
/// ```
/// use strandline::store::Wal;
/// # let folder = std::env::temp_dir().join(format!("wal-{}", std::process::id()));
/// let (wal, _) = Wal::open(folder.join("events.wal"))?;
/// assert_eq!(wal.append(b"ada joined")?, 1);
/// drop(wal);
///
/// let (wal, recovery) = Wal::open(folder.join("events.wal"))?;
/// assert_eq!(recovery.records().next(), Some((1, &b"ada joined"[..])));
/// # drop(wal); std::fs::remove_dir_all(folder)?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Wal {
    path: PathBuf,
    state: Mutex<State>,
    file_returned: Condvar,
}

struct State {
    /// `None` while some thread is using it.
    file: Option<LogFile>,
    /// Encoded records that nobody has begun to write.
    staged: Vec<u8>,
    /// The last sequence number given out.
    last: u64,
    /// Every record up to this one is on the disk.
    durable: u64,
    /// The first failure of the file, and the answer to every write since.
    failure: Option<StoreError>,
}

impl Wal {
    /// The longest record: 16 MiB.
    pub const MAX_RECORD: usize = format::MAX_RECORD;

    /// Opens the log at `path`, or creates it and its folder, and reads all of it into memory.
    ///
    /// What a crash left of the last batch is a torn tail: it is cut off and reported. Any other
    /// damage, a foreign file or an unknown version is an error, and the file is left as it was.
    /// Until the log is dropped, a lock on `path` with `.lock` added keeps other users out.
    pub fn open(path: impl AsRef<Path>) -> Result<(Self, Recovery), StoreError> {
        let path = path.as_ref();
        let mut file = LogFile::open(path)?;
        let failed = |cause| StoreError::io("open", path, cause);
        let log = file.read().map_err(failed)?;
        let recovery = if format::is_unfinished(&log) {
            Recovery { log, first: 1, payloads: Vec::new(), end: 0 }
        } else {
            recover(&mut file, log, path)?
        };
        // A new log has no header yet, and that of an older version must not stand before new records.
        let header = format::file_header(recovery.first);
        if !recovery.log.starts_with(&header) {
            let records = recovery.log.get(FILE_HEADER..recovery.end).unwrap_or_default();
            file.replace(&[&header, records].concat()).map_err(failed)?;
        }
        let last = recovery.last();
        let state =
            State { file: Some(file), staged: Vec::new(), last, durable: last, failure: None };
        let (state, file_returned) = (Mutex::new(state), Condvar::new());
        Ok((Self { path: path.into(), state, file_returned }, recovery))
    }

    /// Adds a record and waits until it is durable. Returns its sequence number.
    pub fn append(&self, record: &[u8]) -> Result<u64, StoreError> {
        let sequence = self.stage(record)?;
        self.commit_through(sequence)?;
        Ok(sequence)
    }

    /// Adds a record in memory only, and returns its sequence number. It never waits for the disk.
    ///
    /// The next [`commit`](Self::commit) or [`append`](Self::append) writes it; a drop does not.
    /// A record over [`MAX_RECORD`](Self::MAX_RECORD) is [`StoreError::TooLarge`] and takes no
    /// number. A log that has failed returns that failure.
    ///
    /// `format::write_record(&mut state.staged, record)` adds a record's encoding to the next batch.
    pub fn stage(&self, record: &[u8]) -> Result<u64, StoreError> {
        todo!("step 1: Wal::stage")
    }

    /// Waits until every record staged before this call is durable. If they all are, it does not
    /// touch the disk, and succeeds even on a log that has failed since.
    pub fn commit(&self) -> Result<(), StoreError> {
        todo!("step 2: Wal::commit")
    }

    /// Returns once record `sequence` is durable, by this thread's sync or by another's. One
    /// append and one sync serve all that is staged, and no lock is held during either.
    ///
    /// If one of them fails, `StoreError::io` makes the log's failure of it. That is the answer for
    /// every record that was not durable by then, and for no other.
    ///
    /// The file has `append(bytes)` and `sync()`. `StoreError::io("write", &self.path, cause)` wraps
    /// an `io::Error`; any verb will do. A `StoreError` can be cloned.
    fn commit_through(&self, sequence: u64) -> Result<(), StoreError> {
        todo!("step 1: Wal::commit_through")
    }

    /// Forgets the durable records up to and including `through`. The rest keep their numbers, and
    /// no number is used again. A crash leaves the old log or the new one. A `through` past the last
    /// durable record means that record, and a log that has failed returns its failure.
    ///
    /// Commits wait for it, and it for them. If it fails, the log has failed, as after a write.
    ///
    /// `rewrite`, below, does the work on the file. Its `last` is the last durable record.
    pub fn compact(&self, through: u64) -> Result<(), StoreError> {
        todo!("step 4: Wal::compact")
    }

    /// Empties the log, and numbers the next record `last + 1`.
    pub(super) fn restart_after(&mut self, last: u64) -> Result<(), StoreError> {
        let mut state = self.state.lock().unwrap();
        (state.last, state.durable) = (last, last);
        let file = state.file.as_mut().expect("`&mut self` rules out another user");
        let header = format::file_header(last + 1);
        file.replace(&header).map_err(|cause| StoreError::io("replace", &self.path, cause))
    }
}

/// Scans `log`, the contents of `file`, and leaves the file durable and ending just after its last
/// intact record, torn or not. A log that the scan refuses is not touched.
///
/// The file has `truncate(length)` and `sync()`. `recovery.end` is where the intact part ends.
fn recover(file: &mut LogFile, log: Vec<u8>, path: &Path) -> Result<Recovery, StoreError> {
    todo!("step 3: recover")
}

/// Finds the intact records at the start of `log`. What follows them must be a torn tail.
///
/// It is not one if an intact record header starts at any offset past the first bad record, unless
/// `format::is_torn_batch(&log, range_of_the_bad_record)` says that a power cut explains this. That
/// is `Damaged`, at the offset where the bad record starts. A bad record is as long as its header
/// says, or if that cannot be believed, as long as a header.
///
/// `format::read_file_header(&log, path)?` checks the first `FILE_HEADER` bytes, and gives the number
/// of the first record. `format::read_record(&log[at..])`, which takes an empty slice too, gives:
///
/// - `Parsed::Record(payload)`: an intact record, of `RECORD_HEADER` bytes and then the payload;
/// - `Parsed::BadPayload(length)`: an intact header, whose payload is cut short or damaged;
/// - `Parsed::BadHeader`: no intact header.
///
/// Return `Recovery { log, first, payloads, end }`: the whole of `log`, that first number, the range
/// of each intact payload in `log`, and the offset at which the intact part ends. The error is
/// `StoreError::Damaged { path: path.into(), offset }`, where `offset` is a `u64`.
fn scan(log: Vec<u8>, path: &Path) -> Result<Recovery, StoreError> {
    todo!("step 3: scan")
}

/// Replaces a log that ends with record `last` by one that holds only the records after `through`,
/// which is at most `last`.
fn rewrite(file: &mut LogFile, path: &Path, through: u64, last: u64) -> Result<(), StoreError> {
    let failed = |cause| StoreError::io("compact", path, cause);
    let old = scan(file.read().map_err(failed)?, path)?;
    // There has been no crash, so a missing record is damage even at the very end.
    if old.last() != last {
        return Err(StoreError::Damaged { path: path.into(), offset: old.end as u64 });
    }
    let Some(forgotten) = through.checked_sub(old.first) else { return Ok(()) };
    let mut new = format::file_header(through + 1);
    new.extend(&old.log[old.payloads[forgotten as usize].end..old.end]);
    file.replace(&new).map_err(failed)
}

impl fmt::Debug for Wal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wal").field("path", &self.path).finish_non_exhaustive()
    }
}
