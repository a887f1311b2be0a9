//! The rules by which a session ends (chapter 17).
//!
//! Invariant: whatever the mailbox has accepted goes ahead of `on_close` and of the FIN, or else the
//! session ends with a reset.

use super::facts::{Called, Input, Machine, Output, Phase, Socket};
use super::vocabulary::{Access, Action, Call, Stop};
use crate::net::close_reason::CloseReason;

impl Machine {
    /// The next step towards the session's end, if it can take one now. All output has been offered
    /// to the socket.
    #[cold]
    pub(super) fn next_in_close(&mut self) -> Option<Action> {
        self.wind_down()
            .or_else(|| self.seal())
            .or_else(|| self.leave_handler())
            .or_else(|| self.leave_peer())
    }

    /// Makes the calls that come before a close, and begins the close if it is time.
    fn wind_down(&mut self) -> Option<Action> {
        if self.is_closing() {
            return None;
        }
        if self.input == Input::Ended {
            self.input = Input::Over;
            return Some(Action::Call(Call::InputEnd));
        }
        let has_no_input = self.input > Input::Ending;
        let takes_no_input = self.phase == Phase::Finishing || self.called == Called::Stopping;
        let is_streaming = self.wants_drain && self.output == Output::Open;
        let is_asked_to_end = self.has_input_ended() || self.stop != Stop::NotAsked;
        if has_no_input && self.output != Output::Open
            || takes_no_input && self.has_failed()
            || self.phase == Phase::Finishing && self.is_settled() && !is_streaming
        {
            self.close(self.reason);
        } else if self.phase == Phase::Handshake && is_asked_to_end && !self.has_input {
            self.close(CloseReason::NoHandshake);
        } else if self.stop >= Stop::Goodbye && self.has_answered() {
            if self.called == Called::Open {
                self.called = Called::Stopping;
                return Some(Action::Call(Call::Stopping));
            } else if self.stop >= Stop::Close {
                self.close(CloseReason::Stopped);
            }
        }
        None
    }

    /// Has the mailbox refuse what could no longer be done.
    fn seal(&mut self) -> Option<Action> {
        let needed = match self.output {
            _ if self.is_closing() => Access::Sealed,
            Output::Open => Access::Open,
            _ => Access::NoFrames,
        };
        (self.access < needed).then(|| {
            self.access = needed;
            Action::Seal(needed)
        })
    }

    /// Makes a closing session's last calls.
    fn leave_handler(&mut self) -> Option<Action> {
        if !self.is_closing() || self.called == Called::Close {
            return None;
        }
        if self.input == Input::Invalid {
            self.input = Input::Over;
            return Some(Action::Call(Call::Invalid));
        }
        let action = match self.called {
            Called::Nothing => Action::GiveUp(self.reason),
            _ if self.has_output() && self.phase == Phase::Closing && self.stop != Stop::Close => {
                return None;
            }
            _ => Action::Call(Call::Close(self.reason)),
        };
        self.called = Called::Close;
        Some(action)
    }

    // ANCHOR: leave_peer
    /// Ends the output, and then the connection.
    ///
    /// A session that is cut off goes at once. That is a `Reset` if it was aborted, if it `has_failed`,
    /// or if it still `has_output`, and otherwise a `Release`.
    ///
    /// Any other does nothing while it `has_output`, nor at the stage `Stop::Close`. After that, an
    /// output that is `Ending` becomes `Complete` by `CloseTransport`, and one that is `Complete` gets a
    /// `Fin`, and stays so until that is reported sent.
    ///
    /// A closing session is released only when a FIN has gone each way.
    pub(super) fn leave_peer(&mut self) -> Option<Action> {
        if self.phase >= Phase::CutOff {
            // A peer that has missed some frames must not take the end for an orderly one.
            let has_lost = self.phase == Phase::Aborted || self.has_failed() || self.has_output();
            return Some(if has_lost { Action::Reset } else { Action::Release });
        }
        match self.output {
            _ if self.has_output() || self.stop == Stop::Close => None,
            Output::Ending => {
                self.output = Output::Complete;
                Some(Action::CloseTransport)
            }
            Output::Complete => Some(Action::Fin),
            // Closing a socket that gets input later makes the system send a reset, which destroys
            // what the peer has not yet read.
            Output::FinSent if self.is_closing() && self.socket == Socket::Ended => {
                Some(Action::Release)
            }
            _ => None,
        }
    }
    // ANCHOR_END: leave_peer
}
