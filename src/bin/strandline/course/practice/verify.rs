//! `verify --practice`: proves that the projects' graders and the labs tell right from wrong.
//!
//! Each claim is about one program: a reference or a lab's server, with or without a few edits.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use super::build::Compiler;
use super::labs::{self, Incident, LABS, Lab, Outcome};
use super::projects::{self, PROJECTS, Project, Subject, Verdict};
use super::wire::Launch;
use crate::cli::terminal::{Colour, Output};
use crate::cli::{Arguments, Error, Result, raise_open_file_limit};
use crate::course::checkout::Checkout;
use crate::course::edit::{self, Edit};
use crate::course::file::Text;
use crate::course::sections;

/// The claims spend most of their time waiting, so several are tried at once.
const AT_ONCE: usize = 4;

/// For a reference, which must never fail for being slow.
const LONG_PATIENCE: Duration = Duration::from_secs(30);

struct Claim {
    title: String,
    /// The file or folder, from the root, to which the edits are made.
    source: String,
    edits: Vec<Edit>,
    expected: Expected,
}

enum Expected {
    Passes(&'static Project),
    FailsStage(&'static Project, usize),
    Cured(&'static Lab),
    NotCured(&'static Lab),
}

/// Tries the claims about the project or lab that is named, or about all.
pub fn verify(checkout: &Checkout, arguments: &Arguments) -> Result {
    let claims = match arguments.operand(0).map(|name| (name, labs::named(name))) {
        Some((_, Some(lab))) => lab_claims(checkout, lab)?,
        Some((name, None)) => project_claims(checkout, projects::find(name)?)?,
        None => all_claims(checkout)?,
    };
    raise_open_file_limit()?;
    let compiler = Compiler::new(checkout)?;
    // All are built before any runs, so that the compiler does not slow a server that is judged.
    let programs = in_parallel(&claims, |index, claim| claim.build(checkout, &compiler, index));
    let held = in_parallel(&claims, |index, claim| {
        let tried = programs[index].clone().and_then(|program| claim.try_on(program));
        let (mark, detail) = match &tried {
            Ok(seen) if arguments.has("--show") => {
                (Colour::Green.paint("holds"), format!("\n{seen}\n"))
            }
            Ok(_) => (Colour::Green.paint("holds"), String::new()),
            Err(why) => (Colour::Red.paint("FAILS"), format!("\n{why}\n")),
        };
        Output::Stdout.line(format!("{mark}  {}{detail}", claim.title));
        tried.is_ok()
    });
    programs.iter().flatten().for_each(|program| drop(fs::remove_file(program)));
    let count = held.iter().filter(|held| **held).count();
    Output::Stdout.result(format!("{count} of {} claims hold", claims.len()))?;
    if count == claims.len() { Ok(()) } else { Err(Error::silent()) }
}

fn all_claims(checkout: &Checkout) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for project in PROJECTS {
        claims.extend(project_claims(checkout, project)?);
    }
    for lab in LABS {
        claims.extend(lab_claims(checkout, lab)?);
    }
    Ok(claims)
}

/// The reference, and each `[stage N: TITLE]` in its `variants.ini`.
fn project_claims(checkout: &Checkout, project: &'static Project) -> Result<Vec<Claim>> {
    let claim = |title: &str, edits, expected| {
        let title = format!("{}: {title}", project.name);
        Claim { title, source: project.reference(), edits, expected }
    };
    let mut claims = vec![claim("the reference passes", Vec::new(), Expected::Passes(project))];
    let path = format!("{}/variants.ini", project.reference());
    for section in sections::parse(&path, &checkout.read(&path)?).into_iter().skip(1) {
        let numbered = section.name.split_once(": ").filter(|_| section.kind == "stage");
        let (stage, title) = numbered
            .and_then(|(number, title)| Some((number.parse().ok()?, title)))
            .filter(|(stage, _)| (1..=project.stages.len()).contains(stage))
            .ok_or_else(|| section.heading.error("expected [stage N: TITLE]"))?;
        let title = format!("stage {stage} rejects: {title}");
        let edits = edit::parse(section.lines)?;
        claims.push(claim(&title, edits, Expected::FailsStage(project, stage)));
    }
    Ok(claims)
}

/// The server as given, and each `[cure TITLE]` and `[mistake TITLE]` in the lab's `.ini`.
fn lab_claims(checkout: &Checkout, lab: &'static Lab) -> Result<Vec<Claim>> {
    if checkout.read(&lab.exercise())? != checkout.read(&lab.original())? {
        return Err(Error::failure(format!("{} differs from {}", lab.exercise(), lab.original()))
            .advise(format!("`cargo run -- lab {} --reset` copies it afresh.", lab.number)));
    }
    let claim = |title: &str, edits, expected| Claim {
        title: format!("{}: {title}", lab.name()),
        source: lab.original(),
        edits,
        expected,
    };
    let mut claims = vec![claim("it is sick as given", Vec::new(), Expected::NotCured(lab))];
    let path = lab.original().replace(".rs", ".ini");
    for section in sections::parse(&path, &checkout.read(&path)?).into_iter().skip(1) {
        let (verb, expected) = match section.kind {
            "cure" => ("cured", Expected::Cured(lab)),
            "mistake" => ("not cured", Expected::NotCured(lab)),
            _ => return Err(section.heading.error("expected [cure TITLE] or [mistake TITLE]")),
        };
        let edits = edit::parse(section.lines)?;
        claims.push(claim(&format!("{verb}: {}", section.name), edits, expected));
    }
    Ok(claims)
}

impl Claim {
    /// Makes the edits in a copy of the source, and compiles that.
    fn build(&self, checkout: &Checkout, compiler: &Compiler, index: usize) -> Result<PathBuf> {
        let mut texts = checkout.sources(&self.source)?;
        edit::apply(&self.edits, &mut texts)?;
        let name = format!("claim{index}");
        let copy = compiler.folder.join(format!("{name}-source"));
        for Text { file, text } in texts {
            let path = copy.join(&file.reference);
            fs::create_dir_all(path.parent().unwrap_or(&copy))
                .and_then(|()| fs::write(&path, text))?;
        }
        let top = copy.join(&self.source);
        compiler.compile(&if top.is_dir() { top.join("main.rs") } else { top }, &name)
    }

    /// Fails unless the claim holds. Returns what a learner would be told.
    fn try_on(&self, program: PathBuf) -> Result<String> {
        let subject = Subject::Program(Launch::new([&program]));
        match self.expected {
            Expected::Passes(project) => {
                for stage in 1..=project.stages.len() {
                    if let Verdict::Failed(why) | Verdict::Skipped(why) =
                        project.grade(stage, &subject, LONG_PATIENCE)
                    {
                        return Err(Error::failure(format!("stage {stage} did not pass: {why}")));
                    }
                }
                Ok(String::new())
            }
            Expected::FailsStage(project, stage) => {
                match project.grade(stage, &subject, projects::PATIENCE / 2) {
                    Verdict::Failed(why) => Ok(why),
                    Verdict::Passed => Err(Error::failure("the stage passed")),
                    Verdict::Skipped(why) => Err(Error::failure(format!("it was skipped: {why}"))),
                }
            }
            Expected::Cured(lab) | Expected::NotCured(lab) => {
                let (cured, said) = match Incident::start(lab, &program)?.settle(|_| {}) {
                    Outcome::Cured => (true, "it was cured".to_owned()),
                    Outcome::Sick => (false, "it stayed sick".to_owned()),
                    Outcome::Broken(why) => (false, why),
                };
                let holds = cured == matches!(self.expected, Expected::Cured(_));
                if holds { Ok(said) } else { Err(Error::failure(said)) }
            }
        }
    }
}

/// The result of `task` for each claim and its index, worked out on a few threads.
fn in_parallel<T: Send>(claims: &[Claim], task: impl Fn(usize, &Claim) -> T + Sync) -> Vec<T> {
    let mut results: Vec<Option<T>> = claims.iter().map(|_| None).collect();
    let queue = Mutex::new(claims.iter().zip(&mut results).enumerate());
    let next = || queue.lock().unwrap().next();
    thread::scope(|threads| {
        for _ in 0..AT_ONCE {
            threads.spawn(|| {
                while let Some((index, (claim, result))) = next() {
                    *result = Some(task(index, claim));
                }
            });
        }
    });
    results.into_iter().flatten().collect()
}
