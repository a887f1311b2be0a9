//! Taking in a session's mail, and calling its handler (chapter 15).
//!
//! Invariant: a panic in the handler closes its session in order, and costs nothing else.

use std::io::{self, ErrorKind};
use std::mem;

use super::service::stopped;
use super::shared::{Command, Progress, Protocol, Session, Turn};
use crate::io::Permit;
use crate::net::close_reason::CloseReason;
use crate::net::group::Member;
use crate::net::machine::{Access, Call, Event, Load};
use crate::net::transport::Moment;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sys::Ready;

impl Turn<'_> {
    /// Passes on the socket's readiness, queues the frames, and then obeys the commands.
    pub fn take_mail(&mut self) {
        let mut mailbox = self.shared.mailbox.lock();
        self.shared.has_frames.store(false, Relaxed);
        self.is_alarm_due |= mem::take(&mut mailbox.is_alarm_due);
        let (ready, news) = (mem::take(&mut mailbox.ready), mailbox.news.take());
        let parcel = mailbox.parcel.take();
        drop(mailbox);

        let (mut session, protocol) = self.split();
        session.core.socket.ready |= ready;
        if ready.contains(Ready::READABLE) {
            session.report(Event::Readable);
        }
        let (outbox, commands) =
            parcel.map(|parcel| (parcel.outbox, parcel.commands)).unwrap_or_default();
        session.take_in((news, outbox));
        commands.into_iter().for_each(|command| session.obey(protocol, command));
        session.report_load();
    }

    /// Narrows the mailbox to `access`, and takes in all that it had accepted.
    #[cold]
    pub fn seal(&mut self, access: Access) {
        self.shared.seal(access);
        if self.core.machine.has_opened() && self.core.outlives(Moment::Close) {
            self.core.extras().is_lingering = true;
        }
        self.shared.log().catch_up(self.shared);
        self.take_mail();
    }

    /// Gives the handler the frames that have been read.
    pub fn deliver(&mut self) {
        if self.core.machine.is_shaking_hands() {
            return self.proceed_in_handshake();
        }
        let start = self.input.bytes().1;
        let (mut session, protocol) = self.split();
        let progress = session.answering(|session| session.deliver(protocol, start));
        self.input.consume(progress.consumed);
    }

    /// Calls the handler, and does what goes with its first call and its last.
    #[cold]
    pub fn call(&mut self, call: Call) {
        let (mut session, protocol) = self.split();
        let (shared, service) = (session.shared, &*session.endpoint.service);
        match call {
            Call::Open => {
                if session.endpoint.has_transport {
                    shared.unseal();
                }
                let on_connect = session.core.extras.as_mut().and_then(|e| e.on_connect.take());
                on_connect.into_iter().for_each(|on_connect| on_connect(Ok(())));
            }
            Call::Close(reason) => service.record_close(shared.id, reason),
            _ => {}
        }
        session.unwritten.is_greeting = call == Call::Open;
        session.call_user(|session| protocol.call(session, call));
        session.unwritten.is_greeting = false;
        match call {
            Call::Open => _ = session.core.call_transport(&service.panics, |t| t.opened()),
            Call::Close(_) => session.drop_handler(protocol),
            _ => {}
        }
    }

    /// Tells the caller of a connect, or else the log, why the session has never opened.
    #[cold]
    pub fn give_up(&mut self, reason: CloseReason) {
        let (mut session, protocol) = self.split();
        let (service, id) = (&*session.endpoint.service, session.shared.id);
        service.record_close(id, session.core.extras().close_reason.unwrap_or(reason));
        session.drop_handler(protocol);
        let extras = session.core.extras();
        match (extras.on_connect.take(), extras.error.take()) {
            (Some(on_connect), _) if extras.heir.is_some() => on_connect(Ok(())),
            (Some(on_connect), Some(error)) => on_connect(Err(error)),
            (Some(on_connect), None) if service.is_stopping() => on_connect(Err(stopped())),
            (Some(on_connect), None) => {
                on_connect(Err(io::Error::new(
                    ErrorKind::TimedOut,
                    "the handshake did not finish",
                )));
            }
            (None, Some(why)) => {
                service.logger.warn(format_args!("session {id} closed: no_handshake: {why}"));
            }
            (None, None) => {}
        }
    }
}

impl Session<'_> {
    /// Hands out the frames in the input from `start` on, and counts them.
    #[inline(always)]
    pub(super) fn deliver(&mut self, protocol: &mut dyn Protocol, start: usize) -> Progress {
        let (input, service) = (&self.input[start..], &*self.endpoint.service);
        let progress = self.call_user(|session| protocol.deliver(session, input));
        match &self.unwritten.tally {
            Some(tally) => tally.received.add(progress.frames.into()),
            None => service.stats.frames_received.add(progress.frames.into()),
        }
        if progress.frames > 0 {
            self.core.watch.heard(service.heartbeat.now());
        }
        progress
    }

    fn obey(&mut self, protocol: &mut dyn Protocol, command: Command) {
        match command {
            Command::Report(event) => self.report(event),
            Command::Job(job, permit) => {
                // What the job sends is a reply if this session's own input has led to it.
                let is_reply = permit.is_answer_to(self.shared.address());
                let run = |session: &mut Self| {
                    session.call_user(|session| permit.run(|| protocol.run_job(session, job)));
                };
                if is_reply { self.answering(run) } else { run(self) }
            }
            Command::Reply(number, encoded) => self.finish_reply(number, encoded),
            Command::Release(Load::Held) => self.core.extras().holds -= 1,
            Command::Release(_) => self.core.extras().works -= 1,
            Command::Call(call) => self.call_user(|session| protocol.call(session, call)),
            Command::Drain(promise) => self.core.queue().drains.push(promise),
            Command::Shed(_) => self.report(Event::Dropped(CloseReason::OverBudget)),
            Command::Stop(stage, guard) => {
                self.core.extras().stop_guard = Some(guard);
                for pace in self.core.extras().paces.drain(..) {
                    pace.cancel();
                }
                self.core.outlives(Moment::Stop);
                self.report(Event::Stop(stage));
            }
        }
    }

    /// Runs a user's `code`, and tells the machine of its panic and of the work that it has started.
    #[inline(always)]
    fn call_user<R: Default>(&mut self, code: impl FnOnce(&mut Self) -> R) -> R {
        let result = self.endpoint.service.panics.catch(|| code(self));
        if result.is_none() {
            self.close_as(CloseReason::Panicked);
        }
        if Permit::has_charged() {
            self.report_load();
        }
        result.unwrap_or_default()
    }

    fn drop_handler(&mut self, protocol: &mut dyn Protocol) {
        let panics = &self.endpoint.service.panics;
        panics.catch(|| protocol.drop_handler());
        for timer in self.core.extras.iter_mut().flat_map(|extras| extras.timers.drain(..)) {
            panics.catch(|| timer.cancel());
        }
    }
}
