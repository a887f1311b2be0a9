//! Recognises a learner's work on an older revision of an exercise.
//!
//! Invariant: a revision never decides a grade. An older file that still passes has passed, and one
//! that does not is told why, and is left as it is.

use std::path::Path;

use super::chapter::{Chapter, REVISION};
use super::checkout::{read_text, submitted};

fn revision_of(text: &str) -> u32 {
    let number = text.lines().find_map(|line| line.strip_prefix(REVISION));
    number.and_then(|number| number.trim().parse().ok()).unwrap_or(1)
}

/// A line for each of `chapter`'s files in `folder` that is from an older revision, if any is.
/// `folder` is a checkout's root or a student's folder.
pub fn older_files(chapter: &Chapter, folder: &Path) -> Option<String> {
    let Chapter { number, revision, .. } = *chapter;
    let mut lines = Vec::new();
    for name in chapter.files_here().map(|file| file.name()) {
        let Ok(text) = read_text(&submitted(folder, chapter, name)) else { continue };
        let old = revision_of(&text);
        if old < revision {
            let age = format!("revision {old}, now {revision}");
            lines.push(format!("{name} is from an older version of exercise {number} ({age})."));
        }
    }
    for name in chapter.retired.iter().filter(|name| submitted(folder, chapter, name).is_file()) {
        lines.push(format!("{name} is no longer part of exercise {number}, and is not graded."));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// [`older_files`] in a checkout, and what a learner can do about them.
pub fn explanation(chapter: &Chapter, root: &Path) -> Option<String> {
    Some(format!(
        "{}\nYour work has not been touched. `cargo run -- reset {}` writes the new exercise\n\
         and keeps your files beside it, to copy from. See book/src/updating.md.",
        older_files(chapter, root)?,
        chapter.number
    ))
}
