//! What all the rooms of one server share (chapter 22).

use strandline::observe::{Gauge, Histogram};
use strandline::sync::Arc;

use super::chat_limit::ChatLimit;
use super::everyone::Everyone;
use crate::servers::scores::jetstream::JetStream;
use crate::servers::scores::name::Name;
use crate::servers::scores::score_store::ScoreStore;
use crate::servers::scores::table::Score;

pub struct Shared {
    pub store: Arc<ScoreStore>,
    /// With a broker, where the scores of all servers meet.
    pub jetstream: Option<Arc<JetStream>>,
    /// How many bots each room has, while there is space for them.
    pub bots: usize,
    /// The people of all rooms, for the chat that everyone hears.
    pub everyone: Everyone,
    pub chat_limit: ChatLimit,
    pub connections: Gauge,
    /// How long the ticks of all rooms took.
    pub tick_time: Histogram,
    /// How long after they were due those ticks began.
    pub tick_lateness: Histogram,
}

impl Shared {
    /// Calls `then` with a player's score, once all of it is stored wherever scores are kept. A bot
    /// has no name there, and no score.
    pub fn with_score(
        &self,
        room: &Name,
        player: Option<Name>,
        then: impl FnOnce(Score) + Send + 'static,
    ) {
        match (player, &self.jetstream) {
            (None, _) => then(Score::default()),
            (Some(player), None) => then(self.store.score_in_room(room, &player)),
            (Some(player), Some(jetstream)) => jetstream.settle(room, &player, then),
        }
    }
}
