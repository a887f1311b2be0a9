//! Catches SIGINT and SIGTERM (chapter 17).
//!
//! A signal handler may interrupt any code, also code that holds the allocator's lock, so it can do
//! almost nothing. This one writes a byte to a pipe, and a thread that reads the pipe does the rest.
//! A second signal ends the process from the handler itself: that must work when all else is stuck.

use std::ffi::{c_int, c_void};
use std::io::{self, Read};
use std::os::fd::IntoRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::thread;

use crate::sys::stop_request::{announce, note_request};

const SIGNALS: [c_int; 2] = [2, 15];

unsafe extern "C" {
    fn signal(number: c_int, handler: usize) -> usize;
    fn write(fd: c_int, bytes: *const c_void, count: usize) -> isize;
    safe fn _exit(status: c_int) -> !;
}

/// The handlers to put back.
static DISPLACED: Mutex<[usize; 2]> = Mutex::new([0; 2]);
// SeqCst, because nothing here is worth being subtle for.
static PIPE: AtomicI32 = AtomicI32::new(-1);

/// Starts catching the signals. Calls to this and to [`release`] alternate.
pub fn catch() -> io::Result<()> {
    if PIPE.load(SeqCst) < 0 {
        start_reader()?;
    }
    let handler = on_signal as extern "C" fn(c_int) as usize;
    // SAFETY: `on_signal` calls only functions that are safe in a signal handler.
    *DISPLACED.lock().unwrap() = SIGNALS.map(|number| unsafe { signal(number, handler) });
    Ok(())
}

/// Lets the signals act as they did before.
pub fn release() {
    for (number, handler) in SIGNALS.into_iter().zip(*DISPLACED.lock().unwrap()) {
        // SAFETY: this is the handler that the process had for that signal before.
        unsafe { signal(number, handler) };
    }
}

/// The pipe and its reader last as long as the process, so a handler never meets a closed pipe.
fn start_reader() -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        while reader.read_exact(&mut [0]).is_ok() {
            announce();
        }
    })?;
    PIPE.store(writer.into_raw_fd(), SeqCst);
    Ok(())
}

// ANCHOR: on_signal
extern "C" fn on_signal(_number: c_int) {
    if !note_request() {
        _exit(1);
    }
    // One byte into a pipe that is being read cannot fail, so `errno` stays as it was.
    // SAFETY: the pointer is to one byte.
    unsafe { write(PIPE.load(SeqCst), [0u8].as_ptr().cast(), 1) };
}
// ANCHOR_END: on_signal

/// Makes a write past `ulimit -f` fail like one to a full disk. By default it kills the process.
pub fn survive_file_size_limit() {
    const SIGXFSZ: c_int = 25;
    const SIG_IGN: usize = 1;
    // SAFETY: ignoring a signal runs no code.
    unsafe { signal(SIGXFSZ, SIG_IGN) };
}
