//! `check`: grades the learner's files, or a student's.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::chapter::{Chapter, File, Text};
use super::checkout::{Checkout, read_text, submitted};
use super::grade::{Grader, Outcome, TIME_LIMIT, Until};
use super::hidden::HiddenMistakes;
use super::progress::Progress;
use super::report::{self, Grade, screenful};
use super::staging::StagingArea;
use super::{marks, notes, practice, revision, unexplored};
use crate::cli::terminal::{Colour, Output, ProgressBar};
use crate::cli::{Arguments, Command, Error, Flag, Result, values};

pub const CHECK: Command = Command {
    name: "check",
    operands: "[N]",
    summary: "Grade an exercise",
    details: "N is a chapter's number, folder or file. Without it, the chapter is the one whose \
              folder\nyou are in, or else the first that is still to do. Exits 0 if every test passes.",
    flags: &[
        Flag::switch("--all", "Grade every chapter"),
        Flag::value("--from", "DIR", "Grade the exercise files in a student's folder"),
        Flag::value("--class", "DIR", "Grade each student's folder in DIR, and print marks as CSV"),
        Flag::switch("--json", "Run every test, and print the results as JSON"),
        TIME_LIMIT_FLAG,
    ],
    run,
};

pub const TIME_LIMIT_FLAG: Flag =
    Flag::value("--time-limit", "D", "How long one test may take (default 10s)");

pub fn time_limit(arguments: &Arguments) -> Result<Duration> {
    match arguments.value("--time-limit", values::duration)? {
        Some(Duration::ZERO) => Err(Error::usage("--time-limit must be more than zero")),
        limit => Ok(limit.unwrap_or(TIME_LIMIT)),
    }
}

fn run(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let (all, json) = (arguments.has("--all"), arguments.has("--json"));
    let checker = Checker {
        checkout: &checkout,
        from: arguments.text("--from").map(PathBuf::from),
        limit: time_limit(arguments)?,
        until: if json { Until::End } else { Until::FirstFailure },
    };
    for flag in ["--from", "--class"] {
        if let Some(folder) = arguments.text(flag).filter(|folder| !Path::new(folder).is_dir()) {
            return Err(Error::usage(format!("{flag} needs a folder, and {folder:?} is not one")));
        }
    }
    let class = arguments.text("--class");
    if class.is_some() && (json || checker.from.is_some()) {
        return Err(Error::usage("--class goes with neither --from nor --json"));
    }
    let all = all || (class.is_some() && arguments.operand(0).is_none());
    let chapters = match (arguments.operand(0), all) {
        (Some(_), true) => return Err(Error::usage("give a chapter or --all, not both")),
        (None, true) => checkout.chapters.iter().filter(|chapter| chapter.is_here()).collect(),
        (name, false) => vec![chosen(&checkout, name)?],
    };
    if let Some(class) = class {
        return marks::print_table(&checker, Path::new(class), &chapters);
    }

    let (mut passed, mut entries) = (0, Vec::new());
    for chapter in &chapters {
        let grade = checker.grade(chapter)?;
        passed += usize::from(grade.passed());
        if json {
            entries.push(grade.json(chapter));
        } else if all {
            Output::Stdout.result(grade.in_brief(chapter))?;
        } else {
            Output::Stdout.result(checker.describe(chapter, &grade))?;
        }
    }
    if json {
        Output::Stdout.result(report::array(&entries))?;
    } else if all {
        Output::Stdout.result(format!("{passed} of {} chapters passed", chapters.len()))?;
    }
    if passed == chapters.len() { Ok(()) } else { Err(Error::silent()) }
}

/// The chapter that was named, or the one that the learner is at.
pub fn chosen<'a>(checkout: &'a Checkout, name: Option<&str>) -> Result<&'a Chapter> {
    let chapter = match (name, checkout.chapter_here()) {
        (Some(name), _) => checkout.chapter(name)?,
        (None, Some(chapter)) => chapter,
        (None, None) => Progress::load(checkout)?.next_open(0).ok_or_else(|| {
            Error::usage("every exercise is done").advise("Name a chapter to go back to it.")
        })?,
    };
    if !chapter.is_here() {
        let systems: Vec<_> = chapter.files.iter().flat_map(|file| file.systems.clone()).collect();
        let problem = format!("exercise {} is for {}", chapter.number, systems.join(" and "));
        return Err(Error::failure(problem).advise("No later chapter depends on it."));
    }
    Ok(chapter)
}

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
