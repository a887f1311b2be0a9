//! The process of a server under test: starting it, learning its port, and keeping its last words.
//!
//! Invariant: dropping a [`Server`] kills it and whatever it has started, with no warning.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Duration;

use strandline::sys::process;

use super::{Checked, Stop};
use crate::cli::terminal::{brief, printable};
use crate::course::child::ChildGuard;

const LINES_KEPT: usize = 8;
const LONGEST_LINE: u64 = 400;

/// How long Cargo may take to build a server before it runs it.
const BUILD_TIME: Duration = Duration::from_secs(300);

/// How to start a server.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// The program and its arguments. `--listen 127.0.0.1:0` is added.
    pub command: Vec<OsString>,
    pub open_files: Option<u32>,
}

impl Launch {
    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), open_files: None }
    }

    pub fn with_flag(mut self, flag: &str, value: impl Into<OsString>) -> Self {
        self.command.extend([flag.into(), value.into()]);
        self
    }

    fn is_cargo(&self) -> bool {
        Path::new(&self.command[0]).file_stem().is_some_and(|name| name == "cargo")
    }
}

pub struct Server {
    child: ChildGuard,
    output: Arc<(Mutex<Printed>, Condvar)>,
}

/// What a server has written to stdout and stderr.
#[derive(Default)]
struct Printed {
    lines: VecDeque<String>,
    address: Option<SocketAddr>,
    /// Cargo has said that its build is over.
    built: bool,
    ended: bool,
}

impl Server {
    /// Starts the server, and waits for it to say where it listens.
    pub fn start(launch: &Launch, patience: Duration) -> Checked<(Self, SocketAddr)> {
        let server = Self::spawn(launch).map_err(|why| {
            Stop::Wrong(format!("cannot start {}: {why}", launch.command[0].display()))
        })?;
        let starting = |printed: &mut Printed| printed.address.is_none() && !printed.ended;
        let (printed, changed) = &*server.output;
        let building = |it: &mut Printed| launch.is_cargo() && !it.built && starting(it);
        let printed = changed.wait_timeout_while(printed.lock().unwrap(), BUILD_TIME, building);
        let (printed, _) =
            changed.wait_timeout_while(printed.unwrap().0, patience, starting).unwrap();
        let (address, ended) = (printed.address, printed.ended);
        drop(printed);
        if let Some(address) = address {
            return Ok((server, address));
        }
        let mut why = "The server is started with `--listen 127.0.0.1:0`. It must bind that \
                       address,\nand print `listening on IP:PORT` with the port that it got."
            .to_owned();
        if !ended {
            why += &format!("\nIt printed no such line in {}. Is it flushed?", brief(patience));
        }
        if launch.is_cargo() && !launch.command.contains(&"--".into()) {
            why += "\nEnd a Cargo command with `--`, so that the flag goes to your program.";
        }
        Err(Stop::Wrong(why + &server.last_words()))
    }

    fn spawn(launch: &Launch) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = process::group_leader(&launch.command[0], launch.open_files);
        command.args(&launch.command[1..]).args(["--listen", "127.0.0.1:0"]);
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        // A backtrace would push the panic's own message out of the lines that are kept.
        command.env("RUST_BACKTRACE", "0");
        let child = ChildGuard::spawn(&mut command, Duration::ZERO)?;
        let output = Arc::<(Mutex<Printed>, Condvar)>::default();
        let shared = Arc::clone(&output);
        thread::Builder::new().spawn(move || collect(reader, &shared.0, &shared.1))?;
        Ok(Self { child, output })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The last few of the lines that it has printed since this was last called.
    pub fn take_output(&self) -> Vec<String> {
        self.output.0.lock().unwrap().lines.drain(..).collect()
    }

    /// Paragraphs to add to a failure: whether the server has ended, and what it last printed.
    pub fn last_words(&self) -> String {
        // A client may hear of a crash before the panic's message has come through the pipe.
        thread::sleep(Duration::from_millis(100));
        let ended = |status: ExitStatus| format!("\n\nThe server has ended ({status}).");
        let mut text = self.child.try_wait().ok().flatten().map(ended).unwrap_or_default();
        let lines = self.take_output();
        if !lines.is_empty() {
            text += &format!("\n\nThe server last printed:\n  {}", lines.join("\n  "));
        }
        text
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill();
        // A server that a script started cannot be waited for, and may still hold its files. Its
        // output ends when it has gone.
        let (printed, changed) = &*self.output;
        let limit = Duration::from_secs(1);
        drop(changed.wait_timeout_while(printed.lock().unwrap(), limit, |printed| !printed.ended));
    }
}

/// Reads all that the server prints, so that it never blocks on a full pipe.
fn collect(pipe: PipeReader, printed: &Mutex<Printed>, changed: &Condvar) {
    let (mut pipe, mut bytes) = (BufReader::new(pipe), Vec::new());
    while matches!(pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes), Ok(1..)) {
        let line = printable(String::from_utf8_lossy(&bytes).trim_end());
        bytes.clear();
        let mut printed = printed.lock().unwrap();
        if let (None, Some(port)) = (printed.address, announced_port(&line)) {
            printed.address = Some((Ipv4Addr::LOCALHOST, port).into());
            changed.notify_all();
        } else if printed.address.is_none() && line.trim_start().starts_with("Running `") {
            printed.built = true;
            printed.lines.clear();
            changed.notify_all();
        } else if !line.is_empty() {
            if printed.lines.len() == LINES_KEPT {
                printed.lines.pop_front();
            }
            printed.lines.push_back(line);
        }
    }
    printed.lock().unwrap().ended = true;
    changed.notify_all();
}

/// The port in a line such as `listening on 127.0.0.1:41234`. Port 0 is not one.
fn announced_port(line: &str) -> Option<u16> {
    let line = line.to_lowercase();
    let address = line.split_once("listening on ")?.1.split_whitespace().next()?;
    let port = address.rsplit_once(':')?.1.trim_end_matches(|c: char| !c.is_ascii_digit());
    port.parse().ok().filter(|&port| port != 0)
}
