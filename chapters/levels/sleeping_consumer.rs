//! Chapter 8: the consumer looks at the ring before it says that it will sleep.

use strandline::explore::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use strandline::explore::{Condvar, Mutex};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "A line left in the ring",
    goal: "To keep a push cheap, the producer notifies only if the consumer has said that it is \
           asleep. Leave the consumer asleep with a line in the ring.",
    cure: "The consumer says that it will sleep first, and looks at the ring second. The \
           producer does the same two things the other way round, so at least one sees the \
           other.",
    broken: || schedules(|| scenario(consume)),
    mended: || schedules(|| scenario(mended_consume)),
};

#[derive(Default)]
struct Log {
    lines: AtomicU32,
    asleep: AtomicBool,
    mutex: Mutex<()>,
    pushed: Condvar,
}

fn produce(log: &Log) {
    log.lines.fetch_add(1, SeqCst);
    if log.asleep.load(SeqCst) {
        let _guard = log.mutex.lock().unwrap();
        log.pushed.notify_one();
    }
}

fn consume(log: &Log) {
    let mut guard = log.mutex.lock().unwrap();
    while log.lines.load(SeqCst) == 0 {
        log.asleep.store(true, SeqCst);
        guard = log.pushed.wait(guard).unwrap();
    }
}

fn mended_consume(log: &Log) {
    let mut guard = log.mutex.lock().unwrap();
    log.asleep.store(true, SeqCst);
    while log.lines.load(SeqCst) == 0 {
        guard = log.pushed.wait(guard).unwrap();
    }
}

fn scenario(consume: Body<Log>) {
    let log = share!(Log::default(); lines, asleep, mutex, pushed);
    run(&log, &[("consumer", consume), ("producer", produce)]);
}
