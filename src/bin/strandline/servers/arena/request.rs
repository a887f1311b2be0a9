//! What a player's line asks for (chapter 18).
//!
//! Invariant: nothing that leaves this parser holds a control character, so the rest of the arena
//! can put it in a line or a log as it is.

use crate::servers::scores::name::Name;
use crate::servers::scores::table::FULL_HP;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Name(Name),
    Join(Name),
    Say(String),
    Tell(Name, String),
    Hit(Name, u32),
    Who,
    Ping,
    Help,
    Quit,
}

/// Each command's form, and what it does.
pub const COMMANDS: [(&str, &str); 9] = [
    ("name NAME", "enter the lobby under this name"),
    ("join ROOM", "go to another room"),
    ("say TEXT", "speak to the room"),
    ("tell NAME TEXT", "speak to one player, in any room"),
    ("hit NAME DAMAGE", "take 1 to 1000 hp from a player in the room"),
    ("who", "list the players in the room"),
    ("ping", "get a pong"),
    ("help", "show this list"),
    ("quit", "leave"),
];

impl Request {
    /// Reads a line, given without its ending. A blank one is `None`, and an error is the reason.
    pub fn parse(line: &[u8]) -> Result<Option<Self>, String> {
        let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8")?;
        // The codec drops the first BOM, but files that are joined together bring one each.
        let (command, rest) = split_word(line.trim().trim_start_matches('\u{feff}').trim_start());
        let (first, more) = split_word(rest);
        // Whether a player's name is new is for the store to say.
        let name = || Name::stored(first).ok_or(Name::RULE);
        let command = command.to_ascii_lowercase();
        Ok(Some(match (command.as_str(), !first.is_empty(), !more.is_empty()) {
            ("", ..) => return Ok(None),
            ("name", true, false) => Self::Name(name()?),
            ("join", true, false) => Self::Join(Name::new(first)?),
            ("say", true, _) => Self::Say(printable(rest)),
            ("tell", true, true) => Self::Tell(name()?, printable(more)),
            ("hit", true, true) => Self::Hit(name()?, damage(more)?),
            ("who", false, _) => Self::Who,
            ("ping", false, _) => Self::Ping,
            ("help", ..) => Self::Help,
            ("quit", false, _) => Self::Quit,
            _ => return Err(misuse(&command)),
        }))
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn damage(text: &str) -> Result<u32, String> {
    let damage = text.parse().ok().filter(|damage| (1..=FULL_HP).contains(damage));
    damage.ok_or_else(|| format!("damage is a whole number from 1 to {FULL_HP}"))
}

fn misuse(command: &str) -> String {
    match COMMANDS.iter().find(|(form, _)| split_word(form).0 == command) {
        Some((form, _)) => format!("usage: {form}"),
        None => "unknown command: help lists them".into(),
    }
}

/// Spells out whatever could move a reader's cursor, start a line or reverse the text after it.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => shown.push(' '),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_default()),
            _ if c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
