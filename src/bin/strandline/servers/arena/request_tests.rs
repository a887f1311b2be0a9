//! Lines as people and their tools send them, and lines that nobody should.

use strandline::explore::Dice;

use super::request::{COMMANDS, Request};
use crate::servers::scores::name::Name;

fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

fn parse(line: &str) -> Result<Option<Request>, String> {
    Request::parse(line.as_bytes())
}

/// Seeded numbers below a bound.
fn dice(seed: u64) -> impl FnMut(usize) -> usize {
    let mut dice = Dice::new(seed, 0);
    move |bound| dice.below(bound)
}

#[test]
fn case_spaces_and_a_bom_never_change_what_a_line_means() {
    let clean = [
        (&["name", "Ada"][..], Request::Name(name("ada"))),
        (&["join", "яма"], Request::Join(name("ЯМА"))),
        (&["say", "1  2"], Request::Say("1  2".into())),
        (&["tell", "bob", "3  4"], Request::Tell(name("bob"), "3  4".into())),
        (&["hit", "Zoë", "1000"], Request::Hit(name("zoë"), 1000)),
        (&["who"], Request::Who),
        (&["ping"], Request::Ping),
        (&["help"], Request::Help),
        (&["quit"], Request::Quit),
    ];
    assert_eq!(clean.len(), COMMANDS.len());
    let mut below = dice(18);
    for (words, request) in clean.iter().cycle().take(900) {
        let mut line = String::from(["", "\u{feff}", " \u{feff} ", "\t"][below(4)]);
        for word in *words {
            line += &[word.to_string(), word.to_uppercase(), word.to_lowercase()][below(3)];
            line += [" ", "   ", "\t", "\u{a0}", "\u{3000}"][below(5)];
        }
        line += ["", "\r"][below(2)];
        assert_eq!(parse(&line), Ok(Some(request.clone())), "{line:?}");
    }
    for blank in ["", "  ", "\r", "\u{feff}", "\u{feff} \t"] {
        assert_eq!(parse(blank), Ok(None), "{blank:?}");
    }
}

#[test]
fn no_line_causes_a_panic_or_gets_a_control_character_through() {
    let starts = ["", "say ", "tell a ", "name ", "join ", "hit a ", "hit "];
    let pieces =
        ["a", "7", " ", "\x1b[2J", "\r", "\0", "\u{85}", "\u{9b}", "\u{202e}", "é", "\u{301}"];
    let (mut below, mut accepted) = (dice(5), 0);
    for _ in 0..3000 {
        let mut line = starts[below(starts.len())].as_bytes().to_vec();
        for _ in 0..below(6) {
            match below(pieces.len() + 1) {
                0 => line.push(below(256) as u8),
                piece => line.extend(pieces[piece - 1].as_bytes()),
            }
        }
        let parsed = Request::parse(&line);
        accepted += usize::from(matches!(parsed, Ok(Some(_))));
        let shown = match parsed {
            Ok(Some(Request::Say(text) | Request::Tell(_, text))) | Err(text) => text,
            Ok(Some(Request::Name(n) | Request::Join(n) | Request::Hit(n, _))) => n.to_string(),
            Ok(_) => continue,
        };
        let raw = shown.contains(|c: char| c.is_control() || c == '\u{202e}');
        assert!(!raw && !shown.is_empty(), "{line:?} gave {shown:?}");
    }
    assert!(accepted > 300, "only {accepted} lines got as far as being checked");
}

#[test]
fn text_stays_text() {
    let said = parse("say 100% {ok} \\n\t\x1b[31m\rdied ada");
    assert_eq!(said, Ok(Some(Request::Say(r"100% {ok} \n \u{1b}[31m\rdied ada".into()))));
}

#[test]
fn a_wrong_line_is_told_what_is_wrong_with_it() {
    for (line, reason) in [
        ("dance", "unknown command"),
        ("say", "usage: say TEXT"),
        ("tell bob", "usage: tell NAME TEXT"),
        ("name two words", "usage: name NAME"),
        ("quit now", "usage: quit"),
        ("hit bob", "usage: hit NAME DAMAGE"),
        ("join a/b", "1 to 24 letters"),
    ] {
        assert!(parse(line).unwrap_err().contains(reason), "{line}");
    }
    for damage in ["0", "1001", "-5", "1.5", "ten", "5 5", "99999999999999999999"] {
        assert!(parse(&format!("hit bob {damage}")).unwrap_err().contains("1 to 1000"), "{damage}");
    }
    assert_eq!(Request::parse(b"say caf\xe9"), Err("the line is not UTF-8".into()));
}
