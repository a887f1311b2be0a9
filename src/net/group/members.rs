//! A set of sessions that get the same frames in the same order (chapter 16).
//!
//! Invariant: a batch is in the logs of all its contexts before anybody can seal it. Otherwise a
//! member could get it, and set off a reply to another member that overtakes it.

use super::batch::BroadcastBatch;
use super::log::{BroadcastLog, Member, Members};
use crate::sync::{Arc, Mutex, Weak};

pub(crate) struct Group<M>(Mutex<State<M>>);

struct State<M> {
    /// One for each context that has members.
    shards: Vec<Shard<M>>,
    /// The batch that the next frame may be able to join.
    latest: Weak<BroadcastBatch>,
}

struct Shard<M> {
    log: Arc<BroadcastLog<M>>,
    /// The log's entries share this. A change while one of them waits makes a copy.
    members: Members<M>,
}

impl<M: Member> Group<M> {
    pub fn new() -> Self {
        Self(Mutex::new(State { shards: Vec::new(), latest: Weak::new() }))
    }

    /// Returns `false` if `member` was one already.
    pub fn join(&self, member: &Arc<M>) -> bool {
        let mut state = self.0.lock().unwrap();
        let index = state.shard_of(member).unwrap_or_else(|| {
            state.shards.push(Shard { log: member.log().clone(), members: Arc::default() });
            state.shards.len() - 1
        });
        let Err(place) = state.shards[index].find(member) else { return false };
        Arc::make_mut(&mut state.shards[index].members).insert(place, member.clone());
        state.latest = Weak::new();
        true
    }

    /// Returns `false` if `member` was not one.
    pub fn leave(&self, member: &M) -> bool {
        let mut state = self.0.lock().unwrap();
        let Some(index) = state.shard_of(member) else { return false };
        let Ok(place) = state.shards[index].find(member) else { return false };
        Arc::make_mut(&mut state.shards[index].members).remove(place);
        if state.shards[index].members.is_empty() {
            state.shards.swap_remove(index);
        }
        state.latest = Weak::new();
        true
    }

    // ANCHOR: broadcast
    /// Sends one `encoded` frame to every member, and returns how many that is.
    pub fn broadcast(&self, encoded: Vec<u8>) -> usize {
        // Declared first, so dropped after the lock is released: a batch has permits.
        let (latest, batch);
        let mut state = self.0.lock().unwrap();
        let (members, len) = (state.len(), encoded.len());
        if members == 0 || len == 0 {
            return members;
        }
        latest = state.latest.upgrade();
        if let Some(mut contents) = latest.as_ref().and_then(|latest| latest.open_for(len)) {
            contents.add(encoded);
            return members;
        }

        batch = Arc::new(BroadcastBatch::default());
        state.latest = Arc::downgrade(&batch);
        let mut contents = batch.open_for(len).expect("a new batch is open");
        contents.add(encoded);
        for Shard { log, members } in &state.shards {
            log.append(batch.clone(), members.clone(), len);
        }
        let logs: Vec<_> = state.shards.iter().map(|shard| shard.log.clone()).collect();
        drop((contents, state));
        logs.iter().for_each(BroadcastLog::tend);
        members
    }
    // ANCHOR_END: broadcast

    pub fn len(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    /// The members, oldest session first.
    pub fn members(&self) -> Vec<Arc<M>> {
        let state = self.0.lock().unwrap();
        let shards: Vec<_> = state.shards.iter().map(|shard| shard.members.clone()).collect();
        drop(state);
        let mut all: Vec<_> = shards.iter().flat_map(|members| members.iter().cloned()).collect();
        all.sort_unstable_by_key(|member| member.id());
        all
    }
}

impl<M: Member> State<M> {
    fn len(&self) -> usize {
        self.shards.iter().map(|shard| shard.members.len()).sum()
    }

    fn shard_of(&self, member: &M) -> Option<usize> {
        self.shards.iter().position(|shard| Arc::ptr_eq(&shard.log, member.log()))
    }
}

impl<M: Member> Shard<M> {
    fn find(&self, member: &M) -> Result<usize, usize> {
        self.members.binary_search_by_key(&member.id(), |other| other.id())
    }
}
