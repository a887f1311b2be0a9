//! One turn of a session: do what the machine says, and tell it what came of that (chapter 15).
//!
//! Nothing here decides anything, or keeps anything from one turn to the next.

use std::io::{self, ErrorKind};

use super::shared::Turn;
use crate::net::machine::{Action, Event};

impl Turn<'_> {
    // ANCHOR: run
    /// Does each action that the machine asks for, until one of them ends the turn. Returns that one.
    pub fn obey(&mut self) -> Action {
        loop {
            match self.core.machine.next_action() {
                Action::TakeMail => self.take_mail(),
                Action::Read => self.read(true),
                Action::Discard => self.read(false),
                Action::Deliver => self.deliver(),
                Action::Call(call) => self.call(call),
                Action::Write => self.session().write(),
                Action::Seal(access) => self.seal(access),
                Action::GiveUp(reason) => self.give_up(reason),
                Action::CloseTransport => self.close_transport(),
                Action::Fin => self.send_fin(),
                Action::Check => self.check(),
                end @ (Action::Sleep | Action::Yield | Action::Release | Action::Reset) => {
                    return end;
                }
            }
        }
    }
    // ANCHOR_END: run

    // ANCHOR: read
    /// Tells the machine what a read has come to.
    ///
    /// Bytes that are wanted go to `receive`, and so does the end of the stream, as no bytes. That end
    /// is then a `PeerFin`. So is an error, once it has gone to `Core::fail`. The socket is `Emptied`
    /// if it would block, and after a read that `has_emptied` it.
    pub fn report_read(&mut self, result: io::Result<usize>, is_wanted: bool) {
        match result {
            Ok(len) => {
                if is_wanted {
                    self.receive(len);
                }
                if len == 0 {
                    self.core.machine.handle(Event::PeerFin);
                } else if self.core.socket.has_emptied(len, self.input.room()) {
                    self.core.machine.handle(Event::Emptied);
                }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.core.machine.handle(Event::Emptied);
            }
            Err(error) => {
                self.core.fail(error);
                self.core.machine.handle(Event::PeerFin);
            }
        }
    }
    // ANCHOR_END: read

    fn send_fin(&mut self) {
        let result = self.core.socket.stream.send_fin();
        self.report_fin(result);
    }

    // ANCHOR: fin
    /// Reports `FinSent`, or gives the error to `Core::fail`. If the socket would block, as on Windows
    /// it can, there is nothing to report.
    pub fn report_fin(&mut self, result: io::Result<()>) {
        match result {
            Ok(()) => self.core.machine.handle(Event::FinSent),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => self.core.fail(error),
        }
    }
    // ANCHOR_END: fin
}
