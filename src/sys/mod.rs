//! The seam to the operating system (chapters 10 and 11). Outside the API promise.
//!
//! Every back end keeps one rule: **try the operation; if it cannot finish now, you will be told
//! when to go on.** "Cannot finish" is `WouldBlock`, a read that does not fill its buffer, or a
//! write that takes less than it was offered. "Told" is an [`Event`] with the socket's token.
//! Events are hints: one may come when there is nothing to do, or after its socket has been
//! dropped.
//!
//! A back end supplies:
//!
//! | Item | Does |
//! | --- | --- |
//! | [`Poller`] | `wait` for events, on one thread at a time; `wake` that thread from any other |
//! | [`Listener`] | `bind`, `register`, `accept` |
//! | [`Stream`] | `connect`, `finish_connect`, `register`, `read`, `write`, `send_fin`, `reset`; `configure`, `take_error`, `unsent` |
//! | [`signal`] | the user's request to stop |
//! | [`limits`] | how many sockets this machine allows, and what they cost |
//! | [`enable_escapes`] | gets a terminal ready for colour |
//!
//! A socket is registered once, before it is used, and counts as waiting to read or accept from
//! then on. What has been written is certain to be sent only once `send_fin` has succeeded.
//!
//! On a thread of a [simulation](crate::sim), sockets, files and signals come from one more back end.

#![allow(unsafe_code)]

// The constants and struct layouts in here are these systems' own, and wrong for any other.
#[cfg(not(all(
    any(target_os = "linux", target_os = "macos", target_os = "windows"),
    any(target_arch = "x86_64", target_arch = "aarch64"),
    target_pointer_width = "64",
)))]
compile_error!("strandline runs on 64-bit Linux, macOS and Windows, on x86-64 or Arm");

mod address;
mod dispatch;
mod event;
pub(crate) mod fiber;
mod file_lock;
pub mod fs;
mod memory;
mod options;
pub mod process;
mod random;
pub mod signal;
pub(crate) mod simulated;
mod stop_request;
mod wake_timer;

#[cfg(all(target_os = "linux", not(feature = "mine-10")))]
mod epoll;
#[cfg(all(target_os = "linux", feature = "mine-10"))]
#[path = "../../exercises/10_readiness/epoll.rs"]
#[rustfmt::skip]
mod epoll;

#[cfg(all(target_os = "macos", not(feature = "mine-10")))]
mod kqueue;
#[cfg(all(target_os = "macos", feature = "mine-10"))]
#[path = "../../exercises/10_readiness/kqueue.rs"]
#[rustfmt::skip]
mod kqueue;

#[cfg(not(feature = "mine-11"))]
mod in_flight;
#[cfg(feature = "mine-11")]
#[path = "../../exercises/11_completion/in_flight.rs"]
#[rustfmt::skip]
mod in_flight;

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(test)]
mod fixture;
#[cfg(test)]
mod in_flight_tests;
#[cfg(test)]
mod limits_tests;
#[cfg(test)]
mod poller_tests;
#[cfg(test)]
mod socket_tests;

#[cfg(target_os = "linux")]
use epoll::Poller as NativePoller;
#[cfg(target_os = "macos")]
use kqueue::Poller as NativePoller;
#[cfg(windows)]
use windows::Poller as NativePoller;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

pub use dispatch::{Listener, Poller, Stream, operations_in_flight};
pub use event::{Event, Ready};
pub(crate) use file_lock::FileLock;
pub use in_flight::{InFlight, Ticket};
pub(crate) use memory::release_free_memory;
pub use options::SocketOptions;
pub(crate) use random::random_bytes;
pub use system::interrupt::survive_file_size_limit;
pub use system::{enable_escapes, limits, own_addresses};
pub use wake_timer::WakeTimer;

/// Whether a read that does not fill its buffer has emptied the socket, unless the event said
/// `HANG_UP`. A read also stops short at TCP's urgent mark, and kqueue does not warn of one.
#[inline]
pub fn short_read_empties() -> bool {
    !cfg!(target_os = "macos") || simulated::is_simulated()
}

/// Whether a reset is reported even while input waits unread. A completion port reports only the
/// end of an operation, and none is under way then.
#[inline]
pub fn reports_every_reset() -> bool {
    !cfg!(windows) || simulated::is_simulated()
}

/// The name of this system's poller.
pub const BACK_END: &str = if cfg!(windows) {
    "IOCP"
} else if cfg!(target_os = "macos") {
    "kqueue"
} else {
    "epoll"
};
