//! The contract of [`OrderedTaskQueue`].

use std::hash::Hash;

use super::{KeyedDispatcher, OrderedTaskQueue};
use crate::contract::{generate, promise};
use crate::queue::scenario::*;
use crate::queue::{Backpressure, PushError, QueueOptions};
use crate::sync::Arc;

fn start<K: Hash + ?Sized>(workers: usize) -> Arc<OrderedTaskQueue<K>> {
    Arc::new(OrderedTaskQueue::new(KeyedDispatcher::builder().workers(workers).start().unwrap()))
}

#[test]
fn tasks_for_equal_keys_run_in_order() {
    explore(|| {
        let (tasks, log) = (start::<str>(2), Log::new());
        tasks.push("ada", log.job(1)).unwrap();
        tasks.try_push(&"ADA".to_lowercase(), log.job(2)).unwrap();
        tasks.shutdown();
        assert_eq!(log.entries(), [1, 2]);
    });
}

#[test]
fn push_waits_for_room_where_try_push_does_not() {
    walk_through(|| {
        let queue =
            QueueOptions::bounded(1).when_full(Backpressure::Block { timeout: Some(SECOND) });
        let pool = KeyedDispatcher::builder().workers(1).queue(queue).start().unwrap();
        let (tasks, gate) = (OrderedTaskQueue::new(pool), Gate::default());
        (0..2).for_each(|_| tasks.push("ada", gate.job()).unwrap());
        assert!(matches!(tasks.try_push("ada", || ()), Err(PushError::Full(_))));
        assert!(matches!(tasks.push("ada", || ()), Err(PushError::TimedOut(_))));
        gate.open();
        tasks.shutdown();
        assert!(matches!(tasks.push("ada", || ()), Err(PushError::ShutDown(_))));
    });
}

#[test]
fn strided_keys_of_generated_kinds_spread_over_every_worker() {
    generate(30, |case| {
        let (workers, stride) =
            (case.pick(&[4, 2, 3, 8]), case.pick(&[4, 3, 24, 1 << 16, 1 << 32, 1 << 50]));
        case.note(format_args!("400 keys, {stride} apart, for {workers} workers"));
        let (numbers, texts) = (start::<u64>(workers), start::<str>(workers));
        for key in (0..400).map(|index| index * stride) {
            numbers.push(&key, || ()).unwrap();
            texts.push(&format!("a long name that ends in {key:0>20}"), || ()).unwrap();
        }
        let shares = [numbers.stats_per_worker(), texts.stats_per_worker()].concat();
        promise!(
            shares.iter().all(|worker| worker.submitted > 200 / workers as u64),
            "The dispatcher's key for `key`: the same for equal keys, and with no pattern left in it."
        );
    });
}

#[test]
fn real_threads_keep_each_keys_order() {
    on_real_threads(|| {
        let tasks = start::<str>(3);
        let producers = ["ada", "bo", "cy", "di"].map(|name| {
            spawn_with(&tasks, move |tasks| {
                let log = Log::new();
                (0..1000).for_each(|entry| tasks.push(name, log.job(entry)).unwrap());
                log
            })
        });
        let logs = producers.map(|producer| producer.join().unwrap());
        tasks.shutdown();
        assert!(logs.iter().all(|log| log.entries().into_iter().eq(0..1000)));
        assert_eq!(tasks.stats().completed, 4000);
        assert!(tasks.stats_per_worker().iter().all(|worker| worker.completed % 1000 == 0));
    });
}
