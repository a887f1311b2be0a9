//! Chapter 23: a wake-up comes between the look at the flag and the return of the future.

use strandline::explore::Mutex;

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Woken too late to be noticed",
    goal: "A worker has just polled a task, which was not ready. Another thread now wakes it, \
           so it must be polled again. Leave it idle.",
    cure: "The worker puts the future back under the same lock that saw no wake-up. A wake-up \
           either comes first and is seen, or comes second and finds the task idle.",
    broken: || schedules(|| scenario(put_back)),
    mended: || schedules(|| scenario(mended_put_back)),
};

/// Where the task's future is.
#[derive(Debug, PartialEq)]
enum Future {
    Polled,
    Idle,
    Queued,
}

#[derive(Debug)]
struct State {
    future: Future,
    is_woken: bool,
}

struct Task {
    state: Mutex<State>,
}

fn wake(task: &Task) {
    let mut state = task.state.lock().unwrap();
    match state.future {
        Future::Idle => state.future = Future::Queued,
        _ => state.is_woken = true,
    }
}

fn put_back(task: &Task) {
    let next = match task.state.lock().unwrap().is_woken {
        true => Future::Queued,
        false => Future::Idle,
    };
    task.state.lock().unwrap().future = next;
}

fn mended_put_back(task: &Task) {
    let mut state = task.state.lock().unwrap();
    state.future = match state.is_woken {
        true => Future::Queued,
        false => Future::Idle,
    };
}

fn scenario(put_back: Body<Task>) {
    let state = Mutex::new(State { future: Future::Polled, is_woken: false });
    let task = share!(Task { state }; state);
    run(&task, &[("worker", put_back), ("waker", wake)]);
    let is_queued = task.state.lock().unwrap().future == Future::Queued;
    assert!(is_queued, "the task is never polled again");
}
