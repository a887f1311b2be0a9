//! Generated lives: a program and a peer drawn at random, and held to the promises in `model.rs`.
//!
//! They use the public API alone. `STRANDLINE_LIVES=100000 cargo test --release --lib generated_lives` runs that
//! many.

mod model;
mod peer;
mod plan;
mod program;
mod record;

use std::io;
use std::time::Duration;

use strandline::net::{NetworkService, Room, SessionOptions, Topology};
use strandline::sim::{self, Fault, Simulation};

use plan::{DRAIN, IDLE, PAUSE_MARK, Plan, SEND_BUFFER, WATERMARK};
use program::{Cipher, Program, Tagged};
use record::{Record, Seen};

/// Far longer than any plan takes.
const LONGEST_LIFE: Duration = Duration::from_secs(90);

/// Runs one life, and returns its plan and what was seen of it.
pub fn live() -> io::Result<(Plan, Vec<(Duration, Seen)>)> {
    strandline::explore::expect_panic("as planned");
    let (plan, record) = (Plan::draw(), Record::default());
    sim::note(format_args!("{plan:?}"));
    let service = NetworkService::builder()
        .threads(plan.threads)
        .topology(if plan.is_shared { Topology::Shared } else { Topology::PerWorker })
        .idle_timeout(IDLE)
        .drain_timeout(DRAIN)
        .start()?;
    let mut options = SessionOptions::default().send_buffer(SEND_BUFFER);
    options = options.pause_mark(PAUSE_MARK).high_watermark(WATERMARK);
    if plan.has_transport {
        options = options.transport(Cipher::default);
    }
    let program =
        Program { plan: plan.clone(), record: record.clone(), room: Room::new(Tagged('R')) };
    let listener =
        service.listen_with("0.0.0.0:9000", Tagged('A'), options, move || program.handler())?;
    let peer = peer::start(sim::Host::current().addr(listener.local_addr().port()), &plan, &record);

    let end = plan.stop_at.unwrap_or(LONGEST_LIFE);
    while sim::now() < end && (sim::now().is_zero() || service.session_count() > 0) {
        sim::sleep(Duration::from_millis(470).min(end - sim::now()));
        let Some(handle) = service.find(1.into()) else { continue };
        let backlog = handle.backlog();
        if handle.send("0 ").is_ok() {
            record.note(Seen::Backlog(backlog));
        }
    }
    record.note(Seen::StopBegan { sessions: service.session_count() });
    service.stop()?;
    record.note(Seen::StopEnded);
    peer.join();
    sim::sleep(Duration::from_secs(1));
    Ok((plan, record.take()))
}

#[test]
fn generated_lives_keep_every_promise() {
    let usual = if std::env::var_os("STRANDLINE_FULL").is_some() { 3000 } else { 150 };
    let lives = std::env::var("STRANDLINE_LIVES").map_or(usual, |lives| lives.parse().unwrap());
    // No bytes are delayed, so that the promises can say when things happen.
    let report = Simulation::new().without([Fault::Delay]).seeds(0..lives).check(|| {
        let (plan, record) = live()?;
        let broken = model::broken_promises(&plan, &record);
        assert!(broken.is_empty(), "{}", broken.join("\n"));
        Ok(())
    });
    println!("{report}");
}
