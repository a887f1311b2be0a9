//! Notices a run that has stopped taking steps.
//!
//! A thread that blocks on something unseen, such as one of `std`'s locks, never hands on the turn.
//! So the runs are made on another thread than the caller's, and the caller only watches.
//!
//! Invariant: this is the explorer's only use of real time, and it counts only the time for which
//! the watcher itself got to run.

use std::panic;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use super::scheduler::Scheduler;
use super::trace::{FailureKind, short};
use super::world::World;

/// How long, in real time, a thread may take over one step, unless the test says otherwise.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);

/// The same while another thread stands in a waker, whose caller may well hold a lock.
const PATIENCE_WITH_WAKERS: Duration = Duration::from_secs(1);

const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Watchdog {
    watched: Mutex<Vec<Watched>>,
    /// Whether the caller has its verdict and has left. Relaxed: it only stops further runs.
    has_left: AtomicBool,
}

struct Watched {
    scheduler: Weak<Scheduler>,
    /// The number of its run, and how many steps that had taken.
    progress: (usize, usize),
    since: Duration,
}

impl Watchdog {
    /// Does `work` on a new thread. If one of its runs gets stuck, or may be about to abort the
    /// process, `give_up` makes the result from that run.
    pub fn supervise<R: Send + 'static>(
        patience: Duration,
        work: impl FnOnce(Arc<Self>) -> R + Send + 'static,
        give_up: impl FnOnce(&World) -> R,
    ) -> R {
        let (watchdog, (done, end)) = (Arc::new(Self::default()), mpsc::sync_channel::<()>(0));
        let theirs = Arc::clone(&watchdog);
        let worker = thread::Builder::new().name("explorer".into());
        // Its end drops `done`, also in a panic.
        let worker = worker.spawn(move || {
            let _done = done;
            work(theirs)
        });
        let worker = worker.expect("the explorer cannot start a thread");
        let tick = TICK.min(patience / 4);
        while end.recv_timeout(tick) == Err(RecvTimeoutError::Timeout) {
            for watched in watchdog.watched.lock().unwrap().iter_mut() {
                let Some(scheduler) = watched.scheduler.upgrade() else { continue };
                if let Some(world) = &mut scheduler.lock().0.world
                    && watched.is_lost(world, tick, patience)
                {
                    watchdog.has_left.store(true, Relaxed);
                    return give_up(world);
                }
            }
        }
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    pub fn watch(&self, scheduler: &Arc<Scheduler>) {
        let mut watched = self.watched.lock().unwrap();
        watched.retain(|it| it.scheduler.strong_count() > 0);
        let scheduler = Arc::downgrade(scheduler);
        watched.push(Watched { scheduler, progress: (0, 0), since: Duration::ZERO });
    }

    /// Ends the calling thread, without a word, if nobody is waiting for its work any more.
    pub fn stop_if_left(&self) {
        if self.has_left.load(Relaxed) {
            panic::resume_unwind(Box::new(()));
        }
    }
}

impl Watched {
    fn is_lost(&mut self, world: &mut World, tick: Duration, mut patience: Duration) -> bool {
        let progress = (world.objects.run, world.steps);
        self.since = if progress == self.progress { self.since + tick } else { Duration::ZERO };
        self.progress = progress;
        if world.has_interrupted_waker() {
            patience = patience.min(PATIENCE_WITH_WAKERS);
        }
        if self.since >= patience {
            let message = stuck(world, patience);
            world.fail(FailureKind::Stuck, message);
        }
        self.since >= patience || world.may_abort
    }
}

fn stuck(world: &World, patience: Duration) -> String {
    let place = |thread: usize| short(world.threads[thread].place);
    let mut message = format!(
        "stuck: {} has taken no step for {patience:?}, and its last step was at {}. It is in an \
         endless loop, or blocked on something that the explorer cannot see, such as one of std's locks",
        world.name(world.running),
        place(world.running),
    );
    // Whoever ran last is the likeliest to hold that lock.
    let others = (0..world.threads.len()).filter(|&t| t != world.running && world.is_under_way(t));
    if let Some(other) = others.max_by_key(|&thread| world.threads[thread].picked_at) {
        message +=
            &format!(". Before it ran {}, which stands at {}", world.name(other), place(other));
    }
    message
}
