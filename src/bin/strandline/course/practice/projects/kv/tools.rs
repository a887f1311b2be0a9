//! The last stage, in which Redis's own tools are the clients.

use std::io::{self, ErrorKind, Read};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::resp::{bulk, key, words};
use crate::cli::terminal::brief;
use crate::course::child::ChildGuard;
use crate::course::practice::wire::{Checked, Stop, Trial, shown};

pub fn real_clients(trial: &mut Trial) -> Checked {
    let [greeting, hits] = ["greeting", "hits"].map(|name| key(trial, name));
    trial.rule("redis-cli can store a value and read it back.");
    for (line, wanted) in [(format!("SET {greeting} hi"), "OK"), (format!("GET {greeting}"), "hi")]
    {
        let printed = run(trial, "redis-cli", &line)?;
        if printed.trim_ascii() != wanted.as_bytes() {
            let expected = format!("`redis-cli {line}` to print {wanted}");
            return Err(trial.wrong(&expected, &shown(&printed)));
        }
    }
    trial
        .rule("redis-benchmark sends 20,000 INCRs from 50 clients, 16 at a time, and each counts.");
    run(trial, "redis-benchmark", &format!("-q -c 50 -P 16 -n 20000 INCR {hits}"))?;
    // It stops when it has counted 20,000 replies, by which time it may have sent more requests.
    let mut ada = trial.connect("ada")?;
    ada.call(&format!("GET {greeting}"), bulk("hi"))?;
    ada.send(words(&format!("INCRBY {hits} 0")))?;
    match ada.integer()? {
        20_000..=20_800 => ada.tidy(&[&greeting, &hits]),
        count => Err(ada.wrong("20,000, or up to 800 more", &count.to_string())),
    }
}

/// Runs one of the tools against the server, and returns what it printed.
fn run(trial: &Trial, tool: &str, arguments: &str) -> Checked<Vec<u8>> {
    let (ip, port) = (trial.address.ip().to_string(), trial.address.port().to_string());
    let spawned = io::pipe().and_then(|(reader, writer)| {
        let mut command = Command::new(tool);
        command.args(["-h", &ip, "-p", &port]).args(arguments.split(' '));
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Ok((ChildGuard::spawn(&mut command, Duration::ZERO)?, reader))
    });
    let (child, mut reader) = spawned.map_err(|why| match why.kind() {
        ErrorKind::NotFound => Stop::Skipped(format!("{tool} is not installed")),
        _ => Stop::Skipped(format!("cannot run {tool}: {why}")),
    })?;
    let (done, finished) = mpsc::channel();
    thread::spawn(move || {
        let mut printed = Vec::new();
        let _ = reader.read_to_end(&mut printed);
        done.send(printed)
    });
    let (expected, limit) = (format!("`{tool} {arguments}` to succeed"), trial.patience * 4);
    let late = |_| trial.wrong(&expected, &format!("it still running after {}", brief(limit)));
    let printed = finished.recv_timeout(limit).map_err(late)?;
    if child.wait().is_ok_and(|status| status.success()) {
        return Ok(printed);
    }
    let last_line = printed.trim_ascii().rsplit(|byte| b"\r\n".contains(byte)).next();
    Err(trial.wrong(&expected, &shown(last_line.unwrap_or_default())))
}
