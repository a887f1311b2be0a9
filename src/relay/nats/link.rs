//! One connection to the broker, from the end of its handshake to its close (chapter 24).
//!
//! Invariant: a link is alive while bytes come from the broker, or the broker takes bytes that had to
//! wait. What we write proves nothing by itself, since our own kernel takes that at first.

use std::mem;
use std::ops::ControlFlow;
use std::time::Duration;

use super::handshake::Handshake;
use super::outbox::Batch;
use super::protocol::{Info, Operation};
use super::shared::{INBOX, Shared, Subscriber};
use crate::net::{CloseReason, Handler, Session};
use crate::queue::Sender;
use crate::sync::Arc;

/// Silence is counted in ticks, so that a stall of this process counts as one tick.
const TICK: Duration = Duration::from_millis(250);
/// A link is pinged after 1 s of silence, and closed after 4 s.
const PING_AFTER: u32 = 4;
const CLOSE_AFTER: u32 = 16;
/// How many different denials are remembered, and so logged only once.
const MOST_DENIALS: usize = 1024;

pub(super) enum LinkEvent {
    Up,
    /// With the cause.
    Down(String),
}

pub(super) struct Link {
    shared: Arc<Shared>,
    events: Sender<LinkEvent>,
    /// The batch that the socket has yet to take. It is kept for its permits.
    writing: Batch,
    /// The session's backlog at the last tick.
    backlog: usize,
    silent_ticks: u32,
    /// Why this end has closed it.
    cause: Option<&'static str>,
}

impl Link {
    pub fn new(shared: Arc<Shared>, events: Sender<LinkEvent>) -> Self {
        Self { shared, events, writing: Batch::default(), backlog: 0, silent_ticks: 0, cause: None }
    }

    /// Sends all that has gathered in the outbox since the last batch.
    fn flush(&mut self, session: &mut Session) {
        let batch = self.shared.outbox.lock().unwrap().take();
        self.writing = batch;
        if !self.writing.bytes.is_empty() {
            session.send(mem::take(&mut self.writing.bytes));
            session.request_drain();
        }
    }

    fn tick(&mut self, session: &mut Session) {
        let has_heard =
            session.transport_mut().is_some_and(|it: &mut Handshake| mem::take(&mut it.has_heard));
        let has_moved = session.backlog() < mem::replace(&mut self.backlog, session.backlog());
        self.silent_ticks = if has_heard || has_moved { 0 } else { self.silent_ticks + 1 };
        match self.silent_ticks {
            PING_AFTER => self.shared.with_outbox(|outbox| outbox.ask_for_life()),
            CLOSE_AFTER => self.give_up(session, "it does not answer"),
            _ => {}
        }
    }

    fn give_up(&mut self, session: &mut Session, cause: &'static str) {
        self.cause = Some(cause);
        session.abort();
    }

    fn note(&self, info: Info) {
        self.shared.outbox.lock().unwrap().set_max_payload(info.max_payload);
        if !info.connect_urls.is_empty() {
            *self.shared.announced.lock().unwrap() = info.connect_urls;
        }
    }

    fn deliver(&self, id: u64, subject: &str, payload: &[u8]) {
        // Messages that were on their way still come after an UNSUB.
        let subscriber = self.shared.subscribers.lock().unwrap().by_id.get(&id).cloned();
        if let Some(subscriber) = subscriber {
            self.shared.panics.catch(|| (subscriber.on_message)(subject, payload));
        }
    }

    /// Drops the subscriber that awaits the reply, which tells whoever has asked.
    fn end_request(&self, id: u64, subject: &str) {
        let mut subscribers = self.shared.subscribers.lock().unwrap();
        let is_request = |it: &Arc<Subscriber>| it.subject == subject && subject.starts_with(INBOX);
        if subscribers.by_id.get(&id).is_some_and(is_request) {
            let _request = subscribers.by_id.remove(&id);
            drop(subscribers);
        }
    }

    /// The broker drops what it forbids, and keeps the link. After any other error it closes it.
    fn on_error(&self, text: String) {
        if text.to_lowercase().contains("permissions violation") {
            self.shared.denied.increment();
            let mut denials = self.shared.denials.lock().unwrap();
            if denials.contains(&text) {
                return;
            }
            if denials.len() == MOST_DENIALS {
                denials.clear();
            }
            denials.push(text.clone());
        }
        self.shared.logger.error(format_args!("NATS: {text}"));
    }
}

impl Handler for Link {
    fn on_open(&mut self, session: &mut Session) {
        let info = session.transport_mut().and_then(|shake: &mut Handshake| shake.info.take());
        self.note(info.expect("a handshake begins with an INFO"));
        let tick = |link: &mut Self, session: &mut Session, _| {
            link.tick(session);
            ControlFlow::Continue(())
        };
        session.repeat(TICK, tick).expect("the period is not zero");
        let subscribers = self.shared.subscribers.lock().unwrap();
        self.shared.with_outbox(|outbox| {
            outbox.link_up(session.handle());
            for (&id, subscriber) in &subscribers.by_id {
                outbox.subscribe(&subscriber.subject, id);
            }
        });
        let _ = self.events.send(LinkEvent::Up);
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        match Operation::parse(frame) {
            Some(Operation::Message { subject, id, payload }) => self.deliver(id, subject, payload),
            Some(Operation::NoResponder { subject, id }) => self.end_request(id, subject),
            Some(Operation::Ping) => session.send("PONG\r\n"),
            Some(Operation::Pong) => {
                let waiter = self.shared.outbox.lock().unwrap().on_pong();
                waiter.into_iter().for_each(|waiter| waiter.keep(()));
            }
            Some(Operation::Ok) => {}
            Some(Operation::Info(info)) => self.note(info),
            Some(Operation::Error(text)) => self.on_error(text),
            None => self.give_up(session, "it sent an operation that this client does not know"),
        }
    }

    fn on_drain(&mut self, session: &mut Session) {
        self.flush(session);
    }

    /// The broker has gone, so there is no sense in waiting for it to take the rest.
    fn on_input_end(&mut self, session: &mut Session) {
        self.give_up(session, "it ended the connection");
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        let mut rest = mem::take(&mut *self.shared.outbox.lock().unwrap());
        session.send(rest.take().bytes);
        let cause = match reason {
            CloseReason::Io(kind) => kind.to_string(),
            other => self.cause.map_or_else(|| other.to_string(), str::to_owned),
        };
        let _ = self.events.send(LinkEvent::Down(cause));
    }
}
