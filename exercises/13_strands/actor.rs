// Exercise 13: Strands and actors (book/src/ch13_strands.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Post
//   2. Take a turn
//   3. Timers
//
// Grade it:  cargo run -- check 13   (or `watch 13`)
// Stuck?     cargo run -- hint 13
//
// Revision: 2
// As handed out: d61ed586f067e5da

//! A strand that owns its state: the single writer (chapter 13).
//!
//! This is chapter 3's job queue with one change. Whoever finds it idle does not run the jobs, but
//! posts the flush, and the state with it, to an `IoContext`.
//!
//! Invariant: if any job is queued, the state is out, and its holder will look at the queue again.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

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

    /// Queues `job`, and sees to it that a flush is on its way. `schedule_flush` sends one off.
    ///
    /// An abandoned actor drops the job instead. A job's destructor may post to this actor, so no
    /// job is ever dropped under the lock.
    fn enqueue(&self, job: StateJob<S>) {
        todo!("step 1: enqueue")
    }

    /// One turn. Runs queued jobs, oldest first, outside the lock and through
    /// `self.0.panics.catch`. Then gives up the state: to the inbox if no job is left, or to
    /// `schedule_flush` once it has run `JOBS_PER_TURN`, so that other work gets a turn too.
    fn flush(&self, mut state: Box<S>) {
        todo!("step 2: Actor::flush")
    }

    /// Has one of the context's threads call `flush(state)`. Call it with no lock held.
    fn schedule_flush(&self, state: Box<S>) {
        let flush: Box<dyn QueuedJob> = Box::new(Flush { actor: self.clone(), state: Some(state) });
        if let Some(context) = self.0.context.upgrade() {
            context.submit(flush);
        }
    }

    /// Posts `job` to this actor once `delay` has passed.
    ///
    /// `Timer::once(context, delay, |timer| ..)` has the context call a closure then, outside any
    /// actor. `timer.claim()` is true at most once, and never after a `cancel`; a `cancel` that
    /// comes after it is too late.
    ///
    /// Cancelling from one of the actor's own jobs is in time unless `job` has run already.
    pub fn post_after(&self, delay: Duration, job: impl FnOnce(&mut S) + Send + 'static) -> Timer {
        todo!("step 3: post_after")
    }

    /// Like [`IoContext::repeat`], with each tick a job of this actor: a game's tick, for instance.
    /// The timer keeps the actor alive until it ends.
    ///
    /// `Timer::every(context, period, tick, |due| ..)` has the context call a closure for each tick.
    /// `due.run_caught(panics, |tick, at| ..)` runs that tick, and arms the next.
    pub fn repeat(
        &self,
        period: Duration,
        tick: impl FnMut(&mut S, time::Instant) -> ControlFlow<()> + Send + 'static,
    ) -> Result<Timer, ZeroPeriod> {
        todo!("step 3: repeat")
    }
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
