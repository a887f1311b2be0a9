//! What every scenario does with its server: start it, doubt it, and see it settle (chapter 20).

use std::io;
use std::time::Duration;

use strandline::net::{NetworkService, ServiceBuilder, Topology};
use strandline::sim::{self, Fault, Host};

pub const PORT: u16 = 9000;

/// Longer than anything that a fault began before the calm, and the restart that may follow it.
const TIME_TO_SETTLE: Duration = Duration::from_secs(20);

/// The faults after which a client may find its connection refused, broken or timed out.
const DISRUPTIONS: [Fault; 10] = [
    Fault::Reset,
    Fault::RefusedConnect,
    Fault::NoDescriptors,
    Fault::Partition,
    Fault::SlowLine,
    Fault::Pause,
    Fault::Kill,
    Fault::Crash,
    Fault::FailedSync,
    Fault::FullDisk,
];

/// Starts a host whose service has workers of the run's choosing. `listen` sets it to work.
pub fn start(
    builder: fn() -> ServiceBuilder,
    listen: fn(&NetworkService) -> io::Result<()>,
) -> Host {
    let workers = [(1, Topology::PerWorker), (2, Topology::PerWorker), (2, Topology::Shared)];
    let (threads, topology) = workers[sim::choose(workers.len())];
    sim::host("server", move || {
        let service = builder().threads(threads).topology(topology).start()?;
        listen(&service)?;
        service.run_until_signal()
    })
}

/// Passes a client's error on, unless a fault explains it.
pub fn unless_disrupted(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| {
        sim::note(format_args!("gives up: {error}"));
        let is_early = error.kind() == io::ErrorKind::ConnectionRefused
            && [Fault::SlowSync, Fault::RefusedRename].into_iter().any(sim::has_struck);
        if is_early || DISRUPTIONS.into_iter().any(sim::has_struck) { Ok(()) } else { Err(error) }
    })
}

/// Once the clients have gone: ends the faults, and checks that the server ends every session.
pub fn settle(server: Host) {
    sim::calm();
    sim::sleep(TIME_TO_SETTLE);
    assert!(server.is_running(), "the server is not back");
    assert_eq!(server.connections(), 0, "a session has outlived its client");
}

/// Checks that Ctrl-C ends the server without an error.
pub fn stop(server: Host) {
    server.interrupt();
    server.wait();
}
