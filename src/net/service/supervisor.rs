//! The thread that ticks for a service while it runs, and stops it when asked (chapter 17).
//!
//! The stop runs here, whoever asks for it. So a handler can ask without waiting for itself, and
//! asking twice is the same as asking once.

use std::time::Duration;
use std::{io, mem};

use super::probe::Probe;
use super::stop::{self, Resources};
use super::workers::WorkerPool;
use crate::net::machine::TICK;
use crate::net::session::{ServiceShared, stopped};
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Arc, Condvar, Instant, Mutex, thread};

/// The most by which a tick may be short, to make up for a late one.
const CATCH_UP: Duration = Duration::from_millis(25);
/// How much longer than the drain timeout anybody waits for a stop to end.
const OVERTIME: Duration = Duration::from_secs(5);

pub(super) struct Supervisor {
    pub shared: Arc<ServiceShared>,
    status: Mutex<Status>,
    changed: Condvar,
    /// The status has left `Running`, for handlers that ask at every frame. It guards no data.
    asked: AtomicBool,
    thread: Mutex<Option<thread::JoinHandle<()>>>,
}

enum Status {
    Running(Resources),
    /// With the time that the stop may take.
    Asked(Resources, Duration),
    Stopping,
    /// With the first flush that failed, in a form that can be told to many.
    Stopped(Option<(io::ErrorKind, String)>),
}

impl Supervisor {
    /// Starts the workers and the supervisor's own thread.
    pub fn start(shared: Arc<ServiceShared>) -> io::Result<Arc<Self>> {
        let status = Mutex::new(Status::Running(Resources::default()));
        let (changed, asked) = (Condvar::new(), AtomicBool::new(false));
        let supervisor =
            Arc::new(Self { shared, status, changed, asked, thread: Mutex::new(None) });
        let (workers, own) = (WorkerPool::spawn(&supervisor.shared)?, supervisor.clone());
        let thread =
            thread::Builder::new().name("heartbeat".into()).spawn(move || own.run(workers))?;
        *supervisor.thread.lock().unwrap() = Some(thread);
        Ok(supervisor)
    }

    /// Lets `add` give the service something to close at its stop. Fails if that has been asked for.
    pub fn add<R>(&self, add: impl FnOnce(&mut Resources) -> io::Result<R>) -> io::Result<R> {
        let mut status = self.status.lock().unwrap();
        if let Status::Running(resources) = &mut *status {
            return add(resources);
        }
        drop(status);
        Err(stopped())
    }

    /// The stop may take the drain timeout, or `limit` if that is less.
    pub fn ask_to_stop(&self, limit: Duration) {
        let mut status = self.status.lock().unwrap();
        if let Status::Running(resources) = &mut *status {
            *status =
                Status::Asked(mem::take(resources), limit.min(self.shared.limits.drain_timeout));
            self.asked.store(true, Relaxed);
            self.changed.notify_all();
        }
    }

    pub fn is_asked_to_stop(&self) -> bool {
        self.asked.load(Relaxed)
    }

    /// Waits for the stop to be asked for and then to end, except on a thread that it waits for.
    pub fn wait(&self) -> io::Result<()> {
        if self.shared.owns_this_thread() {
            return Ok(());
        }
        let status = self.status.lock().unwrap();
        let is_running = |status: &mut Status| matches!(status, Status::Running(_));
        let status = self.changed.wait_while(status, is_running).unwrap();
        let limit = self.shared.limits.drain_timeout.saturating_add(OVERTIME);
        let is_live = |status: &mut Status| !matches!(status, Status::Stopped(_));
        let failure = match &*self.changed.wait_timeout_while(status, limit, is_live).unwrap().0 {
            Status::Stopped(failure) => failure.clone(),
            _ => {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "a flush is holding up the stop",
                ));
            }
        };
        // A service that has stopped leaves no thread behind.
        let thread = self.thread.lock().unwrap().take();
        let _ = thread.map(thread::JoinHandle::join);
        failure.map_or(Ok(()), |(kind, message)| Err(io::Error::new(kind, message)))
    }

    fn run(&self, workers: WorkerPool) {
        self.shared.own_this_thread();
        let (resources, time) = self.tick_until_asked();
        let failure = stop::run(&self.shared, resources, workers, time).err();
        let failure = failure.map(|error| (error.kind(), error.to_string()));
        *self.status.lock().unwrap() = Status::Stopped(failure);
        self.changed.notify_all();
    }

    fn tick_until_asked(&self) -> (Resources, Duration) {
        let ServiceShared { contexts, stats, .. } = &*self.shared;
        let probes: Vec<_> =
            contexts.iter().map(|context| Probe::new(context, &stats.loop_lag)).collect();
        let mut next_tick = Instant::now() + TICK;
        loop {
            let left = next_tick.saturating_duration_since(Instant::now());
            let is_running = |status: &mut Status| matches!(status, Status::Running(_));
            let status = self.status.lock().unwrap();
            let mut status = self.changed.wait_timeout_while(status, left, is_running).unwrap().0;
            if let Status::Asked(resources, time) = &mut *status {
                let asked = (mem::take(resources), *time);
                *status = Status::Stopping;
                return asked;
            }
            drop(status);
            self.shared.tick();
            // For whoever has kept a counter, and reads it without asking the registry.
            self.shared.metrics.collect();
            probes.iter().for_each(Probe::send);
            // Waking a little late must not add up over a long timeout. A real stall is not made
            // up for, which is what keeps it from counting against the peers.
            next_tick = (next_tick + TICK).max(Instant::now() + TICK - CATCH_UP);
        }
    }
}
