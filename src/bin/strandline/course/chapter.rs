//! One chapter's exercise, as its `exercise.ini` describes it.

use super::edit::{self, Edit};
use super::file::{File, Filter, Text};
use super::sections::{self, Section, list};
use crate::cli::{Error, Result};

/// Heads the line of an exercise's header that gives its revision. Revision 1 has no such line.
pub const REVISION: &str = "// Revision: ";

#[derive(Debug, Default)]
pub struct Chapter {
    pub number: u32,
    /// `03_job_queue`.
    pub folder: String,
    pub title: String,
    /// "optional" or "elective", if the course does not need it.
    pub track: Option<String>,
    /// Goes up by one with each change after which a solved file may no longer pass.
    pub revision: u32,
    /// The names of files that were part of an earlier revision.
    pub retired: Vec<String>,
    /// Whether the explorer grades it, and so must see all its locks.
    pub explored: bool,
    /// For every system. [`Chapter::files_here`] has this one's.
    pub files: Vec<File>,
    pub steps: Vec<Step>,
    pub edits: Vec<Edit>,
}

#[derive(Debug, Default)]
pub struct Step {
    pub title: String,
    pub cut: Vec<String>,
    pub tests: Vec<Filter>,
    /// If the learner writes those tests, the name of the file that they are in.
    pub file: Option<String>,
    /// And the path of the file that they test, in which mistakes are hidden.
    pub subject: Option<String>,
}

impl Chapter {
    /// Reads the `exercise.ini` of `folder`.
    pub fn parse(folder: &str, manifest: &str) -> Result<Self> {
        let path = format!("exercises/{folder}/exercise.ini");
        let number = folder.split('_').next().and_then(|digits| digits.parse().ok());
        let number = number.ok_or(Error::failure(format!("{path}: name the folder NN_name")))?;
        let mut chapter =
            Self { number, folder: folder.to_owned(), revision: 1, ..Self::default() };
        for section in sections::parse(&path, manifest) {
            match section.kind.to_lowercase().as_str() {
                "" => chapter.read_top(&section)?,
                "file" => chapter.files.push(File::parse(folder, &section)?),
                "step" => chapter.steps.push(Step::parse(&section)?),
                "edit" => chapter.edits.extend(edit::parse(section.lines)?),
                _ => return Err(section.heading.error("expected [file], [step] or [edit]")),
            }
        }
        if chapter.title.is_empty() || chapter.files.is_empty() || chapter.steps.is_empty() {
            return Err(Error::failure(format!("{path} needs a title, a [file] and a [step]")));
        }
        let namesakes = |a: &File| chapter.files.iter().filter(|b| a.name() == b.name()).count();
        if let Some(file) = chapter.files.iter().find(|file| namesakes(file) > 1) {
            return Err(Error::failure(format!("{path} has two files named {}", file.name())));
        }
        let is_unknown = |name: &&String| chapter.files.iter().all(|file| file.name() != *name);
        if let Some(name) = chapter.steps.iter().flat_map(|step| &step.file).find(is_unknown) {
            return Err(Error::failure(format!("{path} has no [file] named {name}")));
        }
        Ok(chapter)
    }

    fn read_top(&mut self, section: &Section) -> Result {
        let mut versioned = false;
        for line in section.filled() {
            let (key, value) = line.setting()?;
            match (key.as_str(), value.to_lowercase().as_str()) {
                ("version", "1") => versioned = true,
                ("version", _) => return Err(line.error("this runner reads version 1 only")),
                ("title", _) => self.title = value.to_owned(),
                ("explored", answer @ ("yes" | "no")) => self.explored = answer == "yes",
                ("track", track @ ("optional" | "elective")) => self.track = Some(track.to_owned()),
                ("revision", number) => {
                    self.revision = number.parse().map_err(|_| line.error("expected a number"))?;
                }
                ("retired", _) => self.retired.extend(list(value)),
                _ => {
                    let keys = "version, title, revision, retired, `track = optional|elective` or `explored = yes|no`";
                    return Err(line.error(format!("expected {keys}")));
                }
            }
        }
        versioned.then_some(()).ok_or(section.heading.error("`version = 1` is missing"))
    }

    /// What the header of its files says about their revision.
    pub fn revision_line(&self) -> String {
        if self.revision > 1 { format!("{REVISION}{}\n", self.revision) } else { String::new() }
    }

    pub fn files_here(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.is_here())
    }

    /// Whether it can be done on this system.
    pub fn is_here(&self) -> bool {
        self.files_here().next().is_some()
    }

    /// The tests that grade the learner's code, and so not those that the learner writes.
    pub fn filters(&self) -> Vec<Filter> {
        self.filters_up_to(self.steps.len())
    }

    /// Those of the first `done` steps.
    pub fn filters_up_to(&self, done: usize) -> Vec<Filter> {
        let steps = self.steps[..done].iter().filter(|step| step.file.is_none());
        steps.flat_map(|step| step.tests.clone()).collect()
    }

    /// Whether `file` is one in which the learner writes tests.
    pub fn holds_tests(&self, file: &File) -> bool {
        self.steps.iter().any(|step| step.file.as_deref() == Some(file.name()))
    }

    pub fn feature(&self) -> String {
        format!("mine-{:02}", self.number)
    }

    pub fn example(&self) -> String {
        format!("ch{}", self.folder)
    }

    pub fn page(&self) -> String {
        format!("book/src/ch{}.md", self.folder)
    }

    /// The path of a file in its folder.
    pub fn path(&self, name: &str) -> String {
        format!("exercises/{}/{name}", self.folder)
    }
}

impl Step {
    fn parse(section: &Section) -> Result<Self> {
        let mut step = Self { title: section.name.to_owned(), ..Self::default() };
        for line in section.filled() {
            let (key, value) = line.setting()?;
            match key.as_str() {
                "cut" => step.cut.extend(list(value)),
                "tests" => step.tests.extend(list(value).map(|entry| Filter::parse(&entry))),
                "file" => step.file = Some(value.to_owned()),
                "subject" => step.subject = Some(value.to_owned()),
                _ => return Err(line.error("expected cut, tests, file or subject")),
            }
        }
        if step.title.is_empty() || step.tests.is_empty() {
            return Err(section.heading.error("a step needs a title and tests"));
        }
        if step.file.is_some() != step.subject.is_some() {
            return Err(section.heading.error("file and subject go together"));
        }
        Ok(step)
    }

    /// If the learner writes this step's tests: which of `texts` has them, and their subject.
    pub fn written_tests<'a>(&'a self, texts: &'a [Text]) -> Option<(&'a Text, &'a str)> {
        let tests = texts.iter().find(|it| self.file.as_deref() == Some(it.file.name()));
        tests.zip(self.subject.as_deref())
    }
}
