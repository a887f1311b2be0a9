// Exercise 17: Heartbeats and shutdown (book/src/ch17_shutdown.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Deadlines
//   2. Alarms and the sweep
//   3. Close without a reset
//
// Grade it:  cargo run -- check 17   (or `watch 17`)
// Stuck?     cargo run -- hint 17
//
// Revision: 3
// As handed out: 52c922f393e3c186

//! Noticing peers that have gone quiet (chapter 17).
//!
//! No session has a timer. A turn only stamps the session with the current tick, and leaves the tick
//! at which it next needs a look. One sweep over all sessions rings the alarms that are due.
//!
//! Ticks are counted, not timed. While the process is stopped or starved there are none, so that time
//! is never held against a peer.
//!
//! Invariant: `earliest` is no later than any alarm that is set, once the `set` has returned.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::time::Duration;

use crate::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::SeqCst};

/// The time between ticks. A timeout ends at most two of them late.
pub(crate) const TICK: Duration = Duration::from_millis(250);
/// A tick that never comes. The count would take 34 years to reach it.
pub(crate) const NEVER: u32 = u32::MAX;
/// How long the frames that came before a reset wait for a handler that is holding its session.
const RESET_TICKS: u32 = 4;

/// What a session is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    /// Nothing from the peer: the session itself is busy or held.
    Nothing,
    /// For the peer to finish the transport's handshake.
    Handshake,
    /// For the peer to send a frame.
    Frame,
    /// For the peer to take some bytes.
    Space,
    /// For the peer to take some of the last bytes.
    Drain,
    /// For the peer to end its stream, as this side has.
    Fin,
    /// For the handler to take the frames that came before a reset.
    Reset,
}

/// How many ticks a session waits. Each may be [`NEVER`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub handshake: u32,
    pub idle: u32,
    pub drain: u32,
    pub fin: u32,
    /// Without output, before it pings.
    pub ping: u32,
    /// Without input, before it pings for the sake of the answer.
    pub probe: u32,
}

/// The ticks after which `timeout` has passed, wherever in a tick it began: the whole ticks that
/// cover it, and one more. Zero means no timeout, and gives [`NEVER`], as does an overflow.
pub(crate) fn ticks(timeout: Duration) -> u32 {
    todo!("step 1: ticks")
}

impl Timeouts {
    /// The tick from which a `wait` that began at `since` has lasted too long. Overflow means never.
    ///
    /// A handshake has `handshake` ticks, a frame and space have `idle`, the last bytes have `drain`,
    /// the peer's FIN has `fin`, and the wait after a reset has `RESET_TICKS`.
    #[inline]
    pub fn deadline(&self, wait: Wait, since: u32) -> u32 {
        todo!("step 1: deadline")
    }
}

/// The tick at which one session wants a turn.
pub(crate) struct Alarm(AtomicU32);

impl Default for Alarm {
    fn default() -> Self {
        Self(AtomicU32::new(NEVER))
    }
}

/// A service's clock.
///
/// Alarms and `earliest` are SeqCst. `set` writes one and then the other while a sweep goes through
/// them the other way round, and at least one of the two must see the other's write.
pub(crate) struct Heartbeat {
    /// A plain counter, and `std`'s, since every turn reads it.
    now: std::sync::atomic::AtomicU32,
    /// Until this tick there is nothing to sweep for, so an idle server touches no session.
    earliest: AtomicU32,
}

impl Heartbeat {
    pub fn new() -> Self {
        Self { now: 0.into(), earliest: AtomicU32::new(NEVER) }
    }

    /// The current tick.
    #[inline]
    pub fn now(&self) -> u32 {
        self.now.load(Relaxed)
    }

    /// Makes `alarm` ring at tick `at`, or at the next tick if that has passed.
    ///
    /// An alarm that is set for earlier stays as it is, and then nothing is written: a busy session
    /// moves its deadline with every frame, and one needless turn is cheaper than all those writes.
    #[inline]
    pub fn set(&self, alarm: &Alarm, at: u32) {
        todo!("step 2: set")
    }

    /// Counts one tick. If an alarm may be due, and only then, calls `sweep`, which asks
    /// [`rings`](Self::rings) about every alarm. One thread calls this, while others call
    /// [`set`](Self::set), one at a time for any one alarm.
    pub fn tick(&self, sweep: impl FnOnce()) {
        todo!("step 2: tick")
    }

    /// Whether `alarm` is due. If so it is unset, and the caller gives its session a turn. If not,
    /// it stays set, and `earliest` is made to remember it for a later sweep.
    pub fn rings(&self, alarm: &Alarm) -> bool {
        todo!("step 2: rings")
    }
}
