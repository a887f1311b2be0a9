// Exercise 6: Timers (book/src/ch06_timers.md)
//
// Write the missing bodies, one step at a time. The doc comments are the contract. You may
// add helpers and change private fields, but keep the signatures that others call.
//
//   1. Order and cancel deadlines
//   2. Give the memory back
//   3. Find the next tick
//   4. Sleep and fire
//   5. Repeat and cancel
//
// Grade it:  cargo run -- check 6   (or `watch 6`)
// Stuck?     cargo run -- hint 6
//
// Revision: 2
// As handed out: 954b83b3a9239d08

//! When a repeating timer is next due (chapter 6).
//!
//! Invariant: every tick lies a whole number of periods after the first, however late any ran.

// A body that is still to be written does not use its arguments.
#![allow(unused_variables, unused_mut)]

use std::error::Error;
use std::time::Duration;
use std::{fmt, io};

use crate::sync::Instant;

/// A repeating timer was refused because its period is zero: it would be due for ever.
///
/// ```
/// fn explain(error: strandline::exec::ZeroPeriod) -> String {
///     format!("cannot start the tick: {error}")
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ZeroPeriod;

impl fmt::Display for ZeroPeriod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the period of a repeating timer must be longer than zero")
    }
}

impl Error for ZeroPeriod {}

impl From<ZeroPeriod> for io::Error {
    fn from(error: ZeroPeriod) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}

/// The first instant after `now` that lies one or more whole periods after `previous_deadline`.
///
/// `None` means never: the clock cannot count that far, or `period` is zero.
pub(crate) fn next_tick(
    previous_deadline: Instant,
    period: Duration,
    now: Instant,
) -> Option<Instant> {
    todo!("step 3: next_tick")
}
