//! What happens in a room: one job at a time, on its job queue (chapter 18).
//!
//! Invariant: all members hear the room's lines in one order, and a request sees the members as
//! they are at its own place in that order.

use std::collections::BTreeMap;
use std::sync::Arc;

use strandline::PanicHook;
use strandline::exec::JobQueue;
use strandline::io::IoContext;
use strandline::net::{self, Lines, SessionHandle};

use super::audience::Audience;
use super::player::{Miss, Player};
use super::reply::PendingReply;
use crate::servers::scores::name::Name;

/// After this many jobs a flush moves to the context, so no session and no disk thread is kept.
const FLUSH_BUDGET: usize = 64;

#[derive(Clone)]
pub struct Room(JobQueue<Members>);

struct Members {
    by_name: BTreeMap<Name, Member>,
    sessions: net::Room,
}

#[derive(Clone)]
pub struct Member {
    pub name: Name,
    pub session: SessionHandle,
    pub player: Player,
}

impl Room {
    pub fn new(context: &IoContext, panics: PanicHook) -> Self {
        let context = context.clone();
        let queue = JobQueue::builder().flush_budget(FLUSH_BUDGET, move |rest| context.post(rest));
        let sessions = net::Room::new(Lines::default());
        Self(queue.panic_hook(panics).build(Members { by_name: BTreeMap::new(), sessions }))
    }

    /// Adds `member`, for whom `greeting` is the first line from this room.
    pub fn add_member(&self, member: Member, reply: PendingReply, greeting: String) {
        self.0.push(move |members| {
            // If the session has closed, its removal may have come and gone already.
            if member.session.is_open() {
                members.sessions.join(member.session.clone());
                members.by_name.insert(member.name.clone(), member);
            }
            reply.send(greeting);
        });
    }

    /// Removes `member`, and then calls `done`.
    pub fn remove_member(&self, member: Member, done: impl FnOnce() + Send + 'static) {
        self.0.push(move |members| {
            if members.has(&member.name, &member.session) {
                members.by_name.remove(&member.name);
                members.sessions.leave(&member.session);
            }
            done();
        });
    }

    pub fn say(&self, line: String, reply: PendingReply) {
        self.0.push(move |members| {
            members.sessions.broadcast(line);
            reply.already_sent();
        });
    }

    pub fn who(&self, reply: PendingReply) {
        self.0.push(|members| {
            let names: Vec<_> = members.by_name.keys().map(Name::to_string).collect();
            reply.send(format!("ok who {}", names.join(" ")));
        });
    }

    // ANCHOR: hit
    pub fn hit(&self, attacker: Name, victim: Name, damage: u32, reply: PendingReply) {
        let room = self.clone();
        self.0.push(move |members| {
            let Some(member) = members.by_name.get(&victim) else {
                return reply.send(format!("error {victim} is not in this room"));
            };
            member.player.hit(attacker, damage, move |outcome| {
                // Through the queue again, so that it comes after what the player has announced.
                room.0.push(move |_| match outcome {
                    Ok(()) => reply.already_sent(),
                    Err(Miss::Dead) => reply.send(format!("error {victim} is dead")),
                    Err(Miss::Gone) => reply.send(format!("error {victim} is not in this room")),
                });
            });
        });
    }
    // ANCHOR_END: hit

    /// This room, as the audience of the player who has this name and session.
    pub fn audience_of(&self, name: &Name, session: &SessionHandle) -> Arc<dyn Audience> {
        Arc::new(RoomAudience { room: self.clone(), name: name.clone(), session: session.clone() })
    }
}

impl Members {
    fn has(&self, name: &Name, session: &SessionHandle) -> bool {
        self.by_name.get(name).is_some_and(|member| member.session == *session)
    }
}

struct RoomAudience {
    room: Room,
    name: Name,
    session: SessionHandle,
}

impl Audience for RoomAudience {
    fn announce(&self, line: String) {
        let (name, session) = (self.name.clone(), self.session.clone());
        self.room.0.push(move |members| {
            members.sessions.broadcast(&line);
            // A player who walked out while the hit went to the disk must still learn of it.
            if !members.has(&name, &session) {
                let _ = session.send(line);
            }
        });
    }
}
