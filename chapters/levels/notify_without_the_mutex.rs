//! Chapter 5: the count changes outside the mutex that the waiter decides under.

use strandline::explore::atomic::{AtomicU32, Ordering::SeqCst};
use strandline::explore::{Condvar, Mutex};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Asleep at zero",
    goal: "One job is in flight. The waiter holds the mutex and checks in a loop, as chapter 1 \
           taught. Leave it asleep with the count at zero.",
    cure: "The job takes the mutex before it notifies. The waiter holds that from its look at \
           the count until it is asleep, so the notify cannot fall in between.",
    broken: || schedules(|| scenario(leave)),
    mended: || schedules(|| scenario(mended_leave)),
};

#[derive(Default)]
struct Scope {
    in_flight: AtomicU32,
    mutex: Mutex<()>,
    drained: Condvar,
}

fn wait(scope: &Scope) {
    let mut guard = scope.mutex.lock().unwrap();
    while scope.in_flight.load(SeqCst) > 0 {
        guard = scope.drained.wait(guard).unwrap();
    }
}

fn leave(scope: &Scope) {
    if scope.in_flight.fetch_sub(1, SeqCst) == 1 {
        scope.drained.notify_all();
    }
}

fn mended_leave(scope: &Scope) {
    if scope.in_flight.fetch_sub(1, SeqCst) == 1 {
        drop(scope.mutex.lock().unwrap());
        scope.drained.notify_all();
    }
}

fn scenario(leave: Body<Scope>) {
    let scope = Scope { in_flight: AtomicU32::new(1), ..Scope::default() };
    let scope = share!(scope; in_flight, mutex, drained);
    run(&scope, &[("waiter", wait), ("job", leave)]);
}
