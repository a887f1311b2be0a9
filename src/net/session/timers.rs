//! Timers that belong to a session, run in its turn and end with it (chapter 15).

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::handler::Handler;
use super::shared::Session;
use crate::exec::ZeroPeriod;
use crate::io::Timer;

impl Session<'_> {
    /// Runs `job` in this session's turn once `delay` has passed, unless the session has begun to
    /// close. `H` is the handler's type, as in [`post_to_handler`](super::SessionHandle::post_to_handler).
    pub fn post_after<H: Handler>(
        &mut self,
        delay: Duration,
        job: impl FnOnce(&mut H, &mut Session) + Send + 'static,
    ) -> Timer {
        let handle = self.handle();
        let timer = Timer::once(self.context().downgrade(), delay, move |timer| {
            let _ = handle.post_to_handler(move |handler, session| {
                if timer.claim() {
                    job(handler, session);
                }
            });
        });
        self.keep_timer(timer)
    }

    /// Like [`IoContext::repeat`](crate::io::IoContext::repeat), with each tick in this session's
    /// turn, until the session begins to close. A panic in a tick closes it.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use std::time::Duration;
    /// use strandline::net::{Handler, Session};
    ///
    /// struct Clock(u64);
    ///
    /// impl Handler for Clock {
    ///     fn on_open(&mut self, session: &mut Session) {
    ///         let tick = |clock: &mut Self, session: &mut Session, _due| {
    ///             clock.0 += 1;
    ///             session.send(clock.0.to_string());
    ///             ControlFlow::Continue(())
    ///         };
    ///         session.repeat(Duration::from_secs(1), tick).unwrap();
    ///     }
    ///
    ///     fn on_frame(&mut self, _session: &mut Session, _frame: &[u8]) {}
    /// }
    /// ```
    pub fn repeat<H: Handler>(
        &mut self,
        period: Duration,
        tick: impl FnMut(&mut H, &mut Session, Instant) -> ControlFlow<()> + Send + 'static,
    ) -> Result<Timer, ZeroPeriod> {
        let handle = self.handle();
        let timer = Timer::every(self.context().downgrade(), period, tick, move |due| {
            let _ = handle.post_to_handler(move |handler, session| {
                due.run(|tick, at| tick(handler, session, at));
            });
        })?;
        Ok(self.keep_timer(timer))
    }

    /// Notes `timer`, to be cancelled at the close.
    pub(crate) fn keep_timer(&mut self, timer: Timer) -> Timer {
        if self.core.machine.is_closing() {
            timer.cancel();
        }
        let timers = &mut self.core.extras().timers;
        if timers.len() == timers.capacity() {
            timers.retain(Timer::is_live);
            timers.reserve(timers.len());
        }
        timers.push(timer.clone());
        timer
    }
}
