//! A connection on a completion port (chapter 11).
//!
//! Reads and writes are first tried without blocking, straight from the caller's memory. Only when
//! that falls short does an overlapped operation start, and it borrows nothing from the caller.
//!
//! Invariant: after a read or write has fallen short, an operation in that direction is under way
//! or an event is on its way.

use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream};
use std::os::windows::io::{AsRawSocket, OwnedSocket, RawSocket};
use std::ptr::{null, null_mut};

use super::Poller;
use super::registration::{Registration, registered};
use super::socket::{self, set_option};
use super::winsock::{self, Buffer, SOL_SOCKET, WSARecv, WSASend};
use crate::sys::address::RawAddress;
use crate::sys::{Ready, SocketOptions, Ticket};

/// The most slices in one write. Microsoft names no limit, but Wine has that of Unix.
const MOST_SLICES: usize = 1024;
/// The most in one call. While a socket has any room, Windows takes the whole of a send however
/// large, and a backlog that has moved into the kernel is hidden from the watermark.
const MOST_OFFERED: usize = 64 * 1024;
/// The most that is copied for an overlapped send, and so the most that a stalled peer pins here.
const MOST_COPIED: usize = 16 * 1024;

/// A connection. Dropping it closes it.
#[derive(Debug)]
pub struct Stream {
    socket: TcpStream,
    registration: Option<Registration>,
    /// The receive of no bytes.
    receiving: Option<Ticket>,
    /// The connect, or a send. One at a time, which keeps the bytes in order.
    sending: Option<Ticket>,
    connecting: bool,
    /// The code of an error that an operation met, when nobody was there to be told.
    failure: Option<i32>,
}

impl Stream {
    pub(super) fn new(socket: OwnedSocket) -> io::Result<Self> {
        let socket = TcpStream::from(socket);
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        let (receiving, sending) = (None, None);
        Ok(Self {
            socket,
            registration: None,
            receiving,
            sending,
            connecting: false,
            failure: None,
        })
    }

    /// Starts connecting, from `source` if given, registered with `poller` under `token`. An event
    /// will say when to call [`finish_connect`](Self::finish_connect).
    pub fn connect(
        poller: &Poller,
        token: u64,
        to: SocketAddr,
        source: Option<IpAddr>,
    ) -> io::Result<Self> {
        let raw = RawAddress::new(to);
        let mut stream = Self::new(socket::tcp_socket(raw.family)?)?;
        // `ConnectEx` takes only a socket that is bound.
        let any =
            if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        socket::bind(&stream, &RawAddress::new((source.unwrap_or(any), 0).into()))?;
        if to.ip().is_loopback() {
            // Loopback loses no packets. Without this, a refusal is only slower.
            let _ = socket::never_repeat_syn(&stream);
        }
        let (connect_ex, socket) = (socket::connect_ex(&stream)?, stream.as_raw_socket());
        let registration = Registration::new(poller, &stream, token)?;
        // SAFETY: the address is read during the call, and `overlapped` outlives the operation.
        let ticket = registration.start(Ready::WRITABLE, Vec::new(), |overlapped, _| unsafe {
            connect_ex(socket, raw.as_ptr(), raw.length, null(), 0, &mut 0, overlapped) != 0
        })?;
        stream.registration = Some(registration);
        stream.sending = Some(ticket);
        stream.connecting = true;
        Ok(stream)
    }

    /// How the connect ended, or `WouldBlock` if it has not.
    pub fn finish_connect(&mut self) -> io::Result<()> {
        self.finish_sending()?;
        if self.connecting {
            // Until it gets this, the socket can neither shut down nor name its peer.
            set_option(self, SOL_SOCKET, winsock::SO_UPDATE_CONNECT_CONTEXT, 0)?;
            self.connecting = false;
            self.await_input();
        }
        Ok(())
    }

    /// Has `poller` report an accepted connection under `token`.
    pub fn register(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        self.registration = Some(Registration::new(poller, self, token)?);
        self.await_input();
        Ok(())
    }

    /// Ends the outgoing stream, behind all that has been written. `WouldBlock` while a send is
    /// under way, since success tells the caller that it may drop the stream, and that cancels the
    /// send.
    pub fn send_fin(&mut self) -> io::Result<()> {
        self.finish_sending()?;
        self.socket.shutdown(Shutdown::Write)
    }

    /// Makes the coming close a reset, so that the kernel drops what the peer has not taken.
    pub fn reset(&mut self) {
        let linger_for_no_time: [u16; 2] = [1, 0];
        // If this fails the close is an ordinary one, which only frees the memory later.
        let _ = set_option(self, SOL_SOCKET, winsock::SO_LINGER, linger_for_no_time);
    }

    /// Applies `options`.
    pub fn configure(&self, options: &SocketOptions) -> io::Result<()> {
        if let Some(seconds) = options.keepalive_seconds() {
            set_option(self, SOL_SOCKET, winsock::SO_KEEPALIVE, 1)?;
            set_option(self, winsock::IPPROTO_TCP, winsock::TCP_KEEPIDLE, seconds)?;
        }
        let names = [winsock::SO_SNDBUF, winsock::SO_RCVBUF];
        for (name, size) in names.into_iter().zip(options.buffer_sizes()) {
            size.map_or(Ok(()), |size| set_option(self, SOL_SOCKET, name, size))?;
        }
        Ok(())
    }

    /// The error that has ended the connection, if one has. It reads nothing.
    pub fn take_error(&mut self) -> Option<io::Error> {
        let received = registered(&self.registration).finish(&mut self.receiving);
        self.remember_failure(&received);
        // A reset that no operation has met shows in the next call, such as a peek.
        let peeked = self.check_failure().and_then(|()| self.socket.peek(&mut [0]));
        match peeked {
            Err(error) if error.kind() != ErrorKind::WouldBlock => Some(error),
            _ => self.socket.take_error().unwrap_or_else(Some),
        }
    }

    /// Always 0: Windows does not say how many written bytes it still holds.
    pub fn unsent(&self) -> usize {
        0
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.socket.peer_addr()
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Starts a receive of no bytes, unless one is under way. It ends when a read would not block:
    /// at once, if data or the FIN has come in the meantime.
    fn await_input(&mut self) {
        if self.receiving.is_none() {
            let socket = self.as_raw_socket();
            self.receiving = self.start(Ready::READABLE, Vec::new(), |overlapped, bytes| {
                let nothing = Buffer { length: 0, bytes };
                // SAFETY: `overlapped` outlives the operation; the rest is used during the call.
                unsafe { WSARecv(socket, &nothing, 1, null_mut(), &mut 0, overlapped, null()) == 0 }
            });
        }
    }

    /// Sends without blocking, [`MOST_OFFERED`] bytes at a time, until the socket is full or
    /// nothing is left. Returns how much it took.
    fn send_what_fits(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut sent = 0;
        loop {
            let offer: Vec<_> = bytes_after(slices, sent, MOST_OFFERED).map(IoSlice::new).collect();
            if offer.is_empty() {
                return Ok(sent);
            }
            let taken = match self.socket.write_vectored(&offer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                result => result?,
            };
            sent += taken;
            if taken < MOST_OFFERED {
                return Ok(sent);
            }
        }
    }

    /// Starts sending `copy`. That ends when the socket has taken all of it.
    fn start_sending(&mut self, copy: Vec<u8>) {
        let (socket, length) = (self.as_raw_socket(), copy.len() as u32);
        self.sending = self.start(Ready::WRITABLE, copy, |overlapped, bytes| {
            let buffer = Buffer { length, bytes };
            // SAFETY: `overlapped` and the `length` bytes outlive the operation.
            unsafe { WSASend(socket, &buffer, 1, null_mut(), 0, overlapped, null()) == 0 }
        });
    }

    /// An operation that cannot start has no packet, yet the caller has been promised an event. So
    /// it gets one, and the error when it acts on it.
    fn start(
        &mut self,
        ready: Ready,
        buffer: Vec<u8>,
        call: impl FnOnce(*mut winsock::Overlapped, *mut u8) -> bool,
    ) -> Option<Ticket> {
        let registration = registered(&self.registration);
        let started = registration.start(ready, buffer, call).inspect_err(|error| {
            self.failure = self.failure.or(error.raw_os_error());
            registration.notify();
        });
        started.ok()
    }

    /// `Ok` once nothing is under way in the outgoing direction, and nothing has failed.
    fn finish_sending(&mut self) -> io::Result<()> {
        let result = registered(&self.registration).finish(&mut self.sending);
        self.remember_failure(&result);
        self.check_failure()?;
        let unsent = result?;
        if unsent.is_empty() {
            return Ok(());
        }
        // A send is meant to end whole, but Wine ends one early when the peer's FIN arrives.
        self.start_sending(unsent);
        Err(ErrorKind::WouldBlock.into())
    }

    /// `WouldBlock` has no code, and is not remembered.
    fn remember_failure(&mut self, result: &io::Result<Vec<u8>>) {
        self.failure = self.failure.or(result.as_ref().err().and_then(io::Error::raw_os_error));
    }

    fn check_failure(&self) -> io::Result<()> {
        self.failure.map_or(Ok(()), |code| Err(io::Error::from_raw_os_error(code)))
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let received = registered(&self.registration).finish(&mut self.receiving);
        self.remember_failure(&received);
        let result = self.socket.read(buffer);
        match &result {
            Ok(0) => self.check_failure()?,
            Ok(count) if *count < buffer.len() => self.await_input(),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.check_failure()?;
                self.await_input();
            }
            Ok(_) | Err(_) => {}
        }
        result
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    /// Takes 1,024 slices at most. Offer no more, or a short write may not mean a full socket.
    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        self.finish_sending()?;
        let slices = &slices[..slices.len().min(MOST_SLICES)];
        let sent = self.send_what_fits(slices)?;
        let copy = bytes_after(slices, sent, MOST_COPIED).collect::<Vec<_>>().concat();
        let taken = sent + copy.len();
        if !copy.is_empty() {
            self.start_sending(copy);
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRawSocket for Stream {
    fn as_raw_socket(&self) -> RawSocket {
        self.socket.as_raw_socket()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let Some(registration) = self.registration.take() else { return };
        // Cancelling a send cuts the stream short. The peer must not take that for its proper end.
        if !registration.finish(&mut self.sending).is_ok_and(|unsent| unsent.is_empty()) {
            self.reset();
        }
        registration.cancel(self.receiving.take().into_iter().chain(self.sending.take()));
    }
}

/// The bytes of `slices` that follow the first `skip`, up to `most` of them.
fn bytes_after<'a>(
    slices: &'a [IoSlice<'_>],
    mut skip: usize,
    mut most: usize,
) -> impl Iterator<Item = &'a [u8]> {
    slices.iter().filter_map(move |slice| {
        let rest = slice.get(skip..).unwrap_or_default();
        let part = &rest[..rest.len().min(most)];
        (skip, most) = (skip.saturating_sub(slice.len()), most - part.len());
        (!part.is_empty()).then_some(part)
    })
}
