//! Blocking sockets for a scenario's clients, and for stand-ins of other people's servers (chapter 20).

use std::io::{self, BufRead, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use super::kernel::Kernel;
use super::kernel::socket_calls::block_on;
use super::kernel::system::SystemCalls;
use crate::sys::simulated::{Socket, Sockets};

const READ_SIZE: usize = 8 << 10;

/// A simulated connection that blocks, as [`std::net::TcpStream`] does. Its reads are buffered.
///
/// ```
/// use std::io::{Read, Write};
/// use strandline::sim::{self, Host, TcpListener, TcpStream};
///
/// sim::check(|| {
///     let listener = TcpListener::bind(9000)?;
///     let mut near = TcpStream::connect(Host::current().addr(9000))?;
///     near.write_all(b"bye")?;
///     near.close_write()?;
///     assert_eq!(std::io::read_to_string(listener.accept()?.0)?, "bye");
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct TcpStream {
    socket: Arc<Socket>,
    timeout: Option<Duration>,
    /// What has been read from the socket and not yet by the caller.
    input: Vec<u8>,
}

impl TcpStream {
    /// Connects to an address such as [`Host::addr`](super::Host::addr) gives.
    #[track_caller]
    pub fn connect(to: SocketAddr) -> io::Result<Self> {
        let socket = SystemCalls.connect(to, None)?;
        block_on(&socket, "connect", None, Kernel::finish_connect)?;
        Ok(Self::new(socket))
    }

    fn new(socket: Socket) -> Self {
        Self { socket: Arc::new(socket), timeout: None, input: Vec::new() }
    }

    /// The next line, without its LF or CRLF. The end of the stream is `UnexpectedEof`. After an
    /// error, half a line is kept for the next call.
    #[track_caller]
    pub fn read_line(&mut self) -> io::Result<String> {
        let mut searched = 0;
        while !self.input[searched..].contains(&b'\n') {
            searched = self.input.len();
            if self.receive(READ_SIZE)? == 0 {
                return Err(peer_has_closed());
            }
        }
        let mut line = String::new();
        let length = self.input.as_slice().read_line(&mut line)?;
        self.input.drain(..length);
        Ok(line.lines().next().unwrap_or_default().to_owned())
    }

    /// How long a read or a write may block before it is `WouldBlock`. `None` is for ever.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.timeout = timeout;
    }

    /// Sends a FIN behind all that has been written. Reading goes on.
    #[track_caller]
    pub fn close_write(&self) -> io::Result<()> {
        SystemCalls.send_fin(&self.socket)
    }

    /// Makes the close a reset, and drops this handle.
    pub fn reset(self) {
        SystemCalls.reset(&self.socket);
    }

    /// Another handle to the connection, so that one thread can write while another reads. Each
    /// handle has a read buffer of its own, and the last one to be dropped closes the connection.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { socket: Arc::clone(&self.socket), timeout: self.timeout, input: Vec::new() })
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        SystemCalls.peer_addr(&self.socket)
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        SystemCalls.local_addr(&self.socket)
    }

    /// Adds at most `most` bytes to the input.
    #[track_caller]
    fn receive(&mut self, most: usize) -> io::Result<usize> {
        let mut buffer = vec![0; most];
        let read = |kernel: &mut Kernel, socket| kernel.read(socket, &mut buffer);
        let count = block_on(&self.socket, "read", self.timeout, read)?;
        self.input.extend(&buffer[..count]);
        Ok(count)
    }
}

pub(super) fn peer_has_closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the peer has closed")
}

// The story says where each call was made. `std`'s own `read_exact` and `write_all` would hide that.
impl Read for TcpStream {
    #[track_caller]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.input.is_empty() && !buffer.is_empty() {
            self.receive(buffer.len())?;
        }
        let count = self.input.as_slice().read(buffer)?;
        self.input.drain(..count);
        Ok(count)
    }

    #[track_caller]
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        while self.input.len() < buffer.len() {
            if self.receive((buffer.len() - self.input.len()).min(READ_SIZE))? == 0 {
                return Err(peer_has_closed());
            }
        }
        self.read(buffer).map(drop)
    }
}

impl Write for TcpStream {
    #[track_caller]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let slices = [IoSlice::new(bytes)];
        block_on(&self.socket, "write", self.timeout, |kernel, socket| {
            kernel.write(socket, &slices, false)
        })
    }

    #[track_caller]
    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write(bytes)?..];
        }
        Ok(())
    }

    /// One write for the whole text, and not one for each of its pieces.
    #[track_caller]
    fn write_fmt(&mut self, text: std::fmt::Arguments<'_>) -> io::Result<()> {
        self.write_all(text.to_string().as_bytes())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A simulated listener that blocks, as [`std::net::TcpListener`] does.
///
/// ```
/// use std::io::Write;
/// use strandline::sim::{self, TcpListener, TcpStream};
///
/// sim::check(|| {
///     let greeter = sim::host("greeter", || TcpListener::bind(13)?.accept()?.0.write_all(b"hi\n"));
///     assert_eq!(TcpStream::connect(greeter.addr(13))?.read_line()?, "hi");
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct TcpListener(Socket);

impl TcpListener {
    /// Listens on `port` of the calling host.
    #[track_caller]
    pub fn bind(port: u16) -> io::Result<Self> {
        SystemCalls.bind(([0, 0, 0, 0], port).into()).map(Self)
    }

    /// The address that was bound, which tells the port that a 0 became.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        SystemCalls.local_addr(&self.0)
    }

    /// Waits for a connection, and returns it with the address that it comes from.
    #[track_caller]
    pub fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        let (socket, from) = block_on(&self.0, "accept", None, Kernel::accept)?;
        Ok((TcpStream::new(socket), from))
    }
}
