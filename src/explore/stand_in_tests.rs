//! The stand-ins keep `std`'s promises, inside an exploration and outside one.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::atomic::{AtomicBool, AtomicI8, AtomicPtr, AtomicU32, Ordering::SeqCst};
use super::{
    Condvar, Explorer, FailureKind, Instant, Mutex, OnceLock, RwLock, check, expect_panic, step,
    thread,
};

fn inside_and_outside(scenario: fn()) {
    assert!(check(scenario).is_exhaustive());
    scenario();
}

/// Every value that `scenario` returns under some schedule.
fn outcomes<T: Ord + Send + 'static>(scenario: fn() -> T) -> Vec<T> {
    let (found, all) = mpsc::channel();
    let explorer = Explorer::new().spurious_wakeups(false).early_timeouts(false);
    explorer.check(move || found.send(scenario()).unwrap());
    BTreeSet::from_iter(all.try_iter()).into_iter().collect()
}

#[test]
fn a_mutex_keeps_others_out() {
    inside_and_outside(|| {
        let count = Arc::new(Mutex::new(0));
        let threads = [(); 2].map(|()| {
            let count = Arc::clone(&count);
            thread::spawn(move || {
                let mut count = count.lock().unwrap();
                let seen = *count;
                step("think");
                *count = seen + 1;
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(*count.lock().unwrap(), 2);
    });
}

#[test]
fn a_panic_poisons_the_mutex_and_reaches_whoever_joins() {
    inside_and_outside(|| {
        expect_panic("on purpose");
        let mutex = Arc::new(Mutex::new(()));
        let theirs = Arc::clone(&mutex);
        let other = thread::spawn(move || {
            let _guard = theirs.lock();
            panic!("on purpose");
        });
        assert_eq!(other.join().unwrap_err().downcast_ref(), Some(&"on purpose"));
        assert!(mutex.lock().is_err());
    });
}

#[test]
fn readers_share_a_lock_that_a_writer_has_alone() {
    inside_and_outside(|| {
        let lock = Arc::new(RwLock::new(0));
        let reading = lock.read().unwrap();
        let (reader, writer) = (Arc::clone(&lock), Arc::clone(&lock));
        assert_eq!(thread::spawn(move || *reader.read().unwrap()).join().unwrap(), 0);
        let writer = thread::spawn(move || *writer.write().unwrap() = 1);
        step("read on");
        assert_eq!(*reading, 0);
        drop(reading);
        writer.join().unwrap();
        assert_eq!(*lock.read().unwrap(), 1);
    });
}

#[test]
fn an_unpark_that_comes_first_is_kept() {
    inside_and_outside(|| {
        let parker = thread::spawn(thread::park);
        parker.thread().unpark();
        parker.join().unwrap();
    });
}

#[test]
fn a_timed_wait_lasts_its_whole_timeout() {
    inside_and_outside(|| {
        let (mutex, condvar, start) = (Mutex::new(()), Condvar::new(), Instant::now());
        let timeout = Duration::from_millis(1);
        let waited = condvar.wait_timeout_while(mutex.lock().unwrap(), timeout, |()| true);
        assert!(waited.unwrap().1.timed_out() && start.elapsed() >= timeout);
    });
}

#[test]
fn fetch_update_loses_no_update() {
    inside_and_outside(|| {
        let count = Arc::new(AtomicU32::new(0));
        let theirs = Arc::clone(&count);
        let other = thread::spawn(move || theirs.fetch_update(SeqCst, SeqCst, |n| Some(n + 1)));
        count.fetch_update(SeqCst, SeqCst, |n| Some(n + 1)).unwrap();
        other.join().unwrap().unwrap();
        assert_eq!(count.load(SeqCst), 2);
    });
}

#[test]
fn notify_one_may_wake_either_waiter_whoever_waited_first() {
    let first_awake = outcomes(|| {
        let shared = Arc::new((Mutex::new(None), Condvar::new()));
        let settle = || thread::sleep(Duration::from_secs(1));
        for waiter in [1, 2] {
            let theirs = Arc::clone(&shared);
            thread::spawn(move || {
                let guard = theirs.0.lock().unwrap();
                let (mut first, wait) = theirs.1.wait_timeout(guard, Duration::MAX).unwrap();
                assert!(!wait.timed_out());
                first.get_or_insert(waiter);
            });
            settle();
        }
        shared.1.notify_one();
        settle();
        let first = *shared.0.lock().unwrap();
        shared.1.notify_all();
        first
    });
    assert_eq!(first_awake, [Some(1), Some(2)]);
}

#[test]
fn try_lock_both_fails_and_succeeds_even_against_a_section_with_no_step_in_it() {
    let got_it = outcomes(|| {
        let mutex = Arc::new(Mutex::new(()));
        let theirs = Arc::clone(&mutex);
        thread::spawn(move || drop(theirs.lock()));
        mutex.try_lock().is_ok()
    });
    assert_eq!(got_it, [false, true]);
}

#[test]
fn a_waiting_writer_holds_back_a_reader_that_comes_again() {
    let scenario = || {
        let lock = Arc::new(RwLock::new(()));
        let theirs = Arc::clone(&lock);
        thread::spawn(move || drop(theirs.write()));
        let _twice = (lock.read(), lock.read());
    };
    let failure = Explorer::new().preemptions(2).run(scenario).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Deadlock);
    assert!(Explorer::new().replay(failure.schedule()).run(scenario).is_err());
}

#[test]
fn a_weak_exchange_can_fail_for_no_reason() {
    let scenario = || _ = AtomicU32::new(0).compare_exchange_weak(0, 1, SeqCst, SeqCst).unwrap();
    // The sample of a replay line of version 3.
    assert_eq!(Explorer::new().run(scenario).unwrap_err().schedule(), "v3tes-c0.1");
    assert_eq!(
        Explorer::new().replay("v3tes-c0.1").run(scenario).unwrap_err().kind(),
        FailureKind::Panic
    );
    Explorer::new().spurious_wakeups(false).check(scenario);
}

#[test]
fn each_update_computes_what_stds_does() {
    inside_and_outside(|| {
        let (small, flag) = (AtomicI8::new(127), AtomicBool::new(true));
        let updates = [
            AtomicI8::fetch_add,
            AtomicI8::fetch_max,
            AtomicI8::fetch_nand,
            AtomicI8::fetch_min,
            AtomicI8::fetch_sub,
            AtomicI8::fetch_or,
            AtomicI8::fetch_xor,
            AtomicI8::fetch_and,
            AtomicI8::swap,
        ];
        assert_eq!(
            updates.map(|update| update(&small, 5, SeqCst)),
            [127, -124, 5, -6, -6, -11, -11, -16, 0]
        );
        assert!(flag.fetch_nand(true, SeqCst) && !flag.load(SeqCst));
        let (mut target, pointer) = (7, AtomicPtr::default());
        assert!(pointer.swap(&raw mut target, SeqCst).is_null());
        assert_eq!(pointer.into_inner(), &raw mut target);
    });
}

#[test]
fn a_once_lock_has_one_winner() {
    let winners = outcomes(|| {
        let cell = Arc::new(OnceLock::new());
        let theirs = Arc::clone(&cell);
        let other = thread::spawn(move || theirs.set(2).is_ok());
        assert_ne!(cell.set(1).is_ok(), other.join().unwrap());
        cell.get().copied()
    });
    assert_eq!(winners, [Some(1), Some(2)]);
}

#[test]
fn a_sender_gets_no_further_ahead_than_the_bound_and_gets_back_what_nobody_will_receive() {
    fn sent(bound: usize) -> Vec<bool> {
        let (sender, receiver) = super::mpsc::sync_channel(bound);
        let other = thread::spawn(move || Vec::from_iter((0..3).map(|n| sender.send(n).is_ok())));
        assert_eq!(receiver.recv(), Ok(0));
        drop(receiver);
        other.join().unwrap()
    }
    assert_eq!(outcomes(|| sent(0)), [[true, false, false]]);
    assert_eq!(outcomes(|| sent(1)), [[true, false, false], [true, true, false]]);
}
