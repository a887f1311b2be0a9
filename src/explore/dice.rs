//! Seeded random answers, for scenarios that are too large to search.
//!
//! Invariant: the answers depend on the seed and the run's number alone, on every machine.

/// A generator of random numbers (SplitMix64).
#[derive(Default)]
#[doc(hidden)]
pub struct Dice {
    state: u64,
    /// One decision in this many may be a preemption.
    odds: usize,
}

impl Dice {
    pub fn new(seed: u64, run: usize) -> Self {
        // Some bugs need many switches, and others need one thread to get far ahead.
        let mut dice = Self { state: seed, odds: 2 << (run % 5) };
        dice.state = dice.next() ^ run as u64;
        dice
    }

    /// Picks one of `options`, of which the first `free` are not preemptions.
    pub fn answer(&mut self, options: usize, free: usize) -> usize {
        let among = if self.below(self.odds) == 0 { options } else { free };
        self.below(among)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }
}
