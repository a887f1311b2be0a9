//! Telling the caller of a connect how it ended (chapter 17).
//!
//! Invariant: the callback is called once at most. It is left out only if it was given, to a service
//! that is stopping, by a callback that had just been told so: retrying would never end.

use std::cell::Cell;
use std::io;

use crate::net::session::{ServiceShared, SessionHandle, stopped};
use crate::sync::{Arc, Mutex};

thread_local! {
    /// What the callback that this thread is running has been told, if it is running one.
    static RUNNING: Cell<Option<Told>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
enum Told {
    Stopped,
    Other,
}

type Callback = Box<dyn FnOnce(io::Result<SessionHandle>) + Send>;

/// A user's callback. If this is dropped unused, the callback hears that the service has stopped.
pub(super) struct OnConnect {
    service: Arc<ServiceShared>,
    /// The mutex is there only to make a session `Sync`.
    callback: Mutex<Option<Callback>>,
}

impl OnConnect {
    pub fn new(service: Arc<ServiceShared>, callback: Callback) -> Self {
        Self { service, callback: Mutex::new(Some(callback)) }
    }

    pub fn report(self, outcome: io::Result<SessionHandle>) {
        if outcome.is_err() && self.service.is_stopping() {
            drop(self);
        } else if RUNNING.get().is_some() {
            // A callback has retried, and that has failed at once. Calling it here would recurse.
            self.service.contexts[0].clone().post(move || self.report(outcome));
        } else {
            self.call(Told::Other, outcome);
        }
    }

    fn call(&self, told: Told, outcome: io::Result<SessionHandle>) {
        let Some(callback) = self.callback.lock().unwrap().take() else { return };
        let outer = RUNNING.replace(Some(told));
        self.service.panics.catch(|| callback(outcome));
        RUNNING.set(outer);
    }
}

impl Drop for OnConnect {
    fn drop(&mut self) {
        let is_unused = self.callback.lock().unwrap().is_some();
        if is_unused && RUNNING.get() != Some(Told::Stopped) {
            self.call(Told::Stopped, Err(stopped()));
        }
    }
}
