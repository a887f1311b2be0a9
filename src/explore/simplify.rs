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
        let before = |later: usize| {
            let steps = &steps;
            (0..later).filter(move |&earlier| must_precede(steps[earlier], steps[later]))
        };
        let mut is_needed = vec![keeps_all; steps.len()];
        for step in (0..steps.len()).rev() {
            is_needed[step] |= step + 1 == steps.len();
            if is_needed[step] {
                before(step).for_each(|earlier| is_needed[earlier] = true);
            }
        }

        let (mut turns, mut is_done) = (VecDeque::new(), vec![false; steps.len()]);
        let mut thread = 0;
        loop {
            let next_of =
                |thread| (0..steps.len()).find(|&s| !is_done[s] && steps[s].thread == thread);
            let can_go = |&step: &usize| is_needed[step] && before(step).all(|it| is_done[it]);
            // The oldest step that is left can always go.
            let oldest = || (0..steps.len()).find(|&step| is_needed[step] && !is_done[step]);
            let Some(next) = next_of(thread).filter(can_go).or_else(oldest) else { break };
            (is_done[next], thread) = (true, steps[next].thread);
            let own = steps[..=next].iter().filter(|it| it.thread == thread && it.op.is_own());
            turns.push_back(match steps[next].op {
                Op::Clock(time) => Turn::Clock(time),
                _ => Turn::Thread(thread, own.count()),
            });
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
