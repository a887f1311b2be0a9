//! Every position that a scenario can reach, and the moves between them.
//!
//! Invariant: position 0 is the start, and no sequence of moves leads back to where it began.

use crate::explore::trace::Place;

/// All the runs of one scenario.
#[derive(Default)]
pub struct Board {
    /// The names of the threads, or of the hosts.
    pub actors: Vec<String>,
    pub positions: Vec<Position>,
}

#[derive(Default)]
pub struct Position {
    pub actors: Vec<Actor>,
    /// The shared variables, by name.
    pub values: Vec<(String, String)>,
    pub moves: Vec<Move>,
    pub ending: Option<Ending>,
}

/// How a thread or a host stands.
#[derive(Default)]
pub struct Actor {
    /// The line that it runs next, or waits in.
    pub place: Option<Place>,
    /// Why it cannot move, if it cannot.
    pub status: String,
    pub holds: Vec<String>,
}

#[derive(PartialEq)]
pub struct Move {
    pub actor: usize,
    pub label: String,
    pub steps: Vec<Step>,
    pub to: usize,
}

/// One row of the table of what has happened.
#[derive(PartialEq)]
pub struct Step {
    pub actor: usize,
    pub text: String,
    pub place: Option<Place>,
    pub is_fault: bool,
}

pub enum Ending {
    Passed,
    Failed(String),
}
