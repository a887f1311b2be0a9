//! The poller of an `IoContext` (chapter 12).
//!
//! The explorer cannot see a thread that sleeps in the kernel. Inside an exploration, this poller
//! sleeps on a `Condvar` instead and has no sockets. Anywhere else it is the system's, or in a
//! simulation the simulator's.

use std::io;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::explore;
use crate::sync::{Condvar, Mutex};
use crate::sys::{self, Event};

pub(super) enum Poller {
    Real(sys::Poller),
    Fake { woken: Mutex<bool>, changed: Condvar, wakes: AtomicUsize },
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        if explore::is_exploring() && !explore::directed::is_directed() {
            let (woken, changed, wakes) = Default::default();
            return Ok(Self::Fake { woken, changed, wakes });
        }
        sys::Poller::new().map(Self::Real)
    }

    #[track_caller]
    pub fn wait(&self, events: &mut Vec<Event>, timeout: Option<Duration>) -> io::Result<()> {
        let Self::Fake { woken, changed, .. } = self else { return (**self).wait(events, timeout) };
        let woken = woken.lock().unwrap();
        let mut woken = match timeout {
            None => changed.wait_while(woken, |woken| !*woken).unwrap(),
            Some(timeout) => changed.wait_timeout_while(woken, timeout, |woken| !*woken).unwrap().0,
        };
        *woken = false;
        Ok(())
    }

    #[track_caller]
    pub fn wake(&self) {
        let Self::Fake { woken, changed, wakes } = self else { return (**self).wake() };
        wakes.fetch_add(1, Relaxed);
        *woken.lock().unwrap() = true;
        changed.notify_one();
    }

    /// How often it has been woken. On a real poller each time would have been a system call.
    #[cfg(test)]
    pub fn wakes(&self) -> usize {
        let Self::Fake { wakes, .. } = self else { panic!("only an exploration counts wakes") };
        wakes.load(Relaxed)
    }
}

impl Deref for Poller {
    type Target = sys::Poller;

    fn deref(&self) -> &sys::Poller {
        let Self::Real(poller) = self else { panic!("an exploration has no sockets") };
        poller
    }
}
