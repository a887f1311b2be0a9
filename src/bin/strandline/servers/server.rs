//! What every server of `strandline serve` does: read the flags, announce itself, stop on a signal.
//!
//! Invariant: by the time `listening on` is printed, every port is bound and a signal is a graceful
//! stop. A script may act on that line at once.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};

use strandline::net::{Codec, Handler, NetworkService, ServiceBuilder, SessionOptions, Topology};
use strandline::observe::{AsyncLogger, Logger};
use strandline::relay::{Nats, NatsOptions, ProxyProtocol};

use crate::cli::terminal::{Output, PATIENCE, grouped};
use crate::cli::{Arguments, Error, Result, raise_open_file_limit, values, worker_threads};

/// The descriptors that a game keeps for its streams, listener, log and store.
const OWN_FILES: usize = 24;
/// Those for `--metrics`: a service of its own, and its 32 connections.
const METRICS_FILES: usize = 40;
/// Those for `--nats`: a service of its own, its link and its spares.
const NATS_FILES: usize = 8;

const TOPOLOGIES: [(&str, Topology); 2] =
    [("per-worker", Topology::PerWorker), ("shared", Topology::Shared)];

/// A service and its log, set up as the flags say, and not yet listening.
pub struct Server {
    // Fields are dropped in this order, so the log outlasts the service that writes to it.
    pub service: NetworkService,
    log: AsyncLogger,
    log_file: Option<String>,
    pub listen: SocketAddr,
    metrics: Option<SocketAddr>,
    pub sessions: SessionOptions,
    nats: Option<NatsOptions>,
    /// For the log's first line.
    summary: String,
    /// Says what to do with the address, below the lines that scripts read.
    pub advice: Option<fn(SocketAddr) -> String>,
}

impl Server {
    /// Starts the workers. What no flag sets is as `builder` has it. `--max-frame` and `--data` are
    /// left to the caller. No flag admits more than `client_limit` clients at once.
    pub fn start(
        arguments: &Arguments,
        mut builder: ServiceBuilder,
        client_limit: usize,
    ) -> Result<Self> {
        let listen = arguments.value("--listen", values::address)?;
        let listen = listen.unwrap_or((Ipv4Addr::LOCALHOST, 9000).into());
        let metrics = arguments.value("--metrics", values::address)?;
        // Not read with `value`, whose error would repeat a password.
        let nats = arguments.text("--nats").map(NatsOptions::new).transpose();
        let nats = nats.map_err(|error| Error::usage(format!("--nats is wrong: {error}")))?;
        let mut sessions = SessionOptions::default();
        if arguments.has("--proxy-protocol") {
            sessions = sessions.transport(ProxyProtocol::default);
        }
        let threads = worker_threads(arguments)?;
        if let Some(topology) = arguments.value("--topology", values::one_of(&TOPOLOGIES))? {
            builder = builder.topology(topology);
        }
        if let Some(timeout) = arguments.value("--idle-timeout", values::duration)? {
            builder = builder.idle_timeout(timeout);
        }
        if let Some(timeout) = arguments.value("--drain-timeout", values::duration)? {
            builder = builder.drain_timeout(timeout);
        }
        let connections = arguments.value("--max-connections", values::count)?;
        builder = builder.max_connections(connections.unwrap_or(client_limit).min(client_limit));
        if let Some(bytes) = arguments.value("--max-buffered", values::size)? {
            builder = builder.max_buffered(bytes);
        }

        strandline::sys::survive_file_size_limit();
        let open_files = grouped(raise_open_file_limit()?);
        let log_file = arguments.text("--log").map(str::to_owned);
        let log = match &log_file {
            Some(path) => AsyncLogger::builder().to_file(path)?,
            None => AsyncLogger::builder().stop_deadline(PATIENCE).to_stderr()?,
        };
        let service = builder.threads(threads).logger(log.logger()).start();
        let service = service.map_err(|error| Error::cannot("start the workers", &error))?;
        let summary = format!("workers {threads}, open-file limit {open_files}");
        Ok(Self { service, log, log_file, listen, metrics, sessions, nats, summary, advice: None })
    }

    /// A handle to the server's log.
    pub fn logger(&self) -> Logger {
        self.log.logger()
    }

    /// Connects to the broker, if `--nats` names one.
    pub fn connect_to_nats(&self) -> Result<Option<Nats>> {
        let Some(options) = self.nats.clone() else { return Ok(None) };
        let nats = Nats::connect(&self.service, options.credentials_from_env().no_echo());
        nats.map(Some).map_err(|error| {
            Error::failure(&error).advise(match error.kind() {
                ErrorKind::PermissionDenied => "Set NATS_USER and NATS_PASSWORD, or NATS_TOKEN.",
                ErrorKind::Unsupported => "Use a broker without TLS, on a private network.",
                _ => "Give --nats the broker's port for clients, which is usually 4222.",
            })
        })
    }

    /// Listens, says where, and serves until the stop has ended.
    pub fn run<H: Handler>(
        self,
        codec: impl Codec,
        make_handler: impl Fn() -> H + Send + Sync + 'static,
    ) -> Result {
        self.service.stop_on_signal()?;
        let listener =
            self.service.listen_with(self.listen, codec, self.sessions.clone(), make_handler);
        let listener = listener.map_err(|error| cannot_listen("--listen", self.listen, &error))?;
        let mut announcement = format!("listening on {}", listener.local_addr());
        if let Some(address) = self.metrics {
            let bound = self.service.serve_metrics(address);
            let bound = bound.map_err(|error| cannot_listen("--metrics", address, &error))?;
            announcement += &format!("\nmetrics on {bound}");
        }
        if let Some(advice) = self.advice {
            announcement += &format!("\n{}", advice(listener.local_addr()));
        }
        Output::Stdout.line_without_blocking(announcement);
        self.logger().info(format_args!("started on {}: {}", listener.local_addr(), self.summary));

        let stopped = self.service.run_until_signal();
        self.logger().info("stopped");
        // If the log that failed is stderr, there is nowhere left to say so.
        if let (Err(error), Some(path)) = (self.log.stop(), &self.log_file) {
            Output::Stderr
                .line_without_blocking(format!("warning: the log {path:?} is incomplete: {error}"));
        }
        Ok(stopped?)
    }
}

fn cannot_listen(flag: &str, address: SocketAddr, cause: &io::Error) -> Error {
    Error::cannot(format_args!("listen on {address}"), cause).advise(match cause.kind() {
        ErrorKind::AddrInUse => {
            format!("Stop the other server, or choose another port with {flag}.")
        }
        _ => format!("Choose another address with {flag}."),
    })
}

/// How many clients leave descriptors for a game's snapshot and a link to the broker. Without one, a
/// game would have to stop, as it does for a full disk.
pub(super) fn client_limit(arguments: &Arguments) -> Result<usize> {
    // A worker has a poller, a waker and a timer, and may be closing a socket that no longer counts
    // as a client.
    let workers = 4 * worker_threads(arguments)?;
    let scrapers = if arguments.has("--metrics") { METRICS_FILES } else { 0 };
    let link = if arguments.has("--nats") { NATS_FILES } else { 0 };
    let open_files = raise_open_file_limit()? as usize;
    // Under a very low limit, scrapers give way, so that some clients are still served.
    let spare = open_files.saturating_sub(OWN_FILES + workers + link);
    Ok((spare - scrapers.min(spare / 2)).max(1))
}
