//! Queues that carry values between threads (chapters 1 and 8).

mod backoff;
mod channel;
mod deadline;
mod error;
#[cfg(not(feature = "mine-01"))]
mod execution_queue;
#[cfg(feature = "mine-01")]
#[path = "../../exercises/01_queue/execution_queue.rs"]
#[rustfmt::skip]
mod execution_queue;
mod options;
#[cfg(not(feature = "mine-08"))]
mod ring;
#[cfg(feature = "mine-08")]
#[path = "../../exercises/08_logger/ring.rs"]
#[rustfmt::skip]
mod ring;

pub use channel::{Channel, Receiver, Sender};
pub(crate) use deadline::Deadline;
pub use error::{PopError, PushError};
pub use execution_queue::ExecutionQueue;
pub use options::{Backpressure, QueueOptions};
pub use ring::Ring;

#[cfg(test)]
mod channel_tests;
#[cfg(test)]
mod execution_queue_tests;
#[cfg(test)]
pub(crate) mod fifo;
#[cfg(test)]
mod ring_tests;
#[cfg(test)]
pub(crate) mod scenario;
