//! Copies into the book's pages the code and the output that they show, so that they read whole without a build.
//!
//! Invariant: what follows a marker depends on the source alone, so `verify` can tell a stale page.
//! book/src/writing.md describes the markers.

use std::fs;
use std::process::Stdio;

use super::cargo;
use super::checkout::{Checkout, names_in, read_text};
use crate::cli::{Error, Result};

const PAGES: &str = "book/src";
const END_OF_LEVEL: &str = "<!-- end of level -->";

/// A page that is not as its sources have it.
pub struct Stale {
    pub path: String,
    /// What it should hold.
    pub text: String,
}

/// Outputs are left as they are unless `with_outputs`, since their programs take a minute to run.
pub fn stale_pages(checkout: &Checkout, with_outputs: bool) -> Result<Vec<Stale>> {
    if !checkout.root.join(PAGES).is_dir() {
        return Ok(Vec::new());
    }
    let (levels, mut stale) = (plain_levels(checkout)?, Vec::new());
    let mut names = names_in(&checkout.root.join(PAGES))?;
    names.retain(|name| name.ends_with(".md"));
    let run = |command: &str| output_of(checkout, command);
    let sources = Sources {
        file: &|path| checkout.read(path),
        level: &levels,
        output: with_outputs.then_some(&run),
    };
    for path in names.iter().map(|name| format!("{PAGES}/{name}")).chain(["README.md".into()]) {
        let page = checkout.read(&path)?;
        let text = fill(&page, &sources).map_err(|why| Error::failure(format!("{path}: {why}")))?;
        stale.extend((text != page).then_some(Stale { path, text }));
    }
    Ok(stale)
}

/// Runs every level, and returns what gives a level's Markdown by its name.
fn plain_levels(checkout: &Checkout) -> Result<impl Fn(&str) -> Result<String>> {
    let folder = cargo::mine_folder(&checkout.root)?.join("levels");
    let _ = fs::remove_dir_all(&folder);
    let mut levels = cargo::command("run", &checkout.root);
    levels.args(["--quiet", "--example", "levels", "--"]).arg(&folder).stderr(Stdio::inherit());
    if !cargo::output(&mut levels)?.status.success() {
        return Err(Error::failure("the book's levels cannot be made"));
    }
    Ok(move |name: &str| {
        let text = read_text(&folder.join(format!("{name}.md")));
        text.map_err(|_| Error::failure(format!("there is no level {name:?}")))
    })
}

/// What `cargo run WORDS` prints on stdout, whatever its exit status. All that follows `--mistake`
/// is one word.
fn output_of(checkout: &Checkout, words: &str) -> Result<String> {
    let (words, title) = words.split_once(" --mistake ").unwrap_or((words, ""));
    let mut command = cargo::cargo();
    command.current_dir(&checkout.root).args(["run", "--quiet"]).args(words.split_whitespace());
    command.args((!title.is_empty()).then(|| format!("--mistake={title}")));
    // A story names other lines if the build has debug information, and a checkpoint's has none.
    let output = cargo::output(command.env("CARGO_PROFILE_DEV_DEBUG", "0").env("NO_COLOR", "1"))?;
    Ok(String::from_utf8_lossy(&output.stdout).replace("\r\n", "\n"))
}

type Lookup<'a> = &'a dyn Fn(&str) -> Result<String>;

/// What the markers stand for.
pub struct Sources<'a> {
    pub file: Lookup<'a>,
    pub level: Lookup<'a>,
    pub output: Option<Lookup<'a>>,
}

/// `page` with what each marker stands for after it. Markers inside other code blocks are examples.
pub fn fill(page: &str, sources: &Sources) -> Result<String> {
    let (mut filled, mut lines) = (String::new(), page.lines());
    while let Some(line) = lines.next() {
        filled += &format!("{line}\n");
        if let Some(code) = block_for(line, sources)? {
            let opening = lines.next().unwrap_or_default();
            let fence = fence_of(opening).ok_or_else(|| unclosed(line, "a code block"))?;
            lines
                .find(|line| line.trim() == fence)
                .ok_or_else(|| unclosed(line, "a whole block"))?;
            let longest = code.lines().filter_map(fence_of).map(str::len).max();
            let (fence, language) = ("`".repeat(longest.unwrap_or(2) + 1), &opening[fence.len()..]);
            filled += &format!("{fence}{language}\n{code}\n{fence}\n");
        } else if let Some(name) = marker(line, "level") {
            lines.find(|line| *line == END_OF_LEVEL).ok_or_else(|| unclosed(line, END_OF_LEVEL))?;
            filled += &format!("\n{}\n\n{END_OF_LEVEL}\n", (sources.level)(name)?.trim());
        } else if let Some(fence) = fence_of(line) {
            for line in lines.by_ref() {
                filled += &format!("{line}\n");
                if line.trim() == fence {
                    break;
                }
            }
        }
    }
    Ok(filled)
}

/// What belongs in the code block after `line`, if that is a marker.
fn block_for(line: &str, sources: &Sources) -> Result<Option<String>> {
    if let Some(parts) = marker(line, "listing") {
        let parts = parts.split_whitespace().map(|part| excerpt(part, sources.file));
        return Ok(Some(parts.collect::<Result<Vec<_>>>()?.join("\n\n")));
    }
    let Some((words, run)) = marker(line, "output").zip(sources.output) else { return Ok(None) };
    let mut parts = words.split(" | ");
    let output = run(parts.next().unwrap_or_default())?;
    let mut lines = output.lines();
    // Each further part is `FIRST .. LAST`: the beginnings of the first and last line to show.
    let stretch = |part: &str| {
        let (first, last) = part.split_once(" .. ").unwrap_or((part, part));
        let mut shown = Vec::new();
        for line in lines.by_ref().skip_while(|line| !line.trim_start().starts_with(first)) {
            shown.push(line);
            if line.trim_start().starts_with(last) {
                return Ok(shown.join("\n"));
            }
        }
        Err(Error::failure(format!("the output has no lines `{part}`:\n{output}")))
    };
    let stretches = parts.map(stretch).collect::<Result<Vec<_>>>()?;
    let shown = if stretches.is_empty() { output.trim_end() } else { &stretches.join("\n...\n") };
    Ok(Some(shown.to_owned()))
}

fn marker<'a>(line: &'a str, kind: &str) -> Option<&'a str> {
    let rest = line.strip_prefix("<!-- ")?.strip_prefix(kind)?.strip_prefix(':')?;
    Some(rest.strip_suffix("-->")?.trim())
}

/// The backticks with which `line` opens or closes a code block.
fn fence_of(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let ticks = &line[..line.len() - line.trim_start_matches('`').len()];
    (ticks.len() >= 3).then_some(ticks)
}

fn unclosed(marker: &str, what: &str) -> Error {
    Error::failure(format!("{what} must follow {marker}"))
}

/// The lines that `PATH` or `PATH:ANCHOR` names, without anchors and their common indentation.
fn excerpt(part: &str, source: Lookup) -> Result<String> {
    let (path, anchor) = part.split_once(':').unwrap_or((part, ""));
    let text = source(path)?;
    let mut lines: Vec<&str> = text.lines().collect();
    if !anchor.is_empty() {
        let find = |label: &str| {
            let is_it = |line: &str| {
                line.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next())
                    == Some(anchor)
            };
            match (0..lines.len()).filter(|&index| is_it(lines[index])).collect::<Vec<_>>()[..] {
                [index] => Ok(index),
                _ => Err(Error::failure(format!("{path} must have one `{label} {anchor}`"))),
            }
        };
        let (start, end) = (find("ANCHOR:")?, find("ANCHOR_END:")?);
        lines = lines.into_iter().take(end).skip(start).collect();
    }
    lines.retain(|line| !line.contains("ANCHOR:") && !line.contains("ANCHOR_END:"));
    let filled = lines.iter().filter(|line| !line.trim().is_empty());
    let margin = filled.map(|line| line.len() - line.trim_start_matches(' ').len()).min();
    let margin = margin.ok_or_else(|| Error::failure(format!("{part} is empty")))?;
    let lines: Vec<&str> =
        lines.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();
    Ok(lines.join("\n").trim_matches('\n').to_owned())
}
