//! Every fact that decides a session's life, and the rules that follow from them (chapters 15, 17).
//!
//! A turn tells the [`Machine`] what has happened, as an [`Event`], and asks it what to do next, as
//! an [`Action`]. Nothing here touches a socket, a lock or a clock, so a test can visit every value
//! that the machine can have.

// Each of these modules uses only the ones before it.

#[cfg(not(feature = "mine-17"))]
mod heartbeat;
#[cfg(feature = "mine-17")]
#[path = "../../../exercises/17_shutdown/heartbeat.rs"]
#[rustfmt::skip]
mod heartbeat;

mod watch;

mod vocabulary;

mod facts;

mod events;

#[cfg(not(feature = "mine-17"))]
mod closing;
#[cfg(feature = "mine-17")]
#[path = "../../../exercises/17_shutdown/closing.rs"]
#[rustfmt::skip]
mod closing;

mod actions;

#[cfg(test)]
mod closing_tests;
#[cfg(test)]
mod figure_tests;
#[cfg(test)]
mod heartbeat_tests;
#[cfg(test)]
mod test_world;
#[cfg(test)]
mod values_tests;
#[cfg(test)]
mod watch_tests;

pub(super) use facts::Machine;
pub(super) use heartbeat::{Alarm, Heartbeat, NEVER, TICK, Timeouts, Wait, ticks};
pub(super) use vocabulary::{Access, Action, Backlog, Call, Event, Load, Stop};
pub(super) use watch::Watch;
