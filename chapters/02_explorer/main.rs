//! Checkpoint 2: three bugs on real threads and under the explorer, and what a bound costs.

mod bugs;
#[path = "../checkpoint.rs"]
mod checkpoint;
#[cfg(not(feature = "mine-02"))]
mod game;
#[cfg(feature = "mine-02")]
#[path = "../../exercises/02_explorer/game.rs"]
#[rustfmt::skip]
mod game;

use std::panic;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use checkpoint::{Checkpoint, commas, heading, time};
use game::{Bank, HighScore, Lobby};
use strandline::explore::{Explorer, FailureKind, thread};

type Scenario = fn();

const BUGS: [(&str, Scenario, FailureKind); 3] = [
    ("lost update", bugs::lost_update, FailureKind::Panic),
    ("lost wake-up", bugs::lost_wake_up, FailureKind::Deadlock),
    ("lock order", bugs::lock_order, FailureKind::Deadlock),
];

fn main() {
    let checkpoint = Checkpoint::start("Chapter 2: finding races with the explorer");

    let runs = checkpoint.size(30_000, 100);
    heading(&format!("On real threads, up to {} runs each", commas(runs)));
    for (name, bug, _) in BUGS {
        println!("{name:13} {}", repeat(bug, runs));
    }

    heading("Under the explorer");
    let failures = BUGS.map(|(name, bug, kind)| {
        let (outcome, took) = time(|| Explorer::new().run(bug));
        let failure = outcome.expect_err("the explorer missed a bug");
        println!("{name:13} fails on schedule {}, after {took:.1?}", failure.schedules());
        assert_eq!(failure.kind(), kind);
        // ANCHOR: replay
        let again = Explorer::new().replay(failure.schedule()).run(bug).unwrap_err();
        assert_eq!(again.message(), failure.message());
        // ANCHOR_END: replay
        failure
    });
    for ((name, ..), failure) in BUGS.iter().zip(failures) {
        heading(&format!("The {name}, step by step"));
        println!("{failure}");
    }

    heading("Three players in a mended game");
    println!("preemptions  schedules      time  coverage");
    let bounded = (0..=checkpoint.size(2, 1)).map(|bound| (bound.to_string(), bound));
    for (name, bound) in bounded.chain([("any".into(), usize::MAX)]) {
        let explorer = Explorer::new().spurious_wakeups(false).preemptions(bound);
        let (report, took) = time(|| explorer.check(play_a_match));
        let (schedules, coverage) = (commas(report.schedules()), report.coverage());
        println!("{name:>11} {schedules:>10} {took:>9.1?}  {coverage:?}");
    }
}

/// Runs `scenario` on real threads until it fails, and says how that went.
fn repeat(scenario: Scenario, runs: usize) -> String {
    let usual_hook = panic::take_hook();
    panic::set_hook(Box::new(|_| ()));
    let begun = Arc::new(AtomicUsize::new(0));
    let theirs = Arc::clone(&begun);
    let runner = thread::spawn(move || {
        for run in 1..=runs {
            theirs.store(run, Relaxed);
            scenario();
        }
    });
    // A run takes microseconds, so one that outlasts a look has hung. Its threads are left behind.
    let mut at_last_look = None;
    while !runner.is_finished() && at_last_look != Some(begun.load(Relaxed)) {
        at_last_look = Some(begun.load(Relaxed));
        thread::sleep(Duration::from_millis(250));
    }
    panic::set_hook(usual_hook);
    let run = commas(begun.load(Relaxed));
    match runner.is_finished().then(|| runner.join()) {
        Some(Ok(())) => format!("passes all {run}"),
        Some(Err(_)) => format!("fails on run {run}"),
        None => format!("hangs on run {run}"),
    }
}

/// Each player waits for the others, pays the next one, and submits a score.
fn play_a_match() {
    let game = Arc::new((Lobby::new(3), Bank::new(&[10, 10, 10]), HighScore::default()));
    let players = [(0, "ada"), (1, "bo"), (2, "cy")].map(|(seat, name)| {
        let game = Arc::clone(&game);
        thread::spawn(move || {
            let (lobby, bank, board) = &*game;
            lobby.join();
            assert!(bank.transfer(seat, (seat + 1) % 3, 5));
            board.submit(10 * (seat as u32 + 1), name);
        })
    });
    players.into_iter().for_each(|player| player.join().unwrap());
    let (lobby, bank, board) = &*game;
    assert_eq!((lobby.missing(), bank.balances(), board.best()), (0, vec![10; 3], (30, "cy")));
}
