//! Chapter 7: a reader that empties a counter races with those who add to it.

use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "The frames that nobody counted",
    goal: "A worker counts two frames. Meanwhile the reporter moves the count to its total, and \
           starts it again at zero. Make a frame vanish from both.",
    cure: "The reporter only reads. A counter that never falls needs no reset: whoever wants a \
           rate subtracts the reading before.",
    broken: || schedules(|| scenario(report, |count, total| count + total)),
    mended: || schedules(|| scenario(mended_report, |count, _| count)),
};

#[derive(Default)]
struct Frames {
    count: AtomicU32,
    total: AtomicU32,
}

fn work(frames: &Frames) {
    frames.count.fetch_add(1, SeqCst);
    frames.count.fetch_add(1, SeqCst);
}

fn report(frames: &Frames) {
    let seen = frames.count.load(SeqCst);
    frames.total.fetch_add(seen, SeqCst);
    frames.count.store(0, SeqCst);
}

fn mended_report(frames: &Frames) {
    let seen = frames.count.load(SeqCst);
    frames.total.store(seen, SeqCst);
}

/// `next_total` is what the report after this one would say, given the count and the total.
fn scenario(report: Body<Frames>, next_total: fn(u32, u32) -> u32) {
    let frames = share!(Frames::default(); count, total);
    run(&frames, &[("worker", work), ("reporter", report)]);
    let counted = next_total(frames.count.load(SeqCst), frames.total.load(SeqCst));
    assert!(counted == 2, "only {counted} of 2 frames will ever be reported");
}
