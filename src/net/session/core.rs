//! What a session keeps between its turns, whatever its codec and its handler are (chapter 15).

use std::any::Any;
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::time::Duration;

use super::options::SessionOptions;
use super::socket::Socket;
use crate::PanicHook;
use crate::io::Timer;
use crate::net::close_reason::CloseReason;
use crate::net::codec::{Decoder, Encoder};
use crate::net::machine::{Event, Machine, Watch};
use crate::net::outgoing::{Marks, Outgoing};
use crate::net::transport::{Moment, Transport};
use crate::sync::Arc;
use crate::sys::{Ready, Stream};

// ANCHOR: core
pub(crate) struct Core {
    pub(super) machine: Machine,
    pub(super) watch: Watch,
    pub socket: Socket,
    /// `None` while nothing waits for the peer.
    pub(super) queue: Option<Box<Outgoing>>,
    pub(super) transport: Option<Box<Layer>>,
    pub(super) extras: Option<Box<Extras>>,
}
// ANCHOR_END: core

pub(super) struct Layer {
    pub transport: Box<dyn Transport>,
    pub changes_output: bool,
}

/// What most sessions never need, and so do not pay for.
#[derive(Default)]
pub(crate) struct Extras {
    /// How many `Hold`s are out.
    pub(super) holds: u32,
    /// A task is at work on the session's frames, so many times over.
    pub(super) works: u32,
    /// The latest hold was made for a frame, so what is sent during it counts as the reply.
    pub(super) is_held_for_frame: bool,
    pub(super) timers: Vec<Timer>,
    /// Those of them that end a `hold_for`.
    pub(super) paces: Vec<Timer>,
    /// The codec that the session has switched to.
    pub(super) decoder: Option<Box<dyn Decoder>>,
    pub(super) encoder: Option<Arc<dyn Encoder>>,
    /// Why the handshake failed, or the input ended badly.
    pub(super) error: Option<io::Error>,
    /// Tells the caller of a connect whether the session has opened.
    pub on_connect: Option<Box<dyn FnOnce(io::Result<()>) + Send + Sync>>,
    /// Dropped when the session has reached the stage that a stop has asked for.
    pub(super) stop_guard: Option<Guard>,
    /// The peer's address, if it is an IPv6 one.
    pub(super) peer: Option<SocketAddr>,
    /// The address that an outbound session connected from, and how long it gave that.
    pub dialled: Option<(Option<IpAddr>, Duration)>,
    seat: Option<Guard>,
    /// What the metrics are to say if the session never opens.
    pub(super) close_reason: Option<CloseReason>,

    // These are for resumption.
    /// Takes the session's state, in place of the end of its connection.
    pub(super) heir: Option<Box<dyn Any + Send + Sync>>,
    /// Keeps the events coming of a socket that another session has handed over.
    pub(super) forwarding: Option<Guard>,
    /// The transport of that socket has bytes that came before it was.
    pub(super) has_early_input: bool,
    /// The session is closing, but its transport has yet to hear from the peer.
    pub(super) is_lingering: bool,
}

/// Something that another thread waits to see dropped.
pub(super) type Guard = Arc<dyn Send + Sync>;

impl Core {
    pub fn new((stream, peer): (Stream, SocketAddr), has_transport: bool, now: u32) -> Self {
        let (short, extras) = match peer {
            SocketAddr::V4(peer) => (peer, None),
            SocketAddr::V6(_) => {
                let extras = Box::new(Extras { peer: Some(peer), ..Extras::default() });
                (SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0), Some(extras))
            }
        };
        let (machine, watch) = (Machine::new(has_transport), Watch::new(now));
        let socket = Socket { stream, peer: short, ready: Ready::WRITABLE };
        Self { machine, watch, socket, queue: None, transport: None, extras }
    }

    /// Tells the machine that the socket has failed.
    #[cold]
    pub fn fail(&mut self, error: io::Error) {
        if self.outlives(Moment::Drop) {
            return self.socket.ready.remove(Ready::WRITABLE);
        }
        let event = Event::Failed(error.kind());
        if self.machine.is_shaking_hands() {
            self.extras().error = Some(error);
        }
        self.machine.handle(event);
        // No event will announce what is left to read.
        self.socket.ready |= Ready::HANG_UP;
    }

    /// Whether the transport will have the session go on after `moment`. If that is a drop, the machine
    /// is not told, and sees only a peer that neither speaks nor reads.
    #[cold]
    pub(super) fn outlives(&mut self, moment: Moment) -> bool {
        self.transport.as_mut().is_some_and(|layer| layer.transport.outlives(moment))
    }

    /// Counts the connection against its address, in the way that befits it now, or else closes it.
    pub(super) fn take_seat(&mut self, options: &SessionOptions) {
        let (Some(take), is_open) = (&options.take_seat, !self.machine.is_shaking_hands()) else {
            return;
        };
        if is_open || self.extras().seat.is_none() {
            self.extras().seat = take(self.peer_addr().ip(), is_open);
        }
        if self.extras().seat.is_none() {
            self.extras().close_reason = Some(CloseReason::AddressLimit);
            self.machine.handle(Event::Close(CloseReason::AddressLimit));
        }
    }

    /// Counts a resumed session against its new address, unless that has no room.
    pub(super) fn move_seat(&mut self, options: &SessionOptions) {
        let take = options.take_seat.as_ref();
        if let Some(seat) = take.and_then(|take| take(self.peer_addr().ip(), true)) {
            self.extras().seat = Some(seat);
        }
    }

    /// Tells the machine how the queue stands.
    pub(super) fn report_queue(&mut self, marks: &Marks) {
        let Some(queue) = &self.queue else { return };
        self.machine.handle(Event::Queue(queue.backlog(marks), queue.is_reserved()));
    }

    /// Calls the transport, if there is one. After a panic in it, nothing more can be sent.
    #[inline(always)]
    pub(super) fn call_transport<R>(
        &mut self,
        panics: &PanicHook,
        call: impl FnOnce(&mut dyn Transport) -> R,
    ) -> Option<R> {
        let layer = self.transport.as_mut()?;
        let result = panics.catch(|| call(&mut *layer.transport));
        if result.is_none() {
            self.drop_transport(panics);
        }
        result
    }

    #[cold]
    fn drop_transport(&mut self, panics: &PanicHook) {
        panics.catch(|| self.transport.take().map(drop));
        self.machine.handle(Event::Dropped(CloseReason::Panicked));
    }

    #[inline(always)]
    pub(super) fn held_by_transport(&mut self, panics: &PanicHook) -> usize {
        self.call_transport(panics, |transport| transport.buffered()).unwrap_or(0)
    }

    /// Whether output has to go through the transport.
    #[inline]
    pub(super) fn changes_output(&self) -> bool {
        self.transport.as_ref().is_some_and(|layer| layer.changes_output)
    }

    pub(super) fn queue(&mut self) -> &mut Outgoing {
        self.queue.get_or_insert_default()
    }

    #[inline]
    pub(super) fn holds(&self) -> u32 {
        self.extras.as_ref().map_or(0, |extras| extras.holds)
    }

    /// Whether a close waits for nothing but a deferred reply, which is no fault of the peer's.
    pub(super) fn owes_a_reply(&self) -> bool {
        let machine = &self.machine;
        let is_lingering = self.extras.as_ref().is_some_and(|extras| extras.is_lingering);
        machine.is_closing()
            && machine.is_reserved()
            && !(machine.has_backlog() || machine.has_failed() || is_lingering)
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// The other end's address, as the transport or else the socket knows it.
    pub(super) fn peer_addr(&self) -> SocketAddr {
        let told = self.transport.as_ref().and_then(|layer| layer.transport.peer_addr());
        told.unwrap_or_else(|| self.socket_peer())
    }

    pub fn socket_peer(&self) -> SocketAddr {
        self.extras.as_ref().and_then(|extras| extras.peer).unwrap_or(self.socket.peer.into())
    }
}
