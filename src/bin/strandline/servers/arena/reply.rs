//! A request whose answer comes from another thread (chapter 18).
//!
//! Invariant: while one lives, its session is given no further line. So requests take effect and
//! are answered in the order sent, whichever threads they pass through.

use strandline::net::{Hold, Session, SessionHandle};

// ANCHOR: reply
pub struct PendingReply {
    hold: Hold,
    given: bool,
}

impl Drop for PendingReply {
    /// The journal drops the work that it cannot save, and the reply with it.
    fn drop(&mut self) {
        if !self.given {
            let _ = self.session().send("error the arena cannot save anything just now");
        }
    }
}
// ANCHOR_END: reply

impl PendingReply {
    pub fn new(session: &mut Session) -> Self {
        Self { hold: session.hold(), given: false }
    }

    pub fn session(&self) -> &SessionHandle {
        self.hold.session()
    }

    /// Answers with `line`. If the session has gone, nobody is waiting for it.
    pub fn send(self, line: String) {
        let _ = self.session().send(line);
        self.already_sent();
    }

    /// The answer was a line that the whole room got.
    pub fn already_sent(mut self) {
        self.given = true;
    }
}
