//! Players' names and scores, and the store that keeps them for both games (chapter 18).

pub mod event;
pub mod jetstream;
pub mod journal;
pub mod name;
pub mod open;
pub mod score_store;
pub mod snapshot;
pub mod table;
mod writing_system;

#[cfg(test)]
mod jetstream_tests;
#[cfg(test)]
mod name_tests;
#[cfg(test)]
mod snapshot_tests;
