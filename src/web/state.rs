//! What one WebSocket connection keeps (chapter 21). The files that follow give it its methods.

use std::time::Duration;

use super::close::Close;
use super::exchange::Exchange;
use super::handshake::{Agreed, ClientRequest, ServerRules};
use super::receiver::Receiver;
use super::resume::control::{self, Token};
use super::resume::link::{Link, Tokens};
use super::role::Role;
use crate::http::{HeadReader, Request};
use crate::net::SessionHandle;
use crate::sync::Arc;

/// What all the sessions of one [`WebSocket`](super::WebSocket) share.
#[derive(Clone)]
pub struct Options {
    pub role: Role,
    pub max_message: u32,
    pub protocols: Vec<String>,
    pub rules: ServerRules,
    pub request: ClientRequest,
    /// There if sessions can be resumed.
    pub grace: Option<Duration>,
    pub is_newest_only: Option<fn(&[u8]) -> bool>,
    pub tokens: Arc<Tokens>,
}

impl Options {
    /// The subprotocols to offer or to choose from. Those that resume come first.
    pub fn all_protocols(&self) -> Vec<String> {
        let joined = self.protocols.iter().map(|own| format!("{}+{own}", control::PROTOCOL));
        let resuming =
            joined.chain([control::PROTOCOL.to_owned()]).filter(|_| self.grace.is_some());
        resuming.chain(self.protocols.iter().cloned()).collect()
    }
}

/// Every idle session pays for these fields, so what it does not need is boxed.
pub struct WebSocketTransport {
    pub(super) options: Arc<Options>,
    pub(super) handshake: Option<Box<Handshake>>,
    /// Kept until the handler's `on_open` has seen it, or for as long as a task has it.
    pub(super) request: Option<Request>,
    /// Which of the application's own subprotocols it speaks.
    pub(super) protocol: Agreed,
    /// There only while a read has ended in the middle of a frame or of a message.
    pub(super) receiver: Option<Box<Receiver>>,
    pub(super) closing: Option<Box<Closing>>,
    pub(super) link: Option<Box<Link>>,
}

pub enum Handshake {
    Serving(Exchange),
    AwaitingAnswer {
        reader: HeadReader,
        key: String,
        ticket: Option<Ticket>,
    },
    /// It is a WebSocket, and the peer's first message will say which session it is for.
    Greeting {
        records: Vec<u8>,
        ticket: Option<Ticket>,
    },
    /// It is on its way to that session, or has been refused.
    Leaving {
        records: Vec<u8>,
    },
}

/// What a client comes back with: its session, the token, and how many messages it has received.
pub type Ticket = (SessionHandle, Token, u64);

/// The two close frames.
#[derive(Default)]
pub struct Closing {
    pub ours: Option<Close>,
    pub theirs: Option<Close>,
}

impl WebSocketTransport {
    pub fn new(options: Arc<Options>) -> Self {
        let (reader, key, ticket) = Default::default();
        let handshake = Some(Box::new(match options.role {
            Role::Server => Handshake::Serving(Exchange::default()),
            Role::Client => Handshake::AwaitingAnswer { reader, key, ticket },
        }));
        let (request, protocol, receiver, closing, link) = Default::default();
        Self { options, handshake, request, protocol, receiver, closing, link }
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
}
