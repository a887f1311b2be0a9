//! What the model knows of one thread.
//!
//! Invariant: `wait`, `place` and `next` describe the operation that the thread has paused before.

use std::time::Duration;

use super::footprint::Footprint;
use super::trace::Place;

/// A lock, and the way in which it is wanted or held.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Claim {
    pub lock: usize,
    pub shared: bool,
}

/// What a paused thread needs before it can go on.
#[derive(Clone, Copy, PartialEq)]
// ANCHOR: wait
pub(super) enum Wait {
    Nothing,
    /// It has yielded: it could run, but the others go first.
    Others,
    Lock(Claim),
    Notify {
        condvar: usize,
        then: Claim,
    },
    Join(usize),
    Unpark,
    Clock,
    /// A call of the simulator's.
    Wake,
    /// Every other thread is blocked for good, or has finished.
    Quiet,
    Finished,
}
// ANCHOR_END: wait

pub(super) struct ThreadState {
    pub name: Option<String>,
    pub group: usize,
    pub wait: Wait,
    /// Where it last paused.
    pub place: Place,
    /// What it will touch when it goes on.
    pub next: Footprint,
    /// Its last fine step, and the one that has woken it since.
    pub causes: [Option<usize>; 2],
    /// How many operations of its own the trace has.
    pub operations: usize,
    pub deadline: Option<Duration>,
    pub timed_out: bool,
    pub unparked: bool,
    /// Whether it waits for a write lock, and holds back new readers.
    pub is_queued: bool,
    pub is_in_waker: bool,
    /// Whether it has yet to reach its first operation.
    pub starting: bool,
    /// Whether its closure has returned, which leaves only its thread-locals to be dropped.
    pub exiting: bool,
    /// Whether it is past doubt that it has ended. Until then it may just have taken its last step.
    pub gone: bool,
    /// Whether it is to unwind, because its run is over.
    pub cancelled: bool,
    /// Whether a director has preempted it, and it has not run since.
    pub is_delayed: bool,
    /// Whether, in a directed run, it had used up its time slice when it last paused.
    pub is_out_of_time: bool,
    /// The step at which it was last picked in place of another thread.
    pub picked_at: usize,
}

impl ThreadState {
    /// Whether it lets the others go first.
    pub fn gives_way(&self) -> bool {
        self.wait == Wait::Others || self.is_out_of_time
    }

    /// A thread that was spawned at `place`, in the fine step `spawn`.
    pub fn new(name: Option<String>, group: usize, place: Place, spawn: Option<usize>) -> Self {
        Self {
            name,
            group,
            wait: Wait::Nothing,
            place,
            next: Footprint::NOTHING,
            causes: [spawn, None],
            operations: 0,
            deadline: None,
            timed_out: false,
            unparked: false,
            is_queued: false,
            is_in_waker: false,
            starting: true,
            exiting: false,
            gone: false,
            cancelled: false,
            is_delayed: false,
            is_out_of_time: false,
            picked_at: 0,
        }
    }
}
