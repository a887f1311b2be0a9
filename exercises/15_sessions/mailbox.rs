// Exercise 15: Sessions and frames (book/src/ch15_sessions.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Length-prefixed frames
//   2. Lines
//   3. Take the state and put it back
//   4. The turn
//
// Grade it:  cargo run -- check 15   (or `watch 15`)
// Stuck?     cargo run -- hint 15
//
// Revision: 3
// As handed out: 2032d1a05aacd720

//! Take the state and put it back: the flushing queue's rule, for a session (chapter 15).
//!
//! Whoever takes the state out runs a turn. Whoever brings mail to an idle session queues a turn,
//! unless one is queued. Whoever brings mail to a busy one only leaves it here.
//!
//! Invariant: if there is mail, a turn is queued, or the state is out and its holder will look again.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::mem;

use crate::net::machine::Access;
use crate::net::outgoing::{Outgoing, SharedFrames};
use crate::sync::{Arc, Mutex, MutexGuard};
use crate::sys::Ready;

/// Where other threads leave things for a session. `S` is its state, and `C` a command.
pub(crate) struct Mailbox<S, C>(Mutex<Contents<S, C>>);

pub(crate) struct Contents<S, C> {
    /// Here between turns; out while one is running.
    state: Option<S>,
    /// A turn is in the run queue.
    is_queued: bool,
    pub access: Access,
    /// The number of the latest broadcast that has been delivered.
    pub last_broadcast: u64,

    // The mail. An idle session pays for two bytes and two null pointers.
    pub ready: Ready,
    pub is_alarm_due: bool,
    /// A broadcast that came ahead of all other frames. It is often the only mail, and here it takes
    /// no allocation.
    pub news: Option<Arc<SharedFrames>>,
    pub parcel: Option<Box<Parcel<C>>>,
}

pub(crate) struct Parcel<C> {
    pub outbox: Option<Box<Outgoing>>,
    pub commands: Vec<C>,
}

impl<S, C> Mailbox<S, C> {
    /// A mailbox whose state is out: its maker runs the first turn.
    pub fn new(access: Access) -> Self {
        let (is_queued, last_broadcast, ready, is_alarm_due) = Default::default();
        let (state, news, parcel) = (None, None, None);
        let contents = Contents {
            state,
            is_queued,
            access,
            last_broadcast,
            ready,
            is_alarm_due,
            news,
            parcel,
        };
        Self(Mutex::new(contents))
    }

    /// Like [`lock`](Self::lock), for the paths that every frame takes.
    #[inline(always)]
    #[track_caller]
    pub fn with<R>(&self, code: impl FnOnce(&mut Contents<S, C>) -> R) -> R {
        self.0.with(code)
    }

    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, Contents<S, C>> {
        self.0.lock().unwrap()
    }
}

impl<S, C> Contents<S, C> {
    /// Begins a turn, for an event that says what the socket is `ready` for, or with `Ready::NONE` for
    /// the turn that was queued. Returns the state, unless a turn is running. Either way `ready` is
    /// added to the mail.
    #[inline]
    pub fn take_state(&mut self, ready: Ready) -> Option<S> {
        todo!("step 3: take_state")
    }

    /// Ends a turn. Returns whether the caller must queue another: if there is mail or the session
    /// `has_work`, and no turn is queued.
    #[inline]
    pub fn put_back(&mut self, state: S, has_work: bool) -> bool {
        todo!("step 3: put_back")
    }

    /// Whether the caller, who has left mail, must queue a turn: if the session is idle, and no turn
    /// is queued.
    #[inline]
    pub fn claim_turn(&mut self) -> bool {
        todo!("step 3: claim_turn")
    }

    #[inline]
    fn has_mail(&self) -> bool {
        self.ready != Ready::NONE || self.news.is_some() || self.parcel.is_some()
    }

    /// Whether the mail is no more than an event and one broadcast.
    #[inline]
    pub fn has_plain_mail(&self) -> bool {
        self.parcel.is_none() && !self.is_alarm_due
    }

    /// Takes the frames alone.
    pub fn take_frames(&mut self) -> (Option<Arc<SharedFrames>>, Option<Box<Outgoing>>) {
        let outbox = self.parcel.as_mut().and_then(|parcel| parcel.outbox.take());
        self.parcel.take_if(|parcel| parcel.commands.is_empty());
        (self.news.take(), outbox)
    }

    pub fn push_command(&mut self, command: C) {
        self.parcel().commands.push(command);
    }

    /// Adds a broadcast's `frames`, for the session at `address`.
    #[inline]
    pub fn push_shared(&mut self, frames: Arc<SharedFrames>, address: usize) {
        if self.news.is_none() && self.parcel.is_none() {
            self.news = Some(frames);
        } else {
            self.outbox().push_shared(frames, address);
        }
    }

    pub fn outbox(&mut self) -> &mut Outgoing {
        self.parcel().outbox.get_or_insert_default()
    }

    /// How many bytes of frames wait here.
    #[inline]
    pub fn frames_len(&self) -> usize {
        let outbox = self.parcel.as_ref().and_then(|parcel| parcel.outbox.as_ref());
        self.news.as_ref().map_or(0, |news| news.bytes.len()) + outbox.map_or(0, |o| o.len())
    }

    fn parcel(&mut self) -> &mut Parcel<C> {
        self.parcel.get_or_insert_with(|| Box::new(Parcel { outbox: None, commands: Vec::new() }))
    }
}
