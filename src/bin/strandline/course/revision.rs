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
    let (mut lines, current) = (Vec::new(), chapter.revision);
    for file in chapter.files_here() {
        let text = read_text(&submitted(folder, chapter, file.name()));
        if let Some(old) = text.ok().map(|text| revision_of(&text)).filter(|&old| old < current) {
            let name = file.name();
            lines.push(format!(
                "{name} is from an older version of exercise {} (revision {old}, now {current}).",
                chapter.number
            ));
        }
    }
    for name in chapter.retired.iter().filter(|name| submitted(folder, chapter, name).is_file()) {
        lines.push(format!(
            "{name} is no longer part of exercise {}, and is not graded.",
            chapter.number
        ));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// What a learner can do about older files.
pub fn advice(chapter: &Chapter) -> String {
    format!(
        "Your work has not been touched. `cargo run -- reset {}` writes the new exercise\n\
         and keeps your files beside it, to copy from. See book/src/updating.md.",
        chapter.number
    )
}

/// [`older_files`] in a checkout, followed by the [`advice`].
pub fn explanation(chapter: &Chapter, root: &Path) -> Option<String> {
    older_files(chapter, root).map(|files| format!("{files}\n{}", advice(chapter)))
}
