//! What a session, its endpoint and its service consist of (chapter 15).
//!
//! These types refer to each other, so they are declared together. The files that follow give them
//! their methods.

use std::any::Any;
use std::collections::BTreeMap;
use std::ptr;
// For what every turn reads, and no order depends on that a lock does not give.
use std::sync::atomic as plain;

use super::buffers::Unwritten;
use super::connection_limit::ConnectionLimit;
use super::core::{Core, Guard};
use super::input::{Input, Leftovers};
use super::mailbox::Mailbox;
use super::options::{Limits, SessionOptions};
use super::stats::Stats;
use crate::PanicHook;
use crate::io::{IoContext, Permit, Promise};
use crate::net::codec::Encoder;
use crate::net::group::{BroadcastLog, Group, SessionId, SessionMap};
use crate::net::machine::{Alarm, Call, Event, Heartbeat, Load, Stop, Timeouts};
use crate::net::outgoing::{Budget, Marks};
use crate::observe::{Logger, Metrics};
use crate::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};
use crate::sync::{Arc, Mutex, Weak};

/// What all of a service's sessions share.
pub(crate) struct ServiceShared {
    /// One context for all workers, or one for each.
    pub contexts: Vec<IoContext>,
    /// For each context, the broadcasts on their way to its sessions, and the rooms that those are in.
    pub(super) logs: Vec<Arc<BroadcastLog<SessionShared>>>,
    pub(super) rooms: Vec<Mutex<BTreeMap<SessionId, Rooms>>>,
    /// A session is here from its accept or connect until its socket is closed.
    pub sessions: SessionMap<SessionShared>,
    /// The codecs that sessions have switched to.
    pub(super) encoders: SessionMap<Arc<dyn Encoder>>,
    pub limits: Limits,
    pub heartbeat: Heartbeat,
    pub(super) budget: Arc<Budget>,
    /// The sessions that are paused until some of the service's jobs have run.
    pub(super) throttled: Mutex<BTreeMap<SessionId, Arc<SessionShared>>>,
    /// Alive until all the sessions that were last chosen to be cut off have heard of it.
    pub(super) shedding: Mutex<Weak<()>>,
    pub connections: ConnectionLimit,
    /// Work that a stop waits for, though it may outlive its session, holds a clone of this.
    pub errands: std::sync::Arc<()>,
    pub stats: Stats,
    pub metrics: Metrics,
    pub logger: Logger,
    pub panics: PanicHook,
    /// How many sessions have been given a context. A plain counter.
    pub(super) assigned: AtomicUsize,
    /// Relaxed is enough. It is set before the stop goes through the map, and read after a session
    /// has gone into it, so the shard's lock lets one of the two see the other.
    pub(super) stopping: AtomicBool,
}

type Rooms = Vec<Weak<Group<SessionShared>>>;

/// What the sessions of one listener or connector share.
pub(crate) struct EndpointShared {
    pub service: Arc<ServiceShared>,
    pub encoder: Box<dyn Encoder>,
    /// Those of its sessions that get its broadcasts.
    pub audience: Group<SessionShared>,
    pub options: SessionOptions,
    pub(super) timeouts: Timeouts,
    pub(super) marks: Marks,
    /// Whether the sessions are a listener's, and so count against the connection limit.
    pub is_inbound: bool,
    pub has_transport: bool,
}

/// The half of a session that the poller, the map and the handles can reach. It owns the other half
/// between turns. Every idle session pays for these fields, which is why some are narrow.
pub(crate) struct SessionShared {
    pub id: SessionId,
    pub endpoint: Arc<EndpointShared>,
    /// Which of the service's contexts runs this session's turns.
    pub(super) context: u16,
    /// The socket's slot in that context. It is set before the first turn.
    pub(super) slot: AtomicU32,
    pub(super) mailbox: Mailbox<Box<Private<dyn Protocol>>, Command>,
    /// Whether the mailbox has frames, so that each reply need not lock to ask. Relaxed is enough: it
    /// is written under the lock, and a send that happened before the question is seen by it.
    pub(super) has_frames: plain::AtomicBool,
    /// Zero until the session switches its codec, and then another number each time. It changes under
    /// the mailbox's lock, and a sender looks again under that lock.
    pub(super) codec_number: AtomicU8,
    pub(super) alarm: Alarm,
    /// The cost of the jobs that the session has caused and that have not run. See `flow.rs`.
    pub(super) pending: AtomicUsize,
    /// The memory that its last turn left it holding, and its queue's length. Each is a plain
    /// counter that stops at 4 GiB.
    pub(super) charge: plain::AtomicU32,
    pub(super) backlog: plain::AtomicU32,
}

/// The half that only a turn can reach. One allocation holds it, with the user's codec and handler.
pub(super) struct Private<P: ?Sized> {
    pub core: Core,
    pub leftovers: Option<Box<Leftovers>>,
    pub protocol: P,
}

/// A codec and a handler, with their types forgotten. Each method may panic.
pub(super) trait Protocol: Send {
    /// Gives the handler the frames in `input`, and tells the machine if they have run out.
    fn deliver(&mut self, session: &mut Session, input: &[u8]) -> Progress;

    fn call(&mut self, session: &mut Session, call: Call);

    fn run_job(&mut self, session: &mut Session, job: SessionJob);

    /// How many bytes the handler says that it holds.
    fn buffered(&self) -> usize;

    fn drop_handler(&mut self);
}

/// How far a delivery came.
#[derive(Default)]
pub(super) struct Progress {
    pub consumed: usize,
    pub frames: u32,
    /// The handler holds some bytes afterwards.
    pub is_holding: bool,
}

/// A user's job, which is given the handler and the session.
pub(super) type SessionJob = Box<dyn FnOnce(&mut dyn Any, &mut Session) + Send>;

// ANCHOR: command
/// Something for a session to do in its next turn.
pub(crate) enum Command {
    /// Tell the machine.
    Report(Event),
    Job(SessionJob, Permit),
    /// The deferred reply with this number is ready.
    Reply(u64, Vec<u8>),
    /// A hold has ended, which had put this load on the session.
    Release(Load),
    /// Call the handler.
    Call(Call),
    /// Keep this promise when the socket has taken all that is ready.
    Drain(Promise<()>),
    /// The session is cut off for the budget. The guard says when all who were chosen have heard.
    Shed(#[expect(dead_code, reason = "it is kept only to be dropped")] Guard),
    Stop(Stop, Guard),
}
// ANCHOR_END: command

// ANCHOR: turn
/// All that one turn works with.
pub(super) struct Turn<'turn> {
    pub shared: &'turn Arc<SessionShared>,
    pub service: &'turn ServiceShared,
    pub core: &'turn mut Core,
    pub protocol: &'turn mut dyn Protocol,
    /// The mail that has been taken in said so.
    pub is_alarm_due: bool,

    // These are the thread's.
    pub input: Input<'turn>,
    pub plain: &'turn mut Vec<u8>,
    pub unwritten: &'turn mut Unwritten,
}
// ANCHOR_END: turn

/// The connection that a [`Handler`](crate::net::Handler) is being called for.
///
/// Nothing here blocks. To reach the session later, or from elsewhere, keep its
/// [`handle`](Self::handle).
///
/// ```
/// use strandline::net::{Handler, Session};
///
/// struct Echo;
///
/// impl Handler for Echo {
///     fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
///         session.send(frame);
///         if frame == b"quit" {
///             session.close();
///         }
///     }
/// }
/// ```
pub struct Session<'turn> {
    pub(super) shared: &'turn Arc<SessionShared>,
    pub(super) endpoint: &'turn EndpointShared,
    /// The endpoint's.
    pub(super) encoder: &'turn dyn Encoder,
    /// While both are clear, a frame can go straight to the output. See `send`.
    pub(super) cautions: [&'turn plain::AtomicBool; 2],
    pub(super) core: &'turn mut Core,
    pub(super) unwritten: &'turn mut Unwritten,
    /// The memory that this turn's frames are cut from, and that the output may borrow.
    pub(super) input: &'turn [u8],
}

impl SessionShared {
    #[inline]
    pub fn service(&self) -> &ServiceShared {
        &self.endpoint.service
    }

    pub fn context(&self) -> &IoContext {
        &self.service().contexts[usize::from(self.context)]
    }

    /// What tells this session from those of all services, for as long as it lives.
    #[inline]
    pub(super) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl Turn<'_> {
    /// The handler's view of this turn, and the handler.
    pub fn split(&mut self) -> (Session<'_>, &mut dyn Protocol) {
        (Session::new(self.shared, self.core, self.unwritten, self.input.bytes().0), self.protocol)
    }

    pub fn session(&mut self) -> Session<'_> {
        self.split().0
    }
}

/// The caution of a session that has switched its codec or deferred a reply, or may have.
pub(super) static ALWAYS: plain::AtomicBool = plain::AtomicBool::new(true);

impl<'turn> Session<'turn> {
    #[inline(always)]
    pub(super) fn new(
        shared: &'turn Arc<SessionShared>,
        core: &'turn mut Core,
        unwritten: &'turn mut Unwritten,
        input: &'turn [u8],
    ) -> Self {
        let endpoint = &*shared.endpoint;
        let log = &endpoint.service.logs[usize::from(shared.context)];
        let first = if core.extras.is_some() { &ALWAYS } else { &log.has_entries };
        let cautions = [first, &shared.has_frames];
        unwritten.output.borrow_from(input);
        Self { shared, endpoint, encoder: &*endpoint.encoder, cautions, core, unwritten, input }
    }
}
