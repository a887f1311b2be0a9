//! Finds the pairs of steps in a run whose order could be turned round, and might then matter.
//!
//! One step *precedes* another if it is its cause, is its source or races with it, or if a chain of
//! such links leads from one to the other. A run can be put in any order that keeps those links,
//! and nothing changes. A *race* is a link that is neither forced nor implied by a chain.
//!
//! Invariant: to report too many races costs time only. To report too few would miss schedules.

use super::footprint::{Event, Mode, Object};
use crate::vec_map::VecMap;

#[derive(Clone, Copy)]
pub(super) struct Race {
    pub earlier: usize,
    pub later: usize,
    /// If `earlier` took a lock that `later` had to wait for, whether it only shared that lock.
    lock: Option<bool>,
}

pub(super) struct Races<'a> {
    events: &'a [Event],
    /// How many threads there are, with the clock as the last.
    width: usize,
    /// A vector clock for each step: for each thread, one past its last step that precedes it.
    clocks: Vec<usize>,
    pub found: Vec<Race>,
}

impl<'a> Races<'a> {
    pub fn new(events: &'a [Event], threads: usize) -> Self {
        let width = threads + 1;
        let clocks = vec![0; events.len() * width];
        let mut races = Self { events, width, clocks, found: Vec::new() };
        let mut uses: VecMap<Object, Vec<(usize, Mode)>> = VecMap::new();
        let (mut last_steps, mut last_barrier) = (vec![None; width], None);
        let mut links = Vec::new();
        for (later, event) in events.iter().enumerate() {
            event.causes.into_iter().flatten().for_each(|cause| races.link(cause, later));
            // Each is an earlier step, and whether the two can be turned round.
            links.extend(event.source.map(|source| (source, false)));
            links.extend(last_barrier.map(|barrier| (barrier, true)));
            if event.footprint.is_everything {
                links.extend(last_steps.iter().flatten().map(|&step| (step, true)));
                last_barrier = Some(later);
            }
            for (object, mode) in event.footprint.touches.into_iter().flatten() {
                let uses = uses.or_default(object);
                races.compete_for_lock(uses, later, mode);
                links_to(uses, mode, &mut links);
                uses.push((later, mode));
            }
            // The latest first, since it may imply the others.
            links.sort_unstable();
            while let Some((earlier, can_turn)) = links.pop() {
                if can_turn && !races.precedes(earlier, later) {
                    races.found.push(Race { earlier, later, lock: None });
                }
                races.link(earlier, later);
            }
            let column = races.column(later);
            (races.clocks[later * width + column], last_steps[column]) = (later + 1, Some(later));
        }
        races
    }

    /// A step that waits for a lock cannot come before the unlock. It races with the steps that
    /// took the lock, although the chain through that unlock implies the link.
    fn compete_for_lock(&mut self, uses: &[(usize, Mode)], later: usize, mode: Mode) {
        let Mode::Lock { blocks: true, .. } = mode else { return };
        for &(earlier, theirs) in uses.iter().rev().filter(|(_, theirs)| theirs.races(mode)) {
            match theirs {
                _ if self.precedes(earlier, later) && theirs.is_exclusive() => break,
                Mode::Lock { shared, .. } if !self.precedes(earlier, later) => {
                    self.found.push(Race { earlier, later, lock: Some(shared) });
                }
                _ => {}
            }
        }
    }

    /// The threads that can begin a run in which the later step comes first, from where the earlier
    /// one ran. `None` if that depends on which other readers hold a lock.
    // ANCHOR: initials
    pub fn initials(&self, Race { earlier, later, lock }: Race) -> Option<Vec<usize>> {
        // That run takes the steps between the two which the later one needs. What only the lock's
        // holder needed, on its way to the unlock, is not among them.
        let causes = self.events[later].causes.into_iter().flatten();
        let is_needed = |&step: &usize| match lock {
            None => self.precedes(step, later),
            Some(_) => causes.clone().any(|cause| self.precedes(step, cause)),
        };
        let mut initials: Vec<usize> = Vec::new();
        for step in (earlier + 1..later).filter(is_needed) {
            if !initials.iter().any(|&first| self.precedes(first, step)) {
                initials.push(step);
            }
        }
        initials.extend(initials.is_empty().then_some(later));
        (lock != Some(true))
            .then(|| initials.iter().map(|&step| self.events[step].thread).collect())
    }
    // ANCHOR_END: initials

    fn column(&self, step: usize) -> usize {
        self.events[step].thread.min(self.width - 1)
    }

    fn precedes(&self, earlier: usize, later: usize) -> bool {
        self.clocks[later * self.width + self.column(earlier)] > earlier
    }

    fn link(&mut self, earlier: usize, later: usize) {
        let (before, after) = self.clocks.split_at_mut(later * self.width);
        for (mine, &theirs) in after[..self.width].iter_mut().zip(&before[earlier * self.width..]) {
            *mine = theirs.max(*mine);
        }
    }
}

/// Adds the earlier `uses` of an object that race with one more, in `mode`.
fn links_to(uses: &[(usize, Mode)], mode: Mode, links: &mut Vec<(usize, bool)>) {
    for &(earlier, theirs) in uses.iter().rev() {
        if theirs.races(mode) {
            let is_forced =
                matches!((theirs, mode), (Mode::Unlock { .. }, Mode::Lock { blocks: true, .. }));
            links.push((earlier, !is_forced));
        }
        if theirs.is_exclusive() {
            break;
        }
    }
}
