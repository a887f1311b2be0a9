//! Chapter 12: the worker decides to sleep under one lock, and says so under another.

use strandline::explore::{Condvar, Mutex};

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "Asleep in the poller",
    goal: "A worker with no job sleeps in the poller, and a post interrupts it only if it has \
           said so. The poller remembers an interrupt that comes early. Still, leave the worker \
           asleep with a job queued.",
    cure: "The worker raises its flag under the lock that saw the queue empty. A later post \
           sees the flag, and its interrupt is remembered even if the wait has not begun.",
    broken: || schedules(|| scenario(work)),
    mended: || schedules(|| scenario(mended_work)),
};

#[derive(Debug, Default)]
struct Queue {
    jobs: u32,
    asleep: bool,
}

#[derive(Default)]
struct Context {
    queue: Mutex<Queue>,
    interrupted: Mutex<bool>,
    poller: Condvar,
}

impl Context {
    /// Stands in for the system's poller. The steps are shown at the caller's line.
    #[track_caller]
    fn sleep_in_poller(&self) {
        let interrupted = self.interrupted.lock().unwrap();
        drop(self.poller.wait_while(interrupted, |interrupted| !*interrupted));
    }

    #[track_caller]
    fn interrupt_poller(&self) {
        *self.interrupted.lock().unwrap() = true;
        self.poller.notify_one();
    }
}

fn post(context: &Context) {
    let mut queue = context.queue.lock().unwrap();
    queue.jobs += 1;
    let must_interrupt = queue.asleep;
    drop(queue);
    if must_interrupt {
        context.interrupt_poller();
    }
}

fn work(context: &Context) {
    if context.queue.lock().unwrap().jobs == 0 {
        context.queue.lock().unwrap().asleep = true;
        context.sleep_in_poller();
    }
    context.queue.lock().unwrap().jobs -= 1;
}

fn mended_work(context: &Context) {
    let mut queue = context.queue.lock().unwrap();
    let is_idle = queue.jobs == 0;
    queue.asleep = is_idle;
    drop(queue);
    if is_idle {
        context.sleep_in_poller();
    }
    context.queue.lock().unwrap().jobs -= 1;
}

fn scenario(work: Body<Context>) {
    let context = share!(Context::default(); queue, interrupted, poller);
    run(&context, &[("worker", work), ("poster", post)]);
}
