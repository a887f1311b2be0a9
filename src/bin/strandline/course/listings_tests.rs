use super::listings::{Sources, fill};
use crate::cli::{Error, Result};

const SOURCE: &str = "\
impl A {
    // ANCHOR: push
    fn push() {
        // ANCHOR: inner
        go();

        stop();
        // ANCHOR_END: inner
    }
    // ANCHOR_END: push
}
";

fn filled(page: &str) -> Result<String> {
    let source = |path: &str| match path {
        "a.rs" => Ok(SOURCE.to_owned()),
        "a.md" => Ok("```sh\nls\n```\n".to_owned()),
        _ => Err(Error::failure(format!("no {path}"))),
    };
    let (level, output) = (
        |name: &str| Ok(format!("| {name} |\n")),
        |words: &str| Ok(format!("{words}\n a\nb\nc\nd\n")),
    );
    fill(page, &Sources { file: &source, level: &level, output: Some(&output) })
}

#[test]
fn whatever_follows_a_marker_is_replaced_and_then_stays() {
    let cases = [
        (
            "<!-- listing: a.rs:inner -->\n",
            "```rust\nold\n```\n",
            "```rust\ngo();\n\nstop();\n```\n",
        ),
        (
            "<!-- listing: a.rs:inner a.rs:push -->\n",
            "```rust\n```\n",
            "```rust\ngo();\n\nstop();\n\nfn push() {\n    go();\n\n    stop();\n}\n```\n",
        ),
        ("<!-- output: -- list -->\n", "```text\n```\n", "```text\n-- list\n a\nb\nc\nd\n```\n"),
        ("<!-- output: -- list | a .. b | d -->\n", "```\n```\n", "```\n a\nb\n...\nd\n```\n"),
        ("<!-- listing: a.md -->\n", "```text\n```\n", "````text\n```sh\nls\n```\n````\n"),
        (
            "<!-- level: race -->\n",
            "old\n<!-- end of level -->\n",
            "\n| race |\n\n<!-- end of level -->\n",
        ),
    ];
    for (marker, old, new) in cases {
        let [old, new] = [old, new].map(|body| format!("Before.\n{marker}{body}After.\n"));
        assert_eq!(filled(&old).as_ref(), Ok(&new));
        assert_eq!(filled(&new), Ok(new));
    }
}

#[test]
fn a_marker_in_a_code_block_is_only_an_example() {
    let page = "````markdown\n<!-- listing: gone.rs -->\n```rust\n```\n````\n";
    assert_eq!(filled(page).unwrap(), page);
}

#[test]
fn a_marker_that_cannot_be_filled_is_named_and_takes_no_text_with_it() {
    for (page, cause) in [
        ("<!-- listing: a.rs:pus -->\n```\n```\n", "a.rs must have one `ANCHOR: pus`"),
        ("<!-- output: -- list | b .. a -->\n```\n```\n", "the output has no lines `b .. a`"),
        ("<!-- listing: b.rs -->\n```\n```\n", "no b.rs"),
        ("<!-- listing: a.rs -->\nProse.\n", "a code block must follow <!-- listing: a.rs"),
        ("<!-- listing: a.rs -->\n```\nProse.\n", "a whole block must follow"),
        ("<!-- level: race -->\nProse.\n", "<!-- end of level --> must follow"),
    ] {
        assert!(filled(page).unwrap_err().to_string().contains(cause), "{page}");
    }
}
