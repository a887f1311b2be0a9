//! Tests that write themselves, from a plain sequential model (chapter 2).
//!
//! A concurrent type is *linearizable* if each call seems to take effect at one instant between its
//! start and its return, so that the results are those of a model that takes one call at a time.
//!
//! A [`ModelTest`] makes up scenarios from a type's operations, explores their schedules, and shows
//! the smallest whose results no order explains. A [`History`] puts the same question to calls that
//! you record yourself, such as those of a simulation's clients.

// In reading order, each using only those above it.
mod linearize;

mod history;

mod scenario;

mod operation;

mod trial;

mod test;

#[cfg(test)]
mod history_tests;
#[cfg(test)]
mod model_tests;

pub use history::{Call, History};
pub use test::{Counterexample, ModelTest};
