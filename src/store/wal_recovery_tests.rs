//! What [`Wal::open`] makes of whatever a crash, or worse, has left.

use super::fixture::{
    LOG, after_a_power_cut, alone, batch_of, check, durable_log, durable_record, inject, log_of,
    payloads, put_log,
};
use super::format::{self, RECORD_HEADER};
use super::{StoreError, Wal, fs};
use crate::contract::{generate, promise};
use crate::explore::Dice;
use crate::sim::{self, Fault, Simulation};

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

#[test]
fn generated_damage_is_a_torn_tail_unless_an_intact_header_follows_it() {
    generate(200, |case| {
        let harms = case.list(3, |case| case.pick(&["nothing", "payload", "header"]));
        case.note(format_args!("the part of each record that is damaged: {harms:?}"));
        check(0, 1, move || {
            let records = vec![&b"ada joined"[..]; harms.len()];
            let (mut log, start_of) = (log_of(&records), |index| log_of(&records[..index]).len());
            for (index, &harm) in harms.iter().enumerate() {
                log[start_of(index)] ^= u8::from(harm == "header");
                log[start_of(index) + RECORD_HEADER] ^= u8::from(harm == "payload");
            }
            let intact = harms.iter().take_while(|&&harm| harm == "nothing").count();
            if harms.iter().skip(intact + 1).all(|&harm| harm == "header") {
                return assert_recovers(&log, &records[..intact], "a torn tail");
            }
            let error = assert_refused(&log, "an intact header follows the bad record");
            let is_right = matches!(error, StoreError::Damaged { offset, .. } if offset == start_of(intact) as u64);
            promise!(is_right, "That is `Damaged`, at the offset where the bad record starts.");
        });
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
                        written.push((0..below(30)).map(|_| below(256) as u8).collect::<Vec<_>>());
                        wal.stage(written.last().unwrap()).unwrap();
                    }
                    let _ = wal.commit();
                }
                let (mut log, safe) = (fs::read(LOG).unwrap(), log_of(&written[..acknowledged]));
                log.truncate(safe.len() + below(log.len() - safe.len() + 1));
                let zeros = below(2) == 0;
                log.extend((0..below(3) * 20).map(|_| if zeros { 0 } else { below(256) as u8 }));
                put_log(&log);
            }
        }
    });
}
