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

#[derive(Default)]
pub(super) struct Registry {
    slots: Vec<Slot>,
    free: Vec<u32>,
}

#[derive(Default)]
struct Slot {
    generation: u32,
    source: Option<Arc<dyn Source>>,
}

impl Slot {
    fn token(&self, index: u32) -> u64 {
        u64::from(self.generation) << 32 | u64::from(index)
    }
}

impl Registry {
    pub fn insert(&mut self, source: Arc<dyn Source>) -> u64 {
        let index = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() as u32 - 1
        });
        let slot = &mut self.slots[index as usize];
        slot.source = Some(source);
        slot.token(index)
    }

    pub fn get(&mut self, token: u64) -> Option<&mut Arc<dyn Source>> {
        self.slot(token)?.source.as_mut()
    }

    pub fn remove(&mut self, token: u64) -> Option<Arc<dyn Source>> {
        self.slot(token)?;
        self.remove_at(slot_of(token))
    }

    pub fn remove_at(&mut self, index: u32) -> Option<Arc<dyn Source>> {
        let slot = self.slots.get_mut(index as usize)?;
        let source = slot.source.take()?;
        slot.generation = slot.generation.wrapping_add(1);
        self.free.push(index);
        Some(source)
    }

    /// Removes every source.
    pub fn drain(&mut self) -> Vec<Arc<dyn Source>> {
        (0..self.slots.len() as u32).filter_map(|index| self.remove_at(index)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.slots.len()
    }

    fn slot(&mut self, token: u64) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(slot_of(token) as usize)?;
        (slot.generation == (token >> 32) as u32).then_some(slot)
    }
}
