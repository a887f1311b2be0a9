//! The order of a turn, and what a session waits for between turns (chapters 15 and 17).
//!
//! Invariant: a turn reads once, delivers once and calls `on_drain` once at most. So every turn ends,
//! and a flood holds up nobody.

use super::facts::{Called, Input, Machine, Output, Phase, Step};
use super::heartbeat::Wait;
use super::vocabulary::{Action, Backlog, Call, Load, Stop};

impl Machine {
    // ANCHOR: next_action
    /// What to do now. The machine takes it as done, so each action is handed out once.
    #[inline(always)]
    pub fn next_action(&mut self) -> Action {
        if self.called == Called::Nothing && self.phase == Phase::Open {
            self.called = Called::Open;
            return Action::Call(Call::Open);
        }
        if self.pass(Step::Mail, Step::Read) {
            return Action::TakeMail;
        }
        if self.pass(Step::Read, Step::Deliver) && self.wants_read() {
            if self.stop == Stop::Read {
                self.stop = Stop::Answer;
            }
            return if self.is_closing() { Action::Discard } else { Action::Read };
        }
        if self.pass(Step::Deliver, Step::Write) && self.has_input {
            self.step = if self.may_deliver() { Step::Delivering } else { Step::Write };
            return Action::Deliver;
        }
        if self.pass(Step::Write, Step::Drain) {
            return Action::Write;
        }
        if self.pass(Step::Drain, Step::Close) && self.is_drain_due() {
            (self.wants_drain, self.step) = (false, Step::Flush);
            return Action::Call(Call::Drain);
        }
        if self.pass(Step::Flush, Step::Close) {
            return Action::Write;
        }
        if self.pass(Step::Close, Step::Check)
            && !self.is_plain()
            && let Some(action) = self.next_in_close()
        {
            // A FIN that the socket cannot take yet is tried again in a later turn.
            self.step = if action == Action::Fin { Step::Check } else { Step::Flush };
            return action;
        }
        if self.pass(Step::Check, Step::Rest) {
            return Action::Check;
        }
        self.is_undisturbed = *self == Self::RESTING;
        if self.has_work() { Action::Yield } else { Action::Sleep }
    }
    // ANCHOR_END: next_action

    // ANCHOR: common
    /// Whether the session is open with nothing pending. A turn that has no commands would then be told
    /// to read, deliver and write, and may do that without asking.
    #[inline(always)]
    pub fn is_resting(&self) -> bool {
        self.is_undisturbed
    }

    /// Stands for a read that has emptied the socket in such a turn, and the `Deliver` that follows.
    #[inline(always)]
    pub fn begin_common_delivery(&mut self) {
        (self.has_input, self.step) = (true, Step::Delivering);
    }

    /// Whether such a turn has left nothing pending, so that it would be told to check and to sleep.
    #[inline(always)]
    pub fn end_common_turn(&mut self) -> bool {
        self.step = Step::Rest;
        self.is_undisturbed && !self.has_input
    }

    /// Has such a turn go on like any other, after its read, or after it `has_written` too.
    pub fn leave_common_turn(&mut self, has_written: bool) {
        self.is_undisturbed = false;
        self.step = if has_written { Step::Write } else { Step::Deliver };
    }
    // ANCHOR_END: common

    /// Whether the turn has yet to get past `step`. If so, it goes on to `next`.
    #[inline(always)]
    fn pass(&mut self, step: Step, next: Step) -> bool {
        let is_due = self.step <= step;
        if is_due {
            self.step = next;
        }
        is_due
    }

    /// Once the output is ending, a drain is answered after the FIN, which a stream would put off.
    #[inline]
    fn is_drain_due(&self) -> bool {
        self.wants_drain
            && !self.has_output()
            && matches!(self.output, Output::Open | Output::FinSent)
    }

    /// Whether another turn would get further although nothing new has happened.
    #[inline]
    fn has_work(&self) -> bool {
        self.wants_read() || self.has_input && self.may_deliver() || self.is_drain_due()
    }

    // ANCHOR: wait
    /// What the session is waiting for, which gives it its deadline.
    #[inline]
    pub fn wait(&self) -> Wait {
        match (self.phase, self.output) {
            (Phase::Handshake, _) if !self.has_input => Wait::Handshake,
            (_, Output::Lost) => Wait::Reset,
            (Phase::Closing, _) if self.stop == Stop::Close && !self.has_output() => Wait::Nothing,
            (Phase::Closing, Output::FinSent) => Wait::Fin,
            (Phase::Closing, _) | (_, Output::Complete) => Wait::Drain,
            (_, Output::Ending) if self.has_backlog() => Wait::Drain,
            _ if self.backlog >= Backlog::Long => Wait::Space,
            (_, Output::Open) if self.wants_drain && !self.is_reserved => Wait::Space,
            _ if self.awaits_frame() => Wait::Frame,
            _ if self.has_backlog() => Wait::Space,
            // A peer that has ended its stream can show life only by taking what it is sent.
            _ if self.input == Input::Over && self.is_settled() => Wait::Space,
            _ => Wait::Nothing,
        }
    }
    // ANCHOR_END: wait

    /// A peer that is waiting for a deferred reply, or for a task, is not expected to speak.
    #[inline]
    fn awaits_frame(&self) -> bool {
        let is_reading = self.input == Input::Flowing && self.stop == Stop::NotAsked;
        let is_owed = self.is_reserved || self.load == Load::Working;
        is_reading && !self.has_input && self.takes_frames() && !is_owed
    }
}
