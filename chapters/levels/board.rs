//! Makes a board from all the schedules of a scenario, and finds the shortest way to lose on it.
//!
//! A browser cannot run the explorer, so every run is made beforehand. What follows a position that
//! two runs share is explored only once, which turns millions of schedules into hundreds of runs.

use std::collections::{HashMap, VecDeque};

use strandline::explore::Explorer;
use strandline::explore::level::{Board, Ending, Moment, Move, Position, Step};

/// A level with more positions would make its page slow to load.
const MOST_POSITIONS: usize = 2_000;

/// Every schedule, with any number of preemptions.
pub fn every_schedule(
    explorer: &Explorer,
    scenario: impl Fn() + Copy + Send + Sync + 'static,
) -> Board {
    let (mut board, mut known) = (Board::default(), HashMap::new());
    // Each schedule still to run, as the answers up to its last that is not 0.
    let mut waiting = vec![Vec::new()];
    while let Some(answers) = waiting.pop() {
        let run = explorer.play(scenario, answers.clone());
        board.actors = run.actors;

        let (mut previous, mut horizon) = (None, run.options.len());
        for Moment { decisions, identity, steps, position } in run.moments {
            let count = board.positions.len();
            let at = *known.entry(identity).or_insert(count);
            if at == count {
                board.positions.push(position);
            }
            if let Some(from) = previous.replace(at) {
                add_move(&mut board.positions[from], steps, at);
            }
            if at != count && decisions >= answers.len() {
                horizon = decisions;
                break;
            }
        }
        assert!(board.positions.len() <= MOST_POSITIONS, "the scenario is too large for a level");

        for decision in answers.len()..horizon {
            let defaults = vec![0; decision - answers.len()];
            for answer in 1..run.options[decision] {
                waiting.push([&answers[..], &defaults, &[answer]].concat());
            }
        }
    }
    board
}

fn add_move(from: &mut Position, steps: Vec<Step>, to: usize) {
    let Some(Step { actor, text, .. }) = steps.first() else { return };
    let new = Move { actor: *actor, label: text.clone(), steps, to };
    if !from.moves.contains(&new) {
        from.moves.push(new);
        from.moves.sort_by_key(|it| it.actor);
    }
}

/// The fewest moves that end in a failure, and that failure's message.
pub fn shortest_failure(board: &Board) -> Option<(Vec<&Move>, &str)> {
    let mut is_seen = vec![false; board.positions.len()];
    let mut paths = VecDeque::from([(0, Vec::new())]);
    while let Some((at, path)) = paths.pop_front() {
        if let Some(Ending::Failed(message)) = &board.positions[at].ending {
            return Some((path, message));
        }
        for next in &board.positions[at].moves {
            if !std::mem::replace(&mut is_seen[next.to], true) {
                paths.push_back((next.to, [&path[..], &[next]].concat()));
            }
        }
    }
    None
}
