//! The seam to the simulator: the system calls that it answers (chapter 20).
//!
//! The first simulation installs a [`Simulator`]. Nothing in `sys` names the code behind it, so a
//! program that never simulates links none of that.

use std::fmt::Debug;
use std::io::{self, IoSlice};
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use super::{Event, SocketOptions};

/// What a process does when it is asked to stop.
pub type OnSignal = Arc<dyn Fn() + Send + Sync>;

/// The calls of [`Poller`](super::Poller), [`Listener`](super::Listener) and
/// [`Stream`](super::Stream), on descriptors. Each tracks its caller, for the story of a failure.
pub trait Sockets {
    #[track_caller]
    fn new_poller(&self) -> io::Result<u32>;
    #[track_caller]
    fn wait(&self, poller: u32, events: &mut Vec<Event>, limit: Option<Duration>)
    -> io::Result<()>;
    #[track_caller]
    fn wake(&self, poller: u32);
    #[track_caller]
    fn register(&self, socket: &Socket, poller: u32, token: u64) -> io::Result<()>;
    #[track_caller]
    fn bind(&self, address: SocketAddr) -> io::Result<Socket>;
    #[track_caller]
    fn accept(&self, listener: &Socket) -> io::Result<(Socket, SocketAddr)>;
    #[track_caller]
    fn connect(&self, to: SocketAddr, source: Option<IpAddr>) -> io::Result<Socket>;
    #[track_caller]
    fn finish_connect(&self, socket: &Socket) -> io::Result<()>;
    #[track_caller]
    fn read(&self, socket: &Socket, buffer: &mut [u8]) -> io::Result<usize>;
    #[track_caller]
    fn write_vectored(&self, socket: &Socket, slices: &[IoSlice<'_>]) -> io::Result<usize>;
    #[track_caller]
    fn send_fin(&self, socket: &Socket) -> io::Result<()>;
    #[track_caller]
    fn take_error(&self, socket: &Socket) -> Option<io::Error>;
    fn reset(&self, socket: &Socket);
    fn configure(&self, socket: &Socket, options: &SocketOptions) -> io::Result<()>;
    fn unsent(&self, socket: &Socket) -> usize;
    fn peer_addr(&self, socket: &Socket) -> io::Result<SocketAddr>;
    fn local_addr(&self, socket: &Socket) -> io::Result<SocketAddr>;
    fn close(&self, socket: &Socket);
}

/// A simulated listener or connection. It is as small as a real descriptor.
#[derive(Debug)]
pub struct Socket(pub u32);

impl Drop for Socket {
    fn drop(&mut self) {
        installed().close(self);
    }
}

/// The calls of [`fs`](super::fs), on the calling host's disk.
pub trait Files {
    #[track_caller]
    fn open(&self, path: &Path, truncate: bool) -> io::Result<Box<dyn OpenFile>>;
    #[track_caller]
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>>;
    #[track_caller]
    fn exists(&self, path: &Path) -> io::Result<bool>;
    #[track_caller]
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    #[track_caller]
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    #[track_caller]
    fn create_dir_all(&self, path: &Path) -> io::Result<()>;
    #[track_caller]
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
}

/// The calls of [`File`](super::fs::File) and of a lock on one.
pub trait OpenFile:
    Debug + Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe
{
    /// Writes at `offset`, or with `None` at the end. Only a full disk takes less than all.
    #[track_caller]
    fn write(&self, offset: Option<u64>, bytes: &[u8]) -> io::Result<usize>;
    #[track_caller]
    fn set_len(&self, length: u64) -> io::Result<()>;
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
    /// Takes the file's lock, or gives it up. The end of the process gives it up too.
    fn set_locked(&self, locked: bool) -> io::Result<()>;
    /// Whether the name that the file was opened by still leads to it.
    fn has_its_name(&self) -> io::Result<bool>;
}

/// All that a simulated process asks of its system.
pub trait Simulator: Sockets + Files + Sync {
    /// Whether the calling thread belongs to a simulated host.
    fn runs_this_thread(&self) -> bool;
    /// Calls `callback` when the host gets Ctrl-C, for as long as the caller keeps it.
    fn watch_signal(&self, callback: &OnSignal);
    #[track_caller]
    fn wall_clock(&self) -> SystemTime;
    /// A number that no other call in this run gets, and the same one when the run is repeated.
    fn unique_number(&self) -> u64;
}

pub static SIMULATOR: OnceLock<&'static dyn Simulator> = OnceLock::new();

/// The simulator, if the calling thread is one of its own.
#[inline]
pub fn simulator() -> Option<&'static dyn Simulator> {
    SIMULATOR.get().copied().filter(|simulator| simulator.runs_this_thread())
}

#[inline]
pub fn is_simulated() -> bool {
    simulator().is_some()
}

/// The simulator, for a caller that holds one of its descriptors.
#[cold]
pub(super) fn installed() -> &'static dyn Simulator {
    *SIMULATOR.get().expect("only the simulator makes a simulated descriptor")
}

/// The time of day, as [`SystemTime::now`] gives it, or in a simulation the calling host's.
///
/// Call this in a server that reads the date. A simulated clock starts on 1 January 2030, and may
/// [jump](crate::sim::Fault::ClockJump), as a real one does when it is corrected.
#[track_caller]
pub fn wall_clock() -> SystemTime {
    match simulator() {
        Some(simulator) => simulator.wall_clock(),
        None => SystemTime::now(),
    }
}
