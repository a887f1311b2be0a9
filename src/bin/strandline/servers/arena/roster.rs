//! Which names are in use (chapter 18).
//!
//! Invariant: a name has one writer at a time. It is free as soon as its session ends, but whoever
//! claims it then is handed the old player, and must let that finish before recording anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use strandline::net::{SessionHandle, SessionId};
use strandline::observe::Gauge;
use strandline::sync::Mutex;

use super::player::Player;
use crate::servers::scores::name::Name;

pub struct Roster {
    entries: Mutex<BTreeMap<Name, Entry>>,
    claims: Gauge,
}

struct Entry {
    session: SessionHandle,
    /// The session has ended, and this player may still have hits to record.
    leaving: Option<Player>,
}

/// One session's right to a name.
pub struct NameClaim {
    roster: Arc<Roster>,
    name: Name,
    session: SessionId,
}

impl Roster {
    pub fn new(claims: Gauge) -> Arc<Self> {
        Arc::new(Self { entries: Mutex::default(), claims })
    }

    /// Claims `name` unless it is online. Also returns its last player, if that is still leaving.
    pub fn claim(
        self: &Arc<Self>,
        name: &Name,
        session: SessionHandle,
    ) -> Option<(NameClaim, Option<Player>)> {
        let mut entries = self.entries.lock().unwrap();
        if entries.get(name).is_some_and(|entry| entry.leaving.is_none()) {
            return None;
        }
        self.claims.add(1);
        let claim =
            NameClaim { roster: Arc::clone(self), name: name.clone(), session: session.id() };
        let previous = entries.insert(name.clone(), Entry { session, leaving: None });
        Some((claim, previous.and_then(|entry| entry.leaving)))
    }

    pub fn find(&self, name: &Name) -> Option<SessionHandle> {
        let entries = self.entries.lock().unwrap();
        entries.get(name).filter(|entry| entry.leaving.is_none()).map(|entry| entry.session.clone())
    }
}

impl NameClaim {
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// Frees the name at once, and forgets it when `player` has left.
    pub fn release(self, player: &Player) {
        if let Some(entry) = self.roster.entries.lock().unwrap().get_mut(&self.name) {
            entry.leaving = Some(player.clone());
        }
        player.leave(move || drop(self));
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        self.roster.claims.add(-1);
        let mut entries = self.roster.entries.lock().unwrap();
        // The name may be somebody else's by now.
        if entries.get(&self.name).is_some_and(|entry| entry.session.id() == self.session) {
            let removed = entries.remove(&self.name);
            drop(entries);
            drop(removed);
        }
    }
}
