//! Chapter 6: the timer thread looks under one lock, and removes under another.

use strandline::explore::Mutex;
use strandline::explore::atomic::{AtomicBool, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Cancelled, and fired",
    goal: "A client's idle timer falls due just as the client speaks. Have it both served and \
           sent away.",
    cure: "Firing and cancelling both begin by removing the timer, in one visit to the lock. \
           Only one of them can find it there.",
    broken: || schedules(|| scenario(fire)),
    mended: || schedules(|| scenario(mended_fire)),
};

#[derive(Default)]
struct Client {
    timer: Mutex<Option<&'static str>>,
    served: AtomicBool,
    sent_away: AtomicBool,
}

fn cancel(client: &Client) {
    let timer = client.timer.lock().unwrap().take();
    if timer.is_some() {
        client.served.store(true, SeqCst);
    }
}

fn fire(client: &Client) {
    let timer = *client.timer.lock().unwrap();
    if timer.is_some() {
        client.sent_away.store(true, SeqCst);
        *client.timer.lock().unwrap() = None;
    }
}

fn mended_fire(client: &Client) {
    let timer = client.timer.lock().unwrap().take();
    if timer.is_some() {
        client.sent_away.store(true, SeqCst);
    }
}

fn scenario(fire: Body<Client>) {
    let client = Client { timer: Mutex::new(Some("idle")), ..Client::default() };
    let client = share!(client; timer, served, sent_away);
    run(&client, &[("timer thread", fire), ("session", cancel)]);
    let has_both = client.served.load(SeqCst) && client.sent_away.load(SeqCst);
    assert!(!has_both, "a timer fired although its cancel succeeded");
}
