//! A room's end of one person's connection (chapter 22).

use std::net::IpAddr;
use std::time::Duration;

use strandline::net::{SessionHandle, SessionId};
use strandline::web::WebSession;

use super::chat_limit::ChatLimit;
use super::protocol::{OwnState, ServerMessage, Statistics};
use super::ship::Ship;
use super::snapshot::Snapshot;
use super::window::{SendWindow, Update};
use crate::servers::arena::request::printable;
use crate::servers::scores::name::Name;

/// The most characters in a line of chat. The rest is cut off.
const CHAT_LENGTH: usize = 200;

pub struct Connection {
    session: SessionHandle,
    /// Made up by the page's tab, so that it can take its name back after a reload.
    token: Option<String>,
    pub window: SendWindow,
    skipped: u32,
    address: IpAddr,
}

impl Connection {
    pub fn new(session: SessionHandle, address: IpAddr, token: Option<String>) -> Self {
        let token = token.filter(|token| !token.is_empty());
        Self { session, token, window: SendWindow::default(), skipped: 0, address }
    }

    pub fn id(&self) -> SessionId {
        self.session.id()
    }

    pub fn session(&self) -> &SessionHandle {
        &self.session
    }

    pub fn has_token_of(&self, other: &Self) -> bool {
        self.token.is_some() && self.token == other.token
    }

    /// If the session has gone, its handler tells the room so.
    pub fn send(&self, message: &ServerMessage) {
        let _ = self.session.send(message.encode());
    }

    pub fn close(&self, code: u16, reason: &'static str) {
        let _ = self.session.post(move |session| session.close_with(code, reason));
    }

    /// `delta` is the encoding of `snapshot` from the one before, and `ship` is this person's.
    pub fn send_snapshot(&mut self, snapshot: &Snapshot, delta: &[u8], ship: &Ship) {
        let changes = match self.window.next(snapshot.tick) {
            Update::Delta => delta,
            Update::Full => &snapshot.encode(None),
            Update::Skip => return self.skipped = self.skipped.saturating_add(1),
        };
        let own = OwnState {
            applied: ship.inputs.applied(),
            waiting: ship.inputs.waiting() as u8,
            velocity: ship.body.velocity,
            reload: ship.body.reload,
            recharge: ship.body.recharge,
        };
        self.send(&ServerMessage::Snapshot { own, changes });
    }

    pub fn pong(&self, stamp: u32, tick_time: Duration) {
        let statistics = Statistics {
            tick_time: tick_time.as_micros() as u32,
            backlog: self.session.backlog() as u32,
            in_flight: self.window.in_flight() as u8,
            skipped: self.skipped,
        };
        self.send(&ServerMessage::Pong { stamp, statistics });
    }

    /// `text` as others may be shown it. `None` if it is blank, or if this person is talking too
    /// fast, which they are told.
    pub fn admit_chat(&self, limit: &ChatLimit, name: &Name, text: &str) -> Option<String> {
        let text: String = text.trim().chars().take(CHAT_LENGTH).collect();
        if text.is_empty() {
            return None;
        }
        if !limit.admits(self.address, name) {
            self.send(&ServerMessage::Notice { text: "That was not sent: wait a second." });
            return None;
        }
        Some(printable(&text))
    }
}
