//! What the handler, the peer and the program around them have seen of one life.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use strandline::net::CloseReason;
use strandline::sim;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    // The handler's calls.
    Open,
    Greeted,
    Request(usize),
    Drain,
    InputEnd,
    Stopping,
    Close(CloseReason),

    // What the program has done. A frame's number is the place in the record at which it was made.
    Made(Way),
    /// The engine has taken on this frame, of this size.
    Accepted(usize, usize),
    /// A hold, a pause, a deferred reply or a task's send has begun or has ended.
    Began(Wait),
    Ended(Wait),
    AskedForDrain,
    Switched,
    Reposted,
    EndedOutput,
    BeganToClose,
    TaskBegan,
    TaskEnded,
    Backlog(usize),
    StopBegan {
        sessions: usize,
    },
    StopEnded,

    // What the peer has done and got.
    PeerWrote {
        has_request: bool,
    },
    PeerRead(usize),
    PeerGot {
        number: usize,
        size: usize,
        tag: char,
    },
    PeerGotFin {
        is_between_frames: bool,
    },
    PeerGotReset,
    PeerReset,
    PeerLeft,
}

/// How a frame was sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// By `Session::send`, or as a deferred reply.
    Own,
    /// Through a handle, a room or the listener, in the session's turn.
    Shared,
    Task,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    Hold,
    Pause,
    Reply,
    Send,
}

/// Its lock is `std`'s, so noting something is no step of the simulation.
#[derive(Clone, Default)]
pub struct Record(Arc<Mutex<Vec<(Duration, Seen)>>>);

impl Record {
    /// Returns the place that `seen` has in the record, counted from 1.
    pub fn note(&self, seen: Seen) -> usize {
        let now = sim::now();
        sim::note(format_args!("{seen:?}"));
        let mut all = self.0.lock().unwrap();
        all.push((now, seen));
        all.len()
    }

    pub fn has(&self, seen: Seen) -> bool {
        self.0.lock().unwrap().iter().any(|entry| entry.1 == seen)
    }

    pub fn take(&self) -> Vec<(Duration, Seen)> {
        self.0.lock().unwrap().clone()
    }
}
