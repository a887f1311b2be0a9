//! Generated tests of the exercises' contracts. Only tests use this module.
//!
//! A test draws its case from a stream of choices, notes its calls, and says which sentence of the
//! contract each of its checks stands for. A failing case is shrunk by making its choices fewer and
//! smaller, so no test has a shrinker of its own. That is how Hypothesis does it.

#![allow(dead_code, unused_macros, unused_imports, reason = "each target uses a different part")]

use std::cell::Cell;
use std::fmt::Display;
use std::hash::Hash;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::time::{Duration, Instant};

use strandline::explore::Dice;
use strandline::model::ModelTest;

/// Shrinking stops after this long, so that a slow failure still gets its verdict in time.
const SHRINK_TIME: Duration = Duration::from_secs(3);

/// Fails the test, with the contract's `sentence`, unless `condition` holds.
macro_rules! promise {
    ($condition:expr, $sentence:expr $(,)?) => {
        assert!($condition, "{}", $crate::contract::broken($sentence))
    };
}

/// Fails the test, with the contract's `sentence`, unless what the code gave is what is right.
macro_rules! promise_eq {
    ($given:expr, $right:expr, $sentence:expr $(,)?) => {
        match (&$given, &$right) {
            (given, right) => assert!(
                given == right,
                "{}\n`{}` is {given:?}, and should be {right:?}",
                $crate::contract::broken($sentence),
                stringify!($given),
            ),
        }
    };
}

pub(crate) use {promise, promise_eq};

pub(crate) fn broken(sentence: &str) -> String {
    format!("this breaks the contract: \"{sentence}\"")
}

/// One generated case. Every way of drawing gives its simplest value for a choice of 0.
pub(crate) struct Case {
    /// Those made so far, and when a case is shrunk those still to make.
    choices: Vec<usize>,
    used: usize,
    /// Makes new choices. A case that is being shrunk has none, and chooses 0.
    dice: Option<Dice>,
    /// Where in `choices` each of the rounds of `more` began.
    rounds: Vec<usize>,
    is_shown: bool,
}

impl Case {
    /// A number below `limit`.
    pub fn below(&mut self, limit: usize) -> usize {
        self.choose(limit, |dice| dice.below(limit))
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.choose(2, |dice| usize::from(dice.below(odds) == 0)) == 1
    }

    /// One of `options`, which begin with the simplest.
    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// For `while case.more(20) { … }`, which then goes round 20 times on average.
    pub fn more(&mut self, mean: usize) -> bool {
        self.rounds.push(self.used);
        self.choose(2, |dice| usize::from(dice.below(mean + 1) > 0)) == 1
    }

    /// A list with `mean` items on average.
    pub fn list<T>(&mut self, mean: usize, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        std::iter::from_fn(|| self.more(mean).then(|| item(self))).collect()
    }

    /// Says what is about to be done. The smallest failing case prints its notes.
    pub fn note(&self, call: impl Display) {
        if self.is_shown {
            println!("    {call}");
        }
    }

    fn choose(&mut self, limit: usize, draw: impl FnOnce(&mut Dice) -> usize) -> usize {
        if self.used == self.choices.len() {
            self.choices.push(self.dice.as_mut().map_or(0, draw));
        }
        let choice = &mut self.choices[self.used];
        (*choice, self.used) = ((*choice).min(limit - 1), self.used + 1);
        *choice
    }

    fn of(choices: Vec<usize>, dice: Option<Dice>) -> Self {
        Self { choices, used: 0, dice, rounds: Vec::new(), is_shown: false }
    }

    /// Runs `test` in silence, and returns this case if it fails.
    fn failing(mut self, test: &dyn Fn(&mut Self)) -> Option<Self> {
        thread_local!(static IS_SILENT: Cell<bool> = const { Cell::new(false) });
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| _ = (!IS_SILENT.get()).then(|| print(panic))));
        });
        IS_SILENT.set(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| test(&mut self)));
        IS_SILENT.set(false);
        self.choices.truncate(self.used);
        outcome.is_err().then_some(self)
    }

    /// Choices with some rounds left out, the longest stretches first, or with one made smaller.
    fn simpler(&self) -> impl Iterator<Item = Vec<usize>> {
        let Self { choices, rounds, .. } = self;
        let lengths =
            [rounds.len() / 2, 32, 16, 8, 6, 5, 4, 3, 2, 1].into_iter().filter(|&n| n > 0);
        let stretches = lengths.flat_map(move |length| {
            rounds.windows(length + 1).step_by(1 + length / 8).map(move |it| (it[0], it[length]))
        });
        let without = stretches.map(|(start, end)| [&choices[..start], &choices[end..]].concat());
        let smaller =
            (0..choices.len()).filter(|&index| choices[index] > 0).flat_map(move |index| {
                let with =
                    move |choice| [&choices[..index], &[choice], &choices[index + 1..]].concat();
                [0, choices[index] / 2, choices[index] - 1].map(with)
            });
        without.chain(smaller)
    }
}

/// `full` for a grade or under `STRANDLINE_FULL`, and a tenth of it in an everyday `cargo test`.
pub(crate) fn cases(full: usize) -> usize {
    let is_full = cfg!(feature = "mine") || std::env::var_os("STRANDLINE_FULL").is_some();
    if is_full { full } else { full.div_ceil(10) }
}

/// Runs `test` on [`cases`] cases, the same ones every time. If it panics, it is run once more, aloud,
/// on the simplest failing case that can be found.
pub(crate) fn generate(count: usize, test: impl Fn(&mut Case)) {
    let drawn = |number| Case::of(Vec::new(), Some(Dice::new(0, number))).failing(&test);
    let Some(mut case) = (0..cases(count)).find_map(drawn) else { return };
    let (started, mut tried) = (Instant::now(), 0);
    while started.elapsed() < SHRINK_TIME {
        let is_less = |it: &Case| (it.used, &it.choices) < (case.used, &case.choices);
        let fails = |(index, choices)| {
            Some((index, Case::of(choices, None).failing(&test).filter(is_less)?))
        };
        // It goes on where it last had luck, and ends after a whole pass with none.
        let candidates = case.simpler().enumerate().skip(tried);
        let found = candidates.take_while(|_| started.elapsed() < SHRINK_TIME).find_map(fails);
        match found {
            Some(smaller) => (tried, case) = smaller,
            None if tried > 0 => tried = 0,
            None => break,
        }
    }
    println!("the smallest generated case that fails:");
    test(&mut Case { is_shown: true, ..Case::of(case.choices, None) });
    panic!("the case passed when it was run again, so the code does not always do the same");
}

/// Checks `test`. A failure names the first of `sentences` whose words are in its verdict, which
/// reads like `pop() never returned, where the model returns Ok(1)`.
#[track_caller]
pub(crate) fn check_model<S, M>(test: ModelTest<S, M>, sentences: &[(&str, &str)])
where
    S: Send + Sync + 'static,
    M: Clone + Eq + Hash + Send + Sync + 'static,
{
    let Err(counterexample) = test.run() else { return };
    let text = counterexample.to_string();
    let verdict = text.lines().find(|line| line.contains(", where the model ")).unwrap_or_default();
    match sentences.iter().find(|(words, _)| !verdict.is_empty() && verdict.contains(words)) {
        Some((_, sentence)) => panic!("{}\n{text}", broken(sentence)),
        None => panic!("{text}"),
    }
}
