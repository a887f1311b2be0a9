//! Who is in a room: a person or a bot (chapter 22).

use super::connection::Connection;
use super::pilot::Pilot;
use super::protocol::ServerMessage;
use super::ship::Slot;
use crate::servers::scores::name::Name;
use crate::servers::scores::table::Score;

const BOT_NAMES: [&str; 8] =
    ["Mutex", "Condvar", "Strand", "Epoll", "Kqueue", "Waker", "Shard", "Futex"];

pub struct Player {
    pub identity: Identity,
    pub score: Score,
    pub control: Control,
}

/// Says who a player is, also after their slot has gone to somebody else.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub name: Name,
    pub is_bot: bool,
}

pub enum Control {
    Person(Connection),
    Bot(Pilot),
}

impl Player {
    pub fn connection(&self) -> Option<&Connection> {
        match &self.control {
            Control::Person(connection) => Some(connection),
            Control::Bot(_) => None,
        }
    }

    pub fn connection_mut(&mut self) -> Option<&mut Connection> {
        match &mut self.control {
            Control::Person(connection) => Some(connection),
            Control::Bot(_) => None,
        }
    }

    /// The player's line of the scoreboard.
    pub fn describe(&self, slot: Slot) -> ServerMessage<'_> {
        let Identity { name, is_bot } = &self.identity;
        let [kills, deaths] =
            [self.score.kills, self.score.deaths].map(|count| count.try_into().unwrap_or(u32::MAX));
        ServerMessage::Player { slot, is_bot: *is_bot, kills, deaths, name: name.as_str() }
    }
}

impl Identity {
    pub fn of_bot(number: usize) -> Self {
        let (name, round) = (BOT_NAMES[number % BOT_NAMES.len()], number / BOT_NAMES.len());
        let name = if round == 0 { name.to_owned() } else { format!("{name}-{}", round + 1) };
        Self { name: Name::new(&name).expect("it is a name"), is_bot: true }
    }

    /// The name under which a score is stored. A bot's lasts only as long as its room is open.
    pub fn stored_name(&self) -> Option<Name> {
        (!self.is_bot).then(|| self.name.clone())
    }
}
