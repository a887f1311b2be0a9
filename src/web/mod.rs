//! WebSocket for servers and clients, and HTTP [routes](Routes) (chapter 21).
//!
//! [`WebSocket`] is a codec that brings its own transport. Give it to a listener or a connector, and
//! each message is a frame to an ordinary [`Handler`](crate::net::Handler):
//!
//! ```no_run
//! use strandline::net::{Handler, NetworkService, Session};
//! use strandline::web::WebSocket;
//!
//! struct Chat;
//!
//! impl Handler for Chat {
//!     fn on_frame(&mut self, session: &mut Session, message: &[u8]) {
//!         session.broadcast(message);
//!     }
//! }
//!
//! fn main() -> std::io::Result<()> {
//!     let service = NetworkService::builder().start()?;
//!     service.listen("127.0.0.1:9000", WebSocket::server(), || Chat)?;
//!     service.run_until_signal()
//! }
//! ```
//!
//! It follows RFC 6455, and has no extensions, so no compression.

// The protocol, with no socket in it.
mod base64;
mod close;
#[cfg(not(feature = "mine-21"))]
mod frame;
#[cfg(feature = "mine-21")]
#[path = "../../exercises/21_websocket/frame.rs"]
#[rustfmt::skip]
mod frame;
#[cfg(test)]
mod frame_tests;
mod handshake;
#[cfg(test)]
mod handshake_tests;
mod message;
mod origin;
mod receiver;
#[cfg(test)]
mod receiver_tests;
mod record;
mod role;
mod routes;
mod sha1;
mod utf8;

// The protocol, joined to the engine.
mod exchange;
mod opening;
mod resume;
mod resumption;
mod serve;
mod session;
mod state;
mod transport;
mod websocket;

#[cfg(test)]
mod metrics_tests;
#[cfg(test)]
mod resume_tests;
#[cfg(test)]
mod routes_tests;
#[cfg(test)]
mod websocket_tests;

#[cfg(test)]
mod fixture;

pub use crate::http::{Request, Response};
pub use close::Close;
pub use frame::apply_mask;
pub use message::Message;
pub use resume::control::random_token;
pub(crate) use routes::Answered;
pub use routes::Routes;
pub use session::WebSession;
pub use websocket::WebSocket;
