//! What a transport supplies, and where it puts its results (chapter 21).

use std::any::Any;
use std::net::SocketAddr;
use std::{io, mem};

use crate::net::close_reason::CloseReason;
use crate::net::outgoing::Output;

/// Changes the bytes of one session, in both directions: TLS, for instance.
///
/// Unlike a codec it may keep state for its output, since everything that the session sends passes
/// through it, broadcasts and pings included. Give one to a listener or a connector with
/// [`SessionOptions::transport`](crate::net::SessionOptions::transport).
///
/// ```
/// use std::io::{self, Write};
/// use strandline::net::*;
///
/// /// Swaps upper and lower case on the wire.
/// struct SwapCase;
///
/// fn swapped(bytes: &[u8]) -> Vec<u8> {
///     bytes.iter().map(|&b| if b.is_ascii_alphabetic() { b ^ 0x20 } else { b }).collect()
/// }
///
/// impl Transport for SwapCase {
///     fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
///         io.deliver(&swapped(bytes));
///         Ok(())
///     }
///
///     fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
///         io.write(&swapped(bytes));
///     }
/// }
///
/// struct Greeter;
///
/// impl Handler for Greeter {
///     fn on_frame(&mut self, session: &mut Session, name: &[u8]) {
///         session.send([b"Hello, ", name].concat());
///         session.close();
///     }
/// }
///
/// let service = NetworkService::builder().start()?;
/// let options = SessionOptions::default().transport(|| SwapCase);
/// let listener = service.listen_with("127.0.0.1:0", Lines::default(), options, || Greeter)?;
///
/// let mut client = std::net::TcpStream::connect(listener.local_addr())?;
/// client.write_all(b"aDA\n")?;
/// assert_eq!(io::read_to_string(client)?, "hELLO, aDA\n");
/// # Ok::<(), io::Error>(())
/// ```
#[allow(unused_variables)]
// ANCHOR: transport
pub trait Transport: Any + Send + Sync {
    /// The connection is there. The side that speaks first in a handshake does so here.
    fn start(&mut self, io: &mut TransportIo) {}

    /// Takes all of `bytes`, which came from the peer, and may overwrite them. Empty `bytes` mean
    /// that the peer's stream has ended.
    ///
    /// An error ends the input. What was delivered before it still reaches the handler, and then the
    /// session closes in order.
    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()>;

    /// Takes all of `bytes`, which the codec has encoded. They may start and end anywhere in a frame.
    ///
    /// It cannot refuse any: the session's own limits bound what waits. A library with a limit of its
    /// own must have that lifted, as rustls's is by `set_buffer_limit(None)`.
    fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
        io.write(bytes);
    }

    /// Everything has been sent, and the FIN comes next. It is called once at most, also after a
    /// handshake that failed, and not for a session that is cut off.
    fn close(&mut self, reason: CloseReason, io: &mut TransportIo) {}

    /// Whether the handshake is done. The handler's `on_open` waits for that.
    fn is_established(&self) -> bool {
        true
    }
    // ANCHOR_END: transport

    /// The handler's `on_open` has returned, so what was kept for it to look at can be freed.
    fn opened(&mut self) {}

    /// Whether output must go through [`send`](Self::send). If not, a broadcast stays one shared
    /// buffer, and what the transport writes lands between two frames. The answer must not change once
    /// the handshake is done.
    fn changes_output(&self) -> bool {
        true
    }

    /// How many bytes it holds, which count against the service's budget.
    fn buffered(&self) -> usize {
        0
    }

    /// The real peer's address, if the socket's peer is a proxy that has told it.
    fn peer_addr(&self) -> Option<SocketAddr> {
        None
    }

    /// Goes on with the work that it has said it is busy with. Nothing is read until that is done.
    #[doc(hidden)]
    fn proceed(&mut self, io: &mut TransportIo) -> io::Result<()> {
        Ok(())
    }

    /// Whether its session is to outlive the connection, now that `moment` has come.
    #[doc(hidden)]
    fn outlives(&mut self, moment: Moment) -> bool {
        false
    }
}

/// What a transport that can resume its session is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Nothing has happened. It is only asked whether it can.
    Never,
    /// The connection has ended, failed or fallen silent.
    Drop,
    /// The session has begun to close, or to end its output.
    Close,
    /// The service has begun to stop.
    Stop,
}

/// Where a [`Transport`] puts its results. The trait has an example.
#[derive(Debug)]
pub struct TransportIo<'a> {
    pub(crate) input: &'a mut Vec<u8>,
    pub(crate) output: &'a mut Output,
    /// How many of the received bytes go up as they lie.
    pub(crate) in_place: usize,
    pub(crate) ended: bool,
    pub(crate) alive: bool,
    /// The transport has work left, for a call of `proceed`.
    pub(crate) is_busy: bool,
    /// In that call, the session's handle, whose type is not known here.
    pub(crate) session: Option<&'a dyn Any>,
    /// How many holds the call has made.
    pub(crate) holds: u8,
    /// What the metrics are to say if the session never opens.
    pub(crate) close_reason: Option<CloseReason>,
}

impl<'a> TransportIo<'a> {
    #[inline]
    pub(crate) fn new(input: &'a mut Vec<u8>, output: &'a mut Output) -> Self {
        let (in_place, ended, alive, is_busy, session, holds, close_reason) = Default::default();
        Self { input, output, in_place, ended, alive, is_busy, session, holds, close_reason }
    }

    /// Makes `call` with other buffers, and keeps all else that it says.
    pub(crate) fn with_buffers<R>(
        &mut self,
        input: Option<&mut Vec<u8>>,
        output: Option<&mut Output>,
        call: impl FnOnce(&mut TransportIo) -> R,
    ) -> R {
        let (input, output) = (input.unwrap_or(self.input), output.unwrap_or(self.output));
        let mut inner = TransportIo { input, output, ..*self };
        let result = call(&mut inner);
        let TransportIo { ended, alive, is_busy, holds, close_reason, .. } = inner;
        (self.ended, self.alive, self.is_busy) = (ended, alive, is_busy);
        (self.holds, self.close_reason) = (holds, close_reason);
        result
    }

    /// All that has been written in this call, to add to.
    pub(crate) fn output(&mut self) -> &mut Vec<u8> {
        self.output.bytes()
    }

    /// Passes `bytes` up to the codec. It has an effect only during `receive`.
    #[inline]
    pub fn deliver(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
    }

    /// Passes up the first `len` of the bytes that `receive` was given, as it leaves them, ahead of
    /// all that it [delivers](Self::deliver). They need no copy.
    #[inline]
    pub fn deliver_in_place(&mut self, len: usize) {
        self.in_place = len;
    }

    /// Copies those of `bytes` that were delivered in place to `input`, at `start`.
    pub(crate) fn copy_out_of(&mut self, bytes: &[u8], start: usize) {
        let len = mem::take(&mut self.in_place);
        self.input.extend_from_slice(&bytes[..len]);
        self.input[start..].rotate_right(len);
    }

    /// Passes `bytes` down to the socket.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        self.output.bytes().extend_from_slice(bytes);
    }

    /// Says that the peer has ended its stream in the transport's own way. `receive` is not called
    /// again. During the handshake, this closes the session once its output is written.
    pub fn end_input(&mut self) {
        self.ended = true;
    }

    /// Counts as a frame for the idle timeout: for an answer to a ping, say.
    pub fn keep_alive(&mut self) {
        self.alive = true;
    }
}
