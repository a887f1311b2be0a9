//! Charging a session for the work that it causes and the memory that it holds (chapter 16).

use std::cmp::Reverse;
use std::mem;

use super::core::Core;
use super::shared::{Command, ServiceShared, SessionShared};
use crate::io::Account;
use crate::net::machine::Load;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::Ready;

/// A session is given no frames while the jobs and broadcasts that it has caused cost more than this.
const MOST_PENDING: usize = 256 << 10;
/// The top bit of `pending` says that the session wants a turn when all its jobs have run.
const WANTS_TURN: usize = 1 << (usize::BITS - 1);

impl SessionShared {
    /// A refund releases and this acquires, so a session that finds its jobs done sees their sends.
    #[inline]
    fn pending(&self) -> usize {
        self.pending.load(Acquire) & !WANTS_TURN
    }

    #[inline]
    pub(super) fn has_too_many_jobs(&self) -> bool {
        self.pending() > MOST_PENDING
    }

    // ANCHOR: load
    /// Turns the counts of the session's work into the one fact that the machine needs.
    pub(super) fn load(&self, core: &Core) -> Load {
        let marks = &self.endpoint.marks;
        if core.holds() > 0 || core.queue.as_ref().is_some_and(|q| q.has_too_many_places(marks)) {
            return Load::Held;
        }
        match self.pending() {
            _ if self.service().budget.has_too_many_jobs() => Load::Throttled,
            ..=MOST_PENDING if core.extras.as_ref().is_some_and(|e| e.works > 0) => Load::Working,
            0 => Load::Idle,
            1..=MOST_PENDING => Load::Busy,
            _ => Load::Throttled,
        }
    }
    // ANCHOR_END: load

    /// Asks for a turn when the `awaited` load has fallen. Returns `true` if it has changed already.
    #[cold]
    pub(super) fn wake_after_jobs(self: &Arc<Self>, core: &Core, awaited: Load) -> bool {
        let is_waiting = self.pending.fetch_or(WANTS_TURN, AcqRel) & !WANTS_TURN > 0;
        // Asked under the lock, which the refund that makes room takes afterwards.
        let mut throttled = self.service().throttled.lock().unwrap();
        let is_throttled = self.service().budget.has_too_many_jobs();
        if is_throttled {
            throttled.insert(self.id, self.clone());
        }
        drop(throttled);
        !(is_waiting || is_throttled) || self.load(core) != awaited
    }

    /// Sets the session's own charge to `bytes`, and returns whether it has grown.
    #[inline]
    pub(super) fn set_charge(&self, bytes: usize) -> bool {
        let (old, new) = (self.charge.load(Relaxed), bytes.try_into().unwrap_or(u32::MAX));
        if old != new {
            self.charge.store(new, Relaxed);
            self.service().budget.add(i64::from(new) - i64::from(old));
        }
        new > old
    }

    pub(super) fn note_backlog(&self, bytes: usize) {
        self.backlog.store(bytes.try_into().unwrap_or(u32::MAX), Relaxed);
    }
}

impl Account for SessionShared {
    fn charge(&self, cost: usize) {
        self.pending.fetch_add(cost, Relaxed);
        self.service().budget.charge_job(cost);
    }

    fn refund(self: Arc<Self>, cost: usize) {
        if self.service().budget.refund_job(cost) {
            let throttled = mem::take(&mut *self.service().throttled.lock().unwrap());
            for session in throttled.values() {
                session.signal(Ready::WRITABLE, false);
            }
        }
        if self.pending.fetch_sub(cost, AcqRel) == WANTS_TURN | cost {
            self.pending.fetch_and(!WANTS_TURN, Relaxed);
            self.signal(Ready::WRITABLE, false);
        }
    }
}

impl ServiceShared {
    // ANCHOR: shed
    /// If the budget is overdrawn, cuts off the sessions that hold most, unless the last ones that
    /// were chosen have yet to go.
    pub(super) fn shed(&self) {
        if !self.budget.is_over() {
            return;
        }
        let mut shedding = self.shedding.lock().unwrap();
        if shedding.strong_count() > 0 {
            return;
        }
        let round = Arc::new(());
        *shedding = Arc::downgrade(&round);
        drop(shedding);

        let mut excess = self.budget.to_shed();
        // A backlog may consist of shared buffers, which are in nobody's own charge.
        let size = |one: &SessionShared| one.charge.load(Relaxed).max(one.backlog.load(Relaxed));
        let mut holders = self.select(|session| Some(size(session)).filter(|&size| size > 0));
        holders.sort_unstable_by_key(|(size, _)| Reverse(*size));
        for (size, session) in &holders {
            // What a shared buffer frees is known only afterwards, so the smaller holders wait.
            if excess <= 0 || *size < holders[0].0 / 2 {
                break;
            }
            excess -= i64::from(session.charge.load(Relaxed));
            session.command(Command::Shed(round.clone()));
        }
    }
    // ANCHOR_END: shed

    /// The sessions for which `pick` gives a number, each with that number.
    pub(super) fn select(
        &self,
        pick: impl Fn(&SessionShared) -> Option<u32>,
    ) -> Vec<(u32, Arc<SessionShared>)> {
        let mut picked = Vec::new();
        self.sessions.for_each_locked(|session| {
            picked.extend(pick(session).map(|value| (value, session.clone())));
        });
        picked
    }
}
