//! `async` on the engine's own event loop (chapter 23).
//!
//! A task is a future that an [`IoContext`](crate::io::IoContext) polls whenever it has been woken.
//! Like a handler, it must not block. A [`Connection`] is a session that a task can await, and comes
//! from [`listen_async`](crate::net::NetworkService::listen_async) or
//! [`connect_async`](crate::net::Connector::connect_async).
//!
//! ```
//! use std::time::Duration;
//! use strandline::task::{block_on, sleep, spawn, timeout};
//!
//! block_on(async {
//!     let answer = spawn(async {
//!         sleep(Duration::from_millis(1)).await;
//!         42
//!     });
//!     assert_eq!(timeout(Duration::from_secs(60), answer).await, Ok(Ok(42)));
//! });
//! ```

// Each of these modules uses only the ones before it.

mod owner;

mod inline;

#[cfg(not(feature = "mine-23"))]
mod executor;
#[cfg(feature = "mine-23")]
#[path = "../../exercises/23_async/executor.rs"]
#[rustfmt::skip]
mod executor;

mod spawn;

mod block_on;

mod race;

mod time;

#[cfg(not(feature = "mine-23"))]
mod monitor;
#[cfg(feature = "mine-23")]
#[path = "../../exercises/23_async/monitor.rs"]
#[rustfmt::skip]
mod monitor;

mod locks;

mod channel;

mod durable;

mod connection;

mod routes;

#[cfg(test)]
mod executor_tests;
#[cfg(test)]
mod lives_tests;
#[cfg(test)]
mod monitor_tests;
#[cfg(test)]
mod spawn_tests;
#[cfg(test)]
mod time_tests;

pub use block_on::block_on;
pub use channel::{ChannelReceiver, ChannelSender, channel};
pub use connection::{AsyncHandler, Connection, RecvError, Sender};
pub use locks::{Mutex, MutexGuard, Semaphore, SemaphorePermit};
pub use race::{Either, join, race};
pub use spawn::{JoinError, JoinHandle, spawn, yield_now};
pub use time::{TimedOut, sleep, timeout};
