//! The contract of [`Wal`], on a disk that misbehaves to order.

use std::sync::Arc;

use super::fixture::{
    LOG, SYNC, alone, check, count_syncs, durable_log, durable_record, explore, inject, put_log,
};
use super::format::{self, FILE_HEADER, RECORD_HEADER};
use super::scratch::Scratch;
use super::{Recovery, StoreError, Wal, fs};
use crate::explore::{Dice, Instant, thread};
use crate::sim::{self, Fault, Simulation};

fn fresh() -> Arc<Wal> {
    Arc::new(Wal::open(LOG).unwrap().0)
}

/// Opens a copy of what a power cut at this moment would leave.
fn after_a_power_cut() -> (Wal, Recovery) {
    fs::File::create("copy").unwrap().append(&durable_log()).unwrap();
    Wal::open("copy").unwrap()
}

fn batch_of<R: AsRef<[u8]>>(records: &[R]) -> Vec<u8> {
    let mut batch = Vec::new();
    records.iter().for_each(|record| format::write_record(&mut batch, record.as_ref()));
    batch
}

/// A log in which each record is a batch of its own.
fn log_of<R: AsRef<[u8]>>(records: &[R]) -> Vec<u8> {
    format::file_header(1).into_iter().chain(records.chunks(1).flat_map(batch_of)).collect()
}

fn payloads(recovery: &Recovery) -> Vec<&[u8]> {
    recovery.records().map(|(_, payload)| payload).collect()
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
        assert_eq!(wal.stage(&vec![0; Wal::MAX_RECORD]).unwrap(), 1);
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

    /// Adds a record in memory only, and returns its sequence number.
    #[test]
    fn staged_records_stay_in_memory_and_then_share_one_sync() {
        alone(|| {
            let (wal, syncs) = (fresh(), count_syncs());
            assert_eq!([b"a", b"b", b"c"].map(|record| wal.stage(record).unwrap()), [1, 2, 3]);
            assert_eq!(fs::read(LOG).unwrap().len(), FILE_HEADER, "`stage` wrote to the file");
            wal.commit().unwrap();
            assert_eq!(durable_log()[FILE_HEADER..], batch_of(&["a", "b", "c"]));
            wal.commit().unwrap();
            assert_eq!(syncs(), 1, "three records and an empty commit need one sync");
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
        let (numbers, records): (Vec<u64>, Vec<_>) = all.into_iter().unzip();
        assert!(numbers.into_iter().eq(1..=80));
        drop(owned);
        assert_eq!(payloads(&Wal::open(folder.join(LOG)).unwrap().1), records);
    }
}

mod recovering {
    use super::*;

    const RECORDS: [&[u8]; 5] = [b"ada joined", b"", b"bob", &[0; 20], b"the last one"];

    /// Where the first `count` of `RECORDS` end.
    fn end_of(count: usize) -> usize {
        log_of(&RECORDS[..count]).len()
    }

    /// Opens `log`, expecting `kept`; then appends, loses power, and expects that record too.
    #[track_caller]
    fn assert_recovers(log: &[u8], kept: &[&[u8]], case: &str) {
        put_log(log);
        let (wal, recovery) = Wal::open(LOG).unwrap_or_else(|error| panic!("{case}: {error}"));
        assert_eq!(payloads(&recovery), kept, "{case}");
        let intact = log_of(kept).len();
        let torn = log.len().checked_sub(intact).unwrap_or(log.len());
        assert_eq!(recovery.torn_bytes(), torn as u64, "{case}: the torn bytes");
        assert_eq!(durable_log().len(), intact, "{case}: the tail is still on the disk");

        assert_eq!(wal.append(b"new").unwrap(), kept.len() as u64 + 1, "{case}");
        let (_, again) = after_a_power_cut();
        assert_eq!(payloads(&again), [kept, &[b"new"]].concat(), "{case}: the second restart");
    }

    #[track_caller]
    fn assert_refused(log: &[u8], case: &str) -> StoreError {
        put_log(log);
        let Err(error) = Wal::open(LOG) else { panic!("{case}: the log was accepted") };
        assert_eq!(fs::read(LOG).unwrap(), log, "{case}: the file was changed");
        assert!(error.to_string().contains(LOG), "{case}: {error}");
        error
    }

    // ANCHOR: every_cut
    #[test]
    fn a_cut_at_any_byte_leaves_exactly_the_whole_records_before_it() {
        alone(|| {
            let log = log_of(&RECORDS);
            for cut in 0..=log.len() {
                let whole = (1..=RECORDS.len()).filter(|&count| end_of(count) <= cut).count();
                assert_recovers(&log[..cut], &RECORDS[..whole], &format!("cut at {cut}"));
            }
        });
    }
    // ANCHOR_END: every_cut

    /// That is `Damaged`, at the offset where the bad record starts. A log that the scan refuses is
    /// not touched.
    #[test]
    fn any_flipped_bit_is_refused_or_if_in_the_last_record_cut_off() {
        alone(|| {
            let clean = log_of(&RECORDS);
            for (at, bit) in (0..clean.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
                let (mut log, case) = (clean.clone(), format!("bit {bit} of byte {at} flipped"));
                log[at] ^= 1 << bit;
                let start = (0..RECORDS.len()).map(end_of).rfind(|&start| start <= at).unwrap_or(0);
                if start == end_of(4) {
                    assert_recovers(&log, &RECORDS[..4], &case);
                    continue;
                }
                match assert_refused(&log, &case) {
                    StoreError::Foreign { .. } if at < 8 => {}
                    StoreError::UnknownVersion { .. } if (8..12).contains(&at) => {}
                    StoreError::Damaged { offset, .. } => {
                        assert_eq!(offset, start as u64, "{case}")
                    }
                    other => panic!("{case}: {other}"),
                }
            }
        });
    }

    /// Finds the intact records at the start of `log`. What follows them must be a torn tail.
    #[test]
    fn zeros_or_a_garbage_length_at_the_end_are_a_torn_tail() {
        alone(|| {
            for tail in [&[0; 1][..], &[0; RECORD_HEADER], &[0; 4096], &[0xFF; 40]] {
                let log = [&log_of(&RECORDS), tail].concat();
                assert_recovers(&log, &RECORDS, &format!("{} bytes of {}", tail.len(), tail[0]));
            }
        });
    }

    #[test]
    fn a_power_cut_during_the_sync_of_a_batch_may_keep_any_of_its_blocks() {
        let batch = [[b'a'; 300]; 6];
        let every_tear = Simulation::new().without(Fault::ALL).with([Fault::TornWrite]).depth(1);
        let report = every_tear.preemptions(0).check(move || {
            let server = sim::host("server", move || {
                let (wal, recovery) = Wal::open(LOG)?;
                if let [first, rest @ ..] = &payloads(&recovery)[..] {
                    assert!(first == b"safe" && rest.iter().all(|record| *record == batch[0]));
                    return Ok(());
                }
                wal.append(b"safe")?;
                batch.iter().for_each(|record| drop(wal.stage(record)));
                inject(Fault::SlowSync);
                Ok(wal.commit()?)
            });
            server.crash();
            server.start();
            Ok(())
        });
        assert!(report.faults(Fault::TornWrite) > 10, "{report}");
    }

    /// It is not one if an intact record header starts at any offset past the first bad record,
    /// unless `format::is_torn_batch(&log, range_of_the_bad_record)` says that a power cut explains
    /// this.
    #[test]
    fn a_hole_before_a_later_batch_or_a_flipped_bit_within_the_last_is_damage() {
        alone(|| {
            let mut log = [format::file_header(1), batch_of(&[[b'a'; 300]; 6])].concat();
            log[600] ^= 1;
            assert_refused(&log, "a flipped bit");
            log[512..1024].fill(0);
            assert_refused(&[log, batch_of(&["later"])].concat(), "a hole in a synced batch");
        });
    }

    /// A bad record is as long as its header says, or if that cannot be believed, as long as a
    /// header.
    #[test]
    fn a_record_inside_a_torn_payload_is_only_payload() {
        alone(|| {
            let log = log_of(&[&b"ada"[..], &log_of(&RECORDS)]);
            assert_recovers(&log[..log.len() - 1], &[b"ada"], "a torn record that holds a log");
        });
    }

    /// Scans `log`, the contents of `file`, and leaves the file durable and ending just after its
    /// last intact record, torn or not.
    #[test]
    fn what_a_killed_process_left_unsynced_is_synced_before_it_is_reported() {
        alone(|| {
            put_log(&log_of(&["ada"]));
            fs::File::open_or_create(LOG).unwrap().write_at(0, &log_of(&["ada", "bob"])).unwrap();
            assert_eq!(Wal::open(LOG).unwrap().1.records().len(), 2);
            assert!(durable_record(2).is_some(), "a power cut would take back a replayed record");
        });
    }

    #[test]
    fn a_foreign_file_or_a_newer_version_is_named_and_left_alone() {
        alone(|| {
            let foreign = assert_refused(b"a shopping list\n", "a foreign file");
            assert!(matches!(foreign, StoreError::Foreign { .. }), "{foreign}");
            let mut newer = log_of(&RECORDS);
            newer[8] = 3;
            let error = assert_refused(&newer, "version 3").to_string();
            assert!(error.contains("version 3 at offset 8"), "{error}");
        });
    }

    #[test]
    fn random_crashes_lose_nothing_acknowledged_and_invent_nothing() {
        alone(|| {
            for seed in 1..=40_u64 {
                let mut dice = Dice::new(seed, 0);
                let mut below = move |bound| dice.below(bound);
                let (mut written, mut acknowledged) = (Vec::new(), 0);
                put_log(b"");
                for life in 0..6 {
                    let case = format!("seed {seed}, restart {life}");
                    let (wal, recovery) =
                        Wal::open(LOG).unwrap_or_else(|error| panic!("{case}: {error}"));
                    let found = payloads(&recovery);
                    assert!(found.len() >= acknowledged, "{case}: an acknowledged record is gone");
                    written.truncate(found.len());
                    assert_eq!(found, written, "{case}");

                    // The last batch is written but never synced, and the crash spoils any end of it.
                    for later_batches in (0..=below(3)).rev() {
                        if later_batches == 0 {
                            inject(Fault::FailedSync);
                        }
                        acknowledged = written.len();
                        for _ in 0..=below(4) {
                            written
                                .push((0..below(30)).map(|_| below(256) as u8).collect::<Vec<_>>());
                            wal.stage(written.last().unwrap()).unwrap();
                        }
                        let _ = wal.commit();
                    }
                    let (mut log, safe) =
                        (fs::read(LOG).unwrap(), log_of(&written[..acknowledged]));
                    log.truncate(safe.len() + below(log.len() - safe.len() + 1));
                    let zeros = below(2) == 0;
                    log.extend(
                        (0..below(3) * 20).map(|_| if zeros { 0 } else { below(256) as u8 }),
                    );
                    put_log(&log);
                }
            }
        });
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
        });
    }

    #[test]
    fn a_compaction_does_not_undo_the_failure_of_an_append_that_races_it() {
        explore(|| {
            let wal = fresh();
            wal.append(b"old").unwrap();
            let writer = appender(&wal, "new");
            inject(Fault::FailedSync);
            let is_compacted = wal.compact(1).is_ok();
            let is_appended = writer.join().unwrap();
            assert!(!is_compacted || !is_appended, "a failed sync was acknowledged");
            assert!(wal.stage(b"bob").is_err(), "the log has forgotten that a sync failed");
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
