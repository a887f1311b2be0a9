//! What a handler can ask of a WebSocket session, beyond what any session offers (chapter 21).

use super::close::{Close, may_be_sent};
use super::state::WebSocketTransport;
use crate::http::Request;
use crate::net::Session;

/// More methods for a [`Session`] whose codec is a [`WebSocket`](super::WebSocket). On any other
/// session they find nothing, and `close_with` only closes.
///
/// ```
/// use strandline::net::{Handler, Session};
/// use strandline::web::WebSession;
///
/// struct Greeter;
///
/// impl Handler for Greeter {
///     fn on_open(&mut self, session: &mut Session) {
///         match session.request().and_then(|request| request.query("name")) {
///             Some(name) => session.send(format!("Hello, {name}")),
///             None => session.close_with(4000, "say who you are"),
///         }
///     }
///
///     fn on_frame(&mut self, _session: &mut Session, _message: &[u8]) {}
/// }
/// ```
pub trait WebSession {
    /// The request that a server has accepted. It is there only during
    /// [`on_open`](crate::net::Handler::on_open), so that an idle session does not keep it. A task
    /// has it throughout.
    fn request(&self) -> Option<&Request>;

    /// The subprotocol that both ends have agreed on, if any.
    fn protocol(&self) -> Option<&str>;

    /// What the peer's close frame said, if one has come.
    fn peer_close(&self) -> Option<&Close>;

    /// Like [`Session::close`], with this in the close frame. `reason` is cut to 123 bytes. If a
    /// code has been chosen already, that one stays.
    ///
    /// # Panics
    ///
    /// If `code` is not from 1000 to 1003, 1007 to 1014, or 3000 to 4999.
    fn close_with(&mut self, code: u16, reason: &str);
}

impl WebSession for Session<'_> {
    fn request(&self) -> Option<&Request> {
        self.transport::<WebSocketTransport>()?.request.as_ref()
    }

    fn protocol(&self) -> Option<&str> {
        self.transport::<WebSocketTransport>()?.protocol()
    }

    fn peer_close(&self) -> Option<&Close> {
        self.transport::<WebSocketTransport>()?.peer_close()
    }

    fn close_with(&mut self, code: u16, reason: &str) {
        assert!(may_be_sent(code), "{code} is not a WebSocket close code that may be sent");
        if let Some(transport) = self.transport_mut::<WebSocketTransport>() {
            transport.choose_close(Close::new(code, reason));
        }
        self.close();
    }
}
