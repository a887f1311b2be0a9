//! Which thread makes which calls: drawn at random, and shrunk once it fails (chapter 2).
//!
//! Invariant: each of [`Scenario::simpler`] is less than its scenario, so shrinking comes to an end.

use crate::explore::Dice;

/// The calls that the main thread makes alone, before the others start or after they end.
const MOST_ALONE: usize = 3;

/// Each call is the number of an operation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scenario {
    pub before: Vec<usize>,
    pub threads: Vec<Vec<usize>>,
    pub after: Vec<usize>,
}

/// What scenarios are made of.
pub(super) struct Menu {
    /// The operations of each method, which differ in their arguments.
    pub methods: Vec<Vec<usize>>,
    /// Whether each operation can wait. The main thread never calls those.
    pub can_wait: Vec<bool>,
}

impl Menu {
    /// A scenario of `threads` threads, with up to `calls` calls each.
    pub fn draw(&self, dice: &mut Dice, threads: usize, calls: usize) -> Scenario {
        // A bug needs a few methods to meet, and one such as `close` makes all later calls dull. So
        // each scenario has only some of them, and each thread has one that it favours.
        let count = 2 + dice.below(self.methods.len());
        let methods: Vec<_> =
            (0..count).map(|_| &self.methods[dice.below(self.methods.len())]).collect();
        let mut some = |least: usize, most: usize, may_wait: bool| -> Vec<usize> {
            let (length, favourite) = (least + dice.below(most - least + 1), dice.below(count));
            let drawn = (0..length).map(|_| {
                let method =
                    methods[if dice.below(3) == 0 { favourite } else { dice.below(count) }];
                method[dice.below(method.len())]
            });
            drawn.filter(|&call| may_wait || !self.can_wait[call]).collect()
        };
        let (before, after) = (some(0, MOST_ALONE, false), some(1, MOST_ALONE, false));
        let mut threads: Vec<_> = (0..threads).map(|_| some(1, calls, true)).collect();
        // Scenarios that differ only in which thread is which are then equal.
        threads.sort_unstable();
        Scenario { before, threads, after }
    }
}

impl Scenario {
    /// The scenarios that are one step simpler, the boldest steps first.
    pub fn simpler(&self, menu: &Menu) -> Vec<Self> {
        let mut simpler = Vec::new();
        let mut offer = |change: &dyn Fn(&mut Self)| {
            let mut other = self.clone();
            change(&mut other);
            other.threads.retain(|calls| !calls.is_empty());
            simpler.push(other);
        };
        let parts: Vec<_> = self.clone().parts().map(std::mem::take).collect();
        // Runs of calls, since one call may matter only because of another.
        let longest = parts.iter().map(Vec::len).max().unwrap_or(0);
        let lengths = std::iter::successors(Some(longest), |&n| (n > 1).then(|| n.div_ceil(2)));
        for length in lengths.filter(|&length| length > 0) {
            for (part, calls) in parts.iter().enumerate() {
                for end in (length..=calls.len()).step_by(length.div_ceil(2)) {
                    offer(&|other| drop(other.part(part).drain(end - length..end)));
                }
            }
        }
        for (thread, calls) in self.threads.iter().enumerate() {
            if !menu.can_wait[calls[0]] {
                offer(&|other| other.before.push(other.threads[thread].remove(0)));
            }
            if !menu.can_wait[calls[calls.len() - 1]] && self.threads.len() > 1 {
                offer(&|other| other.after.splice(..0, other.threads[thread].pop()).for_each(drop));
            }
        }
        for (part, calls) in parts.iter().enumerate() {
            for (index, call) in calls.iter().enumerate() {
                let method = menu.methods.iter().filter(|method| method[1..].contains(call));
                method.for_each(|method| offer(&|other| other.part(part)[index] = method[0]));
            }
        }
        // The first calls of two parts, since one may undo the other, as a pop does a push.
        for second in (0..parts.len()).filter(|&part| !parts[part].is_empty()) {
            for first in (0..second).filter(|&part| !parts[part].is_empty()) {
                offer(&|other| {
                    [first, second].into_iter().for_each(|it| _ = other.part(it).remove(0))
                });
            }
        }
        simpler
    }

    fn parts(&mut self) -> impl Iterator<Item = &mut Vec<usize>> {
        [&mut self.after, &mut self.before].into_iter().chain(&mut self.threads)
    }

    fn part(&mut self, index: usize) -> &mut Vec<usize> {
        self.parts().nth(index).expect("it was counted")
    }
}
