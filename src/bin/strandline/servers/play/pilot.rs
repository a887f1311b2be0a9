//! How a bot plays (chapter 22).
//!
//! It sees snapshots and answers with inputs, as a person does, so it can do nothing that a person
//! cannot. The room's own bots and those of `strandline bots` are both flown by it.

use strandline::explore::Dice;

use super::geometry::Vector;
use super::map::{self, PICKUPS, Pickup, TILE};
use super::movement::{FULL_STICK, Input};
use super::ship::Slot;
use super::snapshot::{ShipView, Snapshot};

/// It fires only at ships that are near enough to have it on their screens.
const RANGE: i32 = 6 * TILE;
/// Nearer than this, it circles its enemy.
const CIRCLING_RANGE: i32 = 4 * TILE;
/// Angles are in 256ths of a turn.
const QUARTER_TURN: i8 = 64;
/// How far its aim can turn in a tick, and by how much it may be off. These make it beatable.
const TURN_RATE: i8 = 4;
const AIM_ERROR: usize = 9;

pub struct Pilot {
    dice: Dice,
    /// The last input, which the next one mostly repeats.
    input: Input,
    wanted_aim: u8,
    /// Which way it goes round enemies and walls: 1 or -1.
    side: i8,
    /// Ticks until it looks at the field again. This is its reaction time.
    wait: usize,
}

impl Pilot {
    pub fn new(seed: u64) -> Self {
        Self { dice: Dice::new(seed, 0), input: Input::default(), wanted_aim: 0, side: 1, wait: 0 }
    }

    /// The next input for the ship in `slot`.
    pub fn steer(&mut self, slot: Slot, snapshot: &Snapshot) -> Input {
        if self.wait == 0 {
            self.wait = 10 + self.dice.below(10);
            self.decide(slot, snapshot);
        }
        self.wait -= 1;
        let turn = self.wanted_aim.wrapping_sub(self.input.aim) as i8;
        self.input.aim = self.input.aim.wrapping_add_signed(turn.clamp(-TURN_RATE, TURN_RATE));
        self.input.sequence = self.input.sequence.wrapping_add(1);
        self.input
    }

    fn decide(&mut self, slot: Slot, snapshot: &Snapshot) {
        let Some(me) = snapshot.ships.get(&slot) else { return };
        let distance = |place: &Vector| (*place - me.position).length();
        let enemy = enemies(slot, snapshot).min_by_key(distance);
        let pickup = wanted_pickups(me, snapshot).min_by_key(distance);
        let target = enemy.filter(|it| distance(it) < RANGE && map::is_clear(me.position, *it));

        if self.dice.below(8) == 0 {
            self.side = -self.side;
        }
        let goal = pickup.or(enemy).unwrap_or(map::FIELD.max.scaled(1, 2));
        let mut heading = (goal - me.position).angle();
        if target == Some(goal) && distance(&goal) < CIRCLING_RANGE {
            heading = heading.wrapping_add_signed(self.side * QUARTER_TURN);
        }
        let heading = self.avoid_walls(me.position, heading);
        let error = self.dice.below(2 * AIM_ERROR + 1) as i8 - AIM_ERROR as i8;
        let aim = target.map(|target| (target - me.position).angle().wrapping_add_signed(error));

        self.wanted_aim = aim.unwrap_or(heading);
        self.input.stick = Vector::from_angle(heading, FULL_STICK * 3 / 4);
        self.input.fire = target.is_some() && self.dice.below(4) > 0;
        self.input.dash = target.is_some() && self.dice.below(12) == 0;
    }

    /// The first heading, turning away from `heading`, along which the next stretch is free.
    fn avoid_walls(&self, from: Vector, heading: u8) -> u8 {
        let turned = |step: i8| heading.wrapping_add_signed((step * self.side).wrapping_mul(16));
        let is_free =
            |&angle: &u8| map::is_clear(from, from + Vector::from_angle(angle, 3 * TILE / 2));
        (0..16).map(turned).find(is_free).unwrap_or(heading)
    }
}

/// It leaves alone those who are away, or who have only just appeared.
fn enemies(slot: Slot, snapshot: &Snapshot) -> impl Iterator<Item = Vector> {
    let is_fair = |ship: &ShipView| ship.health > 0 && !ship.has(ShipView::AWAY | ShipView::SHIELD);
    let others =
        snapshot.ships.iter().filter(move |(other, ship)| **other != slot && is_fair(ship));
    others.map(|(_, ship)| ship.position)
}

fn wanted_pickups(me: &ShipView, snapshot: &Snapshot) -> impl Iterator<Item = Vector> {
    PICKUPS.into_iter().enumerate().filter_map(|(bit, (pickup, place))| {
        let is_there = snapshot.pickups & (1 << bit) != 0;
        let is_needed = pickup == Pickup::TripleShot || me.health <= 2;
        let is_near = (place - me.position).is_shorter_than(CIRCLING_RANGE);
        (is_there && is_needed && is_near).then_some(place)
    })
}
