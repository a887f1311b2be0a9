//! The commands that build nothing: `list`, `hint`, `solution` and `reset`.

use strandline::json::quoted;

use super::chapter::Chapter;
use super::check::{chosen, named};
use super::checkout::Checkout;
use super::file::{File, Text};
use super::progress::{Progress, Status};
use super::report::array;
use super::{notes, practice, revision};
use crate::cli::terminal::{Colour, Output};
use crate::cli::{Arguments, Command, Flag, Result};

pub const LIST: Command = Command {
    name: "list",
    operands: "",
    summary: "Show the chapters, projects and labs, and your progress",
    details: "A chapter is done while its files are the ones that last passed `check`.",
    flags: &[
        Flag::switch("--json", "Print the chapters as JSON"),
        Flag::switch("--practice", "Show only the projects and labs, also with --json"),
    ],
    run: list,
};

pub const HINT: Command = Command {
    name: "hint",
    operands: "[N]",
    summary: "Show the next hint for an exercise",
    details: "The hints that you have already seen are shown above it.",
    flags: &[],
    run: |arguments| {
        let checkout = Checkout::here()?;
        Output::Stdout.result(next_hint(&checkout, chosen(&checkout, arguments.operand(0))?)?)
    },
};

pub const SOLUTION: Command = Command {
    name: "solution",
    operands: "N",
    summary: "Print the engine's own version of an exercise",
    details: "Your file is left as it is.",
    flags: &[],
    run: solution,
};

pub const RESET: Command = Command {
    name: "reset",
    operands: "N",
    summary: "Start an exercise afresh, keeping your version beside it",
    details: "Your queue.rs becomes queue.kept-1.rs, or the next number that is free.",
    flags: &[],
    run: reset,
};

fn list(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let progress = Progress::load(&checkout)?;
    if arguments.has("--practice") {
        let show = if arguments.has("--json") { practice::json } else { practice::table };
        return Output::Stdout.result(show(&checkout, &progress));
    }
    let rows = checkout.chapters.iter().map(|chapter| (chapter, progress.status(chapter)));
    if arguments.has("--json") {
        return Output::Stdout.result(array(rows.map(json)));
    }
    let mut text = String::new();
    for (Chapter { number, folder, title, track, .. }, status) in rows {
        let mark = status.mark();
        let track = track.as_ref().map(|track| format!(" ({track})")).unwrap_or_default();
        text += &format!("{number:>2}  {mark}  {folder:<16} {title}{track}\n");
    }
    let practice = practice::table(&checkout, &progress);
    let summary = summary(&checkout, &progress);
    Output::Stdout.result(format!("{text}\n{practice}\n\n{summary}"))
}

/// Where the learner is and what to do next, if this process runs in a checkout.
pub fn standing() -> Result<Option<String>> {
    let Ok(checkout) = Checkout::here() else { return Ok(None) };
    let summary = summary(&checkout, &Progress::load(&checkout)?);
    let more = "`cargo run -- list` shows every chapter, and `cargo run -- --help` every command.";
    Ok(Some(format!("{summary}\n\n{more}")))
}

fn summary(checkout: &Checkout, progress: &Progress) -> String {
    let with = |status| checkout.chapters.iter().filter(move |it| progress.status(it) == status);
    let (done, open) = (with(Status::Done).count(), with(Status::Todo).count());
    let bar = Colour::Green.paint("#".repeat(done)) + &".".repeat(open);
    let mut text = format!("[{bar}] {done} of {} done", done + open);
    for explanation in with(Status::Todo).filter_map(|it| revision::explanation(it, &checkout.root))
    {
        text += &format!("\n\n{explanation}\n");
    }
    if let Some(last) = with(Status::Done).next_back() {
        text += &practice::opened_by(checkout, last.number);
    }
    if let Some(next) = progress.current() {
        text += &format!("\n\n{}\n  then  cargo run -- check {}", introduction(next), next.number);
    }
    text
}

fn json((chapter, status): (&Chapter, Status)) -> String {
    let pair = |file: &File| {
        let (exercise, reference) = (quoted(&file.exercise), quoted(&file.reference));
        format!(r#"{{"exercise": {exercise}, "reference": {reference}}}"#)
    };
    let files: Vec<String> = chapter.files_here().map(pair).collect();
    format!(
        r#"{{"chapter": {}, "title": {}, "example": {}, "status": "{}", "files": [{}]}}"#,
        chapter.number,
        quoted(&chapter.title),
        quoted(&chapter.example()),
        status.word(),
        files.join(", ")
    )
}

/// Where to begin on `chapter`.
pub fn introduction(chapter: &Chapter) -> String {
    let heading = format!("Next is chapter {}: {}", chapter.number, chapter.title);
    let heading = Colour::Bold.paint(heading);
    let files: String =
        chapter.files_here().map(|it| format!("\n  edit  {}", it.exercise)).collect();
    format!("{heading}\n  read  {}{files}", chapter.page())
}

/// The hints seen so far, and one more.
pub fn next_hint(checkout: &Checkout, chapter: &Chapter) -> Result<String> {
    let hints = notes::hints(checkout, chapter)?;
    let mut progress = Progress::load(checkout)?;
    let count = progress.hints_seen(chapter).saturating_add(1).min(hints.len());
    progress.set_hints_seen(chapter, count)?;
    let mut text = String::new();
    for (hint, number) in hints[..count].iter().zip(1..) {
        let heading = format!("Hint {number} of {}", hints.len());
        text += &format!("{}\n{hint}\n\n", Colour::Bold.paint(heading));
    }
    let (lead, command) = match count < hints.len() {
        true => ("For the next", "hint"),
        false => ("That was the last. For the engine's own version", "solution"),
    };
    Ok(format!("{text}{lead}: cargo run -- {command} {}", chapter.number))
}

fn solution(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let chapter = named(&checkout, arguments.operand(0).unwrap_or_default())?;
    for Text { file, text } in checkout.references(chapter)? {
        if file.is_here() || !chapter.is_here() {
            Output::Stdout.result(format!("// {}\n\n{}", file.reference, text.trim_end()))?;
        }
    }
    Ok(())
}

fn reset(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let chapter = chosen(&checkout, arguments.operand(0))?;
    for fresh in checkout.fresh(chapter)?.iter().filter(|fresh| fresh.file.is_here()) {
        let path = &fresh.file.exercise;
        let kept = checkout.hand_out(path, &fresh.text)?;
        let kept = kept.map(|copy| format!("; your version is in {copy}"));
        Output::Stdout.result(format!("{path} is fresh{}", kept.unwrap_or_default()))?;
    }
    for path in chapter.retired.iter().map(|name| chapter.path(name)) {
        if let Some(kept) = checkout.retire(&path)? {
            Output::Stdout
                .result(format!("{path} is no longer used; your version is in {kept}"))?;
        }
    }
    Progress::load(&checkout)?.set_hints_seen(chapter, 0)
}
