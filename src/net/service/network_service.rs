//! The owner of the workers, the listeners and the sessions (chapter 17).

use std::net::ToSocketAddrs;
use std::time::Duration;
use std::{fmt, io};

use super::supervisor::Supervisor;
use crate::io::IoContext;
use crate::net::codec::Codec;
use crate::net::endpoint::{Connector, Listener};
use crate::net::group::SessionId;
use crate::net::session::{EndpointShared, Handler, ServiceShared, SessionHandle, SessionOptions};
use crate::observe::{Logger, Metrics};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use crate::sync::{Arc, Mutex};
use crate::sys::{self, signal};

/// A running engine. Dropping it stops it gracefully.
///
/// ```
/// use std::io::Write;
/// use strandline::net::{Handler, Lines, NetworkService, Session};
///
/// struct Shout;
///
/// impl Handler for Shout {
///     fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
///         session.send(line.to_ascii_uppercase());
///         session.close();
///     }
/// }
///
/// let service = NetworkService::builder().start()?;
/// let listener = service.listen("127.0.0.1:0", Lines::default(), || Shout)?;
///
/// let mut client = std::net::TcpStream::connect(listener.local_addr())?;
/// client.write_all(b"hello\n")?;
/// assert_eq!(std::io::read_to_string(client)?, "HELLO\n");
/// service.stop()?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct NetworkService {
    pub(super) supervisor: Arc<Supervisor>,
    signals: Mutex<Option<signal::Watch>>,
    /// How many contexts have been handed out. A plain counter.
    handed_out: AtomicUsize,
}

impl NetworkService {
    pub(super) fn start(shared: Arc<ServiceShared>) -> io::Result<Self> {
        let supervisor = Supervisor::start(shared)?;
        Ok(Self { supervisor, signals: Mutex::new(None), handed_out: AtomicUsize::new(0) })
    }

    pub(super) fn shared(&self) -> &Arc<ServiceShared> {
        &self.supervisor.shared
    }

    /// Listens on the first address that `address` names and the system allows. Each connection is
    /// decoded by a clone of `codec` and served by a handler from `make_handler`.
    ///
    /// An IPv6 listener takes IPv6 only, on every system. Listen twice to serve both kinds.
    pub fn listen<H: Handler>(
        &self,
        address: impl ToSocketAddrs,
        codec: impl Codec,
        make_handler: impl Fn() -> H + Send + Sync + 'static,
    ) -> io::Result<Listener> {
        self.listen_with(address, codec, SessionOptions::default(), make_handler)
    }

    /// Like [`listen`](Self::listen), with `options` for this listener's sessions.
    pub fn listen_with<H: Handler>(
        &self,
        address: impl ToSocketAddrs,
        codec: impl Codec,
        mut options: SessionOptions,
        make_handler: impl Fn() -> H + Send + Sync + 'static,
    ) -> io::Result<Listener> {
        let socket = bind(address)?;
        options.settings.is_on_loopback = socket.local_addr()?.ip().to_canonical().is_loopback();
        let encoder = Box::new(codec.clone());
        let endpoint = EndpointShared::new(self.shared().clone(), encoder, options, true);
        // Dropped after the supervisor's lock is released, since they own users' codecs.
        let mut closed = Vec::new();
        self.supervisor.add(|resources| {
            closed.extend(resources.listeners.extract_if(.., |listener| listener.is_closed()));
            let listener = Listener::open(socket, endpoint, codec, make_handler)?;
            resources.listeners.push(listener.clone());
            Ok(listener)
        })
    }

    /// A way to make outbound connections that speak `codec`.
    pub fn connector<C: Codec>(&self, codec: C) -> Connector<C> {
        Connector::new(self.shared().clone(), codec)
    }

    /// The registry that holds the service's metrics. Yours can go there too.
    pub fn metrics(&self) -> &Metrics {
        &self.shared().metrics
    }

    /// The logger that the service was built with.
    pub fn logger(&self) -> &Logger {
        &self.shared().logger
    }

    pub(crate) fn high_watermark(&self) -> usize {
        self.shared().limits.high_watermark
    }

    /// A context that the workers run, for actors, timers and jobs. Where there are several, each
    /// call gives the next. Leave running and stopping it to the service.
    pub fn context(&self) -> &IoContext {
        let contexts = &self.shared().contexts;
        &contexts[self.handed_out.fetch_add(1, Relaxed) % contexts.len()]
    }

    /// The open session that has `id`.
    pub fn find(&self, id: SessionId) -> Option<SessionHandle> {
        self.shared().find(id)
    }

    /// How many sessions have a socket, inbound and outbound, those that are closing included.
    pub fn session_count(&self) -> usize {
        self.shared().sessions.len()
    }

    /// How many sessions have ended with a FIN each way, and so with no reset and nothing unsent.
    /// A handler cannot tell, since its `on_close` comes before the FINs.
    pub fn clean_closes(&self) -> u64 {
        self.shared().stats.clean_closes.get()
    }

    /// How many frames each worker has given to handlers.
    pub fn frames_per_worker(&self) -> Vec<u64> {
        self.metrics().collect();
        self.shared().stats.tallies.iter().map(|tally| tally.by_worker.get()).collect()
    }

    /// Has the stop call `flush`, with the time that is left, after the handlers' `on_close` and
    /// before the FINs. It is the place to stop a store. Its error becomes the stop's.
    ///
    /// Every `on_close` comes first. A session that still owes replies after half of the drain
    /// timeout is closed without them. If a handler is stuck, the stop flushes and reports an error.
    /// Fails if the stop has begun.
    pub fn flush_on_stop(
        &self,
        flush: impl FnOnce(Duration) -> io::Result<()> + Send + 'static,
    ) -> io::Result<()> {
        self.supervisor.add(|resources| {
            resources.flushes.push(Box::new(flush));
            Ok(())
        })
    }

    /// Keeps `watcher`, a service that reports on this one, until this one has stopped.
    pub(crate) fn stop_last(&self, watcher: Self) -> io::Result<()> {
        // Dropping a service waits for its stop.
        self.after_stop(move |left| {
            watcher.supervisor.ask_to_stop(left);
            drop(watcher);
        })
    }

    /// Has the stop call `last`, with the time that is left, when the sessions and workers have gone.
    pub(crate) fn after_stop(
        &self,
        last: impl FnOnce(Duration) + Send + 'static,
    ) -> io::Result<()> {
        self.supervisor.add(|resources| {
            resources.last.push(Box::new(last));
            Ok(())
        })
    }

    /// Something that can ask for the stop from anywhere, a handler included.
    pub fn stop_handle(&self) -> StopHandle {
        StopHandle(self.supervisor.clone())
    }

    /// From now on SIGINT or SIGTERM (on Windows, Ctrl-C) stops this service, and a second signal
    /// ends the process at once with status 1. Call it before announcing that you are ready.
    pub fn stop_on_signal(&self) -> io::Result<()> {
        let mut signals = self.signals.lock().unwrap();
        if signals.is_none() {
            let handle = self.stop_handle();
            *signals = Some(signal::watch(move || handle.stop())?);
        }
        Ok(())
    }

    /// Waits for a signal, as in [`stop_on_signal`](Self::stop_on_signal), or for any other request
    /// to stop, and then for the stop to end.
    pub fn run_until_signal(&self) -> io::Result<()> {
        self.stop_on_signal()?;
        self.supervisor.wait()
    }

    /// Stops gracefully, and waits for that unless called on one of the service's own threads.
    ///
    /// 1. The listeners close.
    /// 2. Frames that have arrived are answered, handlers say goodbye, and queues and stores flush.
    ///    Accepted sessions go first, since they may need the outbound ones and the stores.
    /// 3. Each session sends its FIN and reads up to the peer's.
    /// 4. The workers are joined, and timers that have not fired are dropped.
    ///
    /// It ends as soon as that is done. Sessions left at the drain timeout are cut off, which is no
    /// error; a failed [flush](Self::flush_on_stop) is one. Stopping again gives the same result.
    ///
    /// This waits five seconds longer than the drain timeout at most, and then fails with `TimedOut`
    /// while the stop goes on. So it returns even in a job that a flush is waiting for.
    pub fn stop(&self) -> io::Result<()> {
        self.supervisor.ask_to_stop(Duration::MAX);
        self.supervisor.wait()
    }
}

impl Drop for NetworkService {
    fn drop(&mut self) {
        // Whoever cares how the flushes went calls `stop` first.
        let _ = self.stop();
    }
}

impl fmt::Debug for NetworkService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NetworkService").finish_non_exhaustive()
    }
}

fn bind(address: impl ToSocketAddrs) -> io::Result<sys::Listener> {
    let mut bound = Err(io::Error::new(io::ErrorKind::InvalidInput, "the name has no address"));
    for address in address.to_socket_addrs()? {
        bound = sys::Listener::bind(address);
        // The next address might be free, but then two servers would answer to one name.
        if !bound.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::AddrInUse) {
            break;
        }
    }
    bound
}

/// Asks a [`NetworkService`] to stop, from any thread.
///
/// ```
/// let service = strandline::net::NetworkService::builder().start()?;
/// let handle = service.stop_handle();
/// assert!(!handle.is_stopping());
/// service.context().post(move || handle.stop());
/// service.run_until_signal()?; // returns without one
/// assert!(service.stop_handle().is_stopping());
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct StopHandle(Arc<Supervisor>);

impl StopHandle {
    /// Begins the graceful stop, and returns without waiting for it.
    pub fn stop(&self) {
        self.0.ask_to_stop(Duration::MAX);
    }

    /// Whether the stop has been asked for, by anybody. It stays so.
    pub fn is_stopping(&self) -> bool {
        self.0.is_asked_to_stop()
    }
}

impl fmt::Debug for StopHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StopHandle").finish_non_exhaustive()
    }
}

/// Raises this process's soft limit on open files as far as it goes, and returns it. Each connection
/// takes one.
///
/// Call it before starting any thread: it also grows the descriptor table, which later would stall
/// every thread for tens of milliseconds.
///
/// ```
/// let limit = strandline::net::raise_open_file_limit()?;
/// println!("room for about {limit} connections");
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn raise_open_file_limit() -> io::Result<u64> {
    sys::limits::raise_open_files()
}
