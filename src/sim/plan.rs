//! A run's decisions, and the line that replays them (chapter 20).
//!
//! A run asks questions: which thread goes next, and whether a fault strikes here. The answer 0
//! means that nothing unusual happens. A plan lists the other answers.
//!
//! Questions are numbered within their topic, as in "the third chance of a crash". So when
//! shrinking drops one answer from a plan, the others mostly still mean what they meant.
//!
//! Invariant: every decision goes through [`Chooser::choose`], so its answers replay the run.

use std::collections::BTreeMap;
use std::fmt;

use super::Fault;
use crate::explore::Dice;

/// Questions are numbered by the engine's steps and the simulator's model, so a line of an older
/// version would name other moments.
pub const VERSION: &str = "s2";

/// A seeded run has at most this many faults of each harmful kind, so that it gets somewhere.
const MOST_OF_A_KIND: usize = 3;

/// By how much a seed lengthens the odds against a kind of fault, or with 0 leaves it out. The
/// longest odds save a run's few faults for late in a long scenario.
const RARITIES: [usize; 9] = [0, 0, 0, 1, 1, 1, 4, 4, 24];

/// What a question is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Thread,
    Fault(Fault),
    /// Something that the scenario itself leaves open.
    Scenario,
}

impl Topic {
    pub fn all() -> impl Iterator<Item = Self> {
        let faults = Fault::ALL.iter().copied().map(Self::Fault);
        [Self::Thread].into_iter().chain(faults).chain([Self::Scenario])
    }

    pub fn is_harmful(self) -> bool {
        matches!(self, Self::Fault(fault) if !fault.is_harmless())
    }

    /// Whether an unusual answer makes a call fail or time pass.
    fn is_noticed(self) -> bool {
        self.is_harmful() || self == Self::Fault(Fault::Delay)
    }

    fn letter(self) -> char {
        match self {
            Self::Thread => 't',
            Self::Scenario => 'a',
            Self::Fault(fault) => fault.traits().1,
        }
    }
}

/// A topic, and how many questions about it came before.
pub type Question = (Topic, usize);

/// The answers that are not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan(pub Vec<(Question, usize)>);

impl Plan {
    /// Reads what `Display` wrote, such as `s2-r0.3-c12.1`: the format's version, and then for each
    /// answer the topic's letter, the question's number and the answer.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim().trim_matches('"').to_ascii_lowercase();
        let mut parts = line.split('-');
        parts.next().filter(|version| *version == VERSION)?;
        let answers = parts.map(|part| {
            let topic = Topic::all().find(|topic| part.starts_with(topic.letter()))?;
            let (number, answer) = part[1..].split_once('.')?;
            Some(((topic, number.parse().ok()?), answer.parse().ok()?))
        });
        answers.collect::<Option<_>>().map(Self)
    }

    pub fn count(&self, topic: Topic) -> usize {
        self.0.iter().filter(|((other, _), _)| *other == topic).count()
    }

    /// The answers whose topics pass `test`.
    pub fn only(&self, test: impl Fn(Topic) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|((topic, _), _)| test(*topic)).collect())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(VERSION)?;
        for ((topic, number), answer) in &self.0 {
            write!(f, "-{}{number}.{answer}", topic.letter())?;
        }
        Ok(())
    }
}

/// Answers one run's questions, from a plan or at random.
#[derive(Default)]
pub struct Chooser {
    /// The kinds of fault that may strike.
    pub faults: Vec<Fault>,
    /// The answers given so far, in their order.
    pub taken: Plan,
    /// The questions since the last of those, each with its number of options.
    pub asked_since: Vec<(Question, usize)>,
    plan: BTreeMap<Question, usize>,
    counts: BTreeMap<Topic, usize>,
    /// In a seeded run, the odds against an unusual answer, for each topic that may get one.
    odds: BTreeMap<Topic, usize>,
    random: Dice,
    /// The most preemptions, and the most faults that a correct program could notice.
    limits: Option<(usize, usize)>,
}

impl Chooser {
    pub fn following(plan: &Plan, faults: &[Fault]) -> Self {
        Self { faults: faults.into(), plan: plan.0.iter().copied().collect(), ..Self::default() }
    }

    /// Each seed leaves out some kinds of fault. With all of them on, the common ones would end
    /// every connection before a rare one had its chance.
    pub fn seeded(seed: u64, faults: &[Fault]) -> Self {
        let mut random = Dice::new(seed, 0);
        let mut odds = BTreeMap::from([(Topic::Thread, 4 << (2 * random.below(4)))]);
        for &fault in faults {
            let rarity = RARITIES[random.below(RARITIES.len())];
            odds.extend((rarity > 0).then_some((Topic::Fault(fault), rarity * fault.traits().2)));
        }
        Self { faults: faults.into(), odds, random, ..Self::default() }
    }

    /// Sample number `number` of a search, which keeps to `limits`. Every other one is a seeded
    /// run. The rest spread a few answers evenly over the questions of `plain`, the run with none.
    pub fn sampling(
        number: u64,
        faults: &[Fault],
        plain: &[(Question, usize)],
        limits: (usize, usize),
    ) -> Self {
        let mut chooser = Self { limits: Some(limits), ..Self::seeded(number, faults) };
        if number % 2 == 1 {
            for (&topic, odds) in &mut chooser.odds {
                let asked = plain.iter().filter(|((other, _), _)| *other == topic).count();
                *odds = (asked >> chooser.random.below(3)).max(2);
            }
        }
        chooser
    }

    /// Picks one of `options`.
    pub fn choose(&mut self, topic: Topic, options: usize) -> usize {
        if options < 2 || matches!(topic, Topic::Fault(fault) if !self.faults.contains(&fault)) {
            return 0;
        }
        let count = self.counts.entry(topic).or_default();
        let question = (topic, *count);
        *count += 1;
        let planned = self.plan.get(&question).copied().filter(|&answer| answer < options);
        let answer = planned.unwrap_or_else(|| self.roll(topic, options));
        if answer == 0 {
            self.asked_since.push((question, options));
        } else {
            self.taken.0.push((question, answer));
            self.asked_since.clear();
        }
        answer
    }

    fn roll(&mut self, topic: Topic, options: usize) -> usize {
        if topic == Topic::Scenario && !self.odds.is_empty() {
            return self.random.below(options);
        }
        if self.odds.get(&topic).is_none_or(|&odds| self.random.below(odds) != 0) {
            return 0;
        }
        let (preemptions, noticed) = self.limits.unwrap_or((usize::MAX, usize::MAX));
        let is_spent = topic.is_harmful() && self.taken.count(topic) == MOST_OF_A_KIND
            || topic == Topic::Thread && self.taken.count(topic) == preemptions
            || topic.is_noticed() && self.taken.only(Topic::is_noticed).0.len() == noticed;
        if is_spent { 0 } else { 1 + self.random.below(options - 1) }
    }
}
