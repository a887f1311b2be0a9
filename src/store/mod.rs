//! Work that survives a crash (chapter 9).
//!
//! A [`Wal`] makes records durable. A [`DbTaskQueue`] keeps [`Task`]s in one until a [`TaskSink`]
//! has stored their effects, for instance in a snapshot written with [`replace_file`].

mod checksum;
mod db_task_queue;
mod error;
mod format;
mod log_file;
mod recovery;
mod replace;
mod task;
mod task_options;
mod task_workers;
#[cfg(not(feature = "mine-09"))]
mod wal;
#[cfg(feature = "mine-09")]
#[path = "../../exercises/09_wal/wal.rs"]
#[rustfmt::skip]
mod wal;

pub use crate::sys::fs;
pub use checksum::crc32;
pub use db_task_queue::DbTaskQueue;
pub use error::StoreError;
pub use recovery::Recovery;
pub use replace::replace_file;
pub use task::{Task, TaskSink};
pub use task_options::DbTaskOptions;
pub use wal::Wal;

#[cfg(test)]
mod fixture;
#[cfg(test)]
pub(crate) mod scratch;

#[cfg(test)]
mod db_task_queue_tests;
#[cfg(test)]
mod format_tests;
#[cfg(test)]
mod log_file_tests;
#[cfg(test)]
mod simulated_tests;
#[cfg(all(test, not(feature = "mine-09")))]
mod test_wal;
#[cfg(all(test, feature = "mine-09"))]
#[path = "../../exercises/09_wal/test_wal.rs"]
#[rustfmt::skip]
mod test_wal;
#[cfg(test)]
mod wal_generated_tests;
#[cfg(test)]
mod wal_recovery_tests;
#[cfg(test)]
mod wal_tests;
