//! The system calls on simulated sockets and pollers (chapter 20).
//!
//! Invariant: the poller is edge-triggered, as epoll is. A socket is reported once for each
//! `notify`, at most, with its state at the time of the report. A program that forgets an event
//! therefore hangs here as it would on a real system.

use std::io::{self, ErrorKind, IoSlice};
use std::mem;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use super::Kernel;
use super::state::{PollerState, Role, SocketState};
use super::system::{System, SystemCalls, syscall};
use crate::explore::directed;
use crate::sys::simulated::{Socket, Sockets};
use crate::sys::{Event, Ready, SocketOptions};

impl Sockets for SystemCalls {
    fn new_poller(&self) -> io::Result<u32> {
        syscall(|kernel| {
            kernel.take_descriptor()?;
            kernel.pollers.push(PollerState::default());
            Ok(kernel.pollers.len() as u32 - 1)
        })
    }

    fn wait(
        &self,
        poller: u32,
        events: &mut Vec<Event>,
        limit: Option<Duration>,
    ) -> io::Result<()> {
        let deadline = limit.and_then(|limit| directed::now().checked_add(limit));
        while !syscall(|kernel| Ok(kernel.poll(poller as usize, events, deadline)))? {
            directed::wait(deadline);
        }
        Ok(())
    }

    fn wake(&self, poller: u32) {
        // This fails only once the run is over, when nobody waits.
        let _ = syscall(|kernel| {
            let poller = &mut kernel.pollers[poller as usize];
            poller.woken = true;
            poller.waiter.take().into_iter().for_each(directed::wake);
            Ok(())
        });
    }

    fn register(&self, socket: &Socket, poller: u32, token: u64) -> io::Result<()> {
        call(socket, |kernel, socket| {
            kernel.sockets[socket].registration = Some((poller as usize, token));
            kernel.notify(socket);
            Ok(())
        })
    }

    fn bind(&self, address: SocketAddr) -> io::Result<Socket> {
        syscall(|kernel| kernel.bind(address)).map(|socket| Socket(socket as u32))
    }

    fn accept(&self, listener: &Socket) -> io::Result<(Socket, SocketAddr)> {
        call(listener, Kernel::accept)
    }

    fn connect(&self, to: SocketAddr, source: Option<IpAddr>) -> io::Result<Socket> {
        syscall(|kernel| kernel.connect(to, source)).map(|socket| Socket(socket as u32))
    }

    fn finish_connect(&self, socket: &Socket) -> io::Result<()> {
        call(socket, Kernel::finish_connect)
    }

    fn read(&self, socket: &Socket, buffer: &mut [u8]) -> io::Result<usize> {
        call(socket, |kernel, socket| kernel.read(socket, buffer))
    }

    fn write_vectored(&self, socket: &Socket, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        call(socket, |kernel, socket| kernel.write(socket, slices, true))
    }

    fn send_fin(&self, socket: &Socket) -> io::Result<()> {
        call(socket, Kernel::send_fin)
    }

    fn take_error(&self, socket: &Socket) -> Option<io::Error> {
        let error = call(socket, |kernel, socket| {
            let error = kernel.sockets[socket].error;
            Ok(error.map(|kind| kernel.report_error(socket, "go on", kind)))
        });
        error.unwrap_or_else(Some)
    }

    fn reset(&self, socket: &Socket) {
        let _ = with_state(socket, |state| state.reset_on_close = true);
    }

    fn configure(&self, socket: &Socket, options: &SocketOptions) -> io::Result<()> {
        with_state(socket, |state| {
            state.keepalive = options.keepalive.or(state.keepalive);
            state.send_buffer = options.send_buffer.unwrap_or(state.send_buffer).max(1);
            state.receive_buffer = options.receive_buffer.unwrap_or(state.receive_buffer).max(1);
        })
    }

    fn unsent(&self, socket: &Socket) -> usize {
        with_state(socket, |state| state.unsent.len()).unwrap_or(0)
    }

    fn peer_addr(&self, socket: &Socket) -> io::Result<SocketAddr> {
        let remote = with_state(socket, |state| state.is_connected().then_some(state.remote))?;
        remote.ok_or(ErrorKind::NotConnected.into())
    }

    fn local_addr(&self, socket: &Socket) -> io::Result<SocketAddr> {
        with_state(socket, |state| state.local)
    }

    fn close(&self, socket: &Socket) {
        let _ = call(socket, |kernel, socket| {
            let state = &kernel.sockets[socket];
            let (reset, unread) = (state.reset_on_close, !state.unread.is_empty());
            // A destructor cannot learn its caller's place.
            kernel.place = None;
            match state.role {
                Role::Listening(_) => kernel.log(format!("stops listening on {}", state.local)),
                Role::Connected(_) if state.broken => {}
                Role::Connected(_) if reset => kernel.log_sent(socket, "resets its connection to"),
                Role::Connected(_) if unread => {
                    kernel.log_sent(socket, "closes with input unread, which resets");
                }
                Role::Connected(_) => kernel.log_sent(socket, "closes its connection to"),
                Role::Connecting(_) | Role::Failed => {}
            }
            kernel.close(socket, reset);
            Ok(())
        });
    }
}

/// Makes a blocking call out of `attempt`. When `timeout` has passed, it is `WouldBlock`.
#[track_caller]
pub fn block_on<T>(
    socket: &Socket,
    purpose: &str,
    timeout: Option<Duration>,
    mut attempt: impl FnMut(&mut Kernel, usize) -> io::Result<T>,
) -> io::Result<T> {
    let system = System::current()?;
    let deadline = timeout.and_then(|timeout| directed::now().checked_add(timeout));
    loop {
        let outcome = call(socket, &mut attempt);
        let would_block = outcome.as_ref().is_err_and(|e| e.kind() == ErrorKind::WouldBlock);
        if !would_block || deadline.is_some_and(|deadline| deadline <= directed::now()) {
            return outcome;
        }
        system.kernel().sockets[socket.0 as usize].waiters.push(directed::me());
        system.wait(purpose, deadline);
    }
}

/// Makes a system call on `socket`, such as [`Kernel::read`].
#[track_caller]
fn call<T>(
    socket: &Socket,
    call: impl FnOnce(&mut Kernel, usize) -> io::Result<T>,
) -> io::Result<T> {
    syscall(|kernel| match kernel.sockets.get(socket.0 as usize) {
        Some(state) if !state.closed => call(kernel, socket.0 as usize),
        _ => Err(io::Error::other("the socket's simulated process has ended")),
    })
}

fn with_state<T>(socket: &Socket, access: impl FnOnce(&mut SocketState) -> T) -> io::Result<T> {
    call(socket, |kernel, socket| Ok(access(&mut kernel.sockets[socket])))
}

impl Kernel {
    /// Collects the events. Returns whether the wait is over, and if not, notes who waits.
    fn poll(&mut self, poller: usize, events: &mut Vec<Event>, deadline: Option<Duration>) -> bool {
        let (poller, before) = (&mut self.pollers[poller], events.len());
        for socket in poller.notified.drain(..) {
            let ready = self.sockets[socket].readiness();
            let registration = self.sockets[socket].registration;
            let token = registration.filter(|_| ready != Ready::NONE).map(|(_, token)| token);
            events.extend(token.map(|token| Event { token, ready }));
        }
        let is_late = deadline.is_some_and(|deadline| deadline <= directed::now());
        let is_over = mem::take(&mut poller.woken) || events.len() > before || is_late;
        poller.waiter = (!is_over).then(directed::me);
        is_over
    }
}
