//! The way into the kernel: one more back end for `sys`, which exists only in memory (chapter 20).
//!
//! A socket, poller or file that is made on a simulated thread comes from here, so everything above
//! `sys` runs unchanged. The explorer lets one thread run at a time, and keeps the clock.
//!
//! Invariant: a simulated system call is one step. It does all its work under the kernel's lock,
//! and no thread waits while it holds that.

use std::any::Any;
use std::io;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use super::{Kernel, lock};
use crate::explore::{self, directed};
use crate::sim::entry::{Entry, EntryKind, Place};
use crate::sim::plan::{Answers, THREAD};
use crate::sys::simulated::{OnSignal, SIMULATOR, Simulator};

/// All that one run's threads share.
pub struct System {
    kernel: Mutex<Kernel>,
    /// Under a lock of its own, because the explorer asks it while the kernel is waking a thread.
    answers: Arc<Mutex<Answers>>,
}

impl System {
    pub fn new(answers: Answers, told: Option<usize>) -> Arc<Self> {
        SIMULATOR.get_or_init(|| &SystemCalls);
        let answers = Arc::new(Mutex::new(answers));
        Arc::new(Self { kernel: Mutex::new(Kernel::new(Arc::clone(&answers), told)), answers })
    }

    /// The system that the calling thread runs on.
    pub fn current() -> io::Result<Arc<Self>> {
        let director = directed::director().map(|director| director as Arc<dyn Any + Send + Sync>);
        director.and_then(|director| director.downcast().ok()).ok_or_else(|| {
            io::Error::other("this works only on a simulation's threads: see strandline::sim")
        })
    }

    /// The kernel, at work for the calling thread.
    #[track_caller]
    pub fn enter(&self) -> MutexGuard<'_, Kernel> {
        let mut kernel = self.kernel();
        kernel.act_for(directed::group());
        kernel.place = Some(Location::caller());
        kernel
    }

    /// Blocks the calling thread until it is woken or `deadline` comes. If the run ends first, the
    /// story says that the thread still waits to do `purpose`.
    #[track_caller]
    pub fn wait(&self, purpose: &str, deadline: Option<Duration>) {
        self.enter().begin_wait(purpose);
        directed::wait(deadline);
        self.kernel().waits.remove(&directed::me());
    }

    pub fn kernel(&self) -> MutexGuard<'_, Kernel> {
        lock(&self.kernel)
    }

    pub fn answers(&self) -> MutexGuard<'_, Answers> {
        lock(&self.answers)
    }
}

impl directed::Director for System {
    fn choose(&self, options: usize) -> usize {
        self.answers().choose(THREAD, options)
    }

    /// The explorer's lock is held, so this must not ask it for the time.
    fn preempted(
        &self,
        name: Option<&str>,
        process: usize,
        place: Place,
        is_caller: bool,
        now: Duration,
    ) {
        let kernel = &mut *self.kernel();
        if kernel.told.is_none() {
            return;
        }
        let thread = name.map_or("a thread".into(), |name| format!("thread {name}"));
        let text = format!("{thread} is held back");
        let mut entry =
            Entry::new(now, kernel.processes[process].host, EntryKind::Preemption, text);
        entry.place = Some(place);
        if is_caller {
            entry.capture_stack();
        }
        kernel.preemptions.push((kernel.log.len(), entry));
    }

    fn sometimes(&self, label: &'static str, is_so: bool) {
        *self.kernel().marks.or_default(label) |= is_so;
    }
}

// ANCHOR: syscall
/// Makes a system call. Before it, the host may crash or pause, and another thread may run.
#[track_caller]
pub fn syscall<T>(call: impl FnOnce(&mut Kernel) -> io::Result<T>) -> io::Result<T> {
    let system = System::current()?;
    system.enter().inject_host_faults();
    explore::step("system call");
    call(&mut system.enter())
}
// ANCHOR_END: syscall

/// What `sys` calls on a simulated thread. Its sockets and its files each have a file of their own.
pub struct SystemCalls;

impl Simulator for SystemCalls {
    fn runs_this_thread(&self) -> bool {
        directed::is_directed()
    }

    fn watch_signal(&self, callback: &OnSignal) {
        with_kernel(|k| k.processes[k.process].on_signal.push(Arc::downgrade(callback)));
    }

    fn wall_clock(&self) -> SystemTime {
        with_kernel(Kernel::wall_clock)
    }

    fn unique_number(&self) -> u64 {
        with_kernel(|kernel| {
            kernel.numbers_given += 1;
            kernel.numbers_given << 32 | kernel.log.len() as u64
        })
    }
}

/// Uses the kernel without taking a step, so no fault strikes and no other thread runs.
#[track_caller]
pub fn with_kernel<T>(action: impl FnOnce(&mut Kernel) -> T) -> T {
    action(&mut system().enter())
}

#[track_caller]
pub fn system() -> Arc<System> {
    match System::current() {
        Ok(system) => system,
        Err(error) => panic!("{error}"),
    }
}
