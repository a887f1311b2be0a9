//! Chapter 1: the waiter decides to sleep under one lock, and sleeps under another.

use strandline::explore::{Condvar, Mutex};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "The bell in the gap",
    goal: "The cook puts one plate on the hatch and rings. Each press of Step runs one thread's \
           marked line, and you choose whose. Leave the waiter asleep beside the plate.",
    cure: "The waiter keeps the lock from his look at the hatch until `wait` has put him to \
           sleep. The cook cannot get in between.",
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
}

fn waiter(hatch: &Hatch) {
    while *hatch.plates.lock().unwrap() == 0 {
        let plates = hatch.plates.lock().unwrap();
        drop(hatch.bell.wait(plates));
    }
    *hatch.plates.lock().unwrap() -= 1;
}

fn mended_waiter(hatch: &Hatch) {
    let mut plates = hatch.plates.lock().unwrap();
    while *plates == 0 {
        plates = hatch.bell.wait(plates).unwrap();
    }
    *plates -= 1;
}

fn scenario(waiter: Body<Hatch>) {
    let hatch = share!(Hatch::default(); plates, bell);
    run(&hatch, &[("waiter", waiter), ("cook", cook)]);
}
