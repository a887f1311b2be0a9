//! Where macOS differs from other Unix systems: its constants, layouts and detours.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::net::TcpListener;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::{io, process, ptr};

use super::check;
use super::limits::fcntl;
use super::socket::{IPPROTO_TCP, SOCK_STREAM, TCP_NODELAY, set_option};

pub const AF_INET6: c_int = 30;
pub const SOL_SOCKET: c_int = 0xffff;
pub const SO_REUSEADDR: c_int = 0x4;
pub const SO_SNDBUF: c_int = 0x1001;
pub const SO_RCVBUF: c_int = 0x1002;
pub const SO_KEEPALIVE: c_int = 0x8;
/// macOS calls it `TCP_KEEPALIVE`.
pub const TCP_KEEPIDLE: c_int = 0x10;
pub const SO_LINGER: c_int = 0x80;
pub const IPV6_V6ONLY: c_int = 27;
pub const EINPROGRESS: i32 = 36;
pub const RLIMIT_NOFILE: c_int = 8;
pub const F_DUPFD_CLOEXEC: c_int = 67;
/// None are needed: every socket has `SO_NOSIGPIPE`.
pub const SEND_FLAGS: c_int = 0;

const SO_NOSIGPIPE: c_int = 0x1022;
const SO_NWRITE: c_int = 0x1024;
const F_SETFD: c_int = 2;
const F_SETFL: c_int = 4;
const FD_CLOEXEC: c_int = 1;
const O_NONBLOCK: c_int = 0x4;
const OPEN_MAX: u32 = 10_240;
const PROC_PIDTASKINFO: c_int = 4;

/// The type of `msghdr`'s slice count.
pub type SliceCount = c_int;
/// The type of `msghdr`'s control length.
pub type ControlLength = u32;

/// The kernel's `struct proc_taskinfo`.
#[derive(Default)]
#[repr(C)]
struct TaskInfo {
    virtual_size: u64,
    resident_size: u64,
    times: [u64; 4],
    counts: [i32; 12],
}

const _: () = assert!(size_of::<TaskInfo>() == 96);

unsafe extern "C" {
    safe fn socket(family: c_int, kind: c_int, protocol: c_int) -> c_int;
    #[link_name = "accept"]
    fn accept_raw(listener: c_int, address: *mut c_void, length: *mut u32) -> c_int;
    fn getsockopt(
        fd: c_int,
        level: c_int,
        name: c_int,
        value: *mut c_void,
        size: *mut u32,
    ) -> c_int;
    fn proc_pidinfo(pid: c_int, kind: c_int, extra: u64, info: *mut c_void, size: c_int) -> c_int;
    fn sysctlbyname(
        name: *const c_char,
        value: *mut c_void,
        size: *mut usize,
        new_value: *mut c_void,
        new_size: usize,
    ) -> c_int;
}

/// The first two bytes of a socket address.
pub fn address_header(family: c_int, length: usize) -> [u8; 2] {
    [length as u8, family as u8]
}

/// A new non-blocking TCP socket that child processes do not inherit.
pub fn tcp_socket(family: c_int) -> io::Result<OwnedFd> {
    let fd = check(|| socket(family, SOCK_STREAM, 0))?;
    // SAFETY: the call succeeded, so this is an open descriptor that nothing else owns.
    prepare(unsafe { OwnedFd::from_raw_fd(fd) })
}

/// The next connection, as a socket like [`tcp_socket`]'s, with `TCP_NODELAY`. The peer's address
/// goes to `peer`, and its size to `length`.
///
/// With no descriptor left, macOS closes that connection, where Linux leaves it in the backlog.
pub fn accept(
    listener: &TcpListener,
    peer: &mut [u8; 28],
    length: &mut u32,
) -> io::Result<OwnedFd> {
    *length = peer.len() as u32;
    // SAFETY: the kernel writes at most `length` bytes, which is the size of `peer`.
    let fd =
        check(|| unsafe { accept_raw(listener.as_raw_fd(), peer.as_mut_ptr().cast(), length) })?;
    // SAFETY: the call succeeded, so this is an open descriptor that nothing else owns.
    let socket = unsafe { OwnedFd::from_raw_fd(fd) };
    // Options cannot be set on a connection that has been reset already. That is its own failure,
    // not the listener's.
    set_option(socket.as_fd(), IPPROTO_TCP, TCP_NODELAY, 1)
        .and_then(|()| prepare(socket))
        .map_err(|_| io::ErrorKind::ConnectionAborted.into())
}

/// Sets what Linux takes as flags to `socket`, `accept4` and `send`.
fn prepare(socket: OwnedFd) -> io::Result<OwnedFd> {
    for (command, flag) in [(F_SETFD, FD_CLOEXEC), (F_SETFL, O_NONBLOCK)] {
        // SAFETY: these commands take an integer and touch no memory.
        check(|| unsafe { fcntl(socket.as_raw_fd(), command, flag) })?;
    }
    set_option(socket.as_fd(), SOL_SOCKET, SO_NOSIGPIPE, 1)?;
    Ok(socket)
}

/// The bytes in the send buffer that the peer has not acknowledged.
pub fn unsent(socket: BorrowedFd<'_>) -> io::Result<c_int> {
    let (mut bytes, mut size) = (0 as c_int, size_of::<c_int>() as u32);
    let value = (&raw mut bytes).cast();
    // SAFETY: `value` points at `size` bytes, for which any values are valid.
    check(|| unsafe {
        getsockopt(socket.as_raw_fd(), SOL_SOCKET, SO_NWRITE, value, &raw mut size)
    })?;
    Ok(bytes)
}

/// macOS has no such option: `bind` chooses the port.
pub fn defer_port_choice(_socket: BorrowedFd<'_>) {}

/// The highest soft limit on open files that the kernel honours. The hard limit is usually
/// "unlimited" and a shell may hand down a huge soft one, but the real one is a kernel setting.
pub fn most_open_files(hard_limit: u64) -> u64 {
    let per_process = kernel_setting(c"kern.maxfilesperproc").unwrap_or(OPEN_MAX);
    let in_all = kernel_setting(c"kern.maxfiles").unwrap_or(per_process);
    hard_limit.min(per_process.min(in_all).into())
}

pub const SYSTEM_FILE_LIMIT: &str = "`kern.maxfiles`";

pub fn available_files() -> Option<u64> {
    let open = kernel_setting(c"kern.num_files").unwrap_or(0);
    Some(kernel_setting(c"kern.maxfiles")?.saturating_sub(open).into())
}

/// Only 127.0.0.1 is configured.
pub const LOOPBACK_ADDRESSES: u32 = 1;

pub const HOW_TO_RAISE: &str =
    "raise `kern.maxfilesperproc` and lower `net.inet.ip.portrange.first` with `sysctl`";

pub fn ephemeral_ports() -> Option<u32> {
    let first = kernel_setting(c"net.inet.ip.portrange.first")?;
    let last = kernel_setting(c"net.inet.ip.portrange.last")?;
    Some(first.abs_diff(last) + 1)
}

pub fn resident_bytes() -> Option<u64> {
    let (mut info, size) = (TaskInfo::default(), size_of::<TaskInfo>() as c_int);
    let pid = process::id() as c_int;
    // SAFETY: the pointer is to `size` bytes, for which any values are valid.
    let written = unsafe { proc_pidinfo(pid, PROC_PIDTASKINFO, 0, (&raw mut info).cast(), size) };
    (written == size).then_some(info.resident_size)
}

/// macOS compresses memory before it swaps, and has no one figure for what is left.
pub fn available_memory() -> Option<u64> {
    None
}

/// The value of a `sysctl` that is a C `int`.
fn kernel_setting(name: &CStr) -> Option<u32> {
    let (mut value, mut size) = (0u32, size_of::<u32>());
    // SAFETY: `name` ends in a zero, and the kernel writes at most `size` bytes to `value`.
    let status = unsafe {
        sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &raw mut size, ptr::null_mut(), 0)
    };
    (status == 0).then_some(value)
}

unsafe extern "C" {
    pub fn recv(socket: c_int, room: *mut c_void, length: usize, flags: c_int) -> isize;
    pub fn send(socket: c_int, bytes: *const c_void, length: usize, flags: c_int) -> isize;
}
