//! A player who is online: the single writer of its hit points (chapter 18).
//!
//! Invariant: `hp` changes in the same job that gives the change to the journal, and nobody is told
//! of it until the journal has made it durable.

use std::sync::Arc;
use std::time::Duration;

use strandline::io::{Actor, IoContext};

use super::audience::Audience;
use crate::servers::scores::event::Event;
use crate::servers::scores::journal::Journal;
use crate::servers::scores::name::Name;
use crate::servers::scores::table::FULL_HP;

/// How long a death lasts, from when it is announced.
pub const RESPAWN: Duration = Duration::from_secs(3);

/// A handle to the player's actor. Every method returns at once, and takes effect in the order
/// called.
// ANCHOR: state
#[derive(Clone)]
pub struct Player(Actor<State>);

struct State {
    name: Name,
    /// With every recorded hit taken off, durable or not. 0 is dead.
    hp: u32,
    /// `None` once the player has left.
    room: Option<Arc<dyn Audience>>,
    journal: Arc<dyn Journal>,
}
// ANCHOR_END: state

/// Why a hit did not land.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    Dead,
    Gone,
}

impl Player {
    /// A living player in `room`.
    pub fn new(
        context: &IoContext,
        name: Name,
        hp: u32,
        room: Arc<dyn Audience>,
        journal: Arc<dyn Journal>,
    ) -> Self {
        Self(Actor::new(context, State { name, hp, room: Some(room), journal }))
    }

    /// Takes `damage` off the player's hit points, but not below 0, and records one [`Event::Hit`].
    ///
    /// Once that is durable, the room that the player was in when hit gets `hit ATTACKER NAME
    /// hp=N`. If N is 0, [`die`](Self::die) comes next. Last, `done` gets `Ok`. Other hits do not
    /// wait for any of this. If the journal refuses the event, nothing changes and `done` is
    /// dropped.
    ///
    /// A hit on a player who has left is [`Miss::Gone`]. One on a dead player is [`Miss::Dead`],
    /// which `done` must not learn before the death is durable and announced. Neither is recorded.
    // ANCHOR: hit
    pub fn hit(
        &self,
        attacker: Name,
        damage: u32,
        done: impl FnOnce(Result<(), Miss>) + Send + 'static,
    ) {
        let player = self.clone();
        self.0.post(move |state| {
            let Some(room) = state.room.clone() else { return done(Err(Miss::Gone)) };
            if state.hp == 0 {
                // The fatal hit may still be on its way to the disk, where a crash would undo it.
                return state.journal.after_all(Box::new(|| done(Err(Miss::Dead))));
            }
            let (name, hp) = (state.name.clone(), state.hp.saturating_sub(damage));
            let event = Event::Hit { attacker: attacker.clone(), victim: name.clone(), hp };
            let announce = move || {
                room.announce(format!("hit {attacker} {name} hp={hp}"));
                if hp == 0 {
                    player.die(&name, &attacker, &*room);
                }
                done(Ok(()));
            };
            // Now, and not when it is durable: the next hit must start from this one's result.
            if state.journal.record(event, Box::new(announce)) {
                state.hp = hp;
            }
        });
    }
    // ANCHOR_END: hit

    /// Tells `room` `died NAME by=KILLER`.
    ///
    /// [`RESPAWN`] later the player has [`FULL_HP`], and the room that it is in by then gets
    /// `respawn NAME hp=1000`, unless it has left. A respawn is not recorded.
    // This is called on the journal's thread.
    // ANCHOR: die
    fn die(&self, name: &Name, killer: &Name, room: &dyn Audience) {
        room.announce(format!("died {name} by={killer}"));
        self.0.post_after(RESPAWN, |state| {
            if let Some(room) = &state.room {
                state.hp = FULL_HP;
                room.announce(format!("respawn {} hp={FULL_HP}", state.name));
            }
        });
    }
    // ANCHOR_END: die

    /// Moves the player to `room`, dead or alive. One who has left stays gone.
    // ANCHOR: leave
    pub fn enter(&self, room: Arc<dyn Audience>) {
        self.0.post(|state| {
            if state.room.is_some() {
                state.room = Some(room);
            }
        });
    }

    /// Takes the player out of the game, and records [`Event::Disconnect`] if this is the first
    /// call.
    ///
    /// Then it calls `done`, whether or not the journal took that, and without waiting for the
    /// disk. From then on this player records nothing, so its name is safe to give to another.
    pub fn leave(&self, done: impl FnOnce() + Send + 'static) {
        self.0.post(|state| {
            if state.room.take().is_some() {
                // If this is refused, the next connect does its work.
                let _ =
                    state.journal.record(Event::Disconnect(state.name.clone()), Box::new(|| ()));
            }
            done();
        });
    }
    // ANCHOR_END: leave
}
