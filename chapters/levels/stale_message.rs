//! The primer on memory ordering: a `Relaxed` flag announces nothing but itself.

use strandline::explore::atomic::Ordering::{Acquire, Relaxed, Release};
use strandline::explore::atomic::{AtomicBool, AtomicU32};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Ready, but not there",
    goal: "No order of these lines can fail. But here you are the processor's caches too: where \
           a load may see an older value, you get a button for each. Make the reader find the \
           flag up and the data missing.",
    cure: "A load with `Acquire` that sees a store with `Release` also sees all that came \
           before that store. Once the reader has seen the flag, the old data is no longer on \
           offer.",
    broken: || schedules(|| scenario(write, read)),
    mended: || schedules(|| scenario(mended_write, mended_read)),
};

#[derive(Default)]
struct Message {
    data: AtomicU32,
    ready: AtomicBool,
}

fn write(message: &Message) {
    message.data.store(42, Relaxed);
    message.ready.store(true, Relaxed);
}

fn read(message: &Message) {
    if message.ready.load(Relaxed) {
        let data = message.data.load(Relaxed);
        assert!(data == 42, "the data is stale");
    }
}

fn mended_write(message: &Message) {
    message.data.store(42, Relaxed);
    message.ready.store(true, Release);
}

fn mended_read(message: &Message) {
    if message.ready.load(Acquire) {
        let data = message.data.load(Relaxed);
        assert!(data == 42, "the data is stale");
    }
}

fn scenario(write: Body<Message>, read: Body<Message>) {
    let message = share!(Message::default(); data, ready);
    run(&message, &[("writer", write), ("reader", read)]);
}
