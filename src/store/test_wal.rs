//! Tests of [`Wal`], which must catch the mistakes hidden in it (chapter 9).
//!
//! The doc comments in `wal.rs` are the promises to check. Your tests run on a simulated disk:
//!
//! - `alone(|| …)` runs a scenario once, and `explore(|| …)` in many orders of its threads. Both
//!   take a plain `fn()`, so the closure can capture nothing: put a loop over cases inside it.
//! - `fs::read(LOG)` is the bytes that a read sees, and `durable_log()` those that are synced.
//! - `durable_record(n)` is record `n`, if a power cut at this moment would leave it.
//! - `put_log(bytes)` makes those bytes the log's contents.
//! - `inject(Fault::FullDisk)` lets only half of the next write in, and `inject(Fault::FailedSync)`
//!   fails the next sync.

use std::sync::Arc;

use super::fixture::{LOG, alone, durable_log, durable_record, explore, inject, put_log};
use super::{Wal, fs};
use crate::explore::thread;
use crate::sim::Fault;

#[test]
fn a_record_is_there_when_the_log_is_opened_again() {
    alone(|| {
        let (wal, _) = Wal::open(LOG).unwrap();
        assert_eq!(wal.append(b"ada").unwrap(), 1);
        drop(wal);
        let (_, recovery) = Wal::open(LOG).unwrap();
        assert!(recovery.records().eq([(1, &b"ada"[..])]));
    });
}

// ANCHOR: solution
#[test]
fn every_append_returns_and_only_once_it_is_durable() {
    explore(|| {
        let wal = Arc::new(Wal::open(LOG).unwrap().0);
        let writers = [wal.clone(), wal.clone(), wal].map(|wal| {
            thread::spawn(move || {
                let sequence = wal.append(b"ada").unwrap();
                assert!(durable_record(sequence).is_some());
            })
        });
        writers.into_iter().for_each(|writer| writer.join().unwrap());
    });
}

#[test]
fn a_full_disk_stops_the_log_and_a_restart_mends_it() {
    alone(|| {
        let (wal, _) = Wal::open(LOG).unwrap();
        inject(Fault::FullDisk);
        assert!(wal.append(b"ada").is_err());
        assert!(wal.append(b"bob").is_err());
        drop(wal);

        Wal::open(LOG).unwrap().0.append(b"cyd").unwrap();
        assert_eq!(durable_record(1).unwrap(), b"cyd");
    });
}

#[test]
fn damage_before_an_intact_record_is_refused() {
    alone(|| {
        let (wal, _) = Wal::open(LOG).unwrap();
        wal.append(b"ada").unwrap();
        let in_the_first = durable_log().len() - 1;
        wal.append(b"bob").unwrap();
        drop(wal);

        let mut log = fs::read(LOG).unwrap();
        log[in_the_first] ^= 1;
        put_log(&log);
        assert!(Wal::open(LOG).is_err());
    });
}
// ANCHOR_END: solution
