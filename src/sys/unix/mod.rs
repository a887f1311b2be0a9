//! Sockets, signals and limits on the systems whose pollers report readiness (chapter 10).

mod interfaces;
pub mod interrupt;
pub mod limits;
mod socket;

#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod os;
#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod os;

use std::io::{self, IsTerminal};

pub use interfaces::own_addresses;
pub use os::{AF_INET6, address_header};
pub use socket::{Listener, Stream};

/// None, ever: a poller that reports readiness borrows no memory from its caller.
pub fn operations_in_flight(_poller: &super::NativePoller) -> usize {
    0
}

/// Whether `stream` is a terminal that acts on escape sequences, for colour and for redrawing.
pub fn enable_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
}

// ANCHOR: check
/// Makes a system call that returns -1 and sets `errno` when it fails, again if a signal cut it
/// short.
#[inline(always)]
pub(crate) fn check<T: From<i8> + PartialEq>(mut call: impl FnMut() -> T) -> io::Result<T> {
    loop {
        let result = call();
        if result != T::from(-1) {
            return Ok(result);
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
// ANCHOR_END: check
