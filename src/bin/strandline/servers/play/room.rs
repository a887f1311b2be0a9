//! One room: the state of its actor, and the jobs that run on it (chapter 22).
//!
//! Invariant: the score that a person is shown to have is on the disk. A ship explodes in the tick
//! that kills it, but the kill is counted and announced only once it is durable.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use strandline::io::{Actor, Promise};
use strandline::net::{Hold, SessionId};
use strandline::sync::{Arc, Instant, Mutex, Weak};

use super::connection::Connection;
use super::movement::TICK;
use super::pilot::Pilot;
use super::player::{Control, Identity, Player};
use super::protocol::{Channel, ClientMessage, ServerMessage, close_code, encode_map};
use super::shared::Shared;
use super::ship::{SLOTS, Slot};
use super::snapshot::Snapshot;
use super::world::{Kill, World};
use crate::servers::rooms::Rooms;
use crate::servers::scores::event::Event;
use crate::servers::scores::journal::Journal;
use crate::servers::scores::name::Name;
use crate::servers::scores::table::Score;

pub struct Room {
    name: Name,
    shared: Arc<Shared>,
    /// All the open rooms, this one among them.
    rooms: Arc<Rooms<Actor<Room>>>,
    world: World,
    /// Has the same slots as the world has ships.
    players: BTreeMap<Slot, Player>,
    /// That of the last tick.
    snapshot: Snapshot,
    opened: Instant,
    /// A room ticks for as long as a person is in it.
    is_ticking: bool,
    tick_time: Duration,
    is_stopping: bool,
    /// The sessions that a stop is about to close. The kills that are yet to be announced own this
    /// list together, so the last of them lets the sessions go.
    held: Weak<Mutex<Vec<Hold>>>,
}

impl Room {
    pub fn new(name: Name, shared: Arc<Shared>, rooms: Arc<Rooms<Actor<Room>>>) -> Self {
        Self {
            name,
            shared,
            rooms,
            world: World::default(),
            players: BTreeMap::new(),
            snapshot: Snapshot::default(),
            opened: Instant::now(),
            is_ticking: false,
            tick_time: Duration::ZERO,
            is_stopping: false,
            held: Weak::new(),
        }
    }

    /// Lets a person in, or closes their connection with the reason. `actor` is this room's own.
    pub fn join(&mut self, actor: &Actor<Self>, name: Name, connection: Connection) {
        if (0..self.shared.bots).any(|number| Identity::of_bot(number).name == name) {
            return connection.close(close_code::NAME_TAKEN, "That name belongs to a bot.");
        }
        let identity = Identity { name, is_bot: false };
        if let Some(slot) = self.slot_of(&identity) {
            // A page that is reloaded has forgotten its session, which may not have ended yet.
            let old = self.players[&slot].connection().expect("a person has a connection");
            if !connection.has_token_of(old) {
                return connection
                    .close(close_code::NAME_TAKEN, "That name is taken in this room.");
            }
            old.close(close_code::REPLACED, "You have joined again on another connection.");
            self.remove(slot);
        }
        if self.people() == SLOTS {
            return connection.close(close_code::FULL, "This room is full: it holds 32 players.");
        }
        self.make_up_bots(self.people() + 1);

        let slot = self.free_slot();
        connection.send(&ServerMessage::Welcome { slot, map: &encode_map() });
        for (&slot, player) in &self.players {
            connection.send(&player.describe(slot));
        }
        self.shared.everyone.join(connection.session().clone());
        let score = self.shared.store.score_in_room(&self.name, &identity.name);
        if let Some(jetstream) = &self.shared.jetstream {
            let (actor, player) = (actor.clone(), identity.clone());
            let show = move |score| actor.post(move |room| room.show_score(&player, score));
            jetstream.settle(&self.name, &identity.name, show);
        }
        self.add(slot, Player { identity, score, control: Control::Person(connection) });
        if !std::mem::replace(&mut self.is_ticking, true) {
            actor
                .repeat(TICK, |room, due| room.tick(due.into()))
                .expect("a tick is longer than zero");
        }
    }

    pub fn leave(&mut self, session: SessionId) {
        if let Some(slot) = self.slot_of_session(session) {
            self.remove(slot);
            self.make_up_bots(self.people());
        }
    }

    /// A person's connection has dropped, so their ship need not wait to be taken for away.
    pub fn note_away(&mut self, session: SessionId) {
        if let Some(slot) = self.slot_of_session(session) {
            self.world.ships.get_mut(&slot).expect("every player has a ship").silence = u16::MAX;
        }
    }

    /// The snapshots that were on their way are gone, so the next one must be whole.
    pub fn note_back(&mut self, session: SessionId) {
        let mut connections = self.players.values_mut().filter_map(Player::connection_mut);
        if let Some(connection) = connections.find(|connection| connection.id() == session) {
            connection.window = Default::default();
        }
    }

    /// Ends the game, and keeps `hold` until every kill so far has been announced.
    pub fn stop(&mut self, hold: Hold) {
        self.is_stopping = true;
        if let Some(held) = self.held.upgrade() {
            held.lock().unwrap().push(hold);
        }
    }

    /// Acts on a message. One from a session that was refused or replaced is ignored.
    pub fn receive(&mut self, session: SessionId, message: ClientMessage) {
        let Some(slot) = self.slot_of_session(session) else { return };
        let player = self.players.get_mut(&slot);
        let Some(Player { identity, control: Control::Person(connection), .. }) = player else {
            return;
        };
        match message {
            ClientMessage::Inputs { seen, inputs } => {
                connection.window.acknowledge(seen);
                let ship = self.world.ships.get_mut(&slot).expect("every player has a ship");
                inputs.into_iter().for_each(|input| ship.inputs.push(input));
            }
            ClientMessage::Chat { channel, text } => {
                let speaker = identity.name.clone();
                let admitted = connection.admit_chat(&self.shared.chat_limit, &speaker, &text);
                if let Some(text) = admitted {
                    self.say(channel, &speaker, &text);
                }
            }
            ClientMessage::Ping(stamp) => connection.pong(stamp, self.tick_time),
        }
    }

    fn say(&self, channel: Channel, speaker: &Name, text: &str) {
        let (room, name) = (self.name.as_str(), speaker.as_str());
        let message = ServerMessage::Chat { channel, room, name, text };
        match channel {
            Channel::Room => self.broadcast(&message),
            Channel::Everyone => self.shared.everyone.broadcast(&message.encode()),
        }
    }

    fn tick(&mut self, due: Instant) -> ControlFlow<()> {
        if self.people() == 0 || self.is_stopping {
            self.is_ticking = false;
            return ControlFlow::Break(());
        }
        let started = Instant::now();
        self.steer_bots();
        for kill in self.world.tick() {
            self.record(kill);
        }
        // Numbered by the clock, so that a tick which a stall has cost shows as a gap.
        let number = (due - self.opened).as_nanos() / TICK.as_nanos();
        self.send_snapshot(self.world.snapshot(number as u32));

        self.tick_time = started.elapsed();
        self.shared.tick_time.record(self.tick_time);
        self.shared.tick_lateness.record(started - due);
        ControlFlow::Continue(())
    }

    fn steer_bots(&mut self) {
        for (&slot, player) in &mut self.players {
            if let Control::Bot(pilot) = &mut player.control {
                let ship = self.world.ships.get_mut(&slot).expect("every player has a ship");
                ship.inputs.push(pilot.steer(slot, &self.snapshot));
            }
        }
    }

    /// The changes are encoded once, however many people are sent them.
    fn send_snapshot(&mut self, snapshot: Snapshot) {
        let delta = snapshot.encode(Some(&self.snapshot));
        for (slot, player) in &mut self.players {
            if let Some(connection) = player.connection_mut() {
                connection.send_snapshot(&snapshot, &delta, &self.world.ships[slot]);
            }
        }
        self.snapshot = snapshot;
    }

    pub(super) fn record(&mut self, Kill { killer, victim }: Kill) {
        let [killer, victim] = [killer, victim].map(|slot| self.players[&slot].identity.clone());
        if killer.is_bot && victim.is_bot {
            self.announce_kill(&killer, &victim, Default::default());
        } else {
            self.save_kill(killer, victim);
        }
    }

    /// Records a kill, and has the room announce it once it is durable.
    fn save_kill(&mut self, killer: Identity, victim: Identity) {
        let held = self.held.upgrade().unwrap_or_default();
        self.held = Arc::downgrade(&held);
        let (room, rooms) = (self.name.clone(), Arc::clone(&self.rooms));
        let event = Event::Kill {
            room: room.clone(),
            killer: killer.stored_name(),
            victim: victim.stored_name(),
        };
        let shared = Arc::clone(&self.shared);
        let announce = move || {
            let [first, second] = [&killer, &victim].map(|player| {
                let (promise, score) = Promise::new();
                shared.with_score(&room, player.stored_name(), |score| promise.keep(score));
                score
            });
            first.then(|first| {
                second.then(move |second| {
                    let (Some(first), Some(second)) = (first, second) else { return };
                    // Found by name, since the room may have closed and opened again meanwhile.
                    let Some(room) = rooms.acquire(&room, |_| None) else { return };
                    room.post(move |room| {
                        room.announce_kill(&killer, &victim, [first, second]);
                        drop(held);
                    });
                });
            });
        };
        // A kill that the store refuses is neither counted nor announced.
        let _ = self.shared.store.record(event, Box::new(announce));
    }

    /// Tells everybody of a kill that is durable. Either player may have left by now.
    pub fn announce_kill(&mut self, killer: &Identity, victim: &Identity, mut stored: [Score; 2]) {
        for (index, identity) in [killer, victim].into_iter().enumerate() {
            if let Some(slot) = self.slot_of(identity).filter(|_| identity.is_bot) {
                stored[index] = self.players[&slot].score;
                stored[index].kills += u64::from(identity == killer);
                stored[index].deaths += u64::from(identity == victim);
            }
            self.show_score(identity, stored[index]);
        }
        if let (Some(killer), Some(victim)) = (self.slot_of(killer), self.slot_of(victim)) {
            self.broadcast(&ServerMessage::Kill { killer, victim });
        }
    }

    /// Scores only grow, and an older one may come late.
    fn show_score(&mut self, identity: &Identity, stored: Score) {
        let Some(slot) = self.slot_of(identity) else { return };
        let score = &mut self.players.get_mut(&slot).expect("it was just found").score;
        score.kills = score.kills.max(stored.kills);
        score.deaths = score.deaths.max(stored.deaths);
        self.broadcast(&self.players[&slot].describe(slot));
    }

    /// Adds or removes bots, until there are as many as are wanted and fit beside `people`.
    fn make_up_bots(&mut self, people: usize) {
        let wanted = self.shared.bots.min(SLOTS - people);
        for number in 0..self.shared.bots {
            let identity = Identity::of_bot(number);
            match self.slot_of(&identity) {
                Some(slot) if number >= wanted => self.remove(slot),
                None if number < wanted => {
                    let pilot = Pilot::new(u64::from(self.snapshot.tick) + number as u64);
                    let (score, control) = (Default::default(), Control::Bot(pilot));
                    self.add(self.free_slot(), Player { identity, score, control });
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, slot: Slot, player: Player) {
        self.world.spawn(slot);
        self.players.insert(slot, player);
        self.broadcast(&self.players[&slot].describe(slot));
    }

    fn remove(&mut self, slot: Slot) {
        self.world.remove(slot);
        self.players.remove(&slot);
        self.broadcast(&ServerMessage::Left { slot });
    }

    fn broadcast(&self, message: &ServerMessage) {
        for connection in self.players.values().filter_map(Player::connection) {
            connection.send(message);
        }
    }

    fn people(&self) -> usize {
        self.players.values().filter_map(Player::connection).count()
    }

    fn free_slot(&self) -> Slot {
        (0..SLOTS as Slot).find(|slot| !self.players.contains_key(slot)).expect("there is room")
    }

    fn slot_of(&self, identity: &Identity) -> Option<Slot> {
        self.players.iter().find(|(_, player)| player.identity == *identity).map(|(&slot, _)| slot)
    }

    fn slot_of_session(&self, session: SessionId) -> Option<Slot> {
        let has_it = |player: &Player| player.connection().is_some_and(|it| it.id() == session);
        self.players.iter().find(|(_, player)| has_it(player)).map(|(&slot, _)| slot)
    }
}
