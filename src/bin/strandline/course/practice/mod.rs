//! Work without a scaffold: projects that start from an empty file, and labs on a sick server.
//!
//! Invariant: a verdict rests only on what a server does over TCP and what the system says of its
//! process, so any design in any language can pass.

mod build;
mod labs;
mod listing;
mod projects;
mod verify;
mod wire;

pub use labs::LAB;
pub use listing::{advice, json, opened_by, table};
pub use projects::{GRADE, NEW};
pub use verify::verify;

use super::checkout::Checkout;
use crate::cli::{Arguments, Result};

/// Does `watch NAME`, if that is the name of a project or a lab.
pub fn watch(checkout: &Checkout, arguments: &Arguments) -> Option<Result> {
    let name = arguments.operand(0)?;
    let project =
        projects::find(name).ok().map(|it| projects::watch(it, projects::patience(arguments)?));
    project.or_else(|| labs::named(name).map(|lab| labs::attend(checkout, lab)))
}
