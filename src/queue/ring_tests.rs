use std::time::Duration;

use super::fifo::Fifo;
use super::{PushError, Ring};
use crate::contract::{Case, cases, check_model, generate, promise};
use crate::explore::{Explorer, sometimes};
use crate::model::ModelTest;
use crate::sync::{Arc, Instant, thread};

fn drain<T>(ring: &Ring<T>) -> Vec<T> {
    std::iter::from_fn(|| ring.pop()).take(ring.capacity() + 1).collect()
}

fn spawn<T: Send + 'static>(
    ring: &Arc<Ring<u32>>,
    work: impl FnOnce(&Ring<u32>) -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let ring = Arc::clone(ring);
    thread::spawn(move || work(&ring))
}

fn model(capacity: usize) -> ModelTest<Ring<u32>, Fifo> {
    ModelTest::new(move || Ring::new(capacity), Fifo::new(capacity))
        .op("close", Ring::close, Fifo::close)
        .op_with("push", [1, 2], Ring::push, Fifo::push)
}

const LOST_TO_A_PUSHER: &str = "Losing a race to another pusher is no reason to fail.";
const LOST_TO_A_POPPER: &str = "Losing a race to another popper is no reason to fail.";

const SENTENCES: &[(&str, &str)] = &[
    ("returned Err(Full(..)), where the model returns Ok", LOST_TO_A_PUSHER),
    (" push(", "`PushError::ShutDown` if the ring is closed, or else `PushError::Full`."),
    (" pop() returned None", "Returns `None` if there is none, or if its push has not finished."),
    (" pop()", "Takes the item at the front."),
    (" len()", "Adds `item` at the back."),
];

/// Has a crowd of threads make `call` on a ring with room or items for all, so that some lose many
/// races in a row.
fn crowd(case: &mut Case, is_full: bool, call: fn(&Ring<u32>) -> bool, sentence: &'static str) {
    let (threads, seed) = (case.pick(&[3, 8, 30]), case.below(1000) as u64);
    case.note(format_args!("{threads} threads make 6 calls each"));
    Explorer::new().weak_memory(false).max_steps(100_000).random(seed, 1).check(move || {
        let ring = Arc::new(Ring::new(6 * threads));
        while is_full && ring.push(0).is_ok() {}
        for _ in 0..threads {
            spawn(&ring, move |ring| (0..6).for_each(|_| promise!(call(ring), sentence)));
        }
    });
}

mod pushing {
    use super::*;

    #[test]
    fn in_generated_crowds_every_push_gets_through() {
        generate(40, |case| crowd(case, false, |ring| ring.push(1).is_ok(), LOST_TO_A_PUSHER));
    }

    #[test]
    fn generated_pushes_agree_with_a_plain_queue() {
        for capacity in [2, 3] {
            let test = model(capacity).op("len", Ring::len, |model| model.items.len());
            check_model(test.size(3, 2).draw(0, cases(30)), SENTENCES);
        }
    }

    #[test]
    fn push_fills_exactly_the_capacity_and_then_hands_the_item_back() {
        for capacity in 1..=5 {
            let ring = Ring::new(capacity);
            (0..capacity).for_each(|item| ring.push(item).unwrap());
            assert_eq!(ring.push(99), Err(PushError::Full(99)));
            assert_eq!(ring.len(), capacity);
        }
    }

    #[test]
    #[should_panic(expected = "capacity must be at least 1")]
    fn a_capacity_of_zero_is_refused() {
        Ring::<u8>::new(0);
    }
}

mod popping {
    use super::*;

    #[test]
    fn generated_pushes_and_pops_agree_with_a_plain_queue() {
        // A call that is half done keeps its slot, so one beside it may find no room or no item.
        let test = |capacity| {
            let pop = |model: &mut Fifo| model.pop().ok();
            model(capacity).may_give_up("Err(Full").op("pop", Ring::pop, pop).may_give_up("None")
        };
        for capacity in 1..=5 {
            check_model(
                test(capacity)
                    .size(1, 60)
                    .explorer(Explorer::new().max_schedules(1))
                    .draw(0, cases(40)),
                SENTENCES,
            );
        }
        for capacity in [1, 2] {
            check_model(test(capacity).draw(0, cases(60)), SENTENCES);
        }
    }

    #[test]
    fn every_item_is_dropped_once_whether_popped_or_left() {
        let (ring, item) = (Ring::new(4), Arc::new(()));
        (0..3).for_each(|_| ring.push(Arc::clone(&item)).unwrap());
        drop(ring.pop());
        assert_eq!(Arc::strong_count(&item), 3);
        drop(ring);
        assert_eq!(Arc::strong_count(&item), 1);
    }

    #[test]
    fn in_generated_crowds_every_pop_gets_an_item() {
        generate(40, |case| crowd(case, true, |ring| ring.pop().is_some(), LOST_TO_A_POPPER));
    }

    #[test]
    fn a_call_that_generated_laps_overtake_still_finds_its_room_or_its_item() {
        generate(20, |case| {
            let (capacity, laps, is_a_pop) = (4 + case.below(2), 1 + case.below(2), case.one_in(2));
            case.note(format_args!("two items go {laps} times round {capacity} slots"));
            Explorer::new().weak_memory(false).preemptions(1).check(move || {
                let ring = Arc::new(Ring::new(capacity));
                (0..2).for_each(|item| ring.push(item).unwrap());
                spawn(&ring, move |ring| {
                    (0..laps * capacity).for_each(|_| _ = ring.pop().map(|item| ring.push(item)));
                });
                if is_a_pop {
                    promise!(ring.pop().is_some(), LOST_TO_A_POPPER);
                } else {
                    promise!(ring.push(2).is_ok(), LOST_TO_A_PUSHER);
                }
            });
        });
    }

    /// No call takes a lock, allocates or waits for another thread.
    #[test]
    fn no_call_waits_for_one_that_is_half_done() {
        let explorer = Explorer::new().weak_memory(false).preemptions(2);
        explorer.check(|| {
            let ring = Arc::new(Ring::new(1));
            spawn(&ring, |ring| ring.push(1));
            let is_so = ring.len() == 1 && ring.pop().is_none();
            sometimes("a pop returns None while a push is half done", is_so);
        });
        explorer.check(|| {
            let ring = Arc::new(Ring::new(1));
            ring.push(1).unwrap();
            spawn(&ring, Ring::pop);
            let is_so = ring.is_empty() && ring.push(2).is_err();
            sometimes("a push finds the ring full while a pop is half done", is_so);
        });
    }

    #[test]
    fn racing_pushes_both_succeed_and_a_pop_never_sees_an_unwritten_slot() {
        Explorer::new().preemptions(2).check(|| {
            let ring = Arc::new(Ring::new(2));
            let pushers = [1, 2].map(|item| spawn(&ring, move |ring| ring.push(item).unwrap()));
            let mut items = Vec::from_iter(ring.pop());
            pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
            items.extend(drain(&ring));
            items.sort();
            assert_eq!(items, [1, 2], "an item was lost");
        });
    }

    /// Losing a race to another popper is no reason to fail.
    #[test]
    fn racing_pops_both_succeed_and_a_push_never_overwrites_an_unread_slot() {
        Explorer::new().preemptions(2).check(|| {
            let ring = Arc::new(Ring::new(2));
            [1, 2].into_iter().for_each(|item| ring.push(item).unwrap());
            let poppers = [(); 2].map(|()| spawn(&ring, Ring::pop));
            let accepted = ring.push(3).ok().map(|()| 3);
            let mut items = poppers.map(|popper| popper.join().unwrap());
            items.sort();
            assert_eq!(items, [Some(1), Some(2)]);
            assert_eq!(ring.pop(), accepted);
        });
    }

    #[test]
    fn no_push_is_accepted_after_a_close_has_counted_the_items() {
        Explorer::new().preemptions(2).check(|| {
            let ring = Arc::new(Ring::new(2));
            let pushers = [1, 2].map(|item| spawn(&ring, move |ring| ring.push(item).is_ok()));
            ring.close();
            let at_close = ring.len();
            let accepted = pushers.map(|pusher| usize::from(pusher.join().unwrap()));
            assert_eq!(accepted.iter().sum::<usize>(), at_close);
            assert_eq!(drain(&ring).len(), at_close);
        });
    }

    #[test]
    fn real_threads_get_every_item_once_and_in_each_pushers_order() {
        const EACH: u32 = 2000;
        fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
            let start = Instant::now();
            loop {
                if let Some(outcome) = attempt() {
                    return outcome;
                }
                assert!(start.elapsed() < Duration::from_secs(30), "the ring is stuck");
                thread::yield_now();
            }
        }

        let ring = Arc::new(Ring::new(61));
        for first in [0, EACH] {
            let items = first..first + EACH;
            spawn(&ring, |ring| items.for_each(|item| retry(|| ring.push(item).ok())));
        }
        let pop_half = |ring: &Ring<u32>| Vec::from_iter((0..EACH).map(|_| retry(|| ring.pop())));
        let halves = [(); 2].map(|()| spawn(&ring, pop_half)).map(|popper| popper.join().unwrap());
        for half in &halves {
            let (low, high): (Vec<u32>, Vec<u32>) = half.iter().partition(|&&item| item < EACH);
            assert!(low.is_sorted() && high.is_sorted());
        }
        let mut items = halves.concat();
        items.sort();
        assert!(items.into_iter().eq(0..2 * EACH));
    }
}
