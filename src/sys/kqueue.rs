//! macOS's poller: kqueue, edge-triggered, woken through a user event (chapter 10).
//!
//! A socket is added once, as one filter for each direction, and never modified. `EV_CLEAR` makes
//! the kernel report each change only once: whoever gets an event must remember it until the socket
//! says "no more".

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

// ANCHOR: struct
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
// ANCHOR_END: struct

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
        let queue = check(|| kqueue())?;
        // SAFETY: the call succeeded, so this is an open descriptor that nothing else owns.
        let poller = Self { queue: unsafe { OwnedFd::from_raw_fd(queue) } };
        poller.change(Kevent {
            filter: EVFILT_USER,
            flags: EV_ADD | EV_CLEAR,
            ..Kevent::default()
        })?;
        Ok(poller)
    }

    /// Reports `socket` under `token` from now until it is closed: once for each time that it
    /// becomes readable, becomes writable or is hung up on.
    pub(crate) fn register(&self, socket: BorrowedFd<'_>, token: u64) -> io::Result<()> {
        let (ident, flags) = (socket.as_raw_fd() as usize, EV_ADD | EV_CLEAR);
        self.change(Kevent { ident, filter: EVFILT_READ, flags, token, ..Kevent::default() })?;
        self.change(Kevent { ident, filter: EVFILT_WRITE, flags, token, ..Kevent::default() })
    }

    /// Applies one change, and takes no event away from `wait`.
    // With no room for events, `kevent` returns at once, and reports a failure through `errno`.
    fn change(&self, change: Kevent) -> io::Result<()> {
        let queue = self.queue.as_raw_fd();
        // SAFETY: `change` outlives the call, and the kernel keeps only a copy of it.
        check(|| unsafe { kevent(queue, &raw const change, 1, ptr::null_mut(), 0, ptr::null()) })?;
        Ok(())
    }

    /// Sleeps until there are events, [`wake`](Self::wake) is called or `timeout` passes, and appends
    /// the sockets' events to `events`. `None` waits for ever. A signal ends the wait early and
    /// without an error, so that the caller works out the time left.
    pub fn wait(&self, events: &mut Vec<Event>, timeout: Option<Duration>) -> io::Result<()> {
        let mut batch = [MaybeUninit::<Kevent>::uninit(); BATCH];
        let (queue, room) = (self.queue.as_raw_fd(), batch.as_mut_ptr().cast());
        let timeout = timeout.map(timespec);
        let timeout = timeout.as_ref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: `room` has space for BATCH events, and `timeout` is null or outlives the call.
        let count = unsafe { kevent(queue, ptr::null(), 0, room, BATCH as c_int, timeout) };
        let Ok(count) = usize::try_from(count) else {
            let error = io::Error::last_os_error();
            return if error.kind() == io::ErrorKind::Interrupted { Ok(()) } else { Err(error) };
        };
        for event in &batch[..count] {
            // SAFETY: the kernel has written the first `count` events.
            let Kevent { filter, flags, token, .. } = unsafe { event.assume_init() };
            if filter != EVFILT_USER {
                events.push(Event { token, ready: readiness(filter, flags) });
            }
        }
        Ok(())
    }

    /// Ends the current wait, or the next one if none is under way. That wait uses up every wake
    /// so far.
    pub fn wake(&self) {
        let trigger =
            Kevent { filter: EVFILT_USER, filter_flags: NOTE_TRIGGER, ..Kevent::default() };
        // The event was added in `new`, so this allocates nothing and cannot fail.
        let _ = self.change(trigger);
    }
}

/// A timeout as `kevent` takes it, cut to [`LONGEST_WAIT`].
fn timespec(timeout: Duration) -> Timespec {
    let timeout = timeout.min(LONGEST_WAIT);
    Timespec { seconds: timeout.as_secs() as c_long, nanoseconds: timeout.subsec_nanos().into() }
}

/// Translates a socket's event.
// The read filter sets `EV_EOF` after a FIN or an error, also while data is still unread. On the write
// filter the flag adds nothing: the next write will fail.
fn readiness(filter: i16, flags: u16) -> Ready {
    match filter {
        EVFILT_READ if flags & EV_EOF != 0 => Ready::READABLE | Ready::HANG_UP,
        EVFILT_READ => Ready::READABLE,
        _ => Ready::WRITABLE,
    }
}
