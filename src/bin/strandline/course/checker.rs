//! Grades one chapter's files, a learner's or a student's, and says what to do next.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use super::chapter::Chapter;
use super::checkout::{Checkout, read_text, submitted};
use super::file::{File, Text};
use super::grade::{Grader, Outcome, Until};
use super::hidden::HiddenMistakes;
use super::progress::Progress;
use super::report::{Grade, screenful};
use super::staging::StagingArea;
use super::{notes, practice, revision, unexplored};
use crate::cli::Result;
use crate::cli::terminal::{Colour, Output, ProgressBar};

pub struct Checker<'a> {
    pub checkout: &'a Checkout,
    /// A student's folder. Without one, the files are the checkout's and progress is kept.
    pub from: Option<PathBuf>,
    pub limit: Duration,
    pub until: Until,
}

impl Checker<'_> {
    pub fn grade(&self, chapter: &Chapter) -> Result<Grade> {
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
        if grade.passed() {
            let verdict = format!("All {} tests passed.", grade.outcomes().len());
            text += &format!("\n\n{}", Output::Stdout.paint(Colour::Green, verdict));
        }
        // A refusal has said so already.
        if let (Grade::Tested(_), false, Some(older)) =
            (grade, grade.passed(), self.older_files(chapter))
        {
            text += &format!("\n{older}");
        }
        if !grade.passed() && self.from.is_none() {
            let files: Vec<&str> = chapter.files_here().map(|file| &*file.exercise).collect();
            text += &format!("\nEdit {}\nRead {}", files.join(", "), chapter.page());
            text += &format!(", or ask for a hint: cargo run -- hint {}", chapter.number);
        }
        if grade.passed() && self.from.is_none() {
            text += &format!(" Run it for real: cargo run -- checkpoint {} --mine", chapter.number);
            text += &practice::opened_by(self.checkout, chapter.number);
            if let Ok(tasks) = notes::stretch(self.checkout, chapter) {
                text += &format!("\n\n{}\n{tasks}", Output::Stdout.paint(Colour::Bold, "Stretch"));
            }
        }
        text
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

    fn read<'a>(&self, chapter: &Chapter, file: &'a File) -> std::result::Result<Text<'a>, String> {
        let path = match &self.from {
            Some(folder) => submitted(folder, chapter, file.name()),
            None => self.checkout.root.join(&file.exercise),
        };
        if self.from.is_some() && chapter.holds_tests(file) && !path.exists() {
            // That costs a student the one step, and not the marks for the code.
            return Ok(Text { file, text: String::new() });
        }
        let name = self.shown_path(chapter, file);
        read_text(&path).map(|text| Text { file, text }).map_err(|why| match why.kind() {
            ErrorKind::InvalidData => format!("{name} is not UTF-8: save it in that encoding"),
            ErrorKind::NotFound if self.from.is_some() => format!("{} is missing", path.display()),
            ErrorKind::NotFound => {
                format!("{name} is missing: `cargo run -- reset {}` writes it", chapter.number)
            }
            _ => format!("cannot read {}: {why}", path.display()),
        })
    }

    fn test(&self, chapter: &Chapter, work: &[Text]) -> Result<Grade> {
        for Text { file, text } in work.iter().filter(|_| chapter.explored) {
            if let Some(found) = unexplored::first(text, &self.checkout.read(&file.reference)?) {
                let unexplored::Use { line, path, instead } = found;
                let why = format!(
                    "{}:{line} uses {path}\nThe explorer cannot see into that, so a race would go \
                     unnoticed. Write this instead:\n\n    use {instead};",
                    self.shown_path(chapter, file)
                );
                return Ok(refused("uses_the_explorers_types", why));
            }
        }
        let staging = StagingArea::open(self.checkout, 0)?;
        let mut bar = ProgressBar::new(format!("grading chapter {}", chapter.number));
        let stages = 1 + chapter.steps.len() as u64;
        bar.show(0, stages);
        let mut code = work.to_vec();
        code.retain(|text| !chapter.holds_tests(text.file));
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
            let mut failed = false;
            for why in outcomes.iter_mut().filter_map(|outcome| outcome.failure.as_mut()) {
                (*why, failed) = (self.for_learner(chapter, built, why), true);
                if grader.page.is_some() && why.contains("STRANDLINE_REPLAY=") && page.exists() {
                    *why += &format!("\nTo step through it, open {} in a browser.", page.display());
                }
            }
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
