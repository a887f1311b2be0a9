//! Chapter 11: the owner looks under one lock, and leaves its note under another.

use strandline::explore::Mutex;

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Both came first",
    goal: "The owner abandons an operation just as the poller gets its packet. Whoever comes \
           second is to free it. Make sure that nobody does.",
    cure: "The owner looks and leaves its note in one visit to the lock, so exactly one of the \
           two comes second.",
    broken: || schedules(|| scenario(abandon)),
    mended: || schedules(|| scenario(mended_abandon)),
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Running,
    Finished,
    Abandoned,
    Freed,
}

struct Operation {
    state: Mutex<State>,
}

fn complete(op: &Operation) {
    let mut state = op.state.lock().unwrap();
    *state = match *state {
        State::Abandoned => State::Freed,
        _ => State::Finished,
    };
}

fn abandon(op: &Operation) {
    let seen = *op.state.lock().unwrap();
    let next = match seen {
        State::Finished => State::Freed,
        _ => State::Abandoned,
    };
    *op.state.lock().unwrap() = next;
}

fn mended_abandon(op: &Operation) {
    let mut state = op.state.lock().unwrap();
    *state = match *state {
        State::Finished => State::Freed,
        _ => State::Abandoned,
    };
}

fn scenario(abandon: Body<Operation>) {
    let op = share!(Operation { state: Mutex::new(State::Running) }; state);
    run(&op, &[("owner", abandon), ("poller", complete)]);
    assert!(*op.state.lock().unwrap() == State::Freed, "the operation is never freed");
}
