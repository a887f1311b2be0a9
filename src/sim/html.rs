//! Draws a failed run as a sequence diagram, on one page with no script (chapter 20).
//!
//! The diagram is a grid. Each host has a column, whose left edge is its lifeline, and each step has
//! a row. An arrow is a cell that reaches from one lifeline to another.
//!
//! Invariant: every text from the run goes through [`escape`].

use super::entry::{Entry, EntryKind, seconds};
use super::run::Run;

pub(super) const REPLAY_VARIABLE: &str = "STRANDLINE_SIM_REPLAY";

const STYLE: &str = include_str!("page.css");

pub(super) fn page(run: &Run, message: &str, origin: &str, line: &str) -> String {
    let (message, hosts) = (escape(message), run.hosts.len());
    let names: String = run.hosts.iter().map(|name| format!("<b>{}</b>", escape(name))).collect();
    let waits = run.waits.iter().map(|wait| row(&Entry { time: run.time, ..wait.clone() }, hosts));
    let rows: String = run.log.iter().map(|entry| row(entry, hosts)).chain(waits).collect();
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>A failed simulation</title>
<style>{STYLE}</style>
<h1>A failed simulation</h1>
<pre>{message}</pre>
<p>It was {origin}. To replay it, set <code>{REPLAY_VARIABLE}={line}</code></p>
<main style="--hosts: {hosts}">
<header><time>time</time>{names}<cite>where</cite></header>
{rows}</main>
<pre>{message}</pre>
</html>
"#
    )
}

fn row(entry: &Entry, hosts: usize) -> String {
    let from = entry.host;
    let (class, first, last) = match entry.kind {
        EntryKind::To(to) if to > from => ("arrow right", from, to),
        EntryKind::To(to) if to < from => ("arrow left", to, from),
        EntryKind::Fault(_) | EntryKind::Preemption => ("fault", from, hosts),
        EntryKind::Note => ("note", from, hosts),
        EntryKind::Local | EntryKind::To(_) => ("local", from, hosts),
    };
    // Grid lines count from 1, and the first column holds the time.
    let columns = format!("grid-column: {} / {}", first + 2, last + 2);
    let time = seconds(entry.time);
    let text = escape(&entry.sentence(true));
    let place = escape(&entry.file_and_line());
    format!(
        "<div><time>{time}</time><p class=\"{class}\" style=\"{columns}\"><span>{text}</span></p>\
         <cite>{place}</cite></div>\n"
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
