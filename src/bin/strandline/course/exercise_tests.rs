use super::chapter::Chapter;
use super::file::Text;
use super::{edit, exercise, notes, outline, report, unexplored};
use crate::cli::Result;
use crate::contract;

const SOURCE: &str = r##"//! A stack.

pub struct Stack<T>(Vec<T>);

/// Gives the answer away.
#[derive(Debug)]
struct Secret;

impl Drop for Secret {
    fn drop(&mut self) {}
}

impl<T: Fn() -> u8> Stack<T> {
    // ANCHOR: push
    /// Adds `item`, as `fn push() {` does.
    pub fn push<'a>(&'a mut self, item: T, _: [u8; 2])
    where
        T: Send,
    {
        let _ = ('}', '\'', "\"}", r#"}"}"#); /* } /* } */ } */
        // Last in.
        self.0.push(item);
    }
    // ANCHOR_END: push

    pub const fn len(&self) -> usize {
        self.0.len()
    }

    /// A helper.
    fn grow(&self) {}
}

impl Secret {
    fn len(&self) -> usize {
        self.0.len()
    }
}
"##;

fn chapter(rest: &str) -> Result<Chapter> {
    Chapter::parse("04_stack", &format!("version = 1\ntitle = T\n[file src/stack.rs]\n{rest}"))
}

fn reference(chapter: &Chapter) -> Vec<Text> {
    vec![Text { file: chapter.files[0].clone(), text: exercise::without_anchors(SOURCE) }]
}

fn generate(rest: &str) -> Result<String> {
    let chapter = chapter(rest)?;
    Ok(exercise::generate(&chapter, reference(&chapter))?.remove(0).text)
}

fn mistake(edits: &str) -> Result<String> {
    let chapter = chapter("[step S]\ntests = t")?;
    let mistakes = edit::parse_mistakes("mistakes.ini", &format!("[mistake M]\n{edits}"))?;
    Ok(mistakes[0].made_in(&reference(&chapter))?.remove(0).text)
}

#[test]
fn an_exercise_keeps_the_contract_and_loses_bodies_helpers_and_anchors() {
    let text = generate("remove = Secret, grow\n[step S]\ncut = push, len\ntests = t").unwrap();
    let expected = r#"
pub struct Stack<T>(Vec<T>);

impl<T: Fn() -> u8> Stack<T> {
    /// Adds `item`, as `fn push() {` does.
    pub fn push<'a>(&'a mut self, item: T, _: [u8; 2])
    where
        T: Send,
    {
        todo!("step 1: push")
    }

    pub const fn len(&self) -> usize {
        todo!()
    }
}
"#;
    assert!(text.ends_with(expected), "{text}");
    assert!(text.contains("//   1. S\n") && text.contains("cargo run -- check 4"), "{text}");
}

#[test]
fn an_impl_block_that_is_emptied_goes_too() {
    let text = generate("remove = Secret::len\n[step S]\ntests = t").unwrap();
    assert!(!text.contains("impl Secret") && text.contains("impl Drop for Secret"), "{text}");
}

#[test]
fn any_change_to_an_exercise_shows_that_it_was_worked_on() {
    let text = generate("[step S]\ncut = push\ntests = t").unwrap();
    assert!(exercise::is_untouched(&text));
    for changed in [format!("// mine\n{text}"), format!("{text}\n"), text.replace("todo", "panic")]
    {
        assert!(!exercise::is_untouched(&changed));
    }
}

#[test]
fn a_faulty_manifest_is_refused_with_the_cause() {
    for (rest, cause) in [
        ("[step S]\ncut = pop\ntests = t", "no function `pop`"),
        ("[step S]\ncut = other.rs/push\ntests = t", "no function `other.rs/push`"),
        ("[step S]\ncut = len\ntests = t", "write `Type::len`"),
        ("remove = shrink\n[step S]\ntests = t", "src/stack.rs has no `shrink`"),
        ("[step S]\ncut = push", "exercise.ini:4: a step needs"),
        ("[step S]\ntest = t", "exercise.ini:5: expected cut, tests, file or subject"),
        ("systems = beos", "the systems are"),
        ("[file src/../../x.rs]", "begins src/"),
        ("[file src/b/stack.rs]\n[step S]\ntests = t", "two files named stack.rs"),
    ] {
        let message = generate(rest).unwrap_err().to_string();
        assert!(message.contains(cause), "{rest}: {message}");
    }
    let newer = Chapter::parse("04_stack", "version = 2").unwrap_err();
    assert!(newer.to_string().contains("version 1 only"));
}

#[test]
fn an_edit_passes_over_comments_and_takes_the_sources_indentation() {
    let first = r##"let _ = ('}', '\'', "\"}", r#"}"}"#); /* } /* } */ } */"##;
    let text = mistake(&format!("- {first}\n- self.0.push(item);\n+ loop {{\n+     a();\n+ }}"));
    assert!(text.unwrap().contains("    {\n        loop {\n            a();\n        }\n    }\n"));
}

#[test]
fn an_edit_must_fit_exactly_one_place() {
    assert!(mistake("- self.0.len()\n+ 7").unwrap_err().to_string().contains("fits 2 places"));
    assert!(mistake("- self.0.pop()\n+ 7").unwrap_err().to_string().contains("fits 0 places"));
    let narrowed = mistake("in = stack.rs/Secret::len\n- self.0.len()\n+ 7").unwrap();
    assert!(narrowed.ends_with("        7\n    }\n}\n") && narrowed.contains("self.0.len()"));
}

#[test]
fn half_written_rust_is_read_without_a_panic_and_keeps_its_positions() {
    let parts = [
        "fn ", "impl ", "use ", "std", "::", "{", "}", "(", "]", "#[", "#!", ";", "\"", "'",
        "r#\"", "\\", "/*", "*/", "//", "\n", "é", " as ", "self", ",", "const ", "<", "*",
    ];
    contract::generate(2000, |case| {
        let source: String = (0..case.below(14)).map(|_| case.pick(&parts)).collect();
        let line_ends = |text: &str| text.match_indices('\n').map(|it| it.0).collect::<Vec<_>>();
        let code = outline::code_only(&source);
        assert_eq!((code.len(), line_ends(&code)), (source.len(), line_ends(&source)));
        assert!(
            outline::items(&source).iter().all(|item| source.get(item.whole.clone()).is_some())
        );
        assert_eq!(unexplored::first(&source, &source), None);
    });
}

#[test]
fn a_long_failure_is_cut_to_a_screen_that_keeps_its_panic() {
    let noise = "noise\n".repeat(5000);
    let shown = report::screenful(&format!("{noise}the test failed at a.rs:1:\nwhy\n"));
    assert!(shown.lines().count() < 10 && shown.ends_with("the test failed at a.rs:1:\nwhy"));
    assert!(report::screenful(&"é".repeat(100_000)).len() < 1000);
}

#[test]
fn any_text_becomes_a_json_string() {
    assert_eq!(strandline::json::quoted("a\"\\\n\x1b\té"), r#""a\"\\\n\u001b\u0009é""#);
}

#[test]
fn hints_are_refilled_to_80_columns_and_their_code_is_kept() {
    let (long, full) = ("word ".repeat(17), "word ".repeat(15));
    let shown = notes::wrapped(&format!("One\nline.\n- {long}\n  end\n\n```rust\n  a  b\n```\n"));
    assert_eq!(shown, format!("One line.\n- {}\n  word word end\n\n  a  b", full.trim()));
}
