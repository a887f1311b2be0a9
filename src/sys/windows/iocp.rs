//! Windows's poller: an I/O completion port (chapter 11).
//!
//! Each packet names an operation by its address, and the table of operations in flight turns that
//! into an event. A packet with no address was posted by this process, and its key is a token.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle, RawHandle, RawSocket};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, ptr, slice};

use super::check;
use super::winsock::Overlapped;
use crate::sys::{Event, InFlight, Ready};

const INVALID_HANDLE_VALUE: RawHandle = ptr::without_provenance_mut(usize::MAX);
const INFINITE: u32 = u32::MAX;
const WAIT_TIMEOUT: i32 = 258;

/// The token of a wake-up.
const WAKER: u64 = u64::MAX;
/// The most packets that one wait collects. The kernel keeps the rest for the next.
const BATCH: usize = 1024;
/// How long a closing port waits for the next cancelled operation to come back.
const PATIENCE: Duration = Duration::from_secs(1);

// ANCHOR: operation
/// All that the kernel borrows for one operation. It is given the address of `overlapped`, which
/// comes first and so is also the address of the whole.
#[repr(C)]
pub struct Operation {
    pub overlapped: Overlapped,
    pub buffer: Vec<u8>,
}
// ANCHOR_END: operation

/// The system's `OVERLAPPED_ENTRY`.
#[repr(C)]
struct Packet {
    key: u64,
    operation: *mut Overlapped,
    reserved: usize,
    bytes: u32,
}

const _: () = assert!(size_of::<Packet>() == 32);

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateIoCompletionPort(
        file: RawHandle,
        port: RawHandle,
        key: u64,
        threads: u32,
    ) -> RawHandle;
    fn PostQueuedCompletionStatus(port: RawHandle, bytes: u32, key: u64, with: *mut c_void) -> i32;
    fn GetQueuedCompletionStatusEx(
        port: RawHandle,
        packets: *mut Packet,
        room: u32,
        count: *mut u32,
        millis: u32,
        alertable: i32,
    ) -> i32;
}

#[link(name = "winmm")]
unsafe extern "system" {
    safe fn timeBeginPeriod(millis: u32) -> u32;
    safe fn timeEndPeriod(millis: u32) -> u32;
}

/// Waits on many sockets at once.
#[derive(Debug)]
pub struct Poller(pub(super) Arc<Port>);

impl Poller {
    /// Makes a poller that watches nothing yet. No child process inherits it.
    pub fn new() -> io::Result<Self> {
        Port::new().map(Arc::new).map(Self)
    }

    /// Sleeps until there are events, [`wake`](Self::wake) is called or `timeout` passes, and appends
    /// the sockets' events to `events`. `None` waits for ever. The wait can end a little early, so
    /// the caller works out the time left.
    pub fn wait(&self, events: &mut Vec<Event>, timeout: Option<Duration>) -> io::Result<()> {
        let mut batch = [const { MaybeUninit::uninit() }; BATCH];
        for packet in self.0.dequeue(&mut batch, timeout)? {
            if !packet.operation.is_null() {
                events.extend(self.0.operations.complete(packet.operation.addr()));
            } else if packet.key != WAKER {
                events.push(Event { token: packet.key, ready: Ready::READABLE | Ready::WRITABLE });
            }
        }
        Ok(())
    }

    /// Ends the current wait, or the next one if none is under way.
    pub fn wake(&self) {
        self.0.post(WAKER);
    }
}

/// How many operations have been started on `poller` and not yet freed.
pub fn operations_in_flight(poller: &Poller) -> usize {
    poller.0.operations.count()
}

/// The port and its operations. Every registered socket shares it, so it is dropped after them all.
pub struct Port {
    handle: OwnedHandle,
    pub operations: InFlight<Operation>,
}

impl Port {
    fn new() -> io::Result<Self> {
        // A port holds packets back while too many threads that once took one are still running.
        // Workers take turns to poll and then go on to other work, so there must be no such limit.
        let threads = u32::MAX;
        // SAFETY: the call takes no pointers; these two handles ask for a new port.
        let port =
            unsafe { CreateIoCompletionPort(INVALID_HANDLE_VALUE, ptr::null_mut(), 0, threads) };
        check(!port.is_null())?;
        // Timeouts otherwise move in steps of 15.6 ms, which is nearly a whole tick at 60 Hz.
        timeBeginPeriod(1);
        // SAFETY: the call succeeded, so this is an open handle that nothing else owns.
        let handle = unsafe { OwnedHandle::from_raw_handle(port) };
        Ok(Self { handle, operations: InFlight::default() })
    }

    /// Has every overlapped operation on `socket` end with a packet here, until it is closed.
    pub fn attach(&self, socket: RawSocket) -> io::Result<()> {
        let socket = ptr::without_provenance_mut(socket as usize);
        // SAFETY: the call takes no pointers, and the port is open.
        let port = unsafe { CreateIoCompletionPort(socket, self.handle.as_raw_handle(), 0, 0) };
        check(!port.is_null())
    }

    /// Queues an event for `token` that no operation stands behind.
    pub fn post(&self, token: u64) {
        // This fails only if the kernel has no memory for a packet, and then nothing can be told.
        // SAFETY: the port is open, and the kernel does not follow the null pointer.
        unsafe {
            PostQueuedCompletionStatus(self.handle.as_raw_handle(), 0, token, ptr::null_mut())
        };
    }

    /// Waits for packets and returns those that fit in `room`; none if `timeout` passes first.
    fn dequeue<'a>(
        &self,
        room: &'a mut [MaybeUninit<Packet>],
        timeout: Option<Duration>,
    ) -> io::Result<&'a [Packet]> {
        let (port, millis) = (self.handle.as_raw_handle(), milliseconds(timeout));
        let (packets, room, mut count) = (room.as_mut_ptr().cast(), room.len() as u32, 0);
        // SAFETY: `packets` has space for `room` packets.
        let got =
            unsafe { GetQueuedCompletionStatusEx(port, packets, room, &raw mut count, millis, 0) };
        match check(got != 0) {
            // SAFETY: the kernel has written the first `count` packets.
            Ok(()) => Ok(unsafe { slice::from_raw_parts(packets, count as usize) }),
            Err(error) if error.raw_os_error() == Some(WAIT_TIMEOUT) => Ok(&[]),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // Every socket has cancelled its operations, but their packets may still be on the way.
        self.operations.drain(|| {
            let mut room = [MaybeUninit::uninit()];
            Some(self.dequeue(&mut room, Some(PATIENCE)).ok()?.first()?.operation.addr())
        });
        timeEndPeriod(1);
    }
}

impl fmt::Debug for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Port").field("handle", &self.handle).finish_non_exhaustive()
    }
}

/// A timeout as the port takes it. Rounds up, so that a short wait is not a spin, and stops short of
/// the value that means for ever.
fn milliseconds(timeout: Option<Duration>) -> u32 {
    let Some(timeout) = timeout else { return INFINITE };
    timeout.as_nanos().div_ceil(1_000_000).min((INFINITE - 1).into()) as u32
}
