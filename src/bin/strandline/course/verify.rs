//! The maintainers' commands: `generate` writes the exercises, and `verify` proves them sound.

use std::num::NonZero;
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, process, thread};

use super::audit::{Audit, ensure};
use super::chapter::Chapter;
use super::check::named;
use super::checkout::Checkout;
use super::file::Text;
use super::kept_faults;
use super::listings::{Stale, stale_pages};
use super::report::screenful;
use super::staging::StagingArea;
use crate::cli::terminal::{Colour, Output, brief};
use crate::cli::{Arguments, Command, Error, Flag, Result};

pub const GENERATE: Command = Command {
    name: "generate",
    operands: "[N]",
    summary: "For maintainers: write exercises and the book's listings from the source",
    details: "Without N, every chapter's exercise, and the book. A file that has been worked on is \
              kept\nbeside the new one.",
    flags: &[Flag::switch("--book", "Only copy the listings and levels into the book")],
    run: generate,
};

pub const VERIFY: Command = Command {
    name: "verify",
    operands: "[N]",
    summary: "For maintainers: prove that the exercises and their tests are sound",
    details: "Each exercise must match its source and fail as given, its reference must pass, and \
              every\nknown mistake must be rejected. Without N, every chapter is verified, and the book.",
    flags: &[
        Flag::switch("--steps", "Also prove that no step's tests need a later step"),
        Flag::switch("--book", "Prove only that the book's listings and levels are current"),
        Flag::switch("--faults", "Prove instead that `simulate` finds each of its kept faults"),
        Flag::switch("--practice", "Prove instead the projects and labs, or the one that N names"),
        Flag::switch("--show", "With --practice, print what a learner would see of each failure"),
    ],
    run: verify,
};

/// Each has a build folder of its own, so more would cost more than they gain.
const MAX_WORKERS: usize = 4;

fn selection<'a>(checkout: &'a Checkout, arguments: &Arguments) -> Result<Vec<&'a Chapter>> {
    match arguments.operand(0) {
        Some(_) if arguments.has("--book") => {
            Err(Error::usage("give a chapter or --book, not both"))
        }
        None if arguments.has("--book") => Ok(Vec::new()),
        Some(name) => Ok(vec![named(checkout, name)?]),
        None => Ok(checkout.chapters.iter().collect()),
    }
}

fn generate(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    for chapter in selection(&checkout, arguments)? {
        for Text { file, text } in checkout.fresh(chapter)? {
            let kept = checkout.hand_out(&file.exercise, &text)?;
            let kept = kept.map(|copy| format!(" (the old one is {copy})"));
            Output::Stdout.result(file.exercise + &kept.unwrap_or_default())?;
        }
    }
    if arguments.operand(0).is_none() {
        for Stale { path, text } in stale_pages(&checkout, !arguments.has("--book"))? {
            let written = fs::write(checkout.root.join(&path), text);
            written.map_err(|why| Error::cannot(format!("write {path}"), &why))?;
            Output::Stdout.result(path)?;
        }
    }
    Ok(())
}

fn verify(arguments: &Arguments) -> Result {
    let checkout = Checkout::here()?;
    if arguments.has("--faults") {
        return kept_faults::verify(&checkout);
    }
    if arguments.has("--practice") {
        return super::practice::verify(&checkout, arguments);
    }
    let chapters = selection(&checkout, arguments)?;
    let of_book = match arguments.operand(0) {
        None => verify_book(&checkout, !arguments.has("--book")),
        Some(_) => 0,
    };
    let (problems, rejected) = verify_chapters(&checkout, &chapters, arguments.has("--steps"))?;
    match of_book + problems {
        0 if chapters.is_empty() => Ok(()),
        0 => Output::Stdout.result(format!("verified; {rejected} mistakes rejected")),
        problems => Err(Error::failure(format!("problems found: {problems}"))),
    }
}

/// Prints a verdict on the book's listings, and returns how many problems it had.
fn verify_book(checkout: &Checkout, with_outputs: bool) -> usize {
    let outdated = |page: &Stale| {
        Error::failure(format!("{} is out of date: `generate` renews it", page.path))
    };
    let problems = stale_pages(checkout, with_outputs)
        .map_or_else(|error| vec![error], |pages| pages.iter().map(outdated).collect());
    announce("the book", &problems, "its listings match their source")
}

/// Verifies `chapters`, several at a time, and prints a verdict on each as it is reached.
/// Returns how many problems there were, and how many mistakes were rejected.
fn verify_chapters(
    checkout: &Checkout,
    chapters: &[&Chapter],
    steps: bool,
) -> Result<(usize, usize)> {
    let queue = Mutex::new(chapters.iter().rev());
    let next = || queue.lock().unwrap().next();
    let work = |slot| -> Result<(usize, usize)> {
        let staging = &StagingArea::open(checkout, slot)?;
        let (mut problems, mut rejected) = (0, 0);
        if slot == 0 {
            let swapped = check_swap(checkout, staging, chapters);
            problems += announce("the swap", swapped.err().as_slice(), "compiles without warnings");
        }
        while let Some(chapter) = next() {
            let audit = Audit { checkout, staging, chapter, problems: Default::default() };
            let started = Instant::now();
            let (tests, mistakes) = audit.run(steps);
            let time = brief(started.elapsed());
            let summary = format!("{tests} tests, {mistakes} mistakes rejected, {time}");
            problems += announce(&chapter.folder, &audit.problems.take(), &summary);
            rejected += mistakes;
        }
        Ok((problems, rejected))
    };
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let counts: Result<Vec<_>> = thread::scope(|scope| {
        let slots = 0..cores.min(MAX_WORKERS).min(chapters.len());
        let workers: Vec<_> = slots.map(|slot| scope.spawn(move || work(slot))).collect();
        workers.into_iter().map(|worker| worker.join().expect("a verifier panicked")).collect()
    });
    Ok(counts?.into_iter().fold((0, 0), |sum, add| (sum.0 + add.0, sum.1 + add.1)))
}

/// Prints one verdict. Returns how many problems it had.
fn announce(subject: &str, problems: &[Error], summary: &str) -> usize {
    let mut text = match problems {
        [] => format!("{}  {subject:<16} {summary}", Colour::Green.paint("ok    ")),
        _ => format!("{}  {subject:<16}", Colour::Red.paint("FAILED")),
    };
    for problem in problems {
        text += &format!("\n  - {}", screenful(&problem.to_string()).replace('\n', "\n    "));
    }
    Output::Stdout.line(text);
    problems.len()
}

/// Compiles the fresh exercises the way `checkpoint --mine` and an editor do: by their features.
fn check_swap(checkout: &Checkout, staging: &StagingArea, chapters: &[&Chapter]) -> Result {
    let mut fresh = Vec::new();
    for chapter in chapters {
        fresh.extend(checkout.fresh(chapter)?);
    }
    let mut changes: Vec<_> = fresh.iter().map(|it| (&*it.file.exercise, &*it.text)).collect();
    // If a feature does not put the exercise in its reference's place, this gives it away.
    let tripwire = "compile_error!(\"the chapter's feature does not swap this file out\");";
    changes.extend(fresh.iter().map(|it| (&*it.file.reference, tripwire)));
    staging.stage(&changes, &[])?;

    let features: Vec<String> = chapters.iter().map(|chapter| chapter.feature()).collect();
    let build = staging.check(&features)?;
    if !build.succeeded {
        return Err(Error::failure(build.first_error()));
    }
    if let Some(warning) = build.diagnostics("warning").iter().find(|it| it.contains("exercises")) {
        return Err(Error::failure(warning));
    }

    let mut rustfmt = process::Command::new("rustfmt");
    rustfmt.current_dir(staging.copy()).args(["--check", "--edition=2024", "--color=never"]);
    let output = rustfmt.args(fresh.iter().map(|it| &it.file.exercise)).output();
    let output = output.map_err(|why| Error::cannot("run rustfmt", &why))?;
    let said = [output.stdout, output.stderr].concat();
    let complaint = format!("an exercise is not formatted\n{}", String::from_utf8_lossy(&said));
    ensure(output.status.success(), complaint)
}
