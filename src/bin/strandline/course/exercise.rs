//! Makes the learner's files from the engine's.
//!
//! Invariant: an exercise depends on its source and manifest alone, so the two cannot drift apart.

use std::ops::Range;

use super::chapter::Chapter;
use super::edit;
use super::file::{File, Text};
use super::fingerprint::fingerprint;
use super::outline::{self, Item};
use crate::cli::{Error, Result};

/// Heads the line by which an untouched exercise is told from one that somebody has worked on.
const STAMP: &str = "// As handed out: ";

const ALLOWANCE: &str = "\
// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]
";

/// The exercise as it is handed out, made from the chapter's references.
pub fn generate(chapter: &Chapter, mut texts: Vec<Text>) -> Result<Vec<Text>> {
    edit::apply(&chapter.edits, &mut texts)?;
    for text in &mut texts {
        remove_helpers(text)?;
    }
    cut_steps(chapter, 0, &mut texts)?;
    for Text { file, text } in &mut texts {
        if text.contains("todo!(") {
            let docs = text.split_inclusive('\n').take_while(|line| line.starts_with("//!"));
            text.insert_str(docs.map(str::len).sum(), &format!("\n{ALLOWANCE}"));
            // rustfmt allows no blank line between two inner attributes.
            *text = text.replace(&format!("{ALLOWANCE}\n#!["), &format!("{ALLOWANCE}#!["));
        }
        let header = header(chapter, file);
        let body = tidy(text);
        let stamp = fingerprint(&format!("{header}\n{body}"));
        *text = format!("{header}{STAMP}{stamp}\n\n{body}");
    }
    Ok(texts)
}

/// Whether `text` is what [`generate`] wrote, from this version of the source or any other.
pub fn is_untouched(text: &str) -> bool {
    let Some((header, rest)) = text.split_once(STAMP) else { return false };
    let Some((stamp, body)) = rest.split_once('\n') else { return false };
    stamp == fingerprint(&format!("{header}{body}"))
}

/// Puts `todo!` for the bodies that belong to every step but the first `done`.
pub fn cut_steps(chapter: &Chapter, done: usize, texts: &mut [Text]) -> Result {
    for (step, number) in chapter.steps.iter().zip(1..).skip(done) {
        for name in &step.cut {
            let mut found = false;
            for text in &mut *texts {
                found |= cut(text, name, number)?;
            }
            if !found {
                return Err(Error::failure(format!("there is no function `{name}` to cut")));
            }
        }
    }
    Ok(())
}

fn cut(Text { file, text }: &mut Text, place: &str, step: usize) -> Result<bool> {
    let Some(name) = file.narrow(place) else { return Ok(false) };
    let mut items = outline::items(text);
    items.retain(|item| item.keyword == "fn" && item.is_named(name));
    let (item, body) = match &items[..] {
        [item @ Item { body: Some(body), .. }] => (item, body.clone()),
        [] | [_] => return Ok(false),
        _ => return Err(ambiguous(name, &file.reference)),
    };
    let first_line = &text[item.whole.clone()];
    let margin = &first_line[..first_line.len() - first_line.trim_start().len()];
    // A constant function cannot format a message.
    let note = if item.is_const { String::new() } else { format!("\"step {step}: {name}\"") };
    text.replace_range(body, &format!("{{\n{margin}    todo!({note})\n{margin}}}"));
    Ok(true)
}

fn remove_helpers(Text { file, text }: &mut Text) -> Result {
    for name in &file.remove {
        let mut items = outline::items(text);
        items.retain(|item| item.keyword != "use" && item.is_named(name));
        match items.iter().filter(|item| item.keyword != "impl").count() {
            0 => return Err(Error::failure(format!("{} has no `{name}`", file.reference))),
            1 => delete(text, items.into_iter().map(|item| item.whole)),
            _ => return Err(ambiguous(name, &file.reference)),
        }
    }
    // rustfmt writes a block that was always empty as `{}`, so one with only blanks was emptied.
    let emptied = |body: &Range<usize>| body.len() > 2 && text[body.clone()][1..].trim() == "}";
    let mut items = outline::items(text);
    items.retain(|item| item.keyword == "impl" && item.body.as_ref().is_some_and(emptied));
    delete(text, items.into_iter().map(|item| item.whole));
    Ok(())
}

fn delete(text: &mut String, spans: impl Iterator<Item = Range<usize>>) {
    let spans: Vec<_> = spans.collect();
    let kept = text.char_indices().filter(|(at, _)| !spans.iter().any(|span| span.contains(at)));
    *text = kept.map(|(_, character)| character).collect();
}

fn ambiguous(name: &str, path: &str) -> Error {
    Error::failure(format!("`{name}` means several things in {path}: write `Type::{name}`"))
}

/// `source` without the comments that mark the book's listings.
pub fn without_anchors(source: &str) -> String {
    let lines = source.split_inclusive('\n');
    tidy(&lines.filter(|line| !line.trim_start().starts_with("// ANCHOR")).collect::<String>())
}

/// Closes the gaps that removed lines leave, as rustfmt would.
fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    let mut gap = false;
    for line in text.lines() {
        if !line.is_empty() {
            let at_edge = tidied.is_empty() || tidied.ends_with("{\n") || line.trim() == "}";
            if gap && !at_edge {
                tidied.push('\n');
            }
            tidied.extend([line, "\n"]);
        }
        gap = line.is_empty();
    }
    tidied
}

fn header(chapter: &Chapter, file: &File) -> String {
    let Chapter { number, title, .. } = chapter;
    let task = if chapter.holds_tests(file) {
        "This file is for the last step. Add tests to it that accept the engine's own code, and fail\n\
         // on each of the mistakes that the grader hides in that code."
    } else if chapter.steps.iter().all(|step| step.cut.is_empty()) {
        "This code compiles, and is wrong. Mend it, one step at a time:"
    } else {
        "Write the missing bodies, one step at a time. The doc comments are the contract. You may\n\
         // add helpers and change private fields, but keep the signatures that others call."
    };
    let mut header = format!("// Exercise {number}: {title} ({})\n//\n", chapter.page());
    header += &format!("// {task}\n//\n");
    for (step, number) in chapter.steps.iter().zip(1..) {
        header += &format!("//   {number}. {}\n", step.title);
    }
    header += &format!("//\n// Grade it:  cargo run -- check {number}   (or `watch {number}`)\n");
    header += &format!("// Stuck?     cargo run -- hint {number}\n//\n");
    header + &chapter.revision_line()
}
