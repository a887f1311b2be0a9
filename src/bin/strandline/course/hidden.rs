//! Grades tests that the learner has written: they must accept the engine's code, and reject each
//! of some hidden mistakes in it. All the mistakes are [merged](super::merge) into one build.

use std::time::Duration;

use super::chapter::{Chapter, Step};
use super::checkout::Checkout;
use super::edit::{self, Mistake};
use super::file::{File, Text};
use super::grade::{Grader, Outcome, Until};
use super::merge::merge;
use super::staging::StagingArea;
use crate::cli::{Error, Result};

/// The mistakes that a chapter hides from the learner's tests. Each is named by its symptom.
pub struct HiddenMistakes {
    subject: File,
    symptoms: Vec<String>,
    /// The subject's source, with every mistake in it and none chosen.
    source: String,
}

impl HiddenMistakes {
    /// Reads `chapter`'s `hidden.ini`, whose edits are to the file at `subject`.
    pub fn read(checkout: &Checkout, chapter: &Chapter, subject: &str) -> Result<Self> {
        let path = chapter.path("hidden.ini");
        let mistakes = edit::parse_mistakes(&path, &checkout.read(&path)?)?;
        let subject = File { reference: subject.to_owned(), ..File::default() };
        let original = checkout.read(&subject.reference)?;
        let make = |Mistake { name, edits, .. }: &Mistake| {
            let mut texts = [Text { file: &subject, text: original.clone() }];
            edit::apply(edits, &mut texts)
                .map_err(|why| Error::failure(format!("{path}: \"{name}\": {why}")))?;
            Ok(std::mem::take(&mut texts[0].text))
        };
        let source = merge(&original, &mistakes.iter().map(make).collect::<Result<Vec<_>>>()?);
        Ok(Self { subject, symptoms: mistakes.into_iter().map(|it| it.name).collect(), source })
    }

    /// How many outcomes [`grade`](Self::grade) gives to tests that accept the engine's code.
    pub fn outcomes(&self) -> usize {
        1 + self.symptoms.len()
    }

    /// The first outcome is whether `tests` accept the engine's code. If they do, one follows for
    /// each mistake.
    pub fn grade(
        &self,
        staging: &StagingArea,
        step: &Step,
        tests: &Text,
        limit: Duration,
    ) -> Result<Vec<Outcome>> {
        let accepts = |failure| vec![Outcome { name: "accepts_the_engine".to_owned(), failure }];
        let texts = [tests.clone(), Text { file: &self.subject, text: self.source.clone() }];
        let mut grader = match Grader::build(staging, &texts, &step.tests, limit)? {
            Ok(grader) if !grader.names(&step.tests).is_empty() => grader,
            Ok(_) => return Ok(accepts(Some(format!("{} has no #[test]", tests.file.reference)))),
            Err(error) => return Ok(accepts(Some(format!("it does not compile\n{error}")))),
        };
        let mut first_failure = |mistake: usize| -> Result<Option<Outcome>> {
            grader.mistake = mistake;
            let last = grader.run(&step.tests, Until::FirstFailure)?.pop();
            Ok(last.filter(|outcome| outcome.failure.is_some()))
        };
        if let Some(Outcome { name, failure: Some(why) }) = first_failure(0)? {
            let why =
                format!("Your test {name} fails on the engine's code, which is right.\n{why}");
            return Ok(accepts(Some(why)));
        }

        let numbers = 1..=self.symptoms.len();
        let caught = numbers.map(|number| Ok(first_failure(number)?.is_some()));
        let caught = caught.collect::<Result<Vec<bool>>>()?;
        let (count, all) = (caught.iter().filter(|&&caught| caught).count(), caught.len());
        let mut outcomes = accepts(None);
        for ((symptom, caught), number) in self.symptoms.iter().zip(caught).zip(1..) {
            let missed = format!(
                "Your tests caught {count} of {all} hidden mistakes. They all pass on this one:\n\n    \
                 {symptom}."
            );
            let name = format!("catches_mistake_{number}");
            outcomes.push(Outcome { name, failure: (!caught).then_some(missed) });
        }
        Ok(outcomes)
    }
}
