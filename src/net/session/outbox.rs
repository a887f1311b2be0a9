//! Leaving mail for a session: commands, frames and broadcasts (chapters 15 and 16).
//!
//! Invariant: whoever sends to a session first lets it catch up with its context's broadcasts. So
//! nothing that a broadcast has led to can overtake it.

use std::{mem, ptr};

use super::buffers::with_loan;
use super::mailbox::Contents;
use super::shared::{Command, Private, Protocol, SessionShared};
use crate::io::{Permit, Source};
use crate::net::close_reason::CloseReason;
use crate::net::codec::Encoder;
use crate::net::group::{BroadcastLog, Group, Member, SessionId};
use crate::net::machine::{Access, Event};
use crate::net::outgoing::SharedFrames;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Arc, MutexGuard, Weak};
use crate::sys::Ready;

/// Output leaves at the end of the turn, or as soon as this many bytes have gathered.
pub(super) const WRITE_AT: usize = 512 << 10;

type Mailbox = Contents<Box<Private<dyn Protocol>>, Command>;

impl SessionShared {
    /// Leaves one of the engine's commands, unless the session is over.
    pub fn command(self: &Arc<Self>, command: Command) {
        self.post(command, Access::Sealed);
    }

    /// Leaves `command` unless the mailbox is narrower than `needed`. Returns whether it has.
    pub(super) fn post(self: &Arc<Self>, command: Command, needed: Access) -> bool {
        let mut mailbox = self.mailbox.lock();
        let is_accepted = mailbox.access <= needed;
        if is_accepted {
            mailbox.push_command(command);
            self.wake(mailbox);
        }
        is_accepted
    }

    /// Has the session try its socket for what it may be `ready`, and look at the time if its alarm
    /// has rung.
    pub fn signal(self: &Arc<Self>, ready: Ready, has_rung: bool) {
        let mut mailbox = self.mailbox.lock();
        mailbox.ready |= ready;
        mailbox.is_alarm_due |= has_rung;
        self.wake(mailbox);
    }

    fn wake(self: &Arc<Self>, mut mailbox: MutexGuard<Mailbox>) {
        if mailbox.claim_turn() {
            drop(mailbox);
            self.queue_turn();
        }
    }

    pub(super) fn queue_turn(self: &Arc<Self>) {
        self.context().queue_turns([self.clone() as Arc<dyn Source>]);
    }

    /// Takes the event and the broadcast that are all of the mail.
    #[inline(always)]
    pub(super) fn take_plain_mail(
        &self,
        mailbox: &mut Mailbox,
    ) -> (Ready, Option<Arc<SharedFrames>>) {
        self.has_frames.store(false, Relaxed);
        (mem::take(&mut mailbox.ready), mailbox.news.take())
    }

    /// Whether frames for the session may be waiting in its context's log, or in its mailbox.
    #[inline(always)]
    pub(super) fn is_behind(&self) -> bool {
        self.log().has_entries() || self.has_frames.load(Relaxed)
    }

    /// Sends `frame` from anywhere. Returns `false` if it could never go out.
    #[inline]
    pub(super) fn send(self: &Arc<Self>, frame: &[u8]) -> bool {
        self.gather(frame).is_some() || self.send_to_outbox(frame)
    }

    /// Adds `frame` to the turn's output if this thread has that on loan, and returns its new length.
    #[inline(always)]
    pub(super) fn gather(&self, frame: &[u8]) -> Option<usize> {
        with_loan(self.address(), |output, frames| {
            (!self.is_behind() && output.len() < WRITE_AT).then(|| {
                self.with_encoder(self.codec_number.load(Relaxed), |e| e.put_frame(frame, output));
                *frames += 1;
                output.len()
            })
        })?
    }

    fn send_to_outbox(self: &Arc<Self>, frame: &[u8]) -> bool {
        self.log().catch_up(self);
        // The codec is user code, so it runs outside the lock, and may have been switched meanwhile.
        let (mut mailbox, encoded) = loop {
            let number = self.codec_number.load(Relaxed);
            let encoded = self.with_encoder(number, |encoder| encoder.to_vec(frame));
            let mailbox = self.mailbox.lock();
            if number == self.codec_number.load(Relaxed) {
                break (mailbox, encoded);
            }
        };
        if mailbox.access != Access::Open {
            return false;
        }
        let (service, waiting) = (self.service(), mailbox.frames_len());
        service.budget.add(encoded.len() as i64);
        mailbox.outbox().push(&encoded, 1);
        if Permit::answers_to() == Some(self.address()) {
            mailbox.outbox().replies += encoded.len();
        }
        self.has_frames.store(true, Relaxed);
        self.wake(mailbox);

        // The sender's permit queues behind the turn, so it is refunded when that has run.
        let permit = Permit::issue_exactly(encoded.len());
        if permit.is_charged() {
            self.context().submit(Box::new(move || drop(permit)));
        }
        self.limit_outbox(waiting);
        service.shed();
        true
    }

    #[inline]
    fn with_encoder<R>(&self, codec_number: u8, encode: impl FnOnce(&dyn Encoder) -> R) -> R {
        let switched = (codec_number > 0).then(|| self.service().encoders.find(self.id)).flatten();
        encode(switched.as_ref().map_or(&*self.endpoint.encoder, |encoder| &***encoder))
    }

    /// Cuts off a session that had too many bytes `waiting` in its outbox when more came.
    ///
    /// The marks are applied in the session's turn, so this is for one whose turn does not come. The
    /// limit is far above the watermark, because a late turn is the server's fault, not the peer's.
    #[cold]
    fn limit_outbox(&self, waiting: usize) {
        let marks = &self.endpoint.marks;
        let reason = if waiting > marks.high.saturating_mul(4).max(64 << 20) {
            CloseReason::SlowConsumer
        } else if waiting > marks.pause && self.service().budget.is_far_over() {
            CloseReason::OverBudget
        } else {
            return;
        };
        // It has mail, so a turn is on its way.
        let mut mailbox = self.mailbox.lock();
        if mailbox.access < Access::Closed {
            mailbox.push_command(Command::Report(Event::Dropped(reason)));
        }
        drop(mailbox);
        self.seal(Access::Sealed);
    }

    /// Narrows the mailbox to `access`, which takes no frames, and leaves every group.
    pub(super) fn seal(&self, access: Access) {
        let mut mailbox = self.mailbox.lock();
        mailbox.access = mailbox.access.max(access);
        drop(mailbox);
        self.endpoint.audience.leave(self);
        let rooms =
            self.service().rooms[usize::from(self.context)].lock().unwrap().remove(&self.id);
        for room in rooms.iter().flatten().filter_map(Weak::upgrade) {
            room.leave(self);
        }
    }

    /// Adds the session to `room`, unless it takes no frames. Returns `false` if it was in it.
    pub fn join(self: &Arc<Self>, room: &Arc<Group<Self>>) -> bool {
        // A seal takes this lock afterwards, so it either prevents the join or finds the room.
        let mut all = self.service().rooms[usize::from(self.context)].lock().unwrap();
        if self.mailbox.lock().access != Access::Open {
            return true;
        }
        let is_new = room.join(self);
        if is_new {
            let rooms = all.entry(self.id).or_insert_with(|| Vec::with_capacity(1));
            rooms.retain(|other| other.strong_count() > 0);
            rooms.push(Arc::downgrade(room));
        }
        is_new
    }

    /// Returns `false` if the session was not in `room`.
    pub fn leave(&self, room: &Group<Self>) -> bool {
        let mut all = self.service().rooms[usize::from(self.context)].lock().unwrap();
        if let Some(rooms) = all.get_mut(&self.id) {
            rooms.retain(|other| !ptr::eq(other.as_ptr(), room));
        }
        room.leave(self)
    }
}

impl Member for SessionShared {
    fn id(&self) -> SessionId {
        self.id
    }

    #[inline]
    fn log(&self) -> &Arc<BroadcastLog<Self>> {
        &self.service().logs[usize::from(self.context)]
    }

    /// A seal does not stop this: the broadcast was accepted before the session left its group.
    #[inline]
    fn receive(&self, number: u64, frames: &Arc<SharedFrames>) -> bool {
        let (waiting, needs_turn) = self.mailbox.with(
            #[inline(always)]
            |mailbox| {
                if number <= mailbox.last_broadcast || mailbox.access == Access::Closed {
                    return (0, false);
                }
                let waiting = mailbox.frames_len();
                mailbox.last_broadcast = number;
                mailbox.push_shared(frames.clone(), self.address());
                self.has_frames.store(true, Relaxed);
                (waiting, mailbox.claim_turn())
            },
        );
        if waiting > 0 {
            self.limit_outbox(waiting);
        }
        needs_turn
    }
}
