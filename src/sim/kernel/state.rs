//! What the kernel knows of each host, process, socket and poller (chapter 20). It is plain data.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::disk::Disk;
use crate::sim::Fault;
use crate::sim::frames::Decoder;
use crate::sys::Ready;

/// The size of each of a socket's buffers, unless the program sets it.
const BUFFER: usize = 64 << 10;

pub type Program = Arc<dyn Fn() -> io::Result<()> + Send + Sync>;

#[derive(Default)]
pub struct HostState {
    pub name: String,
    /// What it runs after each start. A client has none, and never crashes: it has to remember.
    pub program: Option<Program>,
    /// The process that runs on it now.
    pub process: Option<usize>,
    /// The threads that wait for that process to end.
    pub waiters: Vec<usize>,
    pub paused_until: Duration,
    /// The scenario has ended its process, or asked it to end, so only the scenario starts another.
    pub stays_down: bool,
    /// It has crashed in silence, and answers nothing until it is started.
    pub is_off: bool,
    /// The faults that the scenario has ordered for their next chances.
    pub ordered_faults: Vec<Fault>,
    /// How far its wall clock is from that of a new host, in microseconds.
    pub clock_offset: i128,
    /// The scenario has set that clock, so no fault moves it.
    pub is_clock_set: bool,
    pub disk: Disk,
    pub ports_given: usize,
}

/// The address of host number `host`.
pub fn ip_of(host: usize) -> IpAddr {
    Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 1).to_bits() + host as u32).into()
}

#[derive(Default)]
pub struct Process {
    pub host: usize,
    /// A fault has made one of its calls fail or take long, so it may well exit with an error.
    pub disturbed: bool,
    pub on_signal: Vec<Weak<dyn Fn() + Send + Sync>>,
    /// How long the log was when it last had the chance to crash.
    pub last_chance: usize,
}

/// The way from one host to another. What the scenario has set is kept apart from what a fault
/// has, so that the end of a fault undoes nothing of the scenario's.
#[derive(Default)]
pub struct Link {
    pub is_cut: bool,
    pub cut_by_fault_until: Duration,
    /// In bytes a second, for each connection.
    pub rate: Option<usize>,
}

#[derive(Default)]
pub struct PollerState {
    /// The sockets that have news.
    pub notified: Vec<usize>,
    pub woken: bool,
    pub waiter: Option<usize>,
}

pub enum Role {
    /// With the connections that wait to be accepted.
    Listening(VecDeque<usize>),
    /// To this host.
    Connecting(usize),
    /// To this socket.
    Connected(usize),
    /// The connect failed.
    Failed,
}

/// What follows the bytes in the send buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    Nothing,
    Fin,
    Reset,
}

pub struct SocketState {
    pub process: usize,
    pub host: usize,
    pub role: Role,
    pub local: SocketAddr,
    pub remote: SocketAddr,
    /// It was made by a connect, so no listener may share its port.
    pub has_own_port: bool,

    pub unsent: VecDeque<u8>,
    pub send_buffer: usize,
    pub last: Last,
    /// Nothing leaves before this time.
    pub held_until: Duration,
    /// A fault keeps it to this many bytes a second, until this time.
    pub slowed: (usize, Duration),
    /// A write has fallen short, so room is news.
    pub wants_room: bool,

    pub unread: VecDeque<u8>,
    pub receive_buffer: usize,
    pub got_fin: bool,

    /// The connection is gone, in both directions.
    pub broken: bool,
    /// The reason, until a call has reported it.
    pub error: Option<ErrorKind>,
    /// The program has let go of it. It still sends what it was given.
    pub closed: bool,
    pub reset_on_close: bool,
    pub keepalive: Option<Duration>,
    /// It has a keepalive probe to send.
    pub probes: bool,

    /// Its poller and its token.
    pub registration: Option<(usize, u64)>,
    /// The threads that are blocked on it.
    pub waiters: Vec<usize>,
    /// For what it reads, and for what it sends.
    pub decoders: [Decoder; 2],
}

impl SocketState {
    pub fn new(process: usize, host: usize, role: Role, [local, remote]: [SocketAddr; 2]) -> Self {
        Self {
            process,
            host,
            has_own_port: matches!(role, Role::Connecting(_)),
            role,
            local,
            remote,
            unsent: VecDeque::new(),
            send_buffer: BUFFER,
            last: Last::Nothing,
            held_until: Duration::ZERO,
            slowed: (0, Duration::ZERO),
            wants_room: false,
            unread: VecDeque::new(),
            receive_buffer: BUFFER,
            got_fin: false,
            broken: false,
            error: None,
            closed: false,
            reset_on_close: false,
            keepalive: None,
            probes: false,
            registration: None,
            waiters: Vec::new(),
            decoders: Default::default(),
        }
    }

    pub fn room(&self) -> usize {
        self.send_buffer.saturating_sub(self.unsent.len())
    }

    /// Whether it has a peer still: nothing has broken, and one direction has yet to end.
    pub fn is_connected(&self) -> bool {
        let has_ended = self.got_fin && self.last == Last::Fin && self.unsent.is_empty();
        matches!(self.role, Role::Connected(_)) && !self.broken && !has_ended
    }

    /// What epoll would say now.
    pub fn readiness(&self) -> Ready {
        let when = |is_so: bool, ready: Ready| if is_so { ready } else { Ready::NONE };
        let hang_up = Ready::READABLE | Ready::HANG_UP;
        match &self.role {
            _ if self.closed => Ready::NONE,
            Role::Listening(backlog) => when(!backlog.is_empty(), Ready::READABLE),
            Role::Connecting(_) => Ready::NONE,
            Role::Connected(_) | Role::Failed => {
                when(!self.unread.is_empty(), Ready::READABLE)
                    | when(self.broken || self.room() > 0, Ready::WRITABLE)
                    | when(self.broken || self.got_fin, hang_up)
            }
        }
    }
}
