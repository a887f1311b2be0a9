//! The timers of a context, of an actor and of a session, which differ only in where a callback
//! runs once it is due (chapter 12).
//!
//! Invariant: once `cancel` has returned `true`, the callback does not start again. A timer that is
//! due may still wait in a queue, so the cancellation is checked last, just before the callback.

use std::fmt;
use std::ops::ControlFlow;
use std::time::{self, Duration};

use crate::PanicHook;
use crate::exec::{TimerKey, ZeroPeriod, next_tick};
use crate::io::context::WeakContext;
use crate::io::{IoContext, QueuedJob};
use crate::sync::{Arc, Instant, Mutex};

/// Stands for "never" in longer delays, which an `Instant` may be unable to hold.
const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// Cancels a timer of an [`IoContext`] or an [`Actor`](crate::io::Actor).
///
/// Dropping it leaves the timer running.
///
/// ```
/// use std::time::Duration;
///
/// let context = strandline::io::IoContext::new()?;
/// let timer = context.post_after(Duration::from_secs(60), || unreachable!());
/// assert!(timer.cancel());
/// context.run(); // nothing is left to wait for
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Timer {
    context: WeakContext,
    status: Arc<Mutex<Status>>,
}

enum Status {
    /// Has a run to come. The key is that of its latest place in the heap.
    Live(Option<TimerKey>),
    Over,
}

impl Timer {
    /// Ends the timer, from any thread or from its own callback. Returns whether that was in time:
    /// `false` if it had been cancelled already, had ended, or was to run once and has started.
    /// It does not wait for a tick that is under way on another thread.
    pub fn cancel(&self) -> bool {
        let Status::Live(key) = self.end() else { return false };
        if let (Some(key), Some(context)) = (key, self.context.upgrade()) {
            context.remove_timer(key);
        }
        true
    }

    /// Once `delay` has passed, has `context` call `deliver`, which takes the timer to where its
    /// callback is to run, and [claims](Self::claim) it there.
    pub(crate) fn once(
        context: WeakContext,
        delay: Duration,
        deliver: impl FnOnce(Timer) + Send + 'static,
    ) -> Self {
        let timer = Self::new(context);
        let own = timer.clone();
        timer.arm(after(delay), Box::new(move || deliver(own)));
        timer
    }

    /// Whenever `tick` falls due, has `context` call `deliver`, which takes it to where it is to
    /// [run](Due::run).
    pub(crate) fn every<F: Send + 'static>(
        context: WeakContext,
        period: Duration,
        tick: F,
        deliver: impl Fn(Due<F>) + Send + Sync + 'static,
    ) -> Result<Self, ZeroPeriod> {
        if period.is_zero() {
            return Err(ZeroPeriod);
        }
        let (timer, period, deliver) = (Self::new(context), period.min(CENTURY), Arc::new(deliver));
        Due { timer: timer.clone(), at: after(period), period, tick, deliver }.arm();
        Ok(timer)
    }

    fn new(context: WeakContext) -> Self {
        Self { context, status: Arc::new(Mutex::new(Status::Live(None))) }
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(*self.status.lock().unwrap(), Status::Live(_))
    }

    fn end(&self) -> Status {
        std::mem::replace(&mut self.status.lock().unwrap(), Status::Over)
    }

    /// Takes the one run of a timer that does not repeat, unless `cancel` was first.
    pub(crate) fn claim(&self) -> bool {
        matches!(self.end(), Status::Live(_))
    }

    /// Puts `task` in the heap, unless the timer has been cancelled.
    fn arm(&self, deadline: Instant, task: Box<dyn QueuedJob>) {
        let Some(context) = self.context.upgrade() else { return };
        // Held across the insertion, so that a `cancel` either prevents it or finds its key.
        let mut status = self.status.lock().unwrap();
        let Status::Live(key) = &mut *status else { return };
        let added = context.add_timer(deadline, task);
        *key = added.as_ref().ok().copied();
        // A task that was refused is dropped after this, and its destructor may want the lock.
        drop(status);
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").finish_non_exhaustive()
    }
}

/// The deadline that lies `delay` from now, however long that is.
pub(crate) fn after(delay: Duration) -> Instant {
    Instant::now() + delay.min(CENTURY)
}

/// The next tick of a repeating timer. The one after it is armed only when this one has run, so a
/// busy actor or session collects no pile of them. Dropping it ends the timer.
pub(crate) struct Due<F> {
    timer: Timer,
    at: Instant,
    period: Duration,
    tick: F,
    deliver: Arc<dyn Fn(Due<F>) + Send + Sync>,
}

impl<F: Send + 'static> Due<F> {
    /// Unless the timer has been cancelled, has `call` run the tick with the time at which it was
    /// due. Unless that breaks, arms the first tick that has not been missed.
    pub fn run(mut self, call: impl FnOnce(&mut F, time::Instant) -> ControlFlow<()>) {
        if self.timer.is_live()
            && call(&mut self.tick, self.at.into()).is_continue()
            && let Some(next) = next_tick(self.at, self.period, Instant::now())
        {
            self.at = next;
            self.arm();
        }
    }

    /// Like [`run`](Self::run). A panic is reported to `panics`, and costs that one tick.
    pub fn run_caught(
        self,
        panics: &PanicHook,
        call: impl FnOnce(&mut F, time::Instant) -> ControlFlow<()>,
    ) {
        self.run(|tick, at| panics.catch(|| call(tick, at)).unwrap_or(ControlFlow::Continue(())));
    }

    fn arm(self) {
        self.timer.clone().arm(self.at, Box::new(move || self.deliver.clone()(self)));
    }
}

impl<F> Drop for Due<F> {
    fn drop(&mut self) {
        self.timer.end();
    }
}

impl IoContext {
    /// Runs `job` once `delay` has passed, never sooner. Until then it counts as work.
    pub fn post_after(&self, delay: Duration, job: impl FnOnce() + Send + 'static) -> Timer {
        Timer::once(self.downgrade(), delay, |timer| _ = timer.claim().then(job))
    }

    /// Runs `tick` every `period` until it breaks or is cancelled. It is given the time at which
    /// it was due. Ticks do not drift or overlap, and those missed in a stall are skipped. A panic
    /// is reported, and costs that one tick.
    pub fn repeat(
        &self,
        period: Duration,
        tick: impl FnMut(time::Instant) -> ControlFlow<()> + Send + 'static,
    ) -> Result<Timer, ZeroPeriod> {
        let panics = self.panic_hook().clone();
        Timer::every(self.downgrade(), period, tick, move |due| {
            due.run_caught(&panics, |tick, at| tick(at));
        })
    }
}
