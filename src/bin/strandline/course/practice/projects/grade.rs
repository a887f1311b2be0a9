//! `grade`: runs a project's stages against a server, and reports on them.

use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use strandline::json::quoted;

use super::{PATIENCE, Project, Subject, Verdict, find, own_crate};
use crate::cli::terminal::{Colour, Output, print_error};
use crate::cli::{Arguments, Command, Error, Flag, Result, raise_open_file_limit, values};
use crate::course::checkout::Checkout;
use crate::course::grade::time_limit;
use crate::course::practice::wire::Launch;
use crate::course::progress::Progress;
use crate::course::report::array;
use crate::course::saves::{Saves, Wish};

pub const GRADE: Command = Command {
    name: "grade",
    operands: "PROJECT [-- COMMAND...]",
    summary: "Test a project's server over TCP, stage by stage",
    details: "PROJECT is chat, reactor or kv. COMMAND may be any program: it is started for each \
              stage with\n`--listen 127.0.0.1:0` added, and must print `listening on IP:PORT`. \
              With neither COMMAND\nnor --at, the crate that `new` made is built and graded. \
              Exits 0 if no stage fails.",
    flags: &[
        Flag::value("--stage", "N", "Run only this stage"),
        Flag::value("--at", "ADDR", "Test a server that is already running on this machine"),
        Flag::switch("--json", "Go on after a failure, and print the results as JSON"),
        Flag::value("--time-limit", "D", "How long a client waits for the server (default 5s)"),
    ],
    run,
};

fn run(arguments: &Arguments) -> Result {
    let project = find(arguments.operand(0).unwrap_or_default())?;
    let only = arguments.value("--stage", values::count_up_to(project.stages.len()))?;
    let patience = patience(arguments)?;
    let subject = match (arguments.value("--at", values::address)?, arguments.command()) {
        (Some(address), []) => Subject::Running(reachable(address, patience)?),
        (Some(_), _) => return Err(Error::usage("give --at or a command, not both")),
        (None, []) => own_crate::build(&own_crate::required_folder(project)?)?,
        (None, command) => Subject::Program(Launch::new(command)),
    };
    let grading = Grading { project, subject, patience, only };
    let passed = if arguments.has("--json") { grading.print_json()? } else { grading.print()? };
    if passed { Ok(()) } else { Err(Error::silent()) }
}

/// How long a client waits for the server.
fn patience(arguments: &Arguments) -> Result<Duration> {
    if arguments.has("--time-limit") { time_limit(arguments) } else { Ok(PATIENCE) }
}

fn reachable(address: SocketAddr, patience: Duration) -> Result<SocketAddr> {
    if !address.ip().is_loopback() {
        let problem = format!("--at cannot be {address}: it is not a loopback address");
        return Err(Error::usage(problem)
            .advise("The stages flood the server, so run the grader on the server's machine."));
    }
    TcpStream::connect_timeout(&address, patience)
        .map_err(|why| Error::cannot(format!("connect to {address}"), &why))?;
    Ok(address)
}

/// Grades the learner's crate on every save, until it passes or they quit.
pub fn watch(project: &'static Project, arguments: &Arguments) -> Result {
    let patience = patience(arguments)?;
    let folder = own_crate::required_folder(project)?;
    let mut saves = Saves::under(vec![folder.join("src")]);
    loop {
        Output::Stdout.clear_screen();
        match own_crate::build(&folder) {
            Ok(subject) => {
                let grading = Grading { project, subject, patience, only: None };
                if grading.print()? {
                    return Ok(());
                }
            }
            Err(error) => print_error(&error),
        }
        let keys = "r: regrade, q: quit, each with Enter";
        let prompt = format!("\nWatching {} for a save ({keys})", folder.display());
        if saves.wait(&prompt) == Wish::Quit {
            return Ok(());
        }
    }
}

struct Grading {
    project: &'static Project,
    subject: Subject,
    patience: Duration,
    /// The one stage to run, if not all.
    only: Option<usize>,
}

impl Grading {
    /// Prints each verdict as it comes, up to the first failure. Returns whether there was none.
    fn print(&self) -> Result<bool> {
        let Project { name, title, .. } = self.project;
        Output::Stdout.result(Colour::Bold.paint(format!("Project {name}: {title}")))?;
        let (mut passed, mut skipped) = (0, 0);
        for (number, name, verdict) in self.verdicts()? {
            let line =
                |colour: Colour, mark| format!("  {} {number:>2}. {name}", colour.paint(mark));
            match verdict {
                Verdict::Passed => {
                    passed += 1;
                    Output::Stdout.result(line(Colour::Green, "passed "))?;
                }
                Verdict::Skipped(why) => {
                    skipped += 1;
                    Output::Stdout
                        .result(format!("{} ({why})", line(Colour::Yellow, "skipped")))?;
                }
                Verdict::Failed(why) => {
                    Output::Stdout.result(format!("{}\n\n{why}", line(Colour::Red, "failed ")))?;
                    return self.record(false);
                }
            }
        }
        Output::Stdout.result(format!("\n{passed} passed, {skipped} skipped, none failed."))?;
        self.record(true)
    }

    fn print_json(&self) -> Result<bool> {
        let (mut entries, mut passed) = (Vec::new(), true);
        for (number, name, verdict) in self.verdicts()? {
            let (status, message) = match verdict {
                Verdict::Passed => ("passed", String::new()),
                Verdict::Failed(why) => ("failed", why),
                Verdict::Skipped(why) => ("skipped", why),
            };
            passed &= status != "failed";
            entries.push(format!(
                r#"{{"stage": {number}, "name": {}, "status": "{status}", "message": {}}}"#,
                quoted(name),
                quoted(&message)
            ));
        }
        Output::Stdout.result(array(entries))?;
        self.record(passed)
    }

    /// Each stage's number, name and verdict. A stage runs when it is asked for.
    fn verdicts(&self) -> Result<impl Iterator<Item = (usize, &'static str, Verdict)>> {
        // The server inherits the raised limit.
        raise_open_file_limit()?;
        let stages = self.project.stages.iter().zip(1..);
        let wanted = stages.filter(|(_, number)| self.only.is_none_or(|only| only == *number));
        Ok(wanted.map(|(stage, number)| {
            (number, stage.name, self.project.grade(number, &self.subject, self.patience))
        }))
    }

    /// Notes the outcome for `list`, if this was the whole of the learner's project and there is a
    /// checkout to note it in. Returns `passed`.
    fn record(&self, passed: bool) -> Result<bool> {
        let Subject::Program(launch) = &self.subject else { return Ok(passed) };
        let example = format!("project_{}", self.project.name);
        let is_reference = launch.command.iter().any(|word| *word == *example);
        if let (false, None, Ok(checkout)) = (is_reference, self.only, Checkout::here()) {
            let value = if passed { "yes" } else { "no" };
            Progress::load(&checkout)?.note(self.project.name, "passed", value)?;
        }
        Ok(passed)
    }
}
