//! Sessions for tasks: listening and connecting (chapter 23).
//!
//! Underneath is an ordinary handler, so codecs, transports, rooms and limits work as they do for any.

// Each of these modules uses only the ones before it.

mod error;

mod frames;

mod inbox;

mod sender;

mod value;

mod handler;

#[cfg(test)]
mod parity_tests;
#[cfg(test)]
mod tests;

pub use error::RecvError;
pub use handler::AsyncHandler;
pub use sender::Sender;
pub use value::Connection;

use std::io;
use std::net::ToSocketAddrs;

use crate::io::Promise;
use crate::net::{Codec, Connector, Listener, NetworkService};
use crate::sync::Arc;
use inbox::Inbox;

impl NetworkService {
    /// Like [`listen`](Self::listen), with a task for each connection. Each task runs a clone of
    /// `serve`, as [`AsyncHandler::new`] describes.
    pub fn listen_async<F>(
        &self,
        address: impl ToSocketAddrs,
        codec: impl Codec,
        serve: impl FnOnce(Connection) -> F + Clone + Send + Sync + 'static,
    ) -> io::Result<Listener>
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        self.listen(address, codec, move || AsyncHandler::new(serve.clone()))
    }
}

impl<C: Codec> Connector<C> {
    /// Like [`connect_then`](Self::connect_then), with a future in place of the callback.
    ///
    /// The connect begins in this call, and looking up a host name blocks. If the future is dropped,
    /// the connection is closed as soon as it has been made.
    pub fn connect_async<A: ToSocketAddrs>(
        &self,
        to: A,
    ) -> impl Future<Output = io::Result<Connection>> + use<C, A> {
        let ((promise, outcome), inbox) = (Promise::new(), Arc::new(Inbox::new(false)));
        self.connect_then(to, AsyncHandler::with(inbox.clone(), None), |connected| {
            promise.keep(connected.map(|session| Connection::new(session, inbox, None)));
        });
        async { outcome.await.unwrap_or_else(|| Err(io::Error::other("the service has stopped"))) }
    }
}
