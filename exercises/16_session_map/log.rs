// Exercise 16: Rooms and broadcast (book/src/ch16_session_map.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Shards
//   2. Visit with no lock held
//   3. Deliver, and catch up
//
// Grade it:  cargo run -- check 16   (or `watch 16`)
// Stuck?     cargo run -- hint 16
//
// Revision: 3
// As handed out: 595fd0363120eab6

//! The broadcasts that are on their way to the sessions of one context (chapter 16).
//!
//! One thread at a time delivers them, and nobody waits for it unless the log is `TOO_LONG`. Entries are
//! numbered, and a member ignores a number that it has had. So a thread that cannot wait helps one
//! member to what it lacks.
//!
//! Invariant: an entry leaves the log only when all its members have it, and each member gets its
//! entries in the order of their numbers.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::batch::{BATCH_SIZE, BroadcastBatch};
use super::session_map::SessionId;
use crate::io::{IoContext, Source};
use crate::net::outgoing::{Budget, SharedFrames};
use crate::sync::{Arc, Mutex};

/// Past this weight a broadcaster delivers the log itself, since the context may be stalled.
const LONG: usize = 16 * BATCH_SIZE;
/// Past this it also waits for whoever is delivering, or a flood could grow the log without bound.
const TOO_LONG: usize = 1024 * BATCH_SIZE;

/// A session, as far as a broadcast is concerned.
pub(crate) trait Member: Source + Sized + 'static {
    fn id(&self) -> SessionId;

    /// The log of the context that runs it.
    fn log(&self) -> &Arc<BroadcastLog<Self>>;

    /// Puts `frames` in its outbox, unless it has had entry `number` or a later one. Returns whether
    /// the caller must queue a turn for it.
    fn receive(&self, number: u64, frames: &Arc<SharedFrames>) -> bool;
}

/// A group's members on one context, oldest session first, as they were at some moment.
pub(super) type Members<M> = Arc<VecDeque<Arc<M>>>;

pub(crate) struct BroadcastLog<M> {
    context: IoContext,
    budget: Arc<Budget>,
    state: Mutex<State<M>>,
    /// Held by the thread that is delivering.
    deliverer: Mutex<()>,
    /// Whether there are entries, so that each send need not lock to ask. Clearing it releases the
    /// deliveries to a session that finds it clear, and then looks at its outbox without a lock.
    /// It is `std`'s, since every frame reads it: the explorer sees the lock under which it changes.
    pub has_entries: AtomicBool,
}

struct Entry<M> {
    number: u64,
    batch: Arc<BroadcastBatch>,
    members: Members<M>,
    /// The most bytes that the batch can come to.
    weight: usize,
}

struct State<M> {
    entries: VecDeque<Arc<Entry<M>>>,
    last_number: u64,
    weight: usize,
    /// A job that will deliver is in the context's queue.
    is_posted: bool,
}

impl<M: Member> BroadcastLog<M> {
    pub fn new(context: IoContext, budget: Arc<Budget>) -> Arc<Self> {
        let state = State { entries: VecDeque::new(), last_number: 0, weight: 0, is_posted: false };
        let (deliverer, has_entries) = Default::default();
        Arc::new(Self { context, budget, state: Mutex::new(state), deliverer, has_entries })
    }

    #[inline]
    pub fn has_entries(&self) -> bool {
        self.has_entries.load(Acquire)
    }

    /// Adds `batch`, whose first frame has `len` bytes. The caller then calls [`tend`](Self::tend).
    pub(super) fn append(&self, batch: Arc<BroadcastBatch>, members: Members<M>, len: usize) {
        let mut state = self.state.lock().unwrap();
        state.entries.back().inspect(|last| last.batch.note_successor());
        let (number, weight) = (state.last_number + 1, len.max(BATCH_SIZE));
        (state.last_number, state.weight) = (number, state.weight + weight);
        state.entries.push_back(Arc::new(Entry { number, batch, members, weight }));
        self.has_entries.store(true, Release);
    }

    /// Sees that what has been appended will be delivered. Call it with no lock held.
    pub(super) fn tend(self: &Arc<Self>) {
        let weight = self.post_job();
        if weight > TOO_LONG {
            drop(self.deliverer.lock());
        }
        if weight > LONG {
            self.try_deliver();
        }
    }

    /// Posts a job to deliver the entries, if there are any and none is posted. Returns their weight.
    fn post_job(self: &Arc<Self>) -> usize {
        let mut state = self.state.lock().unwrap();
        let (weight, is_needed) = (state.weight, !state.entries.is_empty() && !state.is_posted);
        state.is_posted |= is_needed;
        drop(state);
        if is_needed {
            let log = self.clone();
            // Early, so that the members' turns that are waiting write these frames too. Not first,
            // or a group would be walked, and some members written to, for every few frames.
            self.context.submit_early(Box::new(move || {
                log.state.lock().unwrap().is_posted = false;
                log.try_deliver();
            }));
        }
        weight
    }

    /// Delivers the entries that there are now, unless another thread is delivering. Returns whether
    /// it has.
    fn try_deliver(self: &Arc<Self>) -> bool {
        let Ok(deliverer) = self.deliverer.try_lock() else { return false };
        let entries = self.entries();
        self.deliver(&entries);
        self.forget(entries.len());
        drop(deliverer);
        if !entries.is_empty() {
            // Behind the members' turns, so that the senders' permits are refunded when those have run.
            self.context.submit(Box::new(move || drop(entries)));
        }
        // A job that found this thread at work has left the later entries to it.
        self.post_job();
        true
    }

    /// Gives each entry's sealed batch to that entry's members, oldest entry first. A turn is queued
    /// for each member that asks for one.
    // `entry.batch.seal(&self.budget)` gives an entry's frames, which are the same at every call.
    fn deliver(&self, entries: &[Arc<Entry<M>>]) {
        todo!("step 3: deliver")
    }

    /// Sees that `member`'s outbox has all that was broadcast to it before this call.
    ///
    /// If another thread is delivering, this does not wait for it: it gives `member` the entries that
    /// are for it, and queues its turn if it asks for one. Nothing is sealed or given under the log's lock.
    pub fn catch_up(self: &Arc<Self>, member: &Arc<M>) {
        todo!("step 3: catch_up")
    }

    /// A copy of the entries. A broadcaster locks its batch and then the log, so sealing a batch
    /// under the log's lock could deadlock.
    fn entries(&self) -> Vec<Arc<Entry<M>>> {
        self.state.lock().unwrap().entries.iter().cloned().collect()
    }

    fn forget(&self, count: usize) {
        let mut state = self.state.lock().unwrap();
        let weight: usize = state.entries.drain(..count).map(|entry| entry.weight).sum();
        state.weight -= weight;
        self.has_entries.store(!state.entries.is_empty(), Release);
    }

    /// Queues a turn for each of `members`, with one lock and at most one wake-up.
    fn queue_turns(&self, members: Vec<Arc<M>>) {
        if !members.is_empty() {
            self.context.queue_turns(members.into_iter().map(|member| member as Arc<dyn Source>));
        }
    }
}

impl<M: Member> Entry<M> {
    fn is_for(&self, member: &M) -> bool {
        self.members.binary_search_by_key(&member.id(), |other| other.id()).is_ok()
    }
}
