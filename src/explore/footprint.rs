//! What a step touches, and so whether its order against another can matter.
//!
//! Invariant: if `first.races(second)` is false, then whatever can come of the two in the other
//! order can come of them in this one.

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Object {
    /// A lock, a condition variable, an atomic or an `Arc`.
    Numbered(usize),
    /// What `unpark` leaves for a thread.
    Token(usize),
    /// The list of threads.
    Threads,
    /// The order of the `SeqCst` fences among the `SeqCst` operations.
    SeqCst,
    /// The order of the calls of `synchronize`.
    Calls,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Read,
    Write,
    /// A load that may be stale. Running it late loses nothing: it can still see any older store.
    Load,
    /// A store that may be overwritten at once. Two such can take either place in either order.
    Store,
    Lock {
        shared: bool,
        blocks: bool,
    },
    Unlock {
        shared: bool,
    },
}

impl Mode {
    /// Whether it races with every earlier use of its object.
    pub fn is_exclusive(self) -> bool {
        matches!(
            self,
            Self::Write | Self::Lock { shared: false, .. } | Self::Unlock { shared: false }
        )
    }

    // ANCHOR: races
    pub fn races(self, second: Self) -> bool {
        match (self, second) {
            (_, Self::Load) | (Self::Store, Self::Store) => false,
            (Self::Store, _) | (_, Self::Store) => true,
            _ => self.is_exclusive() || second.is_exclusive(),
        }
    }
    // ANCHOR_END: races
}

#[derive(Clone, Copy, Default)]
pub(super) struct Footprint {
    pub touches: [Option<(Object, Mode)>; 2],
    /// It moves the clock, or does something that the explorer cannot see.
    pub is_everything: bool,
}

impl Footprint {
    pub const NOTHING: Self = Self { touches: [None; 2], is_everything: false };
    pub const EVERYTHING: Self = Self { is_everything: true, ..Self::NOTHING };

    pub fn of(object: Object, mode: Mode) -> Self {
        Self { touches: [Some((object, mode)), None], is_everything: false }
    }

    pub fn and(self, object: Object, mode: Mode) -> Self {
        Self { touches: [self.touches[0], Some((object, mode))], ..self }
    }

    pub fn races(&self, second: &Self) -> bool {
        let races = |&(object, mode): &(Object, Mode)| {
            second.touches.iter().flatten().any(|theirs| object == theirs.0 && mode.races(theirs.1))
        };
        self.is_everything || second.is_everything || self.touches.iter().flatten().any(races)
    }
}

/// Stands among the threads for the passing of time.
pub(super) const CLOCK: usize = usize::MAX;

/// A step of a run with fine steps. The others go by their places in that run.
pub(super) struct Event {
    pub thread: usize,
    pub footprint: Footprint,
    /// What it could not have come before: its thread's last step, and the step that woke it.
    pub causes: [Option<usize>; 2],
    /// The store that it read.
    pub source: Option<usize>,
}
