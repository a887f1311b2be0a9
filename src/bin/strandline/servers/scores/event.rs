//! What the arena writes to its log (chapter 18).
//!
//! An event is one task. The key is the player's name, and the payload is text that starts with its
//! version: `1 connect`, `1 disconnect`, or for the victim of a hit `1 hit ATTACKER HP`. For
//! `1 kill KILLER VICTIM` the key is the room.

use strandline::store::Task;

use super::name::Name;

// ANCHOR: event
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Connect(Name),
    Disconnect(Name),
    /// `hp` is what the victim has left. At 0 this is also the death and the kill, so no crash
    /// can keep one of the three without the others.
    Hit {
        attacker: Name,
        victim: Name,
        hp: u32,
    },
    /// For the game of chapter 22, which shares this store. `None` is a bot.
    Kill {
        room: Name,
        killer: Option<Name>,
        victim: Option<Name>,
    },
}
// ANCHOR_END: event

/// Stands for a bot in a kill. It is not a name, so no player can have it.
const BOT: &str = "*";

impl Event {
    pub fn to_task(&self) -> Task {
        let (key, payload) = match self {
            Self::Connect(player) => (player, "1 connect".into()),
            Self::Disconnect(player) => (player, "1 disconnect".into()),
            Self::Hit { attacker, victim, hp } => (victim, format!("1 hit {attacker} {hp}")),
            Self::Kill { room, killer, victim } => {
                let word = |name: &Option<Name>| name.as_ref().map_or(BOT.into(), Name::to_string);
                (room, format!("1 kill {} {}", word(killer), word(victim)))
            }
        };
        Task::new(key.to_string(), payload)
    }

    pub fn from_task(task: &Task) -> Option<Self> {
        let key = Name::stored(task.key())?;
        let words: Vec<_> = str::from_utf8(task.payload()).ok()?.split(' ').collect();
        match words[..] {
            ["1", "connect"] => Some(Self::Connect(key)),
            ["1", "disconnect"] => Some(Self::Disconnect(key)),
            ["1", "hit", attacker, hp] => {
                let (attacker, hp) = (Name::stored(attacker)?, hp.parse().ok()?);
                Some(Self::Hit { attacker, victim: key, hp })
            }
            ["1", "kill", killer, victim] => {
                let read =
                    |word| if word == BOT { Some(None) } else { Name::stored(word).map(Some) };
                Some(Self::Kill { room: key, killer: read(killer)?, victim: read(victim)? })
            }
            _ => None,
        }
    }
}
