//! What a program does with one connection (chapter 15).

use std::any::Any;

use super::shared::Session;
use crate::net::close_reason::CloseReason;

/// One connection's state and behaviour.
///
/// Calls never overlap and no lock is held during them, though they may come on different threads.
/// They should not block, since other sessions share the thread. A panic closes this session only.
///
/// ```
/// use strandline::net::{Handler, Session};
///
/// /// Answers each frame with how many there have been.
/// struct Tally(u64);
///
/// impl Handler for Tally {
///     fn on_frame(&mut self, session: &mut Session, _frame: &[u8]) {
///         self.0 += 1;
///         session.send(self.0.to_string());
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Handler: Any + Send {
    /// The first call. What it sends goes out ahead of anything sent to the session from elsewhere.
    fn on_open(&mut self, session: &mut Session) {}

    /// A frame has arrived. It is borrowed from the read buffer, so copy what you keep.
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]);

    /// The turn has no more frames for the handler, and may have had none. A handler that gathers
    /// frames deals with them here, and what it sends joins the turn's one write.
    fn on_read_complete(&mut self, session: &mut Session) {}

    /// The codec is skipping a frame that is too long. The session stays open.
    fn on_oversize(&mut self, session: &mut Session) {}

    /// The codec or the transport has found the input invalid, and says `why`. This comes after the
    /// replies that are owed, so an error that it sends is the last frame. The session then closes.
    fn on_invalid(&mut self, session: &mut Session, why: &str) {}

    /// The socket has taken all that was sent, as [`Session::request_drain`] asked to be told. If
    /// the session closes first, [`on_close`](Self::on_close) comes in place of this.
    fn on_drain(&mut self, session: &mut Session) {}

    /// The peer has ended its stream between frames, and may still be reading. By default the
    /// session closes once its replies are sent. A handler that does not close it can go on sending.
    fn on_input_end(&mut self, session: &mut Session) {
        session.close_when_done();
    }

    /// The connection of a [resumable](crate::web::WebSocket::resumable) session has dropped. What is
    /// sent from now on waits for the peer. If that does not come back, `on_close` is told
    /// [`Lost`](CloseReason::Lost).
    fn on_away(&mut self, session: &mut Session) {}

    /// The peer is back, on another connection.
    fn on_back(&mut self, session: &mut Session) {}

    /// The service is stopping, and no frame will follow. This is the time to say goodbye.
    fn on_stopping(&mut self, session: &mut Session) {}

    /// The last call, made exactly once. It comes when the socket has taken all that was sent, or
    /// when the session is cut off, or when a stop is about to close what the session may depend on.
    /// Handles no longer reach the session; what this call sends still goes out ahead of the FIN, if
    /// the socket will take it.
    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {}

    /// How many bytes of its peer's input the handler holds, which count against the service's
    /// [budget](crate::net::ServiceBuilder::max_buffered). It is asked at the end of each turn.
    fn buffered(&self) -> usize {
        0
    }
}
