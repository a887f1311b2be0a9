//! Builds the servers: a learner's crate with Cargo, and a lab or a variant with `rustc` alone.
//!
//! Calling `rustc` lets many small programs share the library that `cargo run` has just built, so
//! that each takes a second.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::cli::{Error, Result};
use crate::course::cargo;
use crate::course::checkout::Checkout;

/// Builds the crate in `folder`, and returns its program.
pub fn with_cargo(folder: &Path) -> Result<PathBuf> {
    let program = artifact(&mut cargo::command("build", folder), r#""executable":""#)?;
    program.ok_or_else(|| Error::failure(format!("{} makes no program", folder.display())))
}

/// Compiles single programs against the checkout's library.
pub struct Compiler {
    root: PathBuf,
    library: PathBuf,
    /// Where the programs go.
    pub folder: PathBuf,
}

impl Compiler {
    pub fn new(checkout: &Checkout) -> Result<Self> {
        let mut build = cargo::command("build", &checkout.root);
        let library = artifact(build.args(["--lib", "--quiet"]), r#""filenames":[""#)?
            .ok_or_else(|| Error::failure("cargo did not say where the library is"))?;
        let folder = cargo::mine_folder(&checkout.root)?.join("practice");
        fs::create_dir_all(&folder)
            .map_err(|why| Error::cannot(format!("make {}", folder.display()), &why))?;
        Ok(Self { root: checkout.root.clone(), library, folder })
    }

    /// Makes the program `name` from `source`, with what a debugger needs.
    pub fn compile(&self, source: &Path, name: &str) -> Result<PathBuf> {
        let program = self.folder.join(format!("{name}{EXE_SUFFIX}"));
        let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.current_dir(&self.root).args(["--edition=2024", "-g", "--crate-name", name]);
        rustc.arg("--extern").arg(format!("strandline={}", self.library.display()));
        let output = rustc.arg(source).arg("-o").arg(&program).output();
        let output = output.map_err(|why| Error::cannot("run rustc", &why))?;
        if output.status.success() {
            return Ok(program);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::failure(format!("{} does not compile\n\n{}", source.display(), said.trim_end())))
    }
}

/// Runs a build with its messages on the terminal. Returns the last path that follows `key` in its
/// report, since the package's own target is built last.
fn artifact(build: &mut Command, key: &str) -> Result<Option<PathBuf>> {
    let output = cargo::output(build.stderr(Stdio::inherit()))?;
    if !output.status.success() {
        return Err(Error::failure("the build failed"));
    }
    let report = String::from_utf8_lossy(&output.stdout);
    Ok(report.rsplit_once(key).map(|(_, rest)| cargo::json_string(rest).into()))
}
