//! Making a service's and an endpoint's shared parts, and how sessions come and go (chapter 17).

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::Duration;
use std::{io, ptr};

use super::connection_limit::ConnectionLimit;
use super::core::Core;
use super::mailbox::Mailbox;
use super::options::{Limits, SessionOptions};
use super::shared::{EndpointShared, ServiceShared, SessionShared};
use super::stats::Stats;
use crate::PanicHook;
use crate::io::{IoContext, Threads, slot_of};
use crate::net::close_reason::CloseReason;
use crate::net::codec::Encoder;
use crate::net::group::{BroadcastLog, Group, Member, SessionId, SessionMap};
use crate::net::machine::{Access, Heartbeat, NEVER, Timeouts, ticks};
use crate::net::outgoing::{Budget, Marks};
use crate::observe::{Logger, Metrics};
use crate::sync::Arc;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sys::{Ready, Stream};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

thread_local! {
    /// The address of the service that this thread belongs to. It is only compared.
    static OWNER: Cell<usize> = const { Cell::new(0) };
}

impl ServiceShared {
    pub fn new(
        (contexts, threads): (usize, usize),
        limits: Limits,
        metrics: Metrics,
        logger: Logger,
    ) -> io::Result<Arc<Self>> {
        let stats = Stats::new(&metrics, threads);
        let (count, log) = (stats.panics.clone(), logger.clone());
        let panics = PanicHook::new(move |message| {
            count.increment();
            log.error(format_args!("a handler or job panicked: {message}"));
        });
        let known = Threads { is_alone: contexts == threads, share_cores: threads > 1 };
        let contexts = (0..contexts).map(|_| IoContext::for_service(panics.clone(), known));
        let contexts: Vec<_> = contexts.collect::<io::Result<_>>()?;
        let budget = Budget::new(limits.max_buffered, threads, stats.buffered_bytes.clone());
        Ok(Arc::new(Self {
            logs: contexts.iter().map(|c| BroadcastLog::new(c.clone(), budget.clone())).collect(),
            rooms: contexts.iter().map(|_| Default::default()).collect(),
            sessions: SessionMap::new(),
            encoders: SessionMap::new(),
            heartbeat: Heartbeat::new(),
            connections: ConnectionLimit::new(limits.max_connections),
            errands: Default::default(),
            throttled: Default::default(),
            shedding: Default::default(),
            assigned: Default::default(),
            stopping: Default::default(),
            contexts,
            budget,
            limits,
            stats,
            metrics,
            logger,
            panics,
        }))
    }

    /// The index of the context for the next session, round robin.
    pub fn assign_context(&self) -> usize {
        self.assigned.fetch_add(1, Relaxed) % self.contexts.len()
    }

    /// Enters a new session in the map. The caller sees to its first turn.
    pub fn admit(&self, endpoint: &Arc<EndpointShared>, context: usize) -> Arc<SessionShared> {
        let session = Arc::new(SessionShared {
            id: self.sessions.next_id(),
            endpoint: endpoint.clone(),
            context: context as u16,
            mailbox: Mailbox::new(Access::Sealed),
            slot: Default::default(),
            has_frames: Default::default(),
            codec_number: Default::default(),
            alarm: Default::default(),
            pending: Default::default(),
            charge: Default::default(),
            backlog: Default::default(),
        });
        if !endpoint.has_transport {
            session.unseal();
        }
        self.stats.opened.increment();
        self.stats.sessions.add(1);
        self.sessions.insert(session.id, session.clone());
        session
    }

    pub(super) fn record_close(&self, id: SessionId, reason: CloseReason) {
        use CloseReason::{OverBudget, SlowConsumer};
        self.stats.closed(reason).increment();
        if matches!(reason, SlowConsumer | OverBudget) {
            self.logger.warn(format_args!("session {id} closed: {reason}"));
        }
    }

    /// Forgets a session. If it is idle, and so has not closed its socket, its peer gets a reset.
    pub fn dismiss(&self, session: &Arc<SessionShared>) {
        session.seal(Access::Closed);
        session.log().catch_up(session);
        let mut mailbox = session.mailbox.lock();
        let (mut idle, mail) =
            (mailbox.take_state(Ready::NONE), (mailbox.news.take(), mailbox.parcel.take()));
        drop(mailbox);
        idle.iter_mut().for_each(|private| private.core.socket.stream.reset());
        let outbox = mail.1.as_ref().and_then(|parcel| parcel.outbox.as_ref());
        self.budget.add(-outbox.map_or(0, |outbox| outbox.own_len() as i64));
        session.set_charge(0);
        session.note_backlog(0);
        self.stats.sessions.add(-1);
        let encoder = self.encoders.remove(session.id);
        self.sessions.remove(session.id);
        self.connections.release(session.endpoint.is_inbound, &self.contexts[0]);
        // The mail may hold a stop's guard, which says that the session is gone. So it goes last.
        self.panics.catch(|| drop((encoder, idle, mail)));
    }

    // ANCHOR: tick
    /// Counts a tick, and gives a turn to each session whose alarm is due. Only a turn that has tried
    /// the socket both ways can blame the peer for a silence.
    pub fn tick(&self) {
        self.heartbeat.tick(|| {
            let due = self.select(|session| self.heartbeat.rings(&session.alarm).then_some(0));
            for (_, session) in due {
                session.signal(Ready::READABLE | Ready::WRITABLE, true);
            }
        });
    }
    // ANCHOR_END: tick

    /// Marks this thread as one that the service waits for when it stops.
    pub fn own_this_thread(&self) {
        OWNER.set(ptr::from_ref(self).addr());
    }

    /// Whether this thread is one of those, and so must not wait for the service.
    pub fn owns_this_thread(&self) -> bool {
        OWNER.get() == ptr::from_ref(self).addr()
    }

    pub fn begin_stopping(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}

impl SessionShared {
    /// Lets handles and its endpoint's broadcasts reach the session, whose handshake is done.
    pub(super) fn unseal(self: &Arc<Self>) {
        self.mailbox.lock().access = Access::Open;
        self.endpoint.audience.join(self);
    }

    /// Makes the session's core, for a socket that its context has under `token`.
    pub fn adopt(&self, socket: (Stream, SocketAddr), token: u64) -> Core {
        self.slot.store(slot_of(token), Relaxed);
        Core::new(socket, self.endpoint.has_transport, self.service().heartbeat.now())
    }
}

impl EndpointShared {
    /// `codec` says whether it brings a transport, and whether its pings are answered.
    pub fn new(
        service: Arc<ServiceShared>,
        codec: Box<dyn Encoder>,
        options: SessionOptions,
        is_inbound: bool,
    ) -> Arc<Self> {
        let (own, limits) = (&options.settings, &service.limits);
        let idle = own.idle_timeout.unwrap_or(limits.idle_timeout);
        let fin = own.drain_timeout.unwrap_or(limits.drain_timeout);
        // A close must end even where silence is allowed, so it takes the first timeout that is on.
        let drain = [idle, limits.idle_timeout, fin].into_iter().find(|time| !time.is_zero());
        // A ping may be early but should not be late, so it does without a timeout's extra tick.
        let early = |time| if ticks(time) == NEVER { NEVER } else { ticks(time) - 1 };
        let timeouts = Timeouts {
            handshake: ticks(own.handshake_timeout.unwrap_or(HANDSHAKE_TIMEOUT)),
            idle: ticks(idle),
            drain: ticks(drain.unwrap_or(Limits::default().drain_timeout)),
            fin: if fin.is_zero() { 0 } else { ticks(fin) },
            ping: own.ping_interval.map_or(NEVER, early),
            probe: if codec.expects_pongs() { early(idle / 2) } else { NEVER },
        };
        let marks = Marks {
            pause: own.pause_mark.unwrap_or(limits.pause_mark),
            high: own.high_watermark.unwrap_or(limits.high_watermark),
            high_frames: own.high_watermark_frames.unwrap_or(limits.high_watermark_frames),
        };
        let has_transport = !options.transports.is_empty() || codec.make_transport().is_some();
        let (encoder, audience) = (codec, Group::new());
        Arc::new(Self {
            service,
            encoder,
            audience,
            options,
            timeouts,
            marks,
            is_inbound,
            has_transport,
        })
    }
}

/// The error for whatever is asked of a service after its stop began.
pub(crate) fn stopped() -> io::Error {
    io::Error::new(io::ErrorKind::NotConnected, "the service has stopped")
}
