use std::time::Duration;

use super::log_queue::LogQueue;
use crate::contract::{cases, check_model, generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::explore::cost::cost_of;
use crate::model::ModelTest;
use crate::queue::PushError;
use crate::queue::fifo::Fifo;
use crate::queue::scenario::{AGES, MOMENT, SECOND, step_by_step};
use crate::sync::{Arc, Mutex, thread};

/// With no timeouts, a lost wake-up is a deadlock and not a delay.
fn explorer() -> Explorer {
    Explorer::new().preemptions(2).timeouts(false)
}

fn spawn<T: Send + 'static>(
    queue: &Arc<LogQueue<u32>>,
    work: impl FnOnce(&LogQueue<u32>) -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let queue = Arc::clone(queue);
    thread::spawn(move || work(&queue))
}

/// Pops until it has `count` items, or the queue has ended.
fn take(queue: &LogQueue<u32>, count: usize) -> Vec<u32> {
    let (mut items, mut batch) = (Vec::new(), Vec::new());
    while items.len() < count && queue.pop_batch(&mut batch, 8) {
        assert!(!batch.is_empty(), "an idle consumer must sleep, not return empty-handed");
        items.extend(&batch);
    }
    items.sort();
    items
}

mod sleeping {
    use super::*;

    /// Sleeps until there are `items` in the ring, it closes, or `timeout` passes, and not at all
    /// if one of those is so already.
    #[test]
    fn lingering_ends_when_the_queue_is_half_full_or_closed() {
        // For each other thread: how many items it pushes, and whether it then closes the queue.
        let casts: [&[(u32, bool)]; 3] = [&[(2, false)], &[(0, true)], &[(1, false), (1, false)]];
        for cast in casts {
            explorer().check(move || {
                let queue = Arc::new(LogQueue::new(4));
                for &(items, closes) in cast {
                    spawn(&queue, move |queue| {
                        (0..items).for_each(|item| _ = queue.try_push(item));
                        closes.then(|| queue.close());
                    });
                }
                queue.linger(Duration::MAX);
            });
        }
    }

    const SLEEP: &str = "Sleeps until there are `items` in the ring, it closes, or `timeout` \
        passes, and not at all if one of those is so already.";
    const WAKE: &str = "Wakes the consumer if the ring now holds what it is waiting for. \
        Otherwise it takes no lock. Afterwards, pushes take no lock again.";

    fn take_steps(capacity: usize, delay: Duration, steps: &[&str]) {
        let (queue, half) = (Arc::new(LogQueue::new(capacity)), capacity.div_ceil(2));
        let (mut consumer, mut items, mut is_closed) = (None, 0, false);
        // How much longer the consumer is to sleep.
        let mut left = Duration::ZERO;
        for &step in steps {
            let mut pause = MOMENT;
            match step {
                "linger" if left.is_zero() => {
                    consumer = Some(spawn(&queue, move |queue| queue.linger(delay)));
                    left = delay;
                }
                "push" => {
                    let cost = cost_of(|| items += usize::from(queue.try_push(0).is_ok()));
                    promise!(cost.locks == 0 || (!left.is_zero() && items >= half), WAKE);
                }
                "close" => {
                    queue.close();
                    is_closed = true;
                }
                // Half a moment, so that no later step meets the deadline.
                "nearly time out" => pause = left.saturating_sub(MOMENT / 2).clamp(MOMENT, AGES),
                _ => pause = left.min(AGES) + MOMENT,
            }
            thread::sleep(pause);
            left = left.saturating_sub(pause);
            if items >= half || is_closed {
                left = Duration::ZERO;
            }
            let is_awake = consumer.as_ref().is_none_or(|consumer| consumer.is_finished());
            promise_eq!(is_awake, left.is_zero(), SLEEP);
        }
        queue.close();
    }

    #[test]
    fn generated_sleeps_end_when_they_should_and_no_other_push_takes_the_lock() {
        generate(300, |case| {
            let capacity = case.pick(&[4, 1, 2, 5, 9]);
            let odd = Duration::from_nanos(1_500_300);
            let delay = case.pick(&[odd, Duration::ZERO, odd + 9000 * SECOND, Duration::MAX]);
            let kinds = ["push", "linger", "push", "linger", "time out", "nearly time out"];
            let steps =
                case.list(8, |case| if case.one_in(15) { "close" } else { case.pick(&kinds) });
            case.note(format_args!("capacity {capacity}, a delay of {delay:?}, and {steps:?}"));
            step_by_step().check(move || take_steps(capacity, delay, &steps));
        });
    }

    /// One sleep costs one notify.
    #[test]
    fn only_one_push_of_a_burst_pays_for_the_wake_up() {
        explorer().spurious_wakeups(false).check(|| {
            let queue = Arc::new(LogQueue::new(2));
            spawn(&queue, |queue| queue.linger(Duration::MAX));
            thread::sleep(SECOND);
            let other = spawn(&queue, |queue| queue.try_push(1).unwrap());
            queue.try_push(2).unwrap();
            other.join().unwrap();
            assert_eq!(crate::explore::notifies(), 1, "the notifies that two pushes made");
        });
    }
}

mod batches {
    use super::*;

    const BATCH: &str = "Replaces what is in `batch` with the oldest items, at least one and at \
        most `limit`, and wakes the pushers that wait for room.";

    #[test]
    fn generated_batches_let_in_as_many_pushers_as_they_make_room_for() {
        generate(100, |case| {
            let (capacity, blocked) = (case.pick(&[1, 2, 3, 7, 70]), case.below(5));
            let limits = case.list(3, |case| case.pick(&[1, 2, 5, 64, usize::MAX]));
            case.note(format_args!("{capacity} items, {blocked} blocked, limits of {limits:?}"));
            step_by_step().check(move || {
                let (queue, mut batch) = (Arc::new(LogQueue::new(capacity)), vec![9]);
                (0..capacity).for_each(|item| queue.try_push(item as u32).unwrap());
                let push = move |queue: &LogQueue<u32>| queue.push(capacity as u32);
                let pushers = Vec::from_iter((0..blocked).map(|_| spawn(&queue, push)));
                thread::sleep(MOMENT);
                let mut popped = 0;
                for &limit in &limits {
                    if popped == capacity + blocked {
                        break;
                    }
                    promise!(queue.pop_batch(&mut batch, limit), BATCH);
                    promise!((1..=limit).contains(&batch.len()), BATCH);
                    let oldest = (popped..).map(|item| item.min(capacity) as u32);
                    promise_eq!(batch, Vec::from_iter(oldest.take(batch.len())), BATCH);
                    popped += batch.len();
                    thread::sleep(MOMENT);
                    let let_in = pushers.iter().filter(|pusher| pusher.is_finished()).count();
                    promise_eq!(let_in, popped.min(blocked), BATCH);
                }
                queue.close();
            });
        });
    }

    #[test]
    fn with_generated_calls_no_item_is_lost_and_nobody_is_left_waiting() {
        /// The lock lets one thread at a time be the consumer.
        type Subject = (LogQueue<u32>, Mutex<()>);
        let pop = |(queue, consumer): &Subject| {
            let (_turn, mut batch) = (consumer.lock().unwrap(), vec![9]);
            queue.pop_batch(&mut batch, 1).then_some(batch)
        };
        let new = |capacity| {
            ModelTest::new(move || (LogQueue::new(capacity), Mutex::new(())), Fifo::new(capacity))
                .op_with("push", [1, 2], |it: &Subject, item| it.0.push(item), Fifo::push)
                .waits_until(Fifo::can_push)
                .op("pop_batch", pop, |model| model.pop().ok().map(|item| vec![item]))
                .waits_until(Fifo::can_pop)
                .op("close", |it| it.0.close(), Fifo::close)
                .release(|it| it.0.close())
        };
        let sentences = [
            (
                "returned None",
                "Returns `false` once the queue is closed and every item that it accepted has been handed out.",
            ),
            ("pop_batch() never", "Sleeps, with no timeout, while the queue is empty."),
            ("", BATCH),
        ];
        for capacity in [1, 2] {
            // The ring fills and a pusher blocks during one `pop_batch`, which few draws would do.
            let overflow = vec!["push(1)"; capacity + 1];
            let test = new(capacity).scenario(&[], &[&["pop_batch()"], &overflow], &[]);
            check_model(test.draw(0, cases(40)), &sentences);
        }
    }

    #[test]
    fn batches_keep_their_order_and_limit_and_outlast_a_close() {
        explorer().check(|| {
            let (queue, mut batch) = (LogQueue::new(3), Vec::new());
            (1..=3).for_each(|item| queue.try_push(item).unwrap());
            assert_eq!(queue.try_push(4), Err(PushError::Full(4)));
            queue.close();
            assert!(queue.pop_batch(&mut batch, 2) && batch == [1, 2]);
            assert!(queue.pop_batch(&mut batch, 2) && batch == [3]);
            assert!(!queue.pop_batch(&mut batch, 2));
        });
    }

    #[test]
    fn a_push_wakes_the_sleeping_consumer() {
        explorer().check(|| {
            let queue = Arc::new(LogQueue::new(4));
            for item in [1, 2] {
                spawn(&queue, move |queue| queue.try_push(item).unwrap());
            }
            assert_eq!(take(&queue, 2), [1, 2]);
        });
    }

    #[test]
    fn one_batch_wakes_every_pusher_that_it_made_room_for() {
        explorer().check(|| {
            let queue = Arc::new(LogQueue::new(2));
            (1..=2).for_each(|item| queue.try_push(item).unwrap());
            for item in [3, 4] {
                spawn(&queue, move |queue| queue.push(item).unwrap());
            }
            take(&queue, 2);
        });
    }

    #[test]
    fn close_wakes_blocked_pushers_and_hands_their_items_back() {
        explorer().check(|| {
            let queue = Arc::new(LogQueue::new(1));
            queue.try_push(1).unwrap();
            for item in [2, 3] {
                spawn(&queue, move |queue| {
                    assert_eq!(queue.push(item), Err(PushError::ShutDown(item)))
                });
            }
            queue.close();
        });
    }

    /// That includes an item whose push is half done: the ring counts it, but cannot pop it yet.
    #[test]
    fn an_item_that_races_a_close_is_either_refused_or_delivered() {
        explorer().check(|| {
            let queue = Arc::new(LogQueue::new(2));
            let pusher = spawn(&queue, |queue| queue.try_push(1).ok().map(|()| 1));
            spawn(&queue, LogQueue::close);
            assert_eq!(take(&queue, usize::MAX), Vec::from_iter(pusher.join().unwrap()));
        });
    }

    #[test]
    fn a_consumer_that_finds_a_close_has_every_item_that_came_before_it() {
        explorer().check(|| {
            let queue = Arc::new(LogQueue::new(2));
            spawn(&queue, |queue| {
                queue.try_push(1).unwrap();
                queue.close();
            });
            assert_eq!(take(&queue, usize::MAX), [1], "the last item was left behind");
        });
    }
}
