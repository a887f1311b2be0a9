//! The state of every simulated machine, its timers, and the log of what happened (chapter 20).
//!
//! Invariant: nothing in here depends on a real address, clock or thread. So the same decisions give
//! the same log on every machine.

// In reading order: the data, the way in, and then the model and the calls of each part.
#[cfg(not(feature = "mine-20"))]
mod disk;
#[cfg(feature = "mine-20")]
#[path = "../../../exercises/20_simulator/disk.rs"]
#[rustfmt::skip]
mod disk;
#[cfg(test)]
mod disk_tests;

pub mod state;

pub mod system;

pub mod process;

mod link;

mod network;

mod socket;

pub mod socket_calls;

mod path;

mod power_cut;

mod fs;

use std::cmp::Reverse;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Fault;
use super::entry::{Entry, EntryKind, Place, mix};
use super::plan::Answers;
use crate::explore::directed;
use crate::vec_map::VecMap;
use state::{HostState, Link, PollerState, Process, Program, SocketState};

/// How long a pause or a partition lasts: a hiccup, or longer than one timeout or another.
const OUTAGES: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_secs(5), Duration::from_secs(60)];

/// The thread that starts the run, fires the timers and ends it.
const FIRST_THREAD: usize = 0;

/// A stack is slow to capture, so only this many of a story's last rows have one, and its faults.
const STACKS: usize = 2000;

type Timer = Box<dyn FnOnce(&mut Kernel) + Send>;

/// Hosts, processes, sockets and pollers are known by their place in these lists, and never removed.
#[derive(Default)]
pub struct Kernel {
    pub hosts: Vec<HostState>,
    pub processes: Vec<Process>,
    sockets: Vec<SocketState>,
    pollers: Vec<PollerState>,
    /// By the hosts at their start and their end.
    links: VecMap<(usize, usize), Link>,
    /// Hosts that are due to be started. That takes a thread, so it is left to the first one.
    pub to_start: Vec<usize>,
    /// What each blocked thread waits for.
    pub waits: VecMap<usize, Entry>,
    pub log: Vec<Entry>,
    /// A hash of the log without its notes, and of every byte that was sent or written.
    pub digest: u64,
    /// If the run is made for its story, how many rows that will have. The log then takes more trouble.
    told: Option<usize>,
    /// Each with the length of the log at that time. They are kept out of it, because only news in
    /// the log is a new chance to crash.
    pub preemptions: Vec<(usize, Entry)>,
    /// Whether each label of `sometimes` has held.
    pub marks: VecMap<&'static str, bool>,
    numbers_given: u64,
    /// Those that are due at the same time keep their order.
    timers: VecMap<Reverse<Duration>, Vec<Timer>>,
    answers: Arc<Mutex<Answers>>,

    // Who the kernel is at work for.
    pub process: usize,
    pub host: usize,
    pub place: Option<Place>,
}

impl Kernel {
    fn new(answers: Arc<Mutex<Answers>>, told: Option<usize>) -> Self {
        // Process 0 is the first thread's, and has no host of its own.
        Self { answers, told, processes: vec![Process::default()], ..Self::default() }
    }

    fn act_for(&mut self, process: usize) {
        (self.process, self.host) = (process, self.processes[process].host);
    }

    pub fn add_host(&mut self, name: &str, program: Option<Program>) -> usize {
        let name = name.escape_debug().to_string();
        self.hosts.push(HostState { name, program, ..HostState::default() });
        self.hosts.len() - 1
    }

    /// Has the first thread run `timer` after `delay`.
    fn after(&mut self, delay: Duration, timer: impl FnOnce(&mut Self) + Send + 'static) {
        self.timers
            .or_default(Reverse(directed::now().saturating_add(delay)))
            .push(Box::new(timer));
        self.wake_first_thread();
    }

    fn wake_first_thread(&self) {
        directed::wake(FIRST_THREAD);
    }

    /// Runs the timers that are due, and says when the next one is.
    pub fn fire_timers(&mut self) -> Option<Duration> {
        self.place = None;
        while let Some((Reverse(at), due)) = self.timers.pop_last() {
            if at > directed::now() {
                self.timers.insert(Reverse(at), due);
                return Some(at);
            }
            due.into_iter().for_each(|timer| timer(self));
        }
        None
    }

    /// 0 if `fault` does not strike here, and otherwise one of the other `options`.
    fn choose(&mut self, fault: Fault, options: usize) -> usize {
        let ordered = &mut self.hosts[self.host].ordered_faults;
        if let Some(index) = ordered.iter().position(|&it| it == fault && options > 1) {
            ordered.remove(index);
            return 1;
        }
        let mut answers = lock(&self.answers);
        if answers.faults.contains(&fault) { answers.choose(fault.topic(), options) } else { 0 }
    }

    fn strikes(&mut self, fault: Fault) -> bool {
        self.choose(fault, 2) == 1
    }

    /// If `fault` strikes here, in which of its `variants`.
    fn inject<T: Copy>(&mut self, fault: Fault, variants: &[T]) -> Option<T> {
        self.choose(fault, variants.len() + 1).checked_sub(1).map(|chosen| variants[chosen])
    }

    /// How many of `length` bytes go through: all, or if `fault` strikes, any smaller number but 0.
    fn cut(&mut self, fault: Fault, length: usize) -> usize {
        let kept = self.choose(fault, length);
        if kept == 0 {
            return length;
        }
        self.log_fault(fault, format!("{kept} of {length} bytes"));
        kept
    }

    /// No fault is injected from now on.
    pub fn stop_faults(&mut self) {
        lock(&self.answers).faults.clear();
        self.hosts.iter_mut().for_each(|host| host.ordered_faults.clear());
    }

    fn check_alive(&self) -> io::Result<()> {
        let alive = self.hosts[self.host].process == Some(self.process);
        if alive { Ok(()) } else { Err(io::Error::other("the simulated process has ended")) }
    }

    /// Says that something about `socket` has changed.
    fn notify(&mut self, socket: usize) {
        self.sockets[socket].waiters.drain(..).for_each(directed::wake);
        if let Some((poller, _)) = self.sockets[socket].registration {
            let poller = &mut self.pollers[poller];
            if !poller.notified.contains(&socket) {
                poller.notified.push(socket);
            }
            poller.waiter.take().into_iter().for_each(directed::wake);
        }
    }

    fn take_descriptor(&mut self) -> io::Result<()> {
        self.check_alive()?;
        if self.strikes(Fault::NoDescriptors) {
            let error = io::Error::other("too many open files");
            return Err(self.fail_call(Fault::NoDescriptors, error));
        }
        Ok(())
    }

    /// Reports that `fault` makes a call fail, which gives the process a reason to exit.
    fn fail_call(&mut self, fault: Fault, error: io::Error) -> io::Error {
        self.log_fault(fault, error.to_string());
        self.processes[self.process].disturbed = true;
        error
    }

    /// Notes what the calling thread is about to block for, in case it never comes.
    fn begin_wait(&mut self, purpose: &str) {
        let wait = self.entry(EntryKind::Local, format!("still waits to {purpose}"));
        self.waits.insert(directed::me(), wait);
    }

    fn entry(&self, kind: EntryKind, text: String) -> Entry {
        let mut entry = Entry::new(directed::now(), self.host, kind, text);
        entry.place = self.place;
        if self.told.is_some_and(|rows| self.log.len() + STACKS > rows || entry.is_unusual()) {
            entry.capture_stack();
        }
        entry
    }

    pub fn log_as(&mut self, kind: EntryKind, text: impl Into<String>) {
        let entry = self.entry(kind, text.into());
        self.digest = mix(self.digest ^ entry.host as u64, &entry.time.as_nanos().to_le_bytes());
        if kind != EntryKind::Note {
            self.digest = mix(self.digest, entry.text.as_bytes());
        }
        self.log.push(entry);
    }

    pub fn log(&mut self, text: impl Into<String>) {
        self.log_as(EntryKind::Local, text);
    }

    fn log_fault(&mut self, fault: Fault, text: impl Into<String>) {
        self.log_as(EntryKind::Fault(fault), text);
    }
}

/// A run's threads are unwound when it is over, which must not lock anybody out.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
