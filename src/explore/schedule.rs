//! A run's decisions, and their one-line text form.
//!
//! Invariant: a line has the oldest version that can say it.

use std::fmt;

use super::chooser::{Detour, Topic};

pub(super) const REPLAY_VARIABLE: &str = "STRANDLINE_REPLAY";

/// Who runs or wakes next. Version 1 knows no other topic, and no line spells out its letter.
pub(super) const THREADS: Topic = 't';
/// Which store an atomic operation sees. Since version 2.
pub(super) const MEMORY: Topic = 'm';
/// Whether a thread that has taken its last step is gone yet. Since version 2.
pub(super) const EXIT: Topic = 'x';
/// Whether a weak compare-and-swap fails for no reason. Since version 3.
pub(super) const EXCHANGE: Topic = 'c';
/// Whether a reader has to let a waiting writer go first. Since version 3.
pub(super) const WRITER: Topic = 'w';

/// The settings that decide which options a run is offered. A schedule means nothing without them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rules {
    pub timeouts: bool,
    pub early_timeouts: bool,
    pub spurious_wakeups: bool,
    /// Whether every operation is a step of its own, also an unlock, a spawn or a fence. The
    /// reduction needs that. Since version 3.
    pub fine_steps: bool,
    /// Whether a waker runs to its end once it is called. Since version 3.
    pub whole_wakers: bool,
}

/// One run.
#[derive(Clone, Debug, Default)]
pub(super) struct Schedule {
    pub rules: Rules,
    pub detours: Vec<Detour>,
}

impl Schedule {
    /// Reads what `Display` wrote, such as `v1tes-4.1-9.2` or `v2tes-0.1-m0.1`: the format's
    /// version, a letter for each rule that is on, and the detours.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_matches('"').to_ascii_lowercase();
        let (version, rest) = text.split_at_checked(2)?;
        let mut parts = rest.split('-');
        let letters =
            parts.next().filter(|letters| letters.chars().all(|c| "tesfw".contains(c)))?;
        let rules = Rules {
            timeouts: letters.contains('t'),
            early_timeouts: letters.contains('e'),
            spurious_wakeups: letters.contains('s'),
            fine_steps: letters.contains('f'),
            whole_wakers: letters.contains('w'),
        };
        let detour =
            |part| Detour::parse(part).or_else(|| Detour::parse(&format!("{THREADS}{part}")));
        let schedule = Self { rules, detours: parts.map(detour).collect::<Option<_>>()? };
        (version == schedule.version()).then_some(schedule)
    }

    fn version(&self) -> &'static str {
        let is_within = |topics: &[Topic]| self.detours.iter().all(|d| topics.contains(&d.topic));
        if self.rules.fine_steps || self.rules.whole_wakers || !is_within(&[THREADS, MEMORY, EXIT])
        {
            "v3"
        } else if is_within(&[THREADS]) {
            "v1"
        } else {
            "v2"
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rules { timeouts, early_timeouts, spurious_wakeups, fine_steps, whole_wakers } =
            self.rules;
        f.write_str(self.version())?;
        let rules = [timeouts, early_timeouts, spurious_wakeups, fine_steps, whole_wakers];
        for (letter, _) in "tesfw".chars().zip(rules).filter(|(_, is_on)| *is_on) {
            write!(f, "{letter}")?;
        }
        let mut detours = self.detours.iter().map(Detour::to_string);
        detours.try_for_each(|detour| write!(f, "-{}", detour.trim_start_matches(THREADS)))
    }
}
