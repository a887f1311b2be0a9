//! Keeping a file to one process (chapter 9).
//!
//! A lock belongs to a file, not to its name. Whoever deletes a lock file, taking it for a stale
//! one, lets the next process create and lock another. Windows can forbid the deletion. Unix cannot,
//! so there the data is locked as well, which on Windows would keep even its owner from reading it.

use std::fs as real;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::fs::Kind;
use super::simulated::{is_simulated, simulator};

/// An exclusive lock, until it is dropped or the process ends. Somebody else's is `WouldBlock`.
#[derive(Debug)]
pub struct FileLock(Option<Kind>);

impl FileLock {
    /// Locks a file that has no other use, and creates it if it is missing.
    pub fn on_lock_file(path: &Path) -> io::Result<Self> {
        if let Some(simulator) = simulator() {
            let file = simulator.open(path, false)?;
            file.set_locked(true)?;
            let named = file.has_its_name();
            return Self(Some(Kind::Simulated(file))).keep_if(named?);
        }
        let mut options = real::File::options();
        #[cfg(windows)]
        {
            const SHARE_READ_AND_WRITE_BUT_NOT_DELETE: u32 = 3;
            use std::os::windows::fs::OpenOptionsExt;
            options.share_mode(SHARE_READ_AND_WRITE_BUT_NOT_DELETE);
        }
        let file = options.read(true).write(true).create(true).open(path)?;
        file.try_lock()?;
        let named = has_the_name(&file, path);
        Self(Some(Kind::Real(file))).keep_if(named?)
    }

    /// Locks a file that holds data, where that is needed, and creates it if it is missing.
    pub fn on_data(path: &Path) -> io::Result<Self> {
        if cfg!(windows) && !is_simulated() { Ok(Self(None)) } else { Self::on_lock_file(path) }
    }

    /// Between the open and the lock, the owner may have replaced the file and let go of the old.
    fn keep_if(self, has_its_name: bool) -> io::Result<Self> {
        if has_its_name { Ok(self) } else { Err(ErrorKind::WouldBlock.into()) }
    }
}

#[cfg(unix)]
fn has_the_name(file: &real::File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    Ok(file.metadata()?.ino() == real::metadata(path)?.ino())
}

#[cfg(windows)]
fn has_the_name(_file: &real::File, _path: &Path) -> io::Result<bool> {
    Ok(true)
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is being started has a copy of the descriptor.
        let _ = match &self.0 {
            Some(Kind::Real(file)) => file.unlock(),
            Some(Kind::Simulated(file)) => file.set_locked(false),
            None => Ok(()),
        };
    }
}
