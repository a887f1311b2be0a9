//! The course runner: it cuts exercises from the engine's source and grades them by its tests.
//!
//! Invariant: no command loses a learner's work. Grading happens on a copy of the source, and the
//! only commands that replace an exercise file keep the old one beside it.

// What a course is made of.
mod chapter;
mod checkout;
mod edit;
mod file;
mod fingerprint;
mod merge;
mod notes;
mod progress;
mod revision;
mod saves;
mod sections;

// Reading and rewriting Rust.
mod contract;
mod exercise;
mod outline;
mod unexplored;

// The book.
mod listings;

// Building and grading.
mod audit;
mod cargo;
mod checker;
mod child;
mod grade;
mod hidden;
mod marks;
mod report;
mod staging;
mod supervise;

// The commands.
mod check;
mod checkpoint;
mod kept_faults;
mod study;
mod verify;
mod watch;

// Projects and labs.
mod practice;

#[cfg(test)]
mod exercise_tests;
#[cfg(test)]
mod kept_faults_tests;
#[cfg(test)]
mod listings_tests;
#[cfg(test)]
mod unexplored_tests;

use crate::cli::Command;
pub use study::standing;

/// The course's commands, in the order that a learner meets them.
pub const COMMANDS: &[Command] = &[
    study::LIST,
    check::CHECK,
    watch::WATCH,
    study::HINT,
    study::SOLUTION,
    study::RESET,
    checkpoint::CHECKPOINT,
    practice::NEW,
    practice::GRADE,
    practice::LAB,
    verify::GENERATE,
    verify::VERIFY,
];
