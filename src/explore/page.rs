//! Shows a failing schedule as a page that needs no other file, and no script.
//!
//! Invariant: every text goes through [`escape`], so it stays text.

use std::fs;

use super::table::{Row, Table};
use crate::vec_map::VecMap;

/// Each row has a radio button, so the arrow keys move the present. What is still to come is faint.
const STYLE: &str = ":root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
    body { margin: 2rem } table { border-collapse: collapse } th { text-align: left }
    pre { white-space: pre-wrap } thead { position: sticky; top: 0; background: Canvas }
    td, th { padding: 0.15rem 0.8rem; border-left: 1px solid #8886; white-space: nowrap }
    tr:has(:checked) { background: #fb04 } tr:has(:checked) ~ tr { opacity: 0.3 }";

/// The lines of code are read from the current folder, where they can be.
pub(super) fn page(test: &str, message: &str, table: &Table, ending: &[String]) -> String {
    let (mut sources, mut rows) = (VecMap::new(), String::new());
    for (index, Row { thread, text, place, source }) in table.rows.iter().enumerate() {
        let code = source.and_then(|at| {
            let file = sources.or_insert_with(at.file(), || fs::read_to_string(at.file()));
            Some(escape(file.as_ref().ok()?.lines().nth(at.line() as usize - 1)?.trim()))
        });
        let first = if index == 0 { " checked autofocus" } else { "" };
        rows +=
            &format!("<tr><td><label><input type=radio name=step{first}> {}</label>", index + 1);
        for column in 0..table.threads.len() {
            rows += &format!("<td>{}", escape(if column == *thread { text } else { "" }));
        }
        rows += &format!("<td>{}<td><code>{}</code>\n", escape(place), code.unwrap_or_default());
    }
    let names: String = table.threads.iter().map(|name| format!("<th>{}", escape(name))).collect();
    let [test, message, ending] = [test, message, &ending.join("\n")].map(escape);
    format!(
        "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<title>A failing schedule</title>\n\
         <style>{STYLE}</style>\n<h1>A failing schedule</h1>\n<pre>{test}\n\n{message}</pre>\n\
         <p>Step through it with the arrow keys, and look for the moment at which one thread acts on \
         something that another has changed. L is a lock, C a condition variable and A an atomic.\n\
         <table>\n<thead><tr><th>Step{names}<th>Where<th>Code\n<tbody>\n{rows}</table>\n\
         <pre>{ending}</pre>\n</html>\n"
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
