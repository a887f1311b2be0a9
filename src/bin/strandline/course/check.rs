//! `check`: grades the learner's files, or a student's.

use std::path::{Path, PathBuf};

use super::chapter::Chapter;
use super::checker::Checker;
use super::checkout::Checkout;
use super::grade::{TIME_LIMIT_FLAG, Until, time_limit};
use super::progress::Progress;
use super::{marks, practice, report};
use crate::cli::terminal::Output;
use crate::cli::{Arguments, Command, Error, Flag, Result};

pub const CHECK: Command = Command {
    name: "check",
    operands: "[N...]",
    summary: "Grade an exercise",
    details: "N is a chapter's number, folder or file. Without any, the chapter is the one whose \
              folder\nyou are in, or else the one that you are at. Exits 0 if every test passes.",
    flags: &[
        Flag::switch("--all", "Grade every chapter"),
        Flag::value("--from", "DIR", "Grade the exercise files in a student's folder"),
        Flag::value("--class", "DIR", "Grade each student's folder in DIR, and print marks as CSV"),
        Flag::switch("--json", "Run every test, and print the results as JSON"),
        TIME_LIMIT_FLAG,
        Flag::value("--mistake", "TITLE", "Grade the known mistake whose title begins so"),
    ],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let (all, json) = (arguments.has("--all"), arguments.has("--json"));
    let checker = Checker {
        checkout: &checkout,
        from: arguments.text("--from").map(PathBuf::from),
        mistake: arguments.text("--mistake"),
        limit: time_limit(arguments)?,
        until: if json { Until::End } else { Until::FirstFailure },
    };
    for flag in ["--from", "--class"] {
        if let Some(folder) = arguments.text(flag).filter(|folder| !Path::new(folder).is_dir()) {
            return Err(Error::usage(format!("{flag} needs a folder, and {folder:?} is not one")));
        }
    }
    let class = arguments.text("--class");
    if class.is_some() && (json || checker.from.is_some()) {
        return Err(Error::usage("--class goes with neither --from nor --json"));
    }
    let all = all || (class.is_some() && arguments.operands().is_empty());
    let mut chapters = match (arguments.operands(), all) {
        ([], true) => checkout.chapters.iter().filter(|chapter| chapter.is_here()).collect(),
        (_, true) => return Err(Error::usage("give chapters or --all, not both")),
        ([], false) => vec![chosen(&checkout, None)?],
        (names, false) => {
            let names = names.iter().flat_map(|name| name.split_terminator(','));
            names.map(|name| chosen(&checkout, Some(name))).collect::<Result<_>>()?
        }
    };
    chapters.sort_by_key(|chapter| chapter.number);
    chapters.dedup_by_key(|chapter| chapter.number);
    let is_list = all || chapters.len() > 1;
    if let Some(class) = class {
        return marks::print_table(&checker, Path::new(class), &chapters);
    }

    let (mut passed, mut entries) = (0, Vec::new());
    for chapter in &chapters {
        let grade = checker.grade(chapter)?;
        passed += usize::from(grade.passed());
        if json {
            entries.push(grade.json(chapter));
        } else if is_list {
            Output::Stdout.result(grade.in_brief(chapter))?;
        } else {
            Output::Stdout.result(checker.describe(chapter, &grade))?;
        }
    }
    if json {
        Output::Stdout.result(report::array(entries))?;
    } else if is_list {
        Output::Stdout.result(format!("{passed} of {} chapters passed", chapters.len()))?;
    }
    if passed == chapters.len() { Ok(()) } else { Err(Error::silent()) }
}

/// The chapter that `name` means.
pub fn named<'a>(checkout: &'a Checkout, name: &str) -> Result<&'a Chapter> {
    checkout.chapter(name).ok_or_else(|| {
        let usual = "Give its number or its folder; `cargo run -- list` shows them.";
        Error::usage(format!("there is no chapter {name:?}"))
            .advise(practice::advice(name).as_deref().unwrap_or(usual))
    })
}

/// The chapter that was named, or the one that the learner is at.
pub fn chosen<'a>(checkout: &'a Checkout, name: Option<&str>) -> Result<&'a Chapter> {
    let chapter = match (name, checkout.chapter_here()) {
        (Some(name), _) => named(checkout, name)?,
        (None, Some(chapter)) => chapter,
        (None, None) => Progress::load(checkout)?.current().ok_or_else(|| {
            Error::usage("every exercise is done").advise("Name a chapter to go back to it.")
        })?,
    };
    if !chapter.is_here() {
        let systems: Vec<_> = chapter.files.iter().flat_map(|file| file.systems.clone()).collect();
        let problem = format!("exercise {} is for {}", chapter.number, systems.join(" and "));
        return Err(Error::failure(problem).advise("No later chapter depends on it."));
    }
    Ok(chapter)
}
