//! `verify --faults`: proves that the simulator can fail, by making known mistakes in the engine.

use std::process::Command;
use std::time::Duration;

use super::checkout::Checkout;
use super::edit::Mistake;
use super::file::{Filter, Text};
use super::grade::Grader;
use super::staging::StagingArea;
use crate::cli::terminal::{Colour, Output};
use crate::cli::{Error, Result};

const FAULTS: &str = "src/bin/strandline/load/simulate/faults.ini";
const TEST_LIMIT: Duration = Duration::from_secs(300);

/// A mistake, and the engine's source with that mistake made.
pub struct KeptFault {
    name: String,
    /// A server of `simulate`, or the beginning of the name of a simulated test.
    finder: Filter,
    texts: Vec<Text>,
}

pub fn verify(checkout: &Checkout) -> Result {
    let faults = read(checkout)?;
    let staging = StagingArea::open(checkout, 0)?;
    let mut missed = 0;
    for fault in &faults {
        let finding = find(&staging, fault);
        missed += usize::from(finding.is_err());
        let (mark, detail) = match finding {
            Ok(how) => (Colour::Green.paint("found "), how),
            Err(why) => (Colour::Red.paint("FAILED"), why.to_string()),
        };
        let report = format!("{mark}  {}\n{}\n{detail}", fault.name, fault.finder.prefix);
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
    let changes = fault.texts.iter().map(|it| (&*it.file.reference, &*it.text));
    staging.stage(&changes.collect::<Vec<_>>(), &[])?;
    let mut command = Command::new(staging.build_command()?);
    let output = command.args(["simulate", &fault.finder.prefix]).output();
    let output = output.map_err(|why| Error::cannot("run the simulation", &why))?;
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

fn run_test(staging: &StagingArea, fault: &KeptFault) -> Result<String> {
    let filters = std::slice::from_ref(&fault.finder);
    let grader = Grader::build(staging, &fault.texts, filters, TEST_LIMIT)?;
    let failure = grader.map_err(Error::failure)?.first_failure(filters)?;
    Ok(failure.map(|(_, why)| why).unwrap_or_default())
}

/// Reads the list, and makes each fault's edits to the engine's source.
pub fn read(checkout: &Checkout) -> Result<Vec<KeptFault>> {
    let mut originals = checkout.sources("src")?;
    originals.retain(|text| !text.file.reference.ends_with("_tests.rs"));
    let make = |mistake: Mistake| {
        let texts = mistake.made_in(&originals)?;
        let Some(finder) = mistake.caught_by.first().cloned() else {
            return Err(Error::failure(format!("{mistake}: `caught by` is missing")));
        };
        Ok(KeptFault { name: mistake.name, finder, texts })
    };
    let faults = checkout.mistakes(FAULTS)?.into_iter().map(make).collect::<Result<_>>();
    faults.map_err(|why| Error::failure(format!("{FAULTS}: {why}")))
}
