use super::{Arguments, Command, Flag, Result, values};
use crate::contract::generate;

const LOAD: Command = Command {
    name: "load",
    operands: "ADDR [MODE]",
    summary: "Load a server",
    details: "",
    flags: &[
        Flag::value("--threads", "N", "How many threads"),
        Flag::value("--log", "FILE", "Where to log"),
        Flag::switch("--json", "Print JSON"),
    ],
    run: |_| Ok(()),
};

fn parse(line: &str) -> Result<Arguments> {
    LOAD.parse(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
}

#[test]
fn order_spelling_and_letter_case_of_flags_make_no_difference() {
    generate(300, |case| {
        let mut parts = vec![
            case.pick(&["--threads 4", "--threads=4", "--THREADS 4"]),
            case.pick(&["--log A=b.log", "--log=A=b.log"]),
            case.pick(&["--json", "--Json"]),
            "9000",
        ];
        let shuffled: Vec<_> = (1..=4).rev().map(|left| parts.remove(case.below(left))).collect();
        let arguments = parse(&shuffled.join(" ")).unwrap();
        assert_eq!(arguments.value("--threads", values::count), Ok(Some(4)));
        assert_eq!(arguments.text("--log"), Some("A=b.log"));
        assert!(arguments.has("--json"));
        assert_eq!((arguments.operand(0), arguments.operand(1)), (Some("9000"), None));
    });
}

#[test]
fn any_line_is_either_wrong_use_or_has_every_word_accounted_for() {
    let words = ["--threads", "--log", "--json", "--json=", "--", "-", "=", "é", "a", "--é=é"];
    generate(3000, |case| {
        let line: Vec<&str> = (0..case.below(6)).map(|_| case.pick(&words)).collect();
        match parse(&line.join(" ")) {
            Err(error) => assert_eq!(error.status(), 2),
            Ok(found) => {
                let operands = (0..9).filter_map(|index| found.operand(index)).count();
                let values = ["--threads", "--log"].iter().filter(|flag| found.has(flag)).count();
                assert_eq!(operands + 2 * values + usize::from(found.has("--json")), line.len());
            }
        }
    });
}

#[test]
fn wrong_use_names_its_cause() {
    for (line, cause) in [
        ("", "needs ADDR"),
        ("a b c", "\"c\" is one word too many"),
        ("a --threads", "--threads needs a value"),
        ("a --log --json", "--log needs a value"),
        ("a --json=yes", "--json takes no value"),
        ("a --log x --log y", "--log is given twice"),
        ("a --thraeds 2", "Did you mean --threads?"),
        ("a -json", "Did you mean --json?"),
        ("a --\x1b[2J", "no flag \"--\\u{1b}[2J\""),
    ] {
        let message = parse(line).unwrap_err().to_string();
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn a_bad_value_is_quoted_beside_its_flag() {
    let error = parse("a --threads -3").unwrap().value("--threads", values::count).unwrap_err();
    assert!(error.to_string().starts_with("--threads cannot be \"-3\": expected a count"));
}

#[test]
fn help_shows_the_usage_and_every_flag() {
    let help = LOAD.help();
    for part in ["strandline load ADDR [MODE] [FLAGS]", "--threads N", "--log FILE", "Print JSON"] {
        assert!(help.contains(part), "{help}");
    }
}
