//! What exercises and their mistakes are about: source files, and the tests that judge them.

use std::env::consts::OS;

use super::sections::{Section, list};
use crate::cli::Result;

/// The target that has the tests of the servers and the bots.
pub const COMMAND: &str = "strandline";

/// A source file and the exercise made of it. Paths are from the checkout's root, with `/`.
#[derive(Clone, Debug, Default)]
pub struct File {
    pub reference: String,
    pub exercise: String,
    pub remove: Vec<String>,
    /// Empty if it is for all.
    pub systems: Vec<String>,
}

/// The tests whose names begin in a certain way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// The `[[test]]` that has them, or [`COMMAND`], or `None` for the library.
    pub target: Option<String>,
    pub prefix: String,
}

/// A file, and a text for it. The text may be the reference, a mistake or a learner's work.
#[derive(Clone, Debug)]
pub struct Text {
    pub file: File,
    pub text: String,
}

impl File {
    /// A source file of which no exercise is made.
    pub fn at(path: &str) -> Self {
        Self { reference: path.to_owned(), ..Self::default() }
    }

    pub fn parse(folder: &str, section: &Section) -> Result<Self> {
        let is_copied = ["src/", "chapters/"].iter().any(|top| section.name.starts_with(top));
        if !is_copied || section.name.contains("..") {
            return Err(section.heading.error("expected a path that begins src/ or chapters/"));
        }
        let mut file = Self::at(section.name);
        file.exercise = format!("exercises/{folder}/{}", file.name());
        for line in section.filled() {
            let (key, value) = line.setting()?;
            match key.as_str() {
                "remove" => file.remove.extend(list(value)),
                "systems" => file.systems.extend(list(&value.to_lowercase())),
                _ => return Err(line.error("expected remove or systems")),
            }
            if file.systems.iter().any(|name| !["linux", "macos", "windows"].contains(&&**name)) {
                return Err(line.error("the systems are linux, macos and windows"));
            }
        }
        Ok(file)
    }

    /// `job_queue.rs`.
    pub fn name(&self) -> &str {
        self.reference.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_here(&self) -> bool {
        self.systems.is_empty() || self.systems.iter().any(|system| system == OS)
    }

    /// What is left of `place` (`name`, `file.rs` or `file.rs/name`), unless it is in another file.
    pub fn narrow<'a>(&self, place: &'a str) -> Option<&'a str> {
        match place.split_once(".rs") {
            None => Some(place),
            Some((stem, rest)) => {
                (self.name().strip_suffix(".rs") == Some(stem)).then(|| rest.trim_matches('/'))
            }
        }
    }
}

impl Filter {
    pub fn parse(entry: &str) -> Self {
        let (target, prefix) = entry.split_once('/').unzip();
        let is_commands = ["servers::", "load::"].iter().any(|module| entry.starts_with(module));
        let target = target.or(is_commands.then_some(COMMAND));
        Self { target: target.map(String::from), prefix: prefix.unwrap_or(entry).to_owned() }
    }
}

/// The path of the module that is in the file at `path`, within the library or the command.
pub fn module_of(path: &str) -> String {
    let path = path.trim_start_matches("src/bin/strandline/").trim_start_matches("src/");
    path.trim_end_matches(".rs").replace('/', "::")
}
