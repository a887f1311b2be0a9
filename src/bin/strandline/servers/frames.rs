//! The two smallest servers, which speak frames.

use std::io;

use strandline::net::{Handler, Session};
use strandline::task::Connection;

/// Returns each frame to its sender.
pub struct Echo;

impl Handler for Echo {
    #[inline]
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.send(frame);
    }
}

/// The same as a task.
pub async fn echo(mut connection: Connection) -> io::Result<()> {
    loop {
        let frame = connection.recv().await?;
        connection.send(frame).await?;
    }
}

/// Sends each frame to every client.
pub struct Fanout;

impl Handler for Fanout {
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.broadcast(frame);
    }
}
