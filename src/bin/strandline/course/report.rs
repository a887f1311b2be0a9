//! Puts a chapter's grade into words for a learner, or into JSON for an instructor.

use strandline::json::quoted;

use super::chapter::Chapter;
use super::grade::{Outcome, REACHED, is_todo};
use crate::cli::terminal::{Colour, printable};

/// A failure's text is cut to this many lines. The explorer's longest table fits.
const MAX_LINES: usize = 44;
/// This leaves room for a place and the longest quotation from a contract.
const MAX_COLUMNS: usize = 480;

/// How a learner's files did.
#[derive(Debug)]
pub enum Grade {
    /// No test could be run: a file is missing or outdated, uses `std`'s locks, or does not
    /// compile.
    Refused(Outcome),
    /// The outcomes of each step that was reached.
    Tested(Vec<Vec<Outcome>>),
}

impl Grade {
    fn outcomes(&self) -> Vec<&Outcome> {
        match self {
            Self::Refused(outcome) => vec![outcome],
            Self::Tested(steps) => steps.iter().flatten().collect(),
        }
    }

    /// The name of the first test or condition that failed, and why it did.
    pub fn first_failure(&self) -> Option<(&str, &str)> {
        self.outcomes().into_iter().find_map(|it| Some((&*it.name, it.failure.as_deref()?)))
    }

    /// How many tests passed.
    pub fn marks(&self) -> usize {
        self.outcomes().into_iter().filter(|test| test.passed()).count()
    }

    pub fn passed(&self) -> bool {
        self.first_failure().is_none()
    }

    /// The index of the first step that has not passed, if any was tested.
    pub fn open_step(&self) -> Option<usize> {
        let Self::Tested(steps) = self else { return None };
        steps.iter().position(|tests| !tests.iter().all(Outcome::passed))
    }

    /// How far the steps got, and then what stands in the way.
    pub fn in_full(&self, chapter: &Chapter) -> String {
        let failure = self.first_failure();
        // A step that has no bodies to write is handed out failing, so that is no fault either.
        let is_unwritten = failure.is_some_and(|(_, why)| is_todo(why));
        let is_open = |index: usize| is_unwritten || chapter.steps[index].cut.is_empty();
        let mut text = Colour::Bold.paint(format!("Chapter {}: {}", chapter.number, chapter.title));
        let reached = if let Self::Tested(steps) = self { &steps[..] } else { &[] };
        for (index, step) in chapter.steps.iter().enumerate() {
            let mark = match (index < reached.len(), self.open_step() == Some(index)) {
                (false, _) => Colour::Dim.paint("to do "),
                (true, false) => Colour::Green.paint("passed"),
                (true, true) if is_open(index) => Colour::Yellow.paint("to do "),
                (true, true) => Colour::Red.paint("failed"),
            };
            text += &format!("\n  {mark}  {}. {}", index + 1, step.title);
            if let Some([_accepts, mistakes @ ..]) = reached.get(index).map(Vec::as_slice)
                && step.subject.is_some()
                && !mistakes.is_empty()
            {
                let caught = mistakes.iter().filter(|it| it.passed()).count();
                text += &format!(": caught {caught} of {} mistakes", mistakes.len());
            }
        }
        let Some((name, why)) = failure else { return text };
        let why = why.lines().map(printable).collect::<Vec<_>>().join("\n");
        text + &match self.open_step() {
            None => format!("\n\n{} {why}", Colour::Red.paint("FAILED")),
            Some(_) if is_unwritten => {
                format!("\n\n{}", why.replacen(REACHED, "Next, replace the todo!", 1))
            }
            Some(index) if is_open(index) => format!("\n\nNext, make {name} pass:\n{why}"),
            Some(_) => format!("\n\n{} {name}\n{why}", Colour::Red.paint("FAILED")),
        }
    }

    /// One line, for a list of chapters.
    pub fn in_brief(&self, chapter: &Chapter) -> String {
        let failed = Colour::Red.paint("failed");
        let (mark, detail) = match (self.first_failure(), self.open_step()) {
            (None, _) => (Colour::Green.paint("passed"), format!("{} tests", self.marks())),
            (Some((_, why)), None) => (failed, printable(why.lines().next().unwrap_or_default())),
            (Some((_, why)), Some(done)) if is_todo(why) => {
                (Colour::Dim.paint("to do "), format!("{done} of {} steps", chapter.steps.len()))
            }
            (Some((name, _)), _) => (failed, name.rsplit(':').next().unwrap_or_default().into()),
        };
        format!("{mark}  {:<16} {detail}", chapter.folder)
    }

    pub fn json(&self, chapter: &Chapter) -> String {
        let test = |Outcome { name, failure }: &Outcome| {
            let (name, passed) = (quoted(name), failure.is_none());
            let message = quoted(failure.as_deref().unwrap_or_default());
            format!(r#"{{"name": {name}, "passed": {passed}, "message": {message}}}"#)
        };
        let tests: Vec<String> = self.outcomes().into_iter().map(test).collect();
        format!(r#"{{"chapter": {}, "tests": [{}]}}"#, chapter.number, tests.join(", "))
    }
}

/// `text` cut to a screenful. The cause is at its start and a panic at its end, so the middle goes.
pub fn screenful(text: &str) -> String {
    let cut = |line: &str| match line.char_indices().nth(MAX_COLUMNS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    };
    let lines: Vec<&str> = text.lines().collect();
    if lines.len() <= MAX_LINES {
        return lines.into_iter().map(cut).collect::<Vec<_>>().join("\n");
    }
    let failure = lines.iter().rposition(|line| line.starts_with("the test failed at "));
    let start = failure.unwrap_or(lines.len() - 8).max(5);
    let end = lines.len().min(start + MAX_LINES);
    let left_out = |count| (count > 0).then(|| format!("... {count} lines not shown"));
    let mut shown: Vec<String> = lines[..5].iter().copied().map(cut).collect();
    shown.extend(left_out(start - 5));
    shown.extend(lines[start..end].iter().copied().map(cut));
    shown.extend(left_out(lines.len() - end));
    shown.join("\n")
}

/// A JSON array with an entry on each line.
pub fn array(entries: impl IntoIterator<Item = String>) -> String {
    format!("[\n  {}\n]", Vec::from_iter(entries).join(",\n  "))
}
