//! Two transports as one: WebSocket over TLS, for instance (chapter 21).

use std::any::Any;
use std::io;
use std::net::SocketAddr;

use super::traits::{Moment, Transport, TransportIo};
use crate::net::close_reason::CloseReason;
use crate::net::outgoing::Output;

/// Puts `upper` on top of `lower`, which is nearer to the socket.
pub(crate) fn stack(lower: Box<dyn Transport>, upper: Box<dyn Transport>) -> Box<dyn Transport> {
    Box::new(Stack { lower, upper, upper_started: false })
}

struct Stack {
    lower: Box<dyn Transport>,
    upper: Box<dyn Transport>,
    /// The upper one starts when the lower one's handshake is done.
    upper_started: bool,
}

impl Stack {
    /// Makes a call to the upper transport, and sends what it writes through the lower one.
    fn through<R>(
        &mut self,
        io: &mut TransportIo,
        call: impl FnOnce(&mut dyn Transport, &mut TransportIo) -> R,
    ) -> R {
        let mut written = Output::new();
        let result = io.with_buffers(None, Some(&mut written), |io| call(&mut *self.upper, io));
        written.pieces(&[]).for_each(|bytes| self.lower.send(bytes, io));
        result
    }

    fn start_upper(&mut self, io: &mut TransportIo) {
        if !self.upper_started && self.lower.is_established() {
            self.upper_started = true;
            self.through(io, |upper, io| upper.start(io));
        }
    }
}

impl Transport for Stack {
    fn start(&mut self, io: &mut TransportIo) {
        self.lower.start(io);
        self.start_upper(io);
    }

    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        let mut delivered = Vec::new();
        let mut lower_io = TransportIo::new(&mut delivered, io.output);
        let outcome = self.lower.receive(bytes, &mut lower_io);
        lower_io.copy_out_of(bytes, 0);
        let lower_ended = lower_io.ended || bytes.is_empty();
        io.alive |= lower_io.alive;

        self.start_upper(io);
        if self.upper_started && !delivered.is_empty() {
            self.through(io, |upper, io| {
                let (start, outcome) = (io.input.len(), upper.receive(&mut delivered, io));
                io.copy_out_of(&delivered, start);
                outcome
            })?;
        }
        outcome?;
        if self.upper_started && lower_ended && !io.ended {
            self.through(io, |upper, io| upper.receive(&mut [], io))?;
        }
        io.ended |= lower_ended;
        Ok(())
    }

    fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
        self.through(io, |upper, io| upper.send(bytes, io));
    }

    fn close(&mut self, reason: CloseReason, io: &mut TransportIo) {
        if self.upper_started {
            self.through(io, |upper, io| upper.close(reason, io));
        }
        self.lower.close(reason, io);
    }

    fn is_established(&self) -> bool {
        self.upper_started && self.upper.is_established()
    }

    fn opened(&mut self) {
        self.lower.opened();
        self.upper.opened();
    }

    fn changes_output(&self) -> bool {
        self.lower.changes_output() || self.upper.changes_output()
    }

    fn buffered(&self) -> usize {
        self.lower.buffered() + self.upper.buffered()
    }

    fn peer_addr(&self) -> Option<SocketAddr> {
        self.upper.peer_addr().or_else(|| self.lower.peer_addr())
    }

    fn proceed(&mut self, io: &mut TransportIo) -> io::Result<()> {
        self.through(io, |upper, io| upper.proceed(io))
    }

    fn outlives(&mut self, moment: Moment) -> bool {
        self.upper.outlives(moment)
    }
}

impl dyn Transport {
    /// The uppermost transport in this one that is a `T`.
    pub(crate) fn find<T: Transport>(&self) -> Option<&T> {
        match (self as &dyn Any).downcast_ref::<Stack>() {
            Some(stack) => stack.upper.find().or_else(|| stack.lower.find()),
            None => (self as &dyn Any).downcast_ref(),
        }
    }

    pub(crate) fn find_mut<T: Transport>(&mut self) -> Option<&mut T> {
        let any: &mut dyn Any = self;
        if any.is::<T>() {
            return any.downcast_mut();
        }
        let stack = any.downcast_mut::<Stack>()?;
        stack.upper.find_mut().or_else(|| stack.lower.find_mut())
    }
}
