use std::collections::BTreeSet;
use std::{ptr, thread};

use super::CachePadded;
use super::per_thread::PerThread;
use crate::contract::promise;
use crate::explore::Explorer;
use crate::explore::cost::cost_of;
use crate::queue::scenario::spawn_with;

fn address_of_mine(slots: &PerThread<u8>) -> usize {
    ptr::from_ref(slots.local()).addr()
}

/// The slots that `threads` new threads get, one after the other.
fn taken_by(threads: usize, slots: &PerThread<u8>) -> BTreeSet<usize> {
    let ask = |number: usize| {
        if number.is_multiple_of(5) {
            // A thread that never asks must not use up a number.
            thread::spawn(|| ()).join().unwrap();
        }
        thread::scope(|scope| scope.spawn(|| address_of_mine(slots)).join().unwrap())
    };
    (0..threads).map(ask).collect()
}

/// Checks that each thread's `write` keeps to that thread's slot, and that `read` changes nothing.
pub(super) fn check_the_slots<T: Clone + Send + 'static>(
    new: fn() -> T,
    write: fn(&T),
    read: fn(&T),
) {
    let explorer = Explorer::new().fresh_threads(true).weak_memory(false).max_schedules(1);
    explorer.max_steps(100_000).check(move || {
        let (metric, row) = (new(), PerThread::default());
        let writers = [(); 3].map(|()| {
            let row = row.clone();
            let write = move |metric| (address_of_mine(&row), cost_of(|| write(&metric)));
            spawn_with(&metric, write).join().unwrap()
        });
        for ((slot, cost), (other_slot, other)) in writers.iter().zip(&writers[1..]) {
            let is_apart = slot == other_slot || cost.atomics.is_disjoint(&other.atomics);
            promise!(is_apart && cost.locks == 0, "An add touches only the caller's slot.");
        }
        let changes = cost_of(|| read(&metric)).changes;
        assert_eq!(changes, 0, "a read moved counts about, so that another read could miss them");
    });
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

/// Each thread that asks gets one more than the one before it.
#[test]
fn threads_in_a_row_get_slots_in_a_row() {
    let slots = PerThread::with_slots(1024);
    let is_in_a_row = |_| {
        let taken = Vec::from_iter(taken_by(70, &slots));
        let are_neighbours = |run: &[usize]| run[7] - run[0] == 7 * size_of::<CachePadded<u8>>();
        taken.len() == 70 && taken.windows(8).any(are_neighbours)
    };
    // Other tests' threads take numbers in between, so an attempt can fail by chance.
    assert!((0..50).any(is_in_a_row), "threads share or skip slots while others are free");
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
