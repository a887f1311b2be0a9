//! The store on a simulated disk that fills, fails and loses power.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use super::{DbTaskOptions, DbTaskQueue, StoreError, Task, TaskSink, Wal, fs, replace_file};
use crate::sim::{self, Fault, Simulation};

const MINUTE: Duration = Duration::from_secs(60);

fn every_run_with(faults: &[Fault], depth: usize) -> Simulation {
    Simulation::new().without(Fault::ALL).with(faults).depth(depth).preemptions(0)
}

/// A server appends two records in each life, with a compaction between them. It checks at each
/// start that the last record that it acknowledged is there, and at the end it loses power.
fn no_acknowledged_record_is_lost() -> io::Result<()> {
    let acknowledged = Arc::new(AtomicU64::new(0));
    let server = sim::host("server", move || {
        let (wal, recovery) = Wal::open("data/log")?;
        let last = recovery.records().last().map_or(0, |(sequence, _)| sequence);
        assert!(last >= acknowledged.load(SeqCst), "the log ends at record {last}");
        // A program may act on what it has recovered, so that must be durable too.
        acknowledged.store(last, SeqCst);
        acknowledged.store(wal.append(b"first")?, SeqCst);
        if last == 0 {
            acknowledged.store(wal.append(b"second")?, SeqCst);
            wal.compact(1)?;
        }
        Ok(())
    });
    sim::sleep(MINUTE);
    server.crash();
    sim::calm();
    server.start();
    Ok(())
}

#[test]
fn reopening_after_a_failed_sync_does_not_trust_the_cache() {
    let report = every_run_with(&[Fault::FailedSync], 2).check(no_acknowledged_record_is_lost);
    assert!(report.is_exhaustive());
}

#[test]
fn a_crash_a_kill_or_a_full_disk_at_any_step_loses_no_acknowledged_record() {
    let faults = [Fault::Crash, Fault::Kill, Fault::FullDisk];
    assert!(every_run_with(&faults, 1).check(no_acknowledged_record_is_lost).is_exhaustive());
    let torn = every_run_with(&[Fault::Crash, Fault::TornWrite], 0).seeds(0..40);
    torn.check(no_acknowledged_record_is_lost);
}

#[test]
fn a_rename_that_is_refused_a_few_times_fails_nothing() {
    let report = every_run_with(&[Fault::RefusedRename], 3).check(|| {
        let (wal, _) = Wal::open("log")?;
        wal.compact(wal.append(b"ada")?)?;
        replace_file("scores", b"new")?;
        assert_eq!(fs::read("scores")?, b"new");
        Ok(())
    });
    assert!(report.is_exhaustive() && report.faults(Fault::RefusedRename) > 0);
}

#[test]
fn a_rename_that_is_always_refused_is_an_error_and_leaves_no_draft() {
    let always: String = (0..8).map(|attempt| format!("-m{attempt}.1")).collect();
    every_run_with(&[Fault::RefusedRename], 0).replay(&format!("s2{always}")).check(|| {
        assert!(replace_file("scores", b"new").is_err());
        assert!(!fs::exists("scores")? && !fs::exists("scores.tmp")?);
        Ok(())
    });
}

#[test]
fn deleting_the_lock_file_lets_nobody_in_even_during_a_compaction() {
    let report = every_run_with(&[], 2).preemptions(2).check(|| {
        let (wal, _) = Wal::open("log")?;
        wal.append(b"ada")?;
        fs::remove_file("log.lock")?;
        let second = crate::sync::thread::spawn(|| Wal::open("log").map(drop));
        wal.compact(1)?;
        assert!(matches!(second.join().unwrap(), Err(StoreError::InUse { .. })));
        Ok(())
    });
    assert!(report.is_exhaustive());
}

#[test]
fn catching_up_with_a_backlog_copies_it_about_once() {
    /// Stalls on the first task, and adds up the log's length each time that a compaction changes it.
    struct Stalled {
        length: usize,
        copied: Arc<AtomicU64>,
    }

    impl TaskSink for Stalled {
        fn apply(&mut self, sequence: u64, _: &Task) -> io::Result<()> {
            if sequence == 1 {
                sim::sleep(MINUTE);
            }
            let length = fs::read("tasks.wal")?.len();
            if length < std::mem::replace(&mut self.length, length) {
                self.copied.fetch_add(length as u64, SeqCst);
            }
            Ok(())
        }

        fn checkpoint(&mut self, _: u64) -> io::Result<()> {
            Ok(())
        }
    }

    every_run_with(&[], 0).check(|| {
        let copied = Arc::new(AtomicU64::new(0));
        let sink = Stalled { length: 0, copied: Arc::clone(&copied) };
        let queue = DbTaskQueue::open(".", sink, DbTaskOptions::new().checkpoint_bytes(200))?;
        for _ in 0..100 {
            queue.enqueue(Task::new("key", [0; 100]), drop).unwrap();
        }
        sim::sleep(MINUTE / 2);
        let backlog = fs::read("tasks.wal")?.len() as u64;
        queue.stop(MINUTE)?;
        let copied = copied.load(SeqCst);
        assert!(0 < copied && copied <= backlog + backlog / 10, "{copied} for {backlog} bytes");
        assert_eq!(Wal::open("tasks.wal")?.1.records().len(), 0);
        Ok(())
    });
}
