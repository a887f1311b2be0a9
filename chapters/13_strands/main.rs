//! Checkpoint 13: an actor against a mutex, for order, speed, waiting and bystanders.

#[path = "../checkpoint.rs"]
mod checkpoint;

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use checkpoint::{Checkpoint, commas, heading, time};
use strandline::io::{Actor, IoContext, WorkGuard};

const WORKERS: usize = 2;

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start("Chapter 13: strands and actors");
    let jobs = checkpoint.size(1_000_000, 10_000);

    heading(&format!("{} small jobs on one state, {WORKERS} threads", commas(jobs)));
    println!("{:<26}{:>12}{:>15}", "", "ns a job", "out of order");
    let row = |name: &str, (ledger, elapsed): (Ledger, Duration), late: &dyn Fn(u32) -> String| {
        assert_eq!(ledger.entries, jobs, "{name}: a job was lost");
        let each = elapsed.as_nanos() / u128::from(jobs);
        println!("{name:<26}{each:>12}{:>15}", late(ledger.out_of_order));
        ledger
    };
    row("mutex, locked directly", time(|| lock_directly(jobs)), &|_| "-".into());
    row("mutex inside posted jobs", on_pool(|context| lock_in_jobs(context, jobs))?, &commas);
    let ledger = row("actor", on_pool(|context| post_to_actor(context, jobs))?, &commas);
    assert_eq!(ledger.out_of_order, 0, "the actor broke the order of its jobs");

    heading("From post to the start of the job (median)");
    let (alone, _) = on_pool(|context| waits(context, checkpoint.size(2_000, 50), 1))?;
    let (crowded, _) = on_pool(|context| waits(context, checkpoint.size(100, 2), 1_000))?;
    println!("one job, to an idle actor  {alone:>10.1?}");
    println!("in a burst of 1,000        {crowded:>10.1?}");

    let slow = checkpoint.size(200, 10);
    heading(&format!("An unrelated job, posted behind {slow} jobs of 1 ms on one state"));
    let (behind_mutex, _) = on_pool(|context| bystander_behind_mutex(context, slow))?;
    let (behind_actor, _) = on_pool(|context| bystander_behind_actor(context, slow))?;
    println!("state in a mutex   waited {behind_mutex:>10.1?}");
    println!("state in an actor  waited {behind_actor:>10.1?}");
    Ok(())
}

/// Runs `experiment` while workers run the context, and times it.
fn on_pool<R>(experiment: impl FnOnce(&IoContext) -> R) -> io::Result<(R, Duration)> {
    let context = IoContext::new()?;
    Ok(thread::scope(|pool| {
        let _guard = WorkGuard::new(&context);
        for _ in 0..WORKERS {
            pool.spawn(|| context.run());
        }
        time(|| experiment(&context))
    }))
}

/// Numbered entries, which ought to arrive in order.
#[derive(Clone, Copy, Default)]
struct Ledger {
    entries: u32,
    highest: u32,
    out_of_order: u32,
}

impl Ledger {
    fn enter(&mut self, number: u32) {
        self.entries += 1;
        self.out_of_order += u32::from(number < self.highest);
        self.highest = self.highest.max(number);
    }
}

/// No jobs at all: each thread makes its share of the entries itself.
fn lock_directly(jobs: u32) -> Ledger {
    let ledger = Mutex::new(Ledger::default());
    thread::scope(|threads| {
        for first in 0..WORKERS as u32 {
            let (ledger, share) = (&ledger, (first..jobs).step_by(WORKERS));
            threads.spawn(move || share.for_each(|number| ledger.lock().unwrap().enter(number)));
        }
    });
    ledger.into_inner().unwrap()
}

fn lock_in_jobs(context: &IoContext, jobs: u32) -> Ledger {
    // ANCHOR: mutex
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    for number in 0..jobs {
        let ledger = Arc::clone(&ledger);
        context.post(move || ledger.lock().unwrap().enter(number));
    }
    // ANCHOR_END: mutex
    // When one more job starts, every other has at least started.
    wait_in_line(context);
    while Arc::strong_count(&ledger) > 1 {
        thread::yield_now();
    }
    *ledger.lock().unwrap()
}

fn post_to_actor(context: &IoContext, jobs: u32) -> Ledger {
    // ANCHOR: actor
    let ledger = Actor::new(context, Ledger::default());
    for number in 0..jobs {
        ledger.post(move |ledger| ledger.enter(number));
    }
    // ANCHOR_END: actor
    ask(&ledger, |ledger| *ledger)
}

/// Reads an actor's state from outside. It blocks, so it is not for the context's own threads.
fn ask<S: Send + 'static, R: Send + 'static>(actor: &Actor<S>, read: fn(&mut S) -> R) -> R {
    actor.ask(read).wait().expect("the job was dropped without running")
}

/// The median time for which a job waits to start, when `burst` are posted at once.
fn waits(context: &IoContext, rounds: usize, burst: usize) -> Duration {
    let actor = Actor::new(context, Vec::new());
    for _ in 0..rounds {
        for _ in 0..burst {
            let posted = Instant::now();
            actor.post(move |waits| waits.push(posted.elapsed()));
        }
        ask(&actor, |_| ());
        // Long enough for the workers to fall asleep, as those of a quiet server do.
        thread::sleep(Duration::from_micros(200));
    }
    let mut waits = ask(&actor, std::mem::take);
    assert_eq!(waits.len(), rounds * burst, "a job was lost");
    waits.sort_unstable();
    waits[waits.len() / 2]
}

fn bystander_behind_mutex(context: &IoContext, slow: usize) -> Duration {
    let state = Arc::new(Mutex::new(()));
    for _ in 0..slow {
        let state = Arc::clone(&state);
        context.post(move || slow_job(&mut state.lock().unwrap()));
    }
    wait_in_line(context)
}

fn bystander_behind_actor(context: &IoContext, slow: usize) -> Duration {
    let state = Actor::new(context, ());
    (0..slow).for_each(|_| state.post(slow_job));
    wait_in_line(context)
}

fn slow_job(_state: &mut ()) {
    thread::sleep(Duration::from_millis(1));
}

/// Posts a job that shares nothing with any other, and returns how long it took to start.
fn wait_in_line(context: &IoContext) -> Duration {
    let ((reply, answer), posted) = (mpsc::channel(), Instant::now());
    context.post(move || reply.send(posted.elapsed()).unwrap());
    answer.recv().expect("the job was dropped without running")
}
