//! What the log's events add up to (chapter 18).
//!
//! Invariant: only players who have fought are here. In the arena, kills equal deaths in sum.

use std::collections::BTreeMap;

use super::event::Event;
use super::name::Name;

/// What a new or revived player has.
pub const FULL_HP: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Score {
    pub hp: u32,
    pub kills: u64,
    pub deaths: u64,
}

impl Default for Score {
    fn default() -> Self {
        Self { hp: FULL_HP, kills: 0, deaths: 0 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scores {
    pub players: BTreeMap<Name, Score>,
    /// Those of `strandline play`, by room and player. They make no use of `hp`.
    pub in_rooms: BTreeMap<(Name, Name), Score>,
}

impl Scores {
    pub fn of(&self, player: &Name) -> Score {
        self.players.get(player).copied().unwrap_or_default()
    }

    pub fn in_room(&self, room: &Name, player: &Name) -> Score {
        self.in_rooms.get(&(room.clone(), player.clone())).copied().unwrap_or_default()
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Hit { attacker, victim, hp } => {
                let fatal = u64::from(*hp == 0);
                self.players.entry(attacker.clone()).or_default().kills += fatal;
                let victim = self.players.entry(victim.clone()).or_default();
                victim.hp = *hp;
                victim.deaths += fatal;
            }
            // The dead come back whole. After a crash there is no disconnect, so both revive.
            Event::Connect(player) | Event::Disconnect(player) => {
                if let Some(dead) = self.players.get_mut(player).filter(|score| score.hp == 0) {
                    dead.hp = FULL_HP;
                }
            }
            Event::Kill { room, killer, victim } => {
                if let Some(killer) = killer {
                    self.in_rooms.entry((room.clone(), killer.clone())).or_default().kills += 1;
                }
                if let Some(victim) = victim {
                    self.in_rooms.entry((room.clone(), victim.clone())).or_default().deaths += 1;
                }
            }
        }
    }
}
