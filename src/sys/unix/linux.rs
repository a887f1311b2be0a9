//! Where Linux differs from other Unix systems: its constants, layouts and short cuts.

use std::ffi::{c_int, c_long, c_ulong, c_void};
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{fs, io};

use super::check;
use super::socket::{SOCK_STREAM, set_option};

pub const AF_INET6: c_int = 10;
pub const SOL_SOCKET: c_int = 1;
pub const SO_REUSEADDR: c_int = 2;
pub const SO_SNDBUF: c_int = 7;
pub const SO_RCVBUF: c_int = 8;
pub const SO_KEEPALIVE: c_int = 9;
pub const TCP_KEEPIDLE: c_int = 4;
pub const SO_LINGER: c_int = 13;
pub const IPV6_V6ONLY: c_int = 26;
pub const EINPROGRESS: i32 = 115;
pub const RLIMIT_NOFILE: c_int = 7;
pub const F_DUPFD_CLOEXEC: c_int = 1030;
/// `MSG_NOSIGNAL`: writing to a peer that has gone is an error, not a `SIGPIPE`.
pub const SEND_FLAGS: c_int = 0x4000;

const SOCK_NONBLOCK: c_int = 0o4000;
const SOCK_CLOEXEC: c_int = 0o2000000;
const SIOCOUTQ: c_ulong = 0x5411;
const IPPROTO_IP: c_int = 0;
const IP_BIND_ADDRESS_NO_PORT: c_int = 24;

/// The type of `msghdr`'s slice count.
pub type SliceCount = usize;
/// The type of `msghdr`'s control length.
pub type ControlLength = usize;

// ANCHOR: extern
unsafe extern "C" {
    safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    fn accept4(listener: c_int, address: *mut c_void, length: *mut u32, flags: c_int) -> c_int;
}
// ANCHOR_END: extern

unsafe extern "C" {
    fn ioctl(fd: c_int, request: c_ulong, ...) -> c_int;
}

/// The first two bytes of a socket address.
pub fn address_header(family: c_int, _length: usize) -> [u8; 2] {
    (family as u16).to_ne_bytes()
}

// ANCHOR: tcp_socket
/// A new non-blocking TCP socket that child processes do not inherit.
pub fn tcp_socket(family: c_int) -> io::Result<OwnedFd> {
    let fd = check(|| socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))?;
    // SAFETY: the call succeeded, so this is an open descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
// ANCHOR_END: tcp_socket

/// The next connection, as a socket like [`tcp_socket`]'s. It inherits `TCP_NODELAY`. The peer's
/// address goes to `peer`, and its size to `length`.
pub fn accept(
    listener: &TcpListener,
    peer: &mut [u8; 28],
    length: &mut u32,
) -> io::Result<OwnedFd> {
    *length = peer.len() as u32;
    let (listener, flags) = (listener.as_fd().as_raw_fd(), SOCK_NONBLOCK | SOCK_CLOEXEC);
    // SAFETY: the kernel writes at most `length` bytes, which is the size of `peer`.
    let fd = check(|| unsafe { accept4(listener, peer.as_mut_ptr().cast(), length, flags) })?;
    // SAFETY: the call succeeded, so this is an open descriptor that nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// The bytes in the send buffer that the peer has not acknowledged.
pub fn unsent(socket: BorrowedFd<'_>) -> io::Result<c_int> {
    let mut bytes: c_int = 0;
    // SAFETY: this request writes one `int`.
    check(|| unsafe { ioctl(socket.as_raw_fd(), SIOCOUTQ, &raw mut bytes) })?;
    Ok(bytes)
}

/// Leaves the choice of a port to `connect`, which knows the destination and so can share ports.
pub fn defer_port_choice(socket: BorrowedFd<'_>) {
    // An emulator such as qemu may lack the option. Then `bind` chooses, and ports run out sooner.
    let _ = set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
}

/// The highest soft limit on open files that may be asked for.
pub fn most_open_files(hard_limit: u64) -> u64 {
    hard_limit
}

/// All of 127.0.0.0/8 is loopback.
pub const LOOPBACK_ADDRESSES: u32 = (1 << 24) - 2;

pub const HOW_TO_RAISE: &str = "raise the hard open-file limit (`ulimit -Hn`)";

pub const SYSTEM_FILE_LIMIT: &str = "`fs.file-max`";

pub fn available_files() -> Option<u64> {
    let counts = fs::read_to_string("/proc/sys/fs/file-nr").ok()?;
    let mut counts = counts.split_whitespace().map(|count| count.parse::<u64>().ok());
    let (open, most) = (counts.next()??, counts.next_back()??);
    most.checked_sub(open).filter(|&left| left > 0)
}

pub fn ephemeral_ports() -> Option<u32> {
    let range = fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range").ok()?;
    let mut ends = range.split_whitespace().map(str::parse::<u32>);
    let (first, last) = (ends.next()?.ok()?, ends.next()?.ok()?);
    Some(last.checked_sub(first)? + 1)
}

pub fn resident_bytes() -> Option<u64> {
    // The total in /proc/self/status is an estimate; this one walks the page tables. Sandboxes such
    // as gVisor have only the estimate.
    kibibytes("/proc/self/smaps_rollup", "Rss:")
        .or_else(|| kibibytes("/proc/self/status", "VmRSS:"))
}

pub fn available_memory() -> Option<u64> {
    kibibytes("/proc/meminfo", "MemAvailable:")
}

fn kibibytes(path: &str, label: &str) -> Option<u64> {
    let text = fs::read_to_string(path).ok()?;
    let figure = text.split_whitespace().skip_while(|word| *word != label).nth(1)?;
    Some(figure.parse::<u64>().ok()? * 1024)
}

// The C library's `recv` and `send` are points at which a thread can be cancelled. Rust has no use for
// that, and it costs each call two atomic operations. So these two go to the kernel directly.
const SYS_SENDTO: c_long = if cfg!(target_arch = "x86_64") { 44 } else { 206 };
const SYS_RECVFROM: c_long = SYS_SENDTO + 1;

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// # Safety
///
/// `room` must have `length` bytes for the kernel to write.
#[inline]
pub unsafe fn recv(socket: c_int, room: *mut c_void, length: usize, flags: c_int) -> isize {
    let (socket, flags) = (c_long::from(socket), c_long::from(flags));
    // SAFETY: the caller vouches for `room`, and two null pointers ask for no address.
    unsafe { syscall(SYS_RECVFROM, socket, room, length, flags, 0_usize, 0_usize) as isize }
}

/// # Safety
///
/// `bytes` must point at `length` bytes.
#[inline]
pub unsafe fn send(socket: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize {
    let (socket, flags) = (c_long::from(socket), c_long::from(flags));
    // SAFETY: the caller vouches for `bytes`, and a connected socket needs no address.
    unsafe { syscall(SYS_SENDTO, socket, bytes, length, flags, 0_usize, 0_usize) as isize }
}
