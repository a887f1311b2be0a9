// Exercise 22: A game at 60 ticks a second (book/src/ch22_game.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Move the ships
//   2. Move the shots
//   3. Send only what has changed
//   4. Skip for a slow client
//   5. Predict your own ship
//
// Grade it:  cargo run -- check 22   (or `watch 22`)
// Stuck?     cargo run -- hint 22
//
// As handed out: da645085f8efa872

//! What players see of one tick, and how it is sent as changes from the one before (chapter 22).
//!
//! ```text
//! u32  tick
//! u8   1 if these are changes from the previous snapshot, 0 if from an empty field
//! u8   a bit for each pickup that is there
//! u8   how many ships changed; for each, a byte that holds a kind plus the slot, and then
//!        GONE   nothing
//!        MOVED  offset, aim
//!        WHOLE  position, aim, health, flags
//! u16  how many shots ended; for each, its u16 id
//!      to the end, the new shots: u16 id, owner, position, velocity as an offset
//! ```
//!
//! Invariant: applying `new.encode(old)` to `old` gives `new`.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;

use super::geometry::Vector;
use super::ship::{Ship, Shot, Slot};
use super::wire::{Reader, Writer, is_offset};

/// The kinds of change to a ship. They leave the low five bits of their byte to the slot.
const GONE: u8 = 0x00;
const MOVED: u8 = 0x20;
const WHOLE: u8 = 0x40;
const SLOT_BITS: u8 = 0x1f;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    pub tick: u32,
    /// A bit for each of the map's pickups that is there.
    pub pickups: u8,
    pub ships: BTreeMap<Slot, ShipView>,
    /// By id.
    pub shots: BTreeMap<u16, Shot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShipView {
    pub position: Vector,
    pub aim: u8,
    pub health: u8,
    pub flags: u8,
}

impl ShipView {
    pub const SHIELD: u8 = 1;
    pub const TRIPLE_SHOT: u8 = 2;
    pub const DASHING: u8 = 4;
    pub const AWAY: u8 = 8;

    pub fn of(ship: &Ship) -> Self {
        let flag = |flag, is_set| if is_set { flag } else { 0 };
        let flags = flag(Self::SHIELD, ship.shield > 0)
            | flag(Self::TRIPLE_SHOT, ship.triple_shot > 0)
            | flag(Self::DASHING, ship.body.is_dashing())
            | flag(Self::AWAY, ship.is_away());
        Self { position: ship.body.position, aim: ship.aim, health: ship.health, flags }
    }

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

impl Snapshot {
    /// The bytes that bring a client up to date. `previous` is the snapshot just before this one,
    /// for a client that has it. Any other client needs everything, and gets it with `None`.
    pub fn encode(&self, previous: Option<&Self>) -> Vec<u8> {
        let (mut out, empty) = (Writer::default(), Self::default());
        out.u32(self.tick).u8(previous.is_some().into()).u8(self.pickups);
        self.encode_ships(previous.unwrap_or(&empty), &mut out);
        self.encode_shots(previous.unwrap_or(&empty), &mut out);
        out.0
    }

    /// Writes how many ships differ from `old`, and a change for each of those, in any order.
    ///
    /// `MOVED` is for a ship whose health and flags are as they were, and whose step [fits in an
    /// offset](is_offset). Any other ship that is new or has changed is sent `WHOLE`.
    fn encode_ships(&self, old: &Self, out: &mut Writer) {
        todo!("step 3: Snapshot::encode_ships")
    }

    /// Writes the shots that have ended since `old`, and then those that are new. A shot that is in
    /// both costs nothing: it flies straight, so the client knows where it is.
    fn encode_shots(&self, old: &Self, out: &mut Writer) {
        todo!("step 3: Snapshot::encode_shots")
    }

    /// Brings this snapshot up to date with `bytes`, and returns whether those were changes from
    /// it. `None` means that they are malformed, or name a ship or a shot that is not here.
    pub fn apply(&mut self, bytes: &[u8]) -> Option<bool> {
        let mut bytes = Reader(bytes);
        let (tick, is_delta) = (bytes.u32()?, bytes.u8()? == 1);
        if !is_delta {
            *self = Self::default();
        }
        (self.tick, self.pickups) = (tick, bytes.u8()?);
        for _ in 0..bytes.u8()? {
            self.apply_to_ship(&mut bytes)?;
        }
        for _ in 0..bytes.u16()? {
            self.shots.remove(&bytes.u16()?)?;
        }
        self.shots.values_mut().for_each(Shot::fly);
        while !bytes.is_empty() {
            let (id, owner) = (bytes.u16()?, bytes.u8()?);
            let (position, velocity) = (bytes.position()?, bytes.offset()?);
            self.shots.insert(id, Shot { owner, position, velocity });
        }
        Some(is_delta)
    }

    fn apply_to_ship(&mut self, bytes: &mut Reader) -> Option<()> {
        let first = bytes.u8()?;
        let slot = first & SLOT_BITS;
        match first & !SLOT_BITS {
            GONE => _ = self.ships.remove(&slot)?,
            MOVED => {
                let ship = self.ships.get_mut(&slot)?;
                (ship.position, ship.aim) = (ship.position + bytes.offset()?, bytes.u8()?);
            }
            WHOLE => {
                let (position, aim) = (bytes.position()?, bytes.u8()?);
                let (health, flags) = (bytes.u8()?, bytes.u8()?);
                self.ships.insert(slot, ShipView { position, aim, health, flags });
            }
            _ => return None,
        }
        Some(())
    }
}
