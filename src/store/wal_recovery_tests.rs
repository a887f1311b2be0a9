//! What [`Wal::open`] makes of whatever a crash, or worse, has left.

use super::fixture::{
    LOG, after_a_power_cut, alone, batch_of, check, durable_log, inject, log_of, payloads, put_log,
};
use super::format::{self, FILE_HEADER, Parsed, RECORD_HEADER};
use super::{StoreError, Wal, fs};
use crate::contract::{Case, generate, promise};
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

/// A log of a few batches, with harm done to some of its records.
fn damaged_log(case: &mut Case) -> Vec<u8> {
    let (mut log, mut starts) = (format::file_header(1), Vec::new());
    let payloads = [vec![b'a'; 10], vec![], vec![b'a'; 3], vec![b'a'; 700], batch_of(&["inner"])];
    while case.more(2) {
        let mut batch = Vec::new();
        while batch.is_empty() || case.more(1) {
            let payload = if case.one_in(40) { vec![b'a'; 70_000] } else { case.pick(&payloads) };
            starts.push(log.len() + batch.len());
            case.note(format_args!("{} bytes at {}", payload.len(), log.len() + batch.len()));
            format::write_record(&mut batch, &payload);
        }
        log.extend(batch);
    }
    // From the back, so that lost bytes move no record that is still to be harmed.
    for start in starts.into_iter().rev() {
        if !case.one_in(3) {
            continue;
        }
        let at = (start + case.pick(&[0, 5, RECORD_HEADER, 600])).min(log.len() - 1);
        let harm = case.pick(&["flip a bit", "lose up to 7 bytes", "zero the rest of the block"]);
        case.note(format_args!("{harm} at {at}"));
        let end = |end: usize| end.min(log.len());
        let (lost, block) = (at..end(at + 7), at..end((at + 1).next_multiple_of(512)));
        match harm {
            "flip a bit" => log[at] ^= 1,
            "lose up to 7 bytes" => drop(log.drain(lost)),
            _ => log[block].fill(0),
        }
    }
    log
}

/// It is not one if an intact record header starts at any offset past the first bad record, unless
/// `format::is_torn_batch(&log, range_of_the_bad_record)` says that a power cut explains this. A bad
/// record is as long as its header says, or if that cannot be believed, as long as a header.
#[test]
fn generated_damage_is_a_torn_tail_unless_an_intact_header_follows_it() {
    generate(600, |case| {
        let log = damaged_log(case);
        check(0, 1, move || {
            let (mut intact, mut start) = (Vec::new(), FILE_HEADER);
            while let Parsed::Record(payload) = format::read_record(&log[start..]) {
                intact.push(payload);
                start += RECORD_HEADER + payload.len();
            }
            let end = match format::read_record(&log[start..]) {
                Parsed::BadPayload(length) => start + RECORD_HEADER + length,
                _ => start + RECORD_HEADER,
            };
            let is_rubble = |at| matches!(format::read_record(&log[at..]), Parsed::BadHeader);
            if (end..log.len()).all(is_rubble) || format::is_torn_batch(&log, start..end) {
                return assert_recovers(&log, &intact, "a torn tail");
            }
            let error = assert_refused(&log, "an intact header follows the bad record");
            promise!(
                matches!(error, StoreError::Damaged { offset, .. } if offset == start as u64),
                "That is `Damaged`, at the offset where the bad record starts."
            );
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

/// Scans `log`, the contents of `file`, and leaves the file durable and ending just after its
/// last intact record, torn or not.
#[test]
fn what_a_killed_process_left_unsynced_is_synced_or_else_not_reported() {
    for (records, tail) in [(2, ""), (2, "torn"), (0, ""), (0, "torn")] {
        let faults = [Fault::FailedSync, Fault::FullDisk];
        Simulation::new().without(Fault::ALL).with(faults).depth(1).check(move || {
            let intact = log_of(&RECORDS[..records]);
            let left = [&intact, tail.as_bytes()].concat();
            let opened = fs::File::create(LOG).and_then(|mut file| file.append(&left));
            if opened.is_ok() && Wal::open(LOG).is_ok() {
                assert_eq!(durable_log(), intact, "what a power cut would leave after a recovery");
            } else {
                assert!(faults.into_iter().any(sim::has_struck), "it failed on a sound disk");
            }
            Ok(())
        });
    }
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
