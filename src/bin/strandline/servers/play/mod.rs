//! `strandline play`: a game for browsers, at 60 ticks a second (chapter 22).
//!
//! A page sends what its player wants, and the server decides what happens. Each room is an actor:
//! its tick moves the `world`, and sends every player the changes since the last `snapshot`.

// The rules, with no socket and no clock.
pub mod geometry;
pub mod input_queue;
mod map;
pub mod movement;
pub mod pilot;
pub mod ship;
#[cfg(not(feature = "mine-22"))]
pub mod world;
#[cfg(feature = "mine-22")]
#[path = "../../../../../exercises/22_game/world.rs"]
#[rustfmt::skip]
pub mod world;

// What is sent.
pub mod protocol;
#[cfg(not(feature = "mine-22"))]
pub mod snapshot;
#[cfg(feature = "mine-22")]
#[path = "../../../../../exercises/22_game/snapshot.rs"]
#[rustfmt::skip]
pub mod snapshot;
#[cfg(not(feature = "mine-22"))]
pub mod prediction;
#[cfg(feature = "mine-22")]
#[path = "../../../../../exercises/22_game/prediction.rs"]
#[rustfmt::skip]
pub mod prediction;
#[cfg(not(feature = "mine-22"))]
pub mod window;
#[cfg(feature = "mine-22")]
#[path = "../../../../../exercises/22_game/window.rs"]
#[rustfmt::skip]
pub mod window;
mod wire;

// The server.
mod chat_limit;
mod command;
mod connection;
mod everyone;
mod game;
mod handler;
mod page;
mod player;
mod room;
mod shared;

// Its bots' side of the protocol.
pub mod client;

#[cfg(test)]
mod client_tests;
#[cfg(test)]
mod prediction_tests;
#[cfg(test)]
mod protocol_tests;
#[cfg(test)]
mod room_tests;
#[cfg(test)]
mod snapshot_tests;
#[cfg(test)]
mod window_tests;
#[cfg(test)]
mod world_tests;

pub use command::PLAY;
pub use game::Game;
