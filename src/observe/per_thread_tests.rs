use std::collections::BTreeSet;
use std::{ptr, thread};

use super::per_thread::PerThread;

fn address_of_mine(slots: &PerThread<u8>) -> usize {
    ptr::from_ref(slots.local()).addr()
}

/// The slots that `threads` new threads get, one after the other.
fn taken_by(threads: usize, slots: &PerThread<u8>) -> BTreeSet<usize> {
    let ask = |_| thread::scope(|scope| scope.spawn(|| address_of_mine(slots)).join().unwrap());
    (0..threads).map(ask).collect()
}

/// A thread keeps its number.
#[test]
fn a_thread_keeps_its_slot() {
    let slots = PerThread::default();
    let first = address_of_mine(&slots);
    assert_eq!(address_of_mine(&slots), first, "the second call gave another slot");
    taken_by(1, &slots);
    assert_eq!(address_of_mine(&slots.clone()), first, "another thread moved this one's slot");
}

/// 0 for the first thread that asks, 1 for the second, and so on.
#[test]
fn threads_in_a_row_get_a_slot_each() {
    // Other tests' threads take numbers in between, so an attempt can fail by chance.
    let slots = PerThread::default();
    assert!((0..100).any(|_| taken_by(4, &slots).len() == 4), "threads share while slots are free");
}

/// The calling thread's slot: the one at its `thread_number`, counted round the row.
#[test]
fn threads_share_slots_when_there_are_too_few() {
    let slots = PerThread::<u8>::with_slots(2);
    let all = slots.iter().map(|slot| ptr::from_ref(slot).addr()).collect();
    assert!(taken_by(5, &slots).is_subset(&all));
}

/// A thread keeps its number.
#[test]
fn a_threads_place_is_the_same_in_every_row() {
    let place =
        |slots: &PerThread<u8>| slots.iter().position(|it| ptr::eq(it, slots.local())).unwrap();
    for _ in 0..40 {
        let places =
            thread::spawn(move || [32, 32, 4].map(|slots| place(&PerThread::with_slots(slots))));
        let [first, second, short] = places.join().unwrap();
        assert_eq!((second, short), (first, first % 4));
    }
}
