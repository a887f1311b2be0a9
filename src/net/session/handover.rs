//! Handing a connection from the session that it began as to the one that it resumes (chapter 22).
//!
//! The socket stays with the poller that it was registered with, since a completion port never gives
//! one up. Its events are forwarded.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;
use std::{io, mem};

use super::core::{Guard, Layer};
use super::handle::SessionHandle;
use super::shared::{
    Command, EndpointShared, Private, Protocol, ServiceShared, Session, SessionShared,
};
use crate::io::{IoContext, Permit, Source};
use crate::net::close_reason::CloseReason;
use crate::net::machine::{Call, Event};
use crate::net::transport::Transport;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::{Arc, Mutex};
use crate::sys::Ready;

/// A connection, with its transports, on its way to another session. Dropping it closes it.
pub(crate) struct Line {
    slot: Slot,
    state: Box<Private<dyn Protocol>>,
}

/// A socket's place among a context's sources.
struct Slot(IoContext, u32);

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.remove_source_at(self.1);
    }
}

struct Forwarder(Arc<SessionShared>);

impl Source for Forwarder {
    fn on_ready(self: Arc<Self>, ready: Ready) {
        self.0.signal(ready, false);
    }
}

/// Keeps a slot spare for a peer that is away, so that a full service can accept its return.
pub(crate) struct Absence(Arc<ServiceShared>);

impl Drop for Absence {
    fn drop(&mut self) {
        self.0.connections.count_away(-1, &self.0.contexts[0]);
    }
}

/// The mutex is there only to make a session `Sync`.
type Heir = Mutex<Box<dyn FnOnce(Line) + Send>>;

impl SessionHandle {
    /// Runs one of the engine's own jobs in the session's turn, also while it opens or closes.
    pub(crate) fn run(&self, job: impl FnOnce(&mut Session) + Send + 'static) {
        self.0.command(Command::Job(Box::new(|_, session| job(session)), Permit::issue_exactly(0)));
    }

    /// Ends this session, which has not opened, and gives `heir` its connection.
    pub(crate) fn hand_over(&self, heir: impl FnOnce(Line) + Send + 'static) {
        self.run(|session| {
            let extras = session.core.extras();
            extras.heir = Some(Box::new(Heir::new(Box::new(heir))));
            extras.close_reason = Some(CloseReason::Resumed);
            // What is read before the end of this turn belongs to the heir.
            extras.is_lingering = true;
            session.report(Event::Abort(CloseReason::Resumed));
        });
    }

    /// `None` for an outbound session, which takes no slot.
    pub(crate) fn expect_return(&self) -> Option<Absence> {
        let EndpointShared { service, is_inbound, .. } = &*self.0.endpoint;
        is_inbound.then(|| {
            service.connections.count_away(1, &service.contexts[0]);
            Absence(service.clone())
        })
    }

    pub(crate) fn tell_presence(&self, is_away: bool) {
        self.0.command(Command::Call(if is_away { Call::Away } else { Call::Back }));
    }

    /// Ends the session, and drops what waits for its peer.
    pub(crate) fn cut_off(&self, reason: CloseReason) {
        self.0.command(Command::Report(Event::Dropped(reason)));
    }
}

impl SessionShared {
    pub(super) fn bequeath(self: &Arc<Self>, mut state: Box<Private<dyn Protocol>>) {
        let mut extras = state.core.extras.take().expect("it has an heir");
        state.core.extras().peer = extras.peer;
        let heir = extras.heir.take().and_then(|heir| heir.downcast::<Heir>().ok());
        let slot = Slot(self.context().clone(), self.slot.load(Relaxed));
        self.service().dismiss(self);
        heir.expect("it has an heir").into_inner().unwrap()(Line { slot, state });
    }
}

impl Line {
    pub(crate) fn transport<T: Transport>(&mut self) -> Option<&mut T> {
        self.state.core.transport.as_mut()?.transport.find_mut()
    }
}

impl Session<'_> {
    /// An outbound session's connector, the address that it reached, and its source and timeout.
    pub(crate) fn how_dialled(
        &mut self,
    ) -> (Arc<EndpointShared>, SocketAddr, (Option<IpAddr>, Duration)) {
        let options = self.core.extras().dialled.unwrap_or_default();
        (self.shared.endpoint.clone(), self.core.socket_peer(), options)
    }

    /// Goes on over `line`, and closes the connection that it had. The bytes that waited for that one
    /// are dropped, so the transport must send them again.
    pub(crate) fn take_line(&mut self, Line { slot, mut state }: Line) {
        let (core, other) = (&mut *self.core, &mut state.core);
        mem::swap(&mut core.socket, &mut other.socket);
        core.extras().peer = other.extras().peer;
        let transport = other.transport.take().expect("a line has one").transport;
        other.transport =
            core.transport.replace(Box::new(Layer { transport, changes_output: true }));
        core.move_seat(&self.shared.endpoint.options);

        let mut unsent = Vec::new();
        let _ = (other.queue().flush(&mut unsent), core.queue().flush(&mut io::sink()));
        core.queue().push(&unsent, 0);
        core.report_queue(&self.endpoint.marks);

        slot.0.replace_source(slot.1, Arc::new(Forwarder(self.shared.clone())));
        let extras = core.extras();
        (extras.forwarding, extras.has_early_input) = (Some(Arc::new(slot) as Guard), true);
        // Events that came on the way are lost, so the session tries all.
        core.socket.ready |= Ready::WRITABLE | Ready::HANG_UP;
        core.machine.handle(Event::Readable);
        core.watch.restart(self.endpoint.service.heartbeat.now());
    }
}
