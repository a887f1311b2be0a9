//! One run of a lab's server under its load, and the verdict on it.

use std::path::Path;
use std::time::Duration;

use super::backend::Backend;
use super::{Lab, Reading};
use crate::cli::terminal::brief;
use crate::cli::{Error, Result};
use crate::course::practice::wire::{Launch, Server, Stop, Trial};

/// How long a client waits for an answer.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long a server may take to start.
const START_TIME: Duration = Duration::from_secs(10);

/// So many healthy rounds in a row are a cure.
const ROUNDS: usize = 3;

/// Low, so that a leak shows in seconds and not in days.
const OPEN_FILES: u32 = 100;

pub struct Incident {
    lab: &'static Lab,
    trial: Trial,
    backend: Backend,
    healthy_in_a_row: usize,
    sick: usize,
    unanswered_in_a_row: usize,
}

pub enum Outcome {
    Cured,
    /// The symptom is still there.
    Sick,
    /// The server breaks its contract, or only hides the symptom.
    Broken(String),
}

impl Incident {
    pub fn start(lab: &'static Lab, program: &Path) -> Result<Self> {
        let backend = Backend::start(lab.backend_delay)
            .map_err(|why| Error::cannot("start the lab's backend", &why))?;
        let mut launch = Launch::new([program]).with_flag("--backend", backend.address.to_string());
        launch.open_files = Some(OPEN_FILES);
        let mut trial =
            Trial::start(&launch, START_TIME).map_err(|stop| Error::failure(stop.message()))?;
        trial.patience = PATIENCE;
        Ok(Self { lab, trial, backend, healthy_in_a_row: 0, sick: 0, unanswered_in_a_row: 0 })
    }

    pub fn server(&self) -> &Server {
        self.trial.server().expect("the incident started its own server")
    }

    /// The server's process id and address, and the backend's address, for the learner's tools.
    pub fn whereabouts(&self) -> String {
        let (process, address) = (self.server().id(), self.trial.address);
        let backend = match self.lab.backend_delay {
            Duration::ZERO => String::new(),
            _ => format!("\n  backend  {}", self.backend.address),
        };
        format!("  process  {process}\n  address  {address}{backend}")
    }

    /// Runs one round, and shows its reading. Returns the outcome once there is one. After
    /// [`Outcome::Sick`] the load can go on, so that there is something to look at.
    pub fn round(&mut self, show: impl FnOnce(&Reading)) -> Option<Outcome> {
        let reading = (self.lab.round)(&self.trial, &self.backend);
        let is_unanswered = matches!(reading, Err(Stop::TimedOut(_)));
        self.unanswered_in_a_row = if is_unanswered { self.unanswered_in_a_row + 1 } else { 0 };
        let reading = match reading {
            Ok(reading) => reading,
            Err(Stop::TimedOut(_)) => Reading {
                figures: format!("a client gave up after {} with no answer", brief(PATIENCE)),
                healthy: false,
            },
            Err(stop) => return Some(Outcome::Broken(self.trial.describe(&stop))),
        };
        show(&reading);
        self.healthy_in_a_row = if reading.healthy { self.healthy_in_a_row + 1 } else { 0 };
        self.sick += usize::from(!reading.healthy);
        if self.healthy_in_a_row < ROUNDS {
            return (self.sick >= ROUNDS).then_some(Outcome::Sick);
        }
        self.trial.forget();
        Some(match (self.lab.confirm)(&self.trial, &self.backend) {
            Ok(()) => Outcome::Cured,
            Err(stop) => Outcome::Broken(self.trial.describe(&stop)),
        })
    }

    /// Whether the server has stopped answering. More clients would then only pile up in it, and
    /// bury what the learner is looking for.
    pub fn is_stuck(&self) -> bool {
        self.unanswered_in_a_row >= ROUNDS
    }

    /// Runs rounds until there is an outcome.
    pub fn settle(&mut self, show: impl Fn(&Reading)) -> Outcome {
        loop {
            if let Some(outcome) = self.round(&show) {
                return outcome;
            }
        }
    }
}
