//! Ships and shots, and the rules that concern one of them alone (chapter 22).

use super::geometry::Vector;
use super::input_queue::InputQueue;
use super::movement::{Body, SHIP_RADIUS};

/// A player's number within a room, below [`SLOTS`]. It is reused once the player has left.
pub type Slot = u8;
pub const SLOTS: usize = 32;

/// How many hits a ship can take.
pub const FULL_HEALTH: u8 = 5;
/// Times are in ticks.
pub const RESPAWN_TIME: u16 = 120;
pub const SHIELD_TIME: u16 = 120;
pub const TRIPLE_SHOT_TIME: u16 = 480;
pub const SHOT_LIFE: u8 = 40;
/// A player who has sent nothing for this long is away, and cannot be sunk.
const AWAY_TIME: u16 = 120;

/// Less than a ship or a wall is wide, so a shot cannot jump over either.
pub const SHOT_SPEED: i32 = 80;
const SHOT_RADIUS: i32 = 24;

#[derive(Debug, Default)]
pub struct Ship {
    pub inputs: InputQueue,
    pub body: Body,
    pub aim: u8,
    /// 0 is dead.
    pub health: u8,
    /// Ticks until a dead ship comes back.
    pub respawn: u16,
    /// Ticks for which shots do it no harm.
    pub shield: u16,
    /// Ticks for which it fires three shots at once.
    pub triple_shot: u16,
    /// Ticks since its last input.
    pub silence: u16,
}

impl Ship {
    pub fn is_alive(&self) -> bool {
        self.health > 0
    }

    pub fn is_away(&self) -> bool {
        self.silence >= AWAY_TIME
    }

    /// Brings the ship to life at `position`.
    pub fn spawn(&mut self, position: Vector) {
        self.body = Body { position, ..Body::default() };
        (self.health, self.shield, self.triple_shot) = (FULL_HEALTH, SHIELD_TIME, 0);
    }

    /// Lets one tick pass.
    pub fn count_down(&mut self) {
        for timer in [&mut self.respawn, &mut self.shield, &mut self.triple_shot] {
            *timer = timer.saturating_sub(1);
        }
        self.silence = self.silence.saturating_add(1);
    }

    /// The shots that leave the ship when it fires. Firing ends its shield.
    pub fn fire(&mut self, owner: Slot) -> Vec<Shot> {
        self.shield = 0;
        let offsets: &[i8] = if self.triple_shot > 0 { &[-7, 0, 7] } else { &[0] };
        let shot = |&offset| Shot {
            owner,
            position: self.body.position,
            velocity: Vector::from_angle(self.aim.wrapping_add_signed(offset), SHOT_SPEED),
        };
        offsets.iter().map(shot).collect()
    }

    pub fn is_touched_by(&self, shot: &Shot) -> bool {
        (shot.position - self.body.position).is_shorter_than(SHIP_RADIUS + SHOT_RADIUS)
    }

    /// Takes one hit, unless it has a shield or is away. Returns whether this was the hit that killed it.
    pub fn take_hit(&mut self) -> bool {
        if self.shield > 0 || self.is_away() || !self.is_alive() {
            return false;
        }
        self.health -= 1;
        self.respawn = RESPAWN_TIME;
        !self.is_alive()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shot {
    pub owner: Slot,
    pub position: Vector,
    pub velocity: Vector,
}

impl Shot {
    /// Moves it by one tick's worth.
    pub fn fly(&mut self) {
        self.position = self.position + self.velocity;
    }
}
