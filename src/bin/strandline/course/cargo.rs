//! Runs Cargo, and picks from what it says the program that it built or the errors that it met.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::cli::{Error, Result};

/// What a build came to.
pub struct Build {
    pub succeeded: bool,
    /// The test or example that it made, if it succeeded.
    pub program: Option<PathBuf>,
    /// The compiler's words, unless they went straight to the terminal.
    messages: String,
}

/// `cargo SUBCOMMAND`, for the package in `folder`.
pub fn command(subcommand: &str, folder: &Path) -> Command {
    let mut cargo = cargo();
    cargo.current_dir(folder).args([subcommand, "--message-format=json-render-diagnostics"]);
    cargo
}

/// Keeps a verdict on a learner's code from depending on how their Cargo is set up.
pub fn ignore_settings(cargo: &mut Command) {
    // Even when it is empty, this overrides `RUSTFLAGS` and the `rustflags` of every config file.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_BUILD_WARNINGS", "warn");
    cargo.env_remove("CARGO_BUILD_TARGET");
}

/// Where learners' code is built: `mine` in the target folder of the package at `root`. That is
/// apart from Cargo's own builds, so that a learner's code never ends up in the runner itself.
pub fn mine_folder(root: &Path) -> Result<PathBuf> {
    // Cargo is asked, since the environment or any config file may have moved the folder.
    let mut metadata = cargo();
    metadata.args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"]);
    let output = output(metadata.arg(root.join("Cargo.toml")))?;
    let json = String::from_utf8_lossy(&output.stdout);
    let Some((_, rest)) = json.split_once(r#""target_directory":""#) else {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::failure(format!("cargo cannot read the course\n{}", said.trim_end())));
    };
    Ok(Path::new(&json_string(rest)).join("mine"))
}

pub fn cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

pub fn output(cargo: &mut Command) -> Result<Output> {
    cargo.output().map_err(|why| {
        Error::cannot("run cargo", &why).advise("The course needs Rust: see book/src/setup.md.")
    })
}

pub fn run(cargo: &mut Command) -> Result<Build> {
    let output = output(cargo)?;
    let artifacts = String::from_utf8_lossy(&output.stdout);
    // A `[[test]]` has the command built too, which is not the program that was asked for.
    let is_command =
        |line: &str| line.contains(r#""kind":["bin"]"#) && line.contains(r#""test":false"#);
    let mut wanted = artifacts.lines().filter(|line| !is_command(line));
    let program =
        wanted.find_map(|line| Some(json_string(line.split_once(r#""executable":""#)?.1)));
    Ok(Build {
        succeeded: output.status.success(),
        program: program.filter(|_| output.status.success()).map(PathBuf::from),
        messages: String::from_utf8_lossy(&output.stderr).replace("\r\n", "\n"),
    })
}

impl Build {
    /// The compiler's messages of one `level`, `error` or `warning`, each with all its lines.
    pub fn diagnostics(&self, level: &str) -> Vec<String> {
        let mut blocks: Vec<String> = Vec::new();
        for line in self.messages.split_inclusive('\n') {
            match blocks.last_mut() {
                Some(block) if !line.starts_with("error") && !line.starts_with("warning") => {
                    block.push_str(line);
                }
                _ => blocks.push(line.to_owned()),
            }
        }
        blocks.retain(|block| block.starts_with(level));
        blocks.retain(|block| !block.starts_with("error: could not compile"));
        let without_footer = |block: &String| {
            let footers = ["\nFor more information about", "\nSome errors have detailed"];
            let end = footers.iter().filter_map(|footer| block.find(footer)).min();
            block[..end.unwrap_or(block.len())].trim_end().to_owned()
        };
        blocks.iter().map(without_footer).collect()
    }

    /// The first error, and how many follow it.
    pub fn first_error(&self) -> String {
        match &self.diagnostics("error")[..] {
            [] => self.messages.clone(),
            [only] => only.clone(),
            [first, rest @ ..] => format!("{first}\n\n(and {} more)", rest.len()),
        }
    }
}

/// The path at the start of `json`, up to its closing quote.
pub fn json_string(json: &str) -> String {
    let mut characters = json.chars();
    let mut text = String::new();
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        text.extend(if character == '\\' { characters.next() } else { Some(character) });
    }
    text
}
