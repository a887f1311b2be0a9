//! The file under a log (chapter 9).
//!
//! Invariant: a log file is read or written only by the holder of its lock.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::StoreError;
use super::replace::{create_folder, folder_of, install, with_suffix, write_draft};
use crate::sys::FileLock;
use crate::sys::fs::{self, File};

#[cfg(test)]
thread_local! {
    /// How many appends this thread has made with no explored lock held, and how many with one.
    pub(super) static APPENDS: std::cell::RefCell<[usize; 2]> = Default::default();
}

pub(super) struct LogFile {
    path: PathBuf,
    handle: Option<File>,
    /// Whether the contents are still those that an earlier owner left.
    inherited: bool,
    /// On the log itself, in case somebody deletes the lock file.
    data_lock: FileLock,
    /// On a file of its own, which no compaction replaces.
    _lock: FileLock,
}

impl LogFile {
    /// Takes the locks, and creates the file and its folder if they are missing.
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let folder = folder_of(path);
        create_folder(folder).map_err(|cause| StoreError::io("create", folder, cause))?;
        let failed = |cause: io::Error| match cause.kind() {
            ErrorKind::WouldBlock => StoreError::InUse { path: path.into() },
            _ => StoreError::io("open", path, cause),
        };
        let _lock = FileLock::on_lock_file(&with_suffix(path, ".lock")).map_err(failed)?;
        let data_lock = FileLock::on_data(path).map_err(failed)?;
        let handle = Some(File::open_or_create(path).map_err(failed)?);
        // The last holder may have died between a rename and its sync.
        fs::sync_folder(folder).map_err(failed)?;
        // Absolute, so that a change of working directory cannot send a compaction elsewhere.
        let path = fs::absolute(path).map_err(failed)?;
        Ok(Self { path, handle, inherited: true, data_lock, _lock })
    }

    fn handle(&mut self) -> io::Result<&mut File> {
        let handle = self.handle.take().map_or_else(|| File::open_or_create(&self.path), Ok)?;
        Ok(self.handle.insert(handle))
    }

    /// The whole contents.
    pub(super) fn read(&self) -> io::Result<Vec<u8>> {
        fs::read(&self.path)
    }

    /// Adds to the end. A failure may leave any part of `bytes` there.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        #[cfg(test)]
        APPENDS.with_borrow_mut(|made| made[crate::explore::cost::holds_a_lock() as usize] += 1);
        self.handle()?.append(bytes)
    }

    /// Cuts off everything after the first `length` bytes.
    pub(super) fn truncate(&mut self, length: usize) -> io::Result<()> {
        self.handle()?.set_len(length as u64)
    }

    /// Makes every append and truncation so far durable.
    pub(super) fn sync(&mut self) -> io::Result<()> {
        // If the last owner's sync failed, Linux may still have those bytes in its cache, marked as
        // written. No sync would touch them, so write them again, each over itself.
        if self.inherited {
            let contents = self.read()?;
            self.handle()?.write_at(0, &contents)?;
            self.inherited = false;
        }
        self.handle()?.sync()
    }

    /// Swaps the contents, atomically and durably.
    pub(super) fn replace(&mut self, contents: &[u8]) -> io::Result<()> {
        // Windows will not rename over an open file.
        self.handle = None;
        let draft = write_draft(&self.path, contents)?;
        // Before the rename, so that the name never leads to a file with no lock.
        let data_lock = FileLock::on_data(&draft)?;
        install(&draft, &self.path)?;
        (self.data_lock, self.inherited) = (data_lock, false);
        fs::sync_folder(folder_of(&self.path))
    }
}
