//! Proves one chapter's exercise sound: its reference passes, and the file as it is handed out and
//! every known mistake fail.

use std::cell::RefCell;
use std::time::Duration;

use super::chapter::{Chapter, Step};
use super::checkout::Checkout;
use super::edit::Mistake;
use super::file::{File, Filter, Text, module_of};
use super::grade::{Grader, Outcome, TIME_LIMIT};
use super::hidden::HiddenMistakes;
use super::merge::{can_merge, merge};
use super::staging::StagingArea;
use super::{contract, exercise, notes};
use crate::cli::{Error, Result};

/// For code that should pass. A busy machine must not be able to fail it.
const GENEROUS: Duration = Duration::from_secs(120);

/// A known mistake, and the chapter's files with that mistake made.
struct Wrong {
    mistake: Mistake,
    texts: Vec<Text>,
}

/// The verification of one chapter.
pub struct Audit<'a> {
    pub checkout: &'a Checkout,
    pub staging: &'a StagingArea,
    pub chapter: &'a Chapter,
    pub problems: RefCell<Vec<Error>>,
}

impl Audit<'_> {
    /// Returns how many tests the reference passed, and how many mistakes were rejected.
    pub fn run(&self, steps: bool) -> (usize, usize) {
        self.note(self.matches_its_source());
        self.note(self.has_its_notes());
        self.note(self.quotes_its_contract());
        let mistakes = self.note(self.mistakes()).unwrap_or_default();
        if !self.chapter.is_here() {
            return (0, 0);
        }
        // If the reference fails, then so does everything else, and that proves nothing.
        let Some(counts) = self.note(self.grade_reference_and(mistakes)) else {
            return (0, 0);
        };
        self.note(self.fails_as_given());
        if steps {
            for done in 1..self.chapter.steps.len() {
                self.note(self.passes_up_to(done));
            }
        }
        counts
    }

    fn note<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|problem| self.problems.borrow_mut().push(problem)).ok()
    }

    fn matches_its_source(&self) -> Result {
        let number = self.chapter.number;
        for Text { file, text } in self.checkout.fresh(self.chapter)? {
            let found = self.checkout.read(&file.exercise).unwrap_or_default();
            let state = match found.is_empty() || exercise::is_untouched(&found) {
                true => format!("is out of date: `generate {number}` renews it"),
                false => format!("has been worked on: `reset {number}` sets that work aside"),
            };
            ensure(found == text, format!("{} {state}", file.exercise))?;
        }
        Ok(())
    }

    fn has_its_notes(&self) -> Result {
        let hints = notes::hints(self.checkout, self.chapter)?;
        let three = hints.len() == 3 && hints.iter().all(|hint| !hint.is_empty());
        ensure(three, "hints.md needs three hints, each under a `## ` heading")?;
        ensure(!notes::stretch(self.checkout, self.chapter)?.is_empty(), "stretch.md is empty")
    }

    fn quotes_its_contract(&self) -> Result {
        let unquoted = contract::unquoted(self.checkout, self.chapter)?;
        let problem = "no test quotes these sentences of the contract: test each, or strike it out";
        ensure(unquoted.is_empty(), format!("{problem}\n{}", unquoted.join("\n")))
    }

    /// All the tests of the chapter's files, whether or not a step has them.
    fn tests_of_its_files(&self) -> Vec<Filter> {
        let beside = |file: &File| {
            let tests = file.reference.replace(".rs", "_tests.rs");
            self.checkout.root.join(&tests).is_file().then(|| Filter::parse(&module_of(&tests)))
        };
        self.chapter.files_here().filter_map(beside).chain(self.chapter.filters()).collect()
    }

    fn grades_by_every_test(&self, grader: &Grader) -> Result {
        let graded = grader.names(&self.chapter.filters());
        let all = grader.names(&self.tests_of_its_files());
        let left_out: Vec<&str> = all.difference(&graded).map(|name| name.as_str()).collect();
        let problem = format!("these tests belong to no step\n{}", left_out.join("\n"));
        ensure(left_out.is_empty(), problem)?;
        let is_generated = graded.iter().any(|name| name.contains("generated"));
        ensure(is_generated, "none of its tests is generated, as such a test's name says")
    }

    fn mistakes(&self) -> Result<Vec<Mistake>> {
        let path = self.chapter.path("mistakes.ini");
        let mistakes = self.checkout.mistakes(&path)?;
        ensure(mistakes.len() >= 3, format!("{path} needs three mistakes or more"))?;
        Ok(mistakes)
    }

    /// One build serves the reference and every mistake that can be merged into it.
    fn grade_reference_and(&self, mistakes: Vec<Mistake>) -> Result<(usize, usize)> {
        let references = self.checkout.references(self.chapter)?;
        let made = mistakes.into_iter().filter_map(|it| self.note(make(it, &references))?);
        let (mut together, mut alone): (Vec<_>, Vec<_>) = made.partition(|wrong| {
            references.iter().zip(&wrong.texts).all(|(old, new)| can_merge(&old.text, &new.text))
        });
        let mut merged = references.clone();
        for (index, Text { text, .. }) in merged.iter_mut().enumerate() {
            let versions: Vec<_> = together.iter().map(|it| it.texts[index].text.clone()).collect();
            *text = merge(text, &versions);
        }

        let mut grader =
            match Grader::build(self.staging, &merged, &self.tests_of_its_files(), GENEROUS)? {
                Ok(grader) => grader,
                // Separate builds show which of them does not compile.
                Err(_) => {
                    alone.append(&mut together);
                    self.build("the reference", &references, GENEROUS)?
                }
            };
        self.note(self.grades_by_every_test(&grader));
        passes("the reference", &grader, &self.chapter.filters())?;
        let mut tests = grader.names(&self.chapter.filters()).len();
        let mut verdicts = Vec::new();
        grader.limit = TIME_LIMIT;
        for (wrong, number) in together.iter().zip(1..) {
            grader.mistake = number;
            verdicts.push(self.rejects(&grader, &wrong.mistake));
        }
        for Wrong { mistake, texts } in &alone {
            let grader = self.build(&mistake.to_string(), texts, TIME_LIMIT);
            verdicts.push(grader.and_then(|grader| self.rejects(&grader, mistake)));
        }
        for step in &self.chapter.steps {
            for Outcome { name, failure } in self.grade_written_tests(step, &references)? {
                if let Some(why) = failure {
                    return Err(Error::failure(format!("the reference fails {name}\n{why}")));
                }
                tests += 1;
            }
        }
        Ok((tests, verdicts.into_iter().filter_map(|verdict| self.note(verdict)).count()))
    }

    /// The reference, less the steps after the first `done`, must pass those steps' tests.
    fn passes_up_to(&self, done: usize) -> Result {
        let what = format!("step {done} alone");
        let mut texts = self.checkout.references(self.chapter)?;
        exercise::cut_steps(self.chapter, done, &mut texts)?;
        let grader = self.build(&what, &texts, GENEROUS)?;
        passes(&what, &grader, &self.chapter.filters_up_to(done))
    }

    fn fails_as_given(&self) -> Result {
        let fresh = self.checkout.fresh(self.chapter)?;
        let grader = self.build("the exercise", &fresh, TIME_LIMIT)?;
        ensure(grader.warnings.is_empty(), grader.warnings.join("\n"))?;
        for step in &self.chapter.steps {
            if let [accepts, catches @ ..] = &self.grade_written_tests(step, &fresh)?[..] {
                let problem =
                    "the tests that are given must accept the engine, and catch no mistake";
                ensure(accepts.passed() && !catches.iter().any(Outcome::passed), problem)?;
            } else {
                let failed = grader.first_failure(&step.tests)?.is_some();
                ensure(failed, format!("the step \"{}\" passes as it is given", step.title))?;
            }
        }
        Ok(())
    }

    /// Gives nothing unless the learner writes the tests of `step`.
    fn grade_written_tests(&self, step: &Step, texts: &[Text]) -> Result<Vec<Outcome>> {
        let Some((tests, subject)) = step.written_tests(texts) else { return Ok(Vec::new()) };
        let hidden = HiddenMistakes::read(self.checkout, self.chapter, subject)?;
        hidden.grade(self.staging, step, tests, GENEROUS)
    }

    fn rejects(&self, grader: &Grader, mistake: &Mistake) -> Result {
        let all = self.chapter.filters();
        for Filter { target, prefix } in &mistake.caught_by {
            let graded =
                all.iter().any(|it| it.target == *target && prefix.starts_with(&it.prefix));
            ensure(graded, format!("{mistake}: `{prefix}` is not among the steps' tests"))?;
        }
        let filters = if mistake.caught_by.is_empty() { &all } else { &mistake.caught_by };
        let failure = grader.first_failure(filters);
        let failure = failure.map_err(|why| Error::failure(format!("{mistake}: {why}")))?;
        ensure(failure.is_some(), format!("{mistake} passes the tests"))
    }

    fn build(&self, what: &str, texts: &[Text], limit: Duration) -> Result<Grader<'_>> {
        Grader::build(self.staging, texts, &self.tests_of_its_files(), limit)?
            .map_err(|error| Error::failure(format!("{what} does not compile\n{error}")))
    }
}

/// Gives `None` for a mistake in another system's file, which is only checked to fit.
fn make(mistake: Mistake, references: &[Text]) -> Result<Option<Wrong>> {
    let texts = mistake.made_in(references)?;
    let mut changed = texts.iter().zip(references).filter(|(new, old)| new.text != old.text);
    let changes_any = changed.clone().next().is_some();
    let is_elsewhere = changes_any && changed.all(|(new, _)| !new.file.is_here());
    Ok((!is_elsewhere).then_some(Wrong { mistake, texts }))
}

fn passes(what: &str, grader: &Grader, filters: &[Filter]) -> Result {
    match grader.first_failure(filters)? {
        Some((name, why)) => Err(Error::failure(format!("{what} fails {name}\n{why}"))),
        None => Ok(()),
    }
}

pub fn ensure(holds: bool, otherwise: impl std::fmt::Display) -> Result {
    if holds { Ok(()) } else { Err(Error::failure(otherwise)) }
}
