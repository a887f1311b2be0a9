//! Executors and timers (chapters 3 to 6).
//!
//! | To run | Use |
//! | --- | --- |
//! | jobs on one state, in order, with no thread to spare | [`JobQueue`] |
//! | jobs in parallel, but in order for each key | [`KeyedDispatcher`], [`OrderedTaskQueue`] |
//! | a group of jobs that is waited for or cancelled as one | [`AsyncScope`] |
//! | a job later, or again and again | [`TimerQueue`], or [`TimerHeap`] in a loop of your own |

mod dispatcher_stats;
mod flush_budget;
mod job;
mod min_heap;
mod scope_error;
mod timer_error;
mod worker_thread;

#[cfg(not(feature = "mine-03"))]
mod job_queue;
#[cfg(feature = "mine-03")]
#[path = "../../exercises/03_job_queue/job_queue.rs"]
#[rustfmt::skip]
mod job_queue;
#[cfg(test)]
mod job_queue_tests;
#[cfg(all(test, not(feature = "mine-03")))]
mod test_job_queue;
#[cfg(all(test, feature = "mine-03"))]
#[path = "../../exercises/03_job_queue/test_job_queue.rs"]
#[rustfmt::skip]
mod test_job_queue;

#[cfg(not(feature = "mine-04"))]
mod keyed_dispatcher;
#[cfg(feature = "mine-04")]
#[path = "../../exercises/04_dispatcher/keyed_dispatcher.rs"]
#[rustfmt::skip]
mod keyed_dispatcher;
#[cfg(test)]
mod keyed_dispatcher_tests;

#[cfg(not(feature = "mine-04"))]
mod ordered_task_queue;
#[cfg(feature = "mine-04")]
#[path = "../../exercises/04_dispatcher/ordered_task_queue.rs"]
#[rustfmt::skip]
mod ordered_task_queue;
#[cfg(test)]
mod ordered_task_queue_tests;

#[cfg(not(feature = "mine-05"))]
mod async_scope;
#[cfg(feature = "mine-05")]
#[path = "../../exercises/05_scope/async_scope.rs"]
#[rustfmt::skip]
mod async_scope;
#[cfg(test)]
mod async_scope_tests;

#[cfg(not(feature = "mine-06"))]
mod timer_heap;
#[cfg(feature = "mine-06")]
#[path = "../../exercises/06_timers/timer_heap.rs"]
#[rustfmt::skip]
mod timer_heap;
#[cfg(test)]
mod timer_heap_tests;

#[cfg(not(feature = "mine-06"))]
mod period;
#[cfg(feature = "mine-06")]
#[path = "../../exercises/06_timers/period.rs"]
#[rustfmt::skip]
mod period;
#[cfg(test)]
mod period_tests;

#[cfg(not(feature = "mine-06"))]
mod timer_queue;
#[cfg(feature = "mine-06")]
#[path = "../../exercises/06_timers/timer_queue.rs"]
#[rustfmt::skip]
mod timer_queue;
#[cfg(test)]
mod timer_queue_tests;

pub use async_scope::AsyncScope;
pub use dispatcher_stats::DispatcherStats;
pub use job::Job;
pub use job_queue::{JobQueue, JobQueueBuilder};
pub use keyed_dispatcher::{DispatcherBuilder, KeyedDispatcher};
pub use ordered_task_queue::OrderedTaskQueue;
pub use period::ZeroPeriod;
pub(crate) use period::next_tick;
pub use scope_error::{JobsInFlight, SpawnError};
pub use timer_error::ScheduleError;
pub use timer_heap::{TimerHeap, TimerKey};
pub use timer_queue::{TimerHandle, TimerQueue};
