//! Picks the back end: this system's, or the simulated one (chapters 10 and 20).
//!
//! The choice is made when a poller or a socket is created, by the thread that creates it. After
//! that an operation costs one branch, which always goes the same way.

use std::io::{self, IoSlice, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::simulated::{Socket, installed, simulator};
use super::{Event, NativePoller, SocketOptions, system};

#[derive(Debug)]
enum Kind<R, S> {
    Real(R),
    Simulated(S),
}

use Kind::{Real, Simulated};

/// Makes the same call on either kind of socket.
macro_rules! either {
    ($kind:expr, $call:ident($($argument:expr),*)) => {
        match $kind {
            Real(socket) => socket.$call($($argument),*),
            Simulated(socket) => installed().$call(socket, $($argument),*),
        }
    };
}

/// Waits on many sockets at once.
#[derive(Debug)]
pub struct Poller(Kind<NativePoller, u32>);

impl Poller {
    /// Makes a poller that watches nothing yet.
    pub fn new() -> io::Result<Self> {
        Ok(Self(match simulator() {
            Some(simulator) => Simulated(simulator.new_poller()?),
            None => Real(NativePoller::new()?),
        }))
    }

    /// Sleeps until there are events, [`wake`](Self::wake) is called or `timeout` passes, and appends
    /// the events to `events`. `None` waits for ever. The wait may end early.
    #[inline]
    #[track_caller]
    pub fn wait(&self, events: &mut Vec<Event>, timeout: Option<Duration>) -> io::Result<()> {
        match &self.0 {
            Real(poller) => poller.wait(events, timeout),
            Simulated(poller) => installed().wait(*poller, events, timeout),
        }
    }

    /// Ends the current wait, or the next one if none is under way.
    #[inline]
    #[track_caller]
    pub fn wake(&self) {
        match &self.0 {
            Real(poller) => poller.wake(),
            Simulated(poller) => installed().wake(*poller),
        }
    }

    /// The system's own poller, for an operation that only it has.
    pub(super) fn native(&self) -> io::Result<&NativePoller> {
        match &self.0 {
            Real(poller) => Ok(poller),
            Simulated(_) => Err(mixed()),
        }
    }
}

/// How many operations have lent the system memory that it has yet to give back.
pub fn operations_in_flight(poller: &Poller) -> usize {
    poller.native().map_or(0, system::operations_in_flight)
}

/// A socket that accepts connections.
#[derive(Debug)]
pub struct Listener(Kind<system::Listener, Socket>);

impl Listener {
    // ANCHOR: bind
    /// Listens on exactly `address`: `[::]` does not take IPv4, whatever the system's default.
    #[track_caller]
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        Ok(Self(match simulator() {
            Some(simulator) => Simulated(simulator.bind(address)?),
            None => Real(system::Listener::bind(address)?),
        }))
    }
    // ANCHOR_END: bind

    /// Has `poller` report waiting connections under `token`.
    pub fn register(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        match (&mut self.0, &poller.0) {
            (Real(listener), Real(poller)) => listener.register(poller, token),
            (Simulated(socket), Simulated(poller)) => installed().register(socket, *poller, token),
            _ => Err(mixed()),
        }
    }

    /// The next waiting connection, not yet registered, and the address that it comes from.
    #[track_caller]
    pub fn accept(&mut self) -> io::Result<(Stream, SocketAddr)> {
        match &mut self.0 {
            Real(listener) => listener.accept().map(|(new, from)| (Stream(Real(new)), from)),
            Simulated(socket) => {
                installed().accept(socket).map(|(new, from)| (Stream(Simulated(new)), from))
            }
        }
    }

    /// The address that was really bound.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        either!(&self.0, local_addr())
    }
}

/// A connection. Dropping it closes it.
#[derive(Debug)]
pub struct Stream(Kind<system::Stream, Socket>);

// Every idle session holds one.
#[cfg(unix)]
const _: () = assert!(size_of::<Option<Stream>>() == 8);

impl Stream {
    /// Starts connecting, from `source` if given, registered with `poller` under `token`. An event
    /// will say when to call [`finish_connect`](Self::finish_connect).
    #[track_caller]
    pub fn connect(
        poller: &Poller,
        token: u64,
        to: SocketAddr,
        source: Option<IpAddr>,
    ) -> io::Result<Self> {
        Ok(Self(match &poller.0 {
            Real(poller) => Real(system::Stream::connect(poller, token, to, source)?),
            Simulated(poller) => {
                let socket = installed().connect(to, source)?;
                installed().register(&socket, *poller, token)?;
                Simulated(socket)
            }
        }))
    }

    /// How the connect ended, or `WouldBlock` if it has not.
    #[track_caller]
    pub fn finish_connect(&mut self) -> io::Result<()> {
        either!(&mut self.0, finish_connect())
    }

    /// Has `poller` report an accepted connection under `token`.
    pub fn register(&mut self, poller: &Poller, token: u64) -> io::Result<()> {
        match (&mut self.0, &poller.0) {
            (Real(stream), Real(poller)) => stream.register(poller, token),
            (Simulated(socket), Simulated(poller)) => installed().register(socket, *poller, token),
            _ => Err(mixed()),
        }
    }

    /// Ends the outgoing stream, behind all that has been written.
    #[track_caller]
    pub fn send_fin(&mut self) -> io::Result<()> {
        either!(&mut self.0, send_fin())
    }

    /// Makes the coming close a reset, so that the kernel drops what the peer has not taken.
    pub fn reset(&mut self) {
        either!(&mut self.0, reset());
    }

    /// Applies `options`.
    pub fn configure(&self, options: &SocketOptions) -> io::Result<()> {
        either!(&self.0, configure(options))
    }

    /// The error that has ended the connection, if one has. It reads nothing. Later reads still
    /// return the input that came before the error, and may then report a plain end of the stream.
    #[track_caller]
    pub fn take_error(&mut self) -> Option<io::Error> {
        either!(&mut self.0, take_error())
    }

    /// How many written bytes the kernel still holds for the peer, or 0 if it will not say.
    pub fn unsent(&self) -> usize {
        either!(&self.0, unsent())
    }

    /// The other end's address.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        either!(&self.0, peer_addr())
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        either!(&self.0, local_addr())
    }
}

impl Read for Stream {
    #[inline(always)]
    #[track_caller]
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        either!(&mut self.0, read(buffer))
    }
}

impl Write for Stream {
    #[inline(always)]
    #[track_caller]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.0 {
            Real(stream) => stream.write(bytes),
            Simulated(socket) => installed().write_vectored(socket, &[IoSlice::new(bytes)]),
        }
    }

    #[inline]
    #[track_caller]
    fn write_vectored(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        either!(&mut self.0, write_vectored(slices))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn mixed() -> io::Error {
    io::Error::other("a service that was started outside a simulation cannot be used inside one")
}
