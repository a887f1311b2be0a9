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
// As handed out: 2ee7adc6eee82de3

//! The rules by which a session ends (chapter 17).
//!
//! Invariant: whatever the mailbox has accepted goes ahead of `on_close` and of the FIN, or else the
//! session ends with a reset.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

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
        todo!("step 3: leave_peer")
    }
}
