//! Handles, `block_on` and answers: whoever awaits is told, however the threads interleave.

use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::{JoinError, JoinHandle, Mutex, block_on, sleep, spawn, yield_now};
use crate::contract::generate;
use crate::explore::Explorer;
use crate::io::{Actor, IoContext, Promise};
use crate::queue::scenario::{Log, OnDrop};
use crate::sync::atomic::{AtomicBool, Ordering::SeqCst};
use crate::sync::{Arc, thread};

/// Runs `scenario` under the explorer, and then on real threads and the real poller.
#[track_caller]
fn explore(scenario: fn()) {
    Explorer::new().spurious_wakeups(false).max_schedules(1_000).check(scenario);
    scenario();
}

#[test]
fn a_handle_gives_the_result_of_a_task_on_another_thread() {
    explore(|| {
        let context = IoContext::new().unwrap();
        let actor = Actor::new(&context, 6);
        let handle = context.spawn(async move { actor.ask(|number| *number * 7).await });
        let worker = thread::spawn(move || context.run());
        assert_eq!(block_on(handle), Ok(Some(42)));
        worker.join().unwrap();
    });
}

#[test]
fn run_waits_for_a_task_that_another_thread_will_wake() {
    explore(|| {
        let context = IoContext::new().unwrap();
        let (promise, answer) = Promise::new();
        let mut handle = context.spawn(answer);
        let other = thread::spawn(move || promise.keep(1));
        context.run();
        let result = Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(result, Poll::Ready(Ok(Some(1))));
        other.join().unwrap();
    });
}

#[test]
fn a_cancelled_task_has_been_dropped_when_its_handle_says_so() {
    explore(|| {
        let context = IoContext::new().unwrap();
        let owned = Arc::new(());
        let theirs = owned.clone();
        let handle = context.spawn(async move {
            pending::<()>().await;
            drop(theirs);
        });
        let worker = thread::spawn(move || context.run());
        handle.cancel();
        assert_eq!(block_on(handle), Err(JoinError::Cancelled));
        assert_eq!(Arc::strong_count(&owned), 1);
        worker.join().unwrap();
    });
}

#[test]
fn a_task_that_is_cancelled_in_time_never_starts_and_one_that_has_ended_keeps_its_result() {
    block_on(async {
        let (early, late) = (spawn(async { unreachable!() }), spawn(async { 7 }));
        early.cancel();
        assert_eq!(early.await, Err::<(), _>(JoinError::Cancelled));
        yield_now().await;
        late.cancel();
        assert_eq!(late.await, Ok(7));
    });
}

#[test]
fn a_panic_reaches_the_handle_and_no_other_task() {
    block_on(async {
        let (broken, sound) = (spawn(async { panic!("a broken task") }), spawn(async { 7 }));
        assert_eq!(broken.await, Err::<(), _>(JoinError::Panicked));
        assert_eq!(sound.await, Ok(7));
    });
}

#[test]
fn tasks_are_dropped_with_their_context_whether_queued_or_asleep() {
    let context = IoContext::new().unwrap();
    let asleep = context.spawn(sleep(Duration::MAX));
    let theirs = context.clone();
    context.post(move || theirs.stop());
    context.run();
    let queued = context.spawn(async {});
    drop(context);
    assert_eq!([block_on(asleep), block_on(queued)], [Err(JoinError::Cancelled); 2]);
}

#[test]
fn a_future_that_keeps_waking_itself_in_block_on_starves_no_task_or_timer() {
    let has_slept = Arc::new(AtomicBool::new(false));
    let theirs = has_slept.clone();
    block_on(async {
        let sleeper = spawn(async move {
            sleep(Duration::from_millis(1)).await;
            theirs.store(true, SeqCst);
        });
        while !has_slept.load(SeqCst) {
            yield_now().await;
        }
        assert_eq!(sleeper.await, Ok(()));
    });
}

#[test]
fn an_answer_wakes_the_task_that_polled_it_last() {
    explore(|| {
        let (promise, mut answer) = Promise::new();
        let first = block_on(poll_fn(|cx| Poll::Ready(Pin::new(&mut answer).poll(cx))));
        assert_eq!(first, Poll::Pending);
        let other = thread::spawn(move || promise.keep(1));
        assert_eq!(block_on(answer), Some(1));
        other.join().unwrap();
    });
}

#[test]
#[should_panic(expected = "use .await")]
fn block_on_in_a_task_is_refused() {
    block_on(async { block_on(async {}) });
}

#[test]
#[should_panic(expected = "only in a task")]
fn spawn_outside_a_task_says_what_to_do() {
    spawn(async {});
}

#[test]
fn a_task_that_nothing_can_wake_lives_until_its_context_ends() {
    let owned = Arc::new(());
    let theirs = owned.clone();
    block_on(async {
        drop(spawn(async move { (pending::<()>().await, theirs) }));
        sleep(Duration::from_millis(1)).await;
        assert_eq!(Arc::strong_count(&owned), 2);
    });
    assert_eq!(Arc::strong_count(&owned), 1);
}

#[test]
fn the_end_of_a_context_drops_generated_tasks_once_each_and_their_handles_answer() {
    generate(200, |case| {
        let (context, lock, dropped) =
            (IoContext::new().unwrap(), Arc::new(Mutex::new(())), Log::new());
        let mut handles: Vec<JoinHandle<()>> = Vec::new();
        let (mut made, late) = (0, Log::new());
        while case.more(6) {
            let (waits, in_drop, number) = (case.below(4), case.below(3), made);
            case.note(format_args!(
                "task {number} waits in way {waits}, and is dropped in way {in_drop}"
            ));
            let (lock, dropped, late) = (lock.clone(), dropped.clone(), late.clone());
            let earlier = if waits == 3 { handles.pop() } else { None };
            let guard = OnDrop::new(move || {
                match in_drop {
                    1 => _ = spawn(async move { late.add(()) }),
                    2 => drop(sleep(Duration::MAX)),
                    _ => {}
                }
                dropped.add(number);
            });
            handles.push(context.spawn(async move {
                let _guard = guard;
                let _held = if waits == 1 { Some(lock.lock().await) } else { None };
                match earlier {
                    Some(earlier) => _ = earlier.await,
                    None if waits == 2 => sleep(Duration::MAX).await,
                    None => {}
                }
                pending().await
            }));
            made += 1;
            if case.one_in(2) {
                let theirs = context.clone();
                context.post(move || theirs.stop());
                context.run();
                context.restart();
            }
        }
        if case.one_in(2) {
            context.clear()
        } else {
            drop(context)
        }
        let mut dropped = dropped.entries();
        dropped.sort();
        assert_eq!((dropped, late.entries()), ((0..made).collect(), Vec::new()));
        handles
            .into_iter()
            .for_each(|handle| assert_eq!(block_on(handle), Err(JoinError::Cancelled)));
    });
}

#[test]
fn a_long_chain_of_tasks_that_await_or_spawn_each_other_is_dropped_in_a_loop() {
    fn relay(left: u32, log: Log<u32>) -> OnDrop {
        OnDrop::new(move || match left {
            0 => log.add(0),
            _ => _ = spawn(std::future::ready(relay(left - 1, log))),
        })
    }
    let log = Log::new();
    block_on(async {
        let guard = relay(20_000, log.clone());
        let first = spawn(async move { drop((pending::<()>().await, guard)) });
        (0..20_000).fold(first, |earlier, _| spawn(async { _ = earlier.await }));
        yield_now().await;
    });
    assert_eq!(log.entries(), [0]);
}

#[test]
fn a_task_that_is_spawned_after_the_end_is_dropped_and_its_handle_answers() {
    let context = IoContext::new().unwrap();
    context.clear();
    assert_eq!(block_on(context.spawn(async { 7 })), Err(JoinError::Cancelled));
}
