//! TCP, as two programs can tell it from their ends (chapter 20).
//!
//! A socket is two bounded queues of bytes. `deliver` moves bytes from one socket's send buffer to
//! its peer's receive buffer, at once unless a fault holds them up. There are no packets: whatever
//! loss and reordering do to TCP, a program sees it as a delay. Where systems differ, this is Linux.
//!
//! Invariant: whenever an operation that could not finish becomes able to, `notify` is called.

use std::io::ErrorKind;
use std::mem;
use std::net::SocketAddr;
use std::time::Duration;

use super::Kernel;
use super::state::{Last, Role, SocketState};
use crate::explore::directed;

/// How many connections may wait to be accepted.
const BACKLOG: usize = 128;
/// When a connect that was not answered is tried again, and when it is given up.
pub(super) const CONNECT_RETRY: Duration = Duration::from_secs(1);
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(127);
/// When sending to a host that is off is given up, as with Linux's default for `tcp_retries2`.
const SEND_TIMEOUT: Duration = Duration::from_secs(924);
/// A slow line delivers this many times a second.
const DELIVERIES: usize = 10;

impl Kernel {
    /// `ends` are its own address and its peer's.
    pub(super) fn add_socket(
        &mut self,
        process: usize,
        role: Role,
        ends: [SocketAddr; 2],
    ) -> usize {
        self.sockets.push(SocketState::new(process, self.processes[process].host, role, ends));
        self.sockets.len() - 1
    }

    /// The host at the other end of `socket`. A listener's is its own.
    pub(super) fn peer_host(&self, socket: usize) -> usize {
        match self.sockets[socket].role {
            Role::Connecting(host) => host,
            Role::Connected(peer) => self.sockets[peer].host,
            Role::Listening(_) | Role::Failed => self.sockets[socket].host,
        }
    }

    pub fn connections(&self) -> usize {
        let is_open = |socket: &&SocketState| socket.host == self.host && !socket.closed;
        self.sockets.iter().filter(is_open).filter(|s| matches!(s.role, Role::Connected(_))).count()
    }

    /// The open sockets on `host` whose own address is `address`, or overlaps it.
    pub(super) fn bound_to(
        &self,
        host: usize,
        address: SocketAddr,
    ) -> impl Iterator<Item = (usize, &SocketState)> {
        self.sockets.iter().enumerate().filter(move |(_, socket)| {
            let (ours, theirs) = (socket.local.ip(), address.ip());
            let overlap = ours == theirs || ours.is_unspecified() || theirs.is_unspecified();
            let same_port = socket.host == host && socket.local.port() == address.port();
            !socket.closed && same_port && overlap && ours.is_ipv4() == theirs.is_ipv4()
        })
    }

    /// Sends whatever `socket` has to send, as far as it can go now.
    pub(super) fn deliver(&mut self, socket: usize) {
        let (state, to) = (&self.sockets[socket], self.peer_host(socket));
        if self.hosts[to].is_off && !state.broken && self.has_news(socket) {
            self.after(SEND_TIMEOUT, move |kernel| {
                if kernel.hosts[to].is_off {
                    kernel.end_connection(socket, ErrorKind::TimedOut);
                }
            });
            return;
        }
        if directed::now() < state.held_until || !self.can_pass(state.host, to) {
            return;
        }
        match state.role {
            Role::Connecting(_) if !state.closed && self.can_pass(to, state.host) => {
                self.shake_hands(socket, to);
            }
            Role::Connected(peer) if state.last == Last::Reset => self.break_connection(peer),
            Role::Connected(peer) if !state.broken => self.transfer(socket, peer),
            _ => {}
        }
    }

    /// Whether `socket` has something to send that its peer would have to answer.
    fn has_news(&self, socket: usize) -> bool {
        let state = &self.sockets[socket];
        let Role::Connected(peer) = state.role else { return false };
        let owes_fin = state.last == Last::Fin && !self.sockets[peer].got_fin;
        !state.unsent.is_empty() || owes_fin || state.probes
    }

    pub(super) fn deliver_all(&mut self) {
        (0..self.sockets.len()).for_each(|socket| self.deliver(socket));
    }

    /// Keeps what `socket` sends from leaving for `time`.
    pub(super) fn hold(&mut self, socket: usize, time: Duration) {
        let until = &mut self.sockets[socket].held_until;
        *until = (directed::now() + time).max(*until);
        self.after(time, move |kernel| kernel.deliver(socket));
    }

    fn shake_hands(&mut self, socket: usize, host: usize) {
        let SocketState { local, remote, .. } = self.sockets[socket];
        let listens = |(_, state): &(usize, &SocketState)| matches!(state.role, Role::Listening(_));
        let Some((listener, _)) = self.bound_to(host, remote).find(listens) else {
            return self.fail_connect(socket, ErrorKind::ConnectionRefused);
        };
        let accepted = self.sockets.len();
        match &mut self.sockets[listener].role {
            Role::Listening(backlog) if backlog.len() < BACKLOG => backlog.push_back(accepted),
            _ => return self.hold(socket, CONNECT_RETRY),
        }
        self.add_socket(self.sockets[listener].process, Role::Connected(socket), [remote, local]);
        self.sockets[socket].role = Role::Connected(accepted);
        self.notify(listener);
        self.notify(socket);
    }

    pub(super) fn fail_connect(&mut self, socket: usize, error: ErrorKind) {
        let state = &mut self.sockets[socket];
        if matches!(state.role, Role::Connecting(_)) {
            (state.role, state.broken, state.error) = (Role::Failed, true, Some(error));
            self.notify(socket);
        }
    }

    fn transfer(&mut self, socket: usize, peer: usize) {
        let (from, to) = (&self.sockets[socket], &self.sockets[peer]);
        if to.closed && !from.unsent.is_empty() || to.broken && self.has_news(socket) {
            // What nobody will ever read is answered with a reset.
            if self.can_pass(to.host, from.host) {
                self.break_connection(socket);
            }
            return self.break_connection(peer);
        }
        let rate = self.rate(socket, to.host);
        let [from, to] = self.sockets.get_disjoint_mut([socket, peer]).expect("two sockets");
        let room = to.receive_buffer.saturating_sub(to.unread.len());
        let most = rate.map_or(usize::MAX, |rate| rate.div_ceil(DELIVERIES));
        let count = from.unsent.len().min(room).min(most);
        to.unread.extend(&from.unsent.make_contiguous()[..count]);
        from.unsent.drain(..count);
        let is_fin = from.unsent.is_empty() && from.last == Last::Fin && !to.got_fin;
        to.got_fin |= is_fin;
        if count > 0 && mem::take(&mut from.wants_room) {
            self.notify(socket);
        }
        if count > 0 || is_fin {
            self.notify(peer);
        }
        if let Some(rate) = rate.filter(|_| count > 0) {
            self.hold(socket, Duration::from_nanos(count as u64 * 1_000_000_000 / rate as u64));
        }
    }

    /// A reset arrives at `socket`. What it had received can still be read.
    pub(super) fn break_connection(&mut self, socket: usize) {
        let got_fin = self.sockets[socket].got_fin;
        let error = if got_fin { ErrorKind::BrokenPipe } else { ErrorKind::ConnectionReset };
        self.end_connection(socket, error);
    }

    fn end_connection(&mut self, socket: usize, error: ErrorKind) {
        let state = &mut self.sockets[socket];
        if state.is_connected() {
            (state.broken, state.error) = (true, Some(error));
            state.unsent.clear();
            self.notify(socket);
        }
    }

    /// Closes `socket`. With `reset`, or with input unread, the peer gets a reset and not a FIN.
    pub(super) fn close(&mut self, socket: usize, reset: bool) {
        let state = &mut self.sockets[socket];
        state.closed = true;
        if let Role::Listening(backlog) = &mut state.role {
            return mem::take(backlog).into_iter().for_each(|waiting| self.close(waiting, true));
        }
        state.last = if reset || !state.unread.is_empty() { Last::Reset } else { Last::Fin };
        self.deliver(socket);
    }

    pub(super) fn close_sockets_of(&mut self, process: usize, reset: bool) {
        for socket in 0..self.sockets.len() {
            let state = &self.sockets[socket];
            // A power cut also loses what a closed socket had yet to send.
            let is_lost = reset && !state.unsent.is_empty();
            if state.process == process && (!state.closed || is_lost) {
                self.close(socket, reset);
            }
        }
    }

    /// The current host forgets its sockets, and tells nobody.
    pub(super) fn vanish(&mut self) {
        self.hosts[self.host].is_off = true;
        for socket in 0..self.sockets.len() {
            let is_peer = self.peer_host(socket) == self.host;
            let state = &mut self.sockets[socket];
            if state.host == self.host {
                (state.closed, state.broken, state.last) = (true, true, Last::Nothing);
                state.unsent.clear();
            } else if let Some(silence) = state.keepalive.filter(|_| is_peer) {
                self.after(silence, move |kernel| {
                    kernel.sockets[socket].probes = true;
                    kernel.deliver(socket);
                });
            }
        }
        self.deliver_all();
    }
}
