//! What the book's levels need of the library. `chapters/levels` makes them.
//!
//! This module serves the course, and is outside the crate's promise of compatibility.

#![allow(missing_docs)]

mod board;
mod threads;
mod watch;

pub use board::{Actor, Board, Ending, Move, Position, Step};
pub(super) use threads::play;
pub use threads::{Moment, Played};
pub use watch::{Watched, watch};
