//! The files that a store needs: real ones, or in a simulation the host's own (chapters 9 and 20).
//!
//! Write a [`TaskSink`](crate::store::TaskSink) with these in place of `std::fs`, and the
//! [simulator](crate::sim) can fill its disk, fail its syncs and cut its power. `std::fs` always
//! reaches the real disk.

use std::fs as real;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::simulated::{OpenFile, is_simulated, simulator};

/// A file that is open for writing. As a [`Write`], it adds to the end.
///
/// ```
/// use strandline::store::fs::{self, File};
/// # let folder = std::env::temp_dir().join(format!("store-fs-{}", std::process::id()));
/// fs::create_dir_all(&folder)?;
/// let mut file = File::create(folder.join("scores"))?;
/// file.append(b"ada 1000\n")?;
/// file.sync()?; // The bytes are durable,
/// fs::sync_folder(&folder)?; // and now so is the name.
/// assert_eq!(fs::read(folder.join("scores"))?, b"ada 1000\n");
/// # drop(file); std::fs::remove_dir_all(folder)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct File(pub(super) Kind);

#[derive(Debug)]
pub(super) enum Kind {
    Real(real::File),
    Simulated(Box<dyn OpenFile>),
}

impl File {
    /// Creates the file at `path`, or empties it.
    #[track_caller]
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with(path.as_ref(), true)
    }

    /// Opens the file at `path` with its contents, or creates it.
    #[track_caller]
    pub fn open_or_create(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::open_with(path.as_ref(), false)
    }

    #[track_caller]
    fn open_with(path: &Path, truncate: bool) -> io::Result<Self> {
        Ok(Self(if let Some(simulator) = simulator() {
            Kind::Simulated(simulator.open(path, truncate)?)
        } else {
            // Not append mode, in which Windows refuses both to lock and to truncate.
            Kind::Real(
                real::File::options().write(true).create(true).truncate(truncate).open(path)?,
            )
        }))
    }

    /// Adds to the end. A failure may leave any part of `bytes` there.
    #[track_caller]
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.0 {
            Kind::Real(file) => file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(bytes)),
            Kind::Simulated(file) => all_of(bytes, file.write(None, bytes)?),
        }
    }

    /// Writes over what is at `offset`. A failure may leave any part of `bytes` there.
    #[track_caller]
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        match &mut self.0 {
            Kind::Real(file) => {
                file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes))
            }
            Kind::Simulated(file) => all_of(bytes, file.write(Some(offset), bytes)?),
        }
    }

    /// Cuts the file to `length` bytes, or fills it up to that with zeros.
    #[track_caller]
    pub fn set_len(&mut self, length: u64) -> io::Result<()> {
        match &self.0 {
            Kind::Real(file) => file.set_len(length),
            Kind::Simulated(file) => file.set_len(length),
        }
    }

    /// Makes the contents and the length outlive a power cut. The name needs [`sync_folder`].
    #[track_caller]
    pub fn sync(&mut self) -> io::Result<()> {
        match &self.0 {
            Kind::Real(file) => file.sync_data(),
            Kind::Simulated(file) => file.sync(),
        }
    }
}

impl Write for File {
    #[track_caller]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Kind::Real(file) => file.seek(SeekFrom::End(0)).and_then(|_| file.write(bytes)),
            Kind::Simulated(file) => file.write(None, bytes),
        }
    }

    #[track_caller]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.append(bytes)
    }

    /// Does nothing, since nothing is buffered. To make the bytes durable, [`sync`](File::sync).
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn all_of(bytes: &[u8], written: usize) -> io::Result<()> {
    if written == bytes.len() { Ok(()) } else { Err(io::ErrorKind::StorageFull.into()) }
}

/// As [`std::fs::read`].
#[track_caller]
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    match simulator() {
        Some(simulator) => simulator.read_file(path.as_ref()),
        None => real::read(path),
    }
}

/// As [`std::fs::exists`].
#[track_caller]
pub fn exists(path: impl AsRef<Path>) -> io::Result<bool> {
    match simulator() {
        Some(simulator) => simulator.exists(path.as_ref()),
        None => real::exists(path),
    }
}

/// As [`std::fs::rename`].
#[track_caller]
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
    let (from, to) = (from.as_ref(), to.as_ref());
    match simulator() {
        Some(simulator) => simulator.rename(from, to),
        None => real::rename(from, to),
    }
}

/// As [`std::fs::remove_file`].
#[track_caller]
pub fn remove_file(path: impl AsRef<Path>) -> io::Result<()> {
    match simulator() {
        Some(simulator) => simulator.remove_file(path.as_ref()),
        None => real::remove_file(path),
    }
}

/// As [`std::fs::create_dir_all`].
#[track_caller]
pub fn create_dir_all(path: impl AsRef<Path>) -> io::Result<()> {
    let path = path.as_ref();
    match simulator() {
        Some(simulator) => simulator.create_dir_all(path),
        None => real::create_dir_all(path),
    }
}

/// Makes the files created or renamed in `folder` outlive a power cut. On Windows a file system
/// may refuse. That is no error: the names are then as durable as its own journal makes them.
#[track_caller]
pub fn sync_folder(folder: impl AsRef<Path>) -> io::Result<()> {
    let folder = folder.as_ref();
    match simulator() {
        Some(simulator) => simulator.sync_folder(folder),
        None => sync_real_folder(folder),
    }
}

#[cfg(unix)]
fn sync_real_folder(folder: &Path) -> io::Result<()> {
    real::File::open(folder)?.sync_all()
}

/// Microsoft does not list `FlushFileBuffers` among the calls that take a folder, so it may fail.
#[cfg(windows)]
fn sync_real_folder(folder: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;
    /// Without this, a folder cannot be opened at all.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;

    let mut options = real::File::options();
    options.write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    let _ = options.open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// As [`std::path::absolute`]. A simulated host never changes its working directory.
pub(crate) fn absolute(path: &Path) -> io::Result<PathBuf> {
    if is_simulated() { Ok(path.into()) } else { std::path::absolute(path) }
}
