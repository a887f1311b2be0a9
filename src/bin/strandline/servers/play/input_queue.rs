//! A player's inputs, between their arrival and the ticks that apply them (chapter 22).
//!
//! Invariant: at most [`InputQueue::CAPACITY`] inputs wait, and they are the newest.

use std::collections::VecDeque;

use super::movement::Input;

/// The network delivers inputs in bunches, and this hands them out one by one.
#[derive(Debug, Default)]
pub struct InputQueue {
    waiting: VecDeque<Input>,
    applied: u16,
}

impl InputQueue {
    /// About a quarter of a second. An input that has waited longer is no longer what the player
    /// wants.
    pub const CAPACITY: usize = 16;

    /// Adds `input` at the back. If the queue is full, the oldest input makes room.
    pub fn push(&mut self, input: Input) {
        if self.waiting.len() == Self::CAPACITY {
            self.waiting.pop_front();
        }
        self.waiting.push_back(input);
    }

    /// Takes the oldest input, which from then on is the one that [`applied`](Self::applied) names.
    pub fn pop(&mut self) -> Option<Input> {
        let input = self.waiting.pop_front()?;
        self.applied = input.sequence;
        Some(input)
    }

    /// The sequence number of the last input that was taken, or 0 before the first.
    pub fn applied(&self) -> u16 {
        self.applied
    }

    /// How many inputs wait.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }
}
