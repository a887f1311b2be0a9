//! A write-ahead log: recovery and group commit (chapter 9).
//!
//! Invariant: a record is acknowledged only after a sync that began after it was written. Whoever
//! takes the file out of the mutex writes and syncs for everybody, and then puts it back.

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

// ANCHOR: state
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
// ANCHOR_END: state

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
    // ANCHOR: append
    pub fn append(&self, record: &[u8]) -> Result<u64, StoreError> {
        let sequence = self.stage(record)?;
        self.commit_through(sequence)?;
        Ok(sequence)
    }
    // ANCHOR_END: append

    /// Adds a record in memory only, and returns its sequence number. It never waits for the disk.
    ///
    /// The next [`commit`](Self::commit) or [`append`](Self::append) writes it; a drop does not.
    /// A record over [`MAX_RECORD`](Self::MAX_RECORD) is [`StoreError::TooLarge`] and takes no
    /// number. A log that has failed returns that failure.
    // ANCHOR: stage
    pub fn stage(&self, record: &[u8]) -> Result<u64, StoreError> {
        if record.len() > Self::MAX_RECORD {
            return Err(StoreError::TooLarge { length: record.len() });
        }
        let mut state = self.state.lock().unwrap();
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        format::write_record(&mut state.staged, record);
        state.last += 1;
        Ok(state.last)
    }
    // ANCHOR_END: stage

    /// Waits until every record staged before this call is durable. If they all are, it does not
    /// touch the disk, and succeeds even on a log that has failed since.
    pub fn commit(&self) -> Result<(), StoreError> {
        let last = self.state.lock().unwrap().last;
        self.commit_through(last)
    }

    /// Returns once record `sequence` is durable, by this thread's sync or by another's. One
    /// append and one sync serve all that is staged, and no lock is held during either.
    ///
    /// If one of them fails, `StoreError::io` makes the log's failure of it. That is the answer for
    /// every record that was not durable by then, and for no other.
    // ANCHOR: commit_through
    fn commit_through(&self, sequence: u64) -> Result<(), StoreError> {
        let mut state = self.state.lock().unwrap();
        let mut file = loop {
            // Before the failure: a later batch's bad luck does not undo this record.
            if state.durable >= sequence {
                return Ok(());
            }
            if let Some(failure) = &state.failure {
                return Err(failure.clone());
            }
            match state.file.take() {
                Some(file) => break file,
                None => state = self.file_returned.wait(state).unwrap(),
            }
        };
        // Note where the batch ends now. What is staged during the sync is not covered by it.
        let (batch, last) = (mem::take(&mut state.staged), state.last);
        drop(state);

        let outcome = file
            .append(&batch)
            .map_err(|cause| StoreError::io("write", &self.path, cause))
            .and_then(|()| file.sync().map_err(|cause| StoreError::io("sync", &self.path, cause)));

        let mut state = self.state.lock().unwrap();
        if outcome.is_ok() {
            state.durable = last;
        }
        self.put_back(state, file, outcome)
    }
    // ANCHOR_END: commit_through

    /// Forgets the durable records up to and including `through`. The rest keep their numbers, and
    /// no number is used again. A crash leaves the old log or the new one. A `through` past the last
    /// durable record means that record, and a log that has failed returns its failure.
    ///
    /// Commits wait for it, and it for them. If it fails, the log has failed, as after a write.
    // ANCHOR: compact
    pub fn compact(&self, through: u64) -> Result<(), StoreError> {
        let mut state = self.state.lock().unwrap();
        let mut file = loop {
            if let Some(failure) = &state.failure {
                return Err(failure.clone());
            }
            match state.file.take() {
                Some(file) => break file,
                None => state = self.file_returned.wait(state).unwrap(),
            }
        };
        let durable = state.durable;
        drop(state);
        let outcome = rewrite(&mut file, &self.path, through.min(durable), durable);
        self.put_back(self.state.lock().unwrap(), file, outcome)
    }
    // ANCHOR_END: compact

    /// Empties the log, and numbers the next record `last + 1`.
    pub(super) fn restart_after(&mut self, last: u64) -> Result<(), StoreError> {
        let mut state = self.state.lock().unwrap();
        (state.last, state.durable) = (last, last);
        let file = state.file.as_mut().expect("`&mut self` rules out another user");
        let header = format::file_header(last + 1);
        file.replace(&header).map_err(|cause| StoreError::io("replace", &self.path, cause))
    }

    /// Returns the file, records any failure, and passes `outcome` on.
    // ANCHOR: put_back
    fn put_back(
        &self,
        mut state: MutexGuard<'_, State>,
        file: LogFile,
        outcome: Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        state.file = Some(file);
        state.failure = outcome.clone().err();
        drop(state);
        // All of them: some now have their answer, and one of the rest must write the next batch.
        self.file_returned.notify_all();
        outcome
    }
    // ANCHOR_END: put_back
}

/// Scans `log`, the contents of `file`, and leaves the file durable and ending just after its last
/// intact record, torn or not. A log that the scan refuses is not touched.
// ANCHOR: recover
fn recover(file: &mut LogFile, log: Vec<u8>, path: &Path) -> Result<Recovery, StoreError> {
    let failed = |cause| StoreError::io("recover", path, cause);
    let recovery = scan(log, path)?;
    // A record appended behind a torn tail would turn it into damage.
    if recovery.torn_bytes() > 0 {
        file.truncate(recovery.end).map_err(failed)?;
    }
    // Even with no tail: after a kill, what was just read may be in the system's cache only.
    file.sync().map_err(failed)?;
    Ok(recovery)
}
// ANCHOR_END: recover

/// Finds the intact records at the start of `log`. What follows them must be a torn tail.
///
/// It is not one if an intact record header starts at any offset past the first bad record, unless
/// `format::is_torn_batch(&log, range_of_the_bad_record)` says that a power cut explains this. That
/// is `Damaged`, at the offset where the bad record starts. A bad record is as long as its header
/// says, or if that cannot be believed, as long as a header.
// ANCHOR: scan
fn scan(log: Vec<u8>, path: &Path) -> Result<Recovery, StoreError> {
    let first = format::read_file_header(&log, path)?;
    let (mut payloads, mut end) = (Vec::new(), FILE_HEADER);
    let after_bad_record = loop {
        let start = end + RECORD_HEADER;
        match format::read_record(&log[end..]) {
            Parsed::Record(payload) => {
                end = start + payload.len();
                payloads.push(start..end);
            }
            // Step over the payload: a user's bytes may well look like a record.
            Parsed::BadPayload(length) => break start + length,
            Parsed::BadHeader => break start,
        }
    };
    // A crash spoils only the end. If a record follows, cutting here could lose acknowledged ones.
    let starts_record = |at| !matches!(format::read_record(&log[at..]), Parsed::BadHeader);
    if (after_bad_record..log.len()).any(starts_record)
        && !format::is_torn_batch(&log, end..after_bad_record)
    {
        return Err(StoreError::Damaged { path: path.into(), offset: end as u64 });
    }
    Ok(Recovery { log, first, payloads, end })
}
// ANCHOR_END: scan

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
