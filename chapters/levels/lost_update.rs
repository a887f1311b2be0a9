//! Chapter 2: a load and a store are two steps.

use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "One and one make one",
    goal: "Two threads each add 1 to the count. Make it end at 1.",
    cure: "`fetch_add` reads and writes in one step, so no other thread can come between the \
           two.",
    broken: || schedules(|| scenario(add_one)),
    mended: || schedules(|| scenario(mended_add_one)),
};

#[derive(Default)]
struct Score {
    count: AtomicU32,
}

fn add_one(score: &Score) {
    let seen = score.count.load(SeqCst);
    score.count.store(seen + 1, SeqCst);
}

fn mended_add_one(score: &Score) {
    score.count.fetch_add(1, SeqCst);
}

fn scenario(add_one: Body<Score>) {
    let score = share!(Score::default(); count);
    run(&score, &[("thread A", add_one), ("thread B", add_one)]);
    assert!(score.count.load(SeqCst) == 2, "an update was lost");
}
