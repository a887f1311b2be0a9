//! What the default search finds past its bound, and what keeps a pass from being hollow.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{self, Arc};
use std::time::Duration;

use super::atomic::{AtomicU32, Ordering::SeqCst};
use super::{Coverage, Explorer, FailureKind, Mutex, Waking, sometimes, step, thread};

/// Fails only if two threads take turns four times each.
fn takes_turns() {
    let turn = Arc::new(AtomicU32::new(0));
    let play = |turn: &AtomicU32, first: u32| {
        (0..4)
            .map(|n| 2 * n + first)
            .for_each(|due| _ = turn.compare_exchange(due, due + 1, SeqCst, SeqCst));
    };
    let theirs = Arc::clone(&turn);
    let other = thread::spawn(move || play(&theirs, 1));
    play(&turn, 0);
    other.join().unwrap();
    assert_ne!(turn.load(SeqCst), 8);
}

#[test]
fn the_default_finds_a_bug_past_the_bound_and_a_bounded_search_says_that_it_is_bounded() {
    assert_eq!(Explorer::new().preemptions(2).check(takes_turns).coverage(), Coverage::WithinBound);
    let failure = Explorer::new().run(takes_turns).unwrap_err();
    assert!(failure.schedule().starts_with("v1"), "{failure}");
    let again = Explorer::new().replay(failure.schedule()).run(takes_turns).unwrap_err();
    assert_eq!(again.message(), failure.message());
}

#[test]
fn a_failure_that_was_drawn_at_random_is_shown_with_no_more_switches_than_it_needs() {
    let scenario = || {
        let count = Arc::new(AtomicU32::new(0));
        let threads = [(); 3].map(|()| {
            let (count, own) = (Arc::clone(&count), Mutex::new(()));
            thread::spawn(move || {
                (0..8).for_each(|_| drop(own.lock()));
                count.store(count.load(SeqCst) + 1, SeqCst);
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(count.load(SeqCst), 3);
    };
    for seed in 0..5 {
        let failure =
            format!("{:#}", Explorer::new().random(seed, 1_000).run(scenario).unwrap_err());
        assert!(failure.matches("(preempted)").count() <= 3, "{failure}");
    }
}

/// Long enough for the search to go to other cores.
fn two_long_threads(between: fn()) {
    let other = thread::spawn(|| (0..100).for_each(|_| step("theirs")));
    (0..100).for_each(|_| step("mine"));
    between();
    other.join().unwrap();
}

#[test]
fn the_verdict_is_the_same_on_any_number_of_cores() {
    let scenario = || {
        let count = Arc::new(AtomicU32::new(0));
        let theirs = Arc::clone(&count);
        thread::spawn(move || (0..150).for_each(|_| _ = theirs.fetch_add(1, SeqCst)));
        assert!(count.load(SeqCst) != 1 || count.load(SeqCst) != 90);
    };
    let [one, four] = [1, 4].map(|cores| Explorer::new().cores(cores).run(scenario).unwrap_err());
    assert!(one.schedules() > 300, "{one}");
    assert_eq!(one.to_string(), four.to_string());
}

#[test]
fn runs_that_share_a_static_raise_no_false_alarm() {
    static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
    let report = Explorer::new().cores(2).random(0, 400).check(|| {
        UNDER_WAY.store(0, Relaxed);
        two_long_threads(|| assert_eq!(UNDER_WAY.fetch_add(1, Relaxed), 0));
    });
    assert_eq!(report.schedules(), 400);
}

#[test]
fn sometimes_needs_one_schedule_in_which_its_condition_holds() {
    let scenario = || {
        let other = thread::spawn(|| step("theirs"));
        sometimes("the other is first", other.is_finished());
    };
    Explorer::new().check(scenario);
    let failure = Explorer::new().preemptions(0).run(scenario).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Unreached);
    assert!(failure.message().contains("the other is first"));
}

#[test]
fn a_scenario_that_goes_another_way_each_time_fails_even_with_no_choice_in_it() {
    for explorer in [Explorer::new(), Explorer::new().random(0, 3)] {
        let runs = AtomicUsize::new(0);
        let failure =
            explorer.run(move || (0..runs.fetch_add(1, Relaxed)).for_each(|_| step("more")));
        assert_eq!(failure.unwrap_err().kind(), FailureKind::Unrepeatable);
    }
}

/// Two threads take a step with one of `std`'s locks held.
fn steps_under_an_unseen_lock(is_in_waker: bool) {
    let lock = Arc::new(sync::Mutex::new(()));
    for name in ["ada", "bo"] {
        let lock = Arc::clone(&lock);
        let body = move || {
            step("begin");
            let _held = (lock.lock(), is_in_waker.then(Waking::begin));
            step("go on");
        };
        thread::Builder::new().name(name.into()).spawn(body).unwrap();
    }
}

#[test]
fn a_stuck_run_names_the_thread_and_its_last_step_but_a_waker_is_let_finish() {
    let explorer = Explorer::new().patience(Duration::from_millis(500));
    let failure = explorer.run(|| steps_under_an_unseen_lock(false)).unwrap_err();
    assert_eq!(failure.kind(), FailureKind::Stuck);
    for part in ["bo has taken no step", "its last step was at runs_tests.rs:", "Before it ran ada"]
    {
        assert!(failure.message().contains(part), "{failure}");
    }
    explorer.preemptions(2).check(|| steps_under_an_unseen_lock(true));
}
