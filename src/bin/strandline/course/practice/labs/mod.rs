//! The labs: a sick server under load, whose fault the learner finds from outside and mends.
//!
//! Invariant: what a lab prints is a symptom, never the cause. The loads are in `loads.rs`, which
//! gives the causes away.

mod backend;
mod command;
mod incident;
mod loads;

pub use command::{LAB, attend};
pub use incident::{Incident, Outcome};

use std::time::Duration;

use super::wire::{Checked, Trial};
use crate::course::checkout::Checkout;
use crate::course::fingerprint::fingerprint;
use crate::course::progress::Progress;
use backend::Backend;
use loads::Reading;

pub const LABS: &[Lab] = &[
    Lab {
        number: 1,
        title: "Slow pings",
        after: 15,
        complaint: "Since we added logins, the p99 of a ping has gone from 1 ms to 40.\n\
                    The median has not moved, and the machine is nearly idle.",
        backend_delay: Duration::from_millis(40),
        round: loads::pings_and_logins,
        confirm: loads::pings_while_logins_wait,
    },
    Lab {
        number: 2,
        title: "No room for visitors",
        after: 10,
        complaint: "The server works after a restart. A little later, nobody new gets an answer,\n\
                    although hardly anybody is connected.",
        backend_delay: Duration::ZERO,
        round: loads::visits,
        confirm: loads::visitors_are_let_go,
    },
    Lab {
        number: 3,
        title: "The bank stands still",
        after: 3,
        complaint: "With one teller it runs all day. With four it stops answering within seconds.\n\
                    The process is still there, uses no CPU and has logged nothing.",
        backend_delay: Duration::from_millis(1),
        round: loads::transfers,
        confirm: |_, _| Ok(()),
    },
    Lab {
        number: 4,
        title: "Forty milliseconds",
        after: 14,
        complaint: "Every quote takes 40 ms, even on loopback and with one client.\n\
                    Looking one up takes microseconds.",
        backend_delay: Duration::ZERO,
        round: loads::quotes,
        confirm: |_, _| Ok(()),
    },
    Lab {
        number: 5,
        title: "Busy, and of no use",
        after: 17,
        complaint: "We get more uploads than we can convert, so we expected to lose some of them.\n\
                    We lose them all, though the converter never rests, and memory keeps growing.",
        backend_delay: Duration::from_millis(10),
        round: loads::uploads,
        confirm: |_, _| Ok(()),
    },
];

pub struct Lab {
    pub number: u32,
    pub title: &'static str,
    /// The chapter that it follows.
    pub after: u32,
    complaint: &'static str,
    /// How long the backend takes over one request.
    backend_delay: Duration,
    /// About a second of load.
    round: fn(&Trial, &Backend) -> Checked<Reading>,
    /// Run once the symptom has gone, to tell a cure from something that only hides it.
    confirm: fn(&Trial, &Backend) -> Checked,
}

/// The lab that `name` means: `lab3`, `lab-3` or `lab3.rs`. A bare number would be a chapter.
pub fn named(name: &str) -> Option<&'static Lab> {
    let name = name.trim().to_lowercase();
    let digits = name.strip_prefix("lab")?.trim_start_matches(['-', '_', ' ']);
    let number: u32 = digits.trim_end_matches(".rs").parse().ok()?;
    LABS.iter().find(|lab| lab.number == number)
}

impl Lab {
    pub fn name(&self) -> String {
        format!("lab{}", self.number)
    }

    pub fn page(&self) -> String {
        format!("book/src/{}.md", self.name())
    }

    /// The learner's file.
    pub fn exercise(&self) -> String {
        format!("exercises/labs/{}.rs", self.name())
    }

    /// The server as it is handed out.
    pub fn original(&self) -> String {
        format!("chapters/labs/{}.rs", self.name())
    }

    /// A lab is done while its file is the one that was cured.
    pub fn is_done(&self, checkout: &Checkout, progress: &Progress) -> bool {
        let source = checkout.read(&self.exercise()).unwrap_or_default();
        progress.noted(self.name(), "passed") == Some(&fingerprint(&source))
    }
}
