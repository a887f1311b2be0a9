//! What one end has received, and what it must be able to send again (chapter 22).
//!
//! It works on the frames that the codec has encoded, so replies, handles and rooms all pass through
//! it without knowing. It touches no socket and no clock.

use std::borrow::Cow;
use std::mem;

use super::control::Control;
use crate::web::close::Violation;
use crate::web::frame::{Header, Opcode, apply_mask};
use crate::web::role::Role;

/// After this many bytes an end confirms without being asked.
const ACK_AFTER: u32 = 32 << 10;

#[derive(Default)]
pub struct Ledger {
    pub received: u64,
    /// The size of what has been received since the peer was last told.
    untold: u32,
    next: Next,
    /// How many of our messages the peer has confirmed.
    confirmed: u64,
    /// A timer is on its way to ask the peer for more.
    pub will_ask: bool,
    /// The frames from `start` to `end` are those that it has not. A frame's beginning may follow.
    kept: Vec<u8>,
    start: usize,
    end: usize,
}

/// What the last control message has said of the next message.
#[derive(Default, PartialEq)]
enum Next {
    #[default]
    Unknown,
    Data,
    Newest,
}

impl Ledger {
    /// Takes the codec's output, which may end anywhere, and appends what goes out to `wire`. For a
    /// message that `is_newest_only`, that is nothing if the peer `is_away`.
    pub fn send(
        &mut self,
        bytes: &[u8],
        (role, is_away): (Role, bool),
        is_newest_only: Option<fn(&[u8]) -> bool>,
        wire: &mut Vec<u8>,
    ) {
        self.kept.extend_from_slice(bytes);
        let mut at = self.end;
        while let Some(frame) = Frame::first_in(&self.kept[at..]) {
            let len = frame.bytes.len();
            if frame.header.opcode == Opcode::Ping {
                // A browser answers a ping by itself, which does not show that its page has heard.
                Control::Ask(self.received).write(role, wire);
            } else if !is_newest_only.is_some_and(|test| test(&frame.payload())) {
                frame.write(role, wire);
                self.kept.copy_within(at..at + len, self.end);
                self.end += len;
            } else if !is_away {
                Control::Newest.write(role, wire);
                wire.extend_from_slice(frame.bytes);
            }
            at += len;
        }
        self.kept.drain(self.end..at);
        self.tidy();
    }

    /// Takes a message from the peer, with its opcode in front. Returns whether it is the application's.
    pub fn receive(
        &mut self,
        typed: &[u8],
        role: Role,
        wire: &mut Vec<u8>,
    ) -> Result<bool, Violation> {
        let next = mem::take(&mut self.next);
        if next != Next::Unknown || !Control::is_claimed_by(typed) {
            self.received += u64::from(next != Next::Newest);
            self.untold = self.untold.saturating_add(typed.len() as u32);
            if self.untold >= ACK_AFTER {
                self.acknowledge(role, wire);
            }
            return Ok(true);
        }
        match Control::parse(typed) {
            Some(Control::Ack(count)) => self.confirm(count)?,
            Some(Control::Ask(count)) => {
                self.confirm(count)?;
                self.acknowledge(role, wire);
            }
            Some(Control::Data) => self.next = Next::Data,
            Some(Control::Newest) => self.next = Next::Newest,
            _ => return Err(Violation::protocol("that control message does not belong here")),
        }
        Ok(false)
    }

    pub fn acknowledge(&mut self, role: Role, wire: &mut Vec<u8>) {
        Control::Ack(self.received).write(role, wire);
        self.untold = 0;
    }

    /// The peer has received `count` messages in all, so those need not be kept.
    pub fn confirm(&mut self, count: u64) -> Result<(), Violation> {
        let impossible = Violation::protocol("that many messages cannot have been received");
        for _ in 0..count.checked_sub(self.confirmed).ok_or(impossible)? {
            self.start += Frame::first_in(self.unconfirmed()).ok_or(impossible)?.bytes.len();
            self.confirmed += 1;
        }
        self.tidy();
        Ok(())
    }

    /// Appends all that is kept to the `wire` of a new connection.
    pub fn replay(&mut self, role: Role, wire: &mut Vec<u8>) {
        let mut rest = self.unconfirmed();
        while let Some(frame) = Frame::first_in(rest) {
            frame.write(role, wire);
            rest = &rest[frame.bytes.len()..];
        }
        // The message that a mark was for may have been lost with the old connection.
        self.next = Next::Unknown;
    }

    pub fn unconfirmed(&self) -> &[u8] {
        &self.kept[self.start..self.end]
    }

    /// The memory that it holds.
    pub fn buffered(&self) -> usize {
        self.kept.capacity()
    }

    /// Frees what has been confirmed, once that is the greater part.
    fn tidy(&mut self) {
        if self.start >= self.kept.len() - self.start {
            self.kept = self.kept.split_off(self.start);
            self.end -= mem::take(&mut self.start);
        }
    }
}

/// One whole frame, as the codec has encoded it.
struct Frame<'a> {
    header: Header,
    bytes: &'a [u8],
}

impl<'a> Frame<'a> {
    fn first_in(bytes: &'a [u8]) -> Option<Self> {
        let (header, size) = Header::parse(bytes).ok()??;
        Some(Self { header, bytes: bytes.get(..size + header.len as usize)? })
    }

    fn on_wire(&self) -> &[u8] {
        &self.bytes[self.bytes.len() - self.header.len as usize..]
    }

    fn payload(&self) -> Cow<'_, [u8]> {
        let mut payload = Cow::from(self.on_wire());
        self.header.key.inspect(|&key| apply_mask(payload.to_mut(), key));
        payload
    }

    fn write(&self, role: Role, wire: &mut Vec<u8>) {
        let zero_on_wire = self.header.key.map_or(0, |key| key[0]);
        if self.header.opcode == Opcode::Text && self.on_wire().first() == Some(&zero_on_wire) {
            Control::Data.write(role, wire);
        }
        wire.extend_from_slice(self.bytes);
    }
}
