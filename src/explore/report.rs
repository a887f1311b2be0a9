//! What an exploration that found nothing wrong has covered.
//!
//! Invariant: a report claims a set of schedules only if every one of them has run, or one that
//! differs from it only in the order of steps that do not affect each other.

use std::fmt;

/// How much a pass stands for.
///
/// ```
/// use strandline::explore::{Coverage, Explorer, step, thread};
///
/// let scenario = || {
///     thread::spawn(|| step("theirs"));
///     step("mine");
/// };
/// assert_eq!(Explorer::new().check(scenario).coverage(), Coverage::Complete);
/// assert_eq!(Explorer::new().preemptions(0).check(scenario).coverage(), Coverage::WithinBound);
/// assert_eq!(Explorer::new().random(1, 10).check(scenario).coverage(), Coverage::Sample);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Coverage {
    /// Some schedules ran. Even a simple one may not have.
    Sample,
    /// Every schedule within the bound ran. A bug may lie past it.
    WithinBound,
    /// Every schedule ran, with any number of preemptions.
    Complete,
}

/// What an exploration that found nothing wrong has covered.
///
/// ```
/// use strandline::explore::{self, Mutex, thread};
///
/// let report = explore::check(|| {
///     thread::spawn(|| drop(Mutex::new(()).lock()));
///     drop(Mutex::new(()).lock());
/// });
/// assert_eq!(report.to_string(), "3 schedules passed (every schedule)");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Report {
    pub(super) schedules: usize,
    /// What the bounded search covered, if there was one.
    pub(super) bounded: Option<Bounded>,
    /// Whether the reduced search came to its end, and if so whether it had to cap a run's
    /// spurious wake-ups.
    pub(super) reduced: Option<bool>,
    /// How many schedules were drawn, and how.
    pub(super) sample: Option<(usize, &'static str)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bounded {
    pub bound: usize,
    /// The fewest preemptions of a schedule within the bound that did not run.
    pub gap: Option<usize>,
}

impl Report {
    /// How many schedules ran.
    pub fn schedules(&self) -> usize {
        self.schedules
    }

    /// Whether they stand for every schedule, for all within the bound, or only for themselves.
    pub fn coverage(&self) -> Coverage {
        match (self.reduced, self.bounded) {
            (Some(false), _) => Coverage::Complete,
            (_, Some(Bounded { gap: None, .. })) => Coverage::WithinBound,
            _ => Coverage::Sample,
        }
    }

    /// Whether the [`coverage`](Self::coverage) is at least [`Coverage::WithinBound`]. So this can
    /// be true of a program whose bug lies past the bound.
    pub fn is_exhaustive(&self) -> bool {
        self.coverage() >= Coverage::WithinBound
    }

    /// The most preemptions, up to the bound, for which every schedule ran, if there is such a number.
    pub fn preemptions_covered(&self) -> Option<usize> {
        match self.bounded? {
            Bounded { gap: Some(gap), .. } if !self.is_exhaustive() => gap.checked_sub(1),
            Bounded { bound, .. } => Some(bound),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.schedules == 1 { "" } else { "s" };
        write!(f, "{} schedule{plural} passed (", self.schedules)?;
        match self.reduced {
            Some(false) if self.schedules > 1 => return f.write_str("every schedule)"),
            Some(true) => {
                f.write_str("every schedule with at most one spurious event a thread; ")?
            }
            _ if self.is_exhaustive() => {}
            _ => f.write_str("a sample: ")?,
        }
        match self.preemptions_covered() {
            Some(0) => f.write_str("all with no preemption")?,
            Some(1) => f.write_str("all with up to 1 preemption")?,
            Some(most) => write!(f, "all with up to {most} preemptions")?,
            None => {}
        }
        match (self.bounded.map(|it| it.gap.filter(|_| !self.is_exhaustive())), self.sample) {
            (None, Some((_, how))) => return write!(f, "drawn {how}; others were not tried)"),
            (None, None) => f.write_str("a replay; others were not tried")?,
            (Some(Some(0)), _) => f.write_str("only some with no preemption")?,
            (Some(Some(gap)), _) => write!(f, ", not all with {gap}")?,
            (Some(None), _) => {}
        }
        if let Some((count @ 1.., how)) = self.sample {
            write!(f, "; {count} drawn {how}")?;
        }
        f.write_str(")")
    }
}
