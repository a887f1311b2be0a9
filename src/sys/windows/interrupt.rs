//! Catches Ctrl-C, Ctrl-Break and the closing of the console (chapter 17).
//!
//! Windows calls the handler on a new thread, so unlike a signal handler it may do anything.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{io, process, thread};

use super::check;
use crate::sys::stop_request::{announce, note_request};

const CTRL_C_EVENT: u32 = 0;
const CTRL_BREAK_EVENT: u32 = 1;
const CTRL_CLOSE_EVENT: u32 = 2;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
}

// SeqCst, because nothing here is worth being subtle for.
static ADDED: AtomicBool = AtomicBool::new(false);
static CATCHING: AtomicBool = AtomicBool::new(false);

/// Starts catching the events. Calls to this and to [`release`] alternate.
pub fn catch() -> io::Result<()> {
    // The handler is never removed: that waits for a running handler, which may be waiting for us.
    if !ADDED.load(SeqCst) {
        check(SetConsoleCtrlHandler(on_event, 1) != 0)?;
        ADDED.store(true, SeqCst);
    }
    CATCHING.store(true, SeqCst);
    Ok(())
}

/// Lets the events act as they did before.
pub fn release() {
    CATCHING.store(false, SeqCst);
}

/// Returns whether the event has been dealt with. If not, Windows asks the next handler.
extern "system" fn on_event(event: u32) -> i32 {
    let is_stop = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT | CTRL_CLOSE_EVENT);
    if !is_stop || !CATCHING.load(SeqCst) {
        return 0;
    }
    if !note_request() {
        process::exit(1);
    }
    announce();
    // When the console closes, the process ends as soon as this returns. Staying here gives it
    // until `main` returns, or the five seconds that Windows allows.
    if event == CTRL_CLOSE_EVENT {
        loop {
            thread::park();
        }
    }
    1
}

/// Windows has no limit on the size of a process's files.
pub fn survive_file_size_limit() {}
