//! `checkpoint`: runs a chapter's program, on the engine's files or on the learner's.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{self, Stdio};
use std::time::Duration;

use super::chapter::Chapter;
use super::check::{chosen, named};
use super::checkout::Checkout;
use super::child::ChildGuard;
use super::grade::todo_reached;
use super::outline::code_only;
use super::progress::{Progress, Status};
use super::supervise::TODO;
use super::{cargo, revision};
use crate::cli::terminal::Output;
use crate::cli::{Arguments, Command, Error, Flag, Result};

pub const CHECKPOINT: Command = Command {
    name: "checkpoint",
    operands: "N",
    summary: "Run a chapter's checkpoint, with --mine on your own code",
    details: "With --mine, your files stand in for the engine's: those of chapter N, and those of \
              every\nother chapter that you have passed.",
    flags: &[
        Flag::switch("--mine", "Use your files"),
        Flag::switch("--small", "Run at a small size"),
        Flag::switch("--serve", "Stay up for your own client, if the checkpoint has a server"),
    ],
    run,
};

/// How long a checkpoint's server has for its graceful stop after Ctrl-C.
const STOP_TIME: Duration = Duration::from_secs(10);

fn run(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    let name = arguments.operand(0).unwrap_or_default();
    let chapter = named(&checkout, name)?;
    let (mut mine, mut unwritten) = (Vec::new(), Vec::new());
    let older = revision::explanation(chapter, &checkout.root).filter(|_| arguments.has("--mine"));
    let explain = |error: Error| match &older {
        Some(older) => error.advise(older.replace('\n', "\n  ")),
        None => error,
    };
    if arguments.has("--mine") {
        let (own, progress) = (chosen(&checkout, Some(name))?, Progress::load(&checkout)?);
        let is_mine =
            |it: &&Chapter| it.number == own.number || progress.status(it) == Status::Done;
        mine.extend(checkout.chapters.iter().filter(is_mine));
        Output::Stdout.line("Your files, in place of the engine's:");
        for file in mine.iter().flat_map(|chapter| chapter.files_here()) {
            Output::Stdout.line(format_args!("  {}", file.exercise));
        }
        Output::Stdout.line("");
        unwritten = todos(&checkout, chapter).map_err(explain)?;
    }

    let mut program = process::Command::new(build(&checkout, chapter, &mine).map_err(explain)?);
    program.args(["--small", "--serve"].into_iter().filter(|flag| arguments.has(flag)));
    // Windows may take `ch04_dispatcher.exe` for an installer, by the "patch" in its name.
    program.env("__COMPAT_LAYER", "RunAsInvoker");
    if !unwritten.is_empty() {
        // Only then, since a checkpoint draws its progress only on a terminal.
        program.stderr(Stdio::piped()).env("RUST_BACKTRACE", "0");
    }
    let cannot = |why| Error::cannot(format!("run {}", chapter.example()), &why);
    let grace = if arguments.has("--serve") { STOP_TIME } else { Duration::ZERO };
    let child = ChildGuard::spawn(&mut program, grace).map_err(cannot)?;
    let error = Error::failure(match relay_until_todo(&child) {
        // The engine survives a job's panic, so the checkpoint might wait for that job for ever.
        Some(reached) => format!("the checkpoint stopped: {reached}"),
        None => match (child.wait().map_err(cannot)?, unwritten.first()) {
            (status, _) if status.success() => return Ok(()),
            (status, None) => format!("the checkpoint failed ({status})"),
            (_, Some(place)) => format!("the checkpoint failed, with a todo! at {place}"),
        },
    });
    let advice = format!("`cargo run -- check {}` grades your file step by step.", chapter.number);
    Err(if mine.is_empty() { error } else { explain(error.advise(advice)) })
}

fn build(checkout: &Checkout, chapter: &Chapter, mine: &[&Chapter]) -> Result<PathBuf> {
    let mut build = cargo::command("build", &checkout.root);
    build.args(["--release", "--example", &chapter.example()]).stderr(Stdio::inherit());
    if !mine.is_empty() {
        let features: Vec<String> = mine.iter().map(|chapter| chapter.feature()).collect();
        build.args(["--features", &features.join(","), "--target-dir"]);
        cargo::ignore_settings(build.arg(cargo::mine_folder(&checkout.root)?));
    }
    let program = cargo::run(&mut build)?.program;
    program.ok_or_else(|| Error::failure(format!("{} does not compile", chapter.example())))
}

/// The places of the `todo!`s that are left in the learner's files.
fn todos(checkout: &Checkout, chapter: &Chapter) -> Result<Vec<String>> {
    let mut places = Vec::new();
    for path in chapter.files_here().map(|file| &file.exercise) {
        let code = code_only(&checkout.read(path)?);
        let lines = code.lines().zip(1..).filter(|(line, _)| line.contains("todo!"));
        places.extend(lines.map(|(_, number)| format!("{path}:{number}")));
    }
    Ok(places)
}

/// Passes on the child's stderr, if it is piped, until it ends or tells of a `todo!`.
fn relay_until_todo(child: &ChildGuard) -> Option<String> {
    let mut previous = String::new();
    for line in BufReader::new(child.take_stderr()?).split(b'\n').map_while(|line| line.ok()) {
        let line = String::from_utf8_lossy(&line).into_owned();
        if line.contains(TODO) {
            return Some(todo_reached(&from_root(&format!("{previous}\n{line}"))));
        }
        Output::Stderr.line(from_root(&line));
        previous = line;
    }
    None
}

/// The compiler knows a learner's file as `src/exec/../../exercises/…`. This drops the detour.
fn from_root(text: &str) -> String {
    match (text.find("panicked at "), text.find("../exercises/")) {
        (Some(lead), Some(path)) if lead < path => {
            format!("{}panicked at {}", &text[..lead], &text[path + "../".len()..])
        }
        _ => text.to_owned(),
    }
}
