//! One WebSocket from its first byte to its last: handshake, frames, and close (chapter 21).
//!
//! Invariant: a close frame is written only by `close`, which the engine calls once, after all other
//! output. So there is at most one, and nothing follows it.

use std::io::{self, ErrorKind};

use super::close::{self, Close};
use super::frame::Opcode;
use super::handshake::{Agreed, ClientRequest, ServerRules, check_answer};
use super::receiver::{Event, Receiver, take_whole_messages};
use super::role::Role;
use crate::http::{HeadReader, Request, RequestReader, Response};
use crate::net::{CloseReason, Transport, TransportIo};
use crate::sync::Arc;

/// What all the sessions of one [`WebSocket`](super::WebSocket) share.
#[derive(Clone)]
pub struct Options {
    pub role: Role,
    pub max_message: u32,
    pub protocols: Vec<String>,
    pub rules: ServerRules,
    pub request: ClientRequest,
}

/// Every idle session pays for these fields, so what it does not need is boxed.
pub struct WebSocketTransport {
    options: Arc<Options>,
    handshake: Option<Box<Handshake>>,
    protocol: Agreed,
    /// There only while a read has ended in the middle of a frame or of a message.
    receiver: Option<Box<Receiver>>,
    closing: Option<Box<Closing>>,
}

enum Handshake {
    AwaitingRequest(RequestReader),
    AwaitingAnswer {
        reader: HeadReader,
        key: String,
    },
    /// The request is kept until the handler's `on_open` has seen it.
    Accepted(Request),
    /// The request has had a page or a refusal for its answer.
    Answered,
}

/// The two close frames.
#[derive(Default)]
struct Closing {
    ours: Option<Close>,
    theirs: Option<Close>,
}

impl WebSocketTransport {
    pub fn new(options: Arc<Options>) -> Self {
        let handshake = Some(Box::new(Handshake::AwaitingRequest(RequestReader::default())));
        Self { options, handshake, protocol: None, receiver: None, closing: None }
    }

    pub fn request(&self) -> Option<&Request> {
        match self.handshake.as_deref()? {
            Handshake::Accepted(request) => Some(request),
            _ => None,
        }
    }

    pub fn protocol(&self) -> Option<&str> {
        Some(&self.options.protocols[usize::from(self.protocol?)])
    }

    pub fn peer_close(&self) -> Option<&Close> {
        self.closing.as_ref()?.theirs.as_ref()
    }

    /// Chooses what our close frame will say, unless that has been chosen.
    pub fn choose_close(&mut self, close: Close) {
        self.closing.get_or_insert_default().ours.get_or_insert(close);
    }

    /// Takes the handshake's next bytes. If they complete it, returns how many belong to it.
    #[cold]
    fn shake_hands(&mut self, bytes: &[u8], io: &mut TransportIo) -> io::Result<Option<usize>> {
        let Options { rules, protocols, .. } = &*self.options;
        match self.handshake.as_deref_mut() {
            Some(Handshake::AwaitingRequest(reader)) => {
                let (request, taken) = match reader.read(bytes) {
                    Ok(Some(whole)) => whole,
                    Ok(None) => return Ok(None),
                    Err(refusal) => {
                        self.end_with(&refusal, "GET", io);
                        return Ok(None);
                    }
                };
                match rules.answer(&request, protocols) {
                    Ok((acceptance, protocol)) => {
                        io.write(acceptance.as_bytes());
                        self.protocol = protocol;
                        self.handshake = Some(Box::new(Handshake::Accepted(request)));
                        Ok(Some(taken))
                    }
                    Err(response) => {
                        self.end_with(&response, request.method(), io);
                        Ok(None)
                    }
                }
            }
            Some(Handshake::AwaitingAnswer { reader, key }) => {
                let head = reader.read(bytes, |line| line.starts_with("HTTP/1."));
                let head = head.map_err(|_| invalid("the server's answer is not HTTP"))?;
                let Some((head, taken)) = head else { return Ok(None) };
                self.protocol = check_answer(&head, key, protocols).map_err(invalid)?;
                self.handshake = None;
                Ok(Some(taken))
            }
            _ => Ok(Some(0)),
        }
    }

    /// Ends the connection with `response`, in place of a WebSocket.
    fn end_with(&mut self, response: &Response, method: &str, io: &mut TransportIo) {
        io.write(&response.to_bytes(method));
        io.end_input();
        self.handshake = Some(Box::new(Handshake::Answered));
    }

    // ANCHOR: receive_frames
    /// Takes `bytes`, which follow the first `whole` bytes of the read. Those have stayed in place.
    #[inline(never)]
    fn receive_frames(
        &mut self,
        bytes: &mut [u8],
        whole: usize,
        io: &mut TransportIo,
    ) -> io::Result<()> {
        let Options { role, max_message, .. } = *self.options;
        let mut fresh = Receiver::new(role);
        let receiver = self.receiver.as_deref_mut().unwrap_or(&mut fresh);
        let outcome = receiver.receive(bytes, max_message, |event| match event {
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
        match outcome {
            Ok(None) => {}
            Ok(Some(close)) => {
                self.closing.get_or_insert_default().theirs = Some(close);
                io.end_input();
            }
            Err(violation) => {
                self.choose_close(Close::new(violation.code, violation.rule));
                return Err(invalid(violation.to_string()));
            }
        }
        Ok(())
    }
    // ANCHOR_END: receive_frames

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
            _ => Close::new(close::NORMAL, ""),
        })
    }
}

impl Transport for WebSocketTransport {
    fn start(&mut self, io: &mut TransportIo) {
        if self.options.role == Role::Client {
            let (request, key) = self.options.request.write(&self.options.protocols);
            io.write(request.as_bytes());
            let reader = HeadReader::default();
            self.handshake = Some(Box::new(Handshake::AwaitingAnswer { reader, key }));
        }
    }

    fn receive(&mut self, mut bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        if bytes.is_empty() && self.receiver.is_some() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if self.handshake.is_some() {
            let Some(taken) = self.shake_hands(bytes, io)? else { return Ok(()) };
            // Frames may follow in the same read, and what is delivered in place must start it.
            let left = bytes.len() - taken;
            bytes.copy_within(taken.., 0);
            bytes = &mut bytes[..left];
        }
        let mut whole = 0;
        if self.receiver.is_none() && self.options.role == Role::Server {
            whole = take_whole_messages(bytes, self.options.max_message);
            io.deliver_in_place(whole);
        }
        if whole == bytes.len() {
            Ok(())
        } else {
            self.receive_frames(&mut bytes[whole..], whole, io)
        }
    }

    fn close(&mut self, reason: CloseReason, io: &mut TransportIo) {
        if self.is_established() {
            let payload = self.our_close(reason).to_payload();
            self.options.role.write_frame(Opcode::Close, &payload, |bytes| io.write(bytes));
        } else if let Some(Handshake::AwaitingRequest(reader)) = self.handshake.as_deref()
            // A browser opens spare connections, on which it has asked nothing.
            && reader.buffered() > 0
        {
            io.write(&Response::text(408, "The request was not finished.").to_bytes("GET"));
        }
    }

    fn is_established(&self) -> bool {
        matches!(self.handshake.as_deref(), None | Some(Handshake::Accepted(_)))
    }

    fn opened(&mut self) {
        self.handshake = None;
    }

    /// The codec frames the output, so that a broadcast is framed once.
    fn changes_output(&self) -> bool {
        false
    }

    fn buffered(&self) -> usize {
        match self.handshake.as_deref() {
            Some(Handshake::AwaitingRequest(reader)) => reader.buffered(),
            Some(Handshake::AwaitingAnswer { reader, .. }) => reader.buffered(),
            _ => self.receiver.as_ref().map_or(0, |receiver| receiver.buffered()),
        }
    }
}

fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why.into())
}
