//! A service's worker threads (chapter 17).

use std::io;
use std::time::Duration;

use crate::io::{IoContext, WorkGuard};
use crate::net::session::{Buffers, ServiceShared, SessionShared};
use crate::queue::{Channel, PopError, QueueOptions, Receiver, Sender};
use crate::sync::{Arc, Mutex, thread};

/// Waits for guards. A channel on which nothing is sent does that: it closes with its last sender.
pub(super) struct WaitGroup(Receiver<()>);

impl WaitGroup {
    /// A group and its first guard, which is cloned to make more.
    pub fn new() -> (Self, Arc<Sender<()>>) {
        let (sender, receiver) = Channel::open(QueueOptions::default());
        (Self(receiver), Arc::new(sender))
    }

    /// Whether all guards were dropped within `timeout`.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.0.recv_timeout(timeout) != Err(PopError::TimedOut)
    }
}

pub(super) struct WorkerPool {
    /// Dropping these lets the threads return.
    guards: Vec<WorkGuard>,
    threads: Vec<thread::JoinHandle<()>>,
    gone: WaitGroup,
    remains: Arc<Remains>,
}

/// Frees what a service's workers leave behind, when the last of them has gone.
struct Remains {
    service: Arc<ServiceShared>,
    /// Those that there were at the stop. Most have gone.
    sessions: Mutex<Vec<Arc<SessionShared>>>,
}

impl Drop for Remains {
    /// Sessions, timers and jobs point back at the service, so they would keep it for ever.
    fn drop(&mut self) {
        let Self { service, sessions } = self;
        let is_left = |session: &&Arc<SessionShared>| service.sessions.find(session.id).is_some();
        sessions
            .get_mut()
            .unwrap()
            .iter()
            .filter(is_left)
            .for_each(|session| service.dismiss(session));
        service.contexts.iter().for_each(|context| _ = service.panics.catch(|| context.clear()));
    }
}

impl WorkerPool {
    /// Starts one thread for each of the service's workers, round robin over its contexts.
    pub fn spawn(service: &Arc<ServiceShared>) -> io::Result<Self> {
        let (gone, guard) = WaitGroup::new();
        let remains = Arc::new(Remains { service: service.clone(), sessions: Mutex::default() });
        let guards = service.contexts.iter().map(WorkGuard::new).collect();
        let mut threads = Vec::new();
        for (number, tally) in service.stats.tallies.iter().enumerate() {
            let (remains, tally, guard) = (remains.clone(), tally.clone(), guard.clone());
            threads.push(thread::Builder::new().name(format!("worker-{number}")).spawn(
                move || {
                    let service = &remains.service;
                    service.own_this_thread();
                    Buffers::install(tally);
                    service.contexts[number % service.contexts.len()].run();
                    drop((remains, guard));
                },
            )?);
        }
        Ok(Self { guards, threads, gone, remains })
    }

    /// Ends the workers. One that is still in a handler after `patience` is left to end by itself.
    pub fn join(self, sessions: Vec<Arc<SessionShared>>, patience: Duration) {
        let service = &self.remains.service;
        *self.remains.sessions.lock().unwrap() = sessions;
        service.contexts.iter().for_each(IoContext::stop);
        drop(self.guards);
        if self.gone.wait(patience) {
            self.threads.into_iter().for_each(|thread| drop(thread.join()));
        } else {
            service.logger.error("a worker is stuck in a handler or job, and is left behind");
        }
    }
}
