//! What a scenario can say: start hosts and clients, and do things to them (chapter 20).

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use super::Fault;
use super::entry::{EntryKind, Place};
use super::kernel::Kernel;
use super::kernel::state::ip_of;
use super::kernel::system::{system, with_kernel};
use super::plan::SCENARIO;
use crate::explore::{self, directed, thread};

/// Starts a machine that runs `program`, and returns once that is waiting for something.
///
/// The host has an address and a disk of its own. To be reached from others, it must listen on
/// `0.0.0.0`. When `program` returns, the host's process ends, with all its threads.
///
/// A second after an injected crash or kill, `program` is called again. So it is if it returns an
/// error after a fault has made one of its calls fail or take long, as a supervisor would restart
/// it. Any other error fails the run.
///
/// # Panics
///
/// Outside a simulation, as do the other functions of this module.
#[track_caller]
pub fn host(name: &str, program: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Host {
    let host = Host(system().enter().add_host(name, Some(Arc::new(program))));
    host.start();
    host
}

/// Starts a machine that runs `body` once, alongside the caller, and that no fault crashes or pauses.
///
/// The run lasts until `body` returns, and fails if that is with an error. The scenario itself runs
/// on such a client, which is called `test`.
#[track_caller]
pub fn client<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Client<T> {
    let host = Host(system().enter().add_host(name, None));
    Client { host, thread: spawn_process(host.0, body) }
}

/// Adds a line to the story, in the caller's column.
#[track_caller]
pub fn note(text: impl Display) {
    let text = text.to_string();
    system().enter().log_as(EntryKind::Note, text);
}

/// The virtual time since the run began.
#[track_caller]
pub fn now() -> Duration {
    system();
    directed::now()
}

/// A number below `options` that the simulator picks: at random in a seeded run, while a search
/// counts any but 0 as a fault. Shrinking prefers 0, so let that be the plainest case.
#[track_caller]
pub fn choose(options: usize) -> usize {
    system().answers().choose(SCENARIO, options)
}

/// Whether `fault` has struck anywhere in this run. Use it to excuse an error only when there is a
/// cause for one. A silent crash counts as a crash too.
#[track_caller]
pub fn has_struck(fault: Fault) -> bool {
    let also = if fault == Fault::Crash { Fault::SilentCrash } else { fault };
    let kinds = [fault, also].map(EntryKind::Fault);
    system().enter().log.iter().any(|entry| kinds.contains(&entry.kind))
}

/// Injects no more faults in this run, and ends every pause, partition and slow line. A host that a
/// fault has brought down is back within a second. Then check that everything settles.
#[track_caller]
pub fn calm() {
    note("no more faults from here on");
    system().enter().calm();
}

/// A simulated machine.
///
/// ```
/// use strandline::sim;
/// use strandline::store::Wal;
///
/// sim::check(|| {
///     let server = sim::host("server", || {
///         let (wal, recovery) = Wal::open("events.wal")?;
///         assert_eq!(wal.append(b"started")?, recovery.records().len() as u64 + 1);
///         Ok(())
///     });
///     server.crash();
///     server.start();
///     Ok(())
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host(usize);

impl Host {
    /// The machine that the calling thread runs on.
    #[track_caller]
    pub fn current() -> Self {
        Self(system().enter().host)
    }

    /// Its address, which is in `10.0.0.0/8`.
    pub fn ip(self) -> IpAddr {
        ip_of(self.0)
    }

    /// Its address with `port`.
    pub fn addr(self, port: u16) -> SocketAddr {
        SocketAddr::new(self.ip(), port)
    }

    /// Whether it has a process: one that has started and has not returned, crashed or been killed.
    #[track_caller]
    pub fn is_running(self) -> bool {
        self.act(|kernel| kernel.hosts[self.0].process.is_some())
    }

    /// How many connections it has that its program has not closed, accepted or not.
    #[track_caller]
    pub fn connections(self) -> usize {
        self.act(|kernel| kernel.connections())
    }

    /// Runs its program again unless it is running, and returns once that is waiting for something.
    #[track_caller]
    pub fn start(self) {
        let system = system();
        let mut kernel = system.enter();
        let host = &mut kernel.hosts[self.0];
        if std::mem::take(&mut host.stays_down) && host.process.is_none() {
            host.paused_until = Duration::ZERO;
        }
        drop(kernel);
        start(self.0, Some(Location::caller()));
        // The clock moves only when every thread waits.
        thread::sleep(Duration::from_nanos(1));
    }

    /// Cuts its power. No destructor runs, its connections are reset, and its disk loses what was not
    /// synced. It stays down until [`start`](Self::start).
    #[track_caller]
    pub fn crash(self) {
        self.bring_down(Fault::Crash);
    }

    /// As [`crash`](Self::crash), but no reset is sent, as in a real power cut. A peer hears nothing
    /// until it sends something. Then it gets a reset if the host is back, or else times out after 924 s.
    #[track_caller]
    pub fn crash_silently(self) {
        self.bring_down(Fault::SilentCrash);
    }

    /// Ends its process as `kill -9` does. The system closes its sockets and keeps its unsynced
    /// writes. It stays down until [`start`](Self::start).
    #[track_caller]
    pub fn kill(self) {
        self.bring_down(Fault::Kill);
    }

    /// Sends it Ctrl-C, and returns at once. That ends `run_until_signal` gracefully, and a process
    /// that watches for no signal on the spot.
    #[track_caller]
    pub fn interrupt(self) {
        let watchers = self.act(|kernel| {
            kernel.hosts[self.0].stays_down = true;
            let process = kernel.hosts[self.0].process?;
            kernel.log("gets Ctrl-C");
            let watchers = kernel.processes[process].on_signal.iter().filter_map(Weak::upgrade);
            let watchers: Vec<_> = watchers.collect();
            if watchers.is_empty() {
                kernel.end_process(None);
            }
            Some((process, watchers))
        });
        if let Some((process, watchers)) = watchers {
            spawn_in(process, "signal", move || watchers.iter().for_each(|watcher| watcher()));
        }
    }

    /// Waits until it is not running.
    #[track_caller]
    pub fn wait(self) {
        let system = system();
        let purpose = format!("see {} exit", system.kernel().hosts[self.0].name);
        while self.is_running() {
            system.kernel().hosts[self.0].waiters.push(directed::me());
            system.wait(&purpose, None);
        }
    }

    /// Keeps its threads from running for `time`, and returns at once. Its sockets go on filling.
    #[track_caller]
    pub fn pause(self, time: Duration) {
        self.act(|kernel| kernel.pause(time));
    }

    /// Lets nothing pass between it and `other` until [`heal`](Self::heal). Bytes wait and are not
    /// lost; a connect times out after 127 s.
    #[track_caller]
    pub fn partition(self, other: Self) {
        self.act(|kernel| kernel.partition(other.0, (true, true), None));
    }

    /// As [`partition`](Self::partition), but only for what it sends to `other`.
    #[track_caller]
    pub fn partition_one_way(self, other: Self) {
        self.act(|kernel| kernel.partition(other.0, (true, false), None));
    }

    /// Ends a partition between it and `other`.
    #[track_caller]
    pub fn heal(self, other: Self) {
        self.act(|kernel| kernel.heal(other.0));
    }

    /// Makes the line between it and `other` slow: each connection carries `bytes_per_second` each way.
    ///
    /// # Panics
    ///
    /// If that is 0. To let nothing pass, use [`partition`](Self::partition).
    #[track_caller]
    pub fn throttle(self, other: Self, bytes_per_second: usize) {
        assert!(bytes_per_second > 0, "a line that carries nothing is a partition");
        self.act(|kernel| kernel.throttle(other.0, bytes_per_second));
    }

    /// Makes `fault` strike this host at its next chance, whether or not the simulation injects that
    /// kind. It takes the first of the forms that [`Fault`] lists. Each call orders one more.
    #[track_caller]
    pub fn inject(self, fault: Fault) {
        self.act(|kernel| kernel.hosts[self.0].ordered_faults.push(fault));
    }

    /// Sets its [wall clock](super::wall_clock), which runs on from there and jumps no more.
    #[track_caller]
    pub fn set_wall_clock(self, time: SystemTime) {
        self.act(|kernel| kernel.set_wall_clock(time));
    }

    /// What syncs have put on its disk of the file at `path`, which a power cut at this moment would
    /// leave. No other thread runs during the look.
    #[track_caller]
    pub fn synced_bytes(self, path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
        with_kernel(|kernel| kernel.synced_bytes(self.0, path.as_ref()))
    }

    #[track_caller]
    fn bring_down(self, cause: Fault) {
        self.act(|kernel| {
            kernel.hosts[self.0].stays_down = true;
            kernel.end_process(Some(cause));
        });
    }

    /// Has the kernel do something to this host, which the story shows in its column.
    #[track_caller]
    fn act<T>(self, action: impl FnOnce(&mut Kernel) -> T) -> T {
        let system = system();
        explore::step("act on a host");
        let mut kernel = system.enter();
        kernel.host = self.0;
        action(&mut kernel)
    }
}

/// A running [`client`]. Dropping this does not end it.
///
/// ```
/// strandline::sim::check(|| {
///     let ada = strandline::sim::client("ada", || Ok(7));
///     assert_eq!(ada.join(), 7);
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Client<T> {
    host: Host,
    thread: thread::JoinHandle<Option<T>>,
}

impl<T> Client<T> {
    /// The machine that it runs on.
    pub fn host(&self) -> Host {
        self.host
    }

    /// Waits for what it returns. If it fails, so has the run, and this does not return.
    #[track_caller]
    pub fn join(self) -> T {
        self.thread.join().ok().flatten().expect("the client has failed")
    }
}

/// Runs the program of `host`, unless it is running.
pub(super) fn start(host: usize, place: Option<Place>) {
    let system = system();
    let mut kernel = system.enter();
    let is_down = kernel.hosts[host].process.is_none();
    let Some(program) = kernel.hosts[host].program.clone().filter(|_| is_down) else { return };
    (kernel.host, kernel.place) = (host, place);
    kernel.log("starts");
    drop(kernel);
    spawn_process(host, move || program());
}

fn spawn_process<T: Send + 'static>(
    host: usize,
    main: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> thread::JoinHandle<Option<T>> {
    let system = system();
    let process = system.enter().start_process(host);
    let name = system.enter().hosts[host].name.clone();
    spawn_in(process, &name, move || {
        let outcome = main();
        let error = outcome.as_ref().err().map(ToString::to_string);
        // The process is about to be suspended, and this thread has yet to end.
        directed::set_group(0);
        let failure = system.enter().exit(process, error);
        failure.into_iter().for_each(directed::fail);
        outcome.ok()
    })
}

fn spawn_in<T: Send + 'static>(
    process: usize,
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> thread::JoinHandle<T> {
    let own = directed::group();
    directed::set_group(process);
    let spawned = thread::Builder::new().name(name.into()).spawn(body);
    directed::set_group(own);
    spawned.expect("the simulator cannot start a thread")
}
