//! What locks and condition variables do in the model.
//!
//! Invariant: as in the real ones, unlocking and starting to wait are one step, and a notify reaches
//! only the threads that are waiting already.

use std::time::Duration;

use super::explored::{Model, me};
use super::footprint::{Footprint, Mode, Object};
use super::hook::{LockSteps, Want};
use super::schedule::{THREADS, WRITER};
use super::thread_state::{Claim, Wait};
use super::trace::Op;
use super::world::{Phase, World};

impl LockSteps for Model {
    fn lock(&self, lock: usize, want: Want) {
        let me = me();
        let mut world = me.lock();
        let claim = Claim { lock: world.number(lock), shared: want == Want::Read };
        if want == Want::Write {
            world = me.pause_if_fine(world, taking(claim, false));
            // With fine steps, that was its arrival. Otherwise a reader asks whether it has arrived.
            world.me().is_queued = world.rules.fine_steps;
        }
        world = me.pause(world, Wait::Lock(claim), taking(claim, true));
        while claim.shared && lets_writer_go_first(&mut world, claim) {
            world = me.pause(world, Wait::Lock(claim), taking(claim, true));
        }
        world.acquire(claim);
        world.log(acquired(claim));
    }

    fn try_lock(&self, lock: usize, want: Want) -> bool {
        let me = me();
        let mut world = me.lock();
        let claim = Claim { lock: world.number(lock), shared: want == Want::Read };
        let mut world = me.pause(world, Wait::Nothing, taking(claim, false));
        if !world.is_free(claim) || claim.shared && lets_writer_go_first(&mut world, claim) {
            world.log(Op::Refused(claim.lock));
            return false;
        }
        world.log(acquired(claim));
        world.acquire(claim);
        true
    }

    /// Unless steps are fine, the scheduling point before this thread's next operation does as well.
    fn unlock(&self, lock: usize) {
        let me = me();
        let mut world = me.lock();
        let lock = world.number(lock);
        // A thread that is cancelled in a wait drops a guard whose lock it does not hold.
        let mine = world.holds.iter().rfind(|it| (it.claim.lock, it.thread) == (lock, me.index));
        let Some(claim) = mine.map(|hold| hold.claim) else { return };
        if world.rules.fine_steps {
            world.me().next =
                Footprint::of(Object::Numbered(lock), Mode::Unlock { shared: claim.shared });
            world = me.switch(world);
        }
        world.release(claim);
        // A destructor cannot learn its caller's place.
        world.note(Op::Release(claim.lock));
    }

    fn ignores_poison(&self) -> bool {
        me().lock().phase == Phase::Ending
    }

    fn wait(&self, condvar: usize, lock: usize, timeout: Option<Duration>) -> bool {
        let me = me();
        let mut world = me.lock();
        let claim = Claim { lock: world.number(lock), shared: false };
        let condvar = world.number(condvar);
        let mut footprint = Footprint::of(Object::Numbered(condvar), Mode::Write)
            .and(Object::Numbered(claim.lock), Mode::Unlock { shared: false });
        footprint.is_everything = timeout == Some(Duration::ZERO);
        // ANCHOR: wait
        // The gap between the caller's check and its wait, into which a careless notify falls.
        let mut world = me.pause(world, Wait::Nothing, footprint);
        world.release(claim);
        world.log(Op::Wait { condvar, lock: claim.lock });
        world.begin_wait(Wait::Notify { condvar, then: claim }, timeout, taking(claim, true));

        let mut world = me.switch(world);
        world.acquire(claim);
        // ANCHOR_END: wait
        world.log(Op::Acquire("wake, lock", claim.lock));
        world.me().timed_out
    }

    fn notify(&self, condvar: usize, all: bool) {
        let me = me();
        let mut world = me.lock();
        let id = world.number(condvar);
        let footprint = Footprint::of(Object::Numbered(id), Mode::Write);
        let mut world = me.pause(world, Wait::Nothing, footprint);
        let waits = |wait| matches!(wait, Wait::Notify { condvar, .. } if condvar == id);
        let mut waiters: Vec<usize> =
            (0..world.threads.len()).filter(|&thread| waits(world.threads[thread].wait)).collect();
        if !all && waiters.len() > 1 {
            waiters = vec![waiters[world.choose(THREADS, waiters.len(), waiters.len())]];
        }
        world.log(Op::Notify {
            condvar: id,
            first: waiters.first().copied(),
            woken: waiters.len(),
        });
        waiters.into_iter().for_each(|thread| world.wake(thread));
    }
}

fn taking(Claim { lock, shared }: Claim, blocks: bool) -> Footprint {
    Footprint::of(Object::Numbered(lock), Mode::Lock { shared, blocks })
}

fn acquired(claim: Claim) -> Op {
    Op::Acquire(if claim.shared { "read-lock" } else { "lock" }, claim.lock)
}

/// Decides whether a writer that other readers keep out has joined the queue before this one came.
fn lets_writer_go_first(world: &mut World, reader: Claim) -> bool {
    let writing = Claim { shared: false, ..reader };
    let writer = world.threads.iter().position(|thread| thread.wait == Wait::Lock(writing));
    let is_open = !world.rules.fine_steps && !world.is_free(writing);
    let Some(writer) = writer.filter(|_| is_open && world.choose(WRITER, 2, 1) == 1) else {
        return false;
    };
    world.threads[writer].is_queued = true;
    world.log(Op::Plain("(held back by a waiting writer)"));
    true
}
