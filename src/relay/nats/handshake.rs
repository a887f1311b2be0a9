//! How a link begins: INFO from the server, CONNECT and PING from us, and its PONG (chapter 24).
//!
//! The server answers a good CONNECT with nothing, so the PONG is what shows that it was accepted.

use std::io::{self, ErrorKind};
use std::mem;

use super::options::Credentials;
use super::protocol::{Info, NatsCodec, Operation};
use crate::json::quoted;
use crate::net::{Codec, Decoded, Transport, TransportIo};

pub(super) struct Handshake {
    /// What to answer the INFO with. It holds the secrets, and is emptied when it is sent.
    connect: String,
    unread: Vec<u8>,
    pub info: Option<Info>,
    is_done: bool,
    /// Bytes have come since the link last looked, if only half a message.
    pub has_heard: bool,
}

impl Handshake {
    pub fn new(credentials: &Credentials, echo: bool) -> Self {
        let credentials = match credentials {
            Credentials::None => String::new(),
            Credentials::Token(token) => format!(r#","auth_token":{}"#, quoted(token)),
            Credentials::User { name, password } => {
                format!(r#","user":{},"pass":{}"#, quoted(name), quoted(password))
            }
        };
        let client = concat!(r#""name":"strandline","version":""#, env!("CARGO_PKG_VERSION"), '"');
        // Protocol 1 asks for a new INFO whenever the cluster changes.
        let options = format!(r#""lang":"rust","verbose":false,"protocol":1,"echo":{echo}"#);
        let options = options + r#","headers":true,"no_responders":true"#;
        let connect = format!("CONNECT {{{client},{options}{credentials}}}\r\nPING\r\n");
        Self { connect, unread: Vec::new(), info: None, is_done: false, has_heard: false }
    }

    fn take(&mut self, operation: Option<Operation>, io: &mut TransportIo) -> io::Result<()> {
        match operation {
            Some(Operation::Info(info)) if info.tls_required => {
                let cause = "it demands TLS, which this client does not speak";
                return Err(io::Error::new(ErrorKind::Unsupported, cause));
            }
            Some(Operation::Info(info)) => {
                io.write(mem::take(&mut self.connect).as_bytes());
                self.info = Some(info);
            }
            Some(Operation::Error(text)) => {
                let kind = match text.to_lowercase() {
                    text if text.contains("authorization violation") => ErrorKind::PermissionDenied,
                    // The port is for routes, gateways or leaf nodes.
                    text if text.contains("attempted to connect to") => ErrorKind::InvalidData,
                    _ => ErrorKind::Other,
                };
                return Err(io::Error::new(kind, format!("it answered {text}")));
            }
            Some(Operation::Ping) => io.write(b"PONG\r\n"),
            Some(Operation::Pong) if self.info.is_some() => self.is_done = true,
            Some(Operation::Ok) if self.info.is_some() => {}
            _ => return Err(not_nats()),
        }
        Ok(())
    }
}

impl Transport for Handshake {
    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        self.has_heard = true;
        if self.is_done {
            io.deliver(bytes);
            return Ok(());
        }
        let mut unread = mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        while !self.is_done && !unread.is_empty() {
            let consumed = match NatsCodec.decode(&unread) {
                Decoded::Frame { consumed, .. } => consumed,
                Decoded::Incomplete => break,
                _ => return Err(not_nats()),
            };
            self.take(Operation::parse(&unread[..consumed]), io)?;
            unread.drain(..consumed);
        }
        if self.is_done {
            io.deliver(&unread);
        } else {
            self.unread = unread;
        }
        Ok(())
    }

    fn is_established(&self) -> bool {
        self.is_done
    }

    fn changes_output(&self) -> bool {
        false
    }

    fn buffered(&self) -> usize {
        self.unread.capacity()
    }
}

/// Finds out what listens on a port that has said nothing. A broker speaks first, but a web server,
/// such as the broker's own for monitoring, answers only a line that it cannot understand.
pub(super) struct Probe;

impl Transport for Probe {
    fn start(&mut self, io: &mut TransportIo) {
        io.write(b"PING\r\n\r\n");
    }

    fn receive(&mut self, bytes: &mut [u8], _io: &mut TransportIo) -> io::Result<()> {
        Err(if bytes.starts_with(b"I") { ErrorKind::TimedOut.into() } else { not_nats() })
    }

    fn is_established(&self) -> bool {
        false
    }
}

fn not_nats() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "what listens there does not speak NATS")
}
