//! The game on one server: its settings, its store and its rooms (chapter 22).

use std::path::Path;
use std::time::Duration;

use strandline::io::{Actor, IoContext};
use strandline::net::{NetworkService, ServiceBuilder};
use strandline::observe::Logger;
use strandline::relay::Nats;
use strandline::sync::Arc;
use strandline::web::WebSocket;

use super::everyone::Everyone;
use super::page;
use super::protocol::{PROTOCOL, is_snapshot};
use super::room::Room;
use super::shared::Shared;
use crate::cli::Result;
use crate::servers::rooms::{RoomGuard, Rooms};
use crate::servers::scores::jetstream::JetStream;
use crate::servers::scores::name::Name;
use crate::servers::scores::open::open_store;

/// The longest line of chat fits with room to spare.
pub const MAX_MESSAGE: usize = 4096;
/// How long a player whose connection has dropped keeps their place.
const GRACE: Duration = Duration::from_secs(30);
/// Every room costs a tick, even with one person in it.
const MAX_ROOMS: usize = 256;
/// Snapshots never pile up, so only a client that has long stopped reading the chat gets here.
const HIGH_WATERMARK: usize = 256 << 10;

/// The game on one server.
pub struct Game {
    pub shared: Arc<Shared>,
    rooms: Arc<Rooms<Actor<Room>>>,
}

impl Game {
    /// The settings of a service for the game.
    pub fn service() -> ServiceBuilder {
        NetworkService::builder().high_watermark(HIGH_WATERMARK)
    }

    /// Loads the scores in the folder `data`. If they cannot be saved later on, `service` stops.
    /// With `nats`, the scores and the chat for everyone are shared with the other servers on that broker.
    pub fn open(
        service: &NetworkService,
        data: &Path,
        bots: usize,
        nats: Option<&Nats>,
        logger: &Logger,
    ) -> Result<Arc<Self>> {
        let metrics = service.metrics();
        let store = open_store(service, data, logger)?;
        let jetstream =
            nats.map(|nats| JetStream::open(nats, &store, data, service.context(), logger));
        let shared = Shared {
            jetstream: jetstream.transpose()?,
            store,
            bots,
            everyone: Everyone::new(nats)?,
            chat_limit: Default::default(),
            connections: metrics.gauge("strandline_play_players", "People connected."),
            tick_time: metrics.histogram("strandline_play_tick_seconds", "A room's ticks."),
            tick_lateness: metrics.histogram(
                "strandline_play_tick_lateness_seconds",
                "From when a tick was due until it began.",
            ),
        };
        Ok(Arc::new(Self {
            shared: Arc::new(shared),
            rooms: Rooms::new(metrics.gauge("strandline_play_rooms", "Rooms in use.")),
        }))
    }

    /// The codec for its listener, which also serves the page.
    pub fn codec() -> WebSocket {
        // ANCHOR: codec
        let codec = WebSocket::server().binary().protocol(PROTOCOL).max_message(MAX_MESSAGE);
        page::add_to(codec.resumable(GRACE).newest_only(is_snapshot))
        // ANCHOR_END: codec
    }

    /// The room called `name`. If there is none it is opened on `context`, unless too many are.
    pub(super) fn room(&self, name: &Name, context: &IoContext) -> Option<RoomGuard<Actor<Room>>> {
        let room = || Room::new(name.clone(), Arc::clone(&self.shared), Arc::clone(&self.rooms));
        self.rooms.acquire(name, |rooms| (rooms < MAX_ROOMS).then(|| Actor::new(context, room())))
    }
}
