//! A service's options (chapter 17).

use std::io;
use std::time::Duration;

use super::network_service::NetworkService;
use crate::net::session::{Limits, ServiceShared};
use crate::observe::{Logger, Metrics};

/// More workers than this is surely a mistake.
const MOST_THREADS: usize = 1024;

/// How a service's workers share the sessions.
///
/// ```
/// use strandline::net::{NetworkService, Topology};
///
/// let service = NetworkService::builder().topology(Topology::Shared).start()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topology {
    /// Each worker has a context of its own, and sessions are assigned round robin. The cheaper of the two.
    #[default]
    PerWorker,
    /// All workers run one context. A slow handler holds up no other session while a worker is free.
    Shared,
}

/// The options for a [`NetworkService`].
///
/// ```
/// use std::time::Duration;
///
/// let service = strandline::net::NetworkService::builder()
///     .threads(2)
///     .idle_timeout(Duration::from_secs(600))
///     .max_connections(10_000)
///     .start()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing runs until `start` is called"]
pub struct ServiceBuilder {
    threads: usize,
    topology: Topology,
    limits: Limits,
    logger: Logger,
    metrics: Option<Metrics>,
}

impl Default for ServiceBuilder {
    fn default() -> Self {
        let threads = crate::sync::thread::available_parallelism().map_or(4, usize::from);
        let (topology, limits, logger) = Default::default();
        Self { threads: threads.min(MOST_THREADS), topology, limits, logger, metrics: None }
    }
}

impl NetworkService {
    /// The options, all with defaults.
    pub fn builder() -> ServiceBuilder {
        ServiceBuilder::default()
    }
}

impl ServiceBuilder {
    /// How many workers to run, from 1 to 1,024. The default is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How the workers share the sessions.
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Closes an accepted session whose peer sends no frame for this long, or takes no bytes while
    /// its backlog is over the pause mark. The default is 30 s, and zero turns it off.
    ///
    /// A slow transfer is not idle. The bytes of an unfinished frame, and those that the peer takes of
    /// a backlog, the kernel's included, keep its session open at 256 bytes a second or more.
    ///
    /// Any session that is closing gives its peer this long to take some more of the last bytes.
    /// Where it is off, the drain timeout stands in for it there.
    ///
    /// It is counted in ticks of a quarter second, so it may end up to half a second late, or up to
    /// 25 ms early if it began just before a tick that was late.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle_timeout = timeout;
        self
    }

    /// How long a stop may take, and how long a closing session waits for the FIN of a peer that has
    /// taken everything. The default is 5 s. With zero, a stop cuts every session off.
    pub fn drain_timeout(mut self, timeout: Duration) -> Self {
        self.limits.drain_timeout = timeout;
        self
    }

    /// The most accepted sessions at one time, at least 1. Newcomers wait in the system's backlog.
    /// By default only the system's limit on open files applies.
    ///
    /// Each resumable session that is away lets in one more connection, up to four, so that its peer
    /// can come back. A newcomer that is already waiting gets that place first.
    pub fn max_connections(mut self, connections: usize) -> Self {
        self.limits.max_connections = connections;
        self
    }

    /// The most memory to hold for all peers together: half frames, backlogs, and the jobs that
    /// their frames have led to. A broadcast's buffer counts once. The default is 1 GiB.
    ///
    /// Past it, the sessions that hold most are cut off. While jobs fill half of it, nobody is read.
    pub fn max_buffered(mut self, bytes: usize) -> Self {
        self.limits.max_buffered = bytes;
        self
    }

    /// A session is not read while more than this many bytes of replies to its own frames wait for
    /// its peer to take them. Other output does not count. The default is 256 KiB.
    pub fn pause_mark(mut self, bytes: usize) -> Self {
        self.limits.pause_mark = bytes;
        self
    }

    /// A session whose backlog passes this many bytes is cut off. The default is 16 MiB.
    pub fn high_watermark(mut self, bytes: usize) -> Self {
        self.limits.high_watermark = bytes;
        self
    }

    /// A session whose backlog passes this many frames is cut off. By default there is no such limit.
    pub fn high_watermark_frames(mut self, frames: usize) -> Self {
        self.limits.high_watermark_frames = frames;
        self
    }

    /// Where to report panics, peers that are cut off and listeners that cannot accept. By default,
    /// nowhere.
    pub fn logger(self, logger: Logger) -> Self {
        Self { logger, ..self }
    }

    /// The registry for the service's metrics. By default it has one of its own.
    pub fn metrics(self, metrics: Metrics) -> Self {
        Self { metrics: Some(metrics), ..self }
    }

    /// Starts the workers. Fails on an option out of range, or if the system has no threads or
    /// descriptors left.
    pub fn start(self) -> io::Result<NetworkService> {
        let Self { threads, topology, limits, logger, metrics } = self;
        let refuse = |why: String| Err(io::Error::new(io::ErrorKind::InvalidInput, why));
        if !(1..=MOST_THREADS).contains(&threads) {
            return refuse(format!("threads must be from 1 to {MOST_THREADS}, not {threads}"));
        }
        if limits.max_connections == 0 {
            return refuse("max_connections must be at least 1".to_owned());
        }
        let contexts = if topology == Topology::Shared { 1 } else { threads };
        let shared =
            ServiceShared::new((contexts, threads), limits, metrics.unwrap_or_default(), logger)?;
        NetworkService::start(shared)
    }
}
