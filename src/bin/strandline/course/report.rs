//! Puts a chapter's grade into words for a learner, or into JSON for an instructor.

use strandline::json::quoted;

use super::chapter::Chapter;
use super::grade::Outcome;
use crate::cli::terminal::{Colour, Output, printable};

/// A failure's text is cut to this many lines. The explorer's longest table fits.
const MAX_LINES: usize = 44;
const MAX_COLUMNS: usize = 240;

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
    pub fn outcomes(&self) -> Vec<&Outcome> {
        match self {
            Self::Refused(outcome) => vec![outcome],
            Self::Tested(steps) => steps.iter().flatten().collect(),
        }
    }

    pub fn first_failure(&self) -> Option<&Outcome> {
        self.outcomes().into_iter().find(|outcome| outcome.failure.is_some())
    }

    pub fn passed(&self) -> bool {
        self.first_failure().is_none()
    }

    /// The first failure, then and then how far the steps got.
    pub fn in_full(&self, chapter: &Chapter) -> String {
        let paint = |colour, text: &str| Output::Stdout.paint(colour, text);
        let mut text = String::new();
        if let Some(Outcome { name, failure: Some(why) }) = self.first_failure() {
            let heading = if matches!(self, Self::Tested(_)) { name } else { "" };
            let gap = if heading.is_empty() { "" } else { "\n" };
            let why: Vec<String> = why.lines().map(printable).collect();
            text +=
                &format!("{} {heading}{gap}{}\n\n", paint(Colour::Red, "FAILED"), why.join("\n"));
        }
        text += &paint(Colour::Bold, &format!("Chapter {}: {}", chapter.number, chapter.title));
        let reached = if let Self::Tested(steps) = self { &steps[..] } else { &[] };
        for (index, step) in chapter.steps.iter().enumerate() {
            let mark = match reached.get(index) {
                None => paint(Colour::Dim, "to do "),
                Some(tests) if tests.iter().all(|test| test.failure.is_none()) => {
                    paint(Colour::Green, "passed")
                }
                Some(_) => paint(Colour::Red, "failed"),
            };
            text += &format!("\n  {mark}  {}. {}", index + 1, step.title);
            if let Some([_accepts, mistakes @ ..]) = reached.get(index).map(Vec::as_slice)
                && step.subject.is_some()
                && !mistakes.is_empty()
            {
                let caught = mistakes.iter().filter(|it| it.failure.is_none()).count();
                text += &format!(": caught {caught} of {} mistakes", mistakes.len());
            }
        }
        text
    }

    /// One line, for a list of chapters.
    pub fn in_brief(&self, chapter: &Chapter) -> String {
        let (colour, mark, detail) = match self.first_failure() {
            None => (Colour::Green, "passed", format!("{} tests", self.outcomes().len())),
            Some(Outcome { failure: Some(why), .. }) if matches!(self, Self::Refused(_)) => {
                (Colour::Red, "failed", printable(why.lines().next().unwrap_or_default()))
            }
            Some(test) => {
                (Colour::Red, "failed", test.name.rsplit(':').next().unwrap_or_default().into())
            }
        };
        format!("{}  {:<16} {detail}", Output::Stdout.paint(colour, mark), chapter.folder)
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
pub fn array(entries: &[String]) -> String {
    format!("[\n  {}\n]", entries.join(",\n  "))
}
