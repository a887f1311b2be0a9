//! The prose that comes with an exercise: its hints and its stretch tasks.

use super::chapter::Chapter;
use super::checkout::Checkout;
use crate::cli::Result;

const COLUMNS: usize = 80;

/// The chapter's hints, gentlest first.
pub fn hints(checkout: &Checkout, chapter: &Chapter) -> Result<Vec<String>> {
    let text = format!("\n{}", checkout.read(&chapter.path("hints.md"))?);
    let under_heading = |part: &str| wrapped(part.split_once('\n').unwrap_or_default().1);
    Ok(text.split("\n## ").skip(1).map(under_heading).collect())
}

/// The chapter's stretch tasks, without the file's title.
pub fn stretch(checkout: &Checkout, chapter: &Chapter) -> Result<String> {
    let text = checkout.read(&chapter.path("stretch.md"))?;
    let untitled = text.strip_prefix("# ").and_then(|rest| rest.split_once('\n'));
    Ok(wrapped(untitled.map_or(&*text, |(_, rest)| rest)))
}

/// `markdown` with its paragraphs and list items refilled to a terminal's width. Code is left as is.
pub fn wrapped(markdown: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    let (mut in_code, mut margin) = (false, None);
    for line in markdown.trim().lines() {
        let is_fence = line.trim_start().starts_with("```");
        in_code ^= is_fence;
        let first = line.split_whitespace().next().unwrap_or_default();
        if in_code || is_fence || first.is_empty() || (margin.is_none() && line.starts_with("    "))
        {
            lines.extend((!is_fence).then(|| line.to_owned()));
            margin = None;
            continue;
        }
        let is_number = |mark: &str| mark.parse::<u8>().is_ok();
        let is_item = first == "-" || first.strip_suffix('.').is_some_and(is_number);
        if is_item || margin.is_none() {
            lines.push(String::new());
            margin = Some(if is_item { first.len() + 1 } else { 0 });
        }
        for word in line.split_whitespace() {
            match lines.last_mut() {
                Some(last) if last.is_empty() => last.push_str(word),
                Some(last) if last.len() + word.len() < COLUMNS => last.extend([" ", word]),
                _ => lines.push(" ".repeat(margin.unwrap_or(0)) + word),
            }
        }
    }
    lines.join("\n")
}
