//! Decides which thread takes the next step, and when time passes.
//!
//! Invariant: option 0 is the running thread if it can go on, so the default preempts nobody.

use std::time::Duration;

use super::footprint::{CLOCK, Footprint};
use super::schedule::THREADS;
use super::thread_state::Wait;
use super::trace::{FailureKind, Op};
use super::world::{Phase, World};
use crate::vec_map::VecMap;

/// After this many steps in a row a thread gives way, so that a spin with no hint in it can end.
const TIME_SLICE: usize = 200;

/// The same for a directed run, in which whole servers do long stretches of honest work.
const DIRECTED_TIME_SLICE: usize = 20_000;

/// After this many spins with nobody else to run, the spinners must be waiting for time to pass.
const SPINS_PER_TICK: usize = 32;

/// The same for a directed run, in which a spin may be a whole time slice.
const DIRECTED_SPINS: usize = 16;

/// How many steps a cancelled thread has to itself before the next one is cancelled too.
const STEPS_TO_UNWIND: usize = 5_000;

impl World {
    /// Makes the running thread wait for a wake-up, or for `timeout`. It will then touch `next`.
    pub fn begin_wait(&mut self, wait: Wait, timeout: Option<Duration>, next: Footprint) {
        let may_expire = self.rules.timeouts || wait == Wait::Clock;
        // A deadline too far off to count to never comes.
        let deadline = timeout.filter(|_| may_expire).and_then(|t| self.clock.checked_add(t));
        let me = self.me();
        (me.wait, me.next, me.deadline, me.timed_out) = (wait, next, deadline, false);

        if timeout == Some(Duration::ZERO) {
            // Even this takes a moment, or a loop that waits until `now > deadline` would not end.
            let soon = self.clock.saturating_add(Duration::from_nanos(1));
            self.me().deadline = Some(soon);
            self.retries += 1;
            self.advance_clock(soon);
        } else if wait != Wait::Clock && self.is_spurious(THREADS) {
            // Deciding now covers every later moment too, since the thread may be picked late.
            self.log(Op::Plain("(spurious wake-up)"));
            self.wake(self.running);
        }
    }

    /// Decides who runs next. `None` ends the run: all have finished, or it has failed.
    pub fn pick(&mut self) -> Option<usize> {
        self.count_step();
        match self.phase {
            Phase::Running => {}
            Phase::Halted => return None,
            Phase::Ending if self.can_run(0) => return Some(self.switch_to(0)),
            Phase::Ending if self.is_time_to_cancel() => {
                if let Some(next) = self.cancel_one() {
                    return Some(next);
                }
            }
            Phase::Ending => {}
        }
        if let Some(parent) = self.resume.take() {
            (self.me().starting, self.running) = (false, parent);
            return Some(parent);
        }
        if let Some(next) = self.unplayed_thread().or_else(|| self.thread_for_waker()) {
            self.begin_event(next);
            // A waker is no fresh start for a time slice.
            return Some(if next == self.running && self.director.is_some() {
                next
            } else {
                self.switch_to(next)
            });
        }
        let me = self.running;
        if self.has_used_its_slice() && self.me().wait == Wait::Nothing {
            self.me().wait = Wait::Others;
        }
        // A loop may do nothing but take locks, and must give way all the same.
        self.me().is_out_of_time = self.has_used_its_slice() && self.can_run(me);
        self.retries += usize::from(self.has_used_its_slice());
        let mut carry_on = !self.me().gives_way() && self.can_run(me);
        if std::mem::take(&mut self.me().starting) && carry_on && !self.rules.fine_steps {
            // To stop a thread before its first operation is the same as not to have started it.
            return Some(me);
        }
        if carry_on && self.phase == Phase::Ending {
            return Some(me);
        }
        loop {
            let ready = self.list_options(carry_on);
            if self.options.is_empty() {
                let quiet = self.threads.iter().position(|thread| thread.wait == Wait::Quiet);
                match (self.next_deadline(), quiet) {
                    (Some(deadline), _) => self.idle_until(deadline),
                    (None, Some(thread)) => {
                        self.idle_until(self.clock);
                        self.wake(thread);
                    }
                    (None, None) => return self.nobody_can_run(),
                }
                continue;
            }
            self.record_stop();
            // One more option: the threads that could run are so slow that a deadline passes.
            let may_be_early = self.rules.timeouts && self.rules.early_timeouts;
            let early = may_be_early.then(|| self.next_deadline()).flatten();
            self.options.extend(early.map(|_| CLOCK));
            let next = self.choose_thread(ready.max(1), if carry_on { 1 } else { ready.max(1) });
            self.begin_event(next);
            if next != CLOCK {
                return Some(self.hand_over(next, carry_on));
            }
            self.retries += 1;
            self.advance_clock(early?);
            // That was paid for as a preemption, so the switch that follows it is free.
            carry_on = false;
        }
    }

    /// Whoever calls a waker may hold a lock that the explorer cannot see, as the `futures` crate's
    /// locks do. So a thread that is in one goes on, or else the holder of the lock that it needs.
    fn thread_for_waker(&self) -> Option<usize> {
        if !self.rules.whole_wakers {
            return None;
        }
        let mut thread = self.threads.iter().position(|thread| thread.is_in_waker)?;
        for _ in 0..self.threads.len() {
            match self.threads[thread].wait {
                Wait::Others => break,
                _ if self.can_run(thread) => return Some(thread),
                Wait::Lock(claim) => {
                    thread = self.holds.iter().find(|it| it.claim.lock == claim.lock)?.thread
                }
                _ => break,
            }
        }
        None
    }

    fn has_used_its_slice(&self) -> bool {
        let is_at_work = self.director.is_some() && self.spins < DIRECTED_SPINS;
        let slice = if is_at_work { DIRECTED_TIME_SLICE } else { TIME_SLICE };
        let steps = self.steps - self.threads[self.running].picked_at;
        // One that polls under a lock may finish its look, or the others might never get the lock.
        let holds_a_lock = || self.holds.iter().any(|hold| hold.thread == self.running);
        steps > slice && (self.director.is_some() || steps > 2 * slice || !holds_a_lock())
    }

    /// Lists the threads that can run, the default first, and says how many have not yielded.
    fn list_options(&mut self, carry_on: bool) -> usize {
        self.options.clear();
        if carry_on {
            self.options.push(self.running);
        }
        let (mut delayed, mut yielded) = (Vec::new(), VecMap::new());
        for &thread in &self.live {
            // Most threads of a server are asleep, which is quick to see.
            let sleeps =
                matches!(self.threads[thread].wait, Wait::Notify { .. } | Wait::Wake | Wait::Clock);
            if sleeps || carry_on && thread == self.running || !self.can_run(thread) {
                continue;
            }
            let state = &self.threads[thread];
            if state.gives_way() {
                yielded.insert((state.picked_at, thread), thread);
            } else if state.is_delayed && self.director.is_some() {
                delayed.push(thread);
            } else {
                self.options.push(thread);
            }
        }
        // In a server, an effect passes through many threads. One preemption must be enough to keep a
        // thread waiting for all of that, so it comes last until nobody else can run.
        self.options.append(&mut delayed);
        let ready = self.options.len();
        // Spinners come last and take turns, or two could starve the thread they wait for.
        self.options.extend(yielded.values());
        ready
    }

    fn hand_over(&mut self, next: usize, could_carry_on: bool) -> usize {
        if could_carry_on && next == self.running {
            return next;
        }
        if could_carry_on {
            self.log(Op::Preempted);
            self.me().is_delayed = self.director.is_some();
        }
        if self.threads[self.options[0]].gives_way() {
            self.spins += 1;
            if self.director.is_some() {
                self.creep();
            } else if self.spins.is_multiple_of(SPINS_PER_TICK) {
                let later = self.clock.saturating_add(Duration::from_secs(1));
                self.pass_time(self.next_deadline().unwrap_or(later));
            }
        }
        self.switch_to(next)
    }

    /// Lets a little time pass for the spinners of a directed run. They may be watching for a timer
    /// of their own, so the clock must not jump: it moves by a 64th of the time that they have spun.
    fn creep(&mut self) {
        if self.spins <= DIRECTED_SPINS {
            self.spinning_since = self.clock;
            return;
        }
        let step = ((self.clock - self.spinning_since) / 64).max(Duration::from_millis(1));
        let later = self.clock.saturating_add(step);
        self.pass_time(self.next_deadline().map_or(later, |deadline| deadline.min(later)));
    }

    /// Whether spinning has moved the clock, which no footprint tells of.
    pub fn has_spun_out(&self) -> bool {
        self.spins >= SPINS_PER_TICK
    }

    fn switch_to(&mut self, next: usize) -> usize {
        self.running = next;
        (self.me().picked_at, self.me().is_delayed) = (self.steps, false);
        next
    }

    /// Lets time pass while nobody has work, in which stores arrive and ended threads go.
    fn idle_until(&mut self, time: Duration) {
        if self.director.is_some() {
            // The spin is over, but the next is recognised sooner.
            self.spins = self.spins.min(DIRECTED_SPINS - 2);
        }
        self.begin_event(CLOCK);
        self.pass_time(time);
    }

    fn pass_time(&mut self, time: Duration) {
        self.with_memory(|memory, _| memory.settle());
        self.threads.iter_mut().for_each(|thread| thread.gone |= thread.wait == Wait::Finished);
        self.advance_clock(time);
    }

    fn nobody_can_run(&mut self) -> Option<usize> {
        if self.phase == Phase::Ending {
            return self.cancel_one();
        }
        let any = |test: fn(Wait) -> bool| self.threads.iter().any(|thread| test(thread.wait));
        let message = if any(|wait| matches!(wait, Wait::Notify { .. } | Wait::Unpark)) {
            "deadlock: a thread waits for a wake-up that was lost or is never sent"
        } else if any(|wait| wait != Wait::Finished) {
            "deadlock: no thread can go on"
        } else {
            return None;
        };
        self.fail(FailureKind::Deadlock, message.into());
        self.pick()
    }

    /// Threads unwind one at a time. The others run as usual meanwhile, and only when that one
    /// waits, so a destructor that stops and joins its workers finds them as it left them.
    fn is_time_to_cancel(&self) -> bool {
        let is_unwinding = self.threads.iter().any(|t| t.cancelled && t.wait != Wait::Finished);
        let is_main_done = self.threads[0].wait == Wait::Finished;
        self.steps - self.cancelled_at > STEPS_TO_UNWIND && is_unwinding
            || is_main_done && !is_unwinding
    }

    /// Picks the oldest thread that is left, whatever it waits for, and tells it to unwind.
    fn cancel_one(&mut self) -> Option<usize> {
        let next = self.threads.iter().position(|t| !t.cancelled && t.wait != Wait::Finished)?;
        self.threads[next].cancelled = true;
        self.cancelled_at = self.steps;
        Some(self.switch_to(next))
    }
}
