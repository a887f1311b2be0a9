//! A project, its stages, and what comes of running one.

use std::net::SocketAddr;
use std::time::Duration;

use strandline::explore::Dice;

use crate::course::practice::wire::{Checked, Launch, Stop, Trial};

/// How long a server may keep a client waiting.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub struct Project {
    pub name: &'static str,
    pub title: &'static str,
    /// The chapter that it follows.
    pub after: u32,
    /// Whether the learner's crate depends on this library.
    pub uses_library: bool,
    pub stages: &'static [Stage],
}

pub struct Stage {
    pub name: &'static str,
    /// The page of the chapter that explains what it tests, without `.md`.
    chapter: &'static str,
    check: fn(&mut Trial) -> Checked,
}

/// The server to grade.
pub enum Subject {
    /// It is started afresh for each stage.
    Program(Launch),
    Running(SocketAddr),
}

pub enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
}

impl Project {
    pub fn page(&self) -> String {
        format!("book/src/project_{}.md", self.name)
    }

    pub fn reference(&self) -> String {
        format!("chapters/projects/{}", self.name)
    }

    /// Runs the stage of that `number`, counting from 1.
    pub fn grade(&self, number: usize, subject: &Subject, patience: Duration) -> Verdict {
        let stage = &self.stages[number - 1];
        let started = match subject {
            Subject::Program(launch) => Trial::start(launch, patience),
            Subject::Running(address) => Ok(Trial::at(*address, patience)),
        };
        let contract = format!("The contract is in {}", self.page());
        let mut trial = match started {
            Ok(trial) => trial,
            Err(stop) => return Verdict::Failed(format!("{}\n\n{contract}.", stop.message())),
        };
        match (stage.check)(&mut trial) {
            Ok(()) => Verdict::Passed,
            Err(Stop::Skipped(why)) => Verdict::Skipped(why),
            Err(stop) => Verdict::Failed(format!(
                "{}\n\n{contract}, under stage {number}.\nThe chapter that explains it is \
                 book/src/{}.md.",
                trial.describe(&stop),
                stage.chapter
            )),
        }
    }
}

pub const fn stage(
    name: &'static str,
    chapter: &'static str,
    check: fn(&mut Trial) -> Checked,
) -> Stage {
    Stage { name, chapter, check }
}

/// `length` bytes of every value, in an order that shows a lost, repeated or misplaced part.
pub fn noise(length: usize) -> Vec<u8> {
    let mut dice = Dice::new(1, 0);
    (0..length).map(|_| dice.below(256) as u8).collect()
}
