//! Accepting connections (chapter 17).
//!
//! Invariant: while connections may be waiting, a turn is queued or something will queue one. The
//! poller tells of each connection once, so one that could not be accepted is never mentioned again.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use crate::io::{IoContext, Source};
use crate::net::codec::Codec;
use crate::net::session::{self, Core, EndpointShared, Handler, SessionShared};
use crate::sync::{Arc, Instant, Mutex, Weak};
use crate::sys::{self, Ready, Stream};

/// After this many accepts the listener goes to the back of the run queue.
const ACCEPTS_PER_TURN: usize = 64;
/// The most that a closing listener takes from its backlog. A flood must not hold up a stop.
const LAST_ACCEPTS: usize = 1 << 16;
/// How long to wait when the system has no descriptor. Nothing announces that a file has been closed.
const RETRY_AFTER: Duration = Duration::from_millis(25);
/// The least time between two log lines about newcomers who must wait.
const LOG_EVERY: Duration = Duration::from_secs(60);

/// A port that a service listens on. Dropping this handle leaves the port open.
///
/// ```
/// use strandline::net::{Handler, Lines, NetworkService, Session};
///
/// struct Audience;
///
/// impl Handler for Audience {
///     fn on_frame(&mut self, _session: &mut Session, _line: &[u8]) {}
/// }
///
/// let service = NetworkService::builder().start()?;
/// let listener = service.listen("127.0.0.1:0", Lines::default(), || Audience)?;
/// println!("the system chose port {}", listener.local_addr().port());
/// listener.broadcast("to whoever is connected");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Listener(Arc<Acceptor>);

struct Acceptor {
    endpoint: Arc<EndpointShared>,
    address: SocketAddr,
    /// `None` once the port is closed.
    port: Mutex<Option<Port>>,
}

struct Port {
    socket: sys::Listener,
    token: u64,
    /// It goes with the port, because it may own handles, and each of those owns the endpoint.
    first_turn: FirstTurn,
    /// A turn is queued or a timer is set.
    will_retry: bool,
    last_logged: Option<Instant>,
}

/// Makes a session's codec and handler, and runs its first turn.
type FirstTurn = Arc<dyn Fn(Arc<SessionShared>, Core) + Send + Sync>;

impl Listener {
    pub(crate) fn open<H: Handler>(
        socket: sys::Listener,
        endpoint: Arc<EndpointShared>,
        codec: impl Codec,
        make_handler: impl Fn() -> H + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let first_turn: FirstTurn = Arc::new(move |shared, core| {
            session::start(shared, core, || (codec.clone(), make_handler()));
        });
        Self::register(socket, endpoint, first_turn)
    }

    fn register(
        mut socket: sys::Listener,
        endpoint: Arc<EndpointShared>,
        first_turn: FirstTurn,
    ) -> io::Result<Self> {
        let address = socket.local_addr()?;
        let acceptor = Arc::new(Acceptor { endpoint, address, port: Mutex::new(None) });
        // Locked first, so that the first event waits for the socket to be in place.
        let mut port = acceptor.port.lock().unwrap();
        let context = acceptor.context();
        let token = context.add_source(acceptor.clone());
        socket
            .register(context.poller(), token)
            .inspect_err(|_| drop(context.remove_source(token)))?;
        *port = Some(Port { socket, token, first_turn, will_retry: false, last_logged: None });
        drop(port);
        Ok(Self(acceptor))
    }

    /// The address that was really bound, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.0.address
    }

    /// Like [`Session::broadcast`](crate::net::Session::broadcast), from any thread.
    pub fn broadcast(&self, frame: impl AsRef<[u8]>) {
        self.0.endpoint.audience.broadcast(self.0.endpoint.encoder.to_vec(frame.as_ref()));
    }

    /// Closes the port. The sessions carry on.
    pub fn close(&self) {
        let mut guard = self.0.port.lock().unwrap();
        let Some(mut port) = guard.take() else { return };
        // To their clients these are connected already, and closing the port would reset them.
        let _ = self.0.accept(&mut port, LAST_ACCEPTS);
        self.0.context().remove_source(port.token);
        drop(guard);
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.0.port.lock().unwrap().is_none()
    }
}

impl Acceptor {
    fn context(&self) -> &IoContext {
        &self.endpoint.service.contexts[0]
    }

    fn take_turn(self: Arc<Self>, is_retry: bool) {
        let Some(port) = &mut *self.port.lock().unwrap() else { return };
        port.will_retry &= !is_retry;
        let delay = match self.accept(port, ACCEPTS_PER_TURN) {
            Ok(()) => Duration::ZERO,
            Err(error) if error.kind() == ErrorKind::WouldBlock => return,
            Err(cause) => {
                if port.last_logged.is_none_or(|last| last.elapsed() >= LOG_EVERY) {
                    port.last_logged = Some(Instant::now());
                    let line = format_args!("newcomers to {} must wait: {cause}", self.address);
                    self.endpoint.service.logger.warn(line);
                }
                // At the connection limit, the end of a session is all that can help.
                if cause.kind() == ErrorKind::QuotaExceeded {
                    return;
                }
                RETRY_AFTER
            }
        };
        if !std::mem::replace(&mut port.will_retry, true) {
            let again = self.clone();
            self.context().post_after(delay, move || again.take_turn(true));
        }
    }

    // ANCHOR: accept
    /// Accepts `most` connections, or returns the error that has kept it from that.
    fn accept(self: &Arc<Self>, port: &mut Port, most: usize) -> io::Result<()> {
        let service = &self.endpoint.service;
        let own: Weak<dyn Source> = Arc::<Self>::downgrade(self);
        for _ in 0..most {
            match service.connections.acquire(&own, || port.socket.accept()) {
                Ok(accepted) => {
                    let shared = service.admit(&self.endpoint, service.assign_context());
                    let (context, first_turn) = (shared.context().clone(), port.first_turn.clone());
                    let task = move || first_turn(shared.clone(), register(&shared, accepted));
                    context.submit(Box::new(task));
                }
                Err(error) if concerns_one_client(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
    // ANCHOR_END: accept
}

/// This is done on the session's own context, so that each worker pays for its own sessions.
fn register(shared: &Arc<SessionShared>, accepted: (Stream, SocketAddr)) -> Core {
    let token = shared.context().add_source(shared.clone());
    let mut core = shared.adopt(accepted, token);
    if let Err(error) = core.socket.stream.register(shared.context().poller(), token) {
        core.fail(error);
    }
    core
}

/// Whether an accept failed because of the connection, such as one reset while it waited.
fn concerns_one_client(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionAborted, ConnectionReset, HostUnreachable, NetworkUnreachable};
    matches!(
        error.kind(),
        ConnectionAborted | ConnectionReset | HostUnreachable | NetworkUnreachable
    )
}

impl Source for Acceptor {
    fn on_ready(self: Arc<Self>, _: Ready) {
        self.take_turn(false);
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Listener").field(&self.0.address).finish()
    }
}
