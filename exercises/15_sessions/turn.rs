// Exercise 15: Sessions and frames (book/src/ch15_sessions.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Length-prefixed frames
//   2. Lines
//   3. Take the state and put it back
//   4. The turn
//
// Grade it:  cargo run -- check 15   (or `watch 15`)
// Stuck?     cargo run -- hint 15
//
// Revision: 3
// As handed out: ef3fc9ec7c952634

//! One turn of a session: do what the machine says, and tell it what came of that (chapter 15).
//!
//! Nothing here decides anything, or keeps anything from one turn to the next.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::io::{self, ErrorKind};

use super::shared::Turn;
use crate::net::machine::{Action, Event};

impl Turn<'_> {
    /// Does each action that the machine asks for, until one of them ends the turn. Returns that one.
    // `self.core.machine.next_action()` asks. `Write` is `self.session().write()`, and the others have
    // methods of the turn: `take_mail`, `read`, `deliver`, `call`, `seal`, `give_up`, `close_transport`,
    // `send_fin` and `check`. `read` takes whether the bytes are wanted, and serves for `Discard` too.
    pub fn obey(&mut self) -> Action {
        todo!("step 4: obey")
    }

    /// Tells the machine what a read has come to.
    ///
    /// Bytes that are wanted go to `receive`, and so does the end of the stream, as no bytes. That end
    /// is then a `PeerFin`. So is an error, once it has gone to `Core::fail`. The socket is `Emptied`
    /// if it would block, and after a read that `has_emptied` it.
    // You need `self.core.machine.handle(event)`, `self.receive(len)`, `self.core.fail(error)` and
    // `self.core.socket.has_emptied(len, self.input.room())`.
    pub fn report_read(&mut self, result: io::Result<usize>, is_wanted: bool) {
        todo!("step 4: report_read")
    }

    fn send_fin(&mut self) {
        let result = self.core.socket.stream.send_fin();
        self.report_fin(result);
    }

    /// Reports `FinSent`, or gives the error to `Core::fail`. If the socket would block, as on Windows
    /// it can, there is nothing to report.
    pub fn report_fin(&mut self, result: io::Result<()>) {
        todo!("step 4: report_fin")
    }
}
