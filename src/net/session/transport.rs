//! Passing a session's input through its transport, and the transport's own output (chapter 21).
//!
//! Invariant: what the transport writes goes to the queue before it is called again, so its bytes
//! reach the socket in the order in which it wrote them.

use std::io::{self, ErrorKind};
use std::mem;

use super::core::Core;
use super::handle::{Hold, SessionHandle};
use super::shared::{EndpointShared, Turn};
use crate::io::IoContext;
use crate::net::close_reason::CloseReason;
use crate::net::machine::{Event, Load};
use crate::net::outgoing::Output;
use crate::net::transport::{Moment, TransportIo};

impl Turn<'_> {
    /// Reads once, unless the transport has input that must go first.
    pub fn read(&mut self, mut is_wanted: bool) {
        // A resumable session that has begun to close still needs every byte, for the confirmations.
        is_wanted = is_wanted || self.core.changes_output() && self.core.outlives(Moment::Never);
        if let Some(extras) = &mut self.core.extras {
            is_wanted |= extras.is_lingering;
            if mem::take(&mut extras.has_early_input) {
                self.core.machine.handle(Event::Received);
                return self.proceed();
            }
        }
        let result = self.core.socket.read(self.input.room());
        self.finish_read(result, is_wanted);
    }

    /// To a session that outlives its connection, that connection's end is only a lack of bytes.
    pub fn finish_read(&mut self, result: io::Result<usize>, is_wanted: bool) {
        let is_end =
            result.as_ref().map_or_else(|e| e.kind() != ErrorKind::WouldBlock, |&n| n == 0);
        // A peer that is still sending would be reset if a stop closed its socket.
        if result.is_ok() && self.core.machine.is_spare_at_stop() {
            self.core.watch.restart(self.service.heartbeat.now());
        }
        let is_hidden = is_end && self.core.outlives(Moment::Drop);
        self.report_read(
            if is_hidden { Err(ErrorKind::WouldBlock.into()) } else { result },
            is_wanted,
        );
    }

    pub fn proceed_in_handshake(&mut self) {
        self.core.take_seat(&self.shared.endpoint.options);
        if self.core.machine.is_delivering() && !self.core.machine.is_closing() {
            self.proceed();
        }
    }

    /// Lets the transport go on with its work.
    fn proceed(&mut self) {
        let (core, endpoint) = (&mut *self.core, &*self.shared.endpoint);
        let handle = SessionHandle(self.shared.clone());
        self.plain.clear();
        let mut io = TransportIo::new(self.plain, &mut self.unwritten.wire);
        io.session = Some(&handle);
        let outcome = core.call_transport(&endpoint.service.panics, |t| t.proceed(&mut io));
        if io.holds > 0 || io.close_reason.is_some() {
            let extras = core.extras();
            extras.holds += u32::from(io.holds);
            extras.close_reason = io.close_reason.or(extras.close_reason);
        }
        if io.alive {
            core.watch.restart(endpoint.service.heartbeat.now());
        }
        core.machine.handle(Event::TransportBusy(io.is_busy));
        // An HTTP response that has nothing ahead of it is written from where it lies, like a reply.
        let is_alone = core.queue.is_none() && self.unwritten.output.len() == 0;
        let is_in_handshake =
            core.transport.as_ref().is_some_and(|it| !it.transport.is_established());
        if is_alone && is_in_handshake && !core.changes_output() {
            mem::swap(io.output(), self.unwritten.output.bytes());
        }
        core.report_call(endpoint, io, outcome, false);
        self.input.add(0, self.plain);
        self.session().report_load();
    }

    /// Adds the `len` bytes that a read has put in the room to the input. None is the stream's end.
    pub fn receive(&mut self, len: usize) {
        self.core.watch.received(len, self.service.heartbeat.now());
        self.core.machine.handle(Event::Received);
        if self.core.transport.is_none() {
            return self.input.add(len, &[]);
        }
        let (bytes, wire) = (&mut self.input.room()[..len], &mut self.unwritten.wire);
        let in_place = self.core.receive(&self.shared.endpoint, bytes, self.plain, wire);
        self.input.add(in_place, self.plain);
    }

    /// Has the transport write its last bytes.
    #[cold]
    pub fn close_transport(&mut self) {
        let reason = match self.core.machine.reason() {
            CloseReason::NoHandshake if self.service.is_stopping() => CloseReason::Stopped,
            reason => reason,
        };
        let wire = &mut self.unwritten.wire;
        self.core.call_transport(&self.service.panics, |transport| {
            transport.close(reason, &mut TransportIo::new(&mut Vec::new(), wire));
        });
        self.core.keep_own_bytes(wire, true);
    }
}

impl Core {
    /// Gives the transport `bytes`. What they mean is the first so many of them, and then `plain`.
    pub(super) fn receive(
        &mut self,
        endpoint: &EndpointShared,
        bytes: &mut [u8],
        plain: &mut Vec<u8>,
        wire: &mut Output,
    ) -> usize {
        plain.clear();
        if bytes.is_empty() && self.machine.has_failed() {
            return 0;
        }
        let mut io = TransportIo::new(plain, wire);
        let outcome = self.call_transport(&endpoint.service.panics, |t| t.receive(bytes, &mut io));
        let in_place = if outcome.is_some() { io.in_place.min(bytes.len()) } else { 0 };
        self.report_call(endpoint, io, outcome, bytes.is_empty());
        in_place
    }

    /// Tells the machine what a call of the transport has come to. `outcome` is `None` after a panic.
    #[inline(always)]
    fn report_call(
        &mut self,
        endpoint: &EndpointShared,
        io: TransportIo,
        outcome: Option<io::Result<()>>,
        is_at_end: bool,
    ) {
        self.keep_own_bytes(io.output, self.machine.accepts_output());
        let Some(outcome) = outcome else { return };
        if io.alive {
            self.watch.heard(endpoint.service.heartbeat.now());
        }
        if self.machine.is_shaking_hands() {
            self.follow_handshake(endpoint, io.is_busy);
        }
        if (io.ended || is_at_end || outcome.is_err()) && !self.outlives(Moment::Drop) {
            self.end_transport(outcome);
        }
    }

    pub(super) fn start_transport(&mut self, endpoint: &EndpointShared) {
        let mut wire = Output::new();
        self.call_transport(&endpoint.service.panics, |transport| {
            transport.start(&mut TransportIo::new(&mut Vec::new(), &mut wire));
        });
        self.keep_own_bytes(&mut wire, true);
        self.follow_handshake(endpoint, false);
    }

    #[cold]
    fn follow_handshake(&mut self, endpoint: &EndpointShared, is_busy: bool) {
        let changes_output = self.call_transport(&endpoint.service.panics, |transport| {
            transport.is_established().then(|| transport.changes_output())
        });
        if let (Some(Some(changes_output)), Some(layer)) = (changes_output, &mut self.transport) {
            layer.changes_output = changes_output;
            self.machine.handle(Event::Established);
            self.take_seat(&endpoint.options);
        } else if is_busy {
            self.machine.handle(Event::TransportBusy(true));
        }
    }

    /// The transport will deliver nothing more, for the reason in `outcome`.
    #[cold]
    pub(super) fn end_transport(&mut self, outcome: io::Result<()>) {
        let (is_shaking_hands, extras) = (self.machine.is_shaking_hands(), self.extras());
        let has_left =
            || io::Error::new(ErrorKind::UnexpectedEof, "the peer left during the handshake");
        // That is news only to the caller of a connect.
        let is_news = is_shaking_hands && extras.on_connect.is_some();
        extras.error = outcome.err().or(extras.error.take()).or_else(|| is_news.then(has_left));
        self.machine.handle(Event::TransportEnded);
    }

    /// Queues what the transport has written by itself. That answers the peer, so it is a reply.
    #[inline]
    fn keep_own_bytes(&mut self, wire: &mut Output, can_go_out: bool) {
        if wire.len() == 0 {
            return;
        }
        if can_go_out {
            self.queue().push(wire.bytes(), 0);
            self.queue().replies += wire.len();
        }
        wire.clear();
    }
}

/// What the engine's own transports may ask during `proceed`.
impl<'a> TransportIo<'a> {
    pub(crate) fn session(&self) -> &'a SessionHandle {
        self.session.and_then(|session| session.downcast_ref()).expect("this is within proceed")
    }

    /// Keeps `proceed` from being called again until the hold is dropped.
    pub(crate) fn hold(&mut self) -> Hold {
        self.holds += 1;
        Hold(self.session().clone(), Load::Held)
    }
}

impl SessionHandle {
    pub(crate) fn context(&self) -> &IoContext {
        self.0.context()
    }

    pub(crate) fn high_watermark(&self) -> usize {
        self.0.endpoint.marks.high
    }

    /// A stop waits until this is dropped, even if the session has ended.
    pub(crate) fn begin_errand(&self) -> std::sync::Arc<()> {
        self.0.service().errands.clone()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.0.service().is_stopping()
    }

    pub(crate) fn is_on_loopback(&self) -> bool {
        self.0.endpoint.options.settings.is_on_loopback
    }

    /// Runs a user's `code`, and reports its panic.
    pub(crate) fn catch<R>(&self, code: impl FnOnce() -> R) -> Option<R> {
        self.0.service().panics.catch(code)
    }
}
