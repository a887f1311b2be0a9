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

/// Two threads each make the same keys, 100 for each worker, and push a task for each.
fn assert_spread<K: Hash>(workers: usize, key: impl Fn(u64) -> K + Sync) {
    let tasks = start::<K>(workers);
    let [first, both] = [(); 2].map(|()| {
        let keys = (0..100 * workers as u64).map(&key);
        let push = || keys.for_each(|key| tasks.push(&key, || ()).unwrap());
        std::thread::scope(|threads| threads.spawn(push).join().unwrap());
        Vec::from_iter(tasks.stats_per_worker().iter().map(|worker| worker.submitted))
    });
    promise!(
        first.iter().zip(both).all(|(&first, both)| first > 45 && both == 2 * first),
        "The dispatcher's key for `key`: the same for equal keys, and with no pattern left in it."
    );
}

#[test]
fn strided_keys_of_generated_kinds_spread_over_every_worker() {
    generate(80, |case| {
        let workers = case.pick(&[4, 2, 3, 8, 17]);
        let stride = case.pick(&[4, 3, 24, 1 << 16, 1 << 32, 1 << 50]);
        let kind = case.pick(&["n", "(n, 7)", "(n, n)", "(n, -n)", "ends in n", "n in the middle"]);
        case.note(format_args!("keys like {kind:?}, {stride} apart, for {workers} workers"));
        match kind {
            "n" => assert_spread(workers, |n| n * stride),
            "(n, 7)" => assert_spread(workers, |n| (n * stride, 7)),
            "(n, n)" => assert_spread(workers, |n| (n * stride, n * stride)),
            "(n, -n)" => assert_spread(workers, |n| (n * stride, (n * stride).wrapping_neg())),
            "ends in n" => assert_spread(workers, |n| format!("{:>100}", n * stride)),
            _ => assert_spread(workers, |n| format!("{:^200}", n * stride)),
        }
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
