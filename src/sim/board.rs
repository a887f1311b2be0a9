//! Makes a board for one of the book's levels, in which the reader decides where faults strike.
//!
//! A run with one more fault tells the same story as its parent up to that fault. So the place at
//! which the two logs part is where the reader is asked.
//!
//! Invariant: the threads always run in their default order.

use super::entry::{Entry, EntryKind, is_in_std};
use super::plan::{Plan, THREAD, detours};
use super::run::{Run, Runner};
use crate::explore::level::{Actor, Board, Ending, Move, Position, Step};
use crate::vec_map::VecMap;

struct Builder<'a> {
    runner: &'a Runner,
    depth: usize,
    board: Board,
}

/// Every run with at most `depth` faults.
pub(super) fn every_run(runner: &Runner, depth: usize) -> Board {
    let mut builder = Builder { runner, depth, board: Board::default() };
    let calm = runner.follow(&Plan::default());
    builder.board.actors = calm.hosts.clone();
    // Before the first chance of a fault there is nothing to decide.
    let first = builder.children(&calm).first().map_or(0, |(row, _)| *row);
    builder.add_position(&calm, first);
    builder.add_run(&calm, 0, first);
    builder.board
}

impl Builder<'_> {
    /// Adds what `run` does from row `row` of its log on, as moves from position `at`.
    fn add_run(&mut self, run: &Run, mut at: usize, mut row: usize) {
        let mut chances = self.children(run);
        chances.or_default(run.log.len());
        for (next_row, children) in chances {
            if next_row > row {
                let steps: Vec<Step> = run.log[row..next_row].iter().map(step).collect();
                let Step { actor, ref text, is_fault, .. } = steps[0];
                let label = if is_fault { text.clone() } else { "Carry on".into() };
                let to = self.add_position(run, next_row);
                let moves = &mut self.board.positions[at].moves;
                moves.insert(
                    if is_fault { moves.len() } else { 0 },
                    Move { actor, label, steps, to },
                );
                (at, row) = (to, next_row);
            }
            for child in &children {
                self.add_run(child, at, row);
            }
        }
        if !self.board.positions[at].moves.is_empty() {
            // A fault could have come after the last row, so ending is a choice too.
            let actor = self.board.positions[at].moves[0].actor;
            let to = self.add_position(run, row);
            let end = Move { actor, label: "Carry on".into(), steps: Vec::new(), to };
            self.board.positions[at].moves.insert(0, end);
            at = to;
        }
        self.board.positions[at].ending =
            Some(run.failure.clone().map_or(Ending::Passed, Ending::Failed));
    }

    /// The runs with one more fault than `run`, by the row at which they part from it.
    fn children(&self, run: &Run) -> VecMap<usize, Vec<Run>> {
        let mut children: VecMap<usize, Vec<Run>> = VecMap::new();
        for question in &run.open_questions {
            if question.topic == THREAD || run.plan.0.len() >= self.depth {
                continue;
            }
            for answer in detours(question) {
                let child = self.runner.follow(&run.plan.and(answer));
                let rows = run.log.iter().zip(&child.log);
                let shared = rows.take_while(|(ours, theirs)| step(ours) == step(theirs)).count();
                // Two answers can come to the same, as half of three bytes and one of them do.
                let siblings = children.or_default(shared);
                let is_same = |it: &Run| it.log.iter().map(step).eq(child.log.iter().map(step));
                if !siblings.iter().any(is_same) {
                    siblings.push(child);
                }
            }
        }
        children
    }

    /// How things stand before `row`. Each host is at the line of its next system call.
    fn add_position(&mut self, run: &Run, row: usize) -> usize {
        let actors = (0..run.hosts.len()).map(|host| {
            let next = run.log[row..].iter().filter(|entry| entry.host == host).find_map(|entry| {
                step(entry).place.filter(|_| !matches!(entry.kind, EntryKind::Fault(_)))
            });
            Actor { place: next, ..Actor::default() }
        });
        let struck = run.log[..row].iter().filter(|entry| step(entry).is_fault).count();
        let values = vec![("faults left".into(), self.depth.saturating_sub(struck).to_string())];
        self.board.positions.push(Position {
            actors: actors.collect(),
            values,
            ..Position::default()
        });
        self.board.positions.len() - 1
    }
}

fn step(entry: &Entry) -> Step {
    Step {
        actor: entry.host,
        text: entry.sentence(false),
        place: entry.place.filter(|place| !is_in_std(place.file())),
        is_fault: matches!(entry.kind, EntryKind::Fault(_)),
    }
}
