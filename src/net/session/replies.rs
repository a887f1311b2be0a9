//! Replies that finish out of order and leave in order (chapter 15).
//!
//! Invariant: each place in a session's queue has one [`Reply`], which fills it exactly once.

use std::{fmt, mem};

use super::shared::{ALWAYS, Command, Session, SessionShared};
use crate::io::Permit;
use crate::net::codec::Encoder;
use crate::sync::Arc;

/// A place in a session's output, kept for a reply that is not ready yet. It comes from
/// [`Session::defer`]. Dropping it gives the place up.
///
/// ```
/// use strandline::net::{Handler, Session};
///
/// struct Shout;
///
/// impl Handler for Shout {
///     fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
///         let (reply, words) = (session.defer(), frame.to_vec());
///         std::thread::spawn(move || reply.send(words.to_ascii_uppercase()));
///     }
/// }
/// ```
#[must_use = "dropping this gives up the reply's place"]
pub struct Reply {
    session: Arc<SessionShared>,
    /// `None` if the output had ended, and so no place was kept.
    number: Option<u64>,
    /// The codec that the session had switched to when the place was kept, if any.
    encoder: Option<Arc<dyn Encoder>>,
    encoded: Vec<u8>,
}

impl Reply {
    /// Puts `frame` in this place, from any thread. If the session has been cut off, it is dropped.
    pub fn send(mut self, frame: impl AsRef<[u8]>) {
        let encoder = self.encoder.as_deref().unwrap_or(&*self.session.endpoint.encoder);
        self.encoded = encoder.to_vec(frame.as_ref());
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            self.session.command(Command::Reply(number, mem::take(&mut self.encoded)));
        }
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reply").field(&self.session.id).finish()
    }
}

impl Session<'_> {
    /// Keeps a place for a reply that will be ready later, while further frames are handled.
    ///
    /// What this session [`send`](Self::send)s or defers afterwards waits behind that place, and
    /// counts as backlog. Frames from handles and broadcasts do not wait. A close waits for the reply.
    pub fn defer(&mut self) -> Reply {
        let mut number = None;
        if self.core.machine.accepts_output() {
            number = Some(self.core.queue().reserve(Permit::frame_len()));
            self.limit_places();
        }
        self.cautions[0] = &ALWAYS;
        let encoder = self.core.extras().encoder.clone();
        Reply { session: self.shared.clone(), number, encoder, encoded: Vec::new() }
    }

    /// How many places are kept.
    pub(crate) fn places(&self) -> usize {
        self.core.queue.as_ref().map_or(0, |queue| queue.places())
    }

    /// Fills a place, unless the queue has been dropped, and sends all that no longer has to wait.
    pub(super) fn finish_reply(&mut self, number: u64, encoded: Vec<u8>) {
        if !self.core.machine.is_reserved() {
            return;
        }
        self.core.queue().fill(number, encoded);
        self.catch_up();
        self.answering(|session| {
            while let Some((pieces, frames)) = session.core.queue().pop_filled() {
                pieces.iter().for_each(|piece| session.unwritten.output.put(piece));
                session.count_frames(frames);
            }
        });
        self.limit_places();
    }
}
