//! What waits to be sent to the broker (chapter 24).
//!
//! Invariant: it is empty while no link is up. Otherwise, if it holds anything, the link will flush it.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::mem;

use crate::io::{Answer, Permit, Promise};
use crate::net::SessionHandle;

const MOST_QUEUED: usize = 16 << 20;
/// A broker with a slow subscriber holds a publisher back for up to 100 ms a message, and reads no
/// further meanwhile. With a ping after this many messages, or bytes, its answers keep coming.
const MESSAGES_PER_PING: usize = 16;
const BYTES_PER_PING: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    link: Option<SessionHandle>,
    max_payload: usize,
    batch: Batch,
    /// The link has been asked to flush, or will do so when its last batch has been written.
    is_flush_due: bool,
    messages_since_ping: usize,
    bytes_since_ping: usize,
    /// One for each ping that has not been answered, with whoever waits for that.
    pings: VecDeque<Option<Promise<()>>>,
}

/// Operations as they go on the wire.
#[derive(Default)]
pub(super) struct Batch {
    pub bytes: Vec<u8>,
    /// They charge the bytes to the sessions that caused them, which pauses one that is far ahead.
    permits: Vec<Permit>,
}

impl Outbox {
    pub(super) fn link_up(&mut self, link: SessionHandle) {
        self.link = Some(link);
    }

    pub(super) fn is_linked(&self) -> bool {
        self.link.is_some()
    }

    pub(super) fn set_max_payload(&mut self, bytes: usize) {
        self.max_payload = bytes;
    }

    /// The longest payload that the broker takes. While no link is up, there is no limit to respect.
    pub fn max_payload(&self) -> usize {
        if self.is_linked() { self.max_payload } else { usize::MAX }
    }

    /// Whether messages may be published now.
    pub fn check_ready(&self) -> io::Result<()> {
        if !self.is_linked() {
            return Err(io::Error::new(ErrorKind::NotConnected, "the link to NATS is down"));
        }
        if self.batch.bytes.len() >= MOST_QUEUED && Permit::answers_to().is_none() {
            return Err(io::Error::new(ErrorKind::WouldBlock, "16 MiB are waiting for NATS"));
        }
        Ok(())
    }

    /// Adds one message, whose payload is `pieces` joined. `reply_to` may be empty.
    pub fn publish(&mut self, subject: &str, reply_to: &str, pieces: &[&[u8]]) {
        let Batch { bytes, permits } = &mut self.batch;
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let gap = if reply_to.is_empty() { "" } else { " " };
        let _ = write!(bytes, "PUB {subject}{gap}{reply_to} {len}\r\n");
        pieces.iter().for_each(|piece| bytes.extend_from_slice(piece));
        bytes.extend_from_slice(b"\r\n");
        permits.extend(Some(Permit::issue_exactly(len)).filter(Permit::is_charged));
        self.messages_since_ping += 1;
        self.bytes_since_ping += len;
        if self.messages_since_ping >= MESSAGES_PER_PING || self.bytes_since_ping >= BYTES_PER_PING
        {
            self.ping(None);
        }
    }

    /// Says when the broker has dealt with all that has been added so far, or that the link is down.
    pub fn round_trip(&mut self) -> Answer<()> {
        let (promise, answer) = Promise::new();
        self.ping(Some(promise));
        answer
    }

    /// Asks for a sign of life, unless one is owed already.
    pub(super) fn ask_for_life(&mut self) {
        if self.pings.is_empty() {
            self.ping(None);
        }
    }

    pub(super) fn on_pong(&mut self) -> Option<Promise<()>> {
        self.pings.pop_front().flatten()
    }

    fn ping(&mut self, waiter: Option<Promise<()>>) {
        if self.is_linked() {
            self.batch.bytes.extend_from_slice(b"PING\r\n");
            self.pings.push_back(waiter);
            (self.messages_since_ping, self.bytes_since_ping) = (0, 0);
        }
    }

    pub(super) fn subscribe(&mut self, subject: &str, id: u64) {
        if self.is_linked() {
            let _ = write!(self.batch.bytes, "SUB {subject} {id}\r\n");
        }
    }

    pub(super) fn unsubscribe(&mut self, id: u64) {
        if self.is_linked() {
            let _ = write!(self.batch.bytes, "UNSUB {id}\r\n");
        }
    }

    /// The link, if the caller must ask it to flush.
    pub(super) fn claim_flush(&mut self) -> Option<SessionHandle> {
        let is_needed = !self.batch.bytes.is_empty() && !mem::replace(&mut self.is_flush_due, true);
        if is_needed { self.link.clone() } else { None }
    }

    /// Takes all that waits. If that is anything, the link must come again when it has been written.
    pub(super) fn take(&mut self) -> Batch {
        self.is_flush_due = !self.batch.bytes.is_empty();
        mem::take(&mut self.batch)
    }
}
