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
// As handed out: 92a0f6cd56247800

//! A [`KeyedDispatcher`] for keys of any type (chapter 4).
//!
//! Invariant: equal keys hash to the same number, on every call and every thread.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;

use super::{DispatcherStats, KeyedDispatcher};
use crate::queue::PushError;

/// Runs the tasks for each key in order, and those for different keys in parallel.
///
/// Hashing spreads keys over the workers whatever pattern they follow. Two keys may still share a
/// worker, so one task must never wait for another. Dropping the queue shuts it down.
///
/// ```
/// use strandline::exec::{KeyedDispatcher, OrderedTaskQueue};
///
/// let saves = OrderedTaskQueue::<str>::new(KeyedDispatcher::builder().start()?);
/// saves.push("ada", || println!("ada: level 2")).unwrap();
/// saves.push("ada", || println!("ada: level 3")).unwrap();
/// saves.shutdown();
/// assert_eq!(saves.stats().completed, 2);
/// # std::io::Result::Ok(())
/// ```
pub struct OrderedTaskQueue<K: ?Sized> {
    dispatcher: KeyedDispatcher,
    /// One type of key for each queue, because `7_u32` and `7_u64` hash differently.
    key: PhantomData<fn(&K)>,
}

impl<K: Hash + ?Sized> OrderedTaskQueue<K> {
    /// A queue whose tasks run on `dispatcher`.
    pub fn new(dispatcher: KeyedDispatcher) -> Self {
        Self { dispatcher, key: PhantomData }
    }

    /// Queues `task` behind the earlier tasks for `key`, as [`KeyedDispatcher::dispatch`] does.
    pub fn push<F>(&self, key: &K, task: F) -> Result<(), PushError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.dispatcher.dispatch(Self::route(key), task)
    }

    /// Like [`push`](Self::push), but never waits for room.
    pub fn try_push<F>(&self, key: &K, task: F) -> Result<(), PushError<F>>
    where
        F: FnOnce() + Send + 'static,
    {
        self.dispatcher.try_dispatch(Self::route(key), task)
    }

    /// Refuses new tasks and waits for the accepted ones, as [`KeyedDispatcher::shutdown`] does.
    pub fn shutdown(&self) {
        self.dispatcher.shutdown();
    }

    /// The dispatcher's counters.
    pub fn stats(&self) -> DispatcherStats {
        self.dispatcher.stats()
    }

    /// Each worker's counters, which show how evenly the keys spread.
    pub fn stats_per_worker(&self) -> Vec<DispatcherStats> {
        self.dispatcher.stats_per_worker()
    }

    /// The dispatcher's key for `key`: the same for equal keys, and with no pattern left in it.
    fn route(key: &K) -> u64 {
        todo!("step 4: OrderedTaskQueue::route")
    }
}

impl<K: ?Sized> fmt::Debug for OrderedTaskQueue<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OrderedTaskQueue").field(&self.dispatcher).finish()
    }
}
