//! A client that plays by the page's protocol, and checks all that it is sent (chapter 22).
//!
//! `strandline bots` and `strandline simulate` each keep one in a handler of their own.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use strandline::net::{Handler, Session};
use strandline::web::WebSocket;

use super::map;
use super::movement::{Body, TICK};
use super::pilot::Pilot;
use super::prediction::Prediction;
use super::protocol::{ClientMessage, OwnState, PROTOCOL, ServerMessage, encode_map};
use super::ship::Slot;
use super::snapshot::Snapshot;

/// Both are as in `page/client.js`.
const INPUTS_PER_MESSAGE: u32 = 2;
const MOST_PENDING: usize = 90;

/// What one connection has been told. An error says what the server did wrong.
pub struct Client {
    pilot: Pilot,
    slot: Option<Slot>,
    /// Kills and deaths, by slot.
    scores: BTreeMap<Slot, (u32, u32)>,
    snapshot: Option<Snapshot>,
    prediction: Prediction,
}

impl Client {
    /// The codec that joins `room` as `name`. The name is the token too.
    pub fn codec(host: &str, room: &str, name: &str) -> WebSocket {
        let target = format!("/?room={room}&name={name}&token={name}");
        WebSocket::client(host, &target).binary().protocol(PROTOCOL)
    }

    pub fn new(seed: u64) -> Self {
        let pilot = Pilot::new(seed);
        let scores = BTreeMap::new();
        let prediction = Prediction::default();
        Self { pilot, slot: None, scores, snapshot: None, prediction }
    }

    /// The newest snapshot.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    /// Its own kills and deaths.
    pub fn score(&self) -> Option<(u32, u32)> {
        self.scores.get(&self.slot?).copied()
    }

    /// Checks a message, and returns it decoded.
    pub fn receive<'a>(&mut self, bytes: &'a [u8]) -> Result<ServerMessage<'a>, &'static str> {
        let message = ServerMessage::decode(bytes).ok_or("a message that does not decode")?;
        match (&message, self.slot) {
            (&ServerMessage::Welcome { slot, map }, None) => {
                require(map == encode_map(), "the map of another version")?;
                self.slot = Some(slot);
            }
            (ServerMessage::Welcome { .. }, Some(_)) => return Err("a second welcome"),
            (_, None) => return Err("a message before its welcome"),
            (&ServerMessage::Snapshot { own, changes }, Some(slot)) => {
                self.receive_snapshot(slot, own, changes)?;
            }
            (&ServerMessage::Player { slot, kills, deaths, .. }, _) => {
                let before = self.scores.insert(slot, (kills, deaths)).unwrap_or_default();
                require(kills >= before.0 && deaths >= before.1, "a score that has gone down")?;
            }
            (ServerMessage::Left { slot }, _) => {
                self.scores.remove(slot).ok_or("the leaving of somebody who was not there")?;
            }
            (ServerMessage::Kill { killer, victim }, _) => {
                let are_here = [killer, victim].iter().all(|slot| self.scores.contains_key(slot));
                require(are_here && killer != victim, "a kill that is not between two players")?;
            }
            _ => {}
        }
        Ok(message)
    }

    fn receive_snapshot(
        &mut self,
        slot: Slot,
        own: OwnState,
        changes: &[u8],
    ) -> Result<(), &'static str> {
        let before = self.snapshot.as_ref().map(|snapshot| snapshot.tick);
        let snapshot = self.snapshot.get_or_insert_default();
        let is_delta =
            snapshot.apply(changes).ok_or("changes that do not fit its last snapshot")?;
        require(before < Some(snapshot.tick), "a snapshot that is no newer than the last")?;
        require(snapshot.ships.keys().eq(self.scores.keys()), "ships that are not the players'")?;
        let ship = snapshot.ships.get(&slot).ok_or("a snapshot without its own ship")?;
        require(!map::is_solid(ship.position), "its own ship inside a wall")?;

        let OwnState { applied, velocity, reload, recharge, .. } = own;
        let body = Body { position: ship.position, velocity, reload, recharge };
        let (predicted, pending) = (self.prediction.body, self.prediction.pending.len());
        self.prediction.reconcile((ship.health > 0).then_some(body), applied);
        // Only a gap in the snapshots or in the inputs, a death or a new life can come as a surprise.
        let has_no_gap = is_delta && pending <= self.prediction.pending.len() + 1;
        let is_missed = predicted.zip(self.prediction.body).is_some_and(|(old, new)| old != new);
        require(!(has_no_gap && is_missed), "a move that its inputs do not explain")
    }

    /// Has the session's handler, in which `client` finds this, send inputs until the session closes.
    pub fn start_steering<H: Handler>(session: &mut Session, client: fn(&mut H) -> &mut Self) {
        let steer = move |handler: &mut H, session: &mut Session, _due| {
            if let Some(message) = client(handler).next_inputs() {
                session.send(message.encode());
            }
            ControlFlow::Continue(())
        };
        session.repeat(TICK * INPUTS_PER_MESSAGE, steer).expect("a tick is longer than zero");
    }

    fn next_inputs(&mut self) -> Option<ClientMessage> {
        let (slot, snapshot) = (self.slot?, self.snapshot.as_ref()?);
        let count =
            if self.prediction.pending.len() < MOST_PENDING { INPUTS_PER_MESSAGE } else { 0 };
        let inputs: Vec<_> = (0..count).map(|_| self.pilot.steer(slot, snapshot)).collect();
        inputs.iter().for_each(|&input| self.prediction.predict(input));
        Some(ClientMessage::Inputs { seen: snapshot.tick, inputs })
    }
}

fn require(holds: bool, fault: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(fault) }
}
