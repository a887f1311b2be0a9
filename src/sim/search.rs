//! Which plan to try next, and how to make a failing one smaller (chapter 20).
//!
//! Plans form a tree, as the explorer's schedules do. A child is its parent with one more unusual
//! answer, later than all of the parent's, so running a plan reveals its children. Unlike the
//! explorer, the search charges for every switch of threads but the default one: a server has so
//! many threads that the free orders alone would use up any budget before the first fault.
//!
//! A level of the tree that is too large for its share of the budget is sampled: evenly over the
//! topics, and over the whole length of the scenario.
//!
//! Invariant: each plan is offered once, and never before one with fewer answers.

use std::sync::Arc;

use super::Fault;
use super::plan::{Answers, Plan, SCENARIO, THREAD, detours, is_harmful, is_wide};
use super::run::{Run, Runner};
use super::shrink::shrink;
use crate::explore::chooser::{Detour, Topic};
use crate::vec_map::VecMap;

/// The most runs that each stage of shrinking takes. It is fewer where they are as long as `run`.
fn shrink_runs(run: &Run) -> usize {
    (200_000 / run.log.len().max(1)).clamp(60, 400)
}

/// A search among the plans that have at most `depth` answers.
#[derive(Clone, Copy)]
pub(super) struct Search {
    pub depth: usize,
    pub preemptions: usize,
    pub runs: usize,
    /// How many of the runs to leave for others, unless the search can finish by using them.
    pub reserve: usize,
}

#[derive(Default)]
pub(super) struct Searched {
    pub failed: Option<Run>,
    /// The fewest answers of any plan within the bounds that was passed over.
    pub first_gap: Option<usize>,
    /// Whether there are plans beyond the bounds.
    pub is_cut_short: bool,
}

impl Search {
    /// Gives `observe` the runs of the plans that begin with `root`, up to the first that fails.
    pub fn run(
        self,
        runner: &Runner,
        faults: &[Fault],
        root: Plan,
        mut observe: impl FnMut(Run) + Send,
    ) -> Searched {
        let (mut searched, mut left, mut depth) = (Searched::default(), self.runs, root.0.len());
        let mut plans = vec![root];
        while !plans.is_empty() {
            left -= plans.len();
            let (mut children, mut meant) = (Children::default(), plans.iter());
            let all_answers = plans.iter().map(|plan| Answers::following(plan, faults));
            searched.failed = runner.first_failure(all_answers, |run| {
                if meant.next() != Some(&run.plan) {
                    // The scenario does not repeat itself, so this plan has not really been tried.
                    searched.first_gap.get_or_insert(depth);
                    return observe(run);
                }
                let parent = Arc::new(run.plan.clone());
                let may_preempt = parent.count(THREAD) < self.preemptions;
                for question in &run.open_questions {
                    if depth < self.depth && (may_preempt || question.topic != THREAD) {
                        detours(question).for_each(|answer| children.add(&parent, answer, left));
                        searched.is_cut_short |= is_wide(question.topic, question.options);
                    } else {
                        searched.is_cut_short = true;
                    }
                }
                observe(run);
            });
            if searched.failed.is_some() {
                break;
            }
            depth += 1;
            let share = self.share(children.count, left, depth == self.depth);
            if share < children.count {
                searched.first_gap.get_or_insert(depth);
            }
            plans = children.pick(share);
        }
        searched
    }

    /// How many plans of a level that has `size` are run, when the budget has `left`.
    fn share(self, size: usize, left: usize, is_deepest: bool) -> usize {
        let own = left.saturating_sub(self.reserve);
        match is_deepest {
            true if size <= left => size,
            true => own,
            false if size <= own => size,
            false => own - own / 4,
        }
    }
}

/// The next level of the tree, or as much of it as the budget could reach.
#[derive(Default)]
struct Children {
    count: usize,
    /// For each topic, how many there are and the best of them by rank.
    topics: VecMap<Topic, (u64, VecMap<u64, Child>)>,
}

struct Child {
    number: usize,
    parent: Arc<Plan>,
    answer: Detour,
}

impl Children {
    fn add(&mut self, parent: &Arc<Plan>, answer: Detour, most: usize) {
        let (count, best) = self.topics.or_default(answer.topic);
        // Steps of the golden ratio: however many of the lowest ranks we take, they lie evenly.
        let rank = count.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        if best.len() < most || best.last().is_some_and(|&(worst, _)| rank < worst) {
            best.insert(rank, Child { number: self.count, parent: Arc::clone(parent), answer });
        }
        if best.len() > most {
            best.pop_last();
        }
        (*count, self.count) = (*count + 1, self.count + 1);
    }

    /// The topics take turns. Those that the test has asked for take four times as many.
    fn pick(self, most: usize) -> Vec<Plan> {
        let mut turns = Vec::new();
        for (topic, (_, best)) in self.topics {
            let stride = if is_harmful(topic) || topic == SCENARIO { 1 } else { 4 };
            turns.extend((0_usize..).step_by(stride).zip(best.into_iter().map(|(_, child)| child)));
        }
        turns.sort_unstable_by_key(|(turn, child)| (*turn, child.answer.topic));
        turns.truncate(most);
        let plan = |child: &Child| child.parent.and(child.answer);
        turns.sort_by_cached_key(|(_, child)| (plan(child).count(THREAD), child.number));
        turns.iter().map(|(_, child)| plan(child)).collect()
    }
}

/// Looks for a run that fails with fewer faults and preemptions than `failed`.
pub(super) fn simplify(runner: &Runner, failed: Run) -> Run {
    let failed = drop_answers(runner, failed);
    // Dropping an answer moves the moments that the later ones name, so some stay only to keep the
    // one that matters in its place. Search afresh, among the kinds of fault that are left.
    let mut kinds = runner.faults.clone();
    kinds.retain(|&fault| failed.plan.count(fault.topic()) > 0);
    let root = failed.plan.only(|topic| topic == SCENARIO);
    let Some(depth) = failed.plan.0.len().checked_sub(1) else { return failed };
    let harmful: Vec<Fault> = kinds.iter().copied().filter(|f| !f.is_harmless()).collect();
    let search = Search { depth, preemptions: 0, runs: shrink_runs(&failed), reserve: 0 };
    let search = |kinds| search.run(runner, kinds, root.clone(), |_| ()).failed;
    match search(&harmful).or_else(|| search(&kinds)) {
        Some(simpler) => drop_answers(runner, simpler),
        None => with_fewer_preemptions(runner, &kinds, failed),
    }
}

/// To drop a preemption changes every later choice of a thread, so that seldom works. Look for
/// other random runs that fail, with at most these `kinds` of fault, and keep the one that shrinks best.
fn with_fewer_preemptions(runner: &Runner, kinds: &[Fault], mut best: Run) -> Run {
    let plain = runner.run(Answers::following(&Plan::default(), kinds)).open_questions;
    let mut next = 0;
    while let preemptions @ 2.. = best.plan.count(THREAD) {
        let sample =
            |number| Answers::sampling(number, kinds, &plain, (preemptions + 1, usize::MAX));
        let samples = (next..shrink_runs(&best) as u64).map(sample);
        let Some(other) = runner.first_failure(samples, |_| next += 1) else { break };
        let other = drop_answers(runner, other);
        if other.plan.0.len() < best.plan.0.len() {
            best = other;
        }
        // Shrinking is paid for from the same budget.
        next += 25;
    }
    best
}

/// Leaves out whole topics, and then single answers, for as long as the run still fails.
fn drop_answers(runner: &Runner, mut failed: Run) -> Run {
    let mut attempts = 0..shrink_runs(&failed);
    let mut fails_with = |plan: Plan, failed: &mut Run| {
        if attempts.next().is_none() {
            return false;
        }
        let run = runner.follow(&plan);
        let fails = run.failure.is_some();
        if fails {
            *failed = run;
        }
        fails
    };
    let faults = runner.faults.iter().map(|fault| fault.topic());
    for topic in [THREAD].into_iter().chain(faults).chain([SCENARIO]) {
        if failed.plan.count(topic) > 0 {
            fails_with(failed.plan.only(|other| other != topic), &mut failed);
        }
    }
    let kept = shrink(failed.plan.0.clone(), |part| fails_with(Plan(part.into()), &mut failed));
    let run = runner.follow(&Plan(kept));
    if run.failure.is_some() { run } else { failed }
}
