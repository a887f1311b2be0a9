//! What the bots are to do, and how that is shared among them (chapter 19).

use std::net::SocketAddr;
use std::time::Duration;

use strandline::web::WebSocket;

/// What the flags ask of the bots.
#[derive(Clone, Debug)]
pub struct Load {
    /// The servers to spread the bots over. Each has addresses, to be tried in turn.
    pub servers: Vec<Vec<SocketAddr>>,
    /// How to ask them for a WebSocket, if the bots are to speak that.
    pub websocket: Option<WebSocket>,
    /// How many bots.
    pub connections: u64,
    /// How long they send for.
    pub duration: Duration,
    /// How many frames a sender keeps in flight.
    pub window: u64,
    /// How long an arena bot waits between an answer and its next request.
    pub think: Duration,
    /// How many workers run them.
    pub threads: usize,
}

/// The server for the bot, or the room of bots, that has `number`.
pub fn server_for(servers: &[Vec<SocketAddr>], number: u64) -> &[SocketAddr] {
    &servers[(number % servers.len() as u64) as usize]
}

/// `total` cut into `parts` that differ by 1 at most.
pub fn shares(total: u64, parts: usize) -> impl Iterator<Item = u64> {
    let parts = parts as u64;
    (0..parts).map(move |part| total / parts + u64::from(part < total % parts))
}
