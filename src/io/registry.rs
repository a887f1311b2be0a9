//! Who gets each socket's events (chapter 12).
//!
//! Invariant: a token reaches only the source that it was made for. A token is a slot and that
//! slot's generation, so an event fetched just before a socket closed cannot reach the slot's next
//! socket.

use crate::sync::Arc;
use crate::sys::Ready;

/// Something that owns a socket and wants its events.
pub(crate) trait Source: Send + Sync {
    /// Called with no lock held, possibly on several threads at once. A turn that was queued, and
    /// is not for an event, has `Ready::NONE`.
    fn on_ready(self: Arc<Self>, ready: Ready);
}

/// The index of the slot that `token` is for.
pub(crate) fn slot_of(token: u64) -> u32 {
    token as u32
}

/// Every idle session pays for a slot. As two vectors, a slot takes no padding.
#[derive(Default)]
pub(super) struct Registry {
    sources: Vec<Option<Arc<dyn Source>>>,
    generations: Vec<u32>,
    free: Vec<u32>,
}

impl Registry {
    pub fn insert(&mut self, source: Arc<dyn Source>) -> u64 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.sources.push(None);
            self.generations.push(0);
            self.sources.len() as u32 - 1
        });
        self.sources[slot as usize] = Some(source);
        u64::from(self.generations[slot as usize]) << 32 | u64::from(slot)
    }

    #[inline]
    pub fn get(&mut self, token: u64) -> Option<&mut Arc<dyn Source>> {
        let slot = slot_of(token) as usize;
        let is_current = *self.generations.get(slot)? == (token >> 32) as u32;
        self.sources[slot].as_mut().filter(|_| is_current)
    }

    pub fn get_at(&mut self, slot: u32) -> Option<&mut Arc<dyn Source>> {
        self.sources.get_mut(slot as usize)?.as_mut()
    }

    pub fn remove(&mut self, token: u64) -> Option<Arc<dyn Source>> {
        self.get(token)?;
        self.remove_at(slot_of(token))
    }

    pub fn remove_at(&mut self, slot: u32) -> Option<Arc<dyn Source>> {
        let source = self.sources.get_mut(slot as usize)?.take()?;
        self.generations[slot as usize] = self.generations[slot as usize].wrapping_add(1);
        self.free.push(slot);
        Some(source)
    }

    /// Removes every source.
    pub fn drain(&mut self) -> Vec<Arc<dyn Source>> {
        (0..self.sources.len() as u32).filter_map(|slot| self.remove_at(slot)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.sources.len()
    }
}
