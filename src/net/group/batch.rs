//! Broadcasts to one group that follow each other, gathered into one buffer (chapter 16).
//!
//! Invariant: a frame joins a batch only while nobody has been given that batch, and nothing else has
//! been broadcast behind it. So gathering changes no order.

use std::mem;

use crate::io::Permit;
use crate::net::outgoing::{Budget, SharedFrames};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Arc, Mutex, MutexGuard};

/// A batch takes no frame that would make it longer than this.
pub(super) const BATCH_SIZE: usize = 64 << 10;

#[derive(Default)]
pub(super) struct BroadcastBatch {
    contents: Mutex<Contents>,
    /// Relaxed is enough: a broadcast that comes after the one that set this sees it, and one that
    /// races with that may go on either side of it.
    has_successor: AtomicBool,
}

#[derive(Default)]
pub(super) struct Contents {
    bytes: Vec<u8>,
    frames: usize,
    causes: Vec<(usize, usize)>,
    /// They charge the frames to their senders until the members' turns have run.
    permits: Vec<Permit>,
    sealed: Option<Arc<SharedFrames>>,
}

impl BroadcastBatch {
    /// The contents, if a frame of `len` bytes may join them. Nobody can seal them meanwhile.
    pub fn open_for(&self, len: usize) -> Option<MutexGuard<'_, Contents>> {
        let contents = self.contents.lock().unwrap();
        let has_room = contents.frames == 0 || contents.bytes.len() + len <= BATCH_SIZE;
        let is_open = contents.sealed.is_none() && !self.has_successor.load(Relaxed);
        (has_room && is_open).then_some(contents)
    }

    pub fn note_successor(&self) {
        self.has_successor.store(true, Relaxed);
    }

    /// The frames as one buffer. The first call ends the gathering, and charges `budget`.
    pub fn seal(&self, budget: &Arc<Budget>) -> Arc<SharedFrames> {
        let Contents { bytes, frames, causes, sealed, .. } = &mut *self.contents.lock().unwrap();
        let share =
            || SharedFrames::new(&mem::take(bytes), *frames, mem::take(causes), budget.clone());
        sealed.get_or_insert_with(share).clone()
    }
}

impl Contents {
    pub fn add(&mut self, encoded: Vec<u8>) {
        match (Permit::answers_to(), self.causes.last_mut()) {
            (Some(cause), Some((last, bytes))) if cause == *last => *bytes += encoded.len(),
            (Some(cause), _) => self.causes.push((cause, encoded.len())),
            (None, _) => {}
        }
        self.permits.extend(Some(Permit::issue_exactly(encoded.len())).filter(Permit::is_charged));
        self.frames += 1;
        if self.bytes.is_empty() {
            self.bytes = encoded;
        } else {
            self.bytes.extend_from_slice(&encoded);
        }
    }
}
