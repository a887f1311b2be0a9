//! Gathering a turn's output, and writing it (chapters 14 and 15).
//!
//! Invariant: a session's own sends never overtake what was broadcast, or sent to it, before them,
//! and nothing is written past the queue.

use std::mem;

use super::outbox::WRITE_AT;
use super::shared::Session;
use crate::net::close_reason::CloseReason;
use crate::net::codec::Encoder;
use crate::net::group::Member;
use crate::net::machine::Event;
use crate::net::outgoing::{Outgoing, SharedFrames};
use crate::net::transport::TransportIo;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::{Acquire, Relaxed};

/// Up to this size, copying a broadcast for a socket that is keeping up costs less than queueing it.
const MOST_COPIED: usize = 4 << 10;

impl Session<'_> {
    // ANCHOR: send
    /// Sends `frame` to the peer. The frames of one turn leave together, in one write.
    ///
    /// Once the FIN has gone or the socket has failed, it is dropped. A
    /// [handle's `send`](crate::net::SessionHandle::send) says when that is so.
    #[inline]
    pub fn send(&mut self, frame: impl AsRef<[u8]>) {
        let (encoder, [has_broadcasts, has_frames]) = (self.encoder, self.cautions);
        if has_broadcasts.load(Acquire) | has_frames.load(Relaxed) {
            return self.aside().send_with_care(frame.as_ref());
        }
        encoder.put_frame(frame.as_ref(), &mut self.unwritten.output);
        self.count_frames(1);
    }
    // ANCHOR_END: send

    /// A second view of the session. If only such copies go to functions that are not inlined, the
    /// compiler can keep this one in registers. A change to a copy's `cautions` is not passed back.
    #[inline(always)]
    pub(super) fn aside(&mut self) -> Session<'_> {
        Session { core: self.core, unwritten: self.unwritten, ..*self }
    }

    #[cold]
    fn send_with_care(&mut self, frame: &[u8]) {
        if !self.core.machine.is_reserved() {
            self.catch_up();
            let switched = self.core.extras.as_ref().and_then(|extras| extras.encoder.as_deref());
            switched
                .unwrap_or(&*self.endpoint.encoder)
                .put_frame(frame, &mut self.unwritten.output);
            return self.count_frames(1);
        }
        let encoded = self.encoder().to_vec(frame);
        self.core.queue().push_behind(&encoded);
        self.limit_places();
    }

    /// Holds the replies that are deferred, and what waits behind them, to the marks.
    pub(super) fn limit_places(&mut self) {
        self.core.report_queue(&self.endpoint.marks);
        self.report_load();
        if self.core.queue().is_over_watermark(&self.endpoint.marks) {
            self.write_unwritten();
        }
    }

    /// Sends `frame` to every session of this one's listener or connector, this one included. All of
    /// them get broadcasts in the same order, out of one shared buffer.
    ///
    /// A slow receiver never slows the sender. It is cut off at its high watermark instead, and a
    /// flood can do that to a reader that is healthy but slower than the flood.
    pub fn broadcast(&mut self, frame: impl AsRef<[u8]>) {
        self.endpoint.audience.broadcast(self.endpoint.encoder.to_vec(frame.as_ref()));
    }

    /// Runs `code`, and gathers what it sends through this session's handles, on this thread, into the
    /// turn's one write. It is for code that cannot be given the session, such as a future.
    ///
    /// ```
    /// use strandline::net::{Session, SessionGone};
    ///
    /// fn greet(session: &mut Session) -> Result<(), SessionGone> {
    ///     let handle = session.handle();
    ///     session.gather(|| handle.send("hello"))
    /// }
    /// ```
    pub fn gather<R>(&mut self, code: impl FnOnce() -> R) -> R {
        self.catch_up();
        if !self.core.machine.accepts_output() {
            return code();
        }
        self.unwritten.lend(self.shared.address(), code)
    }

    fn encoder(&self) -> &dyn Encoder {
        let switched = self.core.extras.as_ref().and_then(|extras| extras.encoder.as_deref());
        switched.unwrap_or(&*self.endpoint.encoder)
    }

    #[inline]
    pub(super) fn count_frames(&mut self, frames: usize) {
        self.unwritten.frames += frames;
        if self.unwritten.output.len() >= WRITE_AT {
            self.aside().write_early();
        }
    }

    #[cold]
    fn write_early(&mut self) {
        self.write_unwritten();
    }

    /// Sends the codec's ping, which the metrics do not count.
    #[cold]
    pub(crate) fn ping(&mut self) {
        match self.endpoint.service.panics.catch(|| self.encoder().ping_to_vec()) {
            Some(ping) => self.unwritten.output.put(&ping),
            None => self.report(Event::Close(CloseReason::Panicked)),
        }
        self.write_unwritten();
    }

    /// Runs `answer`, and counts what it sends as replies to the session's own input.
    pub(super) fn answering<R>(&mut self, answer: impl FnOnce(&mut Self) -> R) -> R {
        self.unwritten.begin_answer();
        let result = answer(self);
        self.unwritten.end_answer();
        result
    }

    /// Takes in what has been broadcast or sent from elsewhere, so that the next frame follows it.
    #[inline]
    pub(super) fn catch_up(&mut self) {
        if self.shared.is_behind() && !self.unwritten.is_greeting {
            self.shared.log().catch_up(self.shared);
            self.take_frames();
        }
    }

    fn take_frames(&mut self) {
        let mut mailbox = self.shared.mailbox.lock();
        self.shared.has_frames.store(false, Relaxed);
        let frames = mailbox.take_frames();
        drop(mailbox);
        self.take_in(frames);
    }

    /// Puts frames from the mailbox behind what the turn has sent so far.
    pub(super) fn take_in(&mut self, frames: (Option<Arc<SharedFrames>>, Option<Box<Outgoing>>)) {
        if let Some(news) = frames.0 {
            self.take_news(news);
        }
        if let Some(outbox) = frames.1 {
            self.endpoint.service.budget.add(-(outbox.own_len() as i64));
            self.take_outbox(outbox);
        }
    }

    #[inline(always)]
    pub(super) fn take_news(&mut self, news: Arc<SharedFrames>) {
        if news.bytes.len() <= MOST_COPIED && !self.core.machine.has_backlog() {
            self.unwritten.add_unasked(news.frames, |bytes| bytes.extend_from_slice(&news.bytes));
        } else {
            self.queue_news(news);
        }
    }

    fn queue_news(&mut self, news: Arc<SharedFrames>) {
        let mut outbox = Box::<Outgoing>::default();
        outbox.push_shared(news, self.shared.address());
        self.take_outbox(outbox);
    }

    fn take_outbox(&mut self, mut outbox: Box<Outgoing>) {
        if self.core.extras.as_ref().is_some_and(|e| e.holds > 0 && e.is_held_for_frame) {
            outbox.replies = outbox.len();
        }
        if self.core.changes_output() {
            self.unwritten.replies += outbox.replies;
            self.unwritten.add_unasked(outbox.frames(), |bytes| _ = outbox.flush(bytes));
        } else if self.core.machine.accepts_output() {
            let frames = self.finish_output();
            self.keep(frames, 0);
            self.count_sent(outbox.frames());
            match &mut self.core.queue {
                Some(queue) => queue.append(*outbox),
                None => self.core.queue = Some(outbox),
            }
            self.shared.note_backlog(self.core.queue().len());
        }
    }

    // ANCHOR: write
    /// Writes all that is owed, as far as the socket takes it.
    #[inline(always)]
    pub(super) fn write(&mut self) {
        if self.shared.has_frames.load(Relaxed) {
            self.take_frames();
        }
        self.write_unwritten();
    }

    #[inline(always)]
    fn write_unwritten(&mut self) {
        let frames = self.finish_output();
        let (output, mut taken) = (&mut self.unwritten.output, 0);
        // While nothing waits, the output is written from where it lies, and needs no queue.
        if self.core.queue.is_none() {
            if output.len() == 0 {
                return self.unwritten.clear();
            }
            let written = self.core.socket.write(output, self.input);
            taken = written.map_err(|error| self.core.fail(error)).unwrap_or(0);
            if taken == output.len() {
                self.unwritten.clear();
                let now = self.endpoint.service.heartbeat.now();
                return self.core.watch.wrote(taken, false, true, now);
            }
        }
        self.keep(frames, taken);
        self.flush(taken);
    }
    // ANCHOR_END: write

    /// Turns the output into what goes on the wire, and returns how many frames that is.
    #[inline(always)]
    fn finish_output(&mut self) -> usize {
        if self.core.changes_output() || !self.core.machine.accepts_output() {
            self.transform_output();
        }
        let frames = mem::take(&mut self.unwritten.frames);
        self.count_sent(frames);
        frames
    }

    #[inline(always)]
    fn count_sent(&self, frames: usize) {
        match &self.unwritten.tally {
            Some(tally) => tally.sent.add(frames as u64),
            None => self.endpoint.service.stats.frames_sent.add(frames as u64),
        }
    }

    /// Passes the output through the transport, or drops it if it can never go out.
    fn transform_output(&mut self) {
        self.unwritten.count_answer();
        let (output, wire) = (&mut self.unwritten.output, &mut self.unwritten.wire);
        if self.core.machine.accepts_output() {
            self.core.call_transport(&self.endpoint.service.panics, |transport| {
                for bytes in output.pieces(self.input) {
                    transport.send(bytes, &mut TransportIo::new(&mut Vec::new(), wire));
                }
            });
        }
        output.clear();
        if self.core.machine.accepts_output() {
            self.unwritten.take_wire();
            // Any event makes the turn end with a check, which charges for what the transport keeps.
            let held = self.core.held_by_transport(&self.endpoint.service.panics);
            if held > self.shared.charge.load(Relaxed) as usize {
                self.report_load();
            }
        } else {
            wire.clear();
            (self.unwritten.frames, self.unwritten.replies) = (0, 0);
        }
    }

    /// Moves the output, which is `frames` frames, to the queue, less the bytes that were `taken`.
    fn keep(&mut self, frames: usize, taken: usize) {
        self.unwritten.count_answer();
        let output = &mut self.unwritten.output;
        if output.len() > taken {
            self.core.queue().push_output(output, self.input, frames, taken);
        }
        output.clear();
    }

    /// Writes the queue, and holds what the socket refuses against the peer. It has `taken` some
    /// bytes already.
    fn flush(&mut self, mut taken: usize) {
        let (service, marks) = (&self.endpoint.service, &self.endpoint.marks);
        let (core, replies) = (&mut *self.core, mem::take(&mut self.unwritten.replies));
        let Some(mut queue) = core.queue.take() else { return };
        queue.replies = (queue.replies + replies.saturating_sub(taken)).min(queue.ready_len());
        if !core.machine.has_failed() {
            taken += core.socket.flush(&mut queue).map_err(|error| core.fail(error)).unwrap_or(0);
        }
        let has_all = queue.ready_len() == 0;
        if taken > 0 {
            core.watch.wrote(taken, core.machine.has_backlog(), has_all, service.heartbeat.now());
        }
        core.machine.handle(Event::Queue(queue.backlog(marks), queue.is_reserved()));
        if queue.is_over_watermark(marks) && !core.machine.has_failed() {
            core.machine.handle(Event::Dropped(CloseReason::SlowConsumer));
        }
        let is_lost = core.machine.has_failed();
        self.shared.note_backlog(if is_lost { 0 } else { queue.len() });
        for drain in queue.drains.extract_if(.., |_| has_all || is_lost) {
            service.panics.catch(|| if is_lost { drop(drain) } else { drain.keep(()) });
        }
        if !is_lost && (!has_all || queue.is_reserved()) {
            core.queue = Some(queue);
        }
    }

    #[inline]
    pub(super) fn report(&mut self, event: Event) {
        self.core.machine.handle(event);
    }

    #[inline(never)]
    pub(super) fn report_load(&mut self) {
        self.report(Event::Load(self.shared.load(self.core)));
    }
}
