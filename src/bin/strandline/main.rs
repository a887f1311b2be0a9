//! The `strandline` command. It is no part of the library, and is the engine's first user.
//!
//! Each command is a [`Command`] constant beside its code, and is listed once, in `SECTIONS`.
//! Of the modules below, each uses only those before it.

// A learner's file need not use every helper that the engine's own does.
#![cfg_attr(feature = "mine", allow(dead_code, unused_imports))]

mod cli;

mod servers;

mod load;

mod course;

#[cfg(test)]
#[path = "../../contract.rs"]
mod contract;
#[cfg(test)]
#[path = "../../store/scratch.rs"]
mod scratch;

use std::env;
use std::process::ExitCode;

use cli::terminal::{Colour, Output};
use cli::{Command, Error, Result, arguments, exit_code};
use load::{bots, connect, simulate, stress};
use servers::{play, serve};

/// Every command, under its heading in `strandline --help`.
const SECTIONS: &[(&str, &[Command])] = &[
    (
        "Run the engine",
        &[
            play::PLAY,
            stress::STRESS,
            serve::SERVE,
            connect::CONNECT,
            bots::BOTS,
            simulate::SIMULATE,
        ],
    ),
    ("Take the course", course::COMMANDS),
];

/// Runs the command that this process's arguments name.
fn main() -> ExitCode {
    if stress::is_child() {
        return exit_code(stress::run_child());
    }
    let words = env::args_os().skip(1).map(|word| {
        word.into_string().map_err(|word| Error::usage(format!("{word:?} is not valid Unicode")))
    });
    exit_code(words.collect::<Result<Vec<_>>>().and_then(|words| run(&words)))
}

/// Runs one command line, given without the program's name.
fn run(words: &[String]) -> Result {
    let Some((name, rest)) = words.split_first() else {
        return Output::Stdout.result(course::standing()?.unwrap_or_else(overview));
    };
    match (name.to_lowercase().as_str(), rest) {
        ("--version" | "-v" | "version", _) => arguments::print_version(),
        ("--help" | "-h" | "help", []) => Output::Stdout.result(overview()),
        ("--help" | "-h" | "help", [name, ..]) => Output::Stdout.result(find(name)?.help()),
        _ => find(name)?.execute(rest),
    }
}

fn commands() -> impl Iterator<Item = &'static Command> {
    SECTIONS.iter().flat_map(|(_, commands)| *commands)
}

fn find(name: &str) -> Result<&'static Command> {
    commands().find(|command| command.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let advice = match arguments::closest(name, commands().map(|command| command.name)) {
            Some(close) => format!("Did you mean `{close}`?"),
            None => "`strandline --help` lists the commands.".to_owned(),
        };
        Error::usage(format!("there is no command {name:?}")).advise(advice)
    })
}

fn overview() -> String {
    let mut text = format!("{}.\n\n", env!("CARGO_PKG_DESCRIPTION"));
    text += "Usage: strandline COMMAND [FLAGS]    (in the checkout: cargo run -- COMMAND)\n";
    for (heading, commands) in SECTIONS {
        text += &format!("\n{}\n", Colour::Bold.paint(heading));
        for command in *commands {
            text += &format!("  {:<12}{}\n", command.name, command.summary);
        }
    }
    text + "\n`strandline COMMAND --help` describes one; `strandline --version` prints the version."
}
