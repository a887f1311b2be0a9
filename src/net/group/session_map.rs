//! Every session of a service, by number, behind 64 locks instead of one (chapter 16).
//!
//! Invariant: no user code runs, and no value is dropped, while a shard is locked. So whatever is
//! called for an entry may use the map again.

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
// ANCHOR: fields
pub struct SessionMap<T> {
    /// Trees, because they give memory back as sessions leave and never stall to rehash.
    shards: Box<[CachePadded<Shard<T>>]>,
    last_id: CachePadded<AtomicU64>,
}

type Shard<T> = RwLock<BTreeMap<SessionId, Arc<T>>>;
// ANCHOR_END: fields

impl<T> SessionMap<T> {
    /// An empty map, whose first id will be 1.
    pub fn new() -> Self {
        let shards = (0..SHARDS).map(|_| CachePadded::new(RwLock::new(BTreeMap::new()))).collect();
        Self { shards, last_id: CachePadded::new(AtomicU64::new(0)) }
    }

    // ANCHOR: shards
    /// The next id: 1, 2, 3 and so on, each to one caller only.
    pub fn next_id(&self) -> SessionId {
        SessionId(self.last_id.fetch_add(1, Relaxed) + 1)
    }

    /// Stores `value` under `id`, and returns what was there.
    pub fn insert(&self, id: SessionId, value: Arc<T>) -> Option<Arc<T>> {
        self.shard(id).write().unwrap().insert(id, value)
    }

    /// Takes out what is stored under `id`. Of several threads that try, one gets it.
    pub fn remove(&self, id: SessionId) -> Option<Arc<T>> {
        self.shard(id).write().unwrap().remove(&id)
    }

    /// What is stored under `id`. Finds do not wait for each other, even in one shard.
    pub fn find(&self, id: SessionId) -> Option<Arc<T>> {
        self.shard(id).read().unwrap().get(&id).cloned()
    }

    /// How many entries there are. Shards are counted one after another, so entries that come and go
    /// meanwhile may or may not be in the sum.
    pub fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.read().unwrap().len()).sum()
    }
    // ANCHOR_END: shards

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    // ANCHOR: for_each
    /// Calls `visit`, with no lock held, once for each entry that is there throughout the call, and
    /// at most once for the others. The order is not specified.
    pub fn for_each(&self, mut visit: impl FnMut(SessionId, &Arc<T>)) {
        let mut entries = Vec::new();
        for shard in &self.shards {
            entries.extend(shard.read().unwrap().iter().map(|(id, value)| (*id, value.clone())));
            entries.drain(..).for_each(|(id, value)| visit(id, &value));
        }
    }
    // ANCHOR_END: for_each

    /// Like [`for_each`](Self::for_each), but calls `visit` under one shard's read lock at a time,
    /// and so clones nothing. For the engine's own short loops, which run no user code.
    pub(crate) fn for_each_locked(&self, mut visit: impl FnMut(&Arc<T>)) {
        for shard in &self.shards {
            shard.read().unwrap().values().for_each(&mut visit);
        }
    }

    // ANCHOR: shard
    /// The shard that `id` lives in: its remainder by 64, so that neighbours are in different ones.
    fn shard(&self, id: SessionId) -> &Shard<T> {
        &self.shards[(id.0 % SHARDS) as usize]
    }
    // ANCHOR_END: shard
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
