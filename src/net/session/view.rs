//! A handler's view of its connection, for the length of one turn (chapter 15).
//!
//! Sending is in `send.rs`, deferred replies are in `replies.rs`, and timers are in `timers.rs`.

use std::net::SocketAddr;
use std::time::Duration;
use std::{fmt, io};

use super::handle::{Hold, SessionHandle};
use super::shared::{ALWAYS, Session};
use crate::io::{IoContext, Timer};
use crate::net::close_reason::CloseReason;
use crate::net::codec::{Codec, Decoder, Encoder};
use crate::net::group::{Member, SessionId};
use crate::net::machine::{Event, Load};
use crate::net::transport::Transport;
use crate::observe::Logger;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::Relaxed;

impl Session<'_> {
    /// Closes the session: no more frames come, all that was sent goes out, and then a FIN.
    pub fn close(&mut self) {
        self.close_as(CloseReason::Closed);
    }

    /// Like [`close`](Self::close), with `reason` for `on_close`, the transport and the metrics.
    pub fn close_as(&mut self, reason: CloseReason) {
        self.report(Event::Close(reason));
    }

    /// Takes no more frames, and closes once the session's holds have ended, its deferred replies
    /// are sent, the jobs that it has posted have run, and it awaits no drain.
    pub fn close_when_done(&mut self) {
        self.report(Event::CloseWhenDone);
    }

    /// Ends the output alone: a FIN follows all that was sent, and frames still come. From then on
    /// its handles' sends fail, and it is in no room. The session closes when its input ends too.
    pub fn shutdown_write(&mut self) {
        self.report(Event::ShutdownWrite);
    }

    /// Ends the session with a reset. What the peer has not received is dropped.
    pub fn abort(&mut self) {
        self.report(Event::Abort(CloseReason::Aborted));
    }

    /// Keeps frames from this session until the returned [`Hold`] is dropped.
    pub fn hold(&mut self) -> Hold {
        let extras = self.core.extras();
        extras.holds += 1;
        extras.is_held_for_frame = self.unwritten.is_answering;
        self.report_load();
        Hold(self.handle(), Load::Held)
    }

    /// Like [`hold`](Self::hold), but frames still come.
    pub(crate) fn hold_open(&mut self) -> Hold {
        self.core.extras().works += 1;
        self.report_load();
        Hold(self.handle(), Load::Working)
    }

    /// Holds the session for `duration`: a way to limit a client's rate. A stop ends the hold, since it
    /// has only seconds to answer what has been read.
    pub fn hold_for(&mut self, duration: Duration) {
        if self.core.machine.is_stopping() {
            return;
        }
        let hold = self.hold();
        let timer = self.context().post_after(duration, move || drop(hold));
        let pace = self.keep_timer(timer);
        let paces = &mut self.core.extras().paces;
        paces.retain(Timer::is_live);
        paces.push(pace);
    }

    /// Keeps frames from this session until [`resume_reading`](Self::resume_reading), so that the
    /// kernel's buffers fill and the peer has to wait. The time does not count as silence.
    pub fn pause_reading(&mut self) {
        self.report(Event::PauseReading(true));
    }

    /// Undoes [`pause_reading`](Self::pause_reading), however often that was called.
    pub fn resume_reading(&mut self) {
        self.report(Event::PauseReading(false));
    }

    /// Asks for one call of [`on_drain`](crate::net::Handler::on_drain), as soon as the socket has
    /// taken all that was sent. A long reply is streamed by sending a piece and asking again.
    pub fn request_drain(&mut self) {
        self.report(Event::RequestDrain);
    }

    /// Uses `codec` from the next byte on, in both directions. The transport stays as it is.
    ///
    /// The session no longer gets its listener's broadcasts, which are encoded with the old codec.
    pub fn switch_codec(&mut self, codec: impl Codec) {
        self.switch_to(Box::new(codec.clone()), Arc::new(codec));
    }

    fn switch_to(&mut self, decoder: Box<dyn Decoder>, encoder: Arc<dyn Encoder>) {
        let shared = self.shared;
        self.endpoint.audience.leave(shared);
        shared.log().catch_up(shared);
        // Under the lock, so that all the frames taken here are in the old codec, and no later one is.
        let mut mailbox = shared.mailbox.lock();
        let old = self.endpoint.service.encoders.insert(shared.id, Arc::new(encoder.clone()));
        shared.codec_number.store(shared.codec_number.load(Relaxed) % u8::MAX + 1, Relaxed);
        let frames = mailbox.take_frames();
        drop((mailbox, old));
        self.take_in(frames);
        let extras = self.core.extras();
        (extras.decoder, extras.encoder) = (Some(decoder), Some(encoder));
        self.cautions[0] = &ALWAYS;
        self.report(Event::SwitchCodec);
    }

    /// The session's transport of type `T`, if it has one.
    pub fn transport<T: Transport>(&self) -> Option<&T> {
        self.core.transport.as_ref()?.transport.find()
    }

    /// Like [`transport`](Self::transport), to change it.
    pub fn transport_mut<T: Transport>(&mut self) -> Option<&mut T> {
        self.core.transport.as_mut()?.transport.find_mut()
    }

    /// This session's number.
    pub fn id(&self) -> SessionId {
        self.shared.id
    }

    /// A handle that reaches this session from anywhere.
    pub fn handle(&self) -> SessionHandle {
        SessionHandle(self.shared.clone())
    }

    /// Another open session of the same service.
    pub fn find(&self, id: SessionId) -> Option<SessionHandle> {
        self.shared.service().find(id)
    }

    /// The context that runs this session, for timers and actors.
    pub fn context(&self) -> &IoContext {
        self.shared.context()
    }

    /// The service's logger.
    pub fn logger(&self) -> &Logger {
        &self.endpoint.service.logger
    }

    /// How many bytes wait for the socket to take them, this turn's replies not counted. A handler
    /// can use it to skip updates for a peer that has fallen behind.
    pub fn backlog(&self) -> usize {
        self.core.queue.as_ref().map_or(0, |queue| queue.len())
    }

    /// The other end's address, as the transport or else the socket knows it. It does not fail, even
    /// after a reset.
    pub fn peer_addr(&self) -> io::Result<SocketAddr> {
        Ok(self.core.peer_addr())
    }

    /// This end's address.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.core.socket.stream.local_addr()
    }
}

impl fmt::Debug for Session<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.id()).finish()
    }
}
