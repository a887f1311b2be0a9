//! The contract of [`TimerHeap`].

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::min_heap::VISITED;
use super::timer_heap::TimerHeap;
use crate::contract::{broken, cases, generate, promise, promise_eq};
use crate::explore::Dice;
use crate::queue::scenario::{SECOND, on_real_threads};

fn assert_memory_follows_len<T>(heap: &TimerHeap<T>) {
    let (len, capacity) = (heap.len(), heap.capacity());
    let sentence = "The number of timers that the heap holds memory for: at most 16 times `len`, \
        plus 1,024.";
    let is_bounded = (len..=16 * len + 1024).contains(&capacity);
    assert!(is_bounded, "{}\nit has room for {capacity} with {len} live", broken(sentence));
}

mod ordering {
    use super::*;

    #[test]
    fn a_timer_is_due_at_its_deadline_and_not_a_nanosecond_before() {
        let (mut heap, deadline) = (TimerHeap::new(), Instant::now() + SECOND);
        assert_eq!((heap.next_deadline(), heap.is_empty()), (None, true));
        heap.insert(deadline, "respawn");
        assert_eq!(heap.pop_due(deadline - Duration::from_nanos(1)), None);
        assert_eq!((heap.next_deadline(), heap.len()), (Some(deadline), 1));
        assert_eq!(heap.pop_due(deadline), Some((deadline, "respawn")));
        assert_eq!(heap.pop_due(deadline), None);
    }
}

mod cancelling {
    use super::*;

    #[test]
    fn generated_calls_agree_with_a_sorted_map() {
        generate(200, |case| {
            let (mut heap, start) = (TimerHeap::new(), Instant::now());
            let mut model = BTreeMap::<(Instant, usize), usize>::new();
            let (mut issued, span) = (Vec::new(), 1 + case.below(40));
            let unit = case.pick(&[SECOND, Duration::from_nanos(1), SECOND * (1 << 30)]);
            case.note(format_args!("times are in units of {unit:?}"));
            while case.more(60) {
                let (call, time, value) = (case.below(4), case.below(span), issued.len());
                let at = start + unit * time as u32;
                if call == 2 && value > 0 {
                    let (key, place) = issued[value - 1 - time % value];
                    case.note(format_args!("cancel(the key of {})", value - 1 - time % value));
                    promise_eq!(
                        heap.cancel(key),
                        model.remove(&place),
                        "Removes a timer and returns its value, or `None` if it was already popped or cancelled."
                    );
                } else if call == 3 {
                    case.note(format_args!("pop_due({time})"));
                    let due = model.first_entry().filter(|first| first.key().0 <= at);
                    promise_eq!(
                        heap.pop_due(at),
                        due.map(|first| first.remove_entry().0),
                        "Removes the earliest timer if its deadline is `now` or before, and returns that deadline with its value."
                    );
                } else {
                    case.note(format_args!("insert({time}, {value})"));
                    issued.push((heap.insert(at, value), (at, value)));
                    model.insert((at, value), value);
                    promise!(
                        heap.len() == model.len(),
                        "Adds a timer that is due from `deadline` on."
                    );
                }
                let first = model.keys().next().map(|place| place.0);
                promise_eq!(
                    heap.next_deadline(),
                    first,
                    "The earliest deadline of any live timer."
                );
                promise_eq!(heap.len(), model.len(), "The number of live timers.");
            }
        });
    }
}

mod memory {
    use super::*;

    #[test]
    fn it_stays_flat_while_timers_are_set_and_cancelled() {
        let (mut heap, now) = (TimerHeap::new(), Instant::now());
        // With a live timer above them, the cancelled ones never reach the top.
        heap.insert(now, ());
        for _ in 0..10_000 {
            let keys = [(); 2].map(|()| heap.insert(now + SECOND, ()));
            keys.into_iter().for_each(|key| assert!(heap.cancel(key).is_some()));
            assert_memory_follows_len(&heap);
        }
    }

    #[test]
    fn a_cancel_does_not_search_the_whole_heap() {
        // So many that a sweep after each few hundred cancels is too dear as well.
        let timers = cases(40_000);
        let (mut heap, now, before) = (TimerHeap::new(), Instant::now(), VISITED.get());
        let keys: Vec<_> = (0..timers).map(|_| heap.insert(now, ())).collect();
        for (key, cancels) in keys.into_iter().rev().zip(1..) {
            assert!(heap.cancel(key).is_some());
            let visited = VISITED.get() - before;
            assert!(visited <= 20 * timers, "{cancels} cancels went through {visited} entries");
        }
    }

    #[test]
    fn the_stack_does_not_grow_with_a_long_run_of_cancelled_timers() {
        on_real_threads(|| {
            let (mut heap, start, run) = (TimerHeap::new(), Instant::now(), cases(50_000));
            let at = |place: usize| start + SECOND * place as u32;
            // They lie just under the top, and are too few to be the majority.
            let keys = Vec::from_iter((0..2 * run + 9).map(|place| heap.insert(at(place), ())));
            keys[1..run].iter().for_each(|&key| assert!(heap.cancel(key).is_some()));
            assert_eq!([(); 2].map(|()| heap.pop_due(at(run)).unwrap().0), [at(0), at(run)]);
        });
    }

    #[test]
    fn with_generated_calls_each_costs_a_few_steps_on_average() {
        generate(20, |case| {
            let (mut heap, start, mut keys) = (TimerHeap::new(), Instant::now(), Vec::new());
            let (live, mix) = (500 + case.below(1000), [(); 3].map(|()| case.below(3)));
            case.note(format_args!(
                "beside {live} timers, rounds of {mix:?} cancels, pops and looks"
            ));
            let (mut dice, before) = (Dice::new(live as u64, 0), VISITED.get());
            for round in 0..live + 1000 {
                let [cancels, pops, looks] = if round < live { [0; 3] } else { mix };
                let deadlines =
                    (0..(cancels + pops).max(1)).map(|_| start + SECOND * dice.below(999) as u32);
                keys.extend(deadlines.map(|deadline| heap.insert(deadline, ())));
                (0..cancels)
                    .for_each(|_| _ = heap.cancel(keys.swap_remove(dice.below(keys.len()))));
                (0..pops).for_each(|_| _ = heap.pop_due(start + 999 * SECOND));
                (0..looks).for_each(|_| _ = heap.next_deadline());
                assert_memory_follows_len(&heap);
            }
            promise!(
                VISITED.get() - before < 100_000,
                "Every operation takes amortised logarithmic time, and memory follows the live timers, however many were cancelled."
            );
        });
    }

    #[test]
    fn it_is_given_back_after_generated_bursts_whether_popped_or_cancelled() {
        generate(20, |case| {
            let (mut heap, start) = (TimerHeap::new(), Instant::now());
            for _ in 0..2 {
                let (burst, tenths) = (case.pick(&[5000, 9001]), case.pick(&[0, 10, 3, 5, 8]));
                case.note(format_args!(
                    "of {burst} timers the latest {tenths} in 10 are cancelled, and the rest popped"
                ));
                let keys = Vec::from_iter((0..burst).map(|n| heap.insert(start + n * SECOND, ())));
                for (key, removed) in keys.into_iter().rev().zip(0..) {
                    if removed < burst * tenths / 10 {
                        assert!(heap.cancel(key).is_some());
                    } else {
                        assert!(heap.pop_due(start + burst * SECOND).is_some());
                    }
                    assert_memory_follows_len(&heap);
                }
            }
        });
    }
}
