//! The commands that build the learner's files.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::miniature::{Course, EXERCISE, command};

fn solution(body: &str) -> String {
    format!("\u{feff}pub fn double(n: u32) -> u32 {{\r\n{body}\r\n}}\r\n")
}

#[test]
fn a_chapter_is_done_while_its_file_is_the_one_that_passed() {
    let course = Course::new("done");
    course.expect("check", 1, &format!("Next, replace the todo! at {EXERCISE}:"));
    course.write(EXERCISE, &solution("n + n"));
    course.expect("check 1", 0, "Triple it.");
    course.expect("list", 0, "1 of 1 done");
    course.write(EXERCISE, &solution("n + 2"));
    course.expect("list", 0, "0 of 1 done");
    let said = course.expect("check 1", 1, "book/src/ch01_double.md");
    assert!(said.contains("  failed  1. Double\n\nFAILED double_tests::of_three\n"), "{said}");
    assert!(said.contains("this test checks the contract: \"It gives twice `n`.\""), "{said}");
}

#[test]
fn a_right_step_is_answered_with_a_pass_and_the_next_is_still_to_do() {
    const MANIFEST: &str = "exercises/01_double/exercise.ini";
    let course = Course::new("steps");
    let step = "\n[file src/half.rs]\n[step Halve]\ncut = half\ntests = half_tests";
    course.write(MANIFEST, &(course.read(MANIFEST) + step));
    course.write("src/lib.rs", &(course.read("src/lib.rs") + "pub mod half; mod half_tests;"));
    course.write("src/half.rs", "pub fn half(n: u32) -> u32 {\n    n / 2\n}\n");
    course.write("src/half_tests.rs", "#[test] fn of_4() { assert_eq!(crate::half::half(4), 2) }");
    course.expect("generate 1", 0, "half.rs");
    course.write(EXERCISE, &solution("n + n"));
    let said = course.expect("check 1", 1, "Twice\n  passed  1. Double\n  to do   2. Halve\n");
    assert!(said.starts_with("Chapter 1") && !said.to_lowercase().contains("fail"), "{said}");
    assert!(said.contains("\nEdit exercises/01_double/half.rs\n"), "{said}");
    course.write(EXERCISE, &solution("n"));
    course.expect("check 1", 1, &format!("\nEdit {EXERCISE}\n"));
    course.expect("check 1 --mistake square", 1, "left: 9");
}

#[test]
fn a_file_that_misbehaves_gets_a_short_verdict_with_the_cause() {
    let course = Course::new("misbehaves");
    for (body, limit, cause) in [
        ("n +", "1m", &*format!("--> {EXERCISE}:3")),
        ("std::sync::Mutex::new(n);", "1m", "use crate::sync::Mutex;"),
        ("loop {}", "100ms", "a deadlock, an endless loop"),
        ("loop { println!(\"\\x1b[2J{n:4000}\") }", "1m", "printed without end"),
        ("std::process::exit(0)", "1m", "exited before the test had finished"),
        ("double(n) + 1", "1m", "overflowed its stack"),
    ] {
        course.write(EXERCISE, &solution(body));
        let said = course.expect(&format!("check 1 --time-limit {limit}"), 1, cause);
        assert!(said.lines().count() < 30 && !said.contains('\x1b'), "{said}");
    }
    fs::write(course.root.join(EXERCISE), b"\xff\xfea\0").unwrap();
    course.expect("check 1", 1, "is not UTF-8");
}

#[test]
fn a_failing_schedule_is_named_only_if_this_run_saved_it() {
    let course = Course::new("schedule");
    let save =
        r#"std::fs::write(std::env::var("STRANDLINE_SCHEDULE_HTML").unwrap(), "").unwrap();"#;
    let fail = r#"panic!("{n} is lost\nreplay: STRANDLINE_REPLAY=v1")"#;
    course.write(EXERCISE, &solution(&format!("{save} {fail}")));
    course.expect("check 1", 1, "schedule1.html in a browser");
    course.write(EXERCISE, &solution(fail));
    let said = course.expect("check 1", 1, "is lost");
    assert!(!said.contains("in a browser"), "{said}");
}

#[test]
fn a_students_files_are_graded_by_this_checkouts_tests_and_change_nothing_here() {
    let course = Course::new("from");
    let fresh = course.read(EXERCISE);
    course.write(&format!("ada/{EXERCISE}"), &solution("n * n"));
    course.write("ada/src/double_tests.rs", "#[test] fn of_three() {}");
    let said = course.expect("check --all --from ada --json", 1, r#"of_three", "passed": false"#);
    assert!(said.contains(r#"{"name": "double_tests::of_two", "passed": true, "message": ""}"#));
    course.write("cy/double.rs", &solution("n +"));
    let said = course.expect("check 1 --from cy", 1, "double.rs:3");
    assert!(!said.contains("exercises") && !said.contains("hint"), "{said}");
    course.write("bo/double.rs", &solution("n << 1"));
    course.expect("check 1 --from bo", 0, "All 3 tests passed");
    course.expect("check 1 --from chapters", 1, "double.rs is missing");
    course.expect("check 1 --from nobody", 2, "needs a folder");
    course.expect("list", 0, "0 of 1 done");
    assert_eq!(course.read(EXERCISE), fresh);
}

#[test]
fn a_class_is_graded_into_one_table() {
    let course = Course::new("class");
    course.write("class/=1+1/double.rs", &solution("n * n"));
    course.write("class/Lovelace, Ada/01_double/double.rs", &solution("n + n"));
    course.write("class/bo/double.rs", &solution("n +"));
    let table = r#"student,chapter 1 (of 3),total (of 3),notes
"'=1+1",1,1,""
"Lovelace, Ada",3,3,""
"bo",0,0,"chapter 1: it does not compile"
"#;
    assert_eq!(course.expect("check --class class", 0, ""), table);
    for chapter in ["03_again", "04_more"] {
        let manifest = course.read("exercises/01_double/exercise.ini");
        course.write(&format!("exercises/{chapter}/exercise.ini"), &manifest);
    }
    let header = "student,chapter 1 (of 3),chapter 4 (of 3),total (of 6),notes\n\"'=1+1\",1,1,2,";
    course.expect("check 1 4 --class class", 0, header);
    course.expect("check 1 --class class/bo", 2, "no student's folder");
}

#[test]
fn a_learners_tests_must_accept_the_engine_and_catch_each_hidden_mistake() {
    const MANIFEST: &str = "exercises/01_double/exercise.ini";
    const TESTS: &str = "exercises/01_double/test_double.rs";
    let test = |n, twice| {
        format!("#[test] fn of_{n}() {{ assert!(crate::double::double({n}) == {twice}) }}")
    };
    let course = Course::new("hidden");
    let step = "\n[file src/test_double.rs]\n[step Test]\nfile = test_double.rs
                subject = src/double.rs\ntests = test_double";
    course.write(MANIFEST, &(course.read(MANIFEST) + step));
    let mistakes = "[mistake It adds]\n- n * 2\n+ n + 2\n[mistake It is idle]\n- n * 2\n+ n";
    course.write("exercises/01_double/hidden.ini", mistakes);
    course.write("src/lib.rs", &(course.read("src/lib.rs") + "#[cfg(test)]\nmod test_double;"));
    course.write("src/test_double.rs", "");
    course.write(EXERCISE, &solution("n + n"));
    for (tests, status, said) in [
        ("fn".to_owned(), 1, &*format!("--> {TESTS}:1")),
        (test(2, 5), 1, "of_2 fails on the engine's code"),
        (
            test(2, 4),
            1,
            "caught 1 of 2 hidden mistakes. They all pass on this one:\n\n    It adds.",
        ),
        (test(3, 6), 0, "Test: caught 2 of 2 mistakes"),
    ] {
        course.write(TESTS, &tests);
        course.expect("check 1", status, said);
    }
    course.write("class/ada/double.rs", &solution("n + n"));
    course.expect("check 1 --class class", 0, "(of 6),notes\n\"ada\",3,3,");
}

#[test]
fn work_on_an_older_revision_is_recognised_and_kept() {
    const MANIFEST: &str = "exercises/01_double/exercise.ini";
    let course = Course::new("revision");
    course.write(EXERCISE, &solution("n + n"));
    course.expect("check 1", 0, "All 3 tests passed");
    course.write(MANIFEST, &format!("revision = 2\nretired = half.rs\n{}", course.read(MANIFEST)));
    assert!(course.expect("list", 0, "0 of 1 done").contains("revision 1, now 2"));
    course.expect("check 1", 0, "All 3 tests passed");
    assert!(!course.expect("list", 0, "1 of 1 done").contains("revision"));

    let old = "pub fn twice(n: u32) -> u32 { n + n }";
    course.write(EXERCISE, old);
    course.write("exercises/01_double/half.rs", "my work");
    for command in ["check 1", "checkpoint 1 --mine"] {
        let said = course.expect(command, 1, "double.rs is from an older version");
        assert!(said.contains("half.rs is no longer part") && said.contains("reset 1"), "{said}");
    }
    assert_eq!(course.read(EXERCISE), old);

    course.expect("reset 1", 0, "half.kept-1.rs");
    assert_eq!(course.read("exercises/01_double/double.kept-1.rs"), old);
    assert_eq!(course.read("exercises/01_double/half.kept-1.rs"), "my work");
    assert!(course.read(EXERCISE).contains("\n// Revision: 2\n"));
    assert!(!course.expect("check 1", 1, "replace the todo!").contains("reset"));
}

#[test]
fn cargos_settings_choose_where_to_build_and_do_not_change_the_verdict() {
    let course = Course::new("settings");
    let config = "[build]\nrustflags = ['-Dwarnings']\ntarget-dir = 'configured'";
    course.write(".cargo/config.toml", config);
    course.write(EXERCISE, &solution("let unused = 0; n + n"));
    course.expect("checkpoint 1 --mine", 0, "answer 42");
    let check = command(&course.root, "check 1").env("CARGO_TARGET_DIR", "chosen").output();
    assert!(check.unwrap().status.success());
    let exists =
        ["configured/mine", "chosen/mine", "target"].map(|it| course.root.join(it).exists());
    assert_eq!(exists, [true, true, false]);
}

#[cfg(unix)]
#[test]
fn an_endless_loop_ends_with_a_runner_that_is_terminated() {
    use std::io::Read;

    let course = Course::new("terminated");
    for line in ["check 1 --time-limit 10m", "checkpoint 1 --mine"] {
        // The learner's code holds a connection, which the system closes when its process ends.
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let body = format!("let _held = std::net::TcpStream::connect(\"{address}\"); loop {{}}");
        course.write(EXERCISE, &solution(&body));
        let mut runner = command(&course.root, line);
        let mut runner = runner.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let (mut held, _) = listener.accept().unwrap();
        let kill = format!("kill {}", runner.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(runner.wait().unwrap().code(), Some(130));
        held.set_read_timeout(Some(std::time::Duration::from_secs(10))).unwrap();
        assert_eq!(held.read(&mut [0]).unwrap(), 0, "{line}");
    }
}

#[test]
fn watch_grades_a_save_by_rename_and_ends_when_all_is_done() {
    let course = Course::new("watch");
    let mut watch = command(&course.root, "watch");
    let mut watch = watch.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("Watching chapter 1")));
    course.write("swap", &solution("2 * n"));
    // The old file is moved aside. If it were removed or replaced while `watch` reads it, Windows
    // would refuse its name to the new one.
    fs::rename(course.root.join(EXERCISE), course.root.join("backup")).unwrap();
    fs::rename(course.root.join("swap"), course.root.join(EXERCISE)).unwrap();
    assert!(lines.any(|line| line == "Every exercise is done."));
    assert!(watch.wait().unwrap().success());
}

#[test]
fn a_checkpoint_runs_the_learners_file_and_stops_at_its_todo() {
    let course = Course::new("checkpoint");
    course.expect("checkpoint 1", 0, "answer 42");
    course.expect("checkpoint 1 --mine", 1, &format!("reached the todo! at {EXERCISE}:"));
    course.write(EXERCISE, &solution("n * 3"));
    course.expect("checkpoint 1 --mine", 0, "answer 63");
}

#[test]
fn verify_passes_a_sound_exercise_and_names_each_flaw_of_an_unsound_one() {
    let course = Course::new("verify");
    course.expect("verify 1", 0, "3 mistakes rejected");

    let mistakes = course.read("exercises/01_double/mistakes.ini");
    let mistakes = mistakes.replace("n * n", "n + n").replace("n + 2", "n +");
    course.write("exercises/01_double/mistakes.ini", &mistakes);
    course.write("src/lib.rs", &course.read("src/lib.rs").replace("mine-01", "mine-02"));
    course.write(EXERCISE, "my work");
    course
        .write("src/double.rs", &course.read("src/double.rs").replace("`n`.", "`n`. It is quick."));
    let manifest = course.read("exercises/01_double/exercise.ini");
    let manifest = manifest.replace("= double_tests", "= double_tests::of_t");
    course.write("exercises/01_double/exercise.ini", &manifest);
    let said = course.expect("verify 1", 1, "problems found: 6");
    for flaw in [
        "strike it out\n    It is quick.\n",
        "no step\n    double_tests::or_generated\n",
        "\"Square\" passes",
        "\"Add\" does not compile",
        "not swap",
        "been worked on",
    ] {
        assert!(said.contains(flaw), "{said}");
    }
    assert_eq!(course.read(EXERCISE), "my work");

    course.expect("reset 1", 0, "kept");
    course.write("src/double.rs", "/// Changed.\npub fn double(n: u32) -> u32 {\n    n * 5\n}\n");
    assert!(course.expect("verify 1", 1, "out of date").contains("the reference fails"));
}
