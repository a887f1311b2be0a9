//! A run's decisions, and the line that replays them (chapter 20).
//!
//! A run asks questions: which thread goes next, and whether a fault strikes here. The explorer's
//! [`Chooser`] numbers them within their topics, as in "the third chance of a crash", and a plan
//! lists the answers that are not 0. So when shrinking drops one, the others mostly still mean what
//! they meant.
//!
//! Invariant: every decision goes through [`Answers::choose`], so its plan replays the run.

use std::fmt;

use super::Fault;
use crate::explore::Dice;
use crate::explore::chooser::{Chooser, Decision, Detour, Topic};
use crate::vec_map::VecMap;

/// Questions are numbered by the engine's steps and the simulator's model, so a line of an older
/// version would name other moments.
pub const VERSION: &str = "s2";

// Each kind of fault is a topic too.
pub const THREAD: Topic = 't';
/// Something that the scenario itself leaves open.
pub const SCENARIO: Topic = 'a';

/// A seeded run has at most this many faults of each harmful kind, so that it gets somewhere.
const MOST_OF_A_KIND: usize = 3;

/// A long message can be cut in too many places to try them all. A search tries this many at its
/// start, where headers are, and as many that are spread up to its end. Seeded runs cut anywhere.
const HEAD: usize = 16;

/// By how much a seed lengthens the odds against a kind of fault, or with 0 leaves it out. The
/// longest odds save a run's few faults for late in a long scenario.
const RARITIES: [usize; 9] = [0, 0, 0, 1, 1, 1, 4, 4, 24];

pub fn is_harmful(topic: Topic) -> bool {
    Fault::of(topic).is_some_and(|fault| !fault.is_harmless())
}

/// Whether an unusual answer makes a call fail or time pass.
fn is_noticed(topic: Topic) -> bool {
    is_harmful(topic) || topic == Fault::Delay.topic()
}

/// The answers that are not 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan(pub Vec<Detour>);

impl Plan {
    /// Reads what `Display` wrote, such as `s2-r0.3-c12.1`: the format's version, and then for each
    /// answer the topic's letter, the question's number and the answer.
    pub fn parse(line: &str) -> Result<Self, String> {
        let text = line.trim().trim_matches('"').to_ascii_lowercase();
        let mut parts = text.split('-');
        let why = match (parts.next(), parts.map(Detour::parse).collect()) {
            (Some(VERSION), Some(detours)) => return Ok(Self(detours)),
            (Some("s1"), _) => {
                "it is of version s1, which replays only on the release that printed it".into()
            }
            _ => format!("a replay line looks like \"{VERSION}-r0.3-c12.1\""),
        };
        Err(format!("cannot replay {line:?}: {why}"))
    }

    pub fn count(&self, topic: Topic) -> usize {
        self.0.iter().filter(|detour| detour.topic == topic).count()
    }

    /// This plan with one more answer at its end.
    pub fn and(&self, answer: Detour) -> Self {
        Self([&self.0[..], &[answer]].concat())
    }

    /// The answers whose topics pass `test`.
    pub fn only(&self, test: impl Fn(Topic) -> bool) -> Self {
        Self(self.0.iter().copied().filter(|detour| test(detour.topic)).collect())
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(VERSION)?;
        self.0.iter().try_for_each(|detour| write!(f, "-{detour}"))
    }
}

/// Where one run's answers come from: a plan, or dice.
#[derive(Default)]
pub struct Answers {
    pub chooser: Chooser,
    /// The kinds of fault that may strike.
    pub faults: Vec<Fault>,
    /// In a seeded run, the odds against an unusual answer, for each topic that may get one.
    odds: VecMap<Topic, usize>,
    dice: Dice,
    /// The most preemptions, and the most faults that a correct program could notice.
    limits: Option<(usize, usize)>,
}

impl Answers {
    pub fn following(plan: &Plan, faults: &[Fault]) -> Self {
        Self { chooser: Chooser::following(&plan.0), faults: faults.into(), ..Self::default() }
    }

    /// Each seed leaves out some kinds of fault. With all of them on, the common ones would end
    /// every connection before a rare one had its chance.
    pub fn seeded(seed: u64, faults: &[Fault]) -> Self {
        let mut dice = Dice::new(seed, 0);
        let mut odds = VecMap::new();
        odds.insert(THREAD, 4 << (2 * dice.below(4)));
        for &fault in faults {
            let rarity = RARITIES[dice.below(RARITIES.len())];
            if rarity > 0 {
                odds.insert(fault.topic(), rarity * fault.traits().2);
            }
        }
        Self { faults: faults.into(), odds, dice, ..Self::default() }
    }

    /// Sample number `number` of a search, which keeps to `limits`. Every other one is a seeded
    /// run. The rest spread a few answers evenly over the questions of `plain`, the run with none.
    pub fn sampling(
        number: u64,
        faults: &[Fault],
        plain: &[Decision],
        limits: (usize, usize),
    ) -> Self {
        let mut answers = Self { limits: Some(limits), ..Self::seeded(number, faults) };
        if number % 2 == 1 {
            for (&topic, odds) in answers.odds.iter_mut() {
                let asked = plain.iter().filter(|question| question.topic == topic).count();
                *odds = (asked >> answers.dice.below(3)).max(2);
            }
        }
        answers
    }

    /// Picks one of `options`.
    pub fn choose(&mut self, topic: Topic, options: usize) -> usize {
        let answer = if options < 2 { 0 } else { self.roll(topic, options) };
        self.chooser.choose(topic, options, 1, |_| answer)
    }

    fn roll(&mut self, topic: Topic, options: usize) -> usize {
        if topic == SCENARIO && !self.odds.is_empty() {
            return self.dice.below(options);
        }
        if self.odds.get(&topic).is_none_or(|&odds| self.dice.below(odds) != 0) {
            return 0;
        }
        let taken = || self.chooser.taken.iter().map(|detour| detour.topic);
        let of_this_kind = || taken().filter(|&other| other == topic).count();
        let is_spent = is_harmful(topic) && of_this_kind() == MOST_OF_A_KIND
            || self.limits.is_some_and(|(preemptions, noticed)| match topic {
                THREAD => of_this_kind() == preemptions,
                _ => is_noticed(topic) && taken().filter(|&it| is_noticed(it)).count() == noticed,
            });
        match options - 1 {
            _ if is_spent => 0,
            places if is_wide(topic, options) => {
                let roll = self.dice.below(2 * places);
                1 + roll.checked_sub(places).unwrap_or(roll * HEAD / places)
            }
            answers => 1 + self.dice.below(answers),
        }
    }

    /// The questions since the last unusual answer.
    pub fn open_questions(&self) -> &[Decision] {
        let Chooser { decisions, taken, .. } = &self.chooser;
        let last = taken.last().map(|detour| (detour.topic, detour.number));
        let answered = decisions.iter().rposition(|it| Some((it.topic, it.number)) == last);
        &decisions[answered.map_or(0, |index| index + 1)..]
    }
}

/// Whether a question has more answers than a search tries.
pub fn is_wide(topic: Topic, options: usize) -> bool {
    options > 2 * HEAD + 1 && Fault::of(topic).is_some()
}

/// The ways that a search tries to answer `question` other than with 0.
pub fn detours(question: &Decision) -> impl Iterator<Item = Detour> + use<> {
    let Decision { topic, number, options, .. } = *question;
    let tried = if is_wide(topic, options) { 2 * HEAD } else { options - 1 };
    let spread = move |nth| HEAD + (options - 1 - HEAD) * (nth - HEAD) / (tried - HEAD);
    let answer = move |nth| if nth <= HEAD { nth } else { spread(nth) };
    (1..=tried).map(move |nth| Detour { topic, number, answer: answer(nth) })
}
