//! Grades one chapter's files, a learner's or a student's, and says what to do next.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use super::chapter::Chapter;
use super::checkout::{Checkout, read_text, submitted};
use super::file::{File, Text};
use super::grade::{Grader, Outcome, Until, is_todo};
use super::hidden::HiddenMistakes;
use super::progress::Progress;
use super::report::{Grade, screenful};
use super::staging::StagingArea;
use super::{contract, notes, practice, revision, unexplored};
use crate::cli::terminal::{Colour, ProgressBar};
use crate::cli::{Error, Result};

pub struct Checker<'a> {
    pub checkout: &'a Checkout,
    /// A student's folder. Without one, the files are the checkout's and progress is kept.
    pub from: Option<PathBuf>,
    /// The beginning of the title of a known mistake, which is then graded in place of any files.
    pub mistake: Option<&'a str>,
    pub limit: Duration,
    pub until: Until,
}

impl Checker<'_> {
    pub fn grade(&self, chapter: &Chapter) -> Result<Grade> {
        if let Some(title) = self.mistake {
            return self.test(chapter, &self.with_mistake(chapter, title)?);
        }
        let work = chapter.files_here().map(|file| self.read(chapter, file));
        let (grade, work) = match work.collect::<std::result::Result<Vec<_>, _>>() {
            Ok(work) => (self.test(chapter, &work)?, work),
            Err(why) => (refused("is_readable", why), Vec::new()),
        };
        if self.from.is_none() {
            Progress::load(self.checkout)?.set_passed(chapter, grade.passed().then_some(&work))?;
        }
        Ok(match (grade, self.older_files(chapter)) {
            (Grade::Refused(Outcome { failure: Some(why), .. }), Some(older)) => {
                refused("is_current", format!("{older}\n\nAs it stands, {why}"))
            }
            (grade, _) => grade,
        })
    }

    /// The grade in full and what to do next.
    pub fn describe(&self, chapter: &Chapter, grade: &Grade) -> String {
        let mut text = grade.in_full(chapter);
        let number = chapter.number;
        if grade.passed() {
            let verdict = format!("All {} tests passed.", grade.marks());
            text += &format!("\n\n{}", Colour::Green.paint(verdict));
        } else if let (Grade::Tested(_), Some(older)) = (grade, self.older_files(chapter)) {
            // A refusal has said so already.
            text += &format!("\n\n{older}");
        }
        if self.from.is_some() {
            return text;
        }
        if grade.passed() {
            text += &format!(" Run it for real: cargo run -- checkpoint {number} --mine");
            text += &practice::opened_by(self.checkout, number);
            if let Ok(tasks) = notes::stretch(self.checkout, chapter) {
                text += &format!("\n\n{}\n{tasks}", Colour::Bold.paint("Stretch"));
            }
        } else {
            let files = self.files_to_edit(chapter, grade).join(", ");
            text += &format!("\n\nEdit {files}\nRead {}", chapter.page());
            text += &format!(", or ask for a hint: cargo run -- hint {number}");
        }
        text
    }

    /// The files that the first failure is about, or else those of the step that it is in.
    fn files_to_edit<'a>(&self, chapter: &'a Chapter, grade: &Grade) -> Vec<&'a str> {
        let (_, why) = grade.first_failure().unwrap_or_default();
        let step = grade.open_step().map(|index| &chapter.steps[index]);
        let is_named =
            |file: &File| (step.is_none() || is_todo(why)) && why.contains(&file.exercise);
        let is_of_step = |file: &File| {
            let Some(step) = step else { return false };
            let source = self.checkout.read(&file.reference).unwrap_or_default();
            let tests = format!("::{}_tests", file.name().trim_end_matches(".rs"));
            step.file.as_deref() == Some(file.name())
                || !contract::cut_items(step, file, &source).is_empty()
                || (step.cut.is_empty() && step.tests.iter().any(|it| it.prefix.contains(&tests)))
        };
        let choices: [&dyn Fn(&File) -> bool; 3] =
            [&is_named, &is_of_step, &|file| !chapter.holds_tests(file)];
        let files = choices.map(|is_it| {
            chapter.files_here().filter(|file| is_it(file)).map(|it| &*it.exercise).collect()
        });
        files.into_iter().find(|files: &Vec<_>| !files.is_empty()).unwrap_or_default()
    }

    /// The references, with the known mistake whose title begins with `title`.
    fn with_mistake(&self, chapter: &Chapter, title: &str) -> Result<Vec<Text>> {
        let path = chapter.path("mistakes.ini");
        let is_meant = |name: &str| name.to_lowercase().starts_with(&title.to_lowercase());
        let mistake = self.checkout.mistakes(&path)?.into_iter().find(|it| is_meant(&it.name));
        let mistake =
            mistake.ok_or_else(|| Error::usage(format!("{path} has no mistake {title:?}")))?;
        let mut texts = mistake.made_in(&self.checkout.references(chapter)?)?;
        texts.retain(|text| text.file.is_here());
        Ok(texts)
    }

    /// Names the files that are from an older revision, and tells a learner what to do about them.
    fn older_files(&self, chapter: &Chapter) -> Option<String> {
        match &self.from {
            Some(folder) => revision::older_files(chapter, folder),
            None => revision::explanation(chapter, &self.checkout.root),
        }
    }

    /// The path by which messages name the file that is graded.
    fn shown_path(&self, chapter: &Chapter, file: &File) -> String {
        match &self.from {
            Some(folder) => submitted(folder, chapter, file.name()).display().to_string(),
            None => file.exercise.clone(),
        }
    }

    /// The work was built under the references' names. This gives it back its own.
    fn for_learner(&self, chapter: &Chapter, work: &[Text], message: &str) -> String {
        work.iter().fold(screenful(message), |message, Text { file, .. }| {
            let shown = self.shown_path(chapter, file);
            let on_windows = file.reference.replace('/', "\\");
            let message = message.replace(&on_windows, &file.reference);
            // The explorer leaves out the folders.
            let at = |path: &str| format!(" at {path}:");
            message.replace(&file.reference, &shown).replace(&at(file.name()), &at(&shown))
        })
    }

    /// An error is in words for the learner.
    fn read(&self, chapter: &Chapter, file: &File) -> std::result::Result<Text, String> {
        let path = match &self.from {
            Some(folder) => submitted(folder, chapter, file.name()),
            None => self.checkout.root.join(&file.exercise),
        };
        let name = self.shown_path(chapter, file);
        let is_students = self.from.is_some();
        let text = read_text(&path).or_else(|why| match why.kind() {
            // That costs a student the one step, and not the marks for the code.
            ErrorKind::NotFound if is_students && chapter.holds_tests(file) => Ok(String::new()),
            ErrorKind::NotFound if is_students => Err(format!("{name} is missing")),
            ErrorKind::NotFound => {
                Err(format!("{name} is missing: `cargo run -- reset {}` writes it", chapter.number))
            }
            ErrorKind::InvalidData => Err(format!("{name} is not UTF-8: save it in that encoding")),
            _ => Err(format!("cannot read {}: {why}", path.display())),
        })?;
        Ok(Text { file: file.clone(), text })
    }

    /// The first use in `work` of something that the explorer cannot see, and what to do about it.
    fn unexplored_use(&self, chapter: &Chapter, work: &[Text]) -> Result<Option<String>> {
        for Text { file, text } in work {
            let found = unexplored::first(text, &self.checkout.read(&file.reference)?);
            if let Some(unexplored::Use { line, path, instead }) = found {
                return Ok(Some(format!(
                    "{}:{line} uses {path}\nThe explorer cannot see into that, so a race would go \
                     unnoticed. Write this instead:\n\n    use {instead};",
                    self.shown_path(chapter, file)
                )));
            }
        }
        Ok(None)
    }

    fn test(&self, chapter: &Chapter, work: &[Text]) -> Result<Grade> {
        if chapter.explored
            && let Some(why) = self.unexplored_use(chapter, work)?
        {
            return Ok(refused("uses_the_explorers_types", why));
        }
        let staging = StagingArea::open(self.checkout, 0)?;
        let mut bar = ProgressBar::new(format!("grading chapter {}", chapter.number));
        let stages = 1 + chapter.steps.len() as u64;
        bar.show(0, stages);
        let mut code = work.to_vec();
        code.retain(|text| !chapter.holds_tests(&text.file));
        let mut grader = match Grader::build(&staging, &code, &chapter.filters(), self.limit)? {
            Ok(grader) => grader,
            Err(error) => {
                let error = self.for_learner(chapter, &code, &error);
                return Ok(refused("compiles", format!("it does not compile\n{error}")));
            }
        };
        let page = staging.page(chapter.number);
        grader.page = (self.until == Until::FirstFailure).then(|| page.clone());
        let mut steps = Vec::new();
        for (step, stage) in chapter.steps.iter().zip(1..) {
            bar.show(stage, stages);
            let (mut outcomes, built) = match step.written_tests(work) {
                None => (grader.run(&step.tests, self.until)?, &code[..]),
                Some((tests, subject)) => {
                    // A staging area of its own, or each of the two builds would undo the other.
                    let staging = StagingArea::open(self.checkout, 1)?;
                    let hidden = HiddenMistakes::read(self.checkout, chapter, subject)?;
                    (hidden.grade(&staging, step, tests, self.limit)?, std::slice::from_ref(tests))
                }
            };
            for Outcome { name, failure } in &mut outcomes {
                let Some(why) = failure else { continue };
                *why = self.for_learner(chapter, built, why);
                let sentences = contract::of_test(self.checkout, &step.tests, name).join(" ");
                if !sentences.is_empty() && !is_todo(why) && !why.contains("breaks the contract") {
                    *why = format!("this test checks the contract: \"{sentences}\"\n{why}");
                }
                if grader.page.is_some() && why.contains("STRANDLINE_REPLAY=") && page.exists() {
                    *why += &format!("\nTo step through it, open {} in a browser.", page.display());
                }
            }
            let failed = !outcomes.iter().all(Outcome::passed);
            steps.push(outcomes);
            if failed && self.until == Until::FirstFailure {
                break;
            }
        }
        Ok(Grade::Tested(steps))
    }
}

fn refused(condition: &str, why: String) -> Grade {
    Grade::Refused(Outcome { name: condition.to_owned(), failure: Some(why) })
}
