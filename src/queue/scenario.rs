//! Ways to run a test of the queues and executors so that it fails and never hangs, and props.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::PanicHook;
use crate::explore::Explorer;
use crate::sync::{Arc, Condvar, Mutex, thread};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// Longer than any limit that a wait might be given in place of none.
pub(crate) const AGES: Duration = Duration::from_secs(400 * 24 * 60 * 60);

/// How late a wait may end in virtual time, where even a wait of zero takes a nanosecond.
pub(crate) const MOMENT: Duration = Duration::from_micros(1);

/// The message of the panics that tests mean.
pub(crate) const ON_PURPOSE: &str = "this panic is on purpose";

/// Explores `scenario` with no timeout ever running out, so that none can hide a lost wake-up.
#[track_caller]
pub(crate) fn explore(scenario: impl Fn() + Send + Sync + 'static) {
    check(Explorer::new().timeouts(false), scenario);
}

/// Explores `scenario` with a clock that moves only when every thread waits, so that the test can
/// say exactly when things happen.
#[track_caller]
pub(crate) fn explore_on_time(scenario: impl Fn() + Send + Sync + 'static) {
    check(Explorer::new().early_timeouts(false), scenario);
}

/// Explores `scenario` with timeouts that may run out at any step.
#[track_caller]
pub(crate) fn explore_with_timeouts(scenario: impl Fn() + Send + Sync + 'static) {
    check(Explorer::new(), scenario);
}

/// Runs `scenario` in virtual time with no preemption, for a promise that is not about a race.
#[track_caller]
pub(crate) fn walk_through(scenario: impl Fn() + Send + Sync + 'static) {
    println!("{}", Explorer::new().preemptions(0).max_schedules(50).check(scenario));
}

/// For a small scenario. No other search stops a thread just before it unlocks, so no other makes a
/// `try_lock` fail.
pub(crate) fn every_schedule() -> Explorer {
    Explorer::new().preemptions(16).max_schedules(120)
}

/// For a generated scenario that lets the other threads settle after each of its steps.
pub(crate) fn step_by_step() -> Explorer {
    Explorer::new().early_timeouts(false).preemptions(0).max_schedules(2)
}

#[track_caller]
fn check(explorer: Explorer, scenario: impl Fn() + Send + Sync + 'static) {
    println!("{}", explorer.preemptions(2).check(scenario));
}

/// Runs `scenario` outside the explorer, and fails if it has not ended within 30 seconds.
pub(crate) fn on_real_threads(scenario: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let runner = std::thread::spawn(move || {
        let _running = running;
        scenario();
    });
    assert_ne!(ended.recv_timeout(30 * SECOND), Err(RecvTimeoutError::Timeout), "the test hangs");
    if let Err(panic) = runner.join() {
        resume_unwind(panic);
    }
}

/// Starts a thread that runs `body` on a clone of `handle`.
#[track_caller]
pub(crate) fn spawn_with<H: Clone + Send + 'static, R: Send + 'static>(
    handle: &H,
    body: impl FnOnce(H) -> R + Send + 'static,
) -> thread::JoinHandle<R> {
    let handle = handle.clone();
    thread::spawn(move || body(handle))
}

/// Returns once every other thread waits or has ended, since only then does virtual time move.
/// Not for real threads, nor for [`explore_with_timeouts`].
#[track_caller]
pub(crate) fn let_others_settle() {
    thread::sleep(Duration::from_nanos(1));
}

/// Panics, having told the explorer that this is meant.
pub(crate) fn panic_on_purpose() {
    crate::explore::expect_panic(ON_PURPOSE);
    panic!("{ON_PURPOSE}");
}

/// A record of what happened. Its lock is `std`'s, so writing to it adds no schedules.
pub(crate) struct Log<T>(Arc<std::sync::Mutex<Vec<T>>>);

impl<T: Clone + Send + 'static> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    pub(crate) fn add(&self, entry: T) {
        self.0.lock().unwrap().push(entry);
    }

    /// A job that adds `entry`.
    pub(crate) fn job(&self, entry: T) -> impl FnOnce() + Send + use<T> {
        let log = self.clone();
        move || log.add(entry)
    }

    pub(crate) fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl Log<String> {
    /// A hook that adds each panic's message.
    pub(crate) fn hook(&self) -> PanicHook {
        let log = self.clone();
        PanicHook::new(move |message| log.add(message.to_owned()))
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// Holds threads up until it is opened.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    #[track_caller]
    pub(crate) fn open(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    #[track_caller]
    pub(crate) fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |open| !*open));
    }

    /// A job that waits here.
    pub(crate) fn job(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.wait()
    }
}

/// A value whose destructor is the test's own code.
pub(crate) struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub(crate) fn new(code: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(code)))
    }

    /// A job that only owns this value.
    pub(crate) fn job(self) -> impl FnOnce() + Send {
        move || drop(self)
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(code) = self.0.take() {
            code();
        }
    }
}

/// Runs `code` from a destructor, while a panic of this thread unwinds.
pub(crate) fn while_unwinding(code: impl FnOnce()) {
    struct OnTheWayOut<F: FnMut()>(F);

    impl<F: FnMut()> Drop for OnTheWayOut<F> {
        fn drop(&mut self) {
            (self.0)();
        }
    }

    let (mut code, mut outcome) = (Some(code), None);
    PanicHook::default().catch(|| {
        // A panic that left the destructor would abort the process, so it is raised again below.
        let run = || outcome = code.take().map(|code| catch_unwind(AssertUnwindSafe(code)));
        let _guard = OnTheWayOut(run);
        panic_on_purpose();
    });
    if let Some(Err(panic)) = outcome {
        resume_unwind(panic);
    }
}
