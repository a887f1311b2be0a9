// Exercise 10: Readiness: epoll and kqueue (book/src/ch10_readiness.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Make a poller and sleep in it
//   2. Wake it from another thread
//   3. Report sockets
//
// Grade it:  cargo run -- check 10   (or `watch 10`)
// Stuck?     cargo run -- hint 10
//
// Revision: 2
// As handed out: 24550b59c1aa4c19

//! macOS's poller: kqueue, edge-triggered, woken through a user event (chapter 10).
//!
//! A socket is added once, as one filter for each direction, and never modified. `EV_CLEAR` makes
//! the kernel report each change only once: whoever gets an event must remember it until the socket
//! says "no more".

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::ffi::{c_int, c_long};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;
use std::{io, ptr};

// `check(|| call())` turns -1 into an error, and calls again after a signal. `Ready`s join with `|`.
use crate::sys::unix::check;
use crate::sys::{Event, Ready};

const EVFILT_READ: i16 = -1;
const EVFILT_WRITE: i16 = -2;
const EVFILT_USER: i16 = -10;

const EV_ADD: u16 = 0x1;
const EV_CLEAR: u16 = 0x20;
const EV_EOF: u16 = 0x8000;

const NOTE_TRIGGER: u32 = 0x0100_0000;

/// The most events that one wait collects. The kernel keeps the rest for the next.
const BATCH: usize = 1024;
/// `kevent` refuses a timeout of a few years.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// The kernel's `struct kevent`: a change on the way in, an event on the way out.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct Kevent {
    /// The descriptor. For `EVFILT_USER`, any number.
    ident: usize,
    filter: i16,
    flags: u16,
    filter_flags: u32,
    data: isize,
    /// `udata`, a pointer that the kernel hands back and never follows.
    token: u64,
}

/// The kernel's `struct timespec`.
#[repr(C)]
struct Timespec {
    seconds: c_long,
    nanoseconds: c_long,
}

const _: () = assert!(size_of::<Kevent>() == 32 && size_of::<Timespec>() == 16);

unsafe extern "C" {
    safe fn kqueue() -> c_int;
    fn kevent(
        queue: c_int,
        changes: *const Kevent,
        change_count: c_int,
        events: *mut Kevent,
        room: c_int,
        timeout: *const Timespec,
    ) -> c_int;
}

/// Waits on many sockets at once.
#[derive(Debug)]
pub struct Poller {
    queue: OwnedFd,
}

impl Poller {
    /// Makes a poller that watches nothing yet.
    pub fn new() -> io::Result<Self> {
        todo!("step 1: Poller::new")
    }

    /// Reports `socket` under `token` from now until it is closed: once for each time that it
    /// becomes readable, becomes writable or is hung up on.
    pub(crate) fn register(&self, socket: BorrowedFd<'_>, token: u64) -> io::Result<()> {
        todo!("step 3: Poller::register")
    }

    /// Applies one change, and takes no event away from `wait`.
    // With no room for events, `kevent` returns at once, and reports a failure through `errno`.
    fn change(&self, change: Kevent) -> io::Result<()> {
        todo!("step 1: Poller::change")
    }

    /// Sleeps until there are events, [`wake`](Self::wake) is called or `timeout` passes, and appends
    /// the sockets' events to `events`. `None` waits for ever. A signal ends the wait early and
    /// without an error, so that the caller works out the time left.
    pub fn wait(&self, events: &mut Vec<Event>, timeout: Option<Duration>) -> io::Result<()> {
        todo!("step 1: Poller::wait")
    }

    /// Ends the current wait, or the next one if none is under way. That wait uses up every wake
    /// so far.
    pub fn wake(&self) {
        todo!("step 2: Poller::wake")
    }
}

/// A timeout as `kevent` takes it, cut to [`LONGEST_WAIT`].
fn timespec(timeout: Duration) -> Timespec {
    todo!("step 1: timespec")
}

/// Translates a socket's event.
// The read filter sets `EV_EOF` after a FIN or an error, also while data is still unread. On the write
// filter the flag adds nothing: the next write will fail.
fn readiness(filter: i16, flags: u16) -> Ready {
    todo!("step 3: readiness")
}
