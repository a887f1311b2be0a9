//! A concurrent network engine on `std` alone, and the course in which you build it.
//!
//! This is a whole chat server. Every line that a client sends goes to all of them:
//!
//! ```no_run
//! use strandline::net::{Handler, Lines, NetworkService, Session};
//!
//! struct Chat;
//!
//! impl Handler for Chat {
//!     fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
//!         session.broadcast(line);
//!     }
//! }
//!
//! fn main() -> std::io::Result<()> {
//!     let service = NetworkService::builder().start()?;
//!     service.listen("127.0.0.1:9000", Lines::default(), || Chat)?;
//!     service.run_until_signal()
//! }
//! ```
//!
//! Each layer uses only those above it, and is of use without those below:
//!
//! | Module | Has | Chapters |
//! | --- | --- | --- |
//! | [`explore`] | a tester that tries every interleaving of your threads | 2 |
//! | [`model`] | tests that write themselves from a sequential model | 2 |
//! | [`queue`] | a blocking queue, a channel, a lock-free ring | 1, 8 |
//! | [`exec`] | a flushing job queue, keyed dispatchers, scopes, timers | 3 to 6 |
//! | [`observe`] | per-thread metrics, a logger that does not block | 7, 8 |
//! | [`store`] | a write-ahead log, durable background tasks | 9 |
//! | [`io`] | the event loop on epoll, IOCP or kqueue; strands and actors | 10 to 13 |
//! | [`net`] | codecs, sessions, rooms, the service | 14 to 17 |
//! | [`relay`] | a NATS client, rooms across servers, the PROXY protocol | 24 |
//! | [`sim`] | a simulated network, disk and clock, with faults and crashes | 20 |
//! | [`web`] | WebSockets that survive a drop, and HTTP routes | 21, 22 |
//! | [`task`] | `async` tasks, timers and connections | 23 |
//!
//! What these modules export keeps working in later releases. What is hidden from this
//! reference (such as `sys` and `sync`), and the `mine-*` features, serve the
//! course and are outside that promise.

// A learner's file need not use every helper that the engine's own does.
#![cfg_attr(feature = "mine", allow(dead_code, unused_imports))]

pub mod explore;

#[doc(hidden)]
pub mod sync;

pub mod model;

// The command's tests include this file too, so it knows the library by its name.
#[cfg(test)]
mod contract;
#[cfg(test)]
mod contract_tests;
#[cfg(test)]
extern crate self as strandline;

mod unwind;

mod vec_map;
#[cfg(test)]
mod vec_map_tests;

#[doc(hidden)]
pub mod sys;

#[doc(hidden)]
pub mod json;

pub mod queue;

pub mod exec;

pub mod observe;

pub mod store;

pub mod io;

mod http;

pub mod net;

pub mod relay;

pub mod sim;

pub mod web;

pub mod task;

pub use unwind::PanicHook;
