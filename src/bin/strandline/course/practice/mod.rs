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
    match projects::find(name) {
        Ok(project) => Some(projects::watch(project, arguments)),
        Err(_) => Some(labs::attend(checkout, labs::named(name)?)),
    }
}
