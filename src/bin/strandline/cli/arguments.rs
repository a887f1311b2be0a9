//! Command lines: a command declares its flags once, and both its parser and its help follow.
//!
//! Invariant: no word is ignored. Each is a declared flag, its value or an operand, or an error.

use super::terminal::{Colour, Output};
use super::values::Parsed;
use super::{Error, Result};

/// Ends the operands of a command that runs another program.
const TRAILING: &str = "[-- COMMAND...]";

/// One of the program's commands.
#[derive(Clone, Copy, Debug)]
pub struct Command {
    /// The word that picks it.
    pub name: &'static str,
    /// The words that it takes besides flags, as the help shows them: `"ADDR"`, `"[N]"` or `""`.
    /// Those in square brackets may be left out, and `[N...]` is any number.
    /// If it ends in `[-- COMMAND...]`, the words after
    /// `--` are another program's.
    pub operands: &'static str,
    /// One line, for the list of commands.
    pub summary: &'static str,
    /// What its own help says after the summary. May be empty.
    pub details: &'static str,
    /// Its flags. `--help` and `--version` are supplied.
    pub flags: &'static [Flag],
    /// Does the work.
    pub run: fn(&Arguments) -> Result,
}

/// A flag of a [`Command`].
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    name: &'static str,
    /// What the help calls its value. Empty for a switch.
    placeholder: &'static str,
    help: &'static str,
}

impl Flag {
    /// A flag that is there or not, such as `--json`.
    pub const fn switch(name: &'static str, help: &'static str) -> Self {
        Self { name, placeholder: "", help }
    }

    /// A flag with a value, such as `--threads N`.
    pub const fn value(name: &'static str, placeholder: &'static str, help: &'static str) -> Self {
        Self { name, placeholder, help }
    }
}

/// A command line that fits its [`Command`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Arguments {
    operands: Vec<String>,
    flags: Vec<(&'static str, String)>,
    command: Vec<String>,
}

impl Arguments {
    /// The operand at `index`, counting from 0. One without square brackets is always there.
    pub fn operand(&self, index: usize) -> Option<&str> {
        self.operands.get(index).map(String::as_str)
    }

    /// The words after `--`.
    pub fn command(&self) -> &[String] {
        &self.command
    }

    /// All the words that are no flags.
    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// Whether `flag` was given.
    pub fn has(&self, flag: &str) -> bool {
        self.text(flag).is_some()
    }

    /// The value of `flag` as it was typed.
    pub fn text(&self, flag: &str) -> Option<&str> {
        self.flags.iter().find(|(name, _)| *name == flag).map(|(_, value)| value.as_str())
    }

    /// The value of `flag`, read by one of the functions in [`values`](super::values).
    pub fn value<T>(&self, flag: &str, read: impl FnOnce(&str) -> Parsed<T>) -> Result<Option<T>> {
        self.text(flag).map(|text| read_named(flag, text, read)).transpose()
    }

    /// The required operand at `index`, read as [`value`](Self::value) reads a flag.
    pub fn operand_value<T>(
        &self,
        index: usize,
        name: &str,
        read: impl FnOnce(&str) -> Parsed<T>,
    ) -> Result<T> {
        read_named(name, self.operand(index).unwrap_or_default(), read)
    }
}

fn read_named<T>(name: &str, text: &str, read: impl FnOnce(&str) -> Parsed<T>) -> Result<T> {
    read(text).map_err(|why| Error::usage(format!("{name} cannot be {text:?}: {why}")))
}

impl Command {
    /// Runs the command on the words that follow its name.
    pub fn execute(&self, words: &[String]) -> Result {
        let (own, _) = self.split(words);
        let asks = |flag: &str| own.iter().any(|word| word.eq_ignore_ascii_case(flag));
        if asks("--help") || asks("-h") {
            Output::Stdout.result(self.help())
        } else if asks("--version") {
            print_version()
        } else {
            (self.run)(&self.parse(words)?)
        }
    }

    /// Sorts `words` into flags and operands, which may come in any order.
    pub fn parse(&self, words: &[String]) -> Result<Arguments> {
        let (words, command) = self.split(words);
        let mut arguments = Arguments { command: command.to_vec(), ..Arguments::default() };
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            if !word.starts_with('-') {
                arguments.operands.push(word.clone());
                continue;
            }
            let (name, attached) = word.split_once('=').unzip();
            let Flag { name, placeholder, .. } = self.flag(name.unwrap_or(word))?;
            let value = match (placeholder, attached) {
                ("", None) => "",
                ("", Some(_)) => return Err(self.misuse(format!("{name} takes no value"))),
                (_, Some(value)) => value,
                (_, None) => words.next_if(|next| !next.starts_with("--")).map_or("", |next| next),
            };
            if value.is_empty() && !placeholder.is_empty() {
                return Err(self.misuse(format!("{name} needs a value: {name} {placeholder}")));
            }
            if arguments.has(name) {
                return Err(self.misuse(format!("{name} is given twice")));
            }
            arguments.flags.push((name, value.to_owned()));
        }
        self.check_operands(&arguments.operands)?;
        Ok(arguments)
    }

    /// This command's own words, and those of the program that it is to run.
    fn split<'a>(&self, words: &'a [String]) -> (&'a [String], &'a [String]) {
        match words.iter().position(|word| word == "--") {
            Some(at) if self.operands.ends_with(TRAILING) => (&words[..at], &words[at + 1..]),
            _ => (words, &[]),
        }
    }

    fn flag(&self, name: &str) -> Result<Flag> {
        let found = self.flags.iter().find(|flag| flag.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let message = format!("`{}` has no flag {name:?}", self.name);
            match closest(name, self.flags.iter().map(|flag| flag.name)) {
                Some(close) => Error::usage(message).advise(format!("Did you mean {close}?")),
                None => self.misuse(message),
            }
        })
    }

    fn check_operands(&self, given: &[String]) -> Result {
        let expected: Vec<&str> =
            self.operands.trim_end_matches(TRAILING).split_whitespace().collect();
        let is_open = self.operands.ends_with("N...]");
        match (given.get(expected.len()).filter(|_| !is_open), expected.get(given.len())) {
            // It may be a URL with a password in it.
            (Some(extra), _) if extra.contains('@') => {
                Err(self.misuse("there is one word too many; is there a space in a list?".into()))
            }
            (Some(extra), _) => Err(self.misuse(format!("{extra:?} is one word too many"))),
            (_, Some(missing)) if !missing.starts_with('[') => {
                Err(self.misuse(format!("`{}` needs {missing}", self.name)))
            }
            _ => Ok(()),
        }
    }

    fn misuse(&self, message: String) -> Error {
        Error::usage(message).advise(format!("Usage: {}; --help says more.", self.usage()))
    }

    fn usage(&self) -> String {
        let flags = if self.flags.is_empty() { "" } else { "[FLAGS]" };
        let own = self.operands.trim_end_matches(TRAILING);
        let parts = ["strandline", self.name, own.trim_end(), flags, &self.operands[own.len()..]];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// What `--help` prints.
    pub fn help(&self) -> String {
        let mut text = format!("{}.\n\nUsage: {}", self.summary, self.usage());
        if !self.details.is_empty() {
            text += &format!("\n\n{}", self.details);
        }
        if !self.flags.is_empty() {
            text += &format!("\n\n{}", Colour::Bold.paint("Flags"));
        }
        let label = |flag: &Flag| format!("{} {}", flag.name, flag.placeholder);
        let width = self.flags.iter().map(|flag| label(flag).len()).max().unwrap_or(0);
        for flag in self.flags {
            text += &format!("\n  {:width$}  {}", label(flag), flag.help);
        }
        text
    }
}

/// The name that `typed` is most likely a slip for, if any is near.
pub fn closest<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.trim_start_matches('-').to_lowercase();
    let distance = |name: &str| {
        let name = name.trim_start_matches('-');
        if typed.len() > 2 && name.starts_with(&typed) { 1 } else { edit_distance(&typed, name) }
    };
    names.filter(|name| distance(name) <= 2).min_by_key(|name| distance(name))
}

/// How many characters must be added, dropped or changed to turn `from` into `to`.
fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (0..=to.chars().count()).collect();
    for old in from.chars() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, new) in to.chars().enumerate() {
            let changed = diagonal + usize::from(old != new);
            diagonal = row[at + 1];
            row[at + 1] = changed.min(diagonal + 1).min(row[at] + 1);
        }
    }
    row[row.len() - 1]
}

pub fn print_version() -> Result {
    Output::Stdout.result(concat!("strandline ", env!("CARGO_PKG_VERSION")))
}
