//! Builds some version of a chapter's files, runs the chapter's tests on it, and says what
//! happened.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::file::{Filter, Text};
use super::merge;
use super::staging::StagingArea;
use super::supervise::{self, End, OUTPUT_LIMIT, TODO};
use crate::cli::{Arguments, Error, Flag, Result, values};

/// How long a test may take. Short enough that a learner waits for a deadlock's verdict.
pub const TIME_LIMIT: Duration = Duration::from_secs(10);

pub const TIME_LIMIT_FLAG: Flag =
    Flag::value("--time-limit", "D", "How long one test may take (default 10s)");

pub fn time_limit(arguments: &Arguments) -> Result<Duration> {
    match arguments.value("--time-limit", values::duration)? {
        Some(Duration::ZERO) => Err(Error::usage("--time-limit must be more than zero")),
        limit => Ok(limit.unwrap_or(TIME_LIMIT)),
    }
}

/// How the failure of a test that met a `todo!` begins.
pub const REACHED: &str = "it reached the todo!";

/// One test's result, or that of a condition for running any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub name: String,
    /// Why it failed. `None` if it passed.
    pub failure: Option<String>,
}

impl Outcome {
    pub fn passed(&self) -> bool {
        self.failure.is_none()
    }
}

/// When a group of tests is given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    FirstFailure,
    /// Every test gets an outcome, but those after one that hangs fail without being run.
    End,
}

/// A staged version of a chapter's files.
pub struct Grader<'a> {
    staging: &'a StagingArea,
    /// How long a test may take.
    pub limit: Duration,
    /// Each target's program, and the names of its tests.
    programs: HashMap<Option<String>, (PathBuf, Vec<String>)>,
    /// The compiler's, about the staged files.
    pub warnings: Vec<String>,
    /// Where a test that fails on a schedule is to save it, as a page.
    pub page: Option<PathBuf>,
    /// Which of the [merged](merge) mistakes is to be made, or 0 for none.
    pub mistake: usize,
}

impl<'a> Grader<'a> {
    /// Builds the tests in `filters` with `texts` in place of the engine's files. The inner error
    /// is the compiler's.
    pub fn build(
        staging: &'a StagingArea,
        texts: &[Text],
        filters: &[Filter],
        limit: Duration,
    ) -> Result<std::result::Result<Self, String>> {
        let changes: Vec<_> = texts.iter().map(|it| (&*it.file.reference, &*it.text)).collect();
        staging.stage(&changes, filters)?;
        let mut programs = HashMap::new();
        let mut warnings = Vec::new();
        for Filter { target, .. } in filters {
            if programs.contains_key(target) {
                continue;
            }
            let build = staging.build_tests(target.as_deref())?;
            let Some(program) = &build.program else {
                return Ok(Err(build.first_error()));
            };
            let is_staged = |text: &String| {
                // On Windows the compiler writes paths with backslashes.
                changes.iter().any(|(path, _)| text.replace('\\', "/").contains(path))
            };
            warnings.extend(build.diagnostics("warning").into_iter().filter(is_staged));
            programs.insert(target.clone(), (program.clone(), test_names(program)?));
        }
        Ok(Ok(Self { staging, limit, programs, warnings, page: None, mistake: 0 }))
    }

    /// The names of the tests that `filters` select.
    pub fn names(&self, filters: &[Filter]) -> BTreeSet<&String> {
        let selected = filters.iter().flat_map(|Filter { target, prefix }| {
            self.programs[target].1.iter().filter(move |name| name.starts_with(prefix))
        });
        selected.collect()
    }

    /// Runs the tests in `filters`, one at a time, so that their order and timing are repeatable.
    pub fn run(&self, filters: &[Filter], until: Until) -> Result<Vec<Outcome>> {
        let mut outcomes: Vec<Outcome> = Vec::new();
        let mut hung = false;
        for Filter { target, prefix } in filters {
            let (program, names) = &self.programs[target];
            let mut names: Vec<_> = names.iter().filter(|name| name.starts_with(prefix)).collect();
            // On real threads a lost wake-up is only a timeout, so the explorer gets to show it first.
            names.sort_by_key(|name| name.contains("real_threads"));
            if names.is_empty() {
                return Err(Error::failure(format!("no test's name begins with `{prefix}`")));
            }
            for name in names {
                if outcomes.iter().any(|outcome| outcome.name == *name) {
                    continue;
                }
                let failure = if hung {
                    Some("not run, since an earlier test of this step did not finish".to_owned())
                } else {
                    let (end, output) = self.run_one(program, name)?;
                    hung = end == End::TimedOut;
                    explain(end, &output, self.limit)
                };
                let stop = failure.is_some() && until == Until::FirstFailure;
                outcomes.push(Outcome { name: name.clone(), failure });
                if stop {
                    return Ok(outcomes);
                }
            }
        }
        Ok(outcomes)
    }

    /// Runs the tests in `filters` until one fails, and returns its name and why it failed.
    pub fn first_failure(&self, filters: &[Filter]) -> Result<Option<(String, String)>> {
        let last = self.run(filters, Until::FirstFailure)?.pop();
        Ok(last.and_then(|Outcome { name, failure }| Some((name, failure?))))
    }

    fn run_one(&self, program: &Path, name: &str) -> Result<(End, String)> {
        let mut test = Command::new(program);
        test.args([name, "--exact", "--nocapture", "--quiet", "--color=never"]);
        test.current_dir(self.staging.copy()).env("CARGO_MANIFEST_DIR", self.staging.copy());
        test.env("RUST_BACKTRACE", "0").env_remove("STRANDLINE_FULL");
        test.env(merge::VARIABLE, self.mistake.to_string());
        if let Some(page) = &self.page {
            // One that is left from an earlier test must not pass for this one's.
            let _ = std::fs::remove_file(page);
            test.env("STRANDLINE_SCHEDULE_HTML", page).env("STRANDLINE_SIM_HTML", page);
        }
        supervise::run(&mut test, &self.staging.log(), self.limit)
            .map_err(|why| Error::cannot(format!("run the test {name}"), &why))
    }
}

fn test_names(program: &Path) -> Result<Vec<String>> {
    let listed = Command::new(program).args(["--list", "--format=terse"]).output();
    let listed = listed.map_err(|why| Error::cannot(format!("run {}", program.display()), &why))?;
    let text = String::from_utf8_lossy(&listed.stdout);
    Ok(text.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect())
}

/// Why a test that ended so has failed, followed by what it printed.
fn explain(end: End, output: &str, limit: Duration) -> Option<String> {
    let said = own_output(output);
    let cause = match end {
        End::Passed => return None,
        End::Failed => return Some(said),
        End::Todo => return Some(todo_reached(output)),
        End::TimedOut => format!(
            "it did not finish in {limit:?}: a deadlock, an endless loop, or far too much work"
        ),
        End::Flooded => format!("it printed without end (over {} MiB)", OUTPUT_LIMIT >> 20),
        End::Vanished(status) if status.success() => {
            "the process exited before the test had finished: is there a process::exit?".to_owned()
        }
        End::Vanished(status) => format!("the process ended before the test did ({status})"),
    };
    Some(format!("{cause}\n{said}").trim_end().to_owned())
}

/// Whether a test's `failure` is only that the code is not written yet.
pub fn is_todo(failure: &str) -> bool {
    failure.starts_with(REACHED)
}

/// Says which `todo!` the panic message in `output` came from.
pub fn todo_reached(output: &str) -> String {
    let (before, after) = output.split_once(TODO).unwrap_or_default();
    let note = after.lines().next().unwrap_or_default().trim_start_matches([':', ' ']);
    // The explorer says "panic at", and std "panicked at".
    let place = before.rsplit_once(" at ").and_then(|(_, rest)| rest.lines().next());
    let place = place.map(|place| format!(" at {}", place.trim_end_matches([':', ' '])));
    let note = if note.is_empty() { String::new() } else { format!(" ({note})") };
    format!("{REACHED}{}{note}", place.unwrap_or_default())
}

/// `output` without the test harness's own lines, and with panics introduced briefly.
fn own_output(output: &str) -> String {
    let (output, _summary) = output.split_once("\nfailures:\n").unwrap_or((output, ""));
    let is_noise = |line: &str| {
        ["running 1 test", "F"].contains(&line)
            || line.ends_with("--- FAILED")
            || line.starts_with("note: run with `RUST_BACKTRACE")
            || is_explorers_report(line)
    };
    let brief = |line: &str| match line.split_once(" panicked at ") {
        Some((thread, place)) if thread.starts_with("thread '") && thread.contains("::") => {
            format!("the test failed at {place}")
        }
        _ => line.to_owned(),
    };
    let lines: Vec<String> = output.lines().filter(|line| !is_noise(line)).map(brief).collect();
    lines.join("\n").trim().to_owned()
}

/// Whether `line` tells of an exploration that passed, as the earlier cases of a failed test do.
fn is_explorers_report(line: &str) -> bool {
    line.split_once(' ').is_some_and(|(count, rest)| {
        count.parse::<u64>().is_ok()
            && (rest.starts_with("schedule passed (") || rest.starts_with("schedules passed ("))
    })
}

#[cfg(test)]
mod tests {
    use super::own_output;
    use strandline::explore;

    #[test]
    fn a_failure_does_not_begin_with_the_cases_that_passed() {
        let passed = explore::check(|| ());
        let output = format!("running 1 test\n{passed}\n2 jobs passed (the learner's own)\n");
        assert_eq!(own_output(&output), "2 jobs passed (the learner's own)");
    }
}
