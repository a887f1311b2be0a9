//! A copy of the source in `target/mine`, where any text can stand in for a file and be built.
//!
//! Building the checkout under a chapter's feature would do the same, but Cargo starts afresh for
//! each set of features, and compiles every chapter's tests. Here one incremental build serves all
//! chapters, and only the layers and the tests that are wanted are in it.
//!
//! Invariant: after [`StagingArea::stage`], nothing is left of what was staged before.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::cargo::{self, Build};
use super::checkout::{Checkout, names_in};
use super::file::{COMMAND, Filter, module_of};
use crate::cli::terminal::Output;
use crate::cli::{Error, Result};

/// All that the library, its tests and the chapters' tests are built from.
const SOURCES: [&str; 6] =
    ["Cargo.toml", "Cargo.lock", ".rustfmt.toml", "README.md", "src", "chapters"];

/// Modules of the library, each of which is used only by those before it.
const TOP_LAYERS: [&str; 4] = ["relay", "task", "web", "net"];

/// Contents by path from the root.
type Files = BTreeMap<String, Vec<u8>>;

pub struct StagingArea {
    checkout: PathBuf,
    folder: PathBuf,
    /// Held for as long as this is in use, so that two commands never build each other's texts.
    _lock: File,
}

impl StagingArea {
    /// Takes staging area number `slot`, waiting for it if another command has it.
    pub fn open(checkout: &Checkout, slot: usize) -> Result<Self> {
        let folder = cargo::mine_folder(&checkout.root)?.join(format!("grade{slot}"));
        let lock = || {
            fs::create_dir_all(folder.join("copy"))?;
            let lock = File::create(folder.join("lock"))?;
            if let Err(TryLockError::WouldBlock) = lock.try_lock() {
                Output::Stderr.line("waiting for another check to finish");
                lock.lock()?;
            }
            io::Result::Ok(lock)
        };
        let _lock = lock().map_err(|why| cannot_write(&folder, &why))?;
        Ok(Self { checkout: checkout.root.clone(), folder, _lock })
    }

    /// The root of the copy.
    pub fn copy(&self) -> PathBuf {
        self.folder.join("copy")
    }

    /// Where a test's output goes.
    pub fn log(&self) -> PathBuf {
        self.folder.join("output.txt")
    }

    /// Where a chapter's failing schedule goes.
    pub fn page(&self, chapter: impl std::fmt::Display) -> PathBuf {
        self.folder.with_file_name(format!("schedule{chapter}.html"))
    }

    /// Makes the copy match the checkout, but for `changes` and the tests outside `filters`.
    pub fn stage(&self, changes: &[(&str, &str)], filters: &[Filter]) -> Result {
        let (mut wanted, mut present) = (Files::new(), Files::new());
        for path in SOURCES {
            read_tree(&self.checkout, path, &mut wanted)?;
        }
        wanted.extend(changes.iter().map(|&(path, text)| (path.to_owned(), text.into())));
        empty_unused_tests(&mut wanted, filters);
        empty_unused_layers(&mut wanted, filters);
        empty_unused_command(&mut wanted, filters);

        let copy = self.copy();
        for path in names_in(&copy)? {
            read_tree(&copy, &path, &mut present)?;
        }
        // Cargo goes by modification times, so a file that is already right must not be touched.
        for (path, bytes) in wanted.iter().filter(|&(path, new)| present.get(path) != Some(new)) {
            let path = copy.join(path);
            let parent = path.parent().unwrap_or(&copy);
            let written = fs::create_dir_all(parent).and_then(|()| fs::write(&path, bytes));
            written.map_err(|why| cannot_write(&path, &why))?;
        }
        for path in present.keys().filter(|&path| !wanted.contains_key(path)) {
            fs::remove_file(copy.join(path)).map_err(|why| cannot_write(&copy, &why))?;
        }
        Ok(())
    }

    /// Builds the tests of a `[[test]]`, the command's or the library's.
    pub fn build_tests(&self, target: Option<&str>) -> Result<Build> {
        let which = match target {
            None => "--lib".to_owned(),
            Some(COMMAND) => format!("--bin={COMMAND}"),
            Some(name) => format!("--test={name}"),
        };
        cargo::run(self.cargo("test").args(["--no-run", "--features=mine", &which]))
    }

    /// Builds the `strandline` command, and returns its path.
    pub fn build_command(&self) -> Result<PathBuf> {
        let build = cargo::run(self.cargo("build").arg("--bins"))?;
        let program = self.folder.join("build/debug/strandline");
        if build.succeeded { Ok(program) } else { Err(Error::failure(build.first_error())) }
    }

    /// Type-checks the library and the command with `features` on.
    pub fn check(&self, features: &[String]) -> Result<Build> {
        cargo::run(self.cargo("check").args(["--features", &features.join(",")]))
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = cargo::command(subcommand, &self.copy());
        cargo.args(["--quiet", "--color=never", "--target-dir"]).arg(self.folder.join("build"));
        // Panics and the explorer name their lines without debug information.
        cargo.envs([("CARGO_PROFILE_DEV_DEBUG", "0"), ("CARGO_INCREMENTAL", "1")]);
        cargo::ignore_settings(&mut cargo);
        cargo
    }
}

fn read_tree(root: &Path, path: &str, files: &mut Files) -> Result {
    let full = root.join(path);
    if full.is_dir() {
        for name in names_in(&full)? {
            read_tree(root, &format!("{path}/{name}"), files)?;
        }
    } else if full.is_file() {
        let bytes = fs::read(&full).map_err(|why| Error::cannot(format!("read {path}"), &why))?;
        files.insert(path.to_owned(), bytes);
    }
    Ok(())
}

/// Empties each `src/**/*_tests.rs` that no filter reaches and no remaining file imports from.
fn empty_unused_tests(files: &mut Files, filters: &[Filter]) {
    let name = |path: &str| module_of(path).rsplit(':').next().unwrap_or_default().to_owned();
    let is_reached = |path: &str| {
        let mut prefixes = filters.iter().map(|it| &it.prefix);
        prefixes.any(|prefix| {
            module_of(path).starts_with(prefix) || prefix.starts_with(&module_of(path))
        })
    };
    let is_test = |path: &str| path.starts_with("src/") && path.ends_with("_tests.rs");
    let (mut unused, mut to_read): (Vec<String>, Vec<String>) =
        files.keys().cloned().partition(|path| is_test(path) && !is_reached(path));
    let names: BTreeMap<_, _> = unused.iter().map(|path| (path.clone(), name(path))).collect();
    while let Some(path) = to_read.pop() {
        let text = String::from_utf8_lossy(&files[&path]);
        for line in text.lines().filter(|line| line.contains("_tests") && !line.contains("mod ")) {
            to_read.extend(unused.extract_if(.., |test| line.contains(&names[test])));
        }
    }
    files.extend(unused.into_iter().map(|path| (path, Vec::new())));
}

/// Empties the top layers of the library, down to the first that has one of the tests in it.
fn empty_unused_layers(files: &mut Files, filters: &[Filter]) {
    // Any other target needs the whole library, as a build without tests does.
    let is_unused = |layer: &&str| {
        let is_outside = |it: &Filter| it.target.is_none() && !it.prefix.starts_with(layer);
        !filters.is_empty() && filters.iter().all(is_outside)
    };
    let unused = TOP_LAYERS.into_iter().take_while(is_unused);
    files.extend(unused.map(|layer| (format!("src/{layer}/mod.rs"), Vec::new())));
}

/// Cargo builds the command for every `[[test]]`, although none that grades an exercise runs it.
fn empty_unused_command(files: &mut Files, filters: &[Filter]) {
    let targets: Vec<_> = filters.iter().filter_map(|it| it.target.as_deref()).collect();
    if let Some(main) = files.get_mut(&format!("src/bin/{COMMAND}/main.rs"))
        && !targets.is_empty()
        && !targets.contains(&COMMAND)
    {
        *main = b"//! Not needed here.\nfn main() {}\n".into();
    }
}

fn cannot_write(path: &Path, why: &io::Error) -> Error {
    Error::cannot(format!("write to {}", path.display()), why)
}
