//! The servers that come with the engine, written against its public API (chapters 18 and 22).

// What they share.
mod flags;
mod rate_limit;
mod rooms;
pub mod scores;
mod server;

// The servers.
pub mod arena;
pub mod frames;
pub mod play;
mod relayed;
pub mod serve;

#[cfg(test)]
mod rate_limit_tests;
