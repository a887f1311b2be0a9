//! The syntax that `exercise.ini` and `mistakes.ini` share: `[kind name]` headings over lines.

use crate::cli::{Error, Result};

/// A heading and the lines under it. What precedes the first heading has an empty `kind`.
pub struct Section<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub heading: Line<'a>,
    /// Without the comments.
    pub lines: Vec<Line<'a>>,
}

/// A line that knows where it is, for error messages.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    file: &'a str,
    number: usize,
    pub text: &'a str,
}

/// Splits `text`, which was read from `file`. The first section is the one with no heading.
pub fn parse<'a>(file: &'a str, text: &'a str) -> Vec<Section<'a>> {
    let top = Line { file, number: 1, text: "" };
    let mut sections = vec![Section { kind: "", name: "", heading: top, lines: Vec::new() }];
    for (text, number) in text.lines().map(str::trim).zip(1..) {
        let line = Line { file, number, text };
        if let Some(heading) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (kind, name) = heading.split_once(' ').unwrap_or((heading, ""));
            sections.push(Section { kind, name: name.trim(), heading: line, lines: Vec::new() });
        } else if !text.starts_with('#') {
            sections.last_mut().expect("there is a first section").lines.push(line);
        }
    }
    sections
}

impl<'a> Section<'a> {
    /// The lines that are not blank.
    pub fn filled(&self) -> impl Iterator<Item = Line<'a>> {
        self.lines.iter().copied().filter(|line| !line.text.is_empty())
    }
}

impl<'a> Line<'a> {
    /// Reads `key = value`, and gives the key in lower case.
    pub fn setting(&self) -> Result<(String, &'a str)> {
        let (key, value) = self.text.split_once('=').ok_or(self.error("expected `key = value`"))?;
        Ok((key.trim().to_lowercase(), value.trim()))
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::failure(format!("{}:{}: {problem}", self.file, self.number))
    }
}

/// The entries of a value that is a list.
pub fn list(value: &str) -> impl Iterator<Item = String> {
    value.split([',', ' ']).filter(|entry| !entry.is_empty()).map(String::from)
}
