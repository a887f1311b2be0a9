//! The commands that build nothing.

use crate::miniature::{Course, EXERCISE, expect_in};

#[test]
fn list_gives_each_chapters_files_and_status_as_json() {
    let first = r#"{"chapter": 1, "title": "Twice", "example": "ch01_double", "status": "todo", "files": [{"exercise": "exercises/01_double/double.rs", "reference": "src/double.rs"}]}"#;
    let course = Course::new("list");
    assert!(course.expect("list --json", 0, first).contains(r#""other-os", "files": []"#));
    course.expect("check 2", 1, "exercise 2 is for");
}

#[test]
fn a_chapter_goes_by_number_name_or_path_from_any_folder() {
    let course = Course::new("names");
    let inside = course.root.join("exercises/01_double");
    for name in ["1", "01", "CH01", "01_double", "ch01_double", "../01_double/", EXERCISE, "."] {
        expect_in(&inside, &format!("solution {name}"), 0, "n * 2");
    }
    course.expect("solution 20", 2, "there is no chapter \"20\"");
    expect_in(course.root.parent().unwrap(), "list", 1, "Clone its repository");
}

#[test]
fn hints_come_one_at_a_time_and_then_point_to_the_solution() {
    let course = Course::new("hints");
    assert!(!course.expect("hint 1", 0, "Nudge.").contains("Push."));
    assert!(!course.expect("hint 1", 0, "Push.").contains("Shove."));
    course.expect("hint 1", 0, "Shove.");
    course.expect("hint 1", 0, "cargo run -- solution 1");
}

#[test]
fn version_1_of_the_progress_file_is_read_and_a_newer_one_is_left_alone() {
    let course = Course::new("progress");
    course.write(EXERCISE, "a");
    let sample = "strandline progress 1\n1 passed no\n1 hints 1\n1 passed af63dc4c8601ec8c\n";
    course.write("exercises/.progress", sample);
    course.expect("list", 0, "1 of 1 done");
    course.expect("hint 1", 0, "Hint 2 of 3");

    course.write("exercises/.progress", "strandline progress 2\n");
    course.expect("hint 1", 1, "exercises/.progress");
    assert_eq!(course.read("exercises/.progress"), "strandline progress 2\n");
}

#[test]
fn reset_and_generate_keep_every_version_that_was_worked_on() {
    let course = Course::new("reset");
    let fresh = course.read(EXERCISE);
    assert!(!course.expect("reset 1", 0, "is fresh").contains("kept"));
    course.write(EXERCISE, "first try\r\n");
    course.expect("reset 1", 0, "double.kept-1.rs");
    course.write(EXERCISE, "second try");
    course.expect("generate 1", 0, "double.kept-2.rs");
    assert_eq!(course.read("exercises/01_double/double.kept-1.rs"), "first try\r\n");
    assert_eq!(course.read("exercises/01_double/double.kept-2.rs"), "second try");
    assert_eq!(course.read(EXERCISE), fresh);
}

#[test]
fn with_no_command_it_says_what_is_next_in_a_checkout_and_lists_the_commands_elsewhere() {
    let course = Course::new("standing");
    let manifest = course.read("exercises/01_double/exercise.ini");
    course.write("exercises/03_again/exercise.ini", &manifest);
    course.expect("generate 3", 0, "");
    course.expect("", 0, &format!("0 of 2 done\n\nNext is chapter 1: Twice\n  read  book/src/ch01_double.md\n  edit  {EXERCISE}"));
    course.write("exercises/01_double/exercise.ini", &format!("track = optional\n{manifest}"));
    course.expect("", 0, "Next is chapter 3");
    course.write(EXERCISE, "begun");
    course.expect("", 0, "Next is chapter 1");
    expect_in(course.root.parent().unwrap(), "", 0, "Usage: strandline COMMAND");
}
