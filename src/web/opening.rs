//! A connection up to the moment at which it is a WebSocket (chapter 21).

use std::io::{self, ErrorKind};

use super::handshake::{Agreed, check_answer, choose_protocol};
use super::resume::control::{Control, Token};
use super::role::Role;
use super::state::{Handshake, Ticket, WebSocketTransport};
use crate::net::TransportIo;

impl WebSocketTransport {
    /// Answers what a client has asked. If that makes a WebSocket, returns the bytes that followed.
    pub(super) fn serve(&mut self, io: &mut TransportIo) -> Option<Vec<u8>> {
        let Some(Handshake::Serving(exchange)) = self.handshake.as_deref_mut() else { return None };
        let (rules, is_on_loopback) = (&self.options.rules, io.session().is_on_loopback());
        let protocols = || self.options.all_protocols();
        let (request, rest) = exchange.proceed(io, &rules.routes, |request, context| {
            rules.answer(request, protocols, is_on_loopback, context)
        })?;
        self.agree(choose_protocol(&request, &protocols()), None);
        self.request = Some(request);
        Some(rest)
    }

    /// Takes a server's answer from the start of `bytes`. If it is whole, returns how long it was.
    pub(super) fn read_answer(
        &mut self,
        bytes: &[u8],
        io: &mut TransportIo,
    ) -> io::Result<Option<usize>> {
        let invalid = |why: &str| io::Error::new(ErrorKind::InvalidData, why);
        let Some(Handshake::AwaitingAnswer { reader, key, ticket }) = self.handshake.as_deref_mut()
        else {
            return Ok(Some(0));
        };
        let mut taken = 0;
        let head = loop {
            let head = reader.read(&bytes[taken..], |line| line.starts_with(b"HTTP/1."));
            let head = head.map_err(|_| invalid("the server's answer is not HTTP"))?;
            let Some((head, len)) = head else { return Ok(None) };
            taken += len;
            // Any other status from 100 to 199 only says that the answer is still to come.
            if head.word(1) == "101" || !head.word(1).starts_with('1') {
                break head;
            }
        };
        let agreed = check_answer(&head, key, &self.options.all_protocols());
        let ticket = ticket.take();
        let greeting = ticket.as_ref().map(|&(_, token, count)| Control::Resume(token, count));
        if self.agree(agreed.map_err(|why| invalid(&why))?, ticket) {
            greeting
                .unwrap_or_else(|| Control::Start(Token::new()))
                .write(Role::Client, io.output());
        } else if greeting.is_some() {
            self.handshake = Some(Box::new(Handshake::Leaving { records: Vec::new() }));
            return Err(invalid("the server no longer resumes sessions"));
        }
        Ok(Some(taken))
    }

    /// Notes which of all the subprotocols was `chosen`. Returns whether it is one that resumes.
    fn agree(&mut self, chosen: Agreed, ticket: Option<Ticket>) -> bool {
        let own = self.options.protocols.len() as u8;
        let resuming = if self.options.grace.is_some() { own + 1 } else { 0 };
        let resumes = chosen.is_some_and(|index| index < resuming);
        let index = chosen.map(|index| if resumes { index } else { index - resuming });
        self.protocol = index.filter(|&index| index < own);
        self.handshake =
            resumes.then(|| Box::new(Handshake::Greeting { records: Vec::new(), ticket }));
        resumes
    }
}
