//! The bot that checks replies: what it sends, and how it judges what comes back (chapter 19).
//!
//! It has no socket and no clock. It is handed bytes and the time, so the same code runs on 100,000
//! connections and in a test with none.
//!
//! Invariant: a frame counts only if every byte is right and it is the next one due from its sender.

use std::collections::BTreeMap;
use std::time::Duration;

use super::probe::{FRAME_SIZE, Fault, Probe, Reply, filler};

impl Probe {
    /// The frame that carries this probe: eight big-endian `u64`s. The first three are `sender`,
    /// `sequence` and `sent_nanos`. The other five are `filler(self, 0)` to `filler(self, 4)`.
    // ANCHOR: encode
    pub fn encode(self) -> [u8; FRAME_SIZE] {
        let header = [self.sender, self.sequence, self.sent_nanos];
        let words = header.into_iter().chain((0..5).map(|index| filler(self, index)));
        let mut frame = [0; FRAME_SIZE];
        for (bytes, word) in frame.chunks_exact_mut(8).zip(words) {
            bytes.copy_from_slice(&word.to_be_bytes());
        }
        frame
    }
    // ANCHOR_END: encode

    /// The probe in `frame`, or `None` unless `frame` is exactly what [`encode`](Self::encode)
    /// gives for some probe. It may be of any length and hold anything.
    // ANCHOR: decode
    pub fn decode(frame: &[u8]) -> Option<Self> {
        let word = |index: usize| Some(u64::from_be_bytes(*frame.get(8 * index..)?.first_chunk()?));
        let probe = Self { sender: word(0)?, sequence: word(1)?, sent_nanos: word(2)? };
        (probe.encode() == frame).then_some(probe)
    }
    // ANCHOR_END: decode
}

/// One client's side of a load test.
// ANCHOR: state
#[derive(Debug)]
pub struct Bot {
    id: u64,
    /// How many frames it has sent, which is also the sequence number of the next.
    sent: u64,
    /// How many of them have come back, which is also the sequence number due next.
    answered: u64,
    /// The sequence number due next from each other bot. `None` if it should hear no other.
    others: Option<BTreeMap<u64, u64>>,
}
// ANCHOR_END: state

impl Bot {
    /// A bot for a server that returns each frame to its sender alone.
    pub fn for_echo(id: u64) -> Self {
        Self { id, sent: 0, answered: 0, others: None }
    }

    /// A bot for a server that passes each frame to every client, its sender too.
    pub fn for_fanout(id: u64) -> Self {
        Self { others: Some(BTreeMap::new()), ..Self::for_echo(id) }
    }

    /// How many of its frames have been sent and have not yet passed [`check`](Self::check).
    pub fn in_flight(&self) -> u64 {
        self.sent - self.answered
    }

    /// The next frame to send, which counts as sent from now. Its probe has this bot's id, the time
    /// `now_nanos`, and a sequence number that counts up from 0.
    ///
    /// Gives `None`, and changes nothing, if `window` frames or more are in flight already.
    // ANCHOR: next_frame
    pub fn next_frame(&mut self, window: u64, now_nanos: u64) -> Option<[u8; FRAME_SIZE]> {
        if self.in_flight() >= window {
            return None;
        }
        let probe = Probe { sender: self.id, sequence: self.sent, sent_nanos: now_nanos };
        self.sent += 1;
        Some(probe.encode())
    }
    // ANCHOR_END: next_frame

    /// Judges a frame that arrived at `now_nanos`. The first of these that applies is the fault.
    ///
    /// - [`Fault::Damaged`]: the frame does not decode.
    /// - [`Fault::Misdelivered`]: it is another bot's, and this is a bot [`for_echo`](Self::for_echo).
    /// - [`Fault::NeverSent`]: it has this bot's id, and a sequence number not yet used.
    /// - [`Fault::OutOfOrder`]: it is not the one due from its sender. Each sender's frames are due
    ///   in order from 0, whatever other senders' frames come between them.
    ///
    /// A fault changes nothing. A good frame makes the next one from its sender due, and gives
    /// [`Reply::Other`], or for the bot's own [`Reply::Own`] with the time since it was sent. That
    /// time is zero if `now_nanos` is the earlier.
    // ANCHOR: check
    pub fn check(&mut self, frame: &[u8], now_nanos: u64) -> Result<Reply, Fault> {
        let Probe { sender, sequence, sent_nanos } = Probe::decode(frame).ok_or(Fault::Damaged)?;
        let (due, reply) = if sender == self.id {
            if sequence >= self.sent {
                return Err(Fault::NeverSent { sequence });
            }
            let round_trip = Duration::from_nanos(now_nanos.saturating_sub(sent_nanos));
            (&mut self.answered, Reply::Own(round_trip))
        } else {
            let others = self.others.as_mut().ok_or(Fault::Misdelivered { sender })?;
            (others.entry(sender).or_insert(0), Reply::Other)
        };
        if sequence != *due {
            return Err(Fault::OutOfOrder { due: *due, got: sequence });
        }
        *due += 1;
        Ok(reply)
    }
    // ANCHOR_END: check
}
