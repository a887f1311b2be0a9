//! What all the sessions of one arena share (chapter 18).

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use strandline::PanicHook;
use strandline::io::IoContext;
use strandline::net::{Codec, Lines, NetworkService, ServiceBuilder, StopHandle};
use strandline::observe::Logger;

use super::room::Room;
use super::roster::Roster;
use super::telnet::TelnetLines;
use crate::cli::Result;
use crate::servers::rooms::{RoomGuard, Rooms};
use crate::servers::scores::name::Name;
use crate::servers::scores::open::{log_panics, open_store};
use crate::servers::scores::score_store::ScoreStore;

/// The longest line that a player may send, unless `--max-frame` says otherwise.
pub const MAX_LINE: usize = 4096;

/// What all sessions share.
pub struct Arena {
    pub(super) store: Arc<ScoreStore>,
    pub(super) roster: Arc<Roster>,
    pub(super) rooms: Arc<Rooms<Room>>,
    panics: PanicHook,
    pub(super) lobby: Name,
    pub(super) max_line: usize,
    stop: StopHandle,
}

impl Arena {
    /// The settings of a service for people, who think between lines.
    pub fn service() -> ServiceBuilder {
        let builder = NetworkService::builder();
        builder.idle_timeout(Duration::from_secs(600)).high_watermark_frames(10_000)
    }

    /// Loads the game in the folder `data`. If it cannot be saved later on, `service` stops, and
    /// that stop returns the cause.
    pub fn open(
        service: &NetworkService,
        data: &Path,
        max_line: usize,
        logger: &Logger,
    ) -> Result<Arc<Self>> {
        let (store, metrics) = (open_store(service, data, logger)?, service.metrics());
        Ok(Arc::new(Self {
            store,
            roster: Roster::new(metrics.gauge("strandline_arena_players", "Players online.")),
            rooms: Rooms::new(metrics.gauge("strandline_arena_rooms", "Rooms in use.")),
            panics: log_panics(logger),
            lobby: Name::new("lobby").expect("it is a name"),
            max_line,
            stop: service.stop_handle(),
        }))
    }

    /// The codec for its listener. Empty lines reach the handler, to count against its rate limit.
    pub fn lines(&self) -> impl Codec + use<> {
        TelnetLines::new(Lines::new(self.max_line).keep_empty())
    }

    /// The room called `name`, which is made on `context` if there is none.
    pub(super) fn room(&self, name: &Name, context: &IoContext) -> RoomGuard<Room> {
        let make = |_| Some(Room::new(context, self.panics.clone()));
        self.rooms.acquire(name, make).expect("the arena has no limit on rooms")
    }

    /// A failure stops the service, which is the cheaper thing to ask about.
    pub(super) fn has_failed(&self) -> bool {
        self.stop.is_stopping() && self.store.has_failed()
    }
}
