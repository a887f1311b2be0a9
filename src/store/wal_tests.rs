//! The contract of [`Wal`], on a disk that misbehaves to order.

use std::sync::Arc;

use super::fixture::{
    LOG, SYNC, after_a_power_cut, alone, batch_of, check, count_syncs, durable_log, durable_record,
    explore, inject, log_of,
};
use super::format::{FILE_HEADER, Parsed, RECORD_HEADER, read_record};
use super::log_file::APPENDS;
use super::scratch::Scratch;
use super::{StoreError, Wal, fs};
use crate::contract::{cases, generate, promise, promise_eq};
use crate::explore::{Instant, thread};
use crate::sim::Fault;

fn fresh() -> Arc<Wal> {
    Arc::new(Wal::open(LOG).unwrap().0)
}

/// If the append is acknowledged, a power cut must leave the record.
fn append(wal: &Wal, record: &str) -> bool {
    let Ok(sequence) = wal.append(record.as_bytes()) else { return false };
    let durable = durable_record(sequence).is_some_and(|kept| kept == record.as_bytes());
    assert!(durable, "{record:?} was acknowledged as record {sequence} before it was synced");
    true
}

fn appender(wal: &Arc<Wal>, record: &'static str) -> thread::JoinHandle<bool> {
    let wal = Arc::clone(wal);
    thread::spawn(move || append(&wal, record))
}

mod appending {
    use super::*;

    #[test]
    fn records_are_numbered_from_1_and_are_durable_once_acknowledged() {
        alone(|| {
            let wal = fresh();
            assert_eq!(wal.append(b"ada").unwrap(), 1);
            assert_eq!(durable_log(), log_of(&["ada"]), "a power cut would lose the record");
            assert_eq!(wal.append(b"").unwrap(), 2);
            assert_eq!(durable_log(), log_of(&["ada", ""]));
        });
    }

    /// A record over `MAX_RECORD` is `StoreError::TooLarge` and takes no number.
    #[test]
    fn a_record_over_the_limit_is_refused_and_costs_no_number() {
        let folder = Scratch::new();
        let (wal, _) = Wal::open(folder.join(LOG)).unwrap();
        let refused = wal.append(&vec![0; Wal::MAX_RECORD + 1]);
        assert!(matches!(refused, Err(StoreError::TooLarge { .. })), "{refused:?}");
        // The limit is on each record, and not on what is staged together.
        for (length, number) in [1, Wal::MAX_RECORD, 1].into_iter().zip(1..) {
            assert_eq!(wal.stage(&vec![0; length]).ok(), Some(number), "staging {length} bytes");
        }
        let written = std::fs::metadata(folder.join(LOG)).unwrap().len();
        assert_eq!(written, FILE_HEADER as u64, "`stage` wrote to the file");
    }

    #[test]
    fn nothing_is_written_behind_the_fragment_that_a_full_disk_left() {
        alone(|| {
            let wal = fresh();
            wal.append(b"ada").unwrap();
            inject(Fault::FullDisk);
            let error = wal.append(b"bob").unwrap_err().to_string();
            assert!(error.contains(LOG), "the error does not name the file: {error}");

            let with_the_fragment = fs::read(LOG).unwrap();
            assert!(wal.append(b"cyd").is_err(), "a record behind a fragment cannot be recovered");
            assert!(wal.stage(b"dee").is_err(), "a failed log took another record");
            assert_eq!(fs::read(LOG).unwrap(), with_the_fragment);
        });
    }

    #[test]
    fn a_failed_sync_is_not_acknowledged_and_not_tried_again() {
        alone(|| {
            let (wal, syncs) = (fresh(), count_syncs());
            inject(Fault::FailedSync);
            assert!(wal.append(b"ada").is_err());
            assert!(
                wal.append(b"bob").is_err(),
                "a second sync can succeed without the first one's data"
            );
            assert_eq!(syncs(), 1);
        });
    }
}

mod group_commit {
    use super::*;

    #[test]
    fn generated_batches_stay_in_memory_and_then_share_one_append_and_one_sync() {
        const STAGE: &str = "Adds a record in memory only, and returns its sequence number.";
        const COMMIT: &str =
            "One append and one sync serve all that is staged, and no lock is held during either.";
        generate(20, |case| {
            let shapes = [(3, 1), (0, 0), (1, 0), (2, 600), (1100, 1), (3, cases(400_000))];
            let batches = [(); 2].map(|()| case.pick(&shapes));
            case.note(format_args!("commits of so many records of so many bytes: {batches:?}"));
            check(0, 1, move || {
                let (wal, mut log, mut last) = (fresh(), durable_log(), 0);
                for (count, size) in batches {
                    let (records, syncs) = (vec![vec![b'a'; size]; count], count_syncs());
                    for record in &records {
                        last += 1;
                        promise_eq!(wal.stage(record).unwrap(), last, STAGE);
                    }
                    promise!(fs::read(LOG).unwrap() == log, STAGE);
                    APPENDS.take();
                    wal.commit().unwrap();
                    let ([appends, appends_under_a_lock], once) = (APPENDS.take(), count.min(1));
                    let calls = (appends, appends_under_a_lock, syncs() as usize);
                    promise_eq!(calls, (once, 0, once), COMMIT);
                    log.extend(batch_of(&records));
                    promise!(durable_log() == log, COMMIT);
                }
            });
        });
    }

    /// The next `commit` or `append` writes it; a drop does not.
    #[test]
    fn a_drop_writes_nothing() {
        alone(|| {
            fresh().stage(b"ada").unwrap();
            assert_eq!(fs::read(LOG).unwrap().len(), FILE_HEADER);
        });
    }

    // ANCHOR: explored
    #[test]
    fn nothing_is_acknowledged_before_its_own_sync_has_returned() {
        explore(|| {
            let wal = fresh();
            for writer in ["ada", "bob", "cyd"].map(|record| appender(&wal, record)) {
                assert!(writer.join().unwrap(), "an append failed on a sound disk");
            }
        });
    }
    // ANCHOR_END: explored

    #[test]
    fn records_that_arrive_during_a_sync_share_the_next() {
        check(1, 50, || {
            let (wal, syncs) = (fresh(), count_syncs());
            for writer in ["a", "b", "c", "d"].map(|record| appender(&wal, record)) {
                assert!(writer.join().unwrap());
            }
            let syncs = syncs();
            assert!(syncs <= 2, "four records that arrived together took {syncs} syncs");
        });
    }

    /// One append and one sync serve all that is staged, and no lock is held during either.
    #[test]
    fn staging_does_not_wait_for_a_sync_in_progress() {
        check(1, 50, || {
            let (wal, start) = (fresh(), Instant::now());
            inject(Fault::SlowSync);
            let writer = appender(&wal, "ada");
            thread::sleep(SYNC / 2);
            wal.stage(b"bob").unwrap();
            assert!(start.elapsed() < SYNC, "`stage` waited: is the lock held during the sync?");
            wal.commit().unwrap();
            assert!(durable_record(2).is_some(), "a sync covered a record staged after it");
            writer.join().unwrap();
        });
    }

    /// That is the answer for every record that was not durable by then, and for no other.
    #[test]
    fn a_failure_reaches_every_waiter_but_takes_back_no_durable_record() {
        explore(|| {
            let wal = fresh();
            let writers = ["ada", "bob"].map(|record| appender(&wal, record));
            let first = append(&wal, "cyd");
            inject(Fault::FailedSync);
            assert!(first && !append(&wal, "dee"), "the log went on after a failed sync");
            let acknowledged = writers.map(|writer| writer.join().unwrap());
            let durable = (1..=4).filter(|&sequence| durable_record(sequence).is_some());
            let told = 1 + acknowledged.iter().filter(|&&yes| yes).count();
            assert_eq!(told, durable.count(), "records acknowledged, against records synced");
        });
    }

    #[test]
    fn real_threads_each_get_their_own_number() {
        let folder = Scratch::new();
        let (owned, _) = Wal::open(folder.join(LOG)).unwrap();
        let wal = &owned;
        let append_20 =
            move |id: u8| (0..20).map(|n| (wal.append(&[id, n]).unwrap(), [id, n])).collect();
        let mut all: Vec<(u64, [u8; 2])> = std::thread::scope(|threads| {
            let writers = [0, 1, 2, 3].map(|id| threads.spawn(move || -> Vec<_> { append_20(id) }));
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        });
        all.sort();
        let (numbers, records): (Vec<u64>, Vec<[u8; 2]>) = all.into_iter().unzip();
        assert!(numbers.into_iter().eq(1..=80));
        drop(owned);
        // Opening the log again would need `recover`, which is a later step.
        let log = std::fs::read(folder.join(LOG)).unwrap();
        let mut rest = &log[FILE_HEADER..];
        for record in records {
            assert!(matches!(read_record(rest), Parsed::Record(payload) if payload == record));
            rest = &rest[RECORD_HEADER + record.len()..];
        }
        assert_eq!(rest, b"", "what follows the last record");
    }
}

mod compacting {
    use super::*;

    fn numbers() -> Vec<u64> {
        after_a_power_cut().1.records().map(|(number, _)| number).collect()
    }

    #[test]
    fn the_rest_keep_their_numbers_and_none_is_used_again() {
        alone(|| {
            let wal = fresh();
            assert_eq!([b"a", b"b", b"c"].map(|record| wal.append(record).unwrap()), [1, 2, 3]);
            wal.compact(2).unwrap();
            wal.compact(1).unwrap();
            assert_eq!((numbers(), durable_record(3)), (vec![3], Some(b"c".to_vec())));
            wal.compact(3).unwrap();
            assert_eq!(durable_log().len(), FILE_HEADER);
            assert_eq!(after_a_power_cut().0.append(b"d").unwrap(), 4);
        });
    }

    #[test]
    fn a_record_that_is_only_staged_is_not_forgotten() {
        alone(|| {
            let wal = fresh();
            wal.append(b"a").unwrap();
            wal.stage(b"b").unwrap();
            wal.compact(u64::MAX).unwrap();
            wal.commit().unwrap();
            assert_eq!(numbers(), [2]);
        });
    }

    /// If it fails, the log has failed, as after a write. A crash leaves the old log or the new
    /// one. And of `commit`: If they all are, it does not touch the disk, and succeeds even on a
    /// log that has failed since.
    #[test]
    fn a_failed_compaction_keeps_the_old_log_and_stops_the_writes() {
        alone(|| {
            let wal = fresh();
            wal.append(b"a").unwrap();
            inject(Fault::FullDisk);
            assert!(wal.compact(1).is_err());
            assert!(wal.append(b"b").is_err() && wal.compact(1).is_err());
            assert!(
                wal.commit().is_ok(),
                "every record is durable, so a commit has nothing to fail at"
            );
            assert_eq!(numbers(), [1]);
        });
    }

    #[test]
    fn a_record_that_rotted_in_an_open_log_is_not_dropped_in_silence() {
        alone(|| {
            let wal = fresh();
            wal.append(b"a").and_then(|_| wal.append(b"b")).unwrap();
            let last_byte = durable_log().len() as u64 - 1;
            fs::File::open_or_create(LOG).unwrap().write_at(last_byte, b"c").unwrap();
            assert!(matches!(wal.compact(1), Err(StoreError::Damaged { .. })));
            assert!(matches!(wal.stage(b"c"), Err(StoreError::Damaged { .. })), "the log went on");
        });
    }

    #[test]
    fn a_compaction_does_not_undo_the_failure_of_an_append_that_races_it() {
        explore(|| {
            let wal = fresh();
            wal.append(b"old").unwrap();
            let theirs = Arc::clone(&wal);
            let writer = thread::spawn(move || theirs.append(b"new").err());
            inject(Fault::FailedSync);
            let errors = [wal.compact(1).err(), writer.join().unwrap()];
            assert!(errors.iter().any(Option::is_some), "a failed sync was acknowledged");
            let kept = wal.stage(b"bob").expect_err("the log has forgotten that a sync failed");
            for error in errors.into_iter().flatten() {
                let sentence = "A log that has failed returns that failure.";
                promise_eq!(kept.to_string(), error.to_string(), sentence);
            }
        });
    }

    #[test]
    fn appends_that_race_a_compaction_are_kept() {
        explore(|| {
            let wal = fresh();
            wal.append(b"old").unwrap();
            let writers = ["ada", "bob"].map(|record| appender(&wal, record));
            wal.compact(1).unwrap();
            assert_eq!(writers.map(|writer| writer.join().unwrap()), [true, true]);
            assert_eq!(numbers(), [2, 3]);
        });
    }
}
