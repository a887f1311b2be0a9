//! The projects that there are.

use super::project::Project;
use super::{chat, kv, reactor};
use crate::cli::{Error, Result};

pub const PROJECTS: &[Project] = &[chat::CHAT, reactor::REACTOR, kv::KV];

pub fn find(name: &str) -> Result<&'static Project> {
    let found = PROJECTS.iter().find(|project| project.name.eq_ignore_ascii_case(name.trim()));
    found.ok_or_else(|| {
        let names: Vec<&str> = PROJECTS.iter().map(|project| project.name).collect();
        Error::usage(format!("there is no project {name:?}"))
            .advise(format!("The projects are {}.", names.join(", ")))
    })
}
