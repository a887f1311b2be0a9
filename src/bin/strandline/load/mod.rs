//! The clients that come with the engine: for people, for load, and for faults (chapter 19).

pub mod bots;
pub mod capacity;
pub mod connect;
pub mod report;
pub mod simulate;
pub mod stress;

#[cfg(test)]
mod capacity_tests;
#[cfg(test)]
mod report_tests;
