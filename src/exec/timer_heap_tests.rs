//! The contract of [`TimerHeap`].

use std::collections::BTreeMap;
use std::iter;
use std::time::{Duration, Instant};

use super::min_heap::VISITED;
use super::timer_heap::TimerHeap;
use crate::queue::scenario::SECOND;

fn assert_memory_follows_len<T>(heap: &TimerHeap<T>) {
    let (len, capacity) = (heap.len(), heap.capacity());
    assert!((len..=16 * len + 1024).contains(&capacity), "room for {capacity} with {len} live");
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

    #[test]
    fn timers_come_out_by_deadline_and_then_in_the_order_they_went_in() {
        let (mut heap, start) = (TimerHeap::new(), Instant::now());
        let mut timers: Vec<_> = (0..100).rev().map(|n| (start + SECOND * (n % 3), n)).collect();
        for &(deadline, value) in &timers {
            heap.insert(deadline, value);
        }
        timers.sort_by_key(|&(deadline, _)| deadline);
        let popped = iter::from_fn(|| heap.pop_due(start + 9 * SECOND)).take(101);
        assert_eq!(popped.collect::<Vec<_>>(), timers);
    }
}

mod cancelling {
    use super::*;

    #[test]
    fn a_cancelled_timer_is_no_longer_the_next_deadline() {
        let (mut heap, start) = (TimerHeap::new(), Instant::now());
        let keys = [0, 1, 2, 3, 4, 5].map(|n| heap.insert(start + SECOND * n, n));
        assert_eq!([heap.cancel(keys[1]), heap.cancel(keys[0])], [Some(1), Some(0)]);
        assert_eq!((heap.next_deadline(), heap.len()), (Some(start + 2 * SECOND), 4));
    }

    #[test]
    fn an_old_key_never_cancels_a_later_timer() {
        let (mut heap, now) = (TimerHeap::new(), Instant::now());
        let popped = heap.insert(now, "popped");
        heap.pop_due(now);
        let cancelled = heap.insert(now, "cancelled");
        heap.cancel(cancelled);
        heap.insert(now, "live");
        assert_eq!([heap.cancel(popped), heap.cancel(cancelled)], [None, None]);
        assert_eq!(heap.pop_due(now), Some((now, "live")));
    }

    #[test]
    fn any_mix_of_operations_agrees_with_a_sorted_map() {
        let (mut heap, mut model, start) = (TimerHeap::new(), BTreeMap::new(), Instant::now());
        let (mut issued, mut seed) = (Vec::new(), 1_u32);
        for value in 0..10_000 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (operation, pick) = (seed >> 29, (seed >> 8) % 64);
            let instant = start + SECOND * pick;
            if operation < 3 || issued.is_empty() {
                issued.push((heap.insert(instant, value), (instant, value)));
                model.insert((instant, value), value);
            } else if operation < 7 {
                let (key, place) = issued[issued.len().saturating_sub(1 + pick as usize)];
                assert_eq!(heap.cancel(key), model.remove(&place));
            } else {
                let due = model.first_entry().filter(|first| first.key().0 <= instant);
                assert_eq!(heap.pop_due(instant), due.map(|first| first.remove_entry().0));
            }
            assert_eq!(heap.next_deadline(), model.keys().next().map(|place| place.0));
            assert_eq!(heap.len(), model.len());
        }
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
        const TIMERS: usize = 2000;
        let (mut heap, now, before) = (TimerHeap::new(), Instant::now(), VISITED.get());
        let keys: Vec<_> = (0..TIMERS).map(|_| heap.insert(now, ())).collect();
        keys.into_iter().rev().for_each(|key| assert!(heap.cancel(key).is_some()));
        let visited = VISITED.get() - before;
        assert!(visited <= 20 * TIMERS, "{TIMERS} cancels searched or moved {visited} entries");
    }

    #[test]
    fn it_is_given_back_after_a_burst_whether_popped_or_cancelled() {
        let (mut heap, now) = (TimerHeap::new(), Instant::now());
        for (popped, burst) in [(true, 5000), (false, 5000), (false, 9001)] {
            let keys: Vec<_> = (0..burst).map(|_| heap.insert(now, ())).collect();
            for key in keys.into_iter().rev() {
                assert!(if popped {
                    heap.pop_due(now).is_some()
                } else {
                    heap.cancel(key).is_some()
                });
                assert_memory_follows_len(&heap);
            }
        }
    }
}
