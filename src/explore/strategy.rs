//! Where a run's answers come from, once its schedule has none.
//!
//! Invariant: a strategy only answers. Which questions a run asks depends on its rules alone.

use std::sync::Arc;

use super::dice::Dice;
use super::hook::Director;
use super::pct::Pct;
use super::reduction::Reduction;
use super::simplify::Guide;

#[derive(Default)]
pub(super) enum Strategy {
    #[default]
    Defaults,
    Random(Walk),
    Pct(Pct),
    Reduced(Box<Reduction>),
    Guided(Guide),
    /// Each answer in turn.
    Listed(std::vec::IntoIter<usize>),
    Directed(Arc<dyn Director>),
}

impl Strategy {
    /// Picks one of `options`, of which the first `free` are not preemptions. That is all that
    /// some strategies need to know.
    pub fn answer(&mut self, options: usize, free: usize) -> usize {
        match self {
            Self::Random(Walk { dice, odds, preemptions }) => {
                let among = if dice.below(*odds) == 0 && *preemptions > 0 { options } else { free };
                let answer = dice.below(among);
                *preemptions -= usize::from(answer >= free);
                answer
            }
            Self::Pct(pct) => pct.answer(options, free),
            Self::Listed(answers) => answers.next().unwrap_or(0),
            Self::Directed(director) => director.choose(options),
            Self::Defaults | Self::Reduced(_) | Self::Guided(_) => 0,
        }
    }
}

/// A random walk.
pub(super) struct Walk {
    dice: Dice,
    /// One decision in this many may be a preemption.
    odds: usize,
    /// How many more it may have.
    preemptions: usize,
}

impl Walk {
    pub fn new(seed: u64, run: usize) -> Self {
        // Some bugs need many switches, and others need one thread to get far ahead.
        let odds = [1, 2, 1, 4, 1, 8, 1, 16, 1, 32][run % 10];
        Self { dice: Dice::new(seed, run), odds, preemptions: usize::MAX }
    }

    /// One that spreads at most `preemptions` over a run of about `length` decisions.
    pub fn within(preemptions: usize, seed: u64, run: usize, length: usize) -> Self {
        Self { dice: Dice::new(seed, run), odds: 1 + length / 2 / preemptions.max(1), preemptions }
    }
}
