//! Runs servers and their clients on a simulated network, disk and clock (chapter 20).
//!
//! A scenario starts [hosts](host), each an ordinary program on the ordinary API, and talks to them
//! through a blocking [`TcpStream`]. The simulator runs it again and again, with other
//! [faults](Fault) and other thread schedules, and tells the story of the simplest run that fails.
//! No real socket, file or second is used.
//!
//! ```
//! use std::io::Write;
//! use strandline::net::{Handler, Lines, NetworkService, Session};
//! use strandline::sim::{self, Simulation, TcpStream};
//!
//! struct Echo;
//!
//! impl Handler for Echo {
//!     fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
//!         session.send(line);
//!     }
//! }
//!
//! Simulation::new().seeds(0..20).check(|| {
//!     let server = sim::host("server", || {
//!         let service = NetworkService::builder().threads(1).start()?;
//!         service.listen("0.0.0.0:9000", Lines::default(), || Echo)?;
//!         service.run_until_signal()
//!     });
//!     let mut stream = TcpStream::connect(server.addr(9000))?;
//!     stream.write_all(b"hello\n")?;
//!     assert_eq!(stream.read_line()?, "hello");
//!     Ok(())
//! });
//! ```
//!
//! A run ends when the scenario and all its [clients](client) have returned. It fails if a thread
//! panics, if a closure returns an error, or if it is still going at the time limit.
//!
//! # Limits
//!
//! - The simulator sees the engine, [`store::fs`](crate::store::fs), and the threads, locks and clock
//!   of [`explore`](crate::explore). `std`'s sockets, files, threads and clocks stay real, and so do
//!   host names and a logger's file. Never hold one of `std`'s locks across a call into the engine.
//! - A scenario must take the same steps whenever it gets the same decisions. Build its state inside
//!   it, and keep `HashMap`'s order out of it. For a random number, call [`choose`], and for
//!   the date, [`wall_clock`].
//! - Sockets and files behave as on Linux, on every system, but there are no links or permissions,
//!   and a file holds 1 GiB at most. Computing takes no time, and memory is sequentially consistent.
//! - There are no packets. Across a one-way partition, bytes go on flowing the other way, although
//!   real TCP would soon miss its acknowledgements.
//! - A search cuts a long read or write at 32 places at most, and is then never complete. Seeded runs
//!   cut it anywhere.
//! - A crash keeps changes to names in their order, and a disk never damages what it has synced.
//! - A run that ends in the middle of a service's stop leaks that service's memory.

// In reading order: what can go wrong, who decides, how it is told, and the machines that it
// happens to.
mod fault;

mod plan;

mod entry;

mod frames;

mod kernel;

// What a scenario can say, one run of it, many runs, and what comes of them.
mod host;

mod tcp;

mod websocket;

mod run;

#[cfg(not(feature = "mine-20"))]
mod shrink;
#[cfg(feature = "mine-20")]
#[path = "../../exercises/20_simulator/shrink.rs"]
#[rustfmt::skip]
mod shrink;

mod search;

mod report;

mod html;

mod failure;

mod board;

mod simulation;

#[cfg(test)]
mod conformance_tests;
#[cfg(test)]
mod disk_fault_tests;
#[cfg(test)]
mod failure_tests;
#[cfg(test)]
mod fault_tests;
#[cfg(test)]
mod generated_tests;
#[cfg(test)]
mod search_tests;
#[cfg(test)]
mod shrink_tests;
#[cfg(test)]
mod simulation_tests;

pub use crate::explore::thread::sleep;
pub use crate::explore::{Coverage, sometimes};
pub use crate::sys::simulated::wall_clock;
pub use failure::Failure;
pub use fault::Fault;
pub use host::{Client, Host, calm, choose, client, has_struck, host, note, now};
pub use report::Report;
pub use simulation::{Simulation, check};
pub use tcp::{TcpListener, TcpStream};
pub use websocket::WebSocketClient;
