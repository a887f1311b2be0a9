//! A strand that owns its state: the single writer (chapter 13).
//!
//! This is chapter 3's job queue with one change. Whoever finds it idle does not run the jobs, but
//! posts the flush, and the state with it, to an `IoContext`.
//!
//! Invariant: if any job is queued, the state is out, and its holder will look at the queue again.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{self, Duration};
use std::{fmt, mem};

use crate::PanicHook;
use crate::exec::ZeroPeriod;
use crate::io::context::WeakContext;
use crate::io::{IoContext, Permit, QueuedJob, Timer};
use crate::sync::{Arc, Mutex};

/// How many jobs one flush runs before it goes to the back of the context's queue.
const JOBS_PER_TURN: usize = 64;

type StateJob<S> = Box<dyn FnOnce(&mut S) + Send>;

/// State that only its own jobs touch: one at a time, in the order posted, on any of a context's
/// threads.
///
/// A clone is another handle to the same actor. Jobs posted once the context is gone, or its
/// service has stopped, are dropped. On a context with several threads, timers that fall due together
/// may arrive in either order.
///
/// ```
/// use strandline::io::{Actor, IoContext};
///
/// let context = IoContext::new()?;
/// let hit_points = Actor::new(&context, 1000);
/// hit_points.post(|hp| *hp -= 300);
/// hit_points.post(|hp| assert_eq!(*hp, 700));
/// context.run();
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Actor<S>(Arc<Shared<S>>);

// ANCHOR: fields
struct Shared<S> {
    /// Weak, because the context's queue holds actors, and a cycle would never be freed.
    context: WeakContext,
    panics: PanicHook,
    inbox: Mutex<Inbox<S>>,
}

struct Inbox<S> {
    jobs: VecDeque<StateJob<S>>,
    /// Here while the actor is idle; out while a flush is queued or running.
    state: Option<Box<S>>,
    /// The context dropped a flush without running it, so the state is gone for good.
    abandoned: bool,
}
// ANCHOR_END: fields

impl<S: Send + 'static> Actor<S> {
    /// Makes an actor whose jobs run on `context`. An idle actor does not count as work.
    pub fn new(context: &IoContext, state: S) -> Self {
        let inbox = Inbox { jobs: VecDeque::new(), state: Some(Box::new(state)), abandoned: false };
        let (context, panics) = (context.downgrade(), context.panic_hook().clone());
        Self(Arc::new(Shared { context, panics, inbox: Mutex::new(inbox) }))
    }

    /// Queues `job`, from any thread or from one of this actor's jobs. It never runs the job and
    /// never waits for one that is running. A job that panics is reported, and the next one runs.
    pub fn post(&self, job: impl FnOnce(&mut S) + Send + 'static) {
        // Charges the job to the session that posts it, if one does, until it has run (chapter 16).
        let permit = Permit::issue(size_of_val(&job));
        self.enqueue(Box::new(move |state| permit.run(|| job(state))));
    }

    // ANCHOR: enqueue
    /// Queues `job`, and sees to it that a flush is on its way. `schedule_flush` sends one off.
    ///
    /// An abandoned actor drops the job instead. A job's destructor may post to this actor, so no
    /// job is ever dropped under the lock.
    fn enqueue(&self, job: StateJob<S>) {
        let mut inbox = self.0.inbox.lock().unwrap();
        if inbox.abandoned {
            return;
        }
        inbox.jobs.push_back(job);
        let idle = inbox.state.take();
        drop(inbox);
        if let Some(state) = idle {
            self.schedule_flush(state);
        }
    }
    // ANCHOR_END: enqueue

    // ANCHOR: flush
    /// One turn. Runs queued jobs, oldest first, outside the lock and with their panics caught.
    /// Then gives up the state: to the inbox if no job is left, or to
    /// `schedule_flush` once it has run `JOBS_PER_TURN`, so that other work gets a turn too.
    fn flush(&self, mut state: Box<S>) {
        for _ in 0..JOBS_PER_TURN {
            let mut inbox = self.0.inbox.lock().unwrap();
            let Some(job) = inbox.jobs.pop_front() else {
                // Hand the state back under the same lock that saw the queue empty. A post between
                // the two would find the actor busy and leave its job to nobody.
                inbox.state = Some(state);
                return;
            };
            drop(inbox);
            self.0.panics.catch(|| job(&mut state));
        }
        self.schedule_flush(state);
    }
    // ANCHOR_END: flush

    // ANCHOR: schedule_flush
    /// Has one of the context's threads call `flush(state)`. Call it with no lock held.
    fn schedule_flush(&self, state: Box<S>) {
        let flush: Box<dyn QueuedJob> = Box::new(Flush { actor: self.clone(), state: Some(state) });
        if let Some(context) = self.0.context.upgrade() {
            context.submit(flush);
        }
    }
    // ANCHOR_END: schedule_flush

    // ANCHOR: timers
    /// Posts `job` to this actor once `delay` has passed.
    ///
    /// Cancelling from one of the actor's own jobs is in time unless `job` has run already.
    pub fn post_after(&self, delay: Duration, job: impl FnOnce(&mut S) + Send + 'static) -> Timer {
        let actor = self.clone();
        Timer::once(self.0.context.clone(), delay, move |timer| {
            // Claimed inside the actor: a job that is ahead of this one may still cancel it.
            actor.post(move |state| {
                if timer.claim() {
                    job(state);
                }
            });
        })
    }

    /// Like [`IoContext::repeat`], with each tick a job of this actor: a game's tick, for instance.
    /// The timer keeps the actor alive until it ends.
    pub fn repeat(
        &self,
        period: Duration,
        tick: impl FnMut(&mut S, time::Instant) -> ControlFlow<()> + Send + 'static,
    ) -> Result<Timer, ZeroPeriod> {
        let actor = self.clone();
        Timer::every(self.0.context.clone(), period, tick, move |due| {
            let panics = actor.0.panics.clone();
            actor.post(move |state| due.run_caught(&panics, |tick, at| tick(state, at)));
        })
    }
    // ANCHOR_END: timers
}

/// The state on its way through the context's queue.
struct Flush<S> {
    actor: Actor<S>,
    state: Option<Box<S>>,
}

impl<S: Send + 'static> QueuedJob for Flush<S> {
    fn run(mut self: Box<Self>) {
        if let Some(state) = self.state.take() {
            self.actor.flush(state);
        }
    }
}

impl<S> Drop for Flush<S> {
    /// Jobs that will never run are dropped, so that whoever waits for them finds out.
    fn drop(&mut self) {
        if self.state.is_some() {
            let mut inbox = self.actor.0.inbox.lock().unwrap();
            inbox.abandoned = true;
            let jobs = mem::take(&mut inbox.jobs);
            drop(inbox);
            drop(jobs);
        }
    }
}

impl<S> Clone for Actor<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> fmt::Debug for Actor<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Actor").finish_non_exhaustive()
    }
}
