//! How long a session has waited for its peer, and what counts as a sign of life (chapter 17).
//!
//! A frame starts the wait afresh. So does a slow transfer in either direction, bit by bit: each byte
//! buys some time, so a peer that keeps up the least rate is never late, and a drip soon is.

use super::heartbeat::{NEVER, Timeouts, Wait};

/// The least rate: 256 bytes a second.
const BYTES_PER_TICK: usize = 64;
/// A peer is behind when the kernel holds this much for it. Less may simply be on its way.
const BEHIND: u32 = 4 << 10;
/// How often a socket that holds a session up is looked at. The poller speaks only when much of the
/// buffer is free, so a peer that reads slowly would look the same as one that does not read at all.
const RETRY_TICKS: u32 = 2;

/// All times are in ticks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch {
    wait: Wait,
    /// When the wait began, or as much later as the peer has earned.
    since: u32,
    /// The bytes that have moved and have not yet bought a tick.
    credit: u8,
    /// A ping has been sent since the last sign of life.
    has_probed: bool,
    /// When the socket last took some bytes.
    sent: u32,
    /// What the kernel held for the peer at the last look, and all that it has taken since.
    in_kernel: u32,
    lag: Lag,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lag {
    No,
    /// Enough has been written for the peer to be behind, and a look at the kernel is planned.
    Possible,
    /// The peer was behind at the last look.
    Seen,
}

impl Watch {
    pub fn new(now: u32) -> Self {
        let (credit, in_kernel, has_probed) = Default::default();
        Self {
            wait: Wait::Nothing,
            since: now,
            credit,
            has_probed,
            sent: now,
            in_kernel,
            lag: Lag::No,
        }
    }

    /// A peer is not late for something that it was not being asked for until now.
    #[inline]
    pub fn wait_for(&mut self, wait: Wait, now: u32) {
        // A peer cannot answer a FIN that still waits in the kernel.
        let wait = if wait == Wait::Fin && self.lag == Lag::Seen { Wait::Drain } else { wait };
        if self.needs_look_planned() {
            self.lag = Lag::Possible;
        }
        if self.wait != wait {
            self.wait = wait;
            self.restart(now);
        }
    }

    #[inline]
    pub fn restart(&mut self, now: u32) {
        (self.since, self.has_probed) = (now, false);
    }

    // ANCHOR: moved
    fn moved(&mut self, bytes: usize, now: u32) {
        let bytes = bytes + usize::from(self.credit);
        self.credit = (bytes % BYTES_PER_TICK) as u8;
        if bytes >= BYTES_PER_TICK {
            self.restart((self.since as usize + bytes / BYTES_PER_TICK).min(now as usize) as u32);
        }
    }
    // ANCHOR_END: moved

    /// The peer has sent a frame, or something else that counts as one.
    #[inline]
    pub fn heard(&mut self, now: u32) {
        if self.wait == Wait::Frame {
            self.restart(now);
        }
    }

    /// The peer has sent `bytes`. While the wait is as young as it can be, they can buy nothing.
    #[inline]
    pub fn received(&mut self, bytes: usize, now: u32) {
        if self.since != now && self.wait == Wait::Frame {
            self.moved(bytes, now);
        }
    }

    /// The socket has taken `bytes`. It `had_refused` some before, and `has_all` now, or not.
    ///
    /// What it takes at once says nothing of a peer that should be speaking.
    #[inline]
    pub fn wrote(&mut self, bytes: usize, had_refused: bool, has_all: bool, now: u32) {
        self.sent = now;
        self.in_kernel = self.in_kernel.saturating_add(bytes as u32);
        match self.wait {
            Wait::Space | Wait::Drain if has_all => self.restart(now),
            Wait::Space | Wait::Drain => self.moved(bytes, now),
            Wait::Frame if had_refused => self.moved(bytes, now),
            _ => {}
        }
    }

    /// Whether the kernel may hold bytes that the peer is slow to take.
    #[inline]
    pub fn wants_look(&self) -> bool {
        self.lag != Lag::No || self.wait == Wait::Fin
    }

    /// Whether that has only now become so. The alarm may then be set for too late.
    #[inline]
    pub fn needs_look_planned(&self) -> bool {
        self.in_kernel >= BEHIND && self.lag == Lag::No
    }

    /// The kernel holds `unsent` bytes. What it has got rid of counts if the peer was behind.
    pub fn look(&mut self, unsent: usize, is_after_fin: bool, now: u32) {
        let unsent = unsent.try_into().unwrap_or(u32::MAX);
        if self.lag == Lag::Seen && matches!(self.wait, Wait::Frame | Wait::Space | Wait::Drain) {
            self.moved(self.in_kernel.saturating_sub(unsent) as usize, now);
        }
        self.in_kernel = unsent;
        let is_behind = unsent >= BEHIND || is_after_fin && unsent > 0;
        self.lag = if is_behind { Lag::Seen } else { Lag::No };
    }

    #[inline]
    pub fn deadline(&self, timeouts: &Timeouts) -> u32 {
        timeouts.deadline(self.wait, self.since)
    }

    /// When to try the socket and ask the kernel again, although no event has come.
    #[inline]
    pub fn next_look(&self, timeouts: &Timeouts, has_backlog: bool, now: u32) -> u32 {
        match self.wait {
            Wait::Frame | Wait::Space if timeouts.idle == NEVER => NEVER,
            Wait::Frame | Wait::Space if has_backlog || self.lag == Lag::Seen => now + RETRY_TICKS,
            Wait::Frame | Wait::Space if self.wants_look() => now + (timeouts.idle / 8).max(1),
            Wait::Drain => now + RETRY_TICKS,
            _ => NEVER,
        }
    }

    /// The tick from which a ping is due.
    #[inline]
    pub fn next_ping(&self, timeouts: &Timeouts) -> u32 {
        let may_probe = self.wait == Wait::Frame && !self.has_probed;
        let probe = if may_probe { self.since.saturating_add(timeouts.probe) } else { NEVER };
        probe.min(self.sent.saturating_add(timeouts.ping))
    }

    pub fn pinged(&mut self, now: u32) {
        (self.sent, self.has_probed) = (now, true);
    }
}
