//! Passing a session's input through its transport, and the transport's own output (chapter 21).
//!
//! Invariant: what the transport writes goes to the queue before it is called again, so its bytes
//! reach the socket in the order in which it wrote them.

use std::io::{self, ErrorKind};

use super::core::Core;
use super::shared::{ServiceShared, Turn};
use crate::PanicHook;
use crate::net::machine::Event;
use crate::net::outgoing::Output;
use crate::net::transport::TransportIo;

impl Turn<'_> {
    /// Adds the `len` bytes that a read has put in the room to the input. None is the stream's end.
    pub fn receive(&mut self, len: usize) {
        self.core.watch.received(len, self.service.heartbeat.now());
        self.core.machine.handle(Event::Received);
        if self.core.transport.is_none() {
            return self.input.add(len, &[]);
        }
        let (bytes, wire) = (&mut self.input.room()[..len], &mut self.unwritten.wire);
        let in_place = self.core.receive(self.service, bytes, self.plain, wire);
        self.input.add(in_place, self.plain);
    }

    /// Has the transport write its last bytes.
    #[cold]
    pub fn close_transport(&mut self) {
        let (reason, wire) = (self.core.machine.reason(), &mut self.unwritten.wire);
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
        service: &ServiceShared,
        bytes: &mut [u8],
        plain: &mut Vec<u8>,
        wire: &mut Output,
    ) -> usize {
        plain.clear();
        if bytes.is_empty() && self.machine.has_failed() {
            return 0;
        }
        let (mut io, is_shaking_hands) =
            (TransportIo::new(plain, wire), self.machine.is_shaking_hands());
        let outcome = self.call_transport(&service.panics, |transport| {
            (transport.receive(bytes, &mut io), is_shaking_hands && transport.is_established())
        });
        let TransportIo { in_place, ended, alive, .. } = io;
        self.keep_own_bytes(wire, self.machine.accepts_output());
        let Some((outcome, is_established)) = outcome else { return 0 };
        if alive {
            self.watch.heard(service.heartbeat.now());
        }
        if is_established {
            self.machine.handle(Event::Established);
        }
        if ended || bytes.is_empty() || outcome.is_err() {
            self.end_transport(outcome);
        }
        in_place.min(bytes.len())
    }

    pub(super) fn start_transport(&mut self, panics: &PanicHook) {
        let mut wire = Output::new();
        let is_established = self.call_transport(panics, |transport| {
            transport.start(&mut TransportIo::new(&mut Vec::new(), &mut wire));
            transport.is_established()
        });
        self.keep_own_bytes(&mut wire, true);
        if is_established == Some(true) {
            self.machine.handle(Event::Established);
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
        extras.error = outcome.err().or_else(|| is_news.then(has_left));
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
