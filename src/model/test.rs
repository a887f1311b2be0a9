//! A test that makes up its own scenarios, and shrinks the first that fails (chapter 2).
//!
//! Invariant: the scenarios follow from the operations and the seed alone, so a verdict repeats.

use std::collections::BTreeSet;
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::sync::Arc;

use super::operation::{Condition, Operation};
use super::scenario::{Menu, Scenario};
use super::trial::{self, Subject};
use crate::explore::{Dice, Explorer, Failure};

/// Tests that a type, the *subject*, does what a sequential model does, whatever threads call it.
///
/// Say what each operation does to the subject and to the model. The test then draws scenarios of a
/// few threads with a few calls each, smallest first, and explores their schedules. Results are
/// compared as `Debug` prints them. The subject must be built of the [explorer's](crate::explore)
/// locks and atomics.
///
/// ```
/// use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};
/// use strandline::model::ModelTest;
///
/// let test = ModelTest::new(|| AtomicU32::new(0), 0)
///     .op("get", |count| count.load(SeqCst), |model| *model)
///     .op_with(
///         "add",
///         [1, 2],
///         |count, n| count.store(count.load(SeqCst) + n, SeqCst), // This can lose an update.
///         |model, n| *model += n,
///     );
/// let smallest = test.run().unwrap_err().to_string();
/// assert!(smallest.contains(r#".scenario(&[], &[&["add(1)"], &["add(1)"]], &["get()"])"#));
/// ```
#[must_use = "nothing is tested until `run` or `check`"]
pub struct ModelTest<S, M> {
    subject: Subject<S, M>,
    /// Where the operations of each method begin.
    methods: Vec<usize>,
    explorer: Explorer,
    threads: usize,
    calls: usize,
    scenarios: usize,
    seed: u64,
    chosen: Vec<Scenario>,
}

impl<S, M> ModelTest<S, M>
where
    S: Send + Sync + 'static,
    M: Clone + Eq + Hash + Send + Sync + 'static,
{
    /// A test of the subjects that `new` makes, each of which begins as `model` does.
    pub fn new(new: impl Fn() -> S + Send + Sync + 'static, model: M) -> Self {
        let (new, release) = (Box::new(new), Arc::new(|_: &S| ()));
        Self {
            subject: Subject { new, model, operations: Vec::new(), release },
            methods: Vec::new(),
            explorer: Explorer::new().max_schedules(200),
            threads: 3,
            calls: 3,
            scenarios: 200,
            seed: 0,
            chosen: Vec::new(),
        }
    }

    /// Adds an operation that takes no argument.
    pub fn op<R: Debug>(
        self,
        name: &'static str,
        on_subject: impl Fn(&S) -> R + Send + Sync + 'static,
        on_model: impl Fn(&mut M) -> R + Send + Sync + 'static,
    ) -> Self {
        self.op_with(name, [()], move |it, ()| on_subject(it), move |model, ()| on_model(model))
    }

    /// Adds an operation that takes any one of `arguments`. Put the simplest first. A few are better
    /// than many, since races need calls that meet.
    ///
    /// # Panics
    ///
    /// If there are no `arguments`.
    #[track_caller]
    pub fn op_with<A: Clone + Debug + Send + Sync + 'static, R: Debug>(
        mut self,
        name: &'static str,
        arguments: impl IntoIterator<Item = A>,
        on_subject: impl Fn(&S, A) -> R + Send + Sync + 'static,
        on_model: impl Fn(&mut M, A) -> R + Send + Sync + 'static,
    ) -> Self {
        self.methods.push(self.subject.operations.len());
        let functions = Arc::new((on_subject, on_model));
        for argument in arguments {
            let shown = format!("{argument:?}");
            let shown = if shown.starts_with('(') { shown } else { format!("({shown})") };
            let [one, other] = [(); 2].map(|()| (Arc::clone(&functions), argument.clone()));
            self.subject.operations.push(Operation {
                method: name,
                name: format!("{name}{shown}"),
                on_subject: Arc::new(move |it| format!("{:?}", one.0.0(it, one.1.clone()))),
                on_model: Arc::new(move |it| format!("{:?}", other.0.1(it, other.1.clone()))),
                is_ready: None,
                excuse: None,
            });
        }
        assert!(
            !self.last_method().is_empty(),
            "the operation {name} has no arguments to draw from"
        );
        self
    }

    /// Says that the operation which was added last waits until `is_ready` holds for the model. It
    /// fails the test if it returns sooner, or is left waiting then. See also [`release`](Self::release).
    #[track_caller]
    pub fn waits_until(mut self, is_ready: impl Fn(&M) -> bool + Send + Sync + 'static) -> Self {
        let is_ready: Condition<M> = Arc::new(is_ready);
        self.last_method().iter_mut().for_each(|it| it.is_ready = Some(Arc::clone(&is_ready)));
        self
    }

    /// Lets the operation that was added last give up, with no effect, while it overlaps another
    /// call. Its result then begins with `result`, as in `None` or `Err(Full`.
    #[track_caller]
    pub fn may_give_up(mut self, result: &'static str) -> Self {
        self.last_method().iter_mut().for_each(|operation| operation.excuse = Some(result));
        self
    }

    /// How to end every wait, for a scenario that rightly ends with calls still waiting. Without
    /// it, such a scenario is a deadlock.
    pub fn release(mut self, release: impl Fn(&S) + Send + Sync + 'static) -> Self {
        self.subject.release = Arc::new(release);
        self
    }

    /// The most threads in a scenario, and the most calls that each makes (default 3 and 3). With one
    /// thread and many calls, this is a test of sequential code.
    pub fn size(self, threads: usize, calls: usize) -> Self {
        Self { threads: threads.max(1), calls: calls.max(1), ..self }
    }

    /// How many scenarios to draw (default 200), and from which seed (default 0).
    pub fn draw(self, seed: u64, scenarios: usize) -> Self {
        Self { seed, scenarios: scenarios.max(1), ..self }
    }

    /// How to explore each scenario (default: the explorer's own way, with 200 schedules at most).
    pub fn explorer(self, explorer: Explorer) -> Self {
        Self { explorer, ..self }
    }

    /// Tries this scenario before those that are drawn: the calls that the main thread makes first,
    /// those of each other thread, and those that it makes last. A failure prints such a line.
    ///
    /// # Panics
    ///
    /// If a call is none of the operations so far, or is the main thread's and can wait.
    #[track_caller]
    pub fn scenario(mut self, before: &[&str], threads: &[&[&str]], after: &[&str]) -> Self {
        let operations = &self.subject.operations;
        let find = |names: &[&str], may_wait: bool| -> Vec<usize> {
            let number = |name: &&str| {
                let found = operations.iter().position(|it| it.name == *name);
                let found = found.unwrap_or_else(|| panic!("there is no operation {name}"));
                let can_wait = operations[found].is_ready.is_some();
                assert!(may_wait || !can_wait, "{name} can wait, so give it a thread of its own");
                found
            };
            names.iter().map(number).collect()
        };
        let threads = threads.iter().filter(|calls| !calls.is_empty());
        let threads = threads.map(|calls| find(calls, true)).collect();
        self.chosen.push(Scenario {
            before: find(before, false),
            threads,
            after: find(after, false),
        });
        self
    }

    /// As [`run`](Self::run), for tests.
    ///
    /// # Panics
    ///
    /// With the [`Counterexample`], if some scenario fails.
    #[track_caller]
    pub fn check(self) {
        if let Err(counterexample) = self.run() {
            panic!("{counterexample}");
        }
    }

    /// Explores each scenario, and returns how many schedules ran in all.
    ///
    /// # Errors
    ///
    /// The first scenario that fails, shrunk until it has no call to spare.
    ///
    /// # Panics
    ///
    /// If the test has no operation.
    #[track_caller]
    pub fn run(self) -> Result<usize, Counterexample> {
        assert!(!self.methods.is_empty(), "a model test needs an operation: add one with `op`");
        let menu = self.menu();
        let scenarios = [self.chosen.clone(), self.drawn(&menu)].concat();
        let (subject, explorer) = (Arc::new(self.subject), self.explorer);
        let explore = |scenario: &Scenario| {
            let (subject, scenario) = (Arc::clone(&subject), scenario.clone());
            explorer.run(move || trial::run(&subject, &scenario)).map(|report| report.schedules())
        };
        let names: Vec<&str> = subject.operations.iter().map(|it| it.name.as_str()).collect();
        search(scenarios, &menu, &names, &explore)
    }

    #[track_caller]
    fn last_method(&mut self) -> &mut [Operation<S, M>] {
        let start =
            *self.methods.last().expect("this says more about an operation, so add one first");
        &mut self.subject.operations[start..]
    }

    fn menu(&self) -> Menu {
        let operations = &self.subject.operations;
        let ends = self.methods.iter().copied().skip(1).chain([operations.len()]);
        Menu {
            methods: self
                .methods
                .iter()
                .zip(ends)
                .map(|(&start, end)| (start..end).collect())
                .collect(),
            can_wait: operations.iter().map(|operation| operation.is_ready.is_some()).collect(),
        }
    }

    /// The scenarios grow from two threads of one call to the full size, and none comes twice.
    fn drawn(&self, menu: &Menu) -> Vec<Scenario> {
        let (mut dice, mut seen) = (Dice::new(self.seed, 0), BTreeSet::new());
        let draw = |index: usize| {
            let (fewest, calls) = (self.threads.min(2), 1 + index * self.calls / self.scenarios);
            let threads = fewest + index % (self.threads - fewest + 1);
            menu.draw(&mut dice, threads, calls)
        };
        (0..self.scenarios).map(draw).filter(|scenario| seen.insert(scenario.clone())).collect()
    }
}

fn search(
    scenarios: Vec<Scenario>,
    menu: &Menu,
    names: &[&str],
    explore: &dyn Fn(&Scenario) -> Result<usize, Failure>,
) -> Result<usize, Counterexample> {
    let mut schedules = 0;
    for mut scenario in scenarios {
        let mut failure = match explore(&scenario) {
            Ok(count) => {
                schedules += count;
                continue;
            }
            Err(failure) => failure,
        };
        let fails = |other: Scenario| explore(&other).err().map(|failure| (other, failure));
        while let Some(smaller) = scenario.simpler(menu).into_iter().find_map(fails) {
            (scenario, failure) = smaller;
        }
        let list = |calls: &Vec<usize>| {
            format!("&{:?}", Vec::from_iter(calls.iter().map(|&it| names[it])))
        };
        let threads: Vec<String> = scenario.threads.iter().map(list).collect();
        let (before, after) = (list(&scenario.before), list(&scenario.after));
        let line = format!(".scenario({before}, &[{}], {after})", threads.join(", "));
        return Err(Counterexample { line, failure, is_concurrent: threads.len() > 1 });
    }
    Ok(schedules)
}

impl<S, M> Debug for ModelTest<S, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelTest").finish_non_exhaustive()
    }
}

/// The smallest failing scenario that a [`ModelTest`] found. It prints as a line to paste into the
/// test, the calls with their results, and the schedule.
///
/// ```
/// let test = strandline::model::ModelTest::new(|| 1, 2).op("get", |it| *it, |model| *model);
/// let counterexample = test.run().unwrap_err();
/// assert!(counterexample.to_string().contains("get() returned 1, where the model returns 2"));
/// ```
#[derive(Clone)]
pub struct Counterexample {
    line: String,
    failure: Failure,
    is_concurrent: bool,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "this scenario fails, and no smaller one that was tried:\n\n    {}\n",
            self.line
        )?;
        // The verdict is a panic of ours, whose place would only mislead.
        let (text, message) = (self.failure.to_string(), self.failure.message());
        let start = message.find(trial::VERDICT);
        let end = if start.is_some() && !self.is_concurrent { message.len() } else { text.len() };
        f.write_str(text[start.unwrap_or(0)..end].trim_end())
    }
}

impl Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Counterexample {}
