//! The graceful stop, in four steps (chapter 17).
//!
//! Invariant: a peer that keeps reading gets everything that was sent to it and then a FIN, never a
//! reset, unless the drain timeout ends first. A connection that is no session, such as an HTTP
//! client's, is let go sooner: when its peer has acknowledged everything and fallen silent.

use std::cell::Cell;
use std::io;
use std::time::Duration;

use super::workers::{WaitGroup, WorkerPool};
use crate::net::close_reason::CloseReason;
use crate::net::endpoint::Listener;
use crate::net::machine::{Event, Stop, TICK};
use crate::net::session::{Command, ServiceShared, SessionShared};
use crate::sync::{Arc, Instant, thread};

/// The longest that sessions wait for the slowest of them at any one stage.
const LONGEST_STAGE: Duration = Duration::from_secs(1);
/// The time that workers have for what needs nothing from any peer, even when no time is left.
const PATIENCE: Duration = Duration::from_millis(200);

pub(super) type Flush = Box<dyn FnOnce(Duration) -> io::Result<()> + Send>;

/// What a service has been given to close. Each function is told the time that is left.
#[derive(Default)]
pub(super) struct Resources {
    pub listeners: Vec<Listener>,
    pub flushes: Vec<Flush>,
    /// They end what outlives the sessions, such as a service that reports on the stop.
    pub last: Vec<Box<dyn FnOnce(Duration) + Send>>,
}

/// A stop that is under way. Its times count from its beginning.
struct Stopping<'a> {
    service: &'a ServiceShared,
    began: Instant,
    next_tick: Cell<Duration>,
    /// The contexts have once failed to run out of work, so some job may be posting itself for ever.
    is_restless: Cell<bool>,
}

/// Stops within `time`. Returns the first error that may have cost a store some data.
pub(super) fn run(
    service: &ServiceShared,
    resources: Resources,
    workers: WorkerPool,
    time: Duration,
) -> io::Result<()> {
    let (next_tick, is_restless) = (Cell::new(TICK), Cell::new(false));
    let stop = Stopping { service, began: Instant::now(), next_tick, is_restless };

    // ANCHOR: steps
    // 1. Stop accepting.
    resources.listeners.iter().for_each(|listener| _ = service.panics.catch(|| listener.close()));
    service.begin_stopping();

    // 2. Answer and say goodbye. What sessions may depend on closes after them.
    let mut sessions = Vec::new();
    service.sessions.for_each(|_, session| sessions.push(session.clone()));
    sessions.sort_unstable_by_key(|session| (session.endpoint.is_inbound, session.id));
    let (outbound, inbound) =
        sessions.split_at(sessions.partition_point(|s| !s.endpoint.is_inbound));
    let has_stores = !resources.flushes.is_empty();
    let mut have_closed = stop.finish(inbound, has_stores || !outbound.is_empty(), time / 2);
    have_closed &= stop.finish(outbound, has_stores, time / 4 * 3);
    let mut flushed = Ok(());
    if has_stores && !have_closed {
        let cause = "a worker is stuck, so the stores were flushed before the last on_close";
        flushed = Err(io::Error::new(io::ErrorKind::TimedOut, cause));
    }
    for flush in resources.flushes {
        let outcome = service.panics.catch(|| flush(stop.until(time)));
        flushed = flushed.and(outcome.unwrap_or_else(|| Err(io::Error::other("a flush panicked"))));
    }

    // 3. Send FINs, and read up to the peers'.
    let have_ended = |event, end| stop.wait(&ask(&sessions, Stop::Fin, event), end);
    if !have_ended(None, time / 5 * 4) && !have_ended(Some(Event::Hurry), time) {
        stop.cut_off(&sessions);
    }

    // 4. Join.
    stop.wait_for_errands(time);
    stop.wait_for_rest(time);
    workers.join(sessions, stop.until(time).clamp(PATIENCE, LONGEST_STAGE));
    // ANCHOR_END: steps
    resources.last.into_iter().for_each(|end_within| end_within(stop.until(time)));
    flushed
}

// ANCHOR: ask
/// Asks `sessions` for `stage`, and tells them `event`. The group waits until they have reached it.
fn ask(sessions: &[Arc<SessionShared>], stage: Stop, event: Option<Event>) -> WaitGroup {
    let (group, guard) = WaitGroup::new();
    for session in sessions {
        session.command(Command::Stop(stage, guard.clone()));
        event.inspect(|&event| session.command(Command::Report(event)));
    }
    group
}
// ANCHOR_END: ask

impl Stopping<'_> {
    fn until(&self, end: Duration) -> Duration {
        end.saturating_sub(self.began.elapsed())
    }

    /// Has `sessions` answer and say goodbye by `end`. If they `must_close` by then, returns whether
    /// every handler has had its `on_close`.
    fn finish(&self, sessions: &[Arc<SessionShared>], must_close: bool, end: Duration) -> bool {
        // One stuck session must not use up everybody's time.
        let share = (self.until(end) / 5 * 2).min(LONGEST_STAGE);
        for stage in [Stop::Read, Stop::Goodbye] {
            let end = self.began.elapsed() + share;
            self.wait(&ask(sessions, stage, None), end);
            self.wait_for_rest(end);
        }
        if !must_close {
            return true;
        }
        let close = Some(Event::Close(CloseReason::Stopped));
        let latest = end.saturating_add((end / 3).clamp(PATIENCE, LONGEST_STAGE));
        let have_closed = self.wait(&ask(sessions, Stop::Close, None), end)
            || self.wait(&ask(sessions, Stop::Close, close), latest);
        self.wait_for_errands(end);
        // The jobs that the handlers have left may be on their way to a store.
        self.wait_for_rest(latest);
        have_closed
    }

    /// Ends the sessions that are left. That is waited for as long as they keep going.
    fn cut_off(&self, sessions: &[Arc<SessionShared>]) {
        let (mut left, abort) =
            (self.service.sessions.len(), Some(Event::Abort(CloseReason::Stopped)));
        self.service.logger.warn(format_args!("sessions cut off at the drain timeout: {left}"));
        let group = ask(sessions, Stop::Fin, abort);
        while !group.wait(PATIENCE) && self.service.sessions.len() < left {
            left = self.service.sessions.len();
        }
    }

    /// Whether all of `group` is done by `end`. The heartbeat goes on, so that dead peers are let go.
    fn wait(&self, group: &WaitGroup, end: Duration) -> bool {
        while !group.wait(self.until(end.min(self.next_tick.get()))) {
            if self.until(end).is_zero() {
                return false;
            }
            self.service.tick();
            self.next_tick.set(self.began.elapsed() + TICK);
        }
        true
    }

    /// Waits until `end` at most for the `async` routes whose clients have left.
    fn wait_for_errands(&self, end: Duration) {
        while std::sync::Arc::strong_count(&self.service.errands) > 1 && !self.until(end).is_zero()
        {
            thread::sleep(self.until(end).min(PATIENCE / 20));
        }
    }

    /// Waits until no context has work, unless that has failed before, and until `end` at most. A job
    /// may hop to a context that has been looked at, so it takes two looks between which nothing ran.
    fn wait_for_rest(&self, end: Duration) {
        let end = end.min(self.began.elapsed() + LONGEST_STAGE);
        let end =
            if self.is_restless.get() { end.min(self.began.elapsed() + PATIENCE / 4) } else { end };
        let contexts = self.service.contexts.iter();
        let look = || {
            contexts.clone().map(|c| c.wait_for_rest(self.until(end))).collect::<Option<Vec<_>>>()
        };
        while look().is_none_or(|first| Some(first) != look()) {
            if self.until(end).is_zero() {
                return self.is_restless.set(true);
            }
        }
    }
}
