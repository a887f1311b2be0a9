//! The projects and labs as `list` and `watch` show them.

use strandline::json::quoted;

use super::labs::{self, LABS};
use super::projects::{self, PROJECTS};
use crate::cli::terminal::{Colour, Output};
use crate::course::checkout::Checkout;
use crate::course::progress::Progress;
use crate::course::report::array;

struct Entry {
    kind: &'static str,
    name: String,
    title: &'static str,
    after: u32,
    page: String,
    done: bool,
    /// What to put after `cargo run --` to begin it, or to go on with it.
    command: String,
}

impl Entry {
    fn status(&self) -> &'static str {
        if self.done { "done" } else { "todo" }
    }
}

fn entries(checkout: &Checkout, progress: &Progress) -> Vec<Entry> {
    let projects = PROJECTS.iter().map(|project| Entry {
        kind: "project",
        name: project.name.to_owned(),
        title: project.title,
        after: project.after,
        page: project.page(),
        done: progress.noted(project.name, "passed") == Some("yes"),
        command: match projects::folder(progress, project) {
            Some(_) => format!("watch {}", project.name),
            None => format!("new {0} ../my-{0}", project.name),
        },
    });
    let labs = LABS.iter().map(|lab| Entry {
        kind: "lab",
        name: lab.name(),
        title: lab.title,
        after: lab.after,
        page: lab.page(),
        done: lab.is_done(checkout, progress),
        command: format!("lab {}", lab.number),
    });
    projects.chain(labs).collect()
}

pub fn table(checkout: &Checkout, progress: &Progress) -> String {
    let mut text = String::new();
    for entry in entries(checkout, progress) {
        let colour = if entry.done { Colour::Green } else { Colour::Dim };
        let mark = Output::Stdout.paint(colour, format!("{:<8}", entry.status()));
        let Entry { name, title, after, .. } = entry;
        text += &format!("\n    {mark}  {name:<16} {title} (after chapter {after})");
    }
    format!("Projects and labs; `cargo run -- watch NAME` works on one:{text}")
}

pub fn json(checkout: &Checkout, progress: &Progress) -> String {
    let object = |entry: &Entry| {
        let Entry { kind, name, after, page, .. } = entry;
        let (title, status) = (quoted(entry.title), entry.status());
        format!(
            r#"{{"kind": "{kind}", "name": "{name}", "title": {title}, "after": {after}, "page": "{page}", "status": "{status}"}}"#
        )
    };
    array(&entries(checkout, progress).iter().map(object).collect::<Vec<_>>())
}

/// A paragraph for each project or lab that follows `chapter` and is still to do.
pub fn opened_by(checkout: &Checkout, chapter: u32) -> String {
    let all = Progress::load(checkout).map(|progress| entries(checkout, &progress));
    let open = all.into_iter().flatten().filter(|it| it.after == chapter && !it.done);
    let invite = |Entry { name, title, page, command, .. }| {
        format!(
            "\n\nYou are ready for {name}: {title}\n  read  {page}\n  then  cargo run -- {command}"
        )
    };
    open.map(invite).collect()
}

/// What to tell someone who has given a project's or a lab's name where a chapter belongs.
pub fn advice(name: &str) -> Option<String> {
    let project = projects::find(name).ok().map(|project| {
        let (name, reference) = (project.name, project.reference());
        format!("It is a project: `cargo run -- grade {name}` tests it, and {reference} solves it.")
    });
    project.or_else(|| {
        let lab = labs::named(name)?;
        let (number, page) = (lab.number, lab.page());
        Some(format!("It is a lab: `cargo run -- lab {number}` runs it, and {page} has hints."))
    })
}
