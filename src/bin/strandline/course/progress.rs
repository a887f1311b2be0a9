//! What the learner has passed, and which hints they have seen, kept in `exercises/.progress`.
//!
//! Invariant: a chapter is done only while its files are the very ones that passed, at the
//! revision that the exercise has now.

use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};

use super::chapter::Chapter;
use super::checkout::{Checkout, read_text};
use super::exercise::is_untouched;
use super::file::Text;
use super::fingerprint::fingerprint;
use crate::cli::terminal::Colour;
use crate::cli::{Error, Result};

const PATH: &str = "exercises/.progress";
const HEADER: &str = "strandline progress 1";

/// The file's lines are `SUBJECT KEY VALUE`, and the last for a key counts. Lines are only ever
/// appended, so `watch` in one terminal and `hint` in another cannot undo each other.
pub struct Progress<'a> {
    checkout: &'a Checkout,
    record: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Todo,
    Done,
    OtherOs,
}

impl Status {
    pub fn word(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::Done => "done",
            Self::OtherOs => "other-os",
        }
    }

    /// As the column of a table.
    pub fn mark(self) -> String {
        let colour = if self == Self::Done { Colour::Green } else { Colour::Dim };
        colour.paint(format!("{:<8}", self.word()))
    }
}

impl<'a> Progress<'a> {
    pub fn load(checkout: &'a Checkout) -> Result<Self> {
        let record = match read_text(&checkout.root.join(PATH)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            read => read.map_err(|why| Error::cannot(format!("read {PATH}"), &why))?,
        };
        if record.lines().next().is_some_and(|first| first != HEADER) {
            return Err(Error::failure(format!("{PATH} does not begin with \"{HEADER}\""))
                .advise("Delete it; `cargo run -- check --all` finds what you have solved."));
        }
        Ok(Self { checkout, record })
    }

    pub fn status(&self, chapter: &Chapter) -> Status {
        if !chapter.is_here() {
            return Status::OtherOs;
        }
        let read = |path| self.checkout.read(path).unwrap_or_default();
        let work: Vec<String> = chapter.files_here().map(|file| read(&file.exercise)).collect();
        let current = pass_key(chapter, work.iter().map(String::as_str));
        if self.noted(chapter.number, "passed") == Some(&current) {
            Status::Done
        } else {
            Status::Todo
        }
    }

    /// The first chapter still to do from number `from` on, or failing that before it. One that the
    /// course does not need comes after all those that it does.
    pub fn next_open(&self, from: u32) -> Option<&'a Chapter> {
        let open = self.checkout.chapters.iter().filter(|it| self.status(it) == Status::Todo);
        open.min_by_key(|chapter| (chapter.track.is_some(), chapter.number < from, chapter.number))
    }

    /// The chapter that the learner is at: the first that they have begun and not passed, or else
    /// the first that is still to do.
    pub fn current(&self) -> Option<&'a Chapter> {
        let is_begun = |chapter: &&Chapter| {
            let mut texts = chapter.files_here().flat_map(|it| self.checkout.read(&it.exercise));
            self.status(chapter) == Status::Todo && texts.any(|text| !is_untouched(&text))
        };
        self.checkout.chapters.iter().find(is_begun).or_else(|| self.next_open(0))
    }

    /// Notes the texts that passed, or that the chapter has just failed.
    pub fn set_passed(&mut self, chapter: &Chapter, work: Option<&[Text]>) -> Result {
        let passed = work.map(|work| pass_key(chapter, work.iter().map(|text| text.text.as_str())));
        self.note(chapter.number, "passed", passed.as_deref().unwrap_or("no"))
    }

    pub fn hints_seen(&self, chapter: &Chapter) -> usize {
        self.noted(chapter.number, "hints").and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    pub fn set_hints_seen(&mut self, chapter: &Chapter, count: usize) -> Result {
        self.note(chapter.number, "hints", &count.to_string())
    }

    /// The value of `key` for `subject`: a chapter's number, or the name of a project or lab.
    pub fn noted(&self, subject: impl Display, key: &str) -> Option<&str> {
        let start = format!("{subject} {key} ");
        self.record.lines().rev().find_map(|line| line.strip_prefix(&start))
    }

    pub fn note(&mut self, subject: impl Display, key: &str, value: &str) -> Result {
        if self.noted(&subject, key) == Some(value) {
            return Ok(());
        }
        let header = if self.record.is_empty() { format!("{HEADER}\n") } else { String::new() };
        let entry = format!("{header}{subject} {key} {value}\n");
        self.record += &entry;
        let file = OpenOptions::new().create(true).append(true).open(self.checkout.root.join(PATH));
        file.and_then(|mut file| file.write_all(entry.as_bytes()))
            .map_err(|why| Error::cannot(format!("write {PATH}"), &why))
    }
}

/// What is recorded when `work` passes.
fn pass_key<'a>(chapter: &Chapter, work: impl Iterator<Item = &'a str>) -> String {
    fingerprint(&(work.collect::<String>() + &chapter.revision_line()))
}
