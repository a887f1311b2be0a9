// Exercise 23: Async (book/src/ch23_async.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Wake a task
//   2. Poll it
//   3. Write a future
//
// Grade it:  cargo run -- check 23   (or `watch 23`)
// Stuck?     cargo run -- hint 23
//
// Revision: 2
// As handed out: 1916e3860bb12c5e

//! A task and its waker (chapter 23).
//!
//! One atomic word says whether a task has been woken, and whether it is being polled. Whoever sets
//! the first of those on a task that has neither has a context poll it.
//!
//! Invariant: after every wake-up, a poll begins, unless the task has ended.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::pin::Pin;
use std::task::{Context, Wake, Waker};

use super::inline;
use super::owner::{Owned, Owner};
use crate::explore::Waking;
use crate::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use crate::sync::{Arc, Mutex};

pub(super) type BoxFuture = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A wake-up has come, and no poll has begun since.
const WOKEN: usize = 1;
/// A poll is under way.
const RUNNING: usize = 2;
/// The future is to be dropped, and polled no more. This is never cleared.
const CANCELLED: usize = 4;

pub(super) struct Task {
    owner: Arc<Owner>,
    id: u64,
    /// Every change is an `AcqRel` read-modify-write, so a poll sees what its wakers did before.
    state: AtomicUsize,
    /// `None` once the task has ended. Only the poller locks it, and the owner at a stop.
    future: Mutex<Option<BoxFuture>>,
}

impl Wake for Task {
    /// Sees to it that a poll begins after this call. It never polls, and never drops the future.
    /// Wake-ups that come before a poll share it.
    // You may begin with `let _waking = Waking::begin();`. It tells the explorer that a waker is at work,
    // for the sake of other crates' futures, and no test here needs it.
    fn wake(self: Arc<Self>) {
        todo!("step 1: Task::wake")
    }
}

impl Owned for Task {
    /// Polls the future once, unless the task is cancelled. A task that is ready, has panicked or is
    /// cancelled ends. One that was woken during the poll is polled again, after the work that is
    /// already waiting. No two polls overlap, and a wake-up never waits for one.
    fn run(self: Arc<Self>) {
        todo!("step 2: Task::run")
    }

    fn end(&self) {
        self.state.fetch_or(CANCELLED, AcqRel);
        let future = self.future.try_lock().ok().and_then(|mut future| future.take());
        if let Some(future) = future {
            self.owner.enter(|| self.owner.panics.catch(|| drop(future)));
            self.owner.release(self.id);
        }
    }
}

impl Task {
    /// Makes an idle task. The first wake-up starts it.
    pub fn create(owner: &Arc<Owner>, future: BoxFuture) -> Arc<Self> {
        let (state, future) = (AtomicUsize::new(0), Mutex::new(Some(future)));
        owner.adopt(|id| Self { owner: Arc::clone(owner), id, state, future })
    }

    /// Has the future dropped in place of its next poll.
    pub fn cancel(self: Arc<Self>) {
        self.state.fetch_or(CANCELLED, AcqRel);
        self.wake();
    }

    /// Polls the future with this task as its waker, and reports a panic.
    fn poll_is_pending(self: &Arc<Self>) -> bool {
        let mut future = self.future.lock().unwrap();
        let Some(future) = future.as_mut() else { return false };
        let waker = Waker::from(Arc::clone(self));
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending();
        self.owner.enter(|| self.owner.panics.catch(poll)) == Some(true)
    }

    /// Has one of the context's threads call `run`, unless the context has ended.
    fn schedule(self: Arc<Self>) {
        if inline::wants(&self.owner.context) {
            inline::give(self);
        } else {
            self.owner.context.clone().post(move || self.run());
        }
    }
}
