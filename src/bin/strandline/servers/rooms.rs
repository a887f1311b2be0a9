//! Rooms by name (chapters 18 and 22).
//!
//! Invariant: a room is listed for exactly as long as somebody holds a guard for it.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Deref;
use std::sync::Arc;

use strandline::observe::Gauge;
use strandline::sync::Mutex;

use super::scores::name::Name;

/// `R` is a handle to a room.
pub struct Rooms<R> {
    /// Each with the number of its guards.
    by_name: Mutex<BTreeMap<Name, (R, usize)>>,
    count: Gauge,
}

/// Keeps a room from being forgotten.
pub struct RoomGuard<R> {
    room: R,
    name: Name,
    rooms: Arc<Rooms<R>>,
}

impl<R: Clone> Rooms<R> {
    pub fn new(count: Gauge) -> Arc<Self> {
        Arc::new(Self { by_name: Mutex::default(), count })
    }

    /// A guard for the room called `name`. If there is none, `make` is told how many rooms there
    /// are, and may make one more.
    pub fn acquire(
        self: &Arc<Self>,
        name: &Name,
        make: impl FnOnce(usize) -> Option<R>,
    ) -> Option<RoomGuard<R>> {
        let mut by_name = self.by_name.lock().unwrap();
        let rooms = by_name.len();
        let (room, guards) = match by_name.entry(name.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let room = make(rooms)?;
                self.count.add(1);
                entry.insert((room, 0))
            }
        };
        *guards += 1;
        Some(RoomGuard { room: room.clone(), name: name.clone(), rooms: Arc::clone(self) })
    }
}

impl<R> Deref for RoomGuard<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.room
    }
}

impl<R> Drop for RoomGuard<R> {
    fn drop(&mut self) {
        let mut by_name = self.rooms.by_name.lock().unwrap();
        let (_, guards) = by_name.get_mut(&self.name).expect("this guard keeps its room listed");
        *guards -= 1;
        if *guards == 0 {
            by_name.remove(&self.name);
            self.rooms.count.add(-1);
        }
    }
}
