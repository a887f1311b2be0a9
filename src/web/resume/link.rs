//! A resumable session's ledger, tokens and timers (chapter 22).
//!
//! Invariant: the server takes the token that the client last came with until the client has shown that
//! it has the next. So a drop during a resumption does not lock the client out.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use super::control::{Control, Token};
use super::ledger::Ledger;
use crate::io::Timer;
use crate::net::{Absence, CloseReason, Reply, SessionHandle, TransportIo};
use crate::sync::{Arc, Mutex};
use crate::web::close::Violation;
use crate::web::record::first_record;
use crate::web::role::Role;

/// A server's resumable sessions.
pub type Tokens = Mutex<BTreeMap<Token, SessionHandle>>;

/// Every idle session pays for these fields, so what it does not need is boxed.
pub struct Link {
    pub session: SessionHandle,
    /// There on a server.
    tokens: Option<Arc<Tokens>>,
    pub token: Token,
    previous: Option<Box<Token>>,
    /// In milliseconds.
    pub grace: u32,
    pub ledger: Ledger,
    /// The start of a message. It may never be finished, so the session is not given it yet.
    pub records: Vec<u8>,
    /// Ends the session. It runs while the peer is away.
    deadline: Option<Box<(Timer, Option<Absence>)>>,
    /// Keeps a closing session's last words back until the peer has confirmed all the others.
    pub place: Option<Box<Reply>>,
    /// The connection is new, and the peer has yet to be told our count.
    owes_greeting: bool,
    /// The end of this connection is the end of the session.
    pub is_final: bool,
    pub has_sent_close: bool,
    /// The session has been told to end, and why.
    pub is_cut_off: bool,
}

impl Link {
    /// For a session that `token` has been agreed for. A server goes on to its next at once.
    pub fn new(
        session: SessionHandle,
        tokens: Option<Arc<Tokens>>,
        token: Token,
        grace: Duration,
    ) -> Box<Self> {
        let (previous, ledger, records, deadline, place, is_final) = Default::default();
        let mut link = Box::new(Self {
            session,
            tokens,
            token,
            previous,
            grace: grace.as_millis().try_into().unwrap_or(u32::MAX),
            ledger,
            records,
            deadline,
            place,
            owes_greeting: true,
            is_final,
            has_sent_close: false,
            is_cut_off: false,
        });
        link.rotate(token);
        link
    }

    fn role(&self) -> Role {
        if self.tokens.is_some() { Role::Server } else { Role::Client }
    }

    pub fn is_away(&self) -> bool {
        self.deadline.is_some()
    }

    /// The connection has dropped, and the grace period begins.
    pub fn leave(&mut self) {
        let (session, grace) = (self.session.clone(), Duration::from_millis(self.grace.into()));
        let lose = move || session.cut_off(CloseReason::Lost);
        let timer = self.session.context().post_after(grace, lose);
        self.deadline = Some(Box::new((timer, self.session.expect_return())));
        self.session.tell_presence(true);
    }

    /// Whether a new connection that has brought `token` may take the place of the present one.
    pub fn admits(&self, token: Token) -> bool {
        let is_known = token == self.token || Some(&token) == self.previous.as_deref();
        !self.is_final && (is_known || self.role() == Role::Client)
    }

    /// It has, and the peer has received `count` messages.
    pub fn come_back(&mut self, token: Token, count: u64) {
        match self.deadline.take() {
            Some(deadline) => _ = deadline.0.cancel(),
            None => self.session.tell_presence(true),
        }
        if self.ledger.confirm(count).is_err() {
            return self.end(CloseReason::Lost);
        }
        self.rotate(token);
        self.owes_greeting = true;
        self.session.tell_presence(false);
    }

    fn rotate(&mut self, brought: Token) {
        match self.tokens.clone() {
            None => self.token = brought,
            Some(tokens) if brought == self.token => {
                self.retire_previous();
                (self.previous, self.token) = (Some(Box::new(brought)), Token::new());
                tokens.lock().unwrap().insert(self.token, self.session.clone());
            }
            Some(_) => {}
        }
    }

    fn retire_previous(&mut self) {
        if let (Some(tokens), Some(previous)) = (&self.tokens, self.previous.take()) {
            tokens.lock().unwrap().remove(&*previous);
        }
    }

    pub fn end(&mut self, reason: CloseReason) {
        self.is_final = true;
        if !mem::replace(&mut self.is_cut_off, true) {
            self.session.cut_off(reason);
        }
    }

    /// On a new connection, tells the peer our count, and sends again what it has not had.
    pub fn greet(&mut self, wire: &mut Vec<u8>) {
        if !mem::take(&mut self.owes_greeting) {
            return;
        }
        let (role, grace) = (self.role(), Duration::from_millis(self.grace.into()));
        match role {
            Role::Server => {
                Control::Welcome(self.token, self.ledger.received, grace).write(role, wire)
            }
            Role::Client => self.ledger.acknowledge(role, wire),
        }
        self.ledger.replay(role, wire);
    }

    pub fn send(&mut self, bytes: &[u8], newest: Option<fn(&[u8]) -> bool>, wire: &mut Vec<u8>) {
        self.greet(wire);
        self.ledger.send(bytes, (self.role(), self.is_away()), newest, wire);
        // It holds the session's backlog, and also what the two kernels hold.
        if self.ledger.unconfirmed().len() / 2 > self.session.high_watermark() {
            self.end(CloseReason::SlowConsumer);
        }
    }

    /// Passes up the application's messages among the whole ones in `records`.
    pub fn deliver(&mut self, io: &mut TransportIo) -> Result<(), Violation> {
        let (mut records, mut used) = (mem::take(&mut self.records), 0);
        // A client that is away has told the server its count, or is about to.
        if self.is_away() && self.role() == Role::Client {
            return Ok(());
        }
        while let Some((typed, size)) = first_record(&records[used..]) {
            self.retire_previous();
            if self.ledger.receive(typed, self.role(), io.output())? {
                io.deliver(&records[used..][..size]);
            }
            io.keep_alive();
            used += size;
        }
        self.records = if used == 0 { records } else { records.split_off(used) };
        Ok(())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.deadline.take().inspect(|deadline| _ = deadline.0.cancel());
        self.retire_previous();
        self.tokens.as_ref().inspect(|tokens| _ = tokens.lock().unwrap().remove(&self.token));
    }
}
