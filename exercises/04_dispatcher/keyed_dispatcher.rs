// Exercise 4: Order by key (book/src/ch04_dispatcher.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Start and end the workers
//   2. Dispatch by key
//   3. Count, and shut down from anywhere
//   4. Take any key
//
// Grade it:  cargo run -- check 4   (or `watch 4`)
// Stuck?     cargo run -- hint 4
//
// Revision: 2
// As handed out: 4f57616cd6d0158d

//! A pool of threads that keeps each key's jobs in order (chapter 4).
//!
//! Invariant: a key always picks the same queue, and one thread pops that queue until it is shut
//! down and empty. So the push alone decides a job's fate: accepted means that it will run.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::num::NonZero;
use std::{fmt, io};

use super::dispatcher_stats::{Counters, DispatcherStats};
use super::job::{Runnable, unbox};
use super::worker_thread::WorkerThread;
use crate::PanicHook;
use crate::queue::{ExecutionQueue, PushError, QueueOptions};
use crate::sync::{Arc, thread};

/// Runs jobs on a fixed set of workers, each with a queue and a thread of its own.
///
/// Worker `key % workers` gets the job, so jobs with one key run one at a time, in order, and jobs
/// with different keys may run in parallel. Keys that share a factor with the number of workers
/// leave some of them idle; [`OrderedTaskQueue`](super::OrderedTaskQueue) hashes its keys first.
///
/// Dropping the dispatcher is a [`shutdown`](Self::shutdown).
///
/// ```
/// use strandline::exec::KeyedDispatcher;
///
/// let pool = KeyedDispatcher::builder().workers(4).name("saves").start()?;
/// let (done, order) = std::sync::mpsc::channel();
/// let player = 42;
/// for step in ["log in", "play", "log out"] {
///     let done = done.clone();
///     pool.dispatch(player, move || done.send(step).unwrap()).unwrap();
/// }
/// pool.shutdown();
/// assert!(order.try_iter().eq(["log in", "play", "log out"]));
/// # std::io::Result::Ok(())
/// ```
pub struct KeyedDispatcher {
    name: String,
    workers: Vec<Worker>,
}

struct Worker {
    shard: Arc<Shard>,
    thread: WorkerThread,
}

/// What a worker's thread shares with the dispatcher, and keeps if the dispatcher goes first.
struct Shard {
    queue: ExecutionQueue<Box<dyn Runnable>>,
    counters: Counters,
}

/// Whether a job may wait for room, if the queue's backpressure says to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Waiting {
    Allowed,
    Never,
}

impl KeyedDispatcher {
    /// Starts describing a dispatcher.
    pub fn builder() -> DispatcherBuilder {
        DispatcherBuilder {
            workers: None,
            queue: QueueOptions::unbounded(),
            name: "dispatcher".to_owned(),
            hook: PanicHook::default(),
        }
    }

    /// Queues `job` behind the earlier jobs for `key`. It either runs or comes back in the error,
    /// even if the call races with a shutdown.
    ///
    /// # Errors
    ///
    /// Those of [`ExecutionQueue::push`]. A job that dispatches to its own worker's full queue gets
    /// [`PushError::Full`] whatever the backpressure, as only that worker could make room. Jobs
    /// that block on each other's workers can still deadlock, so prefer
    /// [`try_dispatch`](Self::try_dispatch) inside a job.
    pub fn dispatch<F>(&self, key: u64, job: F) -> Result<(), PushError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.submit(key, job, Waiting::Allowed)
    }

    /// Like [`dispatch`](Self::dispatch), but never waits for room.
    ///
    /// # Errors
    ///
    /// Those of [`ExecutionQueue::try_push`].
    pub fn try_dispatch<F>(&self, key: u64, job: F) -> Result<(), PushError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.submit(key, job, Waiting::Never)
    }

    /// Offers `task` to the worker for `key`, as [`dispatch`](Self::dispatch) describes.
    ///
    /// That worker's counters get `count_submitted` before the task can run, and `count_rejected`
    /// if it is refused. `refused.map(unbox)` turns a refused box back into the `T` in it.
    pub(super) fn submit<T: Runnable>(
        &self,
        key: u64,
        task: T,
        waiting: Waiting,
    ) -> Result<(), PushError<T>> {
        todo!("step 2: KeyedDispatcher::submit")
    }

    /// Has every worker refuse new jobs, and then waits until every accepted one has run. It may be
    /// called again, and from several threads at once.
    ///
    /// Called from one of the dispatcher's own jobs it does not wait, and the workers finish by
    /// themselves.
    pub fn shutdown(&self) {
        todo!("step 1: KeyedDispatcher::shutdown")
    }

    /// The counters of all the workers, summed. Takes no lock.
    pub fn stats(&self) -> DispatcherStats {
        self.stats_per_worker().into_iter().fold(DispatcherStats::default(), DispatcherStats::plus)
    }

    /// A snapshot of each worker's counters, which shows how evenly the keys spread.
    // A shard's `counters` have a method `snapshot`.
    pub fn stats_per_worker(&self) -> Vec<DispatcherStats> {
        todo!("step 3: KeyedDispatcher::stats_per_worker")
    }

    /// The number of workers.
    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    /// The name that the workers' threads are called after.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Worker {
    /// Starts a thread called `name` that works on a new, empty shard.
    ///
    /// `WorkerThread::spawn(name, closure)` starts one. It has `is_current`, and a `join` that any
    /// number of threads may call.
    fn start(name: String, options: QueueOptions, hook: PanicHook) -> io::Result<Self> {
        todo!("step 1: Worker::start")
    }
}

impl Shard {
    /// Runs every task that the queue accepts, and returns when no more can come.
    /// It takes one task at a time, and sleeps while there is none.
    ///
    /// `task.run()` goes inside `hook.catch`, which returns `None` if it panicked. The counters
    /// then get `count_completed` or `count_failed`.
    fn work(&self, hook: &PanicHook) {
        todo!("step 1: Shard::work")
    }
}

impl Drop for KeyedDispatcher {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl fmt::Debug for KeyedDispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedDispatcher")
            .field("name", &self.name)
            .field("workers", &self.workers())
            .finish_non_exhaustive()
    }
}

/// The options of a [`KeyedDispatcher`].
///
/// ```
/// use strandline::exec::KeyedDispatcher;
/// use strandline::queue::QueueOptions;
///
/// let pool = KeyedDispatcher::builder().workers(2).queue(QueueOptions::bounded(1024)).start()?;
/// assert_eq!(pool.workers(), 2);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DispatcherBuilder {
    workers: Option<usize>,
    queue: QueueOptions,
    name: String,
    hook: PanicHook,
}

impl DispatcherBuilder {
    /// Sets the number of workers. The default is one for each core, or 4 if that is unknown.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Sets the capacity and backpressure of each worker's queue. The default is unbounded.
    pub fn queue(self, queue: QueueOptions) -> Self {
        Self { queue, ..self }
    }

    /// Calls the threads `name-0`, `name-1` and so on, as panic messages and debuggers will show.
    /// The default is `dispatcher`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets where a job's panic is reported. The hook runs on the worker's thread.
    pub fn panic_hook(self, hook: PanicHook) -> Self {
        Self { hook, ..self }
    }

    /// Starts the workers.
    ///
    /// # Errors
    ///
    /// If there are to be no workers, the name holds a NUL, or the system refuses a thread.
    pub fn start(self) -> io::Result<KeyedDispatcher> {
        let cores = || thread::available_parallelism().map_or(4, NonZero::get);
        let count = self.workers.unwrap_or_else(cores);
        if count == 0 {
            let message = format!("the dispatcher {:?} needs at least one worker", self.name);
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        // The dispatcher is made first, so that if a thread is refused, its drop ends the others.
        let mut dispatcher = KeyedDispatcher { name: self.name, workers: Vec::new() };
        for index in 0..count {
            let name = format!("{}-{index}", dispatcher.name);
            dispatcher.workers.push(Worker::start(name, self.queue, self.hook.clone())?);
        }
        Ok(dispatcher)
    }
}
