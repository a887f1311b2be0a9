//! Whether the user has asked the process to stop, and who wants to know (chapter 17).

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::simulated::OnSignal;

pub static CALLBACKS: Mutex<Vec<OnSignal>> = Mutex::new(Vec::new());
// SeqCst, because nothing here is worth being subtle for.
pub static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Notes a request, and says whether it is the first. Safe to call in a signal handler.
pub fn note_request() -> bool {
    !REQUESTED.swap(true, SeqCst)
}

/// Calls every callback, with no lock held.
pub fn announce() {
    let callbacks = CALLBACKS.lock().unwrap().clone();
    callbacks.iter().for_each(|callback| callback());
}
