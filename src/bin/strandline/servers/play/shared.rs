//! What all the rooms of one server share (chapter 22).

use strandline::observe::{Gauge, Histogram};
use strandline::sync::Arc;

use super::everyone::Everyone;
use crate::servers::scores::score_store::ScoreStore;

pub struct Shared {
    pub store: Arc<ScoreStore>,
    /// How many bots each room has, while there is space for them.
    pub bots: usize,
    /// The people of all rooms, for the chat that everyone hears.
    pub everyone: Everyone,
    pub connections: Gauge,
    /// How long the ticks of all rooms took.
    pub tick_time: Histogram,
    /// How long after they were due those ticks began.
    pub tick_lateness: Histogram,
}
