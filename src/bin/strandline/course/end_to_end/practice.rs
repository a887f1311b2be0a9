//! The commands of the projects and labs. `verify --practice` is what tests their verdicts.

use std::net::{SocketAddr, TcpListener};
use std::{io, thread};

use crate::miniature::{Course, command};

fn echo_server() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            thread::spawn(move || io::copy(&mut &socket, &mut &socket));
        }
    });
    address
}

#[test]
fn a_running_server_passes_fails_or_skips_a_stage() {
    let course = Course::new("at");
    let at = format!("--at {} --time-limit 1m", echo_server());
    let passed = r#"{"stage": 1, "name": "Echo", "status": "passed", "message": ""}"#;
    course.expect(&format!("grade reactor --stage 1 --json {at}"), 0, passed);
    course.expect(&format!("grade reactor --stage 9 --json {at}"), 0, r#""status": "skipped""#);
    let said = course.expect(&format!("grade CHAT {at}"), 1, "book/src/ch03_job_queue.md");
    for part in ["sent      \"ada", "expected  \"welcome ada", "received  \"ada"] {
        assert!(said.contains(part), "{said}");
    }
}

#[test]
fn load_goes_only_to_loopback() {
    let line = format!("grade reactor --at 0.0.0.0:{}", echo_server().port());
    Course::new("loopback").expect(&line, 2, "not a loopback address");
}

#[test]
fn a_program_that_ends_without_listening_is_reported_with_its_output() {
    let course = Course::new("program");
    let mut grade = command(&course.root, "grade kv --time-limit 1m --");
    let output = grade.args([env!("CARGO_BIN_EXE_strandline"), "--version"]).output().unwrap();
    let said = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(said.contains("print `listening on IP:PORT`"), "{said}");
    assert!(said.contains(concat!("strandline ", env!("CARGO_PKG_VERSION"))), "{said}");
}

#[test]
fn new_makes_a_crate_and_overwrites_nothing() {
    let course = Course::new("new");
    course.expect("grade chat", 2, "cargo run -- new chat DIR");
    course.expect("new chat mine", 0, "book/src/project_chat.md");
    assert!(course.read("mine/Cargo.toml").contains("strandline = { path"));
    course.write("mine/src/main.rs", "my work");
    course.expect("new reactor mine", 1, "is not empty");
    assert_eq!(course.read("mine/src/main.rs"), "my work");
}

#[test]
fn version_1_of_the_progress_file_records_projects_and_labs() {
    let course = Course::new("practice");
    course.write("exercises/labs/lab3.rs", "a");
    let sample =
        "strandline progress 1\nkv folder /my kv\nkv passed yes\nlab3 passed af63dc4c8601ec8c\n";
    course.write("exercises/.progress", sample);
    course.expect("grade kv", 2, "no longer in /my kv");
    course.expect("list", 0, "done      kv");
    course.expect("list --practice --json", 0, r#""page": "book/src/lab3.md", "status": "done""#);
    course.write("exercises/labs/lab3.rs", "changed since");
    course.expect("list", 0, "todo      lab3");
}
