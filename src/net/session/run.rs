//! Running a turn: taking the state, the short cut for the common turn, and what follows (chapter 15).
//!
//! Invariant: whoever takes a session's state out of its mailbox either puts it back, or releases the
//! session.

use super::buffers::Buffers;
use super::input::{FRONT, Input};
use super::shared::{Private, Progress, Protocol, Session, SessionShared, Turn};
use crate::io::{Permit, Source};
use crate::net::machine::{Action, Event};
use crate::net::outgoing::SharedFrames;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sys::Ready;

type State = Private<dyn Protocol>;

// ANCHOR: on_ready
impl Source for SessionShared {
    fn on_ready(self: Arc<Self>, ready: Ready) {
        let shared = &*self;
        let taken = self.mailbox.with(
            #[inline(always)]
            move |mailbox| {
                let state = mailbox.take_state(ready)?;
                let is_common = mailbox.has_plain_mail() && shared.is_resting(&state);
                Some((state, is_common.then(|| shared.take_plain_mail(mailbox))))
            },
        );
        let Some((mut state, plain_mail)) = taken else { return };

        Permit::begin_turn(self.clone());
        let mut buffers = Buffers::take();
        let end = match plain_mail {
            Some((ready, news)) => self.common_turn(&mut state, &mut buffers, ready, news),
            None => {
                self.turn(&mut state, &mut buffers, |turn| turn.core.machine.handle(Event::Turn))
            }
        };
        buffers.put_back();
        Permit::end_turn();

        if let Action::Release | Action::Reset = end {
            self.release(state, end == Action::Reset);
        } else if self.mailbox.with(|mailbox| mailbox.put_back(state, end == Action::Yield)) {
            self.queue_turn();
        }
    }
}
// ANCHOR_END: on_ready

impl SessionShared {
    /// Does `first`, and then what the machine says. Returns the turn's last action.
    #[inline(never)]
    fn turn(
        self: &Arc<Self>,
        state: &mut State,
        buffers: &mut Buffers,
        first: impl FnOnce(&mut Turn),
    ) -> Action {
        let (Private { core, leftovers, protocol }, Buffers { input, plain, unwritten }) =
            (state, buffers);
        let (shared, service, input) = (self, self.service(), Input::new(input, leftovers));
        let mut turn =
            Turn { shared, service, core, protocol, is_alarm_due: false, input, plain, unwritten };
        first(&mut turn);
        let end = turn.obey();
        match core.machine.awaited_load() {
            Some(load) if end == Action::Sleep && self.wake_after_jobs(core, load) => Action::Yield,
            _ => end,
        }
    }

    #[inline(always)]
    fn is_resting(&self, state: &State) -> bool {
        let is_throttled = self.service().budget.has_too_many_jobs();
        state.core.machine.is_resting() && state.leftovers.is_none() && !is_throttled
    }

    // ANCHOR: common
    /// Most turns are alike: a resting session reads some whole frames, or has `news`, and writes. Such
    /// a turn asks the machine only at its start and its end. If it turns out otherwise, it goes on
    /// like any other from where it has got to.
    #[inline(always)]
    fn common_turn(
        self: &Arc<Self>,
        state: &mut State,
        buffers: &mut Buffers,
        ready: Ready,
        news: Option<Arc<SharedFrames>>,
    ) -> Action {
        let (core, service) = (&mut state.core, self.service());
        let (mut read, mut len, mut progress) = (0, 0, Progress::default());
        core.socket.ready |= ready;
        if ready.contains(Ready::READABLE) {
            let room = &mut buffers.input[FRONT..];
            match core.socket.read(room) {
                Ok(bytes @ 1..) if core.socket.has_emptied(bytes, room) => {
                    (read, len) = (bytes, bytes)
                }
                result => {
                    return self.turn(state, buffers, |turn| {
                        turn.leave_common_turn(news);
                        turn.core.machine.handle(Event::Readable);
                        turn.finish_read(result, true);
                    });
                }
            }
            core.machine.begin_common_delivery();
            if core.transport.is_some() {
                let Buffers { input, plain, unwritten, .. } = &mut *buffers;
                len = core.receive(
                    &self.endpoint,
                    &mut input[FRONT..][..read],
                    plain,
                    &mut unwritten.wire,
                );
                if !buffers.plain.is_empty() {
                    return self.turn(state, buffers, move |turn| {
                        turn.leave_common_turn(news);
                        turn.core.watch.received(read, service.heartbeat.now());
                        turn.input.add(len, turn.plain);
                    });
                }
            }
        }

        let input = &buffers.input[FRONT..][..len];
        let mut session = Session::new(self, core, &mut buffers.unwritten, input);
        if let Some(news) = news {
            session.take_news(news);
        }
        if read > 0 {
            session.unwritten.begin_answer();
            progress = session.deliver(&mut state.protocol, 0);
        }
        session.write();
        buffers.unwritten.is_answering = false;

        // A `Check` would change nothing if the session has had a sign of life from what it has read,
        // holds no memory, and has an alarm that is early enough.
        let is_settled = read == 0
            || progress.frames > 0
                && progress.consumed == len
                && !progress.is_holding
                && core.held_by_transport(&service.panics) == 0
                && self.charge.load(Relaxed) == 0;
        if is_settled && !core.watch.needs_look_planned() && core.machine.end_common_turn() {
            return Action::Sleep;
        }
        let consumed = progress.consumed;
        self.turn(state, buffers, move |turn| {
            turn.core.machine.leave_common_turn(true);
            turn.core.watch.received(read, service.heartbeat.now());
            turn.input.add(len, &[]);
            turn.input.consume(consumed);
        })
    }
    // ANCHOR_END: common

    // ANCHOR: release
    /// Closes the socket, with a reset if asked to, and forgets the session.
    #[cold]
    fn release(self: &Arc<Self>, mut private: Box<Private<dyn Protocol>>, with_reset: bool) {
        let (core, service) = (&mut private.core, self.service());
        if core.extras.as_ref().is_some_and(|extras| extras.heir.is_some()) {
            return self.bequeath(private);
        }
        if with_reset {
            core.socket.stream.reset();
        } else if core.machine.has_closed_cleanly() {
            service.stats.clean_closes.increment();
        }
        // A stop's guard says that the session is gone, so it goes last.
        let _guard = core.extras.as_mut().and_then(|extras| extras.stop_guard.take());
        self.context().remove_source_at(self.slot.load(Relaxed));
        service.panics.catch(|| drop(private));
        service.dismiss(self);
    }
    // ANCHOR_END: release
}

impl Turn<'_> {
    fn leave_common_turn(&mut self, news: Option<Arc<SharedFrames>>) {
        self.core.machine.leave_common_turn(false);
        self.session().take_in((news, None));
    }
}
