//! The threads on which explored ones run, and the driver that starts each run.
//!
//! Invariant: a carrier is used again only after a run in which every thread finished.

use std::panic::Location;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, thread};

use super::explored::{CURRENT, Explored, end_exit};
use super::hook::{Body, EXPLORATIONS};
use super::scheduler::{Carrier, Locked, Scheduler};
use super::thread_state::Wait;
use super::trace::Op;
use super::watchdog::Watchdog;
use super::world::World;
use crate::sys::fiber::Fiber;

/// Makes runs, on the thread that made it. Dropping it lets the idle carriers go.
pub(super) struct Driver {
    scheduler: Arc<Scheduler>,
    pub watchdog: Arc<Watchdog>,
}

impl Driver {
    pub fn new(watchdog: Arc<Watchdog>, fresh_threads: bool) -> Self {
        EXPLORATIONS.fetch_add(1, Relaxed);
        let scheduler = Scheduler::new(fresh_threads);
        watchdog.watch(&scheduler);
        Self { scheduler, watchdog }
    }

    /// Runs `main` and the threads that it spawns, until all have finished or the run halts.
    pub fn run(&mut self, world: World, main: Body) -> World {
        self.watchdog.stop_if_left();
        let mut locked = self.scheduler.lock();
        locked.0.world = Some(world);
        if let Err(error) = spawn(&self.scheduler, &mut locked, Some("main".into()), main) {
            panic!("the explorer cannot start a thread: {error}");
        }
        self.scheduler.driver.switch_to(&self.scheduler.successor(locked, Some(0)));

        let world = self.scheduler.lock().0.world.take().expect("the run has just ended");
        if self.scheduler.fresh_threads || world.threads.iter().any(|it| it.wait != Wait::Finished)
        {
            self.dismiss();
        }
        world
    }

    /// Ends the idle carriers. Those that are in the middle of a failed run never get another turn.
    fn dismiss(&mut self) {
        let carriers = std::mem::take(&mut self.scheduler.lock().0.carriers);
        for Carrier { fiber, body, is_idle, .. } in carriers {
            // A thread of a failed run that never started. Its destructors must not run either.
            body.into_iter().for_each(never_drop);
            if is_idle {
                self.scheduler.driver.switch_to(&fiber);
            }
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.dismiss();
        EXPLORATIONS.fetch_sub(1, Relaxed);
    }
}

/// Adds a thread to the run and returns its carrier, which sleeps on until its first turn.
#[track_caller]
pub(super) fn spawn(
    scheduler: &Arc<Scheduler>,
    locked: &mut Locked<'_>,
    name: Option<String>,
    body: Body,
) -> io::Result<thread::Thread> {
    let index = locked.threads.len();
    if index == locked.0.carriers.len() {
        let (first, last) = (Arc::clone(scheduler), Arc::clone(scheduler));
        let is_directed = locked.director.is_some();
        let life = move |fiber| carry(Explored { scheduler: first, index, fiber, is_directed });
        match scheduler.driver.spawn(format!("explored-{index}"), life, move || leave(&last)) {
            Ok((fiber, thread)) => {
                locked.0.carriers.push(Carrier { fiber, thread, body: None, is_idle: true });
            }
            Err(error) => {
                // Its destructors could call the explorer, whose lock is held.
                never_drop(body);
                return Err(error);
            }
        }
    }
    locked.add_thread(name, Location::caller());
    let carrier = &mut locked.0.carriers[index];
    carrier.body = Some(body);
    Ok(carrier.thread.clone())
}

/// A carrier's life.
fn carry(me: Explored) {
    let me = Rc::new(me);
    let next_body = || {
        let mut locked = me.lock();
        let carrier = locked.0.carriers.get_mut(me.index)?;
        carrier.is_idle = false;
        carrier.body.take()
    };
    while let Some(body) = next_body() {
        CURRENT.set(Some(Rc::clone(&me)));
        body();
        CURRENT.set(None);
        let mut locked = me.lock();
        if me.scheduler.fresh_threads {
            // The thread's last steps are those of the destructors of its thread-locals.
            locked.me().exiting = true;
            return me.begin_exit();
        }
        locked.0.carriers[me.index].is_idle = true;
        me.fiber.switch_to(&finish(&me.scheduler, locked));
    }
}

/// Says who is next, for a carrier that has dropped its thread-locals.
fn leave(scheduler: &Scheduler) -> Fiber {
    let locked = scheduler.lock();
    if locked.0.carriers.is_empty() {
        return scheduler.driver.clone();
    }
    end_exit(locked.0.carriers[locked.running].thread.id());
    finish(scheduler, locked)
}

fn finish(scheduler: &Scheduler, mut locked: Locked<'_>) -> Fiber {
    locked.note(Op::End);
    locked.me().wait = Wait::Finished;
    let next = locked.pick();
    scheduler.successor(locked, next)
}

/// As `mem::forget`, but a leak checker can see that this is meant.
fn never_drop(body: Body) {
    static KEPT: Mutex<Vec<Body>> = Mutex::new(Vec::new());
    KEPT.lock().unwrap_or_else(PoisonError::into_inner).push(body);
}
