//! An exercise's contract, sentence by sentence, and the tests that quote those sentences.
//!
//! Invariant: the contract is the doc comments of the functions that are cut out, and `verify` fails
//! unless the chapter's tests quote each sentence of it. What no test can check is a plain comment.

use super::chapter::{Chapter, Step};
use super::checkout::{Checkout, read_text};
use super::file::{COMMAND, File, Filter};
use super::outline::{self, Item};
use crate::cli::Result;

/// The functions that `step` cuts out of `file`, whose text is `source`.
pub fn cut_items(step: &Step, file: &File, source: &str) -> Vec<Item> {
    let names: Vec<&str> = step.cut.iter().filter_map(|place| file.narrow(place)).collect();
    let is_cut = |item: &Item| item.keyword == "fn" && names.iter().any(|name| item.is_named(name));
    outline::items(source).into_iter().filter(is_cut).collect()
}

/// The sentences of the contract that none of the chapter's tests quotes.
pub fn unquoted(checkout: &Checkout, chapter: &Chapter) -> Result<Vec<String>> {
    let sources = chapter.filters().into_iter().filter_map(|tests| test_source(checkout, &tests));
    let quoted = words(&sources.collect::<String>());
    let mut contract = Vec::new();
    for text in checkout.references(chapter)? {
        let items = chapter.steps.iter().flat_map(|step| cut_items(step, &text.file, &text.text));
        contract.extend(items.flat_map(|item| sentences(&doc_comment(&text.text, &item))));
    }
    contract.retain(|sentence| !quoted.contains(&words(sentence)));
    contract.dedup();
    Ok(contract)
}

/// The sentences in the doc comment of the test called `name`, which are those that it stands for.
pub fn of_test(checkout: &Checkout, tests: &[Filter], name: &str) -> Vec<String> {
    let find = || {
        let filter = tests.iter().find(|filter| name.starts_with(&filter.prefix))?;
        let source = test_source(checkout, &Filter { prefix: name.to_owned(), ..filter.clone() })?;
        let mut path = name.rsplit("::");
        let (function, module) = (path.next()?, path.next().unwrap_or_default());
        let items = outline::items(&source);
        let named = |name: &str| items.iter().find(|it| it.keyword == "fn" && it.is_named(name));
        let test = named(&format!("{module}::{function}")).or_else(|| named(function))?;
        Some(sentences(&doc_comment(&source, test)))
    };
    find().unwrap_or_default()
}

/// The text of the file that holds these tests, followed by that of its parent if that is split.
fn test_source(checkout: &Checkout, Filter { target, prefix }: &Filter) -> Option<String> {
    let mut path = checkout.root.join(match target.as_deref() {
        None => "src".to_owned(),
        Some(COMMAND) => format!("src/bin/{COMMAND}"),
        Some(target) => {
            let manifest = checkout.read("Cargo.toml").ok()?;
            let (_, rest) = manifest.split_once(&format!("name = \"{target}\"\npath = \""))?;
            return checkout.read(rest.split('"').next()?).ok();
        }
    });
    let files = prefix.split("::").filter_map(|module| {
        path.push(module);
        read_text(&path.with_extension("rs")).ok()
    });
    files.reduce(|parent, child| child + &parent)
}

/// The paragraphs above `item`, without headings and examples.
fn doc_comment(source: &str, item: &Item) -> String {
    let lines = source[item.whole.clone()].lines().map(str::trim);
    let above = lines.take_while(|line| line.starts_with("//") || line.starts_with("#["));
    let text: Vec<&str> =
        above.filter_map(|line| line.strip_prefix("///")).map(str::trim).collect();
    let prose = text.split(|line| line.starts_with("```")).step_by(2).flatten();
    prose.filter(|line| !line.starts_with('#')).copied().collect::<Vec<_>>().join(" ")
}

fn sentences(prose: &str) -> Vec<String> {
    let mut plain = String::new();
    for part in prose.split("](") {
        let rest = if plain.is_empty() { part } else { part.split_once(')').unwrap_or_default().1 };
        plain += rest;
    }
    let plain = plain.replace("[`", "`").replace("`]", "`");
    let plain = plain.split_whitespace().collect::<Vec<_>>().join(" ");
    plain.split_inclusive(". ").map(|sentence| sentence.trim().to_owned()).collect()
}

/// `text` as its words alone, so that a quotation may be wrapped and marked up in any way.
fn words(text: &str) -> String {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!(" {} ", words.collect::<Vec<_>>().join(" "))
}
