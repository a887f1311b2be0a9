//! Chapter 1: a waiter who is woken does not look again.

use strandline::explore::{Condvar, Mutex};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "The stolen plate",
    goal: "The cook serves two plates, one for each waiter. Make a waiter reach for a plate \
           that is not there.",
    cure: "A waiter who wakes looks at the hatch again, and goes back to sleep if it is empty.",
    broken: || schedules(|| scenario(waiter)),
    mended: || schedules(|| scenario(mended_waiter)),
};

#[derive(Default)]
struct Hatch {
    plates: Mutex<u32>,
    bell: Condvar,
}

fn cook(hatch: &Hatch) {
    *hatch.plates.lock().unwrap() += 1;
    hatch.bell.notify_one();
    *hatch.plates.lock().unwrap() += 1;
    hatch.bell.notify_one();
}

fn waiter(hatch: &Hatch) {
    let mut plates = hatch.plates.lock().unwrap();
    if *plates == 0 {
        plates = hatch.bell.wait(plates).unwrap();
    }
    assert!(*plates > 0, "there is no plate");
    *plates -= 1;
}

fn mended_waiter(hatch: &Hatch) {
    let mut plates = hatch.plates.lock().unwrap();
    while *plates == 0 {
        plates = hatch.bell.wait(plates).unwrap();
    }
    assert!(*plates > 0, "there is no plate");
    *plates -= 1;
}

fn scenario(waiter: Body<Hatch>) {
    let hatch = share!(Hatch::default(); plates, bell);
    run(&hatch, &[("waiter A", waiter), ("waiter B", waiter), ("cook", cook)]);
}
