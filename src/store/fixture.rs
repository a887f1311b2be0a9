//! What the store's tests use to drive a simulated disk, and to look at it.

use std::time::Duration;

use super::format::{self, FILE_HEADER, Parsed, RECORD_HEADER};
use super::fs::File;
use super::{Recovery, Wal};
use crate::sim::{self, Fault, Host, Simulation};

/// The log, on the simulated disk of the calling test.
pub const LOG: &str = "tasks.wal";

/// How long a slow sync takes.
pub const SYNC: Duration = Duration::from_millis(10);

/// Runs `scenario` in the simulator, with its threads in their default order.
#[track_caller]
pub fn alone(scenario: fn()) {
    check(0, 1, scenario);
}

/// Runs `scenario` in the simulator, in many orders of its threads.
#[track_caller]
pub fn explore(scenario: fn()) {
    check(2, 200, scenario);
}

#[track_caller]
pub fn check(preemptions: usize, runs: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let simulation = Simulation::new().without(Fault::ALL).max_runs(runs);
    simulation.depth(preemptions).preemptions(preemptions).check(move || {
        scenario();
        Ok(())
    });
}

/// Makes `fault` strike at its next chance.
#[track_caller]
pub fn inject(fault: Fault) {
    Host::current().inject(fault);
}

/// Makes the next few syncs slow, and returns a function that says how many have ended since.
pub fn count_syncs() -> impl Fn() -> u128 {
    (0..8).for_each(|_| inject(Fault::SlowSync));
    let start = sim::now();
    move || (sim::now() - start).as_nanos() / SYNC.as_nanos()
}

/// Makes `bytes` the log's contents, and syncs them.
pub fn put_log(bytes: &[u8]) {
    let mut file = File::create(LOG).unwrap();
    file.append(bytes).and_then(|()| file.sync()).unwrap();
}

/// What a power cut at this moment would leave of the log.
pub fn durable_log() -> Vec<u8> {
    Host::current().synced_bytes(LOG).unwrap()
}

/// The record with this number, if a power cut would leave it. It is read without the `Wal`.
pub fn durable_record(sequence: u64) -> Option<Vec<u8>> {
    let (log, mut at) = (durable_log(), FILE_HEADER);
    let first = format::read_file_header(&log, LOG.as_ref()).ok()?;
    let mut records = std::iter::from_fn(|| {
        let Parsed::Record(payload) = format::read_record(&log[at..]) else { return None };
        at += RECORD_HEADER + payload.len();
        Some(payload.to_vec())
    });
    records.nth(sequence.checked_sub(first)? as usize)
}

/// Opens a copy of what a power cut at this moment would leave.
pub fn after_a_power_cut() -> (Wal, Recovery) {
    File::create("copy").unwrap().append(&durable_log()).unwrap();
    Wal::open("copy").unwrap()
}

pub fn batch_of<R: AsRef<[u8]>>(records: &[R]) -> Vec<u8> {
    let mut batch = Vec::new();
    records.iter().for_each(|record| format::write_record(&mut batch, record.as_ref()));
    batch
}

/// A log in which each record is a batch of its own.
pub fn log_of<R: AsRef<[u8]>>(records: &[R]) -> Vec<u8> {
    format::file_header(1).into_iter().chain(records.chunks(1).flat_map(batch_of)).collect()
}

pub fn payloads(recovery: &Recovery) -> Vec<&[u8]> {
    recovery.records().map(|(_, payload)| payload).collect()
}
