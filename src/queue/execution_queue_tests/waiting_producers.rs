//! A producer waits for room, until it gets some, its time is up or the queue is shut down.

use super::*;

#[test]
fn generated_pushes_wait_their_whole_timeout_and_no_longer() {
    generate(400, |case| watch_the_waits(case, true));
}

/// If the queue is full, does what its `Backpressure` says.
#[test]
fn generated_calls_with_no_time_to_wait_still_give_the_right_answer() {
    let rejecting = || Arc::new(ExecutionQueue::new(QueueOptions::bounded(1)));
    let rejects = ModelTest::new(rejecting, Fifo::new(1))
        .op_with("push", [1, 2], |queue: &Queue, item| queue.push(item), Fifo::push)
        .op("shutdown", |queue| queue.shutdown(), Fifo::close);
    let push = |queue: &Queue, item| queue.push(item);
    let blocks = model(1, Some(Duration::ZERO)).op_with("push", [1], push, Fifo::timed_push);
    for test in [rejects, blocks] {
        let pop = |queue: &Queue| queue.pop_timeout(Duration::ZERO);
        let test = test.op("pop_timeout", pop, Fifo::timed_pop).explorer(every_schedule());
        check_model(test.size(2, 1).draw(0, cases(40)), SENTENCES);
    }
}

#[test]
fn two_waiting_pops_wake_two_blocked_producers() {
    for timed in [false, true] {
        walk_through(move || {
            let queue = blocking(2, None);
            (0..2).for_each(|_| queue.try_push(0).unwrap());
            let producers = [1, 2].map(|item| spawn_with(&queue, move |q| q.push(item)));
            let_others_settle();
            let pop = || if timed { queue.pop_timeout(SECOND) } else { queue.pop() };
            assert_eq!([pop(), pop()], [Ok(0), Ok(0)]);
            assert_eq!(producers.map(|producer| producer.join().unwrap()), [Ok(()), Ok(())]);
        });
    }
}

#[test]
fn two_pushes_wake_two_consumers_whatever_the_backpressure() {
    let block = |timeout| Backpressure::Block { timeout };
    for when_full in [Backpressure::RejectNewest, block(None), block(Some(SECOND))] {
        walk_through(move || {
            let options = QueueOptions::bounded(2).when_full(when_full);
            let queue = Arc::new(ExecutionQueue::new(options));
            let consumers = [(); 2].map(|()| spawn_with(&queue, |queue| queue.pop()));
            let_others_settle();
            assert_eq!([queue.push(1), queue.push(1)], [Ok(()), Ok(())]);
            assert_eq!(consumers.map(|consumer| consumer.join().unwrap()), [Ok(1), Ok(1)]);
        });
    }
}

#[test]
fn shutdown_wakes_every_blocked_producer_and_returns_its_item() {
    explore(|| {
        let queue = full(None);
        let producers = [1, 2].map(|item| spawn_with(&queue, move |queue| queue.push(item)));
        queue.shutdown();
        let results = producers.map(|producer| producer.join().unwrap());
        assert_eq!(results, [1, 2].map(|item| Err(PushError::ShutDown(item))));
    });
}

#[test]
fn timing_out_does_not_use_up_the_wake_up_of_another_producer() {
    explore_with_timeouts(|| {
        let (queue, start) = (full(Some(30 * SECOND)), Instant::now());
        let first = spawn_with(&queue, |queue| queue.push(1));
        thread::sleep(20 * SECOND);
        let second = spawn_with(&queue, |queue| queue.push(2));
        queue.try_pop().unwrap();
        let in_time_for_the_second = start.elapsed() < 50 * SECOND;
        let pushed = [first, second].map(|producer| producer.join().unwrap());
        assert!(pushed.contains(&Ok(())) || !in_time_for_the_second, "the room went unused");
    });
}

#[test]
fn with_generated_calls_nobody_is_left_waiting() {
    let test = with_pop(model(1, None))
        .op("pop_timeout", |queue| queue.pop_timeout(SECOND), Fifo::timed_pop)
        .op_with("push", [1, 2], |queue, item| queue.push(item), Fifo::push)
        .waits_until(Fifo::can_push);
    check_model(test.draw(0, cases(150)), SENTENCES);
}

#[test]
fn with_generated_calls_a_timeout_leaves_nobody_waiting() {
    let test = ModelTest::new(|| blocking(1, None), Fifo::new(1))
        .op("pop_timeout", |queue| queue.pop_timeout(SECOND), Fifo::timed_pop)
        .op_with("push", [1], |queue, item| queue.push(item), Fifo::push)
        .waits_until(Fifo::can_push)
        .release(|queue| queue.shutdown());
    check_model(test.size(2, 3).draw(0, cases(50)), SENTENCES);
}

#[test]
fn with_generated_calls_a_push_times_out_only_on_a_full_queue() {
    let push = |queue: &Queue, item| queue.push(item);
    let test = with_pop(model(1, Some(SECOND))).op_with("push", [1, 2], push, Fifo::timed_push);
    check_model(test.draw(0, cases(100)), SENTENCES);
}

/// `PushError::ShutDown` if the queue shuts down before or during the wait.
#[test]
fn a_push_whose_time_is_up_does_not_take_room_that_was_made_after_a_shutdown() {
    explore_with_timeouts(|| {
        let queue = full(Some(SECOND));
        let producer = spawn_with(&queue, |queue| queue.push(1));
        queue.shutdown();
        assert_eq!(queue.try_pop(), Ok(0));
        assert!(producer.join().unwrap().is_err(), "a push was accepted after the shutdown");
    });
}

#[test]
fn a_wake_up_meant_for_the_producer_never_goes_to_a_consumer() {
    explore(|| {
        let queue = blocking(1, None);
        let consumers = [(); 2].map(|()| spawn_with(&queue, |queue| queue.pop()));
        queue.push(1).unwrap();
        queue.push(2).unwrap();
        let popped = consumers.map(|consumer| consumer.join().unwrap());
        assert!(popped.contains(&Ok(1)) && popped.contains(&Ok(2)), "they got {popped:?}");
    });
}

#[test]
fn real_threads_pass_every_item_once_and_in_its_producers_order() {
    const EACH: u32 = 500;
    on_real_threads(|| {
        let queue = blocking(16, None);
        let drain = |queue: Queue| std::iter::from_fn(|| queue.pop().ok()).collect();
        let consumers = [(); 3].map(|()| spawn_with(&queue, drain));
        let producers = [0, 1, 2].map(|producer| {
            let mut items = producer * EACH..(producer + 1) * EACH;
            spawn_with(&queue, move |queue| items.try_for_each(|item| queue.push(item)))
        });
        assert_eq!(producers.map(|producer| producer.join().unwrap()), [Ok(()); 3]);
        queue.shutdown();

        let shares: [Vec<u32>; 3] = consumers.map(|consumer| consumer.join().unwrap());
        for (share, producer) in shares.iter().flat_map(|s| [(s, 0), (s, 1), (s, 2)]) {
            assert!(share.iter().filter(|&item| item / EACH == producer).is_sorted());
        }
        let mut all = shares.concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..3 * EACH), "an item was lost or popped twice");
    });
}
