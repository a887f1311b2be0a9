//! Small changes to a reference, written as the lines to find and the lines to put there.
//!
//! Invariant: an edit fits exactly one place or is an error, so it cannot go stale unnoticed.

use std::fmt;
use std::ops::Range;

use super::file::{Filter, Text};
use super::outline;
use super::sections::{self, Line, list};
use crate::cli::{Error, Result};

#[derive(Debug)]
pub struct Edit {
    /// A file, a function, both or neither.
    within: String,
    find: Vec<String>,
    put: Vec<String>,
}

/// A plausible wrong solution, which the tests must reject.
#[derive(Debug)]
pub struct Mistake {
    pub name: String,
    /// Empty if any of the chapter's tests may do it.
    pub caught_by: Vec<Filter>,
    edits: Vec<Edit>,
}

impl Mistake {
    /// `originals`, with this mistake made in them.
    pub fn made_in(&self, originals: &[Text]) -> Result<Vec<Text>> {
        let mut texts = originals.to_vec();
        apply(&self.edits, &mut texts).map_err(|why| Error::failure(format!("{self}: {why}")))?;
        Ok(texts)
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the mistake \"{}\"", self.name)
    }
}

/// Reads a `mistakes.ini`.
pub fn parse_mistakes(path: &str, text: &str) -> Result<Vec<Mistake>> {
    let mut mistakes = Vec::new();
    for section in sections::parse(path, text) {
        if section.kind.is_empty() && section.filled().next().is_none() {
            continue;
        }
        let (mut caught_by, mut lines) = (Vec::new(), Vec::new());
        for line in section.lines {
            match line.setting() {
                Ok((key, value)) if key == "caught by" => {
                    caught_by.extend(list(value).map(|entry| Filter::parse(&entry)));
                }
                _ => lines.push(line),
            }
        }
        let edits = parse(lines)?;
        if !section.kind.eq_ignore_ascii_case("mistake") || edits.is_empty() {
            return Err(section.heading.error("expected [mistake NAME], and an edit under it"));
        }
        mistakes.push(Mistake { name: section.name.to_owned(), caught_by, edits });
    }
    Ok(mistakes)
}

/// Reads runs of `-` and `+` lines, and the `in` lines between them.
pub fn parse(lines: Vec<Line>) -> Result<Vec<Edit>> {
    let mut edits: Vec<Edit> = Vec::new();
    let (mut within, mut previous) = ("", None);
    for line in lines {
        let sign = line.text.chars().next();
        if sign == Some('-') && previous != sign {
            edits.push(Edit { within: within.to_owned(), find: Vec::new(), put: Vec::new() });
        }
        let code = line.text.get(1..).unwrap_or_default().to_owned();
        match (sign, edits.last_mut()) {
            (None, _) => {}
            (Some('-'), Some(edit)) => edit.find.push(code),
            (Some('+'), Some(edit)) if matches!(previous, Some('-' | '+')) => edit.put.push(code),
            _ => match line.setting() {
                Ok((key, value)) if key == "in" => within = value,
                _ => return Err(line.error("expected `in = NAME`, or - lines and then + lines")),
            },
        }
        previous = sign;
    }
    Ok(edits)
}

/// Makes each edit in whichever of `texts` has its lines.
pub fn apply(edits: &[Edit], texts: &mut [Text]) -> Result {
    for edit in edits {
        let mut places = Vec::new();
        for (index, text) in texts.iter().enumerate() {
            places.extend(edit.places(text).into_iter().map(|place| (index, place)));
        }
        let [(index, place)] = &places[..] else {
            let (first, count) = (edit.find[0].trim(), places.len());
            let problem = format!("the edit that begins `{first}` fits {count} places, not one");
            return Err(Error::failure(problem));
        };
        let text = &mut texts[*index].text;
        text.replace_range(place.clone(), &edit.replacement(indent(&text[place.clone()])));
    }
    Ok(())
}

impl Edit {
    fn places(&self, Text { file, text }: &Text) -> Vec<Range<usize>> {
        let scopes: Vec<Range<usize>> = match file.narrow(&self.within) {
            None => return Vec::new(),
            Some("") => std::iter::once(0..text.len()).collect(),
            Some(name) => {
                let items = outline::items(text).into_iter();
                items.filter(|item| item.is_named(name)).map(|item| item.whole).collect()
            }
        };
        let lines = |scope: Range<usize>| {
            let starts = text[scope.clone()].split_inclusive('\n');
            starts.scan(scope.start, |at, line| Some(std::mem::replace(at, *at + line.len())))
        };
        let fit = |start| Some(start..start + self.length_at(&text[start..])?);
        scopes.into_iter().flat_map(lines).filter_map(fit).collect()
    }

    /// How many bytes the lines to find take up, if `text` begins with them.
    fn length_at(&self, text: &str) -> Option<usize> {
        let mut wanted = self.find.iter().map(|line| line.trim()).peekable();
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            let skippable = length > 0 && (line.trim().is_empty() || line.trim().starts_with("//"));
            if wanted.next_if_eq(&line.trim()).is_none() && !skippable {
                return None;
            }
            length += line.len();
            if wanted.peek().is_none() {
                return Some(length);
            }
        }
        None
    }

    fn replacement(&self, margin: usize) -> String {
        let line = |line: &String| {
            let depth = (margin + indent(line)).saturating_sub(indent(&self.find[0]));
            format!("{:depth$}{}", "", line.trim()).trim_end().to_owned() + "\n"
        };
        self.put.iter().map(line).collect()
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
