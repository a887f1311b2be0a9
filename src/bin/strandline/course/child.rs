//! The processes that run a learner's code, which may never end by itself.
//!
//! Invariant: none outlives the runner, whether that returns or is stopped by SIGTERM or Ctrl-C.

use std::collections::BTreeMap;
use std::process::{self, ChildStderr, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, thread};

use strandline::sys::process::kill_group;
use strandline::sys::signal::{self, Watch};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// What shells report for a command that was interrupted.
const INTERRUPTED: i32 = 130;

static RUNNING: Mutex<Running> = Mutex::new(Running { children: BTreeMap::new(), watch: None });

struct Running {
    /// By process id, each with its grace period.
    children: BTreeMap<u32, (process::Child, Duration)>,
    watch: Option<Watch>,
}

/// A child process that is killed when this is dropped, or when the runner is told to stop.
pub struct ChildGuard(u32);

impl ChildGuard {
    /// Starts `command`. Ctrl-C reaches the child too, which then has `grace` to end by itself.
    pub fn spawn(command: &mut Command, grace: Duration) -> io::Result<Self> {
        if running().watch.is_none() {
            // Not under the lock: the callback takes it, and may be called at once.
            let watch = signal::watch(kill_all_and_exit)?;
            running().watch = Some(watch);
        }
        // Under the lock, so that a signal finds the child either listed or not yet started.
        let mut running = running();
        let child = command.spawn()?;
        let id = child.id();
        running.children.insert(id, (child, grace));
        Ok(Self(id))
    }

    pub fn id(&self) -> u32 {
        self.0
    }

    pub fn kill(&self) {
        self.with(kill);
    }

    pub fn take_stderr(&self) -> Option<ChildStderr> {
        self.with(|child| child.stderr.take())
    }

    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        self.with(process::Child::try_wait)
    }

    /// Waits for the child to end. It polls, because a signal must be able to take the lock.
    pub fn wait(&self) -> io::Result<ExitStatus> {
        loop {
            match self.try_wait()? {
                Some(status) => return Ok(status),
                None => thread::sleep(POLL_INTERVAL),
            }
        }
    }

    fn with<R>(&self, action: impl FnOnce(&mut process::Child) -> R) -> R {
        action(&mut running().children.get_mut(&self.0).expect("a guard's child is listed").0)
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        if let Some((mut child, _)) = running().children.remove(&self.0) {
            kill(&mut child);
        }
    }
}

fn running() -> MutexGuard<'static, Running> {
    RUNNING.lock().unwrap()
}

fn kill(child: &mut process::Child) {
    // A child that leads a process group takes the group with it.
    kill_group(child.id());
    // Either fails only for a child that has already gone.
    let _ = child.kill();
    let _ = child.wait();
}

fn kill_all_and_exit() {
    // The lock is kept to the end, so that no other thread starts a child or reports a verdict.
    let (mut running, started) = (running(), Instant::now());
    for (child, grace) in running.children.values_mut() {
        while started.elapsed() < *grace && matches!(child.try_wait(), Ok(None)) {
            thread::sleep(POLL_INTERVAL);
        }
        kill(child);
    }
    process::exit(INTERRUPTED);
}
