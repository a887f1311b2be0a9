//! The messages between the server and a player (chapter 22). `page/protocol.js` is the other end.
//!
//! Each is one binary WebSocket message, whose first byte says what it is.
//!
//! Invariant: whatever bytes a client sends, they decode to a message that is safe to act on, or
//! to `None`.

use super::geometry::Vector;
use super::input_queue::InputQueue;
use super::map::{FIELD, PICKUPS, WALLS};
use super::movement::Input;
use super::ship::Slot;
use super::wire::{Reader, Writer};

/// The WebSocket subprotocol, which carries the version of all that is in this file.
pub const PROTOCOL: &str = "strandline.play.v1";

/// The codes with which the server closes a connection that should not simply be made again. The
/// reason that goes with them is for the player to read.
pub mod close_code {
    pub const MALFORMED: u16 = 4000;
    pub const BAD_NAME: u16 = 4001;
    pub const NAME_TAKEN: u16 = 4002;
    pub const FULL: u16 = 4003;
    pub const REPLACED: u16 = 4004;
}

const FIRE: u8 = 1;
const DASH: u8 = 2;

/// Who hears a line of chat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Room = 0,
    Everyone = 1,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientMessage {
    /// `seen` is the tick of the newest snapshot that the client has.
    Inputs {
        seen: u32,
        inputs: Vec<Input>,
    },
    Chat {
        channel: Channel,
        text: String,
    },
    /// The number comes back in the pong.
    Ping(u32),
}

impl ClientMessage {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        match self {
            Self::Inputs { seen, inputs } => {
                out.u8(1).u32(*seen);
                for input in inputs {
                    let buttons = u8::from(input.fire) * FIRE + u8::from(input.dash) * DASH;
                    out.u16(input.sequence).offset(input.stick).u8(input.aim).u8(buttons);
                }
            }
            Self::Chat { channel, text } => _ = out.u8(2).u8(*channel as u8).bytes(text.as_bytes()),
            Self::Ping(stamp) => _ = out.u8(3).u32(*stamp),
        }
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let message = match bytes.u8()? {
            1 => {
                let (seen, mut inputs) = (bytes.u32()?, Vec::new());
                while !bytes.is_empty() && inputs.len() < InputQueue::CAPACITY {
                    inputs.push(decode_input(&mut bytes)?);
                }
                Self::Inputs { seen, inputs }
            }
            2 => {
                Self::Chat { channel: decode_channel(&mut bytes)?, text: bytes.text()?.to_owned() }
            }
            3 => Self::Ping(bytes.u32()?),
            _ => return None,
        };
        bytes.is_empty().then_some(message)
    }
}

fn decode_channel(bytes: &mut Reader) -> Option<Channel> {
    [Channel::Room, Channel::Everyone].get(usize::from(bytes.u8()?)).copied()
}

fn decode_input(bytes: &mut Reader) -> Option<Input> {
    let (sequence, stick, aim, buttons) = (bytes.u16()?, bytes.offset()?, bytes.u8()?, bytes.u8()?);
    Some(Input { sequence, stick, aim, fire: buttons & FIRE != 0, dash: buttons & DASH != 0 })
}

/// What a client needs beyond the snapshot to predict its own ship. Nobody else is sent it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OwnState {
    /// The last of its inputs that the snapshot includes.
    pub applied: u16,
    /// How many more of them the server holds.
    pub waiting: u8,
    pub velocity: Vector,
    pub reload: u8,
    pub recharge: u8,
}

/// The server's side of the page's panel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// How long the room's last tick took, in microseconds.
    pub tick_time: u32,
    /// Bytes that wait for this client's socket to take them.
    pub backlog: u32,
    /// Snapshots that are on their way to it.
    pub in_flight: u8,
    /// Snapshots that it was never sent.
    pub skipped: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerMessage<'a> {
    /// The first message. `map` is what [`encode_map`] gives.
    Welcome {
        slot: Slot,
        map: &'a [u8],
    },
    /// `changes` is what [`Snapshot::encode`](super::snapshot::Snapshot::encode) gives.
    Snapshot {
        own: OwnState,
        changes: &'a [u8],
    },
    /// A player is in the room, or has a new score.
    Player {
        slot: Slot,
        is_bot: bool,
        kills: u32,
        deaths: u32,
        name: &'a str,
    },
    Left {
        slot: Slot,
    },
    Kill {
        killer: Slot,
        victim: Slot,
    },
    Chat {
        channel: Channel,
        room: &'a str,
        name: &'a str,
        text: &'a str,
    },
    Pong {
        stamp: u32,
        statistics: Statistics,
    },
    /// Words from the server itself.
    Notice {
        text: &'a str,
    },
}

impl<'a> ServerMessage<'a> {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        match *self {
            Self::Welcome { slot, map } => out.u8(1).u8(slot).bytes(map),
            Self::Snapshot { own, changes } => {
                out.u8(2).u16(own.applied).u8(own.waiting).offset(own.velocity);
                out.u8(own.reload).u8(own.recharge).bytes(changes)
            }
            Self::Player { slot, is_bot, kills, deaths, name } => {
                out.u8(3).u8(slot).u8(is_bot.into()).u32(kills).u32(deaths).bytes(name.as_bytes())
            }
            Self::Left { slot } => out.u8(4).u8(slot),
            Self::Kill { killer, victim } => out.u8(5).u8(killer).u8(victim),
            Self::Chat { channel, room, name, text } => {
                out.u8(6).u8(channel as u8).name(room).name(name).bytes(text.as_bytes())
            }
            Self::Pong { stamp, statistics } => {
                let Statistics { tick_time, backlog, in_flight, skipped } = statistics;
                out.u8(7).u32(stamp).u32(tick_time).u32(backlog).u8(in_flight).u32(skipped)
            }
            Self::Notice { text } => out.u8(8).bytes(text.as_bytes()),
        };
        out.0
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let mut bytes = Reader(bytes);
        let message = match bytes.u8()? {
            1 => Self::Welcome { slot: bytes.u8()?, map: bytes.rest() },
            2 => Self::Snapshot {
                own: OwnState {
                    applied: bytes.u16()?,
                    waiting: bytes.u8()?,
                    velocity: bytes.offset()?,
                    reload: bytes.u8()?,
                    recharge: bytes.u8()?,
                },
                changes: bytes.rest(),
            },
            3 => Self::Player {
                slot: bytes.u8()?,
                is_bot: bytes.u8()? == 1,
                kills: bytes.u32()?,
                deaths: bytes.u32()?,
                name: bytes.text()?,
            },
            4 => Self::Left { slot: bytes.u8()? },
            5 => Self::Kill { killer: bytes.u8()?, victim: bytes.u8()? },
            6 => Self::Chat {
                channel: decode_channel(&mut bytes)?,
                room: bytes.name()?,
                name: bytes.name()?,
                text: bytes.text()?,
            },
            7 => Self::Pong {
                stamp: bytes.u32()?,
                statistics: Statistics {
                    tick_time: bytes.u32()?,
                    backlog: bytes.u32()?,
                    in_flight: bytes.u8()?,
                    skipped: bytes.u32()?,
                },
            },
            8 => Self::Notice { text: bytes.text()? },
            _ => return None,
        };
        bytes.is_empty().then_some(message)
    }
}

/// Whether an encoded [`ServerMessage`] is a snapshot.
pub fn is_snapshot(message: &[u8]) -> bool {
    message.first() == Some(&2)
}

/// The size of the field, its walls and its pickups. The page has no copy of its own.
pub fn encode_map() -> Vec<u8> {
    let mut out = Writer::default();
    out.position(FIELD.max).u8(WALLS.len() as u8);
    for wall in WALLS {
        out.position(wall.min).position(wall.max);
    }
    out.u8(PICKUPS.len() as u8);
    for (pickup, place) in PICKUPS {
        out.u8(pickup as u8).position(place);
    }
    out.0
}
