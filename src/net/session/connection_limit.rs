//! The limit on a service's accepted sessions (chapter 17).
//!
//! Invariant: a listener that could not accept is in `waiting`, until a session ends.

use std::{io, mem};

use crate::io::{IoContext, Source};
use crate::sync::{Mutex, Weak};

/// The most slots beyond the limit. They are few, since a session that is away keeps its descriptor.
const MOST_SPARE: usize = 4;

pub(crate) struct ConnectionLimit {
    most: usize,
    state: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    used: usize,
    /// The sessions whose peers may come back, and need a slot for that.
    away: usize,
    waiting: Vec<Weak<dyn Source>>,
}

impl ConnectionLimit {
    pub fn new(most: usize) -> Self {
        Self { most, state: Mutex::default() }
    }

    /// Calls `accept` if a slot is free, and takes the slot if that succeeds. After an error other
    /// than `WouldBlock`, the end of a session wakes `listener`, since it frees a descriptor too.
    pub fn acquire<T>(
        &self,
        listener: &Weak<dyn Source>,
        accept: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let mut slots = self.state.lock().unwrap();
        let outcome = if slots.used < self.most.saturating_add(slots.away.min(MOST_SPARE)) {
            accept()
        } else {
            let cause = format!("the limit of {} connections is reached", self.most);
            Err(io::Error::new(io::ErrorKind::QuotaExceeded, cause))
        };
        match &outcome {
            Ok(_) => slots.used += 1,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) if slots.waiting.iter().any(|other| other.ptr_eq(listener)) => {}
            Err(_) => slots.waiting.push(listener.clone()),
        }
        outcome
    }

    /// Counts a session as away, or as away no longer.
    pub fn count_away(&self, change: isize, context: &IoContext) {
        let mut slots = self.state.lock().unwrap();
        slots.away = slots.away.saturating_add_signed(change);
        drop(slots);
        self.release(false, context);
    }

    /// Wakes the waiting listeners on `context`. The session that has ended may have had a slot.
    pub fn release(&self, had_slot: bool, context: &IoContext) {
        let mut slots = self.state.lock().unwrap();
        slots.used -= usize::from(had_slot);
        let waiting = mem::take(&mut slots.waiting);
        drop(slots);
        if !waiting.is_empty() {
            context.queue_turns(waiting.iter().filter_map(Weak::upgrade).collect::<Vec<_>>());
        }
    }
}
