// Exercise 9: The write-ahead log (book/src/ch09_wal.md)
//
// This file is for the last step. Add tests to it that accept the engine's own code, and fail
// on each of the mistakes that the grader hides in that code.
//
//   1. Append, from one thread
//   2. Share a sync between threads
//   3. Recover
//   4. Compact
//   5. Write the tests (test_wal.rs)
//
// Grade it:  cargo run -- check 9   (or `watch 9`)
// Stuck?     cargo run -- hint 9
//
// Revision: 2
// As handed out: 56cc13b222657b46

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

// The imports are for the tests that you will write.
#![allow(unused_imports)]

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
