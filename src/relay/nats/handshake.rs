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
        let connect = format!("CONNECT {{{client},{options}{credentials}}}\r\nPING\r\n");
        Self { connect, unread: Vec::new(), info: None, is_done: false }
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
                let is_denied = text.to_lowercase().contains("authorization violation");
                let kind = if is_denied { ErrorKind::PermissionDenied } else { ErrorKind::Other };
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

fn not_nats() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "what listens there does not speak NATS")
}
