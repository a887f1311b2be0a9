//! Child processes that take requests: both ends of the protocol (chapter 19).
//!
//! A request is one line on the child's stdin. The answer, on its stdout, is any number of lines
//! `KEY VALUE` and then `done`. Parent and child are the same program, so this needs no version.
//!
//! Invariant: no child outlives its parent. Only the parent holds the writing end of a child's
//! stdin, the system closes that however the parent dies, and a child exits when its stdin ends.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{self, Child, Command, Stdio};
use std::str::FromStr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

use crate::cli::terminal::Output;
use crate::cli::{Error, Result};

/// A child that says nothing for this long is stuck: it is well past any wait of the child's own.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);

/// The first argument of a child. It is not for people.
pub const CHILD_COMMAND: &str = "stress-child";
const DONE: &str = "done";
/// The key under which a child says how far the current request has got.
pub(super) const PROGRESS: &str = "progress";

/// Some children in one role. Dropping it ends them.
pub(super) struct ProcessPool {
    role: &'static str,
    children: Vec<Child>,
    /// Each line that a child prints, with the child's index, and `None` when its stdout ends.
    lines: Receiver<(usize, Option<String>)>,
}

/// What one child said to one request.
#[derive(Clone, Default)]
pub(super) struct Answer(BTreeMap<String, String>);

impl Answer {
    pub fn find<T: FromStr>(&self, key: &str) -> Option<T> {
        self.0.get(key)?.parse().ok()
    }

    pub fn get<T: FromStr>(&self, key: &str) -> Result<T> {
        self.find(key).ok_or_else(|| Error::failure(format!("a child process gave no {key}")))
    }
}

impl ProcessPool {
    /// Starts `count` copies of this program, each with the arguments `CHILD_COMMAND ROLE THREADS`.
    pub fn start(role: &'static str, count: usize, threads: usize) -> io::Result<Self> {
        let (sender, lines) = mpsc::channel();
        let mut pool = Self { role, children: Vec::new(), lines };
        for index in 0..count {
            let mut child = Command::new(env::current_exe()?)
                .args([CHILD_COMMAND, role, &threads.to_string()])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?;
            let stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
            pool.children.push(child);
            let sender = sender.clone();
            thread::Builder::new().spawn(move || {
                let mut lines = stdout.lines().map_while(io::Result::ok).map(Some).chain([None]);
                lines.try_for_each(|line| sender.send((index, line)))
            })?;
        }
        Ok(pool)
    }

    /// Gives every child the same request, and waits for their answers.
    pub fn ask_all(&mut self, request: &str) -> Result<Vec<Answer>> {
        let requests = (0..self.children.len()).map(|index| (index, request.to_owned()));
        self.ask(requests, |_| ())
    }

    /// Gives the children with these indices their requests, and waits for the answers, which come
    /// by index. Meanwhile `progress` is told the sum of their progress.
    pub fn ask(
        &mut self,
        requests: impl IntoIterator<Item = (usize, String)>,
        mut progress: impl FnMut(u64),
    ) -> Result<Vec<Answer>> {
        let role = self.role;
        let ended = || Error::failure(format!("a {role} process ended before its work was done"));
        let mut answers: BTreeMap<usize, Answer> = BTreeMap::new();
        for (index, request) in requests {
            let stdin = self.children[index].stdin.as_mut().expect("stdin is piped");
            stdin.write_all(format!("{request}\n").as_bytes()).map_err(|_| ended())?;
            answers.insert(index, Answer::default());
        }
        let mut awaited = answers.len();
        while awaited > 0 {
            let (index, line) = match self.lines.recv_timeout(SILENCE_TIMEOUT) {
                Ok((index, Some(line))) => (index, line),
                Ok((_, None)) | Err(RecvTimeoutError::Disconnected) => return Err(ended()),
                Err(RecvTimeoutError::Timeout) => {
                    let message =
                        format!("a {role} process has been silent for {SILENCE_TIMEOUT:?}");
                    return Err(Error::failure(message));
                }
            };
            awaited -= usize::from(line == DONE);
            if let Some((key, value)) = line.split_once(' ')
                && let Some(answer) = answers.get_mut(&index)
            {
                answer.0.insert(key.to_owned(), value.to_owned());
            }
            progress(answers.values().filter_map(|answer| answer.find::<u64>(PROGRESS)).sum());
        }
        Ok(answers.into_values().collect())
    }
}

impl Drop for ProcessPool {
    fn drop(&mut self) {
        for child in &mut self.children {
            // Either fails only for a child that has already gone.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// The child's side: calls `act` with the words of each request, until the parent goes.
pub(super) fn serve_requests(mut act: impl FnMut(&[&str]) -> Result) -> Result {
    // The engine would survive a handler's panic and meet it again on each of 100,000 sessions.
    let print_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print_panic(panic);
        process::exit(1);
    }));

    // On a thread of its own, so that the end is noticed even in the middle of a request.
    let (sender, requests) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let _ =
            io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line));
        process::exit(0);
    })?;

    for request in requests {
        act(&request.split(' ').collect::<Vec<_>>())?;
        Output::Stdout.line(DONE);
    }
    Ok(())
}

/// Adds to the answer to the current request.
pub(super) fn respond(key: &str, value: impl Display) {
    Output::Stdout.line(format_args!("{key} {value}"));
}
