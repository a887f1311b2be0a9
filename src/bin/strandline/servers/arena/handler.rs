//! One connection to the arena: it turns lines into work for rooms and players (chapter 18).
//!
//! Invariant: a client's name is free again before the client sees `bye` or the FIN.

use std::sync::Arc;

use strandline::net::{CloseReason, Handler, Session};
use strandline::sync::Instant;

use super::Arena;
use super::player::Player;
use super::reply::PendingReply;
use super::request::{COMMANDS, Request};
use super::room::{Member, Room};
use super::roster::NameClaim;
use crate::servers::rate_limit::RateLimiter;
use crate::servers::rooms::RoomGuard;
use crate::servers::scores::event::Event;
use crate::servers::scores::journal::Journal;
use crate::servers::scores::name::Name;
use crate::servers::scores::table::Score;

struct ArenaHandler {
    arena: Arc<Arena>,
    rate_limit: RateLimiter,
    /// From `ok name` until the client leaves.
    login: Option<Login>,
}

struct Login {
    member: Member,
    room: RoomGuard<Room>,
    claim: NameClaim,
}

impl Handler for ArenaHandler {
    fn on_open(&mut self, session: &mut Session) {
        session.send("welcome to the arena: start with `name NAME`, or ask for `help`");
    }

    fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
        if self.arena.has_failed() {
            return session.close();
        }
        self.limit_rate(session);
        let outcome = Request::parse(line)
            .and_then(|request| request.map_or(Ok(()), |request| self.execute(session, request)));
        if let Err(reason) = outcome {
            session.send(format!("error {reason}"));
        }
    }

    fn on_oversize(&mut self, session: &mut Session) {
        self.limit_rate(session);
        session.send(format!("error a line may have at most {} bytes", self.arena.max_line));
    }

    /// `bye` is said here, because nothing that others send can come after it.
    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        if let Some(Login { member, room, claim }) = self.login.take() {
            room.remove_member(member.clone(), || ());
            claim.release(&member.player);
        }
        match reason {
            _ if self.arena.has_failed() => session.send("bye the arena cannot write to its disk"),
            CloseReason::Closed => session.send("bye"),
            CloseReason::Stopped => session.send("bye the arena is closing"),
            CloseReason::IdleTimeout => session.send("bye you were silent for too long"),
            _ => {}
        }
    }
}

impl ArenaHandler {
    fn limit_rate(&mut self, session: &mut Session) {
        if let Some(wait) = self.rate_limit.after_line(Instant::now()) {
            session.hold_for(wait);
        }
    }

    fn execute(&mut self, session: &mut Session, request: Request) -> Result<(), String> {
        match (request, &mut self.login) {
            (Request::Ping, _) => session.send("pong"),
            (Request::Quit, _) => session.close(),
            (Request::Help, _) => {
                for (form, effect) in COMMANDS {
                    session.send(format!("help {form:<16} {effect}"));
                }
            }
            (Request::Name(name), None) => self.log_in(session, name)?,
            (_, None) => return Err("choose a name first: name NAME".into()),
            (Request::Name(_), Some(login)) => {
                return Err(format!("you are {} already", login.member.name));
            }
            (Request::Join(room), Some(login)) => login.join(&self.arena, session, &room),
            (Request::Who, Some(login)) => login.room.who(PendingReply::new(session)),
            (Request::Say(text), Some(Login { member, room, .. })) => {
                room.say(format!("say {} {text}", member.name), PendingReply::new(session));
            }
            (Request::Tell(name, text), Some(Login { member, .. })) => {
                let line = format!("tell {} {text}", member.name);
                let sent = self.arena.roster.find(&name).and_then(|other| other.send(line).ok());
                sent.ok_or_else(|| format!("{name} is not online"))?;
                session.send("ok tell");
            }
            (Request::Hit(victim, _), Some(login)) if victim == login.member.name => {
                return Err("you cannot hit yourself".into());
            }
            (Request::Hit(victim, damage), Some(Login { member, room, .. })) => {
                room.hit(member.name.clone(), victim, damage, PendingReply::new(session));
            }
        }
        Ok(())
    }

    /// Records the connect. When that is durable so is every earlier hit, and the score can be
    /// told.
    fn log_in(&self, session: &mut Session, name: Name) -> Result<(), String> {
        self.arena.store.check_name(&name)?;
        let claimed = self.arena.roster.claim(&name, session.handle());
        let (claim, last_player) = claimed.ok_or_else(|| format!("{name} is online already"))?;
        let (store, reply) = (Arc::clone(&self.arena.store), PendingReply::new(session));
        let (handle, scores) = (session.handle(), Arc::clone(&store));
        let on_durable = move || {
            let score = scores.score(claim.name());
            let _ = handle.post_to_handler(move |handler: &mut Self, session| {
                handler.finish_login(session, claim, score, reply);
            });
        };
        // Refused, it drops the claim and the reply, which frees the name and says so.
        let connect = move || _ = store.record(Event::Connect(name), Box::new(on_durable));
        match last_player {
            Some(player) => player.leave(connect),
            None => connect(),
        }
        Ok(())
    }

    fn finish_login(
        &mut self,
        session: &mut Session,
        claim: NameClaim,
        score: Score,
        reply: PendingReply,
    ) {
        let (name, handle, context) = (claim.name().clone(), session.handle(), session.context());
        let Score { hp, kills, deaths } = score;
        let greeting = format!("ok name {name} hp={hp} kills={kills} deaths={deaths}");
        let room = self.arena.room(&self.arena.lobby, context);
        let audience = room.audience_of(&name, &handle);
        let player = Player::new(context, name.clone(), hp, audience, self.arena.store.clone());
        let member = Member { name, session: handle, player };
        room.add_member(member.clone(), reply, greeting);
        self.login = Some(Login { member, room, claim });
    }
}

impl Login {
    fn join(&mut self, arena: &Arena, session: &mut Session, name: &Name) {
        let new_room = arena.room(name, session.context());
        let (room, member) = (Room::clone(&new_room), self.member.clone());
        let (reply, greeting) = (PendingReply::new(session), format!("ok join {name}"));
        let old_room = std::mem::replace(&mut self.room, new_room);
        // Between the two rooms: after the last hit that the old one let through, and before the
        // first from the new. So each hit is announced where its attacker is.
        old_room.remove_member(member.clone(), move || {
            member.player.enter(room.audience_of(&member.name, &member.session));
            room.add_member(member, reply, greeting);
        });
    }
}

impl Arena {
    /// The handler for one connection.
    pub fn handler(self: &Arc<Self>) -> impl Handler + use<> {
        let rate_limit = RateLimiter::new(Instant::now());
        ArenaHandler { arena: Arc::clone(self), rate_limit, login: None }
    }
}
