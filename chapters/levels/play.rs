//! What the levels share.

use std::io;
use std::sync::Arc;

use strandline::explore::level::Board;
use strandline::explore::{Explorer, thread};
use strandline::sim::{Fault, Simulation};

use crate::board::every_schedule;

/// What one thread does with what they all share.
pub type Body<S> = fn(&S);

/// Every schedule of `scenario`. No wake-up is spurious, so each failure has a cause in sight.
pub fn schedules(scenario: fn()) -> Board {
    every_schedule(&Explorer::new().spurious_wakeups(false), scenario)
}

/// Every run of `scenario` in which at most `most` faults strike, of these `kinds`.
pub fn faults(kinds: &[Fault], most: usize, scenario: fn() -> io::Result<()>) -> Board {
    Simulation::new().without(Fault::ALL).with(kinds).depth(most).board(scenario)
}

/// Starts a thread for each name, and waits for them all.
pub fn run<S: Send + Sync + 'static>(shared: &Arc<S>, threads: &[(&str, Body<S>)]) {
    let start = |&(name, body): &(&str, Body<S>)| {
        let shared = Arc::clone(shared);
        thread::Builder::new().name(name.into()).spawn(move || body(&shared)).unwrap()
    };
    let threads: Vec<_> = threads.iter().map(start).collect();
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

/// Puts a value in an `Arc`, and shows the reader the fields that are listed.
macro_rules! share {
    ($value:expr; $($field:ident),+) => {{
        let shared = std::sync::Arc::new($value);
        $(strandline::explore::level::watch(stringify!($field), &shared, |it| &it.$field);)+
        shared
    }};
}

pub(crate) use share;
