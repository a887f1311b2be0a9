//! The crate that `new` made: finding it, and building it.

use std::path::{Path, PathBuf};

use super::{Project, Subject};
use crate::cli::{Error, Result};
use crate::course::checkout::Checkout;
use crate::course::practice::build;
use crate::course::practice::wire::Launch;
use crate::course::progress::Progress;

/// Where the learner's crate for `project` was made, if it has been.
pub fn folder(progress: &Progress, project: &Project) -> Option<PathBuf> {
    progress.noted(project.name, "folder").map(PathBuf::from)
}

/// The learner's crate: the one that this process runs in, or else the one that was remembered.
pub fn required_folder(project: &Project) -> Result<PathBuf> {
    let name = project.name;
    let manifest = std::fs::read_to_string("Cargo.toml").unwrap_or_default();
    if manifest.contains(&format!("name = \"my-{name}\"")) {
        return Ok(PathBuf::from("."));
    }
    let remembered = match Checkout::here() {
        Ok(checkout) => folder(&Progress::load(&checkout)?, project),
        Err(_) => None,
    };
    let problem = match remembered {
        Some(folder) if folder.join("Cargo.toml").is_file() => return Ok(folder),
        Some(folder) => format!("your crate for {name} is no longer in {}", folder.display()),
        None => format!("there is no crate for {name} to grade"),
    };
    Err(Error::usage(problem).advise(format!(
        "Make one with `cargo run -- new {name} DIR`, or name a program: `grade {name} -- COMMAND`."
    )))
}

pub fn build(folder: &Path) -> Result<Subject> {
    Ok(Subject::Program(Launch::new([build::with_cargo(folder)?])))
}
