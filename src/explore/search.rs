//! The bounded search: which schedule to run next.
//!
//! Schedules form a tree. The root answers 0 to everything, and a child is its parent with one more
//! detour, later than all of the parent's. So running a schedule reveals its children.
//!
//! Invariant: each schedule is offered once, and never before one with fewer preemptions.

use std::collections::VecDeque;

use super::chooser::{Chooser, Detour};
use crate::vec_map::VecMap;

/// A schedule that has not been run yet.
#[derive(Default)]
pub(super) struct Branch {
    pub detours: Vec<Detour>,
    preemptions: usize,
    /// How many decisions the parent had made, up to and with that of the last detour.
    depth: usize,
    /// What it had been asked by then.
    history: u64,
}

impl Branch {
    /// Whether `run` was asked the same questions as the run that revealed this branch.
    pub fn was_followed_by(&self, run: &Chooser) -> bool {
        let shared = run.decisions.get(..self.depth);
        let history = shared.map(|asked| asked.last().map_or(0, |last| last.history));
        run.fitted() && history == Some(self.history)
    }
}

pub(super) struct Search {
    /// By number of preemptions. Each is first in, first out, so that a budget that runs out has
    /// been spread over the whole scenario and not spent on variations of its last few steps.
    waiting: VecMap<usize, VecDeque<Branch>>,
    bound: usize,
    /// The fewest preemptions of any schedule that was not even queued.
    skipped: Option<usize>,
}

impl Search {
    pub fn new(bound: usize) -> Self {
        let mut waiting = VecMap::new();
        waiting.insert(0, VecDeque::from([Branch::default()]));
        Self { waiting, bound, skipped: None }
    }

    /// Up to `most` of the schedules with the fewest preemptions.
    pub fn take(&mut self, most: usize) -> Vec<Branch> {
        let queue = self.waiting.iter_mut().find(|(_, queue)| !queue.is_empty());
        queue.map_or(Vec::new(), |(_, queue)| queue.drain(..most.min(queue.len())).collect())
    }

    /// Queues the children of `parent`, which `run` has just followed. At most `budget` more will run.
    pub fn branch_from(&mut self, parent: &Branch, run: &Chooser, budget: usize) {
        for (index, asked) in run.decisions.iter().enumerate().skip(parent.depth) {
            let affordable =
                if parent.preemptions < self.bound { asked.options } else { asked.free };
            for answer in 1..affordable {
                let preemptions = parent.preemptions + usize::from(answer >= asked.free);
                let queue = self.waiting.or_default(preemptions);
                if queue.len() >= budget {
                    // Its turn would never come, so it is not worth the memory.
                    self.skipped = self.skipped.into_iter().chain([preemptions]).min();
                    continue;
                }
                let detour = Detour { topic: asked.topic, number: asked.number, answer };
                let detours = [&parent.detours[..], &[detour]].concat();
                let (depth, history) = (index + 1, asked.history);
                queue.push_back(Branch { detours, preemptions, depth, history });
            }
        }
    }

    /// Whether every schedule within the bound has run.
    pub fn is_over(&self) -> bool {
        self.first_gap().is_none()
    }

    /// Whether more schedules are known already than `budget` has room for.
    pub fn needs_more_than(&self, budget: usize) -> bool {
        self.skipped.is_some() || self.waiting.values().map(VecDeque::len).sum::<usize>() > budget
    }

    /// The fewest preemptions of any schedule within the bound that has not run.
    pub fn first_gap(&self) -> Option<usize> {
        let waiting = self.waiting.iter().filter(|(_, queue)| !queue.is_empty());
        waiting.map(|&(preemptions, _)| preemptions).chain(self.skipped).min()
    }
}
