//! The arena: a small persistent game, on the engine's public API alone (chapter 18).
//!
//! A hit passes through four owners, and none of them waits for another:
//!
//! | Owner | Runs as | Owns |
//! | --- | --- | --- |
//! | `handler` | a session's handler | the order of one client's requests |
//! | `room` | a [`JobQueue`](strandline::exec::JobQueue) | who is there, and the order of what they hear |
//! | `player` | an [`Actor`](strandline::io::Actor) | the hit points |
//! | `score_store` | a [`DbTaskQueue`](strandline::store::DbTaskQueue) | what survives a crash |
//!
//! Invariant: nobody is told of a change to a score before that change is durable.

// Lines in.
pub(super) mod request;
mod telnet;

// The game.
mod audience;
mod game;
mod handler;
#[cfg(not(feature = "mine-18"))]
mod player;
#[cfg(feature = "mine-18")]
#[path = "../../../../../exercises/18_arena/player.rs"]
#[rustfmt::skip]
mod player;
mod reply;
mod room;
mod roster;

#[cfg(test)]
mod game_tests;
#[cfg(test)]
mod player_fixture;
#[cfg(test)]
mod player_tests;
#[cfg(test)]
mod request_tests;
#[cfg(test)]
mod telnet_tests;

pub use game::{Arena, MAX_LINE};
