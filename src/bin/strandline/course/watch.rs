//! `watch`: grades on every save, and moves on when a chapter is passed.

use std::path::PathBuf;

use super::chapter::Chapter;
use super::check;
use super::checker::Checker;
use super::checkout::Checkout;
use super::grade::{TIME_LIMIT_FLAG, Until, time_limit};
use super::progress::Progress;
use super::saves::{Saves, Wish};
use super::{practice, study};
use crate::cli::terminal::Output;
use crate::cli::{Arguments, Command, Result};

pub const WATCH: Command = Command {
    name: "watch",
    operands: "[N]",
    summary: "Grade on every save, and move on to the next open chapter",
    details: "While it waits, type h and Enter for a hint, r to grade again, or q to quit.\n\
              In place of N, you can name a project or a lab, such as chat or lab3.",
    flags: &[TIME_LIMIT_FLAG],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let checkout = &Checkout::here()?;
    if let Some(watched) = practice::watch(checkout, arguments) {
        return watched;
    }
    let limit = time_limit(arguments)?;
    let checker =
        Checker { checkout, from: None, mistake: None, limit, until: Until::FirstFailure };
    let mut chapter = check::chosen(checkout, arguments.operand(0))?;
    // Made first, so that a save during the grading is graded next.
    let mut saves = Saves::under(paths(checkout, chapter));
    loop {
        let grade = checker.grade(chapter)?;
        Output::Stdout.clear_screen();
        Output::Stdout.result(checker.describe(chapter, &grade))?;
        if grade.passed() {
            let Some(next) = Progress::load(checkout)?.next_open(chapter.number) else {
                return Output::Stdout.result("\nEvery exercise is done.");
            };
            // Grading the next one now would wipe this verdict off the screen.
            chapter = next;
            saves.move_to(paths(checkout, chapter));
            Output::Stdout.result(format!("\n{}", study::introduction(next)))?;
        }
        let keys = "h: hint, r: regrade, q: quit, each with Enter";
        let prompt = format!("Watching chapter {} for a save ({keys})", chapter.number);
        loop {
            match saves.wait(&prompt) {
                Wish::Again => break,
                Wish::Hint => Output::Stdout.result(study::next_hint(checkout, chapter)? + "\n")?,
                Wish::Quit => return Ok(()),
            }
        }
    }
}

fn paths(checkout: &Checkout, chapter: &Chapter) -> Vec<PathBuf> {
    chapter.files_here().map(|file| checkout.root.join(&file.exercise)).collect()
}
