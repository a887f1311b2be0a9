//! Metrics and logging that stay off the hot path (chapters 7 and 8).
//!
//! Both make the frequent side cheap by making the rare side work. A [`Counter`] is written to a
//! cache line of the thread's own and summed when someone reads it. A [`Logger`] leaves its message
//! in a ring, and the [`AsyncLogger`]'s thread makes the system calls.

#[cfg(not(feature = "mine-07"))]
mod cache_padded;
#[cfg(feature = "mine-07")]
#[path = "../../exercises/07_metrics/cache_padded.rs"]
#[rustfmt::skip]
mod cache_padded;
#[cfg(not(feature = "mine-07"))]
mod counter;
#[cfg(feature = "mine-07")]
#[path = "../../exercises/07_metrics/counter.rs"]
#[rustfmt::skip]
mod counter;
#[cfg(not(feature = "mine-07"))]
mod histogram;
#[cfg(feature = "mine-07")]
#[path = "../../exercises/07_metrics/histogram.rs"]
#[rustfmt::skip]
mod histogram;
mod metrics;
#[cfg(not(feature = "mine-07"))]
mod per_thread;
#[cfg(feature = "mine-07")]
#[path = "../../exercises/07_metrics/per_thread.rs"]
#[rustfmt::skip]
mod per_thread;
mod prometheus;
mod quantiles;
mod snapshot;

mod async_logger;
#[cfg(not(feature = "mine-08"))]
mod log_queue;
#[cfg(feature = "mine-08")]
#[path = "../../exercises/08_logger/log_queue.rs"]
#[rustfmt::skip]
mod log_queue;
mod log_writer;
mod logger;
mod record;

pub use async_logger::{AsyncLogger, AsyncLoggerBuilder};
pub use cache_padded::CachePadded;
pub use counter::{Counter, Gauge};
pub use histogram::Histogram;
pub use logger::Logger;
pub(crate) use metrics::Collector;
pub use metrics::Metrics;
pub use quantiles::ParseSnapshotError;
pub use record::Level;
pub(crate) use record::date;
pub use snapshot::HistogramSnapshot;

#[doc(inline)]
pub use crate::__debug as debug;

#[cfg(test)]
mod async_logger_tests;
#[cfg(test)]
mod cache_padded_tests;
#[cfg(test)]
mod counter_tests;
#[cfg(test)]
mod histogram_tests;
#[cfg(test)]
mod log_queue_tests;
#[cfg(test)]
mod metrics_tests;
#[cfg(test)]
mod per_thread_tests;
#[cfg(test)]
mod record_tests;
#[cfg(test)]
mod snapshot_tests;
