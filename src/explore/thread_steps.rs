//! What threads and the clock do in the model.
//!
//! Invariant: a thread that is spawned from an explored thread is explored too.

use std::any::Any;
use std::panic::Location;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use super::explored::{Model, current, me, unwind_if_cancelled};
use super::footprint::{Footprint, Mode, Object};
use super::hook::{Body, Director, Spawned, ThreadSteps};
use super::memory::Channel;
use super::schedule::EXIT;
use super::thread_state::Wait;
use super::trace::Op;
use super::world::Phase;
use super::{carrier, panics};

impl ThreadSteps for Model {
    fn is_explored(&self) -> bool {
        current().is_some()
    }

    fn step(&self, label: &'static str) {
        drop(me().step(label, Footprint::EVERYTHING));
    }

    fn spawn(&self, name: Option<String>, body: Body) -> io::Result<Spawned> {
        let outcome = Arc::new(Mutex::new(None));
        let theirs = Arc::clone(&outcome);
        let body = Box::new(move || {
            let outcome = panics::catch(|| {
                // A thread may be cancelled before it has begun.
                drop(unwind_if_cancelled(me().lock()));
                body();
            });
            *theirs.lock().unwrap() = Some(outcome);
            // If the handle is gone, this drops a panic's payload, which is the user's code too.
            let _ = panics::catch(|| drop(theirs));
        });
        // Only the threads' numbers can tell a spawn from one that came a step later.
        let me = me();
        let mut world = me.pause_if_fine(me.lock(), Footprint::of(Object::Threads, Mode::Write));
        world.me().place = Location::caller();
        world.count_step();
        let index = world.threads.len();
        let thread = carrier::spawn(&me.scheduler, &mut world, name, body)?;
        world.log(Op::Thread("spawn", index));
        // The new thread can run before this one's first operation, so that is worth a choice now.
        world.me().starting = false;
        if world.rules.fine_steps {
            // The reduction must know each thread's next step, so the new one runs up to its first.
            (world.running, world.resume) = (index, Some(me.index));
            world = me.hand_over(world, Some(index));
        }
        me.stop_if_halted(world);
        Ok(Spawned { index, thread, outcome })
    }

    fn join(&self, thread: &Spawned) -> thread::Result<()> {
        let me = me();
        let mut world = me.pause(me.lock(), Wait::Join(thread.index), Footprint::NOTHING);
        world.log(Op::Thread("join", thread.index));
        world.with_memory(|memory, me| memory.join_thread(me, thread.index));
        let is_ending = world.phase == Phase::Ending;
        drop(world);
        let outcome = thread.take_outcome();
        if is_ending && outcome.is_err() && thread::panicking() {
            // A destructor that unwrapped this would abort the process, so it stays here.
            drop(me.pause(me.lock(), Wait::Join(me.index), Footprint::NOTHING));
        }
        outcome
    }

    /// Only this can tell a thread that has taken its last step from one that has ended. So that
    /// decision waits until it asks, and other scenarios do not pay for it.
    fn is_finished(&self, thread: &Spawned) -> bool {
        let (me, index) = (me(), thread.index);
        let mut world = me.step("is_finished", Footprint::EVERYTHING);
        if !thread.has_outcome() {
            return false;
        }
        let is_gone = world.threads[index].gone || world.choose(EXIT, 2, 1) == 0;
        world.threads[index].gone = is_gone;
        if is_gone {
            world.with_memory(|memory, me| memory.join_thread(me, index));
        } else if let Some(end) =
            world.trace.iter_mut().find(|s| s.thread == index && s.op == Op::End)
        {
            end.op = Op::Plain("(preempted before its end)");
        }
        is_gone
    }

    fn name(&self) -> Option<String> {
        me().lock().me().name.clone()
    }

    fn yield_now(&self) {
        let me = me();
        let mut world = me.pause(me.lock(), Wait::Others, Footprint::NOTHING);
        world.retries += 1;
        world.log(Op::Plain("yield"));
    }

    fn sleep(&self, duration: Duration) {
        let me = me();
        let footprint = Footprint { is_everything: duration.is_zero(), ..Footprint::NOTHING };
        let mut world = me.pause(me.lock(), Wait::Nothing, footprint);
        world.log(Op::Plain("sleep"));
        world.begin_wait(Wait::Clock, Some(duration), Footprint::NOTHING);
        me.switch(world);
    }

    fn park(&self, timeout: Option<Duration>) {
        let me = me();
        let token = Footprint::of(Object::Token(me.index), Mode::Write);
        let footprint = Footprint { is_everything: timeout == Some(Duration::ZERO), ..token };
        let mut world = me.pause(me.lock(), Wait::Nothing, footprint);
        world.log(Op::Plain("park"));
        if !world.me().unparked {
            world.begin_wait(Wait::Unpark, timeout, token);
            world = me.switch(world);
        }
        if mem::take(&mut world.me().unparked) {
            world.with_memory(|memory, me| memory.acquire(me, Channel::Unpark(me)));
        }
    }

    fn unpark(&self, thread: &thread::Thread) {
        let me = me();
        let world = me.lock();
        let index = world.index_of(thread);
        let token = index.map(|index| Footprint::of(Object::Token(index), Mode::Write));
        let mut world = me.pause(world, Wait::Nothing, token.unwrap_or(Footprint::EVERYTHING));
        let Some(index) = index else { return thread.unpark() };
        world.log(Op::Thread("unpark", index));
        world.threads[index].unparked = true;
        world.with_memory(|memory, me| memory.release(me, Channel::Unpark(index)));
        if world.threads[index].wait == Wait::Unpark {
            world.wake(index);
        }
    }

    fn now(&self) -> Instant {
        let me = me();
        // Whatever moves the clock races with every step, and so with this one.
        let mut world = me.pause_if_fine(me.lock(), Footprint::NOTHING);
        let clock = world.clock;
        // Counted, so that a loop that only watches the clock fails and does not hang.
        world.count_step();
        me.stop_if_halted(world);
        me.scheduler.epoch + clock
    }

    fn set_in_waker(&self, is_in_waker: bool) -> bool {
        let me = me();
        let mut world = me.lock();
        mem::replace(&mut world.me().is_in_waker, is_in_waker)
    }

    fn sometimes(&self, label: &'static str, is_so: bool) {
        let me = me();
        let mut world = me.lock();
        match &world.director {
            Some(director) if world.phase == Phase::Running => director.sometimes(label, is_so),
            _ => *world.sometimes.or_default(label) |= is_so,
        }
    }

    fn panic_caught(&self, payload: &(dyn Any + Send)) {
        panics::panic_caught(payload);
    }

    fn is_directed(&self) -> bool {
        current().is_some_and(|me| me.is_directed)
    }

    fn director(&self) -> Option<Arc<dyn Director>> {
        me().lock().director.clone()
    }
}
