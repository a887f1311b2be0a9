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
// As handed out: 56796949c31c4d3a

//! Everything on the field, and the tick that moves it (chapter 22).
//!
//! There is no clock, socket or random number here: the same inputs give the same game.
//!
//! Invariant: a tick applies at most one input of each player, however many have arrived.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::collections::BTreeMap;

use super::geometry::Vector;
use super::map::{self, PICKUPS, Pickup, SPAWNS};
use super::movement::SHIP_RADIUS;
use super::ship::{FULL_HEALTH, SHOT_LIFE, Ship, Shot, Slot, TRIPLE_SHOT_TIME};
use super::snapshot::{ShipView, Snapshot};

/// Ticks until a pickup that was taken is there again.
pub const PICKUP_TIME: u16 = 720;

#[derive(Debug, Default)]
pub struct World {
    pub ships: BTreeMap<Slot, Ship>,
    /// Oldest first.
    shots: Vec<ShotInFlight>,
    next_shot_id: u16,
    /// For each of the map's pickups, the ticks until it is back. 0 if it is there.
    pickups: [u16; PICKUPS.len()],
}

#[derive(Debug)]
struct ShotInFlight {
    id: u16,
    shot: Shot,
    /// How many more times it can move.
    life: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kill {
    pub killer: Slot,
    pub victim: Slot,
}

impl World {
    /// Advances the game by a sixtieth of a second, and returns who was killed in it.
    pub fn tick(&mut self) -> Vec<Kill> {
        self.ships.values_mut().for_each(Ship::count_down);
        self.move_ships();
        let kills = self.move_shots();
        self.hand_out_pickups();
        self.respawn_ships();
        kills
    }

    /// Applies one input of each ship, which ends that ship's `silence`. A ship with no input stays
    /// exactly as it is, since its page could not predict a guess.
    ///
    /// A living ship takes the input's aim, and its body steps. If that fires, its shots are
    /// [launched](Self::launch). A dead ship's input is used up, and has no other effect.
    fn move_ships(&mut self) {
        todo!("step 1: World::move_ships")
    }

    fn move_shots(&mut self) -> Vec<Kill> {
        let mut kills = Vec::new();
        self.shots.retain_mut(|shot| shot.advance(&mut self.ships, &mut kills));
        kills
    }

    fn launch(&mut self, shots: Vec<Shot>) {
        for shot in shots {
            self.shots.push(ShotInFlight { id: self.next_shot_id, shot, life: SHOT_LIFE });
            self.next_shot_id = self.next_shot_id.wrapping_add(1);
        }
    }

    fn hand_out_pickups(&mut self) {
        for (wait, (pickup, place)) in self.pickups.iter_mut().zip(PICKUPS) {
            *wait = wait.saturating_sub(1);
            for ship in self.ships.values_mut().filter(|ship| ship.is_alive()) {
                if *wait > 0 || !(ship.body.position - place).is_shorter_than(2 * SHIP_RADIUS) {
                    continue;
                }
                match pickup {
                    Pickup::Repair if ship.health == FULL_HEALTH => continue,
                    Pickup::Repair => ship.health = FULL_HEALTH,
                    Pickup::TripleShot => ship.triple_shot = TRIPLE_SHOT_TIME,
                }
                *wait = PICKUP_TIME;
            }
        }
    }

    fn respawn_ships(&mut self) {
        let is_due = |ship: &Ship| !ship.is_alive() && ship.respawn == 0;
        while let Some((&slot, _)) = self.ships.iter().find(|(_, ship)| is_due(ship)) {
            self.spawn(slot);
        }
    }

    /// Puts a living ship in `slot`, as far from the other living ships as it can.
    pub fn spawn(&mut self, slot: Slot) {
        let room_at = |place: &Vector| {
            let living = self.ships.values().filter(|ship| ship.is_alive());
            living.map(|ship| (ship.body.position - *place).length()).min()
        };
        let place = SPAWNS.into_iter().max_by_key(room_at).expect("the map has spawns");
        self.ships.entry(slot).or_default().spawn(place);
    }

    /// Removes a ship and its shots, whose kills would otherwise go to the slot's next player.
    pub fn remove(&mut self, slot: Slot) {
        self.ships.remove(&slot);
        self.shots.retain(|in_flight| in_flight.shot.owner != slot);
    }

    /// What players are shown of the world as it is now.
    pub fn snapshot(&self, tick: u32) -> Snapshot {
        let bits = self.pickups.iter().enumerate().map(|(bit, &wait)| u8::from(wait == 0) << bit);
        Snapshot {
            tick,
            pickups: bits.sum(),
            ships: self.ships.iter().map(|(&slot, ship)| (slot, ShipView::of(ship))).collect(),
            shots: self.shots.iter().map(|in_flight| (in_flight.id, in_flight.shot)).collect(),
        }
    }
}

impl ShotInFlight {
    /// Moves the shot, at the cost of one of its `life`, and returns whether it flies on.
    ///
    /// It ends, and harms nobody, if it has no life left to move with, or if it comes to a
    /// [solid](map::is_solid) place. Otherwise it ends if it touches a living ship other than its
    /// owner's. That one ship [takes a hit](Ship::take_hit), and a fatal hit is added to `kills`.
    fn advance(&mut self, ships: &mut BTreeMap<Slot, Ship>, kills: &mut Vec<Kill>) -> bool {
        todo!("step 2: ShotInFlight::advance")
    }
}
