//! Litmus tests: tiny programs whose allowed outcomes the C++20 rules settle.
//!
//! Each test names the whole set of outcomes, so it fails both for an allowed one that is missing
//! and for a forbidden one that appears.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};

use super::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};
use super::atomic::{AtomicU32, fence};
use super::{Coverage, Explorer, thread};

/// What one thread does with the atomics `x` and `y`, which start at 0. It returns what it loaded.
type Part = fn(&AtomicU32, &AtomicU32, Orderings) -> Vec<u32>;

/// For the stores and for the loads that a test is about.
type Orderings = (Ordering, Ordering);

const RELAXED: Orderings = (Relaxed, Relaxed);
const PAIRED: Orderings = (Release, Acquire);
const SEQ_CST: Orderings = (SeqCst, SeqCst);

/// Every outcome, each as the digits that the parts loaded, in the order of the parts.
fn outcomes(orderings: Orderings, parts: &[Part]) -> Vec<String> {
    let ((found, all), parts) = (mpsc::channel(), parts.to_vec());
    let report = Explorer::new().preemptions(usize::MAX).check(move || {
        let atomics = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
        let start = |&part: &Part| {
            let atomics = Arc::clone(&atomics);
            thread::spawn(move || part(&atomics[0], &atomics[1], orderings))
        };
        let others: Vec<_> = parts[1..].iter().map(start).collect();
        let mut loaded = parts[0](&atomics[0], &atomics[1], orderings);
        loaded.extend(others.into_iter().flat_map(|other| other.join().unwrap()));
        found.send(loaded.iter().map(u32::to_string).collect::<String>()).unwrap();
    });
    assert_eq!(report.coverage(), Coverage::Complete);
    BTreeSet::from_iter(all.try_iter()).into_iter().collect()
}

fn write_then_announce(data: &AtomicU32, flag: &AtomicU32, (store, _): Orderings) -> Vec<u32> {
    data.store(1, Relaxed);
    flag.store(1, store);
    vec![]
}

fn look_then_read(data: &AtomicU32, flag: &AtomicU32, (_, load): Orderings) -> Vec<u32> {
    vec![flag.load(load), data.load(Relaxed)]
}

#[test]
fn message_passing_needs_both_the_release_and_the_acquire() {
    let parts: &[Part] = &[write_then_announce, look_then_read];
    for weak in [RELAXED, (Release, Relaxed), (Relaxed, Acquire)] {
        assert_eq!(outcomes(weak, parts), ["00", "01", "10", "11"]);
    }
    assert_eq!(outcomes(PAIRED, parts), ["00", "01", "11"]);
}

#[test]
fn fences_pass_a_message_through_relaxed_operations() {
    let writer: Part = |data, flag, _| {
        data.store(1, Relaxed);
        fence(Release);
        flag.store(1, Relaxed);
        vec![]
    };
    let reader: Part = |data, flag, _| {
        let seen = flag.load(Relaxed);
        fence(Acquire);
        vec![seen, data.load(Relaxed)]
    };
    assert_eq!(outcomes(RELAXED, &[writer, reader]), ["00", "01", "11"]);
    assert_eq!(outcomes(PAIRED, &[writer, look_then_read]), ["00", "01", "11"]);
    assert_eq!(outcomes(PAIRED, &[write_then_announce, reader]), ["00", "01", "11"]);
    assert_eq!(outcomes(RELAXED, &[writer, look_then_read]), ["00", "01", "10", "11"]);
    assert_eq!(outcomes(RELAXED, &[write_then_announce, reader]), ["00", "01", "10", "11"]);
}

#[test]
fn store_buffering_is_ruled_out_only_by_seq_cst() {
    fn raise_and_look(mine: &AtomicU32, theirs: &AtomicU32, (store, load): Orderings) -> Vec<u32> {
        mine.store(1, store);
        vec![theirs.load(load)]
    }
    let parts: &[Part] = &[raise_and_look, |x, y, orderings| raise_and_look(y, x, orderings)];
    for weak in [RELAXED, PAIRED, (SeqCst, Acquire), (Release, SeqCst)] {
        assert_eq!(outcomes(weak, parts), ["00", "01", "10", "11"]);
    }
    assert_eq!(outcomes(SEQ_CST, parts), ["01", "10", "11"]);
}

#[test]
fn seq_cst_fences_rule_out_store_buffering_too() {
    fn raise_and_look(mine: &AtomicU32, theirs: &AtomicU32, (order, _): Orderings) -> Vec<u32> {
        mine.store(1, Relaxed);
        fence(order);
        vec![theirs.load(Relaxed)]
    }
    let parts: &[Part] = &[raise_and_look, |x, y, orderings| raise_and_look(y, x, orderings)];
    assert_eq!(outcomes(PAIRED, parts), ["00", "01", "10", "11"]);
    assert_eq!(outcomes(SEQ_CST, parts), ["01", "10", "11"]);
}

/// Independent reads of independent writes (IRIW).
#[test]
fn two_readers_may_disagree_on_which_store_came_first_unless_all_is_seq_cst() {
    fn write(atomic: &AtomicU32, (store, _): Orderings) -> Vec<u32> {
        atomic.store(1, store);
        vec![]
    }
    let parts: &[Part] = &[
        |x, y, (_, load)| vec![x.load(load), y.load(load)],
        |x, y, (_, load)| vec![y.load(load), x.load(load)],
        |x, _, orderings| write(x, orderings),
        |_, y, orderings| write(y, orderings),
    ];
    let mut all: Vec<String> = (0..16).map(|bits| format!("{bits:04b}")).collect();
    assert_eq!(outcomes(PAIRED, parts), all);
    all.retain(|outcome| outcome != "1010");
    assert_eq!(outcomes(SEQ_CST, parts), all);
}

#[test]
fn the_order_of_seq_cst_operations_need_not_be_that_in_which_they_ran() {
    fn look(first: &AtomicU32, second: &AtomicU32, (fenced, load): Orderings) -> Vec<u32> {
        let seen = first.load(load);
        fence(fenced);
        vec![seen, second.load(SeqCst)]
    }
    let parts: &[Part] = &[
        look,
        |x, y, orderings| look(y, x, orderings),
        |x, _, _| (x.store(1, SeqCst), vec![]).1,
        |_, y, _| (y.store(1, SeqCst), vec![]).1,
    ];
    let disagree = |orderings| outcomes(orderings, parts).contains(&"1010".into());
    assert_eq!([PAIRED, (Release, SeqCst), (SeqCst, Relaxed)].map(disagree), [true, false, false]);
}

#[test]
fn coherence_keeps_a_reader_from_going_back_in_time() {
    let writer: Part = |x, _, _| {
        x.store(1, Relaxed);
        x.store(2, Relaxed);
        vec![]
    };
    let reader: Part = |x, _, _| vec![x.load(Relaxed), x.load(Relaxed)];
    assert_eq!(outcomes(RELAXED, &[reader, writer]), ["00", "01", "02", "11", "12", "22"]);
}

#[test]
fn coherence_gives_two_writers_one_order() {
    fn write_and_read(x: &AtomicU32, value: u32) -> Vec<u32> {
        x.store(value, Relaxed);
        vec![x.load(Relaxed)]
    }
    let parts: &[Part] = &[|x, _, _| write_and_read(x, 1), |x, _, _| write_and_read(x, 2)];
    assert_eq!(outcomes(RELAXED, parts), ["11", "12", "22"]);
}

#[test]
fn two_relaxed_updates_never_read_the_same_value() {
    let add: Part = |x, _, _| vec![x.fetch_add(1, Relaxed)];
    assert_eq!(outcomes(RELAXED, &[add, add]), ["01", "10"]);
}

#[test]
fn an_update_continues_a_release_sequence_and_a_store_does_not() {
    let update: Part = |_, flag, _| {
        let _ = flag.compare_exchange(1, 2, Relaxed, Relaxed);
        vec![]
    };
    let store: Part = |_, flag, _| {
        if flag.load(Relaxed) == 1 {
            flag.store(2, Relaxed);
        }
        vec![]
    };
    let with = |third| outcomes(PAIRED, &[write_then_announce, look_then_read, third]);
    assert_eq!(with(update), ["00", "01", "11", "21"]);
    assert_eq!(with(store), ["00", "01", "11", "20", "21"]);
}

/// C++20 allows both loads to see 1. The explorer's documented limit is that they never do.
#[test]
fn load_buffering_is_left_out() {
    fn read_and_write(from: &AtomicU32, to: &AtomicU32) -> Vec<u32> {
        let seen = from.load(Relaxed);
        to.store(1, Relaxed);
        vec![seen]
    }
    let parts: &[Part] = &[|x, y, _| read_and_write(x, y), |x, y, _| read_and_write(y, x)];
    assert_eq!(outcomes(RELAXED, parts), ["00", "01", "10"]);
}

#[test]
fn a_stale_load_is_shown_with_its_atomic_and_replays() {
    let scenario = || {
        let atomics = Arc::new([AtomicU32::new(0), AtomicU32::new(0)]);
        let theirs = Arc::clone(&atomics);
        let reader = thread::spawn(move || look_then_read(&theirs[0], &theirs[1], RELAXED));
        write_then_announce(&atomics[0], &atomics[1], RELAXED);
        assert_ne!(reader.join().unwrap(), [1, 0]);
    };
    let failure = Explorer::new().run(scenario).unwrap_err();
    assert!(failure.to_string().contains("load A1 = 0 (stale: misses 1)"), "{failure}");
    let explained = failure.to_string().replace(char::is_numeric, "");
    let expected =
        "thread 's Relaxed load of A (litmus_tests.rs:)\n  misses main's Relaxed store of  (";
    assert!(explained.contains(expected), "{failure}");
    // The sample of a replay line of version 2.
    assert_eq!(failure.schedule(), "v2tes-m1.1");
    let again = Explorer::new().replay(failure.schedule()).run(scenario).unwrap_err();
    assert_eq!(again.message(), failure.message());
    Explorer::new().weak_memory(false).check(scenario);
}
