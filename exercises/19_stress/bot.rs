// Exercise 19: 100,000 connections (book/src/ch19_stress.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Make a frame that checks itself
//   2. Send within a window
//   3. Judge what comes back
//
// Grade it:  cargo run -- check 19   (or `watch 19`)
// Stuck?     cargo run -- hint 19
//
// As handed out: b75a204319f7776c

//! The bot that checks replies: what it sends, and how it judges what comes back (chapter 19).
//!
//! It has no socket and no clock. It is handed bytes and the time, so the same code runs on 100,000
//! connections and in a test with none.
//!
//! Invariant: a frame counts only if every byte is right and it is the next one due from its sender.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;
use std::time::Duration;

use super::probe::{FRAME_SIZE, Fault, Probe, Reply, filler};

impl Probe {
    /// The frame that carries this probe: eight big-endian `u64`s. The first three are `sender`,
    /// `sequence` and `sent_nanos`. The other five are `filler(self, 0)` to `filler(self, 4)`.
    pub fn encode(self) -> [u8; FRAME_SIZE] {
        todo!("step 1: Probe::encode")
    }

    /// The probe in `frame`, or `None` unless `frame` is exactly what [`encode`](Self::encode)
    /// gives for some probe. It may be of any length and hold anything.
    pub fn decode(frame: &[u8]) -> Option<Self> {
        todo!("step 1: Probe::decode")
    }
}

/// One client's side of a load test.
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
        todo!("step 2: Bot::in_flight")
    }

    /// The next frame to send, which counts as sent from now. Its probe has this bot's id, the time
    /// `now_nanos`, and a sequence number that counts up from 0.
    ///
    /// Gives `None`, and changes nothing, if `window` frames or more are in flight already.
    pub fn next_frame(&mut self, window: u64, now_nanos: u64) -> Option<[u8; FRAME_SIZE]> {
        todo!("step 2: Bot::next_frame")
    }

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
    pub fn check(&mut self, frame: &[u8], now_nanos: u64) -> Result<Reply, Fault> {
        todo!("step 3: Bot::check")
    }
}
