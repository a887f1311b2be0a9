//! Numbers the questions that a run asks, and keeps their answers. The simulator uses it too.
//!
//! The answer 0 means that nothing unusual happens, so only the others, the *detours*, are kept.
//! Each topic numbers its questions by itself, as in "the third load that could be stale". A list
//! of detours so keeps its meaning when a run learns to ask about something new.
//!
//! Invariant: every decision goes through [`Chooser::choose`], so its answers replay the run.

use std::fmt;

/// What a question is about: a letter from `a` to `z`.
pub(crate) type Topic = char;

/// A question that was not answered with 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Detour {
    pub topic: Topic,
    /// How many questions on this topic came before it.
    pub number: usize,
    pub answer: usize,
}

impl Detour {
    /// Reads what `Display` wrote, such as `m12.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let topic = text.chars().next().filter(char::is_ascii_lowercase)?;
        let (number, answer) = text[1..].split_once('.')?;
        Some(Self { topic, number: number.parse().ok()?, answer: answer.parse().ok()? })
    }
}

impl fmt::Display for Detour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{}", self.topic, self.number, self.answer)
    }
}

/// A question that a run asked. Answers below `free` cost nothing; the rest cost one preemption.
#[derive(Clone, Copy)]
pub(crate) struct Decision {
    pub topic: Topic,
    pub number: usize,
    pub options: usize,
    pub free: usize,
    /// A digest of the questions so far, to notice a scenario that does not repeat itself.
    pub history: u64,
}

#[derive(Default)]
pub(crate) struct Chooser {
    /// The detours so far, in their order.
    pub taken: Vec<Detour>,
    pub decisions: Vec<Decision>,
    /// Sorted.
    plan: Vec<Detour>,
    /// How many questions there have been on each topic.
    asked: [usize; 26],
}

impl Chooser {
    pub fn following(plan: &[Detour]) -> Self {
        let mut plan = plan.to_vec();
        plan.sort_unstable();
        Self { plan, ..Self::default() }
    }

    /// Picks one of `options`, of which the first `free` are not preemptions. Where the plan has no
    /// answer that fits, `otherwise` gets the question's number and gives one.
    pub fn choose(
        &mut self,
        topic: Topic,
        options: usize,
        free: usize,
        otherwise: impl FnOnce(usize) -> usize,
    ) -> usize {
        if options < 2 {
            return 0;
        }
        let asked = &mut self.asked[topic as usize - 'a' as usize];
        let number = std::mem::replace(asked, *asked + 1);
        let before = self.decisions.last().map_or(0, |last| last.history);
        let history = before.wrapping_mul(1_000_003).wrapping_add((options * 64 + free) as u64);
        self.decisions.push(Decision { topic, number, options, free, history });

        let answer = match self.plan.binary_search_by_key(&(topic, number), |d| (d.topic, d.number))
        {
            Ok(at) if self.plan[at].answer < options => self.plan[at].answer,
            _ => otherwise(number),
        };
        if answer != 0 {
            self.taken.push(Detour { topic, number, answer });
        }
        answer
    }

    /// Whether the run had a place for every detour of the plan.
    pub fn fitted(&self) -> bool {
        self.plan.iter().all(|detour| detour.answer == 0 || self.taken.contains(detour))
    }
}
