//! The contract of [`Wal`], held against generated calls from three threads on a disk that fails.

use std::sync::{Arc, Mutex};

use super::fixture::{LOG, durable_log, durable_record};
use super::{Wal, format};
use crate::contract::promise;
use crate::explore::thread;
use crate::sim::{self, Fault, Simulation};

/// What the threads have been told so far.
#[derive(Clone, Copy, Default)]
struct Told {
    last_staged: u64,
    /// The highest `through` of any compaction that has begun.
    compacted: u64,
    has_failed: bool,
}

/// The numbers of the first record that a power cut would leave, and of the one after the last.
fn durable() -> std::ops::Range<u64> {
    let first = format::read_file_header(&durable_log(), LOG.as_ref()).unwrap();
    first..(first..).find(|&sequence| durable_record(sequence).is_none()).unwrap()
}

fn stage(wal: &Wal, told: &Mutex<Told>) -> bool {
    let (before, start) = (*told.lock().unwrap(), sim::now());
    let staged = wal.stage(b"ada");
    promise!(sim::now() == start, "It never waits for the disk.");
    let Ok(sequence) = staged else { return false };
    promise!(!before.has_failed, "A log that has failed returns that failure.");
    promise!(
        sequence > before.last_staged,
        "The rest keep their numbers, and no number is used again."
    );
    let last = &mut told.lock().unwrap().last_staged;
    *last = sequence.max(*last);
    true
}

fn commit(wal: &Wal, told: &Mutex<Told>) -> bool {
    let last_staged = told.lock().unwrap().last_staged;
    let is_ok = wal.commit().is_ok();
    promise!(
        !is_ok || durable().end > last_staged,
        "Waits until every record staged before this call is durable."
    );
    is_ok
}

fn append(wal: &Wal, told: &Mutex<Told>) -> bool {
    let record = format!("{:?}", thread::current().name());
    let Ok(sequence) = wal.append(record.as_bytes()) else { return false };
    let is_forgotten = sequence < durable().start && sequence <= told.lock().unwrap().compacted;
    promise!(
        is_forgotten || durable_record(sequence) == Some(record.into_bytes()),
        "Returns once record `sequence` is durable, by this thread's sync or by another's."
    );
    true
}

fn compact(wal: &Wal, told: &Mutex<Told>) -> bool {
    let (through, before) = (sim::choose(6) as u64, durable());
    let mut so_far = told.lock().unwrap();
    so_far.compacted = through.max(so_far.compacted);
    let had_failed = so_far.has_failed;
    drop(so_far);
    let (is_ok, after) = (wal.compact(through).is_ok(), durable());
    promise!(
        !(is_ok && had_failed),
        "A `through` past the last durable record means that record, and a log that has failed returns its failure."
    );
    promise!(after.end >= before.end, "Commits wait for it, and it for them.");
    promise!(
        after.start <= told.lock().unwrap().compacted + 1,
        "Forgets the durable records up to and including `through`."
    );
    is_ok
}

/// Each of `calls` says whether the log answered `Ok`.
fn check(calls: &'static [fn(&Wal, &Mutex<Told>) -> bool]) {
    let faults = [Fault::SlowSync, Fault::FailedSync, Fault::FullDisk];
    Simulation::new().without(Fault::ALL).with(faults).seeds(0..150).check(move || {
        let Ok((wal, _)) = Wal::open(LOG) else { return Ok(()) };
        let shared = Arc::new((wal, Mutex::new(Told::default())));
        let threads = ["ada", "bob", "cyd"].map(|name| {
            let shared = Arc::clone(&shared);
            thread::Builder::new().name(name.into()).spawn(move || {
                let (wal, told) = &*shared;
                for _ in 0..sim::choose(6) {
                    if !calls[sim::choose(calls.len())](wal, told) {
                        promise!(
                            faults[1..].iter().copied().any(sim::has_struck),
                            "If one of them fails, `StoreError::io` makes the log's failure of it."
                        );
                        told.lock().unwrap().has_failed = true;
                    }
                }
            })
        });
        threads.into_iter().try_for_each(|thread| thread.map(|it| it.join().unwrap()))
    });
}

#[test]
fn generated_commits_keep_the_contract() {
    check(&[stage, commit, append]);
}

#[test]
fn generated_compactions_keep_the_contract() {
    check(&[stage, commit, append, compact]);
}
