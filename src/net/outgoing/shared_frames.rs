//! Encoded frames that many sessions send out of one buffer (chapter 16).
//!
//! The buffer must count against the budget once, however many queues it is in. So it carries its
//! own charge, and each queue keeps that alive until it has written the buffer.

use super::budget::Budget;
use crate::sync::Arc;

pub(crate) struct SharedFrames {
    pub bytes: Arc<[u8]>,
    pub frames: usize,
    /// The addresses of the sessions whose input led to some of the bytes, and to how many.
    causes: Vec<(usize, usize)>,
    budget: Arc<Budget>,
}

impl SharedFrames {
    pub fn new(
        bytes: &[u8],
        frames: usize,
        causes: Vec<(usize, usize)>,
        budget: Arc<Budget>,
    ) -> Arc<Self> {
        budget.add(bytes.len() as i64);
        Arc::new(Self { bytes: bytes.into(), frames, causes, budget })
    }

    /// How many of the bytes are replies to the input of the session at `address`.
    pub fn replies_to(&self, address: usize) -> usize {
        self.causes.iter().filter(|cause| cause.0 == address).map(|cause| cause.1).sum()
    }
}

impl Drop for SharedFrames {
    fn drop(&mut self) {
        self.budget.add(-(self.bytes.len() as i64));
    }
}
