//! A socket's tie to a completion port: how its operations start, end and are given up (chapter 11).

use std::os::windows::io::{AsRawSocket, RawHandle, RawSocket};
use std::sync::Arc;
use std::{io, ptr};

use super::iocp::{Operation, Port};
use super::winsock::{Overlapped, WSA_IO_PENDING, WSAGetOverlappedResult};
use super::{Poller, check};
use crate::sys::{Event, Ready, Ticket};

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CancelIoEx(file: RawHandle, only: *const Overlapped) -> i32;
}

/// Lives beside its socket, and is not used after that is closed.
#[derive(Debug)]
pub struct Registration {
    port: Arc<Port>,
    socket: RawSocket,
    token: u64,
}

impl Registration {
    pub fn new(poller: &Poller, socket: &impl AsRawSocket, token: u64) -> io::Result<Self> {
        let socket = socket.as_raw_socket();
        poller.0.attach(socket)?;
        Ok(Self { port: poller.0.clone(), socket, token })
    }

    /// Starts an operation whose end is reported as `ready`.
    ///
    /// `call` makes the overlapped call and says whether it succeeded. It gets pointers to an
    /// `OVERLAPPED` and to `buffer`'s bytes, both valid until the operation's packet is dequeued.
    pub fn start(
        &self,
        ready: Ready,
        mut buffer: Vec<u8>,
        call: impl FnOnce(*mut Overlapped, *mut u8) -> bool,
    ) -> io::Result<Ticket> {
        let (bytes, event) = (buffer.as_mut_ptr(), Event { token: self.token, ready });
        let operation = Operation { overlapped: Overlapped::default(), buffer };
        self.port.operations.start(operation, event, |operation| {
            // A call that succeeds at once queues a packet too, so both cases end the same way.
            match check(call(operation.cast(), bytes)) {
                Err(error) if error.raw_os_error() == Some(WSA_IO_PENDING) => Ok(()),
                result => result,
            }
        })
    }

    /// If the operation in `slot` is over, empties the slot and returns the operation's error, or the
    /// part of its buffer that was not transferred. `WouldBlock` if it is not over.
    pub fn finish(&self, slot: &mut Option<Ticket>) -> io::Result<Vec<u8>> {
        let Some(ticket) = slot.take() else { return Ok(Vec::new()) };
        let operation = self.port.operations.take(ticket).map_err(|ticket| {
            *slot = Some(ticket);
            io::ErrorKind::WouldBlock
        })?;
        let (overlapped, mut bytes) = (&raw const operation.overlapped, 0);
        // SAFETY: the operation outlives the call, and the other two pointers are to integers.
        let succeeded =
            unsafe { WSAGetOverlappedResult(self.socket, overlapped, &raw mut bytes, 0, &mut 0) };
        check(succeeded != 0)?;
        Ok(operation.buffer[bytes as usize..].to_vec())
    }

    /// Has an operation freed once its packet has come, with no event.
    pub fn abandon(&self, ticket: Ticket) {
        self.port.operations.abandon(ticket);
    }

    /// Queues an event for this socket now.
    pub fn notify(&self) {
        self.port.post(self.token);
    }

    /// Gives up the socket's operations. Call it just before the socket is closed: closing with a
    /// receive under way can turn a FIN into a reset.
    pub fn cancel(&self, tickets: impl IntoIterator<Item = Ticket>) {
        // This fails if all have ended already. Either way each has one packet, queued or to come.
        // SAFETY: the socket is open, and a null pointer means all of its operations.
        unsafe { CancelIoEx(ptr::without_provenance_mut(self.socket as usize), ptr::null()) };
        tickets.into_iter().for_each(|ticket| self.abandon(ticket));
    }
}

/// The registration of a socket that must have one by now.
pub fn registered(registration: &Option<Registration>) -> &Registration {
    registration.as_ref().expect("a socket is registered before it is used")
}
