//! The record of a run: what each step did, and how the run failed.
//!
//! Invariant: nothing here is put into words unless the run fails, so a step is cheap to record.

use std::panic::Location;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(crate) type Place = &'static Location<'static>;

/// The file's name, without its folders, and the line.
pub(crate) fn short(place: &Location<'_>) -> String {
    let file = place.file().rsplit(['/', '\\']).next().unwrap_or_default();
    format!("{file}:{}", place.line())
}

pub(super) struct Step {
    pub thread: usize,
    pub op: Op,
    pub place: Option<Place>,
}

/// What a step did. Locks, condition variables, atomics and cells go by their numbers in the run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op {
    Plain(&'static str),
    Preempted,
    Acquire(&'static str, usize),
    Refused(usize),
    Release(usize),
    Wait {
        condvar: usize,
        lock: usize,
    },
    Notify {
        condvar: usize,
        first: Option<usize>,
        woken: usize,
    },
    Thread(&'static str, usize),
    /// Something that is done to an `Arc`.
    Count(&'static str, usize),
    Atomic {
        name: &'static str,
        atomic: usize,
        before: Value,
        after: Value,
        stale: Option<Stale>,
    },
    /// `races` is the thread whose access this one is not ordered after, if there is one.
    Cell {
        verb: &'static str,
        cell: usize,
        races: Option<usize>,
    },
    Clock(Duration),
    End,
}

impl Op {
    /// Whether its thread did it, and it did not just happen to that thread.
    pub fn is_own(self) -> bool {
        !matches!(self, Self::Preempted | Self::Clock(_))
    }

    pub fn objects(self) -> [Option<usize>; 2] {
        match self {
            Self::Wait { condvar, lock } => [Some(condvar), Some(lock)],
            Self::Acquire(_, object)
            | Self::Refused(object)
            | Self::Release(object)
            | Self::Count(_, object)
            | Self::Notify { condvar: object, .. }
            | Self::Atomic { atomic: object, .. }
            | Self::Cell { cell: object, .. } => [Some(object), None],
            Self::Plain(_) | Self::Preempted | Self::Thread(..) | Self::Clock(_) | Self::End => {
                [None; 2]
            }
        }
    }
}

/// Who made a store, and how.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Origin {
    pub thread: usize,
    pub place: Place,
    pub order: Ordering,
    /// Its place among the steps, if they are fine.
    pub step: usize,
}

/// An operation with this `order` came before the store of `value`, although it ran after it.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stale {
    pub order: Ordering,
    pub value: Value,
    pub origin: Origin,
}

/// What an atomic holds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    #[default]
    Null,
    Pointer(usize),
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
}

impl Value {
    /// The bits, from which a cast gives back a value of the atomic's own type.
    pub fn bits(self) -> u64 {
        match self {
            Self::Null => 0,
            Self::Pointer(address) => address as u64,
            Self::Bool(value) => value.into(),
            Self::Signed(value) => value.cast_unsigned(),
            Self::Unsigned(value) => value,
        }
    }
}

/// What went wrong in an exploration.
///
/// ```
/// use strandline::explore::{Explorer, FailureKind, thread};
///
/// let failure = Explorer::new().run(|| loop { thread::yield_now() }).unwrap_err();
/// assert_eq!(failure.kind(), FailureKind::Spin);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// A thread panicked, and the test had not said that it would.
    Panic,
    /// Some thread has not finished, and none can run. A lost wake-up ends this way.
    Deadlock,
    /// The run used up its steps.
    Spin,
    /// A thread stopped taking steps: it loops or blocks out of the explorer's sight.
    Stuck,
    /// A schedule could not be read, or the scenario did not follow it.
    Unrepeatable,
    /// Two threads used an [`UnsafeCell`](super::cell::UnsafeCell), one of them to write, and
    /// nothing ordered the two uses.
    DataRace,
    /// A thread that is not explored used one of the scenario's locks or atomics.
    StrayThread,
    /// The condition of a [`sometimes`](super::sometimes) held in no schedule.
    Unreached,
}
