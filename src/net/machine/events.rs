//! What each event does to the machine's facts (chapter 15).
//!
//! An event only notes what is so. What follows from it is decided when the next action is asked for.

use super::facts::{Called, Input, Machine, Output, Phase, Socket, Step};
use super::vocabulary::{Backlog, Event, Load, Stop};
use crate::net::close_reason::CloseReason;

impl Machine {
    /// Notes `event`. One that means nothing at this point of the session's life changes nothing.
    #[inline(always)]
    pub fn handle(&mut self, event: Event) {
        self.is_undisturbed &= event == Event::NeedMore;
        match event {
            Event::Turn => self.step = Step::Mail,

            Event::Readable => self.note_readable(),
            Event::Received => self.has_input = self.phase == Phase::Open,
            // No event will announce the end of a socket that has failed.
            Event::Emptied if !self.has_failed() => self.socket = Socket::Empty,
            Event::Emptied | Event::PeerFin => {
                self.socket = Socket::Ended;
                self.end_bytes();
            }
            Event::TransportEnded => self.end_bytes(),
            Event::TransportBusy(is_busy) if self.is_shaking_hands() => self.has_input = is_busy,
            Event::Established if self.phase == Phase::Handshake => {
                (self.phase, self.has_input) = (Phase::Open, true);
            }
            // It is the last event of a delivery, so it need not stop one.
            Event::NeedMore => return self.has_input &= self.input != Input::Flowing,
            Event::InputEnded(reason) => self.end_input(reason),

            Event::Load(load) if !self.is_closing() => self.load = load,
            Event::Queue(backlog, is_reserved) if !self.has_failed() => {
                (self.backlog, self.is_reserved) = (backlog, is_reserved);
            }
            Event::FinSent => (self.output, self.step) = (Output::FinSent, Step::Flush),
            Event::Failed(kind) => self.fail(CloseReason::Io(kind)),
            Event::Timeout => self.time_out(),
            Event::Dropped(reason) => {
                self.cut_off(reason);
                self.lose_output();
            }
            Event::Stop(stage) => {
                self.stop = self.stop.max(stage);
                if stage == Stop::Read {
                    self.note_readable();
                }
            }

            Event::Hurry if self.load == Load::Working => self.close(CloseReason::Stopped),

            Event::PauseReading(is_paused) if self.may_get_frames() => self.is_paused = is_paused,
            Event::RequestDrain => self.request_drain(),
            Event::SwitchCodec if self.may_get_frames() => {
                self.has_input = true;
                self.stop_delivering();
            }
            Event::ShutdownWrite => self.output = self.output.max(Output::Ending),
            Event::CloseWhenDone => self.finish(),
            Event::Close(reason) => self.close(reason),
            Event::Abort(reason) => {
                self.cut_off(reason);
                if reason == CloseReason::Aborted {
                    self.phase = Phase::Aborted;
                }
            }

            Event::Established
            | Event::TransportBusy(_)
            | Event::Hurry
            | Event::Load(_)
            | Event::Queue(..)
            | Event::PauseReading(_)
            | Event::SwitchCodec => {}
        }
        if self.is_delivering() && !self.takes_frames() {
            self.stop_delivering();
        }
    }

    #[inline]
    fn note_readable(&mut self) {
        if self.socket == Socket::Empty {
            self.socket = Socket::Readable;
        }
    }

    #[inline]
    fn stop_delivering(&mut self) {
        if self.is_delivering() {
            self.step = Step::Write;
        }
    }

    fn may_get_frames(&self) -> bool {
        self.phase == Phase::Open && self.input <= Input::Ending && self.called < Called::Stopping
    }

    /// No more bytes will reach the codec.
    fn end_bytes(&mut self) {
        if self.input == Input::Flowing {
            self.input = Input::Ending;
            self.has_input |= self.phase == Phase::Open;
        }
    }

    fn end_input(&mut self, reason: CloseReason) {
        if self.is_closing() {
            return;
        }
        (self.has_input, self.is_paused) = (false, false);
        self.input = match reason {
            CloseReason::PeerClosed if !self.has_failed() => Input::Ended,
            CloseReason::BadFrame => Input::Invalid,
            _ => Input::Over,
        };
        if !self.has_failed() {
            self.reason = reason;
        }
        if self.input != Input::Ended {
            self.finish();
        }
    }

    fn request_drain(&mut self) {
        // After the FIN every drain is due at once. A handler that streams would spin if it could
        // ask again from within the answer.
        let would_spin = self.output == Output::FinSent && self.step == Step::Flush;
        self.wants_drain |= !self.is_closing() && !self.has_failed() && !would_spin;
    }

    fn finish(&mut self) {
        if self.phase == Phase::Open {
            (self.phase, self.has_input, self.is_paused) = (Phase::Finishing, false, false);
        }
    }

    /// Begins the orderly close, unless some close is under way.
    pub(super) fn close(&mut self, reason: CloseReason) {
        if self.has_failed() {
            self.cut_off(self.reason);
        } else if !self.is_closing() {
            self.enter(Phase::Closing, reason);
            self.output = self.output.max(Output::Ending);
        }
    }

    /// Gives up on the peer.
    fn cut_off(&mut self, reason: CloseReason) {
        if self.phase < Phase::CutOff {
            self.enter(Phase::CutOff, reason);
        }
    }

    /// Moves on to a `phase` in which no frame is delivered, and forgets what mattered only for that.
    fn enter(&mut self, phase: Phase, reason: CloseReason) {
        if self.phase == Phase::Handshake {
            self.reason = CloseReason::NoHandshake;
        } else if self.called != Called::Nothing || !self.is_closing() {
            self.reason = reason;
        }
        if self.input != Input::Invalid {
            self.input = Input::Over;
        }
        (self.phase, self.load) = (phase, Load::Idle);
        (self.has_input, self.is_paused, self.wants_drain) = (false, false, false);
        self.step = self.step.min(Step::Flush);
    }

    /// An open session goes on after a failure, so that the frames which came before it are not lost.
    fn fail(&mut self, reason: CloseReason) {
        if self.phase != Phase::Open {
            self.cut_off(reason);
        } else if !self.has_failed() {
            self.reason = reason;
            self.note_readable();
        }
        self.lose_output();
    }

    fn lose_output(&mut self) {
        (self.output, self.backlog) = (Output::Lost, Backlog::Empty);
        (self.is_reserved, self.wants_drain) = (false, false);
        self.step = self.step.min(Step::Flush);
    }

    fn time_out(&mut self) {
        if self.phase == Phase::Handshake {
            self.close(CloseReason::NoHandshake);
        } else if !self.has_failed() {
            self.cut_off(CloseReason::IdleTimeout);
        } else if self.is_paused || self.load == Load::Held {
            self.cut_off(self.reason);
        }
    }
}
