//! Holding a session to its limits of memory and of time, once a turn (chapters 16 and 17).

use std::mem;

use super::shared::Turn;
use crate::net::close_reason::CloseReason;
use crate::net::machine::{Event, NEVER, Timeouts, Wait};
use crate::net::transport::Moment;
use crate::sys::{self, Ready};

/// How long a stop waits for the FIN of a spare connection that has taken everything and is silent.
/// RFC 9112, section 9.6, lets a server close once its last response has been acknowledged.
const SPARE_FIN_TICKS: u32 = 2;

impl Turn<'_> {
    pub fn check(&mut self) {
        self.charge();
        if self.core.changes_output() {
            self.read_ahead();
        }
        self.watch_time();
        if let Some(extras) = &mut self.core.extras
            && self.core.machine.has_reached_stop()
        {
            extras.stop_guard = None;
        }
    }

    /// A resumable session keeps its output until the peer confirms it, and the confirmations stand behind
    /// the peer's frames. So one that keeps much is read even while it takes no frames, within a bound.
    fn read_ahead(&mut self) {
        let (core, high) = (&mut *self.core, self.shared.endpoint.marks.high);
        if core.held_by_transport(&self.service.panics) > high / 8
            && core.machine.is_plain()
            && self.input.bytes().0.len() < high
            && core.outlives(Moment::Never)
        {
            self.read(true);
            self.session().write();
            self.charge();
        }
    }

    /// Charges the session for the memory that it keeps after this turn.
    #[inline]
    fn charge(&mut self) {
        let (core, service) = (&mut *self.core, self.service);
        let bytes = self.input.put_away(!core.machine.is_closing())
            + core.queue.as_ref().map_or(0, |queue| queue.own_footprint())
            + core.held_by_transport(&service.panics)
            + service.panics.catch(|| self.protocol.buffered()).unwrap_or(0);
        let has_grown = self.shared.set_charge(bytes);
        if has_grown || core.queue.is_some() {
            service.shed();
        }
        // If it waited for its next turn, it would keep its memory while every session ahead of it
        // read as much again.
        if has_grown && service.budget.is_far_over() {
            core.machine.handle(Event::Dropped(CloseReason::OverBudget));
        }
    }

    // ANCHOR: watch_time
    /// Notes what the session waits for, and sets its alarm. If that has rung, acts on it first.
    #[inline]
    fn watch_time(&mut self) {
        let (heartbeat, timeouts) = (&self.service.heartbeat, &self.shared.endpoint.timeouts);
        let now = heartbeat.now();
        self.core.watch.wait_for(self.core.machine.wait(), now);
        if self.is_alarm_due || self.core.socket.ready.contains(Ready::HANG_UP) {
            self.look_closely(now);
        }
        let (machine, watch) = (&self.core.machine, &self.core.watch);
        let mut due = self.deadline();
        due = due.min(watch.next_look(timeouts, machine.has_backlog(), now)).min(self.next_ping());
        if !sys::reports_every_reset() && matches!(machine.wait(), Wait::Nothing | Wait::Space) {
            due = due.min(now + 2);
        }
        heartbeat.set(&self.shared.alarm, due);
    }
    // ANCHOR_END: watch_time

    /// The tick from which the peer is late.
    #[inline]
    fn deadline(&self) -> u32 {
        let (watch, timeouts) = (&self.core.watch, &self.shared.endpoint.timeouts);
        if self.core.machine.is_spare_at_stop() {
            return watch.deadline(&Timeouts { fin: SPARE_FIN_TICKS, ..*timeouts });
        }
        watch.deadline(timeouts)
    }

    /// The tick from which a ping is due. Bytes that wait in the backlog will do as well as one.
    #[inline]
    fn next_ping(&self) -> u32 {
        let may_ping = self.core.machine.may_ping();
        if may_ping { self.core.watch.next_ping(&self.shared.endpoint.timeouts) } else { NEVER }
    }

    /// Finds out what reading and writing cannot: that a socket which is not being read has been
    /// reset, and that a peer is still taking what the kernel holds. Then times out, or pings.
    #[cold]
    fn look_closely(&mut self, now: u32) {
        let (core, has_rung) = (&mut *self.core, mem::take(&mut self.is_alarm_due));
        let may_be_reset =
            core.socket.ready.contains(Ready::HANG_UP) || !sys::reports_every_reset();
        if may_be_reset
            && !(core.machine.wants_read() || core.machine.has_failed())
            && let Some(error) = core.socket.stream.take_error()
        {
            return core.fail(error);
        }
        if !has_rung {
            return;
        }
        if core.watch.wants_look() {
            core.watch.look(core.socket.stream.unsent(), core.machine.wait() == Wait::Fin, now);
            core.watch.wait_for(core.machine.wait(), now);
        }
        let (is_late, core) = (now >= self.deadline(), &mut *self.core);
        if is_late && core.outlives(Moment::Drop) {
            // If the peer is there after all, this tells it to come back.
            let _ = core.socket.stream.send_fin();
            core.watch.restart(now);
        } else if is_late && core.owes_a_reply() {
            core.watch.restart(now);
        } else if is_late {
            core.machine.handle(Event::Timeout);
        } else if now >= self.next_ping() {
            self.core.watch.pinged(now);
            self.session().ping();
        }
    }
}
