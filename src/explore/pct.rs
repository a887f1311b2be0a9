//! Probabilistic concurrency testing (PCT), after Burckhardt, Kothari, Musuvathi and Nagarakatte.
//!
//! Each thread gets a random priority. At a few random decisions, the *change points*, the thread
//! that would have run drops below all the others. One thread can so stand still for most of a long
//! run, which a die thrown at every step almost never allows.
//!
//! Invariant: of the threads that can run and have not yielded, the highest in priority does.

use super::dice::Dice;

/// A run has fewer change points than this. Few bugs need more.
const MAX_DEPTH: usize = 4;

pub(super) struct Pct {
    dice: Dice,
    /// For each thread. Those that have dropped are negative.
    priorities: Vec<isize>,
    lowest: isize,
    /// Numbers of decisions.
    change_points: Vec<usize>,
    /// How many decisions a run is expected to make.
    length: usize,
}

impl Pct {
    pub fn new(seed: u64, run: usize, length: usize) -> Self {
        let (mut dice, length) = (Dice::new(seed, run), length.max(1));
        let change_points = (0..(run + 1) % MAX_DEPTH).map(|_| dice.below(length)).collect();
        Self { dice, priorities: Vec::new(), lowest: 0, change_points, length }
    }

    /// Answers with an index into `ready`, or with `early`, the option that lets a deadline pass.
    pub fn pick(&mut self, decision: usize, ready: &[usize], early: Option<usize>) -> usize {
        if self.change_points.contains(&decision) {
            let first = ready[self.highest(ready)];
            self.lowest -= 1;
            self.priorities[first] = self.lowest;
        }
        match early {
            Some(early) if self.dice.below(self.length) == 0 => early,
            _ => self.highest(ready),
        }
    }

    /// Answers a question that is not about threads. Those with a cost, such as whether to wake
    /// for no reason, are rarer than that one, so each gets a fair chance.
    pub fn answer(&mut self, options: usize, free: usize) -> usize {
        let among = if self.dice.below(8) == 0 { options } else { free };
        self.dice.below(among)
    }

    fn highest(&mut self, ready: &[usize]) -> usize {
        while ready.iter().any(|&thread| thread >= self.priorities.len()) {
            self.priorities.push(self.dice.below(1 << 30) as isize);
        }
        (0..ready.len()).max_by_key(|&option| self.priorities[ready[option]]).unwrap_or(0)
    }
}
