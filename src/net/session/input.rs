//! The bytes that a session has read and not yet used (chapter 15).
//!
//! Reads go into a buffer that the worker owns. A session keeps only what is left at the end of its
//! turn, which is usually nothing.
//!
//! Invariant: memory follows the bytes received, never a length that the peer has promised.

/// New bytes stand this far into their buffer, so that small leftovers can be copied in front of
/// them. Larger ones stay where they are and the new bytes are copied to them, or a big frame that
/// trickles in would be copied again and again.
pub(super) const FRONT: usize = 128 << 10;

pub(super) struct Leftovers {
    bytes: Vec<u8>,
    /// How many of them have been used.
    start: usize,
}

/// The unused bytes during a turn. They are in the leftovers if there are any, or else in the buffer.
pub(super) struct Input<'turn> {
    buffer: &'turn mut [u8],
    start: usize,
    end: usize,
    leftovers: &'turn mut Option<Box<Leftovers>>,
}

impl<'turn> Input<'turn> {
    pub fn new(buffer: &'turn mut [u8], leftovers: &'turn mut Option<Box<Leftovers>>) -> Self {
        Self { buffer, start: 0, end: 0, leftovers }
    }

    /// Where to read to, once a turn.
    pub fn room(&mut self) -> &mut [u8] {
        &mut self.buffer[FRONT..]
    }

    /// Adds the first `len` bytes of the room, and then `more`.
    pub fn add(&mut self, len: usize, more: &[u8]) {
        let kept = self.leftovers.as_ref().map_or(&[][..], |kept| &kept.bytes[kept.start..]);
        let (middle, end) = (FRONT + len, FRONT + len + more.len());
        if kept.len() <= FRONT && end <= self.buffer.len() {
            (self.start, self.end) = (FRONT - kept.len(), end);
            self.buffer[self.start..FRONT].copy_from_slice(kept);
            self.buffer[middle..end].copy_from_slice(more);
            *self.leftovers = None;
            return;
        }
        let bytes = &mut self.leftovers.get_or_insert_with(|| Leftovers::new(&[])).bytes;
        // It grows by a quarter at a time, because doubling would waste up to half of the budget.
        if end - FRONT > bytes.capacity() - bytes.len() {
            bytes.reserve_exact((end - FRONT).max(bytes.len() / 4));
        }
        bytes.extend_from_slice(&self.buffer[FRONT..middle]);
        bytes.extend_from_slice(more);
    }

    /// The memory that the bytes lie in, which does not change as they are used, and where they start.
    pub fn bytes(&self) -> (&[u8], usize) {
        match &self.leftovers {
            None => (&self.buffer[..self.end], self.start),
            Some(kept) => (&kept.bytes, kept.start),
        }
    }

    pub fn consume(&mut self, len: usize) {
        *self.leftovers.as_mut().map_or(&mut self.start, |kept| &mut kept.start) += len;
    }

    /// Moves what is unused into the leftovers if it `is_wanted`, and returns the memory they take.
    pub fn put_away(&mut self, is_wanted: bool) -> usize {
        let (bytes, start) = self.bytes();
        if start == bytes.len() || !is_wanted {
            *self.leftovers = None;
        } else if self.leftovers.is_none() || start > bytes.len() / 2 {
            *self.leftovers = Some(Leftovers::new(&bytes[start..]));
        }
        self.start = self.end;
        self.leftovers.as_ref().map_or(0, |kept| kept.bytes.capacity())
    }
}

impl Leftovers {
    fn new(bytes: &[u8]) -> Box<Self> {
        Box::new(Self { bytes: bytes.to_vec(), start: 0 })
    }
}
