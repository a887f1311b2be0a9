//! `serve fanout --nats`: several fanout servers that act as one (chapter 24).

use strandline::net::{Codec, Handler, Session};
use strandline::relay::{Nats, RelayRoom};

use super::server::Server;
use crate::cli::{Error, Result};

/// Sends each frame to every client of every server.
struct RelayedFanout(RelayRoom);

impl Handler for RelayedFanout {
    fn on_open(&mut self, session: &mut Session) {
        self.0.join(session.handle());
    }

    fn on_frame(&mut self, _session: &mut Session, frame: &[u8]) {
        self.0.broadcast(frame);
    }
}

/// Servers share a room if they give the same `name`, which must stand for one kind of frame.
pub(super) fn serve(server: Server, nats: &Nats, name: &str, codec: impl Codec) -> Result {
    let room = open_room(nats, "strandline.fanout", name, codec.clone())?;
    server.run(codec, move || RelayedFanout(room.clone()))
}

/// A room that spans servers, unless the broker forbids its subject.
pub(super) fn open_room(
    nats: &Nats,
    prefix: &str,
    name: &str,
    codec: impl Codec,
) -> Result<RelayRoom> {
    let room = RelayRoom::new(nats, prefix, name, codec)?;
    let advice = "Let the broker's user publish and subscribe on strandline.>";
    room.check_access().map_err(|error| Error::from(error).advise(advice))?;
    Ok(room)
}
