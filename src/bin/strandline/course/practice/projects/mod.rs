//! The projects: whole servers, written from an empty file and graded over TCP in stages.
//!
//! Invariant: a stage tests only what its project's page states, and needs no later stage.

mod catalogue;
mod chat;
mod grade;
mod kv;
mod new;
mod own_crate;
mod project;
mod reactor;

pub use catalogue::{PROJECTS, find};
pub use grade::{GRADE, watch};
pub use new::NEW;
pub use own_crate::folder;
pub use project::{PATIENCE, Project, Subject, Verdict};
use project::{noise, stage};
