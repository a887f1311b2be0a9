//! The machine's value, and the questions that it can answer (chapter 15).
//!
//! Invariant: `phase`, `called`, `access`, `input`, `output` and `stop` only ever move down their
//! lists. So each call and each seal happens once at most, and in order.

use super::vocabulary::{Access, Backlog, Load, Stop};
use crate::net::close_reason::CloseReason;

// ANCHOR: machine
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Machine {
    pub(super) phase: Phase,
    pub(super) input: Input,
    pub(super) output: Output,
    pub(super) stop: Stop,
    pub(super) called: Called,
    pub(super) access: Access,

    pub(super) socket: Socket,
    /// What has been read may have whole frames in it, or the input's end, or work for a handshake.
    pub(super) has_input: bool,
    pub(super) is_paused: bool,
    pub(super) load: Load,

    pub(super) backlog: Backlog,
    /// A deferred reply has its place in the queue.
    pub(super) is_reserved: bool,
    pub(super) wants_drain: bool,

    pub(super) step: Step,
    /// The last turn left the machine `RESTING`, and no event has come since but `NeedMore`.
    pub(super) is_undisturbed: bool,
    /// What `on_close` would be told now. No rule depends on it.
    pub(super) reason: CloseReason,
}
// ANCHOR_END: machine

// ANCHOR: phase
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Phase {
    /// The transport is shaking hands.
    Handshake,
    Open,
    /// The session takes no more frames, and closes when its work is done.
    Finishing,
    /// What is queued goes out, then a FIN. Input is thrown away until the peer's FIN.
    Closing,
    /// The session ends in this turn. Its output gets one last try.
    CutOff,
    /// The same, and the end is a reset.
    Aborted,
}
// ANCHOR_END: phase

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Input {
    Flowing,
    /// No more bytes will come, but frames may be left.
    Ending,
    /// It has ended between frames, and `on_input_end` is owed.
    Ended,
    /// It has ended in nonsense, and `on_invalid` is owed.
    Invalid,
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Output {
    Open,
    /// The FIN is to follow what is queued.
    Ending,
    /// The transport has written its last bytes, so nothing can be added.
    Complete,
    FinSent,
    /// The socket has failed, or the queue has been dropped.
    Lost,
}

/// The latest of the calls that mark a handler's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Called {
    Nothing,
    Open,
    Stopping,
    Close,
}

/// The socket's reading side. The poller reports each change once, so it must be remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Socket {
    Empty,
    Readable,
    Ended,
}

/// What comes next in the turn that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Step {
    Mail,
    Read,
    Deliver,
    /// Another frame, if there is one.
    Delivering,
    Write,
    Drain,
    /// Writing what a later action has added.
    Flush,
    Close,
    Check,
    Rest,
}

impl Machine {
    /// An open session between turns, with nothing pending. Most sessions are this most of the time.
    pub(super) const RESTING: Self = Self { called: Called::Open, ..Self::new(false) };

    pub const fn new(has_handshake: bool) -> Self {
        Self {
            phase: if has_handshake { Phase::Handshake } else { Phase::Open },
            input: Input::Flowing,
            output: Output::Open,
            stop: Stop::NotAsked,
            called: Called::Nothing,
            access: Access::Open,
            reason: CloseReason::Closed,
            socket: Socket::Empty,
            has_input: false,
            is_paused: false,
            load: Load::Idle,
            backlog: Backlog::Empty,
            is_reserved: false,
            wants_drain: false,
            step: Step::Rest,
            is_undisturbed: false,
        }
    }

    // ANCHOR: takes_frames
    /// Whether the handler may be given a frame. If not, an event will say when that changes.
    #[inline]
    pub(super) fn takes_frames(&self) -> bool {
        self.phase <= Phase::Open && !self.is_paused && self.has_room()
    }

    /// Whether what has been read can be worked on. A handshake writes one piece at a time.
    #[inline]
    pub(super) fn may_deliver(&self) -> bool {
        self.takes_frames() && !(self.is_shaking_hands() && self.has_backlog())
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.load < Load::Throttled && self.backlog < Backlog::Pausing
    }
    // ANCHOR_END: takes_frames

    /// Whether the loop that hands out frames may go on. Any event that ends that says so here.
    #[inline]
    pub fn is_delivering(&self) -> bool {
        self.step == Step::Delivering
    }

    #[inline]
    pub fn wants_read(&self) -> bool {
        self.socket == Socket::Readable && (self.is_closing() || self.needs_bytes())
    }

    #[inline]
    fn needs_bytes(&self) -> bool {
        let may_read = match self.stop {
            // A socket that has failed is read during a hold, to learn whether any frames are left.
            _ if self.has_failed() => self.called < Called::Stopping,
            Stop::NotAsked => self.takes_frames(),
            // A paused session is read too, to learn whether it owes any answers.
            Stop::Read => self.phase <= Phase::Open && self.has_room(),
            _ => false,
        };
        may_read && self.input == Input::Flowing && !self.has_input
    }

    /// Whether nothing will follow the bytes that have been read.
    #[inline]
    pub fn has_input_ended(&self) -> bool {
        self.input != Input::Flowing
    }

    /// Whether what is sent now can still go out.
    #[inline]
    pub fn accepts_output(&self) -> bool {
        self.output <= Output::Ending
    }

    /// Whether nothing can be written any more, not even what is queued.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.output == Output::Lost
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.backlog != Backlog::Empty
    }

    #[inline]
    pub fn is_reserved(&self) -> bool {
        self.is_reserved
    }

    /// Whether the queue holds bytes, or a place for some.
    #[inline]
    pub(super) fn has_output(&self) -> bool {
        self.has_backlog() || self.is_reserved
    }

    /// Whether the session is open in both directions, and nobody has asked it to end.
    #[inline]
    pub fn is_plain(&self) -> bool {
        (self.phase, self.input, self.output, self.stop)
            == (Phase::Open, Input::Flowing, Output::Open, Stop::NotAsked)
    }

    /// Whether a ping could go out now, and would not be waiting behind other bytes.
    #[inline]
    pub fn may_ping(&self) -> bool {
        let is_open = matches!(self.phase, Phase::Open | Phase::Finishing);
        is_open && self.input <= Input::Ending && self.output == Output::Open && !self.has_backlog()
    }

    #[inline]
    pub fn is_shaking_hands(&self) -> bool {
        self.phase == Phase::Handshake
    }

    pub fn has_opened(&self) -> bool {
        self.called != Called::Nothing
    }

    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stop != Stop::NotAsked
    }

    #[inline]
    pub fn is_closing(&self) -> bool {
        self.phase >= Phase::Closing
    }

    /// Whether a FIN has gone each way, with no reset and no timeout.
    pub fn has_closed_cleanly(&self) -> bool {
        (self.phase, self.output, self.socket) == (Phase::Closing, Output::FinSent, Socket::Ended)
    }

    /// Whether a stop is ending a connection that never became a session. As a rule that is an HTTP
    /// client's, which keeps it in a pool and will not see the FIN until it next needs it.
    #[inline]
    pub fn is_spare_at_stop(&self) -> bool {
        self.stop == Stop::Fin && self.reason == CloseReason::NoHandshake
    }

    pub fn reason(&self) -> CloseReason {
        self.reason
    }

    /// Whether all the work that the handler has left to others is done.
    pub(super) fn is_settled(&self) -> bool {
        self.load == Load::Idle && !self.is_reserved
    }

    /// The session's load, if it cannot go on until some of its jobs have run.
    #[inline]
    pub fn awaited_load(&self) -> Option<Load> {
        let waits = self.load == Load::Throttled || self.load == Load::Busy && !self.is_plain();
        waits.then_some(self.load)
    }

    /// Whether a session that is stopping has answered every frame that came before the stop.
    pub(super) fn has_answered(&self) -> bool {
        let may_have_frames = self.has_input || self.stop == Stop::Read && !self.has_input_ended();
        !(self.phase <= Phase::Open && may_have_frames) && self.is_settled()
    }

    /// Whether the session has done all that the stop has asked for. The last stage ends with it.
    pub fn has_reached_stop(&self) -> bool {
        match self.stop {
            Stop::NotAsked | Stop::Fin => false,
            Stop::Close => self.called == Called::Close,
            _ if self.is_closing() => true,
            Stop::Read | Stop::Answer => self.has_answered(),
            Stop::Goodbye => self.called == Called::Stopping && self.is_settled(),
        }
    }
}
