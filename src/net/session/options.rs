//! What can be chosen for the sessions of one listener or connector (chapter 15).

use std::time::Duration;
use std::{fmt, io};

use super::seats::{TakeSeat, seats};
use crate::net::transport::Transport;
use crate::sync::Arc;
use crate::sys::SocketOptions;

/// Options for the sessions of one listener or connector. What is not set here is as the
/// [service](crate::net::ServiceBuilder) has it.
///
/// ```
/// use std::time::Duration;
/// use strandline::net::{Lines, NetworkService, SessionOptions};
///
/// let service = NetworkService::builder().start()?;
/// let options = SessionOptions::default().keepalive(Duration::from_secs(60)).high_watermark(1 << 20);
/// let connector = service.connector(Lines::default()).options(options);
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct SessionOptions {
    pub(crate) settings: Settings,
    /// The one nearest to the socket comes first.
    pub(crate) transports: Vec<MakeTransport>,
    pub(super) take_seat: Option<TakeSeat>,
}

pub(super) type MakeTransport = Arc<dyn Fn() -> io::Result<Box<dyn Transport>> + Send + Sync>;

/// The options that are plain values. `None` leaves one to the service, or to its default.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub idle_timeout: Option<Duration>,
    pub drain_timeout: Option<Duration>,
    pub handshake_timeout: Option<Duration>,
    pub ping_interval: Option<Duration>,
    pub pause_mark: Option<usize>,
    pub high_watermark: Option<usize>,
    pub high_watermark_frames: Option<usize>,
    pub socket: SocketOptions,
    pub is_on_loopback: bool,
}

/// The builder's numbers.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub idle_timeout: Duration,
    pub drain_timeout: Duration,
    pub max_connections: usize,
    pub max_buffered: usize,
    pub pause_mark: usize,
    pub high_watermark: usize,
    pub high_watermark_frames: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            idle_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(5),
            max_connections: usize::MAX,
            max_buffered: 1 << 30,
            pause_mark: 256 << 10,
            high_watermark: 16 << 20,
            high_watermark_frames: usize::MAX,
        }
    }
}

impl SessionOptions {
    /// See [`ServiceBuilder::idle_timeout`](crate::net::ServiceBuilder::idle_timeout).
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.settings.idle_timeout = Some(timeout);
        self
    }

    /// How long a closing session waits for its peer's FIN, once the peer has taken everything.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.settings.drain_timeout = Some(timeout);
        self
    }

    /// How long a transport's handshake, or the wait for an HTTP request, may take. The default is 10 s, and zero turns it off.
    pub fn handshake_timeout(mut self, timeout: Duration) -> Self {
        self.settings.handshake_timeout = Some(timeout);
        self
    }

    /// See [`Connector::ping_interval`](crate::net::Connector::ping_interval). By default a
    /// listener's sessions send no such pings.
    pub fn ping_interval(mut self, interval: Duration) -> Self {
        self.settings.ping_interval = Some(interval);
        self
    }

    /// See [`ServiceBuilder::pause_mark`](crate::net::ServiceBuilder::pause_mark).
    pub fn pause_mark(mut self, bytes: usize) -> Self {
        self.settings.pause_mark = Some(bytes);
        self
    }

    /// A session whose backlog passes this many bytes is cut off.
    pub fn high_watermark(mut self, bytes: usize) -> Self {
        self.settings.high_watermark = Some(bytes);
        self
    }

    /// A session whose backlog passes this many frames is cut off.
    pub fn high_watermark_frames(mut self, frames: usize) -> Self {
        self.settings.high_watermark_frames = Some(frames);
        self
    }

    /// The most sessions that one IPv4 address, or one IPv6 /64, may have with these options. The address
    /// is the PROXY header's, if there is one. By default, and with zero, there is no limit.
    ///
    /// One more is closed before its `on_open`, a WebSocket with code 1013. An address may have eight
    /// times as many connections for HTTP requests, since a browser opens several. A session that
    /// resumes from another address counts there, or if that is full, where it did before.
    pub fn max_per_address(mut self, sessions: usize) -> Self {
        self.take_seat = (sessions > 0).then(|| seats(sessions));
        self
    }

    /// Has the kernel probe a peer that has been silent for `time`, which is rounded up to whole
    /// seconds, nine hours at most. By default it does not.
    pub fn keepalive(mut self, time: Duration) -> Self {
        self.settings.socket.keepalive = Some(time);
        self
    }

    /// Asks the kernel for a send buffer of this size. By default the kernel adjusts it as it goes.
    pub fn send_buffer(mut self, bytes: usize) -> Self {
        self.settings.socket.send_buffer = Some(bytes);
        self
    }

    /// Asks the kernel for a receive buffer of this size. By default the kernel adjusts it as it goes.
    pub fn receive_buffer(mut self, bytes: usize) -> Self {
        self.settings.socket.receive_buffer = Some(bytes);
        self
    }

    /// Gives each session a [`Transport`] from `make`, on top of those that were added before.
    pub fn transport<T: Transport>(self, make: impl Fn() -> T + Send + Sync + 'static) -> Self {
        self.try_transport(move || Ok(make()))
    }

    /// Like [`transport`](Self::transport), where making one can fail. That session then ends as
    /// after a failed handshake: the error goes to the caller of a connect, or else to the log.
    pub fn try_transport<T: Transport>(
        mut self,
        make: impl Fn() -> io::Result<T> + Send + Sync + 'static,
    ) -> Self {
        self.transports.push(Arc::new(move || Ok(Box::new(make()?))));
        self
    }
}

impl fmt::Debug for SessionOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionOptions").field(&self.settings).finish_non_exhaustive()
    }
}
