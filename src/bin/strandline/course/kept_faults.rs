//! `verify --faults`: proves that the simulator can fail, by making known mistakes in the engine.

use std::process::Command;
use std::time::Duration;

use super::checkout::{Checkout, names_in};
use super::edit::{self, Mistake};
use super::file::{File, Filter, Text};
use super::grade::{Grader, Until};
use super::staging::StagingArea;
use crate::cli::terminal::{Colour, Output};
use crate::cli::{Error, Result};

const FAULTS: &str = "src/bin/strandline/load/simulate/faults.ini";
const TEST_LIMIT: Duration = Duration::from_secs(300);

/// A mistake, with the files that it changes.
pub struct KeptFault {
    name: String,
    /// A server of `simulate`, or the beginning of the name of a simulated test.
    finder: Filter,
    /// Each file with its new text.
    changes: Vec<(File, String)>,
}

pub fn verify(checkout: &Checkout) -> Result {
    let (faults, staging) = (read(checkout)?, StagingArea::open(checkout, 0)?);
    let mut missed = 0;
    for fault in &faults {
        let (colour, mark, detail) = match find(&staging, fault) {
            Ok(finding) => (Colour::Green, "found ", finding),
            Err(why) => (Colour::Red, "FAILED", why.to_string()),
        };
        missed += usize::from(mark == "FAILED");
        let (mark, KeptFault { name, finder, .. }) = (Output::Stdout.paint(colour, mark), fault);
        let report = format!("{mark}  {name}\n{}\n{detail}", finder.prefix);
        Output::Stdout.line(report.replace('\n', "\n        "));
    }
    match missed {
        0 => Output::Stdout.result(format!("verified; {} faults found", faults.len())),
        _ => Err(Error::failure(format!("{missed} of {} faults were not found", faults.len()))),
    }
}

/// Builds the engine with `fault` in it, and returns how the simulator found that.
fn find(staging: &StagingArea, fault: &KeptFault) -> Result<String> {
    let is_test = fault.finder.prefix.contains("::");
    let said = if is_test { run_test(staging, fault)? } else { run_command(staging, fault)? };
    let how = said.lines().find(|line| line.starts_with("found ") && line.ends_with(':'));
    let how = how.ok_or_else(|| Error::failure("no simulation failed"))?;
    Ok(how.trim_end_matches(':').into())
}

fn run_command(staging: &StagingArea, fault: &KeptFault) -> Result<String> {
    let changes = fault.changes.iter().map(|(file, text)| (&*file.reference, &**text));
    staging.stage(&changes.collect::<Vec<_>>(), &[])?;
    let mut command = Command::new(staging.build_command()?);
    let output = command.args(["simulate", &fault.finder.prefix]).output();
    let output = output.map_err(|why| Error::cannot("run the simulation", &why))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn run_test(staging: &StagingArea, fault: &KeptFault) -> Result<String> {
    let texts = fault.changes.iter().map(|(file, text)| Text { file, text: text.clone() });
    let filters = std::slice::from_ref(&fault.finder);
    let grader = Grader::build(staging, &texts.collect::<Vec<_>>(), filters, TEST_LIMIT)?;
    let outcomes = grader.map_err(Error::failure)?.run(filters, Until::FirstFailure)?;
    Ok(outcomes.into_iter().filter_map(|outcome| outcome.failure).collect())
}

/// Reads the list, and makes each fault's edits to the engine's source.
pub fn read(checkout: &Checkout) -> Result<Vec<KeptFault>> {
    let files = sources(checkout, "src")?;
    let text = |file| Ok(Text { file, text: checkout.read(&file.reference)? });
    let originals = files.iter().map(text).collect::<Result<Vec<_>>>()?;
    let make = |Mistake { name, caught_by, edits }| {
        let in_context = |why: &str| Error::failure(format!("{FAULTS}: \"{name}\": {why}"));
        let finder =
            caught_by.first().cloned().ok_or_else(|| in_context("`caught by` is missing"))?;
        let mut texts = originals.clone();
        edit::apply(&edits, &mut texts).map_err(|why| in_context(&why.to_string()))?;
        let changed = texts.into_iter().zip(&originals).filter(|(new, old)| new.text != old.text);
        let changes = changed.map(|(new, _)| (new.file.clone(), new.text)).collect();
        Ok(KeptFault { name, finder, changes })
    };
    edit::parse_mistakes(FAULTS, &checkout.read(FAULTS)?)?.into_iter().map(make).collect()
}

/// The Rust files under `folder`, without the tests.
fn sources(checkout: &Checkout, folder: &str) -> Result<Vec<File>> {
    let mut files = Vec::new();
    for name in names_in(&checkout.root.join(folder))? {
        let reference = format!("{folder}/{name}");
        if checkout.root.join(&reference).is_dir() {
            files.extend(sources(checkout, &reference)?);
        } else if name.ends_with(".rs") && !name.ends_with("_tests.rs") {
            files.push(File { reference, ..File::default() });
        }
    }
    Ok(files)
}
