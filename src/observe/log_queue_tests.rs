use std::time::Duration;

use super::log_queue::LogQueue;
use crate::contract::{cases, check_model};
use crate::explore::Explorer;
use crate::model::ModelTest;
use crate::queue::PushError;
use crate::queue::fifo::Fifo;
use crate::sync::{Arc, Instant, Mutex, thread};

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
        let half_fill =
            |queue: &LogQueue<u32>| (1..=2).for_each(|item| queue.try_push(item).unwrap());
        for end_it in [half_fill, LogQueue::close] {
            explorer().check(move || {
                let queue = Arc::new(LogQueue::new(4));
                spawn(&queue, end_it);
                queue.linger(Duration::MAX);
            });
        }
    }

    /// Wakes the consumer if the ring now holds what it is waiting for.
    #[test]
    fn lingering_lasts_for_its_delay_while_the_queue_is_less_than_half_full() {
        Explorer::new().early_timeouts(false).spurious_wakeups(false).check(|| {
            let (queue, start) = (Arc::new(LogQueue::new(4)), Instant::now());
            spawn(&queue, |queue| queue.try_push(1).unwrap());
            queue.linger(Duration::from_secs(5));
            assert!(start.elapsed() >= Duration::from_secs(5), "the consumer was woken too soon");
        });
    }

    /// One sleep costs one notify.
    #[test]
    fn only_the_first_push_of_a_burst_pays_for_the_wake_up() {
        // With no preemption, the consumer does not run until all four are pushed.
        explorer().preemptions(0).check(|| {
            let queue = Arc::new(LogQueue::new(4));
            spawn(&queue, |queue| queue.linger(Duration::MAX));
            thread::sleep(Duration::from_secs(1));
            (1..=4).for_each(|item| queue.try_push(item).unwrap());
            assert_eq!(crate::explore::notifies(), 1, "the notifies that four pushes made");
        });
    }

    /// Otherwise it takes no lock. Afterwards, pushes take no lock again.
    #[test]
    fn a_push_takes_no_lock_while_the_consumer_is_awake() {
        /// A failure lists the steps that led to it, so a scenario that ends in one shows its steps.
        fn locks_in(scenario: fn()) -> usize {
            let failure = Explorer::new().run(move || {
                scenario();
                panic!("the end");
            });
            let table = failure.unwrap_err().to_string();
            assert!(table.contains("the end"), "{table}");
            table.split_whitespace().filter(|&word| word == "lock").count()
        }
        fn awake() -> LogQueue<u32> {
            let queue = LogQueue::new(2);
            queue.linger(Duration::ZERO);
            queue
        }
        let without = locks_in(|| drop(awake()));
        assert!(without > 0, "a sleeper must hold the lock for its last look");
        assert_eq!(locks_in(|| awake().try_push(1).unwrap()), without, "the push took a lock");
    }
}

mod batches {
    use super::*;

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
            (
                "",
                "Replaces what is in `batch` with the oldest items, at least one and at most `limit`, and wakes the pushers that wait for room.",
            ),
        ];
        for capacity in [1, 2] {
            check_model(new(capacity).draw(0, cases(40)), &sentences);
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
