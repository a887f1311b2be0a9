//! `lab`: runs the learner's copy of a lab's server, and starts it again at every save.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::{Incident, LABS, Lab, Outcome, Reading, named};
use crate::cli::terminal::{Colour, Output, print_error};
use crate::cli::{Arguments, Command, Error, Flag, Result};
use crate::course::checkout::Checkout;
use crate::course::fingerprint::fingerprint;
use crate::course::practice::build::Compiler;
use crate::course::progress::Progress;
use crate::course::saves::{POLL, Saves, Wish};

pub const LAB: Command = Command {
    name: "lab",
    operands: "N",
    summary: "Run a sick server under load, until you have cured it",
    details: "N is 1 to 5. Look at the server from another terminal, and mend its source in \
              exercises/labs.\nEach save starts it again. Type r and Enter to restart it, or q to \
              quit.",
    flags: &[
        Flag::switch("--check", "Give one verdict, and exit 0 if the server is cured"),
        Flag::value("--from", "FILE", "Judge a student's file in place of yours"),
        Flag::switch("--reset", "Start afresh, keeping your version beside it"),
    ],
    run,
};

/// A lab that has been forgotten stops its server after this long.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

fn run(arguments: &Arguments) -> Result {
    let name = arguments.operand(0).unwrap_or_default();
    let lab = named(name).or_else(|| named(&format!("lab{name}"))).ok_or_else(|| {
        Error::usage(format!("there is no lab {name:?}"))
            .advise(format!("The labs are 1 to {}.", LABS.len()))
    })?;
    let checkout = &Checkout::here()?;
    match (arguments.has("--reset"), arguments.has("--check"), arguments.text("--from")) {
        (false, false, None) => attend(checkout, lab),
        (false, _, from) => check(checkout, lab, from),
        (true, false, None) => reset(checkout, lab),
        (true, ..) => Err(Error::usage("--reset goes with neither --check nor --from")),
    }
}

fn reset(checkout: &Checkout, lab: &Lab) -> Result {
    let path = lab.exercise();
    let kept = checkout.hand_out(&path, &checkout.read(&lab.original())?)?;
    let kept = kept.map(|copy| format!("; your version is in {copy}"));
    Output::Stdout.result(format!("{path} is fresh{}", kept.unwrap_or_default()))
}

fn check(checkout: &Checkout, lab: &'static Lab, from: Option<&str>) -> Result {
    let path = match from {
        Some(file) if Path::new(file).is_file() => std::path::absolute(file)?,
        Some(file) => {
            return Err(Error::usage(format!("--from needs a file, and {file:?} is not one")));
        }
        None => lab.exercise().into(),
    };
    let source = checkout.read(&path.to_string_lossy())?;
    // Under a name of its own, since the lab may be running in another terminal.
    let program = Compiler::new(checkout)?.compile(&path, &format!("{}_check", lab.name()))?;
    let outcome = Incident::start(lab, &program)?.settle(show);
    let cured = conclude(checkout, lab, &source, outcome)?;
    if cured && from.is_none() {
        record(checkout, lab, &source)?;
    }
    if cured { Ok(()) } else { Err(Error::silent()) }
}

/// Keeps the lab running until its server is cured or the learner quits.
pub fn attend(checkout: &Checkout, lab: &'static Lab) -> Result {
    let heading = Colour::Bold.paint(format!("Lab {}: {}", lab.number, lab.title));
    let complaint = lab.complaint.replace('\n', "\n  ");
    Output::Stdout.result(format!(
        "{heading}\n\n  \"{complaint}\"\n\nLook at the server from another terminal, and mend it. \
         Each save restarts it.\n  read  {}\n  edit  {}\n  type  r to restart or q to quit, with Enter",
        lab.page(),
        lab.exercise()
    ))?;
    let compiler = Compiler::new(checkout)?;
    let mut saves = Saves::under(vec![checkout.root.join(lab.exercise())]);
    loop {
        let wish = observe(checkout, lab, &compiler, &mut saves).unwrap_or_else(|error| {
            print_error(&error);
            None
        });
        if wish.unwrap_or_else(|| saves.wait("\nWaiting for a save")) == Wish::Quit {
            return Ok(());
        }
    }
}

/// Builds the learner's file and keeps it under load. Returns what to do next, or `None` if
/// the learner has yet to say.
fn observe(
    checkout: &Checkout,
    lab: &'static Lab,
    compiler: &Compiler,
    saves: &mut Saves,
) -> Result<Option<Wish>> {
    let source = checkout.read(&lab.exercise())?;
    let program = compiler.compile(Path::new(&lab.exercise()), &lab.name())?;
    let (mut incident, started) = (Incident::start(lab, &program)?, Instant::now());
    Output::Stdout.result(format!("\nThe server is up.\n{}", incident.whereabouts()))?;
    let mut is_sick = false;
    while started.elapsed() < LONGEST_RUN {
        if let Some(wish @ (Wish::Again | Wish::Quit)) = saves.poll() {
            return Ok(Some(wish));
        }
        if incident.is_stuck() {
            thread::sleep(POLL);
            continue;
        }
        let mut latest = None;
        let outcome = incident.round(|reading| latest = Some(reading.clone()));
        let printed = incident.server().take_output();
        // The newest reading takes the place of the last, so that the process id stays in sight.
        if is_sick && printed.is_empty() && latest.is_some() && Output::Stdout.is_terminal() {
            Output::Stdout.write("\x1b[A\x1b[2K");
        }
        printed.iter().for_each(|line| Output::Stdout.line(format_args!("  it says  {line}")));
        latest.iter().for_each(show);
        if incident.is_stuck() {
            Output::Stdout
                .line("The clients have stopped. The server stays up for you to look at.");
        }
        is_sick = matches!(outcome, Some(Outcome::Sick));
        let Some(outcome) = outcome.filter(|_| !is_sick) else { continue };
        if !conclude(checkout, lab, &source, outcome)? {
            return Ok(None);
        }
        return record(checkout, lab, &source).map(|()| Some(Wish::Quit));
    }
    Output::Stdout.result("\nHalf an hour has passed, so the server and its load have stopped.")?;
    Ok(Some(Wish::Quit))
}

fn show(reading: &Reading) {
    let mark =
        if reading.healthy { Colour::Green.paint("well") } else { Colour::Red.paint("sick") };
    Output::Stdout.line(format_args!("{mark}  {}", reading.figures));
}

/// Prints the verdict on `source`, and returns whether it is a cure.
fn conclude(checkout: &Checkout, lab: &Lab, source: &str, outcome: Outcome) -> Result<bool> {
    let unchanged = source == checkout.read(&lab.original())?;
    let cured = matches!(outcome, Outcome::Cured) && !unchanged;
    let verdict = match outcome {
        Outcome::Cured if unchanged => {
            "The server is unchanged, so this system does not show its fault. Linux does.".into()
        }
        Outcome::Cured => Colour::Green.paint("Cured."),
        Outcome::Sick => "Not cured: the complaint still holds.".into(),
        Outcome::Broken(why) => format!("Not cured. {why}"),
    };
    Output::Stdout.result(format!("\n{verdict}"))?;
    Ok(cured)
}

fn record(checkout: &Checkout, lab: &Lab, source: &str) -> Result {
    Progress::load(checkout)?.note(lab.name(), "passed", &fingerprint(source))
}
