//! The crate's one generator of random numbers.
//!
//! Invariant: the numbers depend on the seed and the stream alone, on every machine.

/// A generator of random numbers (SplitMix64). It is no secret what it will say next.
#[derive(Clone, Debug, Default)]
pub struct Dice(u64);

impl Dice {
    /// One of the many streams of numbers that `seed` stands for.
    pub fn new(seed: u64, stream: usize) -> Self {
        Self(Self(seed).next() ^ stream as u64)
    }

    /// A number below `limit`, which must not be 0.
    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    /// Any number.
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }
}
