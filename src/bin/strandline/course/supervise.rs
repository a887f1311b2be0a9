//! Runs one test in a process of its own, and ends it if it will not end by itself.
//!
//! Invariant: a test has passed only if it said so. Exit status 0 is not enough, because
//! `process::exit(0)` gives that too.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::child::ChildGuard;

/// Enough for a `println!` in each of an exploration's schedules.
pub const OUTPUT_LIMIT: usize = 8 << 20;

/// What `todo!` panics with.
pub const TODO: &str = "not yet implemented";

/// How a test's process came to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Passed,
    /// The test harness reported a failure.
    Failed,
    /// Some thread reached a `todo!`. Others might wait for it for ever, so it is ended at once.
    Todo,
    /// The process went before the harness could report.
    Vanished(ExitStatus),
    TimedOut,
    Flooded,
}

/// Runs `test`, with its output going through the file `log`. Returns that output too.
pub fn run(test: &mut Command, log: &Path, limit: Duration) -> io::Result<(End, String)> {
    // A file, unlike a pipe, needs no thread to drain it, and no stray child can hold it open.
    let writer = File::create(log)?;
    let mut reader = File::open(log)?.take(OUTPUT_LIMIT as u64);
    test.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let child = ChildGuard::spawn(test, Duration::ZERO)?;
    let started = Instant::now();
    let mut output = Vec::new();
    let mut watch = || loop {
        let status = child.try_wait()?;
        let unread = output.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        reader.read_to_end(&mut output)?;
        let news = String::from_utf8_lossy(&output[unread..]);
        if news.split_once(TODO).is_some_and(|(_, rest)| rest.contains('\n')) {
            return io::Result::Ok(End::Todo);
        } else if output.len() == OUTPUT_LIMIT {
            return Ok(End::Flooded);
        } else if let Some(status) = status {
            return Ok(reported(status, &String::from_utf8_lossy(&output)));
        } else if started.elapsed() > limit {
            return Ok(End::TimedOut);
        }
        thread::sleep((started.elapsed() / 8).min(Duration::from_millis(20)));
    };
    let end = watch();
    drop(child);
    Ok((end?, String::from_utf8_lossy(&output).replace("\r\n", "\n")))
}

fn reported(status: ExitStatus, output: &str) -> End {
    if status.success() && output.contains(". 1 passed; 0 failed;") {
        End::Passed
    } else if output.contains(". 0 passed; 1 failed;") {
        End::Failed
    } else {
        End::Vanished(status)
    }
}
