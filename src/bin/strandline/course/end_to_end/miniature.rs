//! A small course in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

pub const EXERCISE: &str = "exercises/01_double/double.rs";

const FILES: &[(&str, &str)] = &[
    (
        "Cargo.toml",
        r#"[package]
name = "miniature"
edition = "2024"
[workspace]
[features]
mine = []
mine-01 = ["mine"]
mine-02 = ["mine"]
[[example]]
name = "ch01_double"
path = "chapters/01_double/main.rs"
"#,
    ),
    (
        "src/lib.rs",
        r#"#[cfg(not(feature = "mine-01"))]
pub mod double;
#[cfg(feature = "mine-01")]
#[path = "../exercises/01_double/double.rs"]
pub mod double;
#[cfg(test)]
mod double_tests;
#[cfg(test)]
mod unrelated_tests;
"#,
    ),
    ("src/double.rs", "//! Doubles.\n\n/// It gives twice `n`.\npub fn double(n: u32) -> u32 {\n    n * 2\n}\n"),
    (
        "src/double_tests.rs",
        "/// It gives twice `n`.
         #[test] fn of_three() { assert_eq!(crate::double::double(3), 6) }
         #[test] fn of_two() { assert_eq!(crate::double::double(2), 4) }
         #[test] fn or_generated() { (0..9).for_each(|n| assert!(crate::double::double(n) == n + n)) }",
    ),
    ("src/unrelated_tests.rs", "compile_error!(\"only the chapter's tests are built\");"),
    ("src/foreign.rs", "//! For another system.\n\npub fn nothing() {}\n"),
    (
        "chapters/01_double/main.rs",
        "fn main() {
            // As in the engine, a worker's panic leaves the main thread waiting.
            let answer = std::thread::spawn(|| miniature::double::double(21)).join();
            while answer.is_err() { std::thread::park() }
            println!(\"answer {}\", answer.unwrap());
        }",
    ),
    (
        "exercises/01_double/exercise.ini",
        "version = 1\ntitle = Twice\nexplored = yes\n[file src/double.rs]
         [step Double]\ncut = double\ntests = double_tests",
    ),
    (
        "exercises/01_double/mistakes.ini",
        "[mistake Square]\n- n * 2\n+ n * n
         [mistake Add]\n- n * 2\n+ n + 2
         [mistake Same]\ncaught by = double_tests::of_two\n- n * 2\n+ n",
    ),
    ("exercises/01_double/hints.md", "## Hint 1\nNudge.\n## Hint 2\nPush.\n## Hint 3\nShove."),
    ("exercises/01_double/stretch.md", "# Stretch\n\nTriple it."),
];

pub struct Course {
    pub root: PathBuf,
}

impl Course {
    /// Its path has a space in it, and its files have CRLF line ends.
    pub fn new(name: &str) -> Self {
        let root = env::temp_dir().join(format!("strandline course {} {name}", process::id()));
        let course = Self { root };
        for (path, text) in FILES {
            course.write(path, &text.replace('\n', "\r\n"));
        }
        let other = if cfg!(windows) { "linux" } else { "windows" };
        let manifest = format!(
            "version = 1\ntitle = Abroad\n[file src/foreign.rs]\nsystems = {other}
             [step Nothing]\ncut = nothing\ntests = foreign_tests"
        );
        course.write("exercises/02_foreign/exercise.ini", &manifest);
        course.expect("generate", 0, EXERCISE);
        course
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Runs `line` at the root. It must exit with `status` and say `part`. Returns all that it
    /// said.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, part: &str) -> String {
        expect_in(&self.root, line, status, part)
    }
}

impl Drop for Course {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.root);
    }
}

pub fn command(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_strandline"));
    command.current_dir(folder).args(line.split_whitespace()).env_remove("CARGO_TARGET_DIR");
    command
}

#[track_caller]
pub fn expect_in(folder: &Path, line: &str, status: i32, part: &str) -> String {
    let output = command(folder, line).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(status) && said.contains(part), "{line} said:\n{said}");
    said
}
