//! Chapter 3: the flag is cleared after the lock has been let go.

use strandline::explore::Mutex;
use strandline::explore::atomic::{AtomicBool, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "The stranded job",
    goal: "Each thread pushes a job, and flushes the queue unless the other is doing so. Here \
           `jobs` only counts them. Let both threads return with a job still queued.",
    cure: "The flusher clears the flag while it still holds the lock under which it saw no job. \
           A push comes either before that look, or after the flag is down.",
    broken: || schedules(|| scenario(push)),
    mended: || schedules(|| scenario(mended_push)),
};

#[derive(Default)]
struct Queue {
    jobs: Mutex<u32>,
    flushing: AtomicBool,
}

fn push(queue: &Queue) {
    *queue.jobs.lock().unwrap() += 1;
    if queue.flushing.swap(true, SeqCst) {
        return; // The other thread will run it.
    }
    loop {
        let mut jobs = queue.jobs.lock().unwrap();
        if *jobs == 0 {
            break;
        }
        *jobs -= 1; // Take a job, and run it.
    }
    queue.flushing.store(false, SeqCst);
}

fn mended_push(queue: &Queue) {
    *queue.jobs.lock().unwrap() += 1;
    if queue.flushing.swap(true, SeqCst) {
        return; // The other thread will run it.
    }
    loop {
        let mut jobs = queue.jobs.lock().unwrap();
        if *jobs == 0 {
            queue.flushing.store(false, SeqCst);
            break;
        }
        *jobs -= 1; // Take a job, and run it.
    }
}

fn scenario(push: Body<Queue>) {
    let queue = share!(Queue::default(); jobs, flushing);
    run(&queue, &[("thread A", push), ("thread B", push)]);
    assert!(*queue.jobs.lock().unwrap() == 0, "a job is stranded");
}
