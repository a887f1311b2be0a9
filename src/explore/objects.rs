//! Numbers the locks, condition variables, atomics and cells that a run uses.
//!
//! A stand-in is no larger than `std`'s type, so it has no room for a number. It is known by its
//! address for as long as it lives, and one that is moved counts as a new one.
//!
//! Invariant: numbers go by order of first use, so they are the same in every run of a schedule.

use super::stray;
use super::trace::Place;
use crate::vec_map::VecMap;

struct Object {
    number: usize,
    first_used: Place,
}

pub(super) struct Objects {
    by_address: VecMap<usize, Object>,
    count: usize,
    /// The run's number in this process.
    pub run: usize,
    /// As `stray` returns it, for an object that is gone.
    stray: Option<Place>,
}

impl Objects {
    pub fn new() -> Self {
        Self { by_address: VecMap::new(), count: 0, run: stray::begin_run(), stray: None }
    }

    pub fn number(&mut self, address: usize, place: Place) -> usize {
        let new = || {
            self.count += 1;
            Object { number: self.count, first_used: place }
        };
        self.by_address.or_insert_with(address, new).number
    }

    pub fn knows(&self, address: usize) -> bool {
        self.by_address.get(&address).is_some()
    }

    /// Frees `address` for another object.
    pub fn forget(&mut self, address: usize) {
        if let Some(object) = self.by_address.remove(&address)
            && stray::is_marked_since(address, self.run)
        {
            self.stray.get_or_insert(object.first_used);
        }
    }

    /// Where the run first used an object that a thread outside it seems to have used as well.
    pub fn stray(&self) -> Option<Place> {
        let is_marked = |&&(address, _): &&(usize, _)| stray::is_marked_since(address, self.run);
        let marked = self.by_address.iter().filter(is_marked).map(|(_, object)| object);
        self.stray.or(marked.min_by_key(|object| object.number).map(|object| object.first_used))
    }
}
