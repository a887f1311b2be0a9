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
// As handed out: 215d7e2f1702f563

//! Every session of a service, by number, behind 64 locks instead of one (chapter 16).
//!
//! Invariant: no user code runs, and no value is dropped, while a shard is locked. So whatever is
//! called for an entry may use the map again.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;
use std::fmt;

use crate::observe::CachePadded;
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Arc, RwLock};

const SHARDS: u64 = 64;

/// A session's number. They count up from 1 and are never reused, so a stale one finds nothing.
///
/// ```
/// use strandline::net::SessionId;
///
/// let id = SessionId::from(7);
/// assert_eq!((u64::from(id), id.to_string()), (7, "7".to_owned()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(u64);

impl From<u64> for SessionId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<SessionId> for u64 {
    fn from(id: SessionId) -> Self {
        id.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A map from [`SessionId`]s that many threads use at once. An id's shard is its remainder by 64,
/// and threads that work in different shards never wait for each other.
///
/// ```
/// use std::sync::Arc;
///
/// let names = strandline::net::SessionMap::new();
/// let id = names.next_id();
/// names.insert(id, Arc::new("Ada"));
/// assert_eq!(names.find(id), Some(Arc::new("Ada")));
/// names.for_each(|id, _| drop(names.remove(id)));
/// assert!(names.is_empty());
/// ```
pub struct SessionMap<T> {
    /// Trees, because they give memory back as sessions leave and never stall to rehash.
    shards: Box<[CachePadded<Shard<T>>]>,
    last_id: CachePadded<AtomicU64>,
}

type Shard<T> = RwLock<BTreeMap<SessionId, Arc<T>>>;

impl<T> SessionMap<T> {
    /// An empty map, whose first id will be 1.
    pub fn new() -> Self {
        let shards = (0..SHARDS).map(|_| CachePadded::new(RwLock::new(BTreeMap::new()))).collect();
        Self { shards, last_id: CachePadded::new(AtomicU64::new(0)) }
    }

    /// The next id: 1, 2, 3 and so on, each to one caller only.
    pub fn next_id(&self) -> SessionId {
        todo!("step 1: next_id")
    }

    /// Stores `value` under `id`, and returns what was there.
    pub fn insert(&self, id: SessionId, value: Arc<T>) -> Option<Arc<T>> {
        todo!("step 1: insert")
    }

    /// Takes out what is stored under `id`. Of several threads that try, one gets it.
    pub fn remove(&self, id: SessionId) -> Option<Arc<T>> {
        todo!("step 1: remove")
    }

    /// What is stored under `id`. Finds do not wait for each other, even in one shard.
    pub fn find(&self, id: SessionId) -> Option<Arc<T>> {
        todo!("step 1: find")
    }

    /// How many entries there are. Shards are counted one after another, so entries that come and go
    /// meanwhile may or may not be in the sum.
    pub fn len(&self) -> usize {
        todo!("step 1: SessionMap::len")
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Calls `visit`, with no lock held, once for each entry that is there throughout the call, and
    /// at most once for the others. The order is not specified.
    pub fn for_each(&self, mut visit: impl FnMut(SessionId, &Arc<T>)) {
        todo!("step 2: for_each")
    }

    /// Like [`for_each`](Self::for_each), but calls `visit` under one shard's read lock at a time,
    /// and so clones nothing. For the engine's own short loops, which run no user code.
    pub(crate) fn for_each_locked(&self, mut visit: impl FnMut(&Arc<T>)) {
        for shard in &self.shards {
            shard.read().unwrap().values().for_each(&mut visit);
        }
    }

    /// The shard that `id` lives in: its remainder by 64, so that neighbours are in different ones.
    fn shard(&self, id: SessionId) -> &Shard<T> {
        todo!("step 1: shard")
    }
}

impl<T> Default for SessionMap<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for SessionMap<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionMap").finish_non_exhaustive()
    }
}
