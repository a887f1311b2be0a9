//! One WebSocket from its first byte to its last: handshake, frames, and close (chapter 21).
//!
//! Invariant: a close frame is written only by `close`, which the engine calls once, after all other
//! output. So there is at most one, and nothing follows it.

use std::io::{self, ErrorKind};
use std::mem;

use super::close::{self, Close};
use super::frame::Opcode;
use super::receiver::{Event, Receiver, take_whole_messages};
use super::resume::control;
use super::role::Role;
use super::state::{Handshake, WebSocketTransport};
use crate::net::{CloseReason, Moment, Transport, TransportIo};

impl WebSocketTransport {
    /// Makes records of the frames in `bytes`. Whole messages stay where they lie.
    #[inline(always)]
    fn decode(&mut self, bytes: &mut [u8], limit: u32, io: &mut TransportIo) -> io::Result<()> {
        let mut whole = 0;
        if self.receiver.is_none() && self.options.role == Role::Server {
            whole = take_whole_messages(bytes, limit);
            io.deliver_in_place(whole);
        }
        if whole == bytes.len() {
            return Ok(());
        }
        self.receive_frames(&mut bytes[whole..], whole, limit, io)
    }

    // ANCHOR: receive_frames
    /// Takes `bytes`, which follow the first `whole` bytes of the read. Those have stayed in place.
    #[inline(never)]
    fn receive_frames(
        &mut self,
        bytes: &mut [u8],
        whole: usize,
        limit: u32,
        io: &mut TransportIo,
    ) -> io::Result<()> {
        let role = self.options.role;
        let mut fresh = Receiver::new(role);
        let receiver = self.receiver.as_deref_mut().unwrap_or(&mut fresh);
        let outcome = receiver.receive(bytes, limit, |event| match event {
            Event::InPlace(len) => io.deliver_in_place(whole + len),
            Event::Data(bytes) => io.deliver(bytes),
            Event::Ping(payload) => {
                role.write_frame(Opcode::Pong, payload, |bytes| io.write(bytes));
                io.keep_alive();
            }
            Event::Pong => io.keep_alive(),
        });
        if receiver.is_between_messages() {
            self.receiver = None;
        } else if self.receiver.is_none() {
            self.receiver = Some(Box::new(fresh));
        }
        if let Some(close) = outcome.map_err(|violation| self.violated(violation))? {
            match (&mut self.link, close.code()) {
                (Some(_), control::MOVING) => {}
                (Some(link), control::REFUSED) => link.end(CloseReason::Lost),
                _ => self.closing.get_or_insert_default().theirs = Some(close),
            }
            io.end_input();
        }
        Ok(())
    }
    // ANCHOR_END: receive_frames

    /// Takes the bytes of a connection that is in its handshake, or that is resumable.
    #[inline(never)]
    fn receive_with_care(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        if let Some(Handshake::Serving(exchange)) = self.handshake.as_deref_mut() {
            exchange.receive(bytes);
            io.is_busy = true;
            return Ok(());
        }
        let Some(taken) = self.read_answer(bytes, io)? else { return Ok(()) };
        let (bytes, mut limit) = (&mut bytes[taken..], self.options.max_message);
        let mut records = self.records().map(mem::take);
        limit = limit.max(if records.is_some() { control::MAX_LEN } else { 0 });
        let outcome = io.with_buffers(records.as_mut(), None, |io| {
            let (start, outcome) = (io.input.len(), self.decode(bytes, limit, io));
            io.copy_out_of(bytes, start);
            outcome
        });
        if let Some((kept, records)) = self.records().zip(records) {
            *kept = records;
        }
        io.is_busy = self.handshake.is_some();
        self.deliver_messages(io).and(outcome)
    }

    /// Where a resumable connection gathers its records, until they are whole.
    fn records(&mut self) -> Option<&mut Vec<u8>> {
        match self.handshake.as_deref_mut() {
            Some(Handshake::Greeting { records, .. } | Handshake::Leaving { records }) => {
                Some(records)
            }
            _ => Some(&mut self.link.as_mut()?.records),
        }
    }

    /// What the handler or a violation has chosen, or else what `reason` comes to.
    fn our_close(&self, reason: CloseReason) -> Close {
        let chosen = self.closing.as_ref().and_then(|closing| closing.ours.clone());
        chosen.unwrap_or_else(|| match (reason, self.peer_close()) {
            (CloseReason::Panicked, _) => Close::new(close::INTERNAL_ERROR, ""),
            (_, Some(theirs)) => theirs.clone(),
            (CloseReason::Stopped, _) => Close::new(close::GOING_AWAY, "the service is stopping"),
            (CloseReason::Truncated | CloseReason::BadFrame, _) => {
                Close::new(close::PROTOCOL_ERROR, "the stream was cut short")
            }
            (CloseReason::AddressLimit, _) => {
                Close::new(close::TRY_LATER, "Your address has too many connections.")
            }
            (CloseReason::NoHandshake, _) => Close::new(close::TRY_LATER, "the greeting was late"),
            _ => Close::new(close::NORMAL, ""),
        })
    }
}

impl Transport for WebSocketTransport {
    fn start(&mut self, io: &mut TransportIo) {
        if let Some(Handshake::AwaitingAnswer { key, .. }) = self.handshake.as_deref_mut() {
            let request;
            (request, *key) = self.options.request.write(&self.options.all_protocols());
            io.write(request.as_bytes());
        }
    }

    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        if bytes.is_empty() && self.receiver.is_some() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if self.handshake.is_some() || self.link.is_some() {
            return self.receive_with_care(bytes, io);
        }
        self.decode(bytes, self.options.max_message, io)
    }

    fn proceed(&mut self, io: &mut TransportIo) -> io::Result<()> {
        if let Some(mut rest) = self.serve(io) {
            return self.receive_with_care(&mut rest, io);
        }
        match self.handshake.take_if(|it| matches!(**it, Handshake::Greeting { .. })).map(|it| *it)
        {
            Some(Handshake::Greeting { records, ticket }) => self.greet(records, ticket, io),
            _ => {
                // A close frame may have come while the connection was on its way here.
                io.ended |= self.peer_close().is_some();
                self.deliver_messages(io)
            }
        }
    }

    fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
        self.send_and_keep(bytes, io);
    }

    fn close(&mut self, reason: CloseReason, io: &mut TransportIo) {
        self.link.iter_mut().for_each(|link| (link.is_final, link.has_sent_close) = (true, true));
        match self.handshake.as_deref() {
            Some(Handshake::Serving(exchange)) => exchange.close(reason, io),
            Some(Handshake::AwaitingAnswer { .. }) => {}
            // The server may have resumed the session already, and a close frame would end it.
            Some(Handshake::Greeting { ticket: Some(_), .. }) if self.peer_close().is_none() => {}
            _ => {
                let payload = self.our_close(reason).to_payload();
                self.options.role.write_frame(Opcode::Close, &payload, |bytes| io.write(bytes));
            }
        }
    }

    fn is_established(&self) -> bool {
        self.handshake.is_none()
    }

    fn opened(&mut self) {
        self.request.take_if(|request| !request.is_shared());
    }

    /// The codec frames the output, so that a broadcast is framed once.
    fn changes_output(&self) -> bool {
        self.link.is_some()
    }

    fn buffered(&self) -> usize {
        let link = self.link.as_ref().map_or(0, |it| it.ledger.buffered() + it.records.capacity());
        let handshake = self.handshake.as_deref().map_or(0, |handshake| match handshake {
            Handshake::Serving(exchange) => exchange.buffered(),
            Handshake::AwaitingAnswer { reader, .. } => reader.buffered(),
            Handshake::Greeting { records, .. } | Handshake::Leaving { records } => {
                records.capacity()
            }
        });
        link + handshake + self.receiver.as_ref().map_or(0, |receiver| receiver.buffered())
    }

    fn outlives(&mut self, moment: Moment) -> bool {
        self.goes_on_after(moment)
    }
}
