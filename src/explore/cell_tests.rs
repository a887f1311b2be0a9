//! Which uses of a cell are data races. The tests take pointers to a cell, and never use them.

use std::sync::Arc;

use super::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::atomic::{AtomicU32, fence};
use super::cell::UnsafeCell;
use super::{Explorer, FailureKind, thread};

#[derive(Default)]
struct Slot {
    cell: UnsafeCell<u32>,
    flags: [AtomicU32; 2],
}

// SAFETY: nothing reads or writes through the cell.
#[allow(unsafe_code)]
unsafe impl Sync for Slot {}

fn races(scenario: impl Fn() + Send + Sync + 'static) -> bool {
    let failure = Explorer::new().run(scenario).err();
    failure.inspect(|failure| assert_eq!(failure.kind(), FailureKind::DataRace)).is_some()
}

fn on_two_threads<S: Clone + Send + 'static>(
    shared: S,
    bodies: [impl FnOnce(S) + Send + 'static; 2],
) {
    for (body, shared) in bodies.into_iter().zip([shared.clone(), shared]) {
        thread::spawn(move || body(shared));
    }
}

#[test]
fn a_cell_that_is_handed_over_with_no_release_or_no_acquire_is_a_data_race() {
    let verdict = |(store, load)| {
        races(move || {
            let slot = Arc::new(Slot::default());
            let theirs = Arc::clone(&slot);
            thread::spawn(move || {
                (theirs.flags[0].load(load) == 1).then(|| theirs.cell.with(drop))
            });
            slot.cell.with_mut(drop);
            slot.flags[0].store(1, store);
        })
    };
    assert_eq!(
        [(Release, Relaxed), (Relaxed, Acquire), (Release, Acquire)].map(verdict),
        [true, true, false]
    );
}

#[test]
fn two_seq_cst_fences_order_no_cell_where_the_chain_between_them_is_broken() {
    assert!(races(|| {
        let slot = Arc::new(Slot::default());
        let (middle, reader) = (Arc::clone(&slot), Arc::clone(&slot));
        thread::spawn(move || middle.flags[1].store(middle.flags[0].load(Relaxed), Relaxed));
        thread::spawn(move || {
            if reader.flags[1].load(Relaxed) == 1 {
                fence(SeqCst);
                reader.cell.with(drop);
            }
        });
        slot.cell.with_mut(drop);
        fence(SeqCst);
        slot.flags[0].store(1, Relaxed);
    }));
}

#[test]
fn a_count_of_owners_must_order_the_drop_after_the_others_uses() {
    /// Out of the explorer's sight, as a raw pointer would be.
    type Unseen = std::sync::Mutex<Option<Box<UnsafeCell<u32>>>>;
    let verdict = |order: Ordering| {
        races(move || {
            let slot = Arc::new(std::sync::Mutex::new(Some(Box::<UnsafeCell<u32>>::default())));
            let owner = move |(slot, gone): (Arc<Unseen>, Arc<AtomicU32>)| {
                slot.lock().unwrap().as_ref().unwrap().with(drop);
                if gone.fetch_add(1, order) == 1 {
                    let last = slot.lock().unwrap().take();
                    drop(last);
                }
            };
            on_two_threads((slot, Arc::default()), [owner; 2]);
        })
    };
    assert_eq!([Relaxed, Release, AcqRel].map(verdict), [true, true, false]);
}

#[test]
fn the_last_owner_of_an_arc_comes_after_the_others() {
    #[derive(Default)]
    struct Tidy(Slot);
    impl Drop for Tidy {
        fn drop(&mut self) {
            self.0.cell.with_mut(drop);
        }
    }
    let read = |tidy: super::Arc<Tidy>| tidy.0.cell.with(drop);
    assert!(!races(move || on_two_threads(super::Arc::default(), [read; 2])));
    let unwrap =
        |tidy: super::Arc<Tidy>| drop((tidy.0.cell.get_const(), super::Arc::into_inner(tidy)));
    assert!(!races(move || on_two_threads(super::Arc::default(), [unwrap; 2])));
    let read = |slot: Arc<Slot>| slot.cell.with(drop);
    assert!(!races(move || on_two_threads(Arc::default(), [read; 2])));
    // This one takes the names of the functions on the stack, which Wine does not always have.
    let read = |tidy: Arc<Tidy>| tidy.0.cell.with(drop);
    assert!(cfg!(windows) || !races(move || on_two_threads(Arc::default(), [read; 2])));
}
