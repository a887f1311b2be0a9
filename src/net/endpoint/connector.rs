//! The client side: options for outbound connections (chapter 17).

use std::net::{IpAddr, ToSocketAddrs};
use std::time::Duration;
use std::{fmt, io};

use super::attempt::{Attempt, Plan};
use super::on_connect::OnConnect;
use crate::net::codec::{Codec, Raw};
use crate::net::session::{
    self, EndpointShared, Handler, Nobody, ServiceShared, Session, SessionHandle, SessionOptions,
    Settings,
};
use crate::net::transport::Moment;
use crate::queue::{Channel, QueueOptions};
use crate::sync::Arc;

/// Makes outbound connections, which are sessions like any other.
///
/// ```
/// use strandline::net::{Handler, Lines, NetworkService, Session};
///
/// struct Print;
///
/// impl Handler for Print {
///     fn on_frame(&mut self, _session: &mut Session, line: &[u8]) {
///         println!("{}", line.escape_ascii());
///     }
/// }
///
/// let service = NetworkService::builder().start()?;
/// let server = service.listen("127.0.0.1:0", Lines::default(), || Print)?;
/// let client = service.connector(Lines::default()).connect(server.local_addr(), Print)?;
/// client.send("hello").unwrap();
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Connector<C> {
    codec: C,
    endpoint: Arc<EndpointShared>,
    timeout: Duration,
    source: Option<IpAddr>,
}

impl<C: Codec> Connector<C> {
    pub(crate) fn new(service: Arc<ServiceShared>, codec: C) -> Self {
        let ten_seconds = Duration::from_secs(10);
        // A dead link says nothing, so a session that would resume has to notice the silence.
        let is_resumable = codec.transport().is_some_and(|mut it| it.outlives(Moment::Never));
        let idle = if is_resumable { ten_seconds } else { Duration::ZERO };
        let options = SessionOptions::default().idle_timeout(idle).ping_interval(ten_seconds);
        let endpoint = EndpointShared::new(service, Box::new(codec.clone()), options, false);
        Self { codec, endpoint, timeout: ten_seconds, source: None }
    }

    /// How long each address is given to answer. The default is 10 s, and zero leaves it to the
    /// system.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The local address to connect from. By default the system chooses.
    pub fn source(self, source: IpAddr) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Sends the codec's [ping](Codec::ping) when nothing has been sent for `interval`, which is
    /// rounded up to a quarter of a second. The default is 10 s, and zero turns pings off.
    pub fn ping_interval(self, interval: Duration) -> Self {
        let options = self.endpoint.options.clone();
        self.options(options.ping_interval(interval))
    }

    /// Closes a session whose peer is silent for `timeout`. The default is zero, which turns that
    /// off, since a server need not speak. For a resumable session it is 10 s.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        let options = self.endpoint.options.clone();
        self.options(options.idle_timeout(timeout))
    }

    /// Replaces the options for the sessions that are made from now on. The idle timeout and the ping
    /// interval stay as they are unless `options` sets them.
    pub fn options(self, mut options: SessionOptions) -> Self {
        options = options.max_per_address(0);
        let Settings { idle_timeout, ping_interval, .. } = self.endpoint.options.settings;
        options.settings.idle_timeout = options.settings.idle_timeout.or(idle_timeout);
        options.settings.ping_interval = options.settings.ping_interval.or(ping_interval);
        let (service, codec) = (self.endpoint.service.clone(), Box::new(self.codec.clone()));
        Self { endpoint: EndpointShared::new(service, codec, options, false), ..self }
    }

    /// Connects, and waits for the outcome. Each address that `to` names is tried in turn, until one
    /// answers. If there is a transport, the outcome is that of its handshake.
    ///
    /// A worker must not wait, so in a handler or a job this fails with `Deadlock`. Use
    /// [`connect_then`](Self::connect_then) there.
    pub fn connect(
        &self,
        to: impl ToSocketAddrs,
        handler: impl Handler,
    ) -> io::Result<SessionHandle> {
        if self.endpoint.service.owns_this_thread() {
            let advice = "a worker cannot wait for a connection: use connect_then";
            return Err(io::Error::new(io::ErrorKind::Deadlock, advice));
        }
        let (sender, receiver) = Channel::open(QueueOptions::default());
        self.connect_then(to, handler, move |outcome| drop(sender.send(outcome)));
        receiver.recv().unwrap_or_else(|_| Err(session::stopped()))
    }

    /// Starts connecting, and calls `done` exactly once with the outcome, before the handler's
    /// `on_open`. A failure that is known at once is reported on this thread.
    ///
    /// `done` may connect again, and is never called from within itself. Once it has been told that
    /// the service has stopped, a connect that it makes on that service is dropped unanswered.
    ///
    /// Nothing here waits, except for looking up a host name.
    pub fn connect_then(
        &self,
        to: impl ToSocketAddrs,
        handler: impl Handler,
        done: impl FnOnce(io::Result<SessionHandle>) + Send + 'static,
    ) {
        let on_connect = OnConnect::new(self.endpoint.service.clone(), Box::new(done));
        let protocol = (self.codec.clone(), handler);
        match to.to_socket_addrs() {
            Err(error) => on_connect.report(Err(error)),
            Ok(addresses) => Attempt::begin(Plan {
                endpoint: self.endpoint.clone(),
                addresses: addresses.collect(),
                source: self.source,
                timeout: self.timeout,
                first_turn: Box::new(|shared, core| session::start(shared, core, || protocol)),
                on_connect,
            }),
        }
    }
}

impl Session<'_> {
    /// Makes another connection like this outbound session's own, which is to be handed over and never
    /// to open. `prepare` runs in its first turn, and `failed` if it comes to nothing.
    pub(crate) fn redial(
        &mut self,
        prepare: impl FnOnce(&mut Session) + Send + 'static,
        failed: impl FnOnce() + Send + 'static,
    ) {
        let (endpoint, to, (source, timeout)) = self.how_dialled();
        let done = |outcome: io::Result<_>| outcome.map_or_else(|_| failed(), drop);
        Attempt::begin(Plan {
            on_connect: OnConnect::new(endpoint.service.clone(), Box::new(done)),
            first_turn: Box::new(|shared, core| {
                SessionHandle(shared.clone()).run(prepare);
                session::start(shared, core, || (Raw, Nobody));
            }),
            addresses: [to].into(),
            endpoint,
            source,
            timeout,
        });
    }
}

impl<C> fmt::Debug for Connector<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}
