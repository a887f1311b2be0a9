//! The user's request to stop, as a call on an ordinary thread (chapter 17).
//!
//! That is SIGINT or SIGTERM, and on Windows Ctrl-C, Ctrl-Break or closing the console. Each system
//! catches the request in its `interrupt` module.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::simulated::{OnSignal, simulator};
use super::stop_request::{CALLBACKS, REQUESTED};
use super::system::interrupt;

/// Keeps a callback subscribed. When the last one is dropped, signals act as they did before.
pub struct Watch {
    callback: OnSignal,
    is_real: bool,
}

/// Calls `callback` when the user asks the process to stop, possibly more than once. If the user
/// asks again while any watch lasts, the process exits at once with status 1.
pub fn watch(callback: impl Fn() + Send + Sync + 'static) -> io::Result<Watch> {
    let callback: OnSignal = Arc::new(callback);
    if let Some(simulator) = simulator() {
        simulator.watch_signal(&callback);
        return Ok(Watch { callback, is_real: false });
    }
    let mut callbacks = CALLBACKS.lock().unwrap();
    if callbacks.is_empty() {
        REQUESTED.store(false, SeqCst);
        interrupt::catch()?;
    }
    callbacks.push(callback.clone());
    drop(callbacks);
    if REQUESTED.load(SeqCst) {
        callback();
    }
    Ok(Watch { callback, is_real: true })
}

impl Drop for Watch {
    fn drop(&mut self) {
        if self.is_real {
            let mut callbacks = CALLBACKS.lock().unwrap();
            callbacks.retain(|callback| !Arc::ptr_eq(callback, &self.callback));
            if callbacks.is_empty() {
                interrupt::release();
            }
        }
    }
}
