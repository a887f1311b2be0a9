//! Checkpoint 5: waiting for a group of jobs, a lost wake-up, and work that nobody wants any more.

mod atomic_count;
#[path = "../checkpoint.rs"]
mod checkpoint;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use atomic_count::{Count, wait_for_one_job};
use checkpoint::{Checkpoint, commas, heading, time};
use strandline::exec::{AsyncScope, JobQueue, KeyedDispatcher};
use strandline::explore::Explorer;
use threaded_chat::{Event, Room, Server};

/// Stands in for a query to a database.
fn slow_query() {
    thread::sleep(Duration::from_millis(1));
}

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 5: the scope");

    heading("Draining queries of 1 ms on 2 workers");
    drain(checkpoint.size(1000, 20))?;

    heading("An atomic count, and a notify without the mutex");
    notify_without_the_mutex(checkpoint.size(20_000, 100));

    heading("The chat, with look-ups that end when their guest leaves");
    let server = Server::start(chat()?)?;
    let mut guest = server.connect()?;
    guest.say(&["/lookup ada"; 500].join("\n"))?;
    assert_eq!(guest.hear()?.as_deref(), Some("ada has 3 letters"));
    println!("{} asks for 500 look-ups, reads one answer and hangs up", guest.name());
    drop(guest);
    let heard = server.converse(8, checkpoint.size(500, 20))?;
    println!("8 guests heard {} lines between them, all in one order", commas(heard));
    server.finish(checkpoint.serves());
    Ok(())
}

fn drain(jobs: u64) -> io::Result<()> {
    let pool = KeyedDispatcher::builder().workers(2).start()?;
    let scope = AsyncScope::new();
    for cancel in [false, true] {
        let ran = Arc::new(AtomicU64::new(0));
        // ANCHOR: drain
        for key in 0..jobs {
            let ran = Arc::clone(&ran);
            let query = move || {
                slow_query();
                ran.fetch_add(1, Relaxed);
            };
            scope.spawn(&pool, key, query).unwrap();
        }
        if cancel {
            scope.cancel();
        }
        let ((), waited) = time(|| scope.wait());
        // Every job has gone, run or not, and has taken its clone with it.
        let ran = Arc::into_inner(ran).expect("no job is left").into_inner();
        // ANCHOR_END: drain
        assert!(cancel || ran == jobs);
        let how = if cancel { "cancel, then wait" } else { "wait" };
        println!("{how:<17} {:>5} of {} ran; waited {waited:.1?}", commas(ran), commas(jobs));
        scope.reset().expect("the scope is drained");
    }
    Ok(())
}

fn notify_without_the_mutex(runs: usize) {
    let lost = (0..runs).filter(|_| !wait_for_one_job(Count::leave)).count();
    println!("real threads: the waiter slept on in {lost} of {} runs", commas(runs));

    // With timeouts ruled out, a waiter that misses its wake-up is a deadlock.
    let explorer = Explorer::new().timeouts(false);
    let verdict = explorer.run(|| assert!(wait_for_one_job(Count::leave)));
    println!("the explorer: {}", verdict.expect_err("the explorer finds the race every time"));
    let report = explorer.check(|| assert!(wait_for_one_job(Count::leave_through_the_mutex)));
    println!("\nthrough the mutex: {} schedules passed", report.schedules());
}

/// Each guest's look-ups run on a shared pool, in a scope of the guest's own.
fn chat() -> io::Result<impl Fn(Event)> {
    let room = JobQueue::new(Room::default());
    let pool = KeyedDispatcher::builder().name("lookups").start()?;
    let scopes = Mutex::new(BTreeMap::<u64, AsyncScope>::new());
    Ok(move |event: Event| {
        let client = event.client().clone();
        let scope = scopes.lock().unwrap().entry(client.id()).or_default().clone();
        match &event {
            Event::Said(_, text) if text.starts_with("/lookup ") => {
                let word = text["/lookup ".len()..].to_owned();
                if scope.in_flight() >= 1000 {
                    scope.wait(); // Backpressure: this guest's thread stops reading.
                }
                let key = client.id();
                let lookup = move || {
                    slow_query();
                    client.send(&format!("{word} has {} letters", word.chars().count()));
                };
                return scope.spawn(&pool, key, lookup).unwrap();
            }
            Event::Left(_) => {
                scope.cancel();
                let abandoned = scope.in_flight();
                scope.wait();
                scopes.lock().unwrap().remove(&client.id());
                if abandoned > 0 {
                    println!(
                        "{client} left with {abandoned} look-ups in flight; now there are none"
                    );
                }
            }
            _ => {}
        }
        room.push(|room| room.handle(event));
    })
}
