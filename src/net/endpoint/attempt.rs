//! One outbound connect in progress (chapter 17).
//!
//! Invariant: an attempt ends once. An event and the timeout race to take it out of its mutex.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::on_connect::OnConnect;
use crate::io::{IoContext, Source, Timer, slot_of};
use crate::net::session::{Core, EndpointShared, SessionHandle, SessionShared, stopped};
use crate::sync::{Arc, Mutex};
use crate::sys::{Ready, Stream};

/// What the caller asked for, and the addresses still to try.
pub(super) struct Plan {
    pub endpoint: Arc<EndpointShared>,
    pub addresses: VecDeque<SocketAddr>,
    pub source: Option<IpAddr>,
    pub timeout: Duration,
    pub first_turn: FirstTurn,
    pub on_connect: OnConnect,
}

/// Runs a session's first turn, with the codec and the handler that it has captured.
type FirstTurn = Box<dyn FnOnce(Arc<SessionShared>, Core) + Send>;

impl Plan {
    /// Goes on to the next address, or reports `error` if there is none.
    fn fail(self, error: io::Error) {
        if self.addresses.is_empty() {
            self.on_connect.report(Err(error));
        } else {
            Attempt::begin(self);
        }
    }
}

/// A connect to one address.
pub(super) struct Attempt(Mutex<Option<Pending>>);

struct Pending {
    plan: Plan,
    stream: Stream,
    peer: SocketAddr,
    context: usize,
    token: u64,
    timer: Option<Timer>,
}

impl Attempt {
    pub fn begin(mut plan: Plan) {
        let Some(peer) = plan.addresses.pop_front() else {
            return plan.fail(io::Error::new(ErrorKind::InvalidInput, "the name has no address"));
        };
        let service = plan.endpoint.service.clone();
        let (attempt, index) = (Arc::new(Self(Mutex::new(None))), service.assign_context());
        // Locked first, so that the first event waits for the stream to be in place.
        let mut pending = attempt.0.lock().unwrap();
        let context = &service.contexts[index];
        let token = context.add_source(attempt.clone());
        // Asked after the source is added, so that either this sees the stop or the stop drops it.
        let started = match service.is_stopping() {
            true => Err(stopped()),
            false => Stream::connect(context.poller(), token, peer, plan.source),
        };
        match started {
            Ok(stream) => {
                let timer = attempt.set_timeout(context, plan.timeout);
                *pending = Some(Pending { plan, stream, peer, context: index, token, timer });
            }
            Err(error) => {
                drop(pending);
                context.remove_source(token);
                plan.fail(error);
            }
        }
    }

    fn set_timeout(self: &Arc<Self>, context: &IoContext, timeout: Duration) -> Option<Timer> {
        let attempt = self.clone();
        let expire = move || attempt.finish(|_| Err(ErrorKind::TimedOut.into()));
        (!timeout.is_zero()).then(|| context.post_after(timeout, expire))
    }

    /// Ends the attempt with the outcome that `ask` gives, unless that is `WouldBlock`.
    fn finish(&self, ask: impl FnOnce(&mut Stream) -> io::Result<()>) {
        let mut slot = self.0.lock().unwrap();
        let Some(outcome) = slot.as_mut().map(|pending| ask(&mut pending.stream)) else { return };
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            return;
        }
        let Some(Pending { plan, stream, peer, context, token, timer }) = slot.take() else {
            return;
        };
        drop(slot);
        timer.inspect(|timer| _ = timer.cancel());
        let service = plan.endpoint.service.clone();
        let admitted = outcome.and_then(|()| {
            let shared = service.admit(&plan.endpoint, context);
            // Asked after the session is in the map, so that either this sees the stop or it sees this.
            if service.is_stopping() {
                service.dismiss(&shared);
                return Err(stopped());
            }
            Ok(shared)
        });
        match admitted {
            Ok(shared) => {
                shared.context().replace_source(slot_of(token), shared.clone());
                // Events that were on their way to this attempt are lost, so the session tries all.
                shared.signal(Ready::READABLE | Ready::HANG_UP, false);
                let (mut core, handle) = (shared.adopt((stream, peer), token), shared.clone());
                core.extras().dialled = Some((plan.source, plan.timeout));
                core.extras().on_connect = Some(Box::new(|outcome| {
                    plan.on_connect.report(outcome.map(|()| SessionHandle(handle)));
                }));
                (plan.first_turn)(shared, core);
            }
            Err(error) => {
                service.contexts[context].remove_source(token);
                drop(stream);
                plan.fail(error);
            }
        }
    }
}

impl Source for Attempt {
    fn on_ready(self: Arc<Self>, _: Ready) {
        self.finish(Stream::finish_connect);
    }
}
