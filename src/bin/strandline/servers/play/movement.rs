//! What one input does to a ship (chapter 22). `page/movement.js` must do exactly the same.
//!
//! Invariant: an input says what the player wants, never where the ship is or how much time has
//! passed. So no value in it can make a step longer.

use std::time::Duration;

use super::geometry::Vector;
use super::map;

/// The time from one tick to the next.
pub const TICK: Duration = Duration::from_nanos(1_000_000_000 / 60);

pub const SHIP_RADIUS: i32 = 96;
/// Speeds are in units a tick.
pub const SPEED: i32 = 28;
/// Less than the ship's radius, so that no step takes its centre into a wall.
pub const DASH_SPEED: i32 = 84;
/// Inputs from one shot to the next.
pub const RELOAD: u8 = 10;
/// Inputs from one dash to the next. The dash itself is the first `DASH` of them.
const RECHARGE: u8 = 100;
const DASH: u8 = 10;
/// The length of a stick that is pushed all the way.
pub const FULL_STICK: i32 = 127;

/// The state of a player's controls for one tick.
// ANCHOR: input
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Input {
    /// Counts up, so that a snapshot can say which input it includes.
    pub sequence: u16,
    /// Which way to go, and how hard: -128 to 127 on each axis.
    pub stick: Vector,
    /// In 256ths of a turn.
    pub aim: u8,
    pub fire: bool,
    pub dash: bool,
}
// ANCHOR_END: input

/// The part of a ship that follows from its own inputs alone, and so can be predicted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub position: Vector,
    pub velocity: Vector,
    /// Inputs until it can fire again.
    pub reload: u8,
    /// Inputs until it can dash again.
    pub recharge: u8,
}

impl Body {
    /// Moves the body by one tick's worth. Returns whether it fires.
    pub fn step(&mut self, input: &Input) -> bool {
        self.recharge = self.recharge.saturating_sub(1);
        if input.dash && self.recharge == 0 && input.stick != Vector::ZERO {
            self.recharge = RECHARGE;
        }
        let speed = if self.is_dashing() { DASH_SPEED } else { SPEED };
        // A stick that is pushed into a corner is longer than a full one, but no faster.
        let wanted = input.stick.scaled(speed, input.stick.length().max(FULL_STICK));
        self.velocity.x = approach(self.velocity.x, wanted.x);
        self.velocity.y = approach(self.velocity.y, wanted.y);
        self.position = map::push_out(self.position + self.velocity, SHIP_RADIUS);

        self.reload = self.reload.saturating_sub(1);
        let fires = input.fire && self.reload == 0;
        if fires {
            self.reload = RELOAD;
        }
        fires
    }

    pub fn is_dashing(&self) -> bool {
        self.recharge > RECHARGE - DASH
    }
}

/// A quarter of the way from `value` to `target`, rounded up so that it gets there in the end.
fn approach(value: i32, target: i32) -> i32 {
    let gap = target - value;
    value + (gap + 3 * gap.signum()) / 4
}
