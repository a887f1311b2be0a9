//! What some explored code costs, counted in its steps. Only tests use this module.

use std::collections::BTreeSet;

use super::explored::{current, me};
use super::trace::Op;

/// What one thread did.
#[derive(Debug, Default)]
pub(crate) struct Cost {
    /// How often it took a lock, or tried to.
    pub locks: usize,
    /// How many threads its notifies woke.
    pub woken: usize,
    /// The atomics that it used, by their numbers in this run.
    pub atomics: BTreeSet<usize>,
    /// How often it did more than load one of them, even if the value stayed.
    pub writes: usize,
    /// How often it changed one of them.
    pub changes: usize,
}

/// Runs `code` on the calling thread, which must be explored.
pub(crate) fn cost_of(code: impl FnOnce()) -> Cost {
    let (me, mut cost) = (me(), Cost::default());
    let start = me.lock().trace.len();
    code();
    for step in me.lock().trace[start..].iter().filter(|step| step.thread == me.index) {
        match step.op {
            Op::Acquire(..) | Op::Refused(_) => cost.locks += 1,
            Op::Notify { woken, .. } => cost.woken += woken,
            Op::Atomic { name, atomic, before, after, .. } => {
                cost.atomics.insert(atomic);
                cost.writes += usize::from(name != "load");
                cost.changes += usize::from(before != after);
            }
            _ => {}
        }
    }
    cost
}

/// Whether the calling thread is explored, and holds a lock.
pub(crate) fn holds_a_lock() -> bool {
    current().is_some_and(|me| me.lock().holds.iter().any(|hold| hold.thread == me.index))
}
