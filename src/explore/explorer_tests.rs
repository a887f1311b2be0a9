//! What the search covers, and what each of [`Explorer`]'s settings does.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::atomic::Ordering::SeqCst;
use super::atomic::{AtomicBool, AtomicU32};
use super::{Condvar, Explorer, FailureKind, Instant, Mutex, check, hint, step, thread};
use crate::PanicHook;

const HOUR: Duration = Duration::from_secs(3600);

/// Every order that `explorer` finds for two threads of three steps, such as `abbaba`.
fn orders(explorer: Explorer) -> Vec<String> {
    let (found, all) = mpsc::channel();
    explorer.check(move || {
        let order = Arc::new(std::sync::Mutex::new(String::new()));
        let threads = ['a', 'b'].map(|letter| {
            let order = Arc::clone(&order);
            thread::spawn(move || {
                for _ in 0..3 {
                    step("write a letter");
                    order.lock().unwrap().push(letter);
                }
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        found.send(order.lock().unwrap().clone()).unwrap();
    });
    all.try_iter().collect()
}

fn lost_update() {
    let count = Arc::new(AtomicU32::new(0));
    let theirs = Arc::clone(&count);
    let other = thread::spawn(move || theirs.store(theirs.load(SeqCst) + 1, SeqCst));
    count.store(count.load(SeqCst) + 1, SeqCst);
    other.join().unwrap();
    assert_eq!(count.load(SeqCst), 2);
}

fn verdict(explorer: Explorer, scenario: fn()) -> Option<FailureKind> {
    explorer.run(scenario).err().map(|failure| failure.kind())
}

#[test]
fn each_bound_finds_exactly_the_orders_that_need_no_more_preemptions() {
    // Of the 20 orders, 2 change thread once, 4 twice, 8 three times, 4 four times and 2 five times.
    // One change is free: the one after a thread's last step.
    let distinct = |bound| BTreeSet::from_iter(orders(Explorer::new().preemptions(bound))).len();
    assert_eq!([0, 1, 2, 3, 4].map(distinct), [2, 6, 14, 18, 20]);
}

#[test]
fn a_search_that_runs_out_of_schedules_says_so() {
    let scenario = || {
        thread::spawn(|| step("theirs"));
        step("mine");
    };
    let within = |budget| Explorer::new().preemptions(2).max_schedules(budget).check(scenario);
    let all = within(100);
    assert!(all.is_exhaustive() && within(all.schedules()).is_exhaustive());
    let cut_short = within(all.schedules() - 1);
    assert_eq!((cut_short.schedules(), cut_short.is_exhaustive()), (all.schedules() - 1, false));
}

#[test]
fn a_seed_decides_the_random_schedules() {
    let sample = |seed| orders(Explorer::new().random(seed, 30));
    assert_eq!(sample(1), sample(1));
    assert_ne!(sample(1), sample(2));
}

#[test]
fn a_failure_found_at_random_replays() {
    let failure = Explorer::new().random(7, 200).run(lost_update).unwrap_err();
    let again = Explorer::new().replay(failure.schedule()).run(lost_update).unwrap_err();
    assert_eq!((again.kind(), again.message()), (FailureKind::Panic, failure.message()));
}

#[test]
fn a_stored_schedule_of_version_1_replays_however_it_was_pasted() {
    for text in ["v1tes-1.1", " \"V1TES-1.1\"\r\n"] {
        assert_eq!(verdict(Explorer::new().replay(text), lost_update), Some(FailureKind::Panic));
    }
    assert_eq!(verdict(Explorer::new().replay("v1tes"), lost_update), None);
}

#[test]
fn a_schedule_that_is_garbled_or_does_not_fit_is_refused() {
    for text in ["", "v2tes", "v1x", "v1tes-1", "v1tes-1.x", "v1tes-99.1", "v1tes-0.99"] {
        let failure = Explorer::new().replay(text).run(lost_update).unwrap_err();
        assert_eq!(failure.kind(), FailureKind::Unrepeatable);
        assert!(failure.message().contains(&format!("{text:?}")), "{failure}");
    }
}

#[test]
fn a_scenario_that_does_not_repeat_itself_is_reported_and_fresh_threads_mend_a_thread_local() {
    fn first_time_only() {
        thread_local!(static SEEN: Cell<bool> = const { Cell::new(false) });
        if !SEEN.replace(true) {
            thread::spawn(|| step("theirs"));
            step("mine");
        }
    }
    assert_eq!(verdict(Explorer::new(), first_time_only), Some(FailureKind::Unrepeatable));
    assert_eq!(verdict(Explorer::new().fresh_threads(true), first_time_only), None);
}

#[test]
fn a_timeout_hides_a_lost_wake_up_unless_timeouts_are_ruled_out() {
    fn never_notified() {
        let shared = Arc::new((Mutex::new(false), Condvar::new()));
        let theirs = Arc::clone(&shared);
        thread::spawn(move || *theirs.0.lock().unwrap() = true);
        drop(shared.1.wait_timeout_while(shared.0.lock().unwrap(), HOUR, |ready| !*ready));
    }
    assert_eq!(verdict(Explorer::new(), never_notified), None);
    let strict = Explorer::new().timeouts(false);
    assert_eq!(verdict(strict, never_notified), Some(FailureKind::Deadlock));
}

#[test]
fn a_sleep_is_no_proof_that_others_have_run_unless_early_timeouts_are_ruled_out() {
    fn trusts_a_sleep() {
        let other = thread::spawn(|| ());
        thread::sleep(HOUR);
        assert!(other.is_finished());
    }
    assert_eq!(verdict(Explorer::new(), trusts_a_sleep), Some(FailureKind::Panic));
    assert_eq!(verdict(Explorer::new().early_timeouts(false), trusts_a_sleep), None);
}

#[test]
fn a_park_ends_spuriously_unless_that_is_ruled_out() {
    fn trusts_a_park() {
        let start = Instant::now();
        thread::park_timeout(HOUR);
        assert_eq!(start.elapsed(), HOUR);
    }
    assert_eq!(verdict(Explorer::new(), trusts_a_park), Some(FailureKind::Panic));
    assert_eq!(verdict(Explorer::new().spurious_wakeups(false), trusts_a_park), None);
}

#[test]
fn a_spin_ends_if_another_thread_can_end_it() {
    for pause in [hint::spin_loop, thread::yield_now, || ()] {
        Explorer::new().preemptions(1).max_schedules(10).check(move || {
            let done = Arc::new(AtomicBool::new(false));
            let theirs = Arc::clone(&done);
            thread::spawn(move || theirs.store(true, SeqCst));
            while !done.load(SeqCst) {
                pause();
            }
        });
    }
}

#[test]
fn polling_under_a_lock_ends_however_many_steps_a_look_takes() {
    for (before, inside) in (0..4).flat_map(|before| (0..4).map(move |inside| (before, inside))) {
        Explorer::new().preemptions(1).max_schedules(10).check(move || {
            let done = Arc::new(Mutex::new(false));
            let theirs = Arc::clone(&done);
            thread::spawn(move || *theirs.lock().unwrap() = true);
            (0..before).for_each(|_| super::step("before"));
            let look = || {
                let done = done.lock().unwrap();
                (0..inside).for_each(|_| super::step("inside"));
                *done
            };
            while !look() {}
        });
    }
}

#[test]
fn an_endless_spin_fails() {
    fn on_a_flag() {
        while !AtomicBool::new(false).load(SeqCst) {}
    }
    fn on_the_clock() {
        let start = Instant::now();
        while start.elapsed() < HOUR {}
    }
    for spin in [on_a_flag, on_the_clock] {
        assert_eq!(verdict(Explorer::new().max_steps(500), spin), Some(FailureKind::Spin));
    }
}

#[test]
fn a_thread_that_blocks_out_of_sight_is_reported() {
    let impatient = Explorer::new().patience(Duration::from_millis(20));
    let blocks_for_ever = || {
        let (_sender, receiver) = mpsc::channel::<()>();
        let _ = receiver.recv();
    };
    assert_eq!(verdict(impatient, blocks_for_ever), Some(FailureKind::Stuck));
}

#[test]
fn a_panic_fails_the_run_even_if_the_engine_catches_it() {
    let caught = || assert!(PanicHook::default().catch(|| panic!("in a job")).is_none());
    assert_eq!(verdict(Explorer::new(), caught), Some(FailureKind::Panic));
    check(move || {
        super::expect_panic("in a job");
        caught();
    });
}

#[test]
fn neither_a_todo_nor_a_panic_of_the_scenario_itself_can_be_expected() {
    let unfinished = || {
        super::expect_panics();
        let _ = thread::spawn(|| todo!()).join();
    };
    let escapes = || {
        super::expect_panics();
        panic!("out of the closure");
    };
    for scenario in [unfinished, escapes] {
        assert_eq!(verdict(Explorer::new(), scenario), Some(FailureKind::Panic));
    }
}

#[test]
fn after_a_failure_a_destructor_that_joins_does_not_hang_the_search() {
    struct Joins(Option<thread::JoinHandle<()>>);
    impl Drop for Joins {
        fn drop(&mut self) {
            self.0.take().unwrap().join().unwrap();
        }
    }
    let failure = Explorer::new().run(|| {
        let _worker = Joins(Some(thread::spawn(thread::park)));
        panic!("the first");
    });
    assert!(failure.unwrap_err().message().ends_with("the first"));
}

/// A thread that stayed in the hook would keep the test harness from ever exiting.
#[test]
fn a_second_panic_does_not_hide_the_first_or_stay_in_the_panic_hook() {
    struct Panics(mpsc::Sender<()>);
    impl Drop for Panics {
        fn drop(&mut self) {
            // Caught, or it would abort the process.
            let _ = std::panic::catch_unwind(|| panic!("the second"));
            self.0.send(()).unwrap();
        }
    }
    let (left_the_hook, has_left) = mpsc::channel();
    let failure = Explorer::new().run(move || {
        let _bomb = Panics(left_the_hook.clone());
        panic!("the first");
    });
    assert!(failure.unwrap_err().message().ends_with("the first"));
    has_left.recv_timeout(Duration::from_secs(60)).expect("the thread is still in the hook");
}

/// The bug needs one thread to stand still for 50 of the other's steps, and then to go first.
fn stalls_for_long() {
    let count = Arc::new(AtomicU32::new(0));
    let theirs = Arc::clone(&count);
    thread::spawn(move || (0..60).for_each(|_| _ = theirs.fetch_add(1, SeqCst)));
    assert!(count.load(SeqCst) != 0 || count.load(SeqCst) != 50);
}

#[test]
fn pct_finds_a_bug_that_needs_a_long_stall_and_its_failure_replays() {
    let failure = Explorer::new().pct(0, 20_000).run(stalls_for_long).unwrap_err();
    let replay = Explorer::new().replay(failure.schedule());
    assert_eq!(verdict(replay, stalls_for_long), Some(FailureKind::Panic));
}

#[test]
fn a_search_that_cannot_finish_draws_a_sample_and_says_what_it_covered() {
    let report = Explorer::new().max_schedules(100).check(|| {
        thread::spawn(|| (0..30).for_each(|_| step("theirs")));
        (0..30).for_each(|_| step("mine"));
    });
    let expected = "100 schedules passed (a sample: all with up to 1 preemption, not all with 2; 38 drawn at random and by PCT)";
    assert_eq!((report.to_string().as_str(), report.preemptions_covered()), (expected, Some(1)));
}

#[test]
fn a_thread_may_still_be_running_after_its_last_operation() {
    let scenario = || {
        let done = Arc::new(Mutex::new(false));
        let theirs = Arc::clone(&done);
        let other = thread::spawn(move || *theirs.lock().unwrap() = true);
        assert!(!*done.lock().unwrap() || other.is_finished());
    };
    assert_eq!(verdict(Explorer::new(), scenario), Some(FailureKind::Panic));
}

#[test]
fn a_join_waits_for_the_destructor_of_a_thread_local() {
    struct AddsOne(Arc<Mutex<u32>>);
    impl Drop for AddsOne {
        fn drop(&mut self) {
            *self.0.lock().unwrap() += 1;
        }
    }
    thread_local!(static LAST_WORD: Cell<Option<AddsOne>> = const { Cell::new(None) });

    Explorer::new().fresh_threads(true).check(|| {
        let total = Arc::new(Mutex::new(0));
        let adds = AddsOne(Arc::clone(&total));
        let other = thread::spawn(move || LAST_WORD.set(Some(adds)));
        *total.lock().unwrap() += 1;
        other.join().unwrap();
        assert_eq!(*total.lock().unwrap(), 2);
    });
}

#[test]
fn a_thread_from_std_that_uses_the_scenarios_lock_is_reported() {
    let scenario = || {
        let count = Arc::new(Mutex::new(0));
        *count.lock().unwrap() += 1;
        let theirs = Arc::clone(&count);
        std::thread::spawn(move || *theirs.lock().unwrap() += 1).join().unwrap();
    };
    // The tests that run beside this one can overwrite the stray thread's mark.
    assert!((0..50).any(|_| verdict(Explorer::new(), scenario) == Some(FailureKind::StrayThread)));
}
