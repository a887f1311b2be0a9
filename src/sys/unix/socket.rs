//! Non-blocking TCP sockets (chapter 10).
//!
//! `std` owns the descriptors. The raw calls are the ones that it does not offer: a connect that
//! does not block, a long backlog, and a gathered write that cannot raise `SIGPIPE`. Reads and
//! writes are raw too, so that they can be inlined: every return after a system call is costly.

use std::ffi::{c_int, c_void};
use std::io::{self, IoSlice, Read, Write};
use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr;

use super::{check, os};
use crate::sys::address::{self, RawAddress};
use crate::sys::{NativePoller as Poller, SocketOptions};

pub const SOCK_STREAM: c_int = 1;
pub const IPPROTO_TCP: c_int = 6;
const IPPROTO_IPV6: c_int = 41;
pub const TCP_NODELAY: c_int = 1;
/// `IOV_MAX`: a gathered write with more slices fails.
const MOST_SLICES: usize = 1024;

/// The kernel's `struct msghdr`.
#[repr(C)]
struct Message<'a> {
    address: *const c_void,
    address_length: u32,
    /// `IoSlice` is guaranteed to have the layout of `struct iovec`.
    slices: *const IoSlice<'a>,
    slice_count: os::SliceCount,
    control: *const c_void,
    control_length: os::ControlLength,
    flags: c_int,
}

const _: () = assert!(size_of::<Message>() == if cfg!(target_os = "macos") { 48 } else { 56 });

unsafe extern "C" {
    safe fn listen(socket: c_int, backlog: c_int) -> c_int;
    fn bind(socket: c_int, address: *const c_void, length: u32) -> c_int;
    fn connect(socket: c_int, address: *const c_void, length: u32) -> c_int;
    fn sendmsg(socket: c_int, message: *const Message<'_>, flags: c_int) -> isize;
    fn setsockopt(fd: c_int, level: c_int, name: c_int, value: *const c_void, size: u32) -> c_int;
}

pub fn set_option<T>(fd: BorrowedFd<'_>, level: c_int, name: c_int, value: T) -> io::Result<()> {
    let (value, size) = ((&raw const value).cast(), size_of::<T>() as u32);
    // SAFETY: `value` points at `size` bytes, which the kernel only reads.
    check(|| unsafe { setsockopt(fd.as_raw_fd(), level, name, value, size) }).map(drop)
}

fn bind_to(socket: BorrowedFd<'_>, address: &RawAddress) -> io::Result<()> {
    // SAFETY: the pointer is to `length` bytes, which the kernel only reads.
    check(|| unsafe { bind(socket.as_raw_fd(), address.as_ptr(), address.length) }).map(drop)
}

/// A socket that accepts connections.
#[derive(Debug)]
pub struct Listener(TcpListener);

impl Listener {
    /// Listens on exactly `address`: `[::]` does not take IPv4, whatever the system's default.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let raw = RawAddress::new(address);
        let socket = os::tcp_socket(raw.family)?;
        set_option(socket.as_fd(), os::SOL_SOCKET, os::SO_REUSEADDR, 1)?;
        set_option(socket.as_fd(), IPPROTO_TCP, TCP_NODELAY, 1)?;
        if address.is_ipv6() {
            set_option(socket.as_fd(), IPPROTO_IPV6, os::IPV6_V6ONLY, 1)?;
        }
        bind_to(socket.as_fd(), &raw)?;
        // The kernel lowers the backlog to the longest that it allows.
        check(|| listen(socket.as_raw_fd(), c_int::MAX))?;
        Ok(Self(socket.into()))
    }

    /// Has `poller` report waiting connections under `token`.
    pub fn register(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        poller.register(self.0.as_fd(), token)
    }

    /// The next waiting connection, not yet registered, and its peer's address.
    pub fn accept(&mut self) -> io::Result<(Stream, SocketAddr)> {
        let (mut peer, mut length) = ([0; 28], 0);
        let socket = os::accept(&self.0, &mut peer, &mut length)?;
        Ok((Stream(socket.into()), address::parse(&peer, length)))
    }

    /// The address that was really bound.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

/// A connection. Dropping it closes it.
#[derive(Debug)]
pub struct Stream(TcpStream);

impl Stream {
    /// Starts connecting, from `source` if given, registered with `poller` under `token`. An event
    /// will say when to call [`finish_connect`](Self::finish_connect).
    pub fn connect(
        poller: &Poller,
        token: u64,
        to: SocketAddr,
        source: Option<IpAddr>,
    ) -> io::Result<Self> {
        let to = RawAddress::new(to);
        let socket = os::tcp_socket(to.family)?;
        set_option(socket.as_fd(), IPPROTO_TCP, TCP_NODELAY, 1)?;
        if let Some(source) = source {
            os::defer_port_choice(socket.as_fd());
            bind_to(socket.as_fd(), &RawAddress::new((source, 0).into()))?;
        }
        // SAFETY: the pointer is to `length` bytes, which the kernel only reads.
        match check(|| unsafe { connect(socket.as_raw_fd(), to.as_ptr(), to.length) }) {
            Err(error) if error.raw_os_error() != Some(os::EINPROGRESS) => return Err(error),
            _ => poller.register(socket.as_fd(), token)?,
        }
        Ok(Self(socket.into()))
    }

    /// How the connect ended, or `WouldBlock` if it has not.
    pub fn finish_connect(&mut self) -> io::Result<()> {
        if self.0.peer_addr().is_ok() {
            return Ok(());
        }
        Err(self.0.take_error()?.unwrap_or(io::ErrorKind::WouldBlock.into()))
    }

    /// Has `poller` report an accepted connection under `token`.
    pub fn register(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        poller.register(self.0.as_fd(), token)
    }

    /// Ends the outgoing stream, behind all that has been written.
    pub fn send_fin(&mut self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Write)
    }

    /// Makes the coming close a reset, so that the kernel drops what the peer has not taken.
    pub fn reset(&mut self) {
        let linger_for_no_time: [c_int; 2] = [1, 0];
        // If this fails the close is an ordinary one, which only frees the memory later.
        let _ = set_option(self.0.as_fd(), os::SOL_SOCKET, os::SO_LINGER, linger_for_no_time);
    }

    /// Applies `options`.
    pub fn configure(&self, options: &SocketOptions) -> io::Result<()> {
        if let Some(seconds) = options.keepalive_seconds() {
            set_option(self.0.as_fd(), os::SOL_SOCKET, os::SO_KEEPALIVE, 1)?;
            set_option(self.0.as_fd(), IPPROTO_TCP, os::TCP_KEEPIDLE, seconds)?;
        }
        for (name, size) in [os::SO_SNDBUF, os::SO_RCVBUF].into_iter().zip(options.buffer_sizes()) {
            size.map_or(Ok(()), |size| set_option(self.0.as_fd(), os::SOL_SOCKET, name, size))?;
        }
        Ok(())
    }

    /// The error that has ended the connection, if one has. It reads nothing. Later reads still
    /// return the input that came before the error, and may then report a plain end of the stream.
    pub fn take_error(&mut self) -> Option<io::Error> {
        self.0.take_error().unwrap_or_else(Some)
    }

    /// How many written bytes the kernel still holds for the peer, or 0 if it will not say.
    pub fn unsent(&self) -> usize {
        os::unsent(self.0.as_fd()).map_or(0, |bytes| bytes as usize)
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.0.peer_addr()
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}

impl Read for Stream {
    #[inline(always)]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (socket, room) = (self.0.as_raw_fd(), buffer.as_mut_ptr().cast());
        // SAFETY: `room` is `buffer`, which has that many bytes for the kernel to write.
        Ok(check(|| unsafe { os::recv(socket, room, buffer.len(), 0) })? as usize)
    }
}

impl Write for Stream {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (socket, start) = (self.0.as_raw_fd(), bytes.as_ptr().cast());
        // SAFETY: `start` points at that many bytes, which the kernel only reads.
        Ok(check(|| unsafe { os::send(socket, start, bytes.len(), os::SEND_FLAGS) })? as usize)
    }

    /// Takes 1,024 slices at most. Offer no more, or a short write may not mean a full socket.
    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        // One slice spares the kernel copying in the message and its list.
        if let [only] = slices {
            return self.write(only);
        }
        let message = Message {
            address: ptr::null(),
            address_length: 0,
            slices: slices.as_ptr(),
            slice_count: slices.len().min(MOST_SLICES) as os::SliceCount,
            control: ptr::null(),
            control_length: 0,
            flags: 0,
        };
        // SAFETY: the message points only at `slices`, which outlive the call and are only read.
        let sent = check(|| unsafe { sendmsg(self.0.as_raw_fd(), &message, os::SEND_FLAGS) })?;
        Ok(sent as usize)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
