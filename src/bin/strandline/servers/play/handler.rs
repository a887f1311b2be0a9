//! One connection to the game: it finds the room, and passes messages on to it (chapter 22).
//!
//! Invariant: a room is given only messages that decode, and at most 200 a second from one client.

use strandline::io::Actor;
use strandline::net::{CloseReason, Handler, Session, SessionId};
use strandline::sync::{Arc, Instant};
use strandline::web::WebSession;

use super::Game;
use super::connection::Connection;
use super::protocol::{ClientMessage, close_code};
use super::room::Room;
use crate::servers::rate_limit::RateLimiter;
use crate::servers::rooms::RoomGuard;
use crate::servers::scores::name::Name;

const DEFAULT_ROOM: &str = "lobby";

pub struct PlayHandler {
    game: Arc<Game>,
    rate_limit: RateLimiter,
    room: Option<RoomGuard<Actor<Room>>>,
}

impl Game {
    /// The handler for one connection.
    pub fn handler(self: &Arc<Self>) -> PlayHandler {
        let rate_limit = RateLimiter::new(Instant::now());
        PlayHandler { game: Arc::clone(self), rate_limit, room: None }
    }
}

impl Handler for PlayHandler {
    fn on_open(&mut self, session: &mut Session) {
        self.game.shared.connections.add(1);
        if let Err((code, reason)) = self.join(session) {
            session.close_with(code, &reason);
        }
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        if let Some(wait) = self.rate_limit.after_line(Instant::now()) {
            session.hold_for(wait);
        }
        let (Some(room), Some(message)) = (&self.room, ClientMessage::decode(frame)) else {
            return session.close_with(close_code::MALFORMED, "The server did not understand.");
        };
        let id = session.id();
        room.post(move |room| room.receive(id, message));
    }

    fn on_away(&mut self, session: &mut Session) {
        self.tell_room(session, Room::note_away);
    }

    fn on_back(&mut self, session: &mut Session) {
        self.tell_room(session, Room::note_back);
    }

    fn on_stopping(&mut self, session: &mut Session) {
        if let Some(room) = &self.room {
            let hold = session.hold();
            room.post(move |room| room.stop(hold));
        }
    }

    fn on_close(&mut self, session: &mut Session, _reason: CloseReason) {
        self.game.shared.connections.add(-1);
        self.tell_room(session, Room::leave);
        self.room = None;
    }
}

impl PlayHandler {
    /// Has the room, if this client is in one, act on some `news` of the session.
    fn tell_room(&self, session: &Session, news: fn(&mut Room, SessionId)) {
        if let Some(room) = &self.room {
            let id = session.id();
            room.post(move |room| news(room, id));
        }
    }

    /// Reads `?room=ROOM&name=NAME&token=TOKEN`. An error is the code and the reason to close with:
    /// a page is not shown why an HTTP request was refused.
    fn join(&mut self, session: &mut Session) -> Result<(), (u16, String)> {
        let request = session.request().expect("the request is there during on_open");
        let [room, name, token] = ["room", "name", "token"].map(|key| request.query(key));
        let room = room.filter(|room| !room.trim().is_empty());
        let room = read_name("room", room.as_deref().unwrap_or(DEFAULT_ROOM))?;
        let name = read_name("name", &name.unwrap_or_default())?;

        let no_room = || (close_code::FULL, "This server cannot open any more rooms.".to_owned());
        let room = self.game.room(&room, session.context()).ok_or_else(no_room)?;
        let address = session.peer_addr().expect("it never fails").ip();
        let actor = Actor::clone(&room);
        let connection = Connection::new(session.handle(), address, token);
        room.post(move |room| room.join(&actor, name, connection));
        self.room = Some(room);
        Ok(())
    }
}

fn read_name(what: &str, text: &str) -> Result<Name, (u16, String)> {
    let refuse = |rule| (close_code::BAD_NAME, format!("Choose another {what}: {rule}."));
    Name::new(text.trim()).map_err(refuse)
}
