//! The chat channel that the people of all rooms hear (chapters 22 and 24).

use strandline::net::{Room, SessionHandle};
use strandline::relay::{Nats, RelayRoom};
use strandline::web::WebSocket;

use crate::cli::Result;
use crate::servers::relayed::open_room;

pub enum Everyone {
    OnThisServer(Room),
    OnAllServers(RelayRoom),
}

impl Everyone {
    pub fn new(nats: Option<&Nats>) -> Result<Self> {
        let codec = WebSocket::server().binary();
        match nats {
            None => Ok(Self::OnThisServer(Room::new(codec))),
            Some(nats) => {
                Ok(Self::OnAllServers(open_room(nats, "strandline.play", "everyone", codec)?))
            }
        }
    }

    pub fn join(&self, member: SessionHandle) {
        match self {
            Self::OnThisServer(room) => room.join(member),
            Self::OnAllServers(room) => room.join(member),
        };
    }

    pub fn broadcast(&self, message: &[u8]) {
        match self {
            Self::OnThisServer(room) => room.broadcast(message),
            Self::OnAllServers(room) => room.broadcast(message),
        };
    }
}
