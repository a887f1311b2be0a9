//! The contract of [`Wal`], held against generated calls from three threads on a disk that fails.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::fixture::{LOG, SYNC, durable_log, durable_record, inject};
use super::log_file::APPENDS;
use super::{StoreError, Wal, format};
use crate::contract::{cases, promise, promise_eq};
use crate::explore::thread;
use crate::sim::{self, Fault, Simulation};

/// What the threads have been told so far.
#[derive(Clone, Default)]
struct Told {
    last_staged: u64,
    /// When each call that stages a record began.
    stagings: Vec<Duration>,
    /// Each record whose append has returned, and when.
    acknowledged: Vec<(u64, Duration)>,
    /// The highest `through` of any compaction that has begun.
    compacted: Option<u64>,
    failure: Option<String>,
}

type Call = fn(&Wal, &Mutex<Told>) -> Result<(), StoreError>;

const ITS_FAILURE: &str = "A log that has failed returns that failure.";
const NO_OTHER: &str =
    "That is the answer for every record that was not durable by then, and for no other.";

/// The numbers of the first record that a power cut would leave, and of the one after the last.
fn durable() -> std::ops::Range<u64> {
    let first = format::read_file_header(&durable_log(), LOG.as_ref()).unwrap();
    first..(first..).find(|&sequence| durable_record(sequence).is_none()).unwrap()
}

/// Notes that a record is about to be staged, and makes one that is like no other.
fn new_record(told: &Mutex<Told>) -> Vec<u8> {
    let stagings = &mut told.lock().unwrap().stagings;
    stagings.push(sim::now());
    format!("record {}", stagings.len()).into_bytes()
}

fn stage(wal: &Wal, told: &Mutex<Told>) -> Result<(), StoreError> {
    let (before, start) = (told.lock().unwrap().clone(), sim::now());
    let staged = wal.stage(&new_record(told));
    promise!(sim::now() == start, "It never waits for the disk.");
    let sequence = staged?;
    promise!(before.failure.is_none(), ITS_FAILURE);
    promise!(
        sequence > before.last_staged,
        "The rest keep their numbers, and no number is used again."
    );
    let last = &mut told.lock().unwrap().last_staged;
    *last = sequence.max(*last);
    Ok(())
}

fn commit(wal: &Wal, told: &Mutex<Told>) -> Result<(), StoreError> {
    let (last_staged, start) = (told.lock().unwrap().last_staged, sim::now());
    let outcome = wal.commit();
    promise!(
        outcome.is_err() || durable().end > last_staged,
        "Waits until every record staged before this call is durable."
    );
    let staged_before = told.lock().unwrap().stagings.iter().filter(|&&at| at <= start).count();
    promise!(outcome.is_ok() || durable().end <= staged_before as u64, NO_OTHER);
    outcome
}

fn append(wal: &Wal, told: &Mutex<Told>) -> Result<(), StoreError> {
    let record = Some(new_record(told));
    let outcome = wal.append(record.as_ref().unwrap());
    promise!(outcome.is_ok() || durable().all(|other| durable_record(other) != record), NO_OTHER);
    let sequence = outcome?;
    let (so_far, now) = (told.lock().unwrap().clone(), sim::now());
    told.lock().unwrap().acknowledged.push((sequence, now));
    let is_forgotten = sequence < durable().start && Some(sequence) <= so_far.compacted;
    // It was durable by the time that any later record was. Only a compaction may hold it up.
    let is_late = so_far.acknowledged.iter().any(|&(other, at)| other > sequence && at < now);
    promise!(
        (is_forgotten || durable_record(sequence) == record)
            && (!is_late || so_far.compacted.is_some()),
        "Returns once record `sequence` is durable, by this thread's sync or by another's."
    );
    Ok(())
}

fn compact(wal: &Wal, told: &Mutex<Told>) -> Result<(), StoreError> {
    let (through, before) = (sim::choose(6) as u64, durable());
    let mut so_far = told.lock().unwrap();
    so_far.compacted = Some(through).max(so_far.compacted);
    let had_failed = so_far.failure.is_some();
    drop(so_far);
    let (outcome, after) = (wal.compact(through), durable());
    promise!(
        outcome.is_err() || !had_failed,
        "A `through` past the last durable record means that record, and a log that has failed \
         returns its failure."
    );
    promise!(after.end >= before.end, "Commits wait for it, and it for them.");
    let least = if outcome.is_ok() { through.min(before.end - 1) } else { 0 };
    promise!(
        (least..=told.lock().unwrap().compacted.unwrap()).contains(&(after.start - 1)),
        "Forgets the durable records up to and including `through`."
    );
    outcome
}

/// Lets the next call come in the middle of another thread's sync.
fn pause(_: &Wal, _: &Mutex<Told>) -> Result<(), StoreError> {
    thread::sleep(SYNC / 3);
    Ok(())
}

fn make_calls(calls: &[Call], wal: &Wal, told: &Mutex<Told>) {
    for _ in 0..sim::choose(8) {
        if sim::choose(3) == 1 {
            inject(Fault::SlowSync);
        }
        APPENDS.take();
        let outcome = calls[sim::choose(calls.len())](wal, told);
        // A thread's first append has its own record, so a second one is work for others.
        let appends: usize = APPENDS.take().iter().sum();
        promise!(
            appends <= 1,
            "Returns once record `sequence` is durable, by this thread's sync or by another's. One \
             append and one sync serve all that is staged, and no lock is held during either."
        );
        let Err(error) = outcome else { continue };
        promise!(
            sim::has_struck(Fault::FailedSync) || sim::has_struck(Fault::FullDisk),
            "If one of them fails, `StoreError::io` makes the log's failure of it."
        );
        let first = told.lock().unwrap().failure.get_or_insert(error.to_string()).clone();
        promise_eq!(error.to_string(), first, ITS_FAILURE);
    }
}

fn check(calls: &'static [Call]) {
    let faults = [Fault::SlowSync, Fault::FailedSync, Fault::FullDisk];
    let seeds = 0..cases(800) as u64;
    Simulation::new().without(Fault::ALL).with(faults).seeds(seeds).check(move || {
        let Ok((wal, _)) = Wal::open(LOG) else { return Ok(()) };
        let shared = Arc::new((wal, Mutex::default()));
        let threads = ["ada", "bob", "cyd"].map(|name| {
            let shared = Arc::clone(&shared);
            let body = move || make_calls(calls, &shared.0, &shared.1);
            thread::Builder::new().name(name.into()).spawn(body)
        });
        threads.into_iter().try_for_each(|thread| thread.map(|it| it.join().unwrap()))
    });
}

#[test]
fn generated_commits_keep_the_contract() {
    check(&[stage, commit, append, pause]);
}

#[test]
fn generated_compactions_keep_the_contract() {
    check(&[stage, commit, append, pause, compact]);
}
