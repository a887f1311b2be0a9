//! A resumable WebSocket's greeting, its drop, and its return on another connection (chapter 22).

use std::io;
use std::time::Duration;

use super::close::{self, Close, Violation};
use super::record::first_record;
use super::resume::control::{Control, REFUSED, Token};
use super::resume::link::Link;
use super::role::Role;
use super::state::{Handshake, Ticket, WebSocketTransport};
use crate::net::{CloseReason, Line, Moment, Session, SessionHandle, TransportIo};

/// How long a message waits before its sender asks for it to be confirmed.
const ASK_AFTER: Duration = Duration::from_millis(250);
/// A client waits up to this long before it first comes back, and twice as long each time, four times.
const FIRST_RETRY: Duration = Duration::from_millis(250);

impl WebSocketTransport {
    /// Tells the peer which rule it has broken, and makes that the input's error.
    pub(super) fn violated(&mut self, violation: Violation) -> io::Error {
        self.choose_close(Close::new(violation.code, violation.rule));
        self.link.iter_mut().for_each(|link| (link.is_final, link.place) = (true, None));
        io::Error::new(io::ErrorKind::InvalidData, violation.to_string())
    }

    /// Acts on the peer's first message, if it is among `records`.
    pub(super) fn greet(
        &mut self,
        mut records: Vec<u8>,
        ticket: Option<Ticket>,
        io: &mut TransportIo,
    ) -> io::Result<()> {
        let Some((typed, size)) = first_record(&records) else {
            let refusal = self.peer_close().map(|close| (close.code(), close.reason().to_owned()));
            if let (Some((REFUSED, _)), Some((session, ..))) = (&refusal, &ticket) {
                session.cut_off(CloseReason::Lost);
            }
            self.handshake = Some(Box::new(Handshake::Greeting { records, ticket }));
            return refusal
                .map_or(Ok(()), |why| Err(io::Error::other(format!("refused: {why:?}"))));
        };
        let (first, own) = (Control::parse(typed), io.session());
        records.drain(..size);
        let tokens = self.options.tokens.clone();
        let found = match (self.options.role, first, ticket) {
            (Role::Server, Some(Control::Start(token)), _) => {
                let session = tokens.lock().unwrap().entry(token).or_insert(own.clone()).clone();
                if session == *own {
                    let grace = self.options.grace.unwrap_or_default();
                    return self.open(Link::new(session, Some(tokens), token, grace), records, io);
                }
                Some((session, token, 0))
            }
            (Role::Server, Some(Control::Resume(token, count)), _) => {
                tokens.lock().unwrap().get(&token).map(|session| (session.clone(), token, count))
            }
            (Role::Client, Some(Control::Welcome(token, _, grace)), None) => {
                return self.open(Link::new(own.clone(), None, token, grace), records, io);
            }
            (Role::Client, Some(Control::Welcome(token, count, _)), Some((session, ..))) => {
                Some((session, token, count))
            }
            _ => {
                self.choose_close(Close::new(close::PROTOCOL_ERROR, "the greeting is missing"));
                None
            }
        };
        self.handshake = Some(Box::new(Handshake::Leaving { records }));
        let Some((session, token, count)) = found else {
            self.choose_close(Close::new(REFUSED, "the session has ended, or the token is stale"));
            io.end_input();
            return Ok(());
        };
        own.hand_over(move |line| session.run(move |session| resume(session, line, token, count)));
        Ok(())
    }

    fn open(
        &mut self,
        mut link: Box<Link>,
        records: Vec<u8>,
        io: &mut TransportIo,
    ) -> io::Result<()> {
        link.greet(io.output());
        link.records = records;
        self.link = Some(link);
        self.deliver_messages(io)
    }

    /// Passes up what has come for the application, and lets a closing session go if it may.
    pub(super) fn deliver_messages(&mut self, io: &mut TransportIo) -> io::Result<()> {
        let Some(link) = &mut self.link else { return Ok(()) };
        let outcome = link.deliver(io);
        link.is_final |=
            outcome.is_err() || self.closing.as_ref().is_some_and(|c| c.theirs.is_some());
        if link.is_final {
            link.place = None;
        } else if link.place.is_some() && link.ledger.unconfirmed().is_empty() {
            link.session.run(stop_lingering);
        }
        outcome.map_err(|violation| self.violated(violation))
    }

    pub(super) fn send_and_keep(&mut self, bytes: &[u8], io: &mut TransportIo) {
        let Some(link) = &mut self.link else { return io.write(bytes) };
        link.send(bytes, self.options.is_newest_only, io.output());
        let is_waiting = !link.ledger.unconfirmed().is_empty() || link.place.is_some();
        if is_waiting && !link.is_away() && !std::mem::replace(&mut link.ledger.will_ask, true) {
            run_after(&link.session, ASK_AFTER, ask);
        }
    }

    pub(super) fn goes_on_after(&mut self, moment: Moment) -> bool {
        let has_heard_close = self.peer_close().is_some();
        let Some(link) = &mut self.link else {
            return moment == Moment::Never && self.options.grace.is_some();
        };
        match moment {
            // Only the peer's close frame shows that its messages have all come.
            Moment::Drop if link.is_cut_off || link.has_sent_close && !has_heard_close => {
                link.end(CloseReason::Lost);
                return true;
            }
            _ if link.is_final => {}
            Moment::Drop if !link.is_away() => {
                link.leave();
                if self.options.role == Role::Client {
                    dial_later(&link.session, 0);
                }
            }
            Moment::Close => link.session.run(linger),
            // The listener has closed, so nobody can come back.
            Moment::Stop if link.is_away() => link.end(CloseReason::Stopped),
            Moment::Stop => (link.is_final, link.place) = (true, None),
            Moment::Drop | Moment::Never => {}
        }
        !link.is_final
    }
}

fn link_of<'a>(session: &'a mut Session) -> Option<&'a mut Link> {
    session.transport_mut::<WebSocketTransport>()?.link.as_deref_mut()
}

fn run_after(
    session: &SessionHandle,
    delay: Duration,
    job: impl FnOnce(&mut Session) + Send + 'static,
) {
    let handle = session.clone();
    session.context().post_after(delay, move || handle.run(job));
}

/// Moves the session's link to the transport of `line`, and goes on over that.
fn resume(session: &mut Session, mut line: Line, token: Token, count: u64) {
    let (Some(old), Some(new)) =
        (session.transport_mut::<WebSocketTransport>(), line.transport::<WebSocketTransport>())
    else {
        return;
    };
    let Some(mut link) = old.link.take_if(|link| link.admits(token)) else { return };
    if let Some(Handshake::Leaving { records }) = new.handshake.take().map(|boxed| *boxed) {
        link.records = records;
    }
    link.come_back(token, count);
    (new.link, new.request) = (Some(link), old.request.take());
    if let Some(ours) = old.closing.take().and_then(|closing| closing.ours) {
        new.choose_close(ours);
    }
    session.take_line(line);
    // The greeting and the replay go out ahead of whatever is sent next.
    session.ping();
}

/// Asks the peer to confirm what it has not. The ledger turns a ping into that question.
fn ask(session: &mut Session) {
    let Some(link) = link_of(session) else { return };
    link.ledger.will_ask = false;
    if !link.ledger.unconfirmed().is_empty() || link.place.is_some() {
        session.ping();
    }
}

/// Keeps a closing session for as long as the peer may be missing something.
fn linger(session: &mut Session) {
    let place = Box::new(session.defer());
    if let Some(link) = link_of(session).filter(|link| !link.is_final) {
        link.place = Some(place);
        session.ping();
    }
}

/// A deferred reply that is still to come will have to be confirmed too.
fn stop_lingering(session: &mut Session) {
    let is_last_place = session.places() == 1;
    if let Some(link) = link_of(session).filter(|link| link.ledger.unconfirmed().is_empty()) {
        link.place.take_if(|_| is_last_place);
    }
}

/// The wait is partly random, so that the clients of one network do not all come back at once.
fn dial_later(session: &SessionHandle, failures: u32) {
    let longest = FIRST_RETRY * (1 << failures.min(4));
    let delay = longest / 2 + longest * u32::from(Token::new().0[15]) / 512;
    run_after(session, delay, move |session| {
        let Some(link) = link_of(session).filter(|link| link.is_away() && !link.is_final) else {
            return;
        };
        let (handle, own) =
            (link.session.clone(), (link.session.clone(), link.token, link.ledger.received));
        let prepare = |carrier: &mut Session| {
            let stage = carrier
                .transport_mut::<WebSocketTransport>()
                .and_then(|it| it.handshake.as_deref_mut());
            if let Some(Handshake::AwaitingAnswer { ticket, .. }) = stage {
                *ticket = Some(own);
            }
        };
        session.redial(prepare, move || dial_later(&handle, failures + 1));
    });
}
