//! Whether the `SeqCst` operations and fences of a run still fit into one order.
//!
//! C++20 demands a single order of them all. It must agree with each atomic's own history, and with
//! happens-before where that is *strong*: a step of the first thread comes between. It need not be
//! the order in which they ran.
//!
//! Invariant: the operations that are logged fit, so a cycle would have to pass through the new one.

use super::vector_clock::{Event, VectorClock};
use crate::vec_map::VecMap;

/// An atomic operation of any ordering, or a `SeqCst` fence.
pub(super) struct Operation {
    pub event: Event,
    /// What happens before it. For an atomic operation that leaves out what it acquires itself.
    pub clock: VectorClock,
    /// The atomic and the place in its history: `2n` makes store `n`, and `2n + 1` reads it.
    pub access: Option<(usize, usize)>,
    pub is_seq_cst: bool,
}

impl Operation {
    fn strongly_precedes(&self, later: &Self) -> bool {
        let Event { thread, count } = self.event;
        later.clock.has(Event { thread, count: count + 1 })
    }
}

/// Whether `new` may follow store number `position` of its atomic, as a read or as the next store.
pub(super) fn fits(log: &[Operation], new: &Operation, position: usize) -> bool {
    let Some((atomic, place)) = new.access else { return true };
    // Gather all that the order would have to put after `new`, or after a fence that precedes it.
    let mut after: Vec<&Operation> = Vec::new();
    // For each atomic, the place beyond which its accesses come after one of those.
    let mut beyond = VecMap::new();
    beyond.insert(atomic, 2 * position + 1);
    loop {
        let is_beyond = |it: &&Operation| {
            it.access.is_some_and(|(atomic, place)| beyond.get(&atomic).is_some_and(|&b| place > b))
        };
        let is_after = |it: &&Operation| match it.access {
            _ if after.iter().any(|first| first.strongly_precedes(it)) => true,
            Some(_) => is_beyond(it),
            None => log.iter().filter(is_beyond).any(|access| it.clock.has(access.event)),
        };
        let is_new = |it: &&Operation| !after.iter().any(|known| std::ptr::eq(*known, *it));
        let found: Vec<_> =
            log.iter().filter(|it| it.is_seq_cst && is_new(it) && is_after(it)).collect();
        if found.is_empty() {
            return true;
        }
        for first in found {
            let is_fence = first.access.is_none();
            let leads =
                |it: &&Operation| std::ptr::eq(*it, first) || is_fence && it.clock.has(first.event);
            for (theirs, their_place) in log.iter().filter(leads).filter_map(|it| it.access) {
                if new.is_seq_cst && theirs == atomic && their_place < place {
                    return false;
                }
                let least = beyond.or_insert_with(theirs, || their_place);
                *least = their_place.min(*least);
            }
            if is_fence && new.clock.has(first.event)
                || new.is_seq_cst && first.strongly_precedes(new)
            {
                return false;
            }
            after.push(first);
        }
    }
}
