//! Which snapshots one client is sent (chapter 22).
//!
//! The socket is no guide to whether a client keeps up, since the kernels at its two ends can hold
//! minutes of snapshots before a write is refused. So the client says which one it saw last.
//!
//! Invariant: at most [`SendWindow::SIZE`] snapshots are on their way to a client.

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
    // ANCHOR: window
    pub fn next(&mut self, tick: u32) -> Update {
        // A whole snapshot is large. Sent into every gap, they would keep a slow link full for ever.
        let limit = if self.has_previous { Self::SIZE } else { 1 };
        if self.in_flight.len() >= limit {
            self.has_previous = false;
            return Update::Skip;
        }
        self.in_flight.push_back(tick);
        let update = if self.has_previous { Update::Delta } else { Update::Full };
        self.has_previous = true;
        update
    }

    /// The client has seen `tick`, and so all that were sent before it. A tick that is not in
    /// flight is ignored: the client is repeating itself, or making it up.
    pub fn acknowledge(&mut self, tick: u32) {
        if let Some(index) = self.in_flight.iter().position(|&sent| sent == tick) {
            self.in_flight.drain(..=index);
        }
    }
    // ANCHOR_END: window

    /// How many snapshots are on their way.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }
}
