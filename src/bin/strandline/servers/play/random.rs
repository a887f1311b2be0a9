//! Numbers that look random and follow from a seed, for bots and tests.

/// A linear congruential generator, with Knuth's constants.
pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // The low bits of such a generator repeat soon.
        (self.0 >> 32) as u32 % limit
    }
}
