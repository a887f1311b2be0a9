//! Tidies a failing run that was drawn at random, or met deep in the complete search.
//!
//! Most of its switches have nothing to do with the failure. The same steps are put in an order in
//! which each thread goes on for as long as it can, and those that the failure does not need are
//! left out.
//!
//! Invariant: the result is a guess, which counts only if a run that follows it fails the same way.

use std::collections::VecDeque;
use std::time::Duration;

use super::chooser::Topic;
use super::trace::{Op, Step};
use crate::vec_map::VecMap;

/// What a run is to follow.
pub(super) struct Guide {
    turns: VecDeque<Turn>,
    /// Each thread's answers to the questions that are not about who runs.
    answers: Vec<Answer>,
}

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub thread: usize,
    pub topic: Topic,
    pub answer: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// The thread runs until it has done so many operations.
    Thread(usize, usize),
    Clock(Duration),
}

impl Guide {
    /// Keeps all of `trace`, or only what leads to its last step.
    pub fn new(trace: &[Step], answers: &[Answer], keeps_all: bool) -> Self {
        let steps: Vec<&Step> = trace.iter().filter(|step| step.op != Op::Preempted).collect();
        // For each step, the last one of each thread that must precede it.
        let needs = Vec::from_iter((0..steps.len()).map(|later| {
            let mut last = VecMap::new();
            for earlier in (0..later).filter(|&it| must_precede(steps[it], steps[later])) {
                *last.or_default(steps[earlier].thread) = earlier;
            }
            last
        }));
        // Each thread's steps that are needed and have no turn yet.
        let mut left: VecMap<usize, VecDeque<usize>> = VecMap::new();
        let mut is_left = vec![keeps_all; steps.len()];
        for step in (0..steps.len()).rev() {
            is_left[step] |= step + 1 == steps.len();
            if is_left[step] {
                needs[step].values().for_each(|&earlier| is_left[earlier] = true);
                left.or_default(steps[step].thread).push_front(step);
            }
        }

        let (mut turns, mut done) = (VecDeque::new(), VecMap::new());
        loop {
            let stretches = left.iter().map(|&(thread, ref own)| {
                let is_met = |&need: &usize| !is_left[need] || steps[need].thread == thread;
                let length =
                    own.iter().take_while(|&&step| needs[step].values().all(is_met)).count();
                (thread, length, own)
            });
            // A thread that can get to its end needs no preemption. Otherwise the oldest step goes.
            let best =
                stretches.filter(|it| it.1 > 0).min_by_key(|it| (it.1 < it.2.len(), it.2[0]));
            let Some((thread, length, _)) = best else { break };
            for step in left.or_default(thread).drain(..length) {
                let count: &mut usize = done.or_default(thread);
                (is_left[step], *count) = (false, *count + usize::from(steps[step].op.is_own()));
                turns.push_back(match steps[step].op {
                    Op::Clock(time) => Turn::Clock(time),
                    _ => Turn::Thread(thread, *count),
                });
            }
        }
        Self { turns, answers: answers.into() }
    }

    /// The first turn that `is_over` does not hold for.
    pub fn next(&mut self, is_over: impl Fn(Turn) -> bool) -> Option<Turn> {
        while is_over(*self.turns.front()?) {
            self.turns.pop_front();
        }
        self.turns.front().copied()
    }

    pub fn answer(&mut self, thread: usize, topic: Topic) -> usize {
        let at = self.answers.iter().position(|it| (it.thread, it.topic) == (thread, topic));
        at.map_or(0, |at| self.answers.remove(at).answer)
    }
}

fn must_precede(earlier: &Step, later: &Step) -> bool {
    let is_shared = |object| later.op.objects().contains(&Some(object));
    match (earlier.op, later.op) {
        _ if earlier.thread == later.thread => true,
        (Op::Clock(_), _) | (_, Op::Clock(_)) => true,
        (Op::Plain(_), Op::Plain(_)) | (Op::Thread("spawn", _), Op::Thread("spawn", _)) => true,
        (Op::Thread(_, thread), _) if thread == later.thread => true,
        (_, Op::Thread(_, thread)) if thread == earlier.thread => true,
        (Op::Notify { first: Some(_), .. }, Op::Acquire("wake, lock", _)) => true,
        (Op::Atomic { name: "load", .. }, Op::Atomic { name: "load", .. }) => false,
        _ => earlier.op.objects().into_iter().flatten().any(is_shared),
    }
}
