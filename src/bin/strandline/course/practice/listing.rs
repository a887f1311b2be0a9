//! The projects and labs as `list` and `watch` show them.

use strandline::json::quoted;

use super::labs::{self, LABS};
use super::projects::{self, PROJECTS};
use crate::course::checkout::Checkout;
use crate::course::progress::{Progress, Status};
use crate::course::report::array;

struct Entry {
    kind: &'static str,
    name: String,
    title: &'static str,
    after: u32,
    page: String,
    status: Status,
    /// What to put after `cargo run --` to begin it, or to go on with it.
    command: String,
}

fn entries(checkout: &Checkout, progress: &Progress) -> Vec<Entry> {
    let status = |is_done| if is_done { Status::Done } else { Status::Todo };
    let projects = PROJECTS.iter().map(|project| Entry {
        kind: "project",
        name: project.name.to_owned(),
        title: project.title,
        after: project.after,
        page: project.page(),
        status: status(progress.noted(project.name, "passed") == Some("yes")),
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
        status: status(lab.is_done(checkout, progress)),
        command: format!("lab {}", lab.number),
    });
    projects.chain(labs).collect()
}

pub fn table(checkout: &Checkout, progress: &Progress) -> String {
    let mut text = String::new();
    for Entry { name, title, after, status, .. } in entries(checkout, progress) {
        let mark = status.mark();
        text += &format!("\n    {mark}  {name:<16} {title} (after chapter {after})");
    }
    format!("Projects and labs; `cargo run -- watch NAME` works on one:{text}")
}

pub fn json(checkout: &Checkout, progress: &Progress) -> String {
    let object = |Entry { kind, name, title, after, page, status, .. }| {
        let (title, status) = (quoted(title), status.word());
        format!(
            r#"{{"kind": "{kind}", "name": "{name}", "title": {title}, "after": {after}, "page": "{page}", "status": "{status}"}}"#
        )
    };
    array(entries(checkout, progress).into_iter().map(object))
}

/// A paragraph for each project or lab that follows `chapter` and is still to do.
pub fn opened_by(checkout: &Checkout, chapter: u32) -> String {
    let all = Progress::load(checkout).map(|progress| entries(checkout, &progress));
    let open =
        all.into_iter().flatten().filter(|it| it.after == chapter && it.status == Status::Todo);
    let invite = |Entry { name, title, page, command, .. }| {
        format!(
            "\n\nYou are ready for {name}: {title}\n  read  {page}\n  then  cargo run -- {command}"
        )
    };
    open.map(invite).collect()
}

/// What to tell someone who has given a project's or a lab's name where a chapter belongs.
pub fn advice(name: &str) -> Option<String> {
    if let Ok(project) = projects::find(name) {
        let (name, reference) = (project.name, project.reference());
        let how = format!("`cargo run -- grade {name}` tests it, and {reference} solves it");
        return Some(format!("It is a project: {how}."));
    }
    let lab = labs::named(name)?;
    let (number, page) = (lab.number, lab.page());
    Some(format!("It is a lab: `cargo run -- lab {number}` runs it, and {page} has hints."))
}
