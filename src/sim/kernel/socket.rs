//! What the kernel does for each call on a socket, and the faults that strike there (chapter 20).
//!
//! Invariant: a short read or write that a fault invents is followed by an event, as a real one is
//! when the rest arrives. Otherwise the simulator would report hangs that cannot happen.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Kernel;
use super::network::{CONNECT_RETRY, CONNECT_TIMEOUT};
use super::state::{Last, Role, SocketState, ip_of};
use crate::explore::directed;
use crate::sim::Fault;
use crate::sim::entry::{EntryKind, mix, quote};
use crate::sys::simulated::Socket;

const DELAYS: [Duration; 3] =
    [Duration::from_millis(1), Duration::from_millis(100), Duration::from_secs(2)];

/// How many bytes a second a slow line carries, and for how many seconds.
const SLOW_LINES: [(usize, u64); 3] = [(1_000, 5), (10_000, 60), (100, 60)];

/// The ports that the system hands out.
const EPHEMERAL: RangeInclusive<u16> = 49_152..=65_535;

impl Kernel {
    pub(super) fn bind(&mut self, mut address: SocketAddr) -> io::Result<usize> {
        self.take_descriptor()?;
        self.check_own(address.ip())?;
        if address.port() == 0 {
            address.set_port(self.free_port(address.ip())?);
        }
        let is_in_the_way = |socket: &SocketState| {
            matches!(socket.role, Role::Listening(_)) || socket.has_own_port && !socket.broken
        };
        if self.bound_to(self.host, address).any(|(_, socket)| is_in_the_way(socket)) {
            return Err(ErrorKind::AddrInUse.into());
        }
        let remark =
            if address.ip().is_loopback() { ", which no other host can reach" } else { "" };
        self.log(format!("listens on {address}{remark}"));
        Ok(self.add_socket(self.process, Role::Listening([].into()), [address; 2]))
    }

    pub(super) fn connect(
        &mut self,
        mut to: SocketAddr,
        source: Option<IpAddr>,
    ) -> io::Result<usize> {
        self.take_descriptor()?;
        let loopback =
            if to.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        if to.ip().is_unspecified() {
            to.set_ip(loopback);
        }
        let own = if to.ip().is_loopback() { loopback } else { ip_of(self.host) };
        let own = source.filter(|source| !source.is_unspecified()).unwrap_or(own);
        self.check_own(own)?;
        let host = self.host_at(to.ip()).ok_or(ErrorKind::HostUnreachable)?;
        if own.is_ipv4() != to.is_ipv4() || own.is_loopback() && host != self.host {
            return Err(ErrorKind::InvalidInput.into());
        }
        let from = SocketAddr::new(own, self.free_port(own)?);
        let socket = self.add_socket(self.process, Role::Connecting(host), [from, to]);
        self.log_sent(socket, &format!("connects to port {} of", to.port()));
        if self.can_talk(self.host, host) && self.strikes(Fault::RefusedConnect) {
            self.log_fault(Fault::RefusedConnect, "the listener never hears of it");
            self.fail_connect(socket, ErrorKind::ConnectionRefused);
            return Ok(socket);
        }
        if self.strikes(Fault::FullBacklog) {
            self.log_fault(Fault::FullBacklog, format!("it is tried again in {CONNECT_RETRY:?}"));
            self.hold(socket, CONNECT_RETRY);
        }
        self.inject_transit_faults(socket);
        self.deliver(socket);
        if matches!(self.sockets[socket].role, Role::Connecting(_)) {
            self.after(CONNECT_TIMEOUT, move |k| k.fail_connect(socket, ErrorKind::TimedOut));
        }
        Ok(socket)
    }

    pub fn finish_connect(&mut self, socket: usize) -> io::Result<()> {
        match self.sockets[socket].role {
            Role::Connected(_) => Ok(()),
            Role::Failed => Err(self.report_error(socket, "connect", ErrorKind::NotConnected)),
            _ => Err(ErrorKind::WouldBlock.into()),
        }
    }

    pub fn accept(&mut self, listener: usize) -> io::Result<(Socket, SocketAddr)> {
        let socket = *self.backlog(listener).front().ok_or(ErrorKind::WouldBlock)?;
        // The connection stays in the backlog, and no further event will announce it.
        self.take_descriptor()?;
        self.backlog(listener).pop_front();
        self.log(format!("accepts {}", self.peer_name(socket)));
        Ok((Socket(socket as u32), self.sockets[socket].remote))
    }

    fn backlog(&mut self, listener: usize) -> &mut VecDeque<usize> {
        match &mut self.sockets[listener].role {
            Role::Listening(backlog) => backlog,
            _ => unreachable!("only a listener is asked to accept"),
        }
    }

    pub fn read(&mut self, socket: usize, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.sockets[socket].unread.is_empty() && self.inject_reset(socket) {
            self.sockets[socket].unread.clear();
        }
        let state = &self.sockets[socket];
        if state.unread.is_empty() {
            if !state.got_fin && !state.broken {
                return Err(ErrorKind::WouldBlock.into());
            }
            if !state.got_fin && state.error.is_some() {
                return Err(self.report_error(socket, "read", ErrorKind::ConnectionReset));
            }
            self.log(format!("reads the end of {}'s stream", self.peer_name(socket)));
            return Ok(0);
        }
        // ANCHOR: read
        let available = state.unread.len().min(buffer.len());
        let count = self.cut(Fault::SplitRead, available);
        io::Read::read_exact(&mut self.sockets[socket].unread, &mut buffer[..count])?;
        self.log_payload(socket, false, &buffer[..count]);
        if count < available {
            self.notify(socket);
        }
        // ANCHOR_END: read
        // That made room for more.
        if let Role::Connected(peer) = self.sockets[socket].role {
            self.deliver(peer);
        }
        Ok(count)
    }

    /// With `short`, a fault can leave bytes untaken although there is room for them.
    pub fn write(
        &mut self,
        socket: usize,
        slices: &[IoSlice<'_>],
        short: bool,
    ) -> io::Result<usize> {
        self.inject_reset(socket);
        let state = &self.sockets[socket];
        if state.broken || state.last != Last::Nothing {
            return Err(self.report_error(socket, "write", ErrorKind::BrokenPipe));
        }
        let offered: usize = slices.iter().map(|slice| slice.len()).sum();
        let room = if matches!(state.role, Role::Connected(_)) { state.room() } else { 0 };
        let fits = offered.min(room);
        self.sockets[socket].wants_room |= fits < offered;
        if fits == 0 {
            return if offered == 0 { Ok(0) } else { Err(ErrorKind::WouldBlock.into()) };
        }
        let count = if short { self.cut(Fault::ShortWrite, fits) } else { fits };
        let mut bytes = Vec::with_capacity(count);
        for slice in slices {
            bytes.extend_from_slice(&slice[..slice.len().min(count - bytes.len())]);
        }
        self.log_payload(socket, true, &bytes);
        self.sockets[socket].unsent.extend(&bytes);
        if count < fits {
            self.notify(socket);
        }
        self.inject_transit_faults(socket);
        self.deliver(socket);
        Ok(count)
    }

    pub(super) fn send_fin(&mut self, socket: usize) -> io::Result<()> {
        if !self.sockets[socket].is_connected() {
            return Err(ErrorKind::NotConnected.into());
        }
        self.sockets[socket].last = Last::Fin;
        self.log_sent(socket, "sends FIN to");
        self.inject_transit_faults(socket);
        self.deliver(socket);
        Ok(())
    }

    /// The faults that keep what `socket` has just sent from arriving yet.
    fn inject_transit_faults(&mut self, socket: usize) {
        if let Some(delay) = self.inject(Fault::Delay, &DELAYS) {
            self.log_fault(Fault::Delay, format!("that takes {delay:?} to arrive"));
            self.hold(socket, delay);
        }
        if let Some((rate, seconds)) = self.inject(Fault::SlowLine, &SLOW_LINES) {
            self.log_fault(Fault::SlowLine, format!("{rate} bytes a second for {seconds}s"));
            self.sockets[socket].slowed = (rate, directed::now() + Duration::from_secs(seconds));
        }
        self.inject_partition(self.peer_host(socket));
    }

    fn inject_reset(&mut self, socket: usize) -> bool {
        let Role::Connected(peer) = self.sockets[socket].role else { return false };
        let is_reachable = self.can_talk(self.sockets[socket].host, self.sockets[peer].host);
        let strikes = is_reachable && !self.sockets[socket].broken && self.strikes(Fault::Reset);
        if strikes {
            let text = format!("of the connection to {}", self.peer_name(socket));
            self.log_fault(Fault::Reset, text);
            self.break_connection(socket);
            self.break_connection(peer);
        }
        strikes
    }

    /// The socket's error, which is reported once, and after that `otherwise`.
    pub(super) fn report_error(
        &mut self,
        socket: usize,
        action: &str,
        otherwise: ErrorKind,
    ) -> io::Error {
        let kind = self.sockets[socket].error.take().unwrap_or(otherwise);
        self.log(format!("cannot {action}: {kind}"));
        kind.into()
    }

    /// Logs `text`, followed by the peer's name.
    pub(super) fn log_sent(&mut self, socket: usize, text: &str) {
        let text = format!("{text} {}", self.peer_name(socket));
        self.log_as(EntryKind::To(self.peer_host(socket)), text);
    }

    /// Logs that `socket` has read `bytes`, or sent them.
    fn log_payload(&mut self, socket: usize, is_sent: bool, bytes: &[u8]) {
        let peer = self.peer_host(socket);
        let (verb, way) = if is_sent { ("sends", "to") } else { ("reads", "from") };
        let sentence =
            |what: &str, kernel: &Self| format!("{verb} {what} {way} {}", kernel.hosts[peer].name);
        let kind = if is_sent { EntryKind::To(peer) } else { EntryKind::Local };
        self.log_as(kind, sentence(&quote(bytes, false), self));
        if is_sent {
            self.digest = mix(self.digest, bytes);
        }
        if self.told.is_some() {
            let texts = self.sockets[socket].decoders[usize::from(is_sent)].describe(bytes);
            let [short, full] = texts.map(|text| sentence(&text, self));
            let entry = self.log.last_mut().expect("it has just been added");
            (entry.text, entry.full_text) = (short, Some(full));
        }
    }

    fn peer_name(&self, socket: usize) -> &str {
        &self.hosts[self.peer_host(socket)].name
    }

    fn host_at(&self, ip: IpAddr) -> Option<usize> {
        let is_own = ip.is_loopback() || ip.is_unspecified();
        if is_own { Some(self.host) } else { (0..self.hosts.len()).find(|&host| ip_of(host) == ip) }
    }

    fn check_own(&self, ip: IpAddr) -> io::Result<()> {
        let is_own = self.host_at(ip) == Some(self.host);
        if is_own { Ok(()) } else { Err(ErrorKind::AddrNotAvailable.into()) }
    }

    fn free_port(&mut self, ip: IpAddr) -> io::Result<u16> {
        for _ in EPHEMERAL {
            let given = &mut self.hosts[self.host].ports_given;
            let port = EPHEMERAL.start() + (*given % EPHEMERAL.len()) as u16;
            *given += 1;
            if self.bound_to(self.host, (ip, port).into()).next().is_none() {
                return Ok(port);
            }
        }
        Err(ErrorKind::AddrNotAvailable.into())
    }
}
