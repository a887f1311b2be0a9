// Exercise 22: A game at 60 ticks a second (book/src/ch22_game.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Move the ships
//   2. Move the shots
//   3. Send only what has changed
//   4. Skip for a slow client
//   5. Predict your own ship
//
// Grade it:  cargo run -- check 22   (or `watch 22`)
// Stuck?     cargo run -- hint 22
//
// As handed out: c95123c804927351

//! Which snapshots one client is sent (chapter 22).
//!
//! The socket is no guide to whether a client keeps up, since the kernels at its two ends can hold
//! minutes of snapshots before a write is refused. So the client says which one it saw last.
//!
//! Invariant: at most [`SendWindow::SIZE`] snapshots are on their way to a client.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::VecDeque;

/// What to send a client for one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// The changes from the previous snapshot.
    Delta,
    /// The whole snapshot.
    Full,
    /// Nothing. It is not sent later either, because by then there is a newer one.
    Skip,
}

#[derive(Debug, Default)]
pub struct SendWindow {
    /// The ticks that were sent and are not acknowledged yet, oldest first.
    in_flight: VecDeque<u32>,
    /// Whether the client was sent the previous snapshot.
    has_previous: bool,
}

impl SendWindow {
    /// Half a second's worth, so a round trip of up to that long costs a client no snapshot.
    pub const SIZE: usize = 30;

    /// Decides about the snapshot of `tick`.
    ///
    /// It is skipped if the window is full. After a skip, so are the next ones, until the client has
    /// seen all that is in flight. One that is not skipped is in flight from now on, as a delta if
    /// the client can apply one.
    pub fn next(&mut self, tick: u32) -> Update {
        todo!("step 4: SendWindow::next")
    }

    /// The client has seen `tick`, and so all that were sent before it. A tick that is not in
    /// flight is ignored: the client is repeating itself, or making it up.
    pub fn acknowledge(&mut self, tick: u32) {
        todo!("step 4: SendWindow::acknowledge")
    }

    /// How many snapshots are on their way.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }
}
