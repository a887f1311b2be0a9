//! What a simulation has covered (chapter 20).

use std::fmt;
use std::time::Duration;

use super::Fault;
use super::entry::EntryKind;
use super::run::Run;
use crate::explore::Coverage;
use crate::vec_map::VecMap;

/// What the runs of a simulation add up to.
///
/// ```
/// use strandline::sim::Simulation;
///
/// let simulation = Simulation::new().seeds(0..3);
/// let report = simulation.check(|| Ok(()));
/// assert_eq!(report.runs(), 3);
/// assert_eq!(report.digest(), simulation.check(|| Ok(())).digest());
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    runs: usize,
    time: Duration,
    faults: VecMap<Fault, u64>,
    digest: u64,
    pub(super) search: Option<Extent>,
}

/// How far a search got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Extent {
    pub depth: usize,
    pub preemptions: usize,
    /// The lowest depth at which it left out a run.
    pub first_gap: Option<usize>,
    /// Whether there are runs beyond its bounds.
    pub is_cut_short: bool,
    /// How many random runs followed.
    pub samples: usize,
}

impl Report {
    pub(super) fn add(&mut self, run: &Run) {
        for entry in &run.log {
            if let EntryKind::Fault(fault) = entry.kind {
                *self.faults.or_default(fault) += 1;
            }
        }
        self.runs += 1;
        self.time = self.time.saturating_add(run.time);
        self.digest = self.digest.wrapping_add(run.digest);
    }

    /// How many runs there were, not counting those of shrinking.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Their virtual time, together.
    pub fn virtual_time(&self) -> Duration {
        self.time
    }

    /// How often `fault` struck, injected or caused by the scenario.
    pub fn faults(&self, fault: Fault) -> u64 {
        self.faults.get(&fault).copied().unwrap_or(0)
    }

    /// A hash of every run's decisions and story, the same on every machine. It is a wrapping sum,
    /// so the digests of two ranges of seeds add up to that of both.
    pub fn digest(&self) -> u64 {
        self.digest
    }

    /// Whether the runs are all that the faults and the threads allow, all within the bounds of a
    /// search, or a sample.
    pub fn coverage(&self) -> Coverage {
        match self.search {
            Some(Extent { first_gap: None, is_cut_short: false, .. }) => Coverage::Complete,
            Some(Extent { first_gap: None, .. }) => Coverage::WithinBound,
            _ => Coverage::Sample,
        }
    }

    /// Whether the [`coverage`](Self::coverage) is at least [`Coverage::WithinBound`]. So this can
    /// be true of a program whose bug lies past the bound.
    pub fn is_exhaustive(&self) -> bool {
        self.coverage() >= Coverage::WithinBound
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} run{} passed: ", self.runs, if self.runs == 1 { "" } else { "s" })?;
        let Some(Extent { depth, preemptions, first_gap, is_cut_short, samples }) = self.search
        else {
            return f.write_str("a sample");
        };
        match first_gap {
            None if !is_cut_short => return f.write_str("every run that there is"),
            None => write!(f, "all within the bound (depth {depth}")?,
            Some(gap) => {
                write!(f, "a sample (all to depth {}, some deeper", gap.saturating_sub(1))?
            }
        }
        write!(f, "; preemptions: at most {})", preemptions.min(depth))?;
        if samples > 0 {
            write!(f, ", with {samples} random ones that may go beyond that")?;
        }
        Ok(())
    }
}
