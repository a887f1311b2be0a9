//! The things that can go wrong in a simulation (chapter 20).

use std::fmt;

/// A kind of fault that a simulation may inject.
///
/// The first four are on unless you turn them off: they lose nothing that was promised, so a
/// correct program behaves the same with them. The others make calls fail or time pass, and the
/// scenario has to expect that.
///
/// ```
/// use strandline::sim::{Fault, Simulation};
///
/// let simulation = Simulation::new().with([Fault::Crash, Fault::Reset]).without([Fault::Delay]);
/// # drop(simulation);
/// assert_eq!(Fault::FailedSync.to_string(), "failed sync");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// A read returns only the first part of what has arrived.
    SplitRead,
    /// A write that must not block takes only the first part of what it is offered.
    ShortWrite,
    /// What a socket sends is held up for 1 ms, 100 ms or 2 s, and may join what it sends next.
    Delay,
    /// A crash keeps some of the bytes, blocks, cuts and names that had not been synced. Without
    /// this fault it keeps none.
    TornWrite,
    /// A connection is reset at both ends, and the bytes on their way are lost.
    Reset,
    /// A connect is refused although somebody listens.
    RefusedConnect,
    /// A connect finds the listener's backlog full, and gets through a second later.
    FullBacklog,
    /// A call that opens a socket, a poller, a file or a folder fails for want of a descriptor.
    NoDescriptors,
    /// Nothing passes between two hosts, in both directions or in one, for 100 ms, 5 s or a minute.
    Partition,
    /// A host's threads stand still for 100 ms, 5 s or a minute, while its clock goes on.
    Pause,
    /// A host's process is killed and started again. The system keeps what it had written.
    Kill,
    /// A host loses power, and starts again on what its disk kept. Its connections are reset.
    Crash,
    /// A sync takes 10 ms or 2 s.
    SlowSync,
    /// A sync fails. As on Linux, the bytes can still be read, but no later sync writes them.
    FailedSync,
    /// A call that needs space finds the disk full: a write, half way or at once, a sync, a rename,
    /// or one that makes a file or a folder.
    FullDisk,
    /// A rename is refused, as it is on Windows while a virus scanner has the file open.
    RefusedRename,
    /// As [`Crash`](Self::Crash), but no reset is sent. A peer learns of it only by a timeout, or
    /// by sending something once the host is back.
    SilentCrash,
    /// What a socket sends trickles through: at 1 kB a second for 5 s, or for a minute at 10 kB or
    /// 100 bytes a second.
    SlowLine,
    /// A host's [wall clock](super::wall_clock) goes back by a second or an hour, or on by an hour.
    ClockJump,
}

impl Fault {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::SplitRead,
        Self::ShortWrite,
        Self::Delay,
        Self::TornWrite,
        Self::Reset,
        Self::RefusedConnect,
        Self::FullBacklog,
        Self::NoDescriptors,
        Self::Partition,
        Self::Pause,
        Self::Kill,
        Self::Crash,
        Self::SlowSync,
        Self::FailedSync,
        Self::FullDisk,
        Self::RefusedRename,
        Self::SilentCrash,
        Self::SlowLine,
        Self::ClockJump,
    ];

    /// Its name, its letter in a replay line, and the odds against it at each chance in a seeded
    /// run. The more chances a run offers, the longer the odds.
    pub(crate) fn traits(self) -> (&'static str, char, usize) {
        match self {
            Self::SplitRead => ("split read", 'r', 6),
            Self::ShortWrite => ("short write", 'w', 6),
            Self::Delay => ("delay", 'd', 8),
            Self::TornWrite => ("torn write", 'o', 1),
            Self::Reset => ("reset", 'x', 40),
            Self::RefusedConnect => ("refused connect", 'n', 6),
            Self::FullBacklog => ("full backlog", 'b', 6),
            Self::NoDescriptors => ("no descriptors", 'e', 24),
            Self::Partition => ("partition", 'p', 40),
            Self::Pause => ("pause", 'z', 60),
            Self::Kill => ("kill", 'k', 60),
            Self::Crash => ("crash", 'c', 30),
            Self::SlowSync => ("slow sync", 'l', 4),
            Self::FailedSync => ("failed sync", 'f', 12),
            Self::FullDisk => ("full disk", 'u', 40),
            Self::RefusedRename => ("refused rename", 'm', 3),
            Self::SilentCrash => ("silent crash", 'q', 120),
            Self::SlowLine => ("slow line", 's', 40),
            Self::ClockJump => ("clock jump", 'j', 6),
        }
    }

    pub(crate) fn topic(self) -> char {
        self.traits().1
    }

    pub(crate) fn of(topic: char) -> Option<Self> {
        Self::ALL.iter().copied().find(|fault| fault.topic() == topic)
    }

    /// Whether a correct program behaves the same with it.
    pub(crate) fn is_harmless(self) -> bool {
        self <= Self::TornWrite
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.traits().0)
    }
}
