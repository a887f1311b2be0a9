// Exercise 18: The arena (book/src/ch18_arena.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Take a hit
//   2. Die once, and come back
//   3. Move and leave
//
// Grade it:  cargo run -- check 18   (or `watch 18`)
// Stuck?     cargo run -- hint 18
//
// Revision: 2
// As handed out: 9ba861ecfe8800d0

//! A player who is online: the single writer of its hit points (chapter 18).
//!
//! Invariant: `hp` changes in the same job that gives the change to the journal, and nobody is told
//! of it until the journal has made it durable.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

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
    pub fn hit(
        &self,
        attacker: Name,
        damage: u32,
        done: impl FnOnce(Result<(), Miss>) + Send + 'static,
    ) {
        todo!("step 1: Player::hit")
    }

    /// Tells `room` `died NAME by=KILLER`.
    ///
    /// [`RESPAWN`] later the player has [`FULL_HP`], and the room that it is in by then gets
    /// `respawn NAME hp=1000`, unless it has left. A respawn is not recorded.
    // This is called on the journal's thread.
    fn die(&self, name: &Name, killer: &Name, room: &dyn Audience) {
        todo!("step 2: Player::die")
    }

    /// Moves the player to `room`, dead or alive. One who has left stays gone.
    pub fn enter(&self, room: Arc<dyn Audience>) {
        todo!("step 3: Player::enter")
    }

    /// Takes the player out of the game, and records [`Event::Disconnect`] if this is the first
    /// call.
    ///
    /// Then it calls `done`, whether or not the journal took that, and without waiting for the
    /// disk. From then on this player records nothing, so its name is safe to give to another.
    pub fn leave(&self, done: impl FnOnce() + Send + 'static) {
        todo!("step 3: Player::leave")
    }
}
