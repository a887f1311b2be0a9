//! The event loop, and the strands that keep order on it (chapters 12 and 13).
//!
//! An [`IoContext`] runs jobs, timers and socket events on whichever threads call
//! [`run`](IoContext::run). Jobs that share state go through a [`Strand`] or an [`Actor`].

#[cfg(not(feature = "mine-13"))]
mod actor;
#[cfg(feature = "mine-13")]
#[path = "../../exercises/13_strands/actor.rs"]
#[rustfmt::skip]
mod actor;
mod answer;
mod context;
mod fake_poller;
mod permit;
mod registry;
#[cfg(not(feature = "mine-12"))]
mod run_loop;
#[cfg(feature = "mine-12")]
#[path = "../../exercises/12_io_context/run_loop.rs"]
#[rustfmt::skip]
mod run_loop;
mod strand;
mod tenant;
mod timer;
mod work_guard;

pub use actor::Actor;
pub use answer::{Answer, Promise};
pub use context::IoContext;
pub use strand::Strand;
pub use timer::Timer;
pub use work_guard::WorkGuard;

pub(crate) use context::WeakContext;
pub(crate) use permit::{Account, Permit};
pub(crate) use registry::{Source, slot_of};
pub(crate) use run_loop::{QueuedJob, Threads};
pub(crate) use tenant::Tenant;
pub(crate) use timer::after;

#[cfg(test)]
mod actor_tests;
#[cfg(test)]
mod actor_timer_tests;
#[cfg(test)]
mod answer_tests;
#[cfg(test)]
mod context_tests;
#[cfg(test)]
mod permit_tests;
#[cfg(test)]
mod run_loop_tests;
#[cfg(test)]
mod scenario;
#[cfg(test)]
mod timer_tests;
