//! Grades tests that the learner has written: they must accept the engine's code, and reject each
//! of some hidden mistakes in it. All the mistakes are [merged](super::merge) into one build.

use std::time::Duration;

use super::chapter::{Chapter, Step};
use super::checkout::Checkout;
use super::file::{File, Text};
use super::grade::{Grader, Outcome};
use super::merge::merge;
use super::staging::StagingArea;
use crate::cli::Result;

/// The mistakes that a chapter hides from the learner's tests. Each is named by its symptom.
pub struct HiddenMistakes {
    /// The file that the tests are about, with every mistake in it and none chosen.
    subject: Text,
    symptoms: Vec<String>,
}

impl HiddenMistakes {
    /// Reads `chapter`'s `hidden.ini`, whose edits are to the file at `subject`.
    pub fn read(checkout: &Checkout, chapter: &Chapter, subject: &str) -> Result<Self> {
        let mut subject = Text { file: File::at(subject), text: checkout.read(subject)? };
        let (mut symptoms, mut versions) = (Vec::new(), Vec::new());
        for mistake in checkout.mistakes(&chapter.path("hidden.ini"))? {
            versions.push(mistake.made_in(std::slice::from_ref(&subject))?.remove(0).text);
            symptoms.push(mistake.name);
        }
        subject.text = merge(&subject.text, &versions);
        Ok(Self { subject, symptoms })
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
        let texts = [tests.clone(), self.subject.clone()];
        let mut grader = match Grader::build(staging, &texts, &step.tests, limit)? {
            Ok(grader) if !grader.names(&step.tests).is_empty() => grader,
            Ok(_) => return Ok(accepts(Some(format!("{} has no #[test]", tests.file.reference)))),
            Err(error) => return Ok(accepts(Some(format!("it does not compile\n{error}")))),
        };
        if let Some((name, why)) = grader.first_failure(&step.tests)? {
            let why =
                format!("Your test {name} fails on the engine's code, which is right.\n{why}");
            return Ok(accepts(Some(why)));
        }

        let mut caught = Vec::new();
        for number in 1..=self.symptoms.len() {
            grader.mistake = number;
            caught.push(grader.first_failure(&step.tests)?.is_some());
        }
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
