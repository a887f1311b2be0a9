//! Chapter 9: recovery believes whatever is at the end of the log.

use std::io;
use std::time::Duration;

use strandline::sim::{self, Fault};
use strandline::store::fs::{self, File};

use crate::page::Level;
use crate::play::faults;

pub const LEVEL: Level = Level {
    role: "the disk",
    title: "Half a record",
    goal: "The server logs a balance of 250 coins, and reads the log when it starts. You may \
           cut the power, and then choose what the disk keeps of the bytes that were not \
           synced. Make the server believe a wrong balance.",
    cure: "A record ends in a mark, and recovery ignores one that has none. A real log uses a \
           checksum, which also notices damage in the middle.",
    broken: || faults(&[Fault::Crash, Fault::TornWrite], 2, || scenario(serve)),
    mended: || faults(&[Fault::Crash, Fault::TornWrite], 2, || scenario(mended_serve)),
};

fn serve() -> io::Result<()> {
    if fs::exists("log")? {
        let record = fs::read("log")?;
        if !record.is_empty() {
            believe(&record);
        }
        return Ok(());
    }
    let mut log = File::create("log")?;
    fs::sync_folder(".")?;
    log.append(b"250")?;
    log.sync()
}

fn mended_serve() -> io::Result<()> {
    if fs::exists("log")? {
        let record = fs::read("log")?;
        if let Some(whole) = record.strip_suffix(b";") {
            believe(whole);
        }
        return Ok(());
    }
    let mut log = File::create("log")?;
    fs::sync_folder(".")?;
    log.append(b"250;")?;
    log.sync()
}

fn believe(balance: &[u8]) {
    assert!(balance == b"250", "the balance is now {}", balance.escape_ascii());
}

fn scenario(serve: fn() -> io::Result<()>) -> io::Result<()> {
    sim::host("server", serve);
    sim::sleep(Duration::from_secs(5));
    Ok(())
}
