//! Chapter 4: the check for a shutdown and the push are separate steps.

use strandline::explore::Mutex;
use strandline::explore::atomic::{AtomicBool, Ordering::SeqCst};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Accepted, and never run",
    goal: "The worker shuts down, runs what is queued, and leaves. A dispatch is either refused \
           or accepted. Get a job accepted that nobody will run.",
    cure: "The dispatcher looks at the flag with the queue locked, so the worker's last look at \
           the queue cannot fall between its check and its push.",
    broken: || schedules(|| scenario(dispatch)),
    mended: || schedules(|| scenario(mended_dispatch)),
};

#[derive(Default)]
struct Worker {
    jobs: Mutex<Vec<&'static str>>,
    shut_down: AtomicBool,
}

fn dispatch(worker: &Worker) {
    if worker.shut_down.load(SeqCst) {
        return; // Refused.
    }
    worker.jobs.lock().unwrap().push("save");
}

fn mended_dispatch(worker: &Worker) {
    let mut jobs = worker.jobs.lock().unwrap();
    if worker.shut_down.load(SeqCst) {
        return; // Refused.
    }
    jobs.push("save");
}

fn shut_down(worker: &Worker) {
    worker.shut_down.store(true, SeqCst);
    // Run all that is queued.
    worker.jobs.lock().unwrap().clear();
}

fn scenario(dispatch: Body<Worker>) {
    let worker = share!(Worker::default(); jobs, shut_down);
    run(&worker, &[("dispatcher", dispatch), ("worker", shut_down)]);
    assert!(worker.jobs.lock().unwrap().is_empty(), "a job was accepted and never ran");
}
