//! A host's process: how it starts, pauses and ends (chapter 20).
//!
//! A process is a group of the explorer's threads. To end it is to suspend that group for the rest
//! of the run, so no destructor runs and no buffer is flushed.
//!
//! Invariant: a process that has ended changes nothing that another can see.

use std::time::{Duration, SystemTime};

use super::state::Process;
use super::{Kernel, OUTAGES};
use crate::explore::directed;
use crate::sim::Fault;
use crate::sim::entry::EntryKind;

/// How long a host is down after a fault.
const RESTART: Duration = Duration::from_secs(1);

/// What a new host's wall clock shows as the run begins, in microseconds since 1970.
const YEAR_2030: i128 = 1_893_456_000_000_000;

impl Kernel {
    /// Gives `host` a new process, and returns its number.
    pub fn start_process(&mut self, host: usize) -> usize {
        let process = self.processes.len();
        self.processes.push(Process { host, ..Process::default() });
        self.hosts[host].process = Some(process);
        self.apply_pause(host);
        if std::mem::take(&mut self.hosts[host].is_off) {
            self.deliver_all();
        }
        process
    }

    /// Called before each system call. Nobody could tell a crash anywhere else from a crash here.
    pub(super) fn inject_host_faults(&mut self) {
        // Nor, if nothing has happened since the last chance, from a crash at that one. So every call
        // that changes what another process could see must add to the log.
        let is_news = self.log.len() > self.processes[self.process].last_chance;
        if !is_news || self.hosts[self.host].program.is_none() || self.check_alive().is_err() {
            return;
        }
        let endings = [Fault::Crash, Fault::SilentCrash, Fault::Kill];
        if let Some(fault) = endings.into_iter().find(|&fault| self.strikes(fault)) {
            self.end_process(Some(fault));
            self.restart_later();
        } else if let Some(time) = self.inject(Fault::Pause, &OUTAGES) {
            self.pause(time);
        }
        self.processes[self.process].last_chance = self.log.len();
    }

    /// The main function of `process` has returned. Says why the run has failed, if it has.
    pub fn exit(&mut self, process: usize, error: Option<String>) -> Option<String> {
        self.act_for(process);
        self.check_alive().ok()?;
        self.place = None;
        let is_server = self.hosts[self.host].program.is_some();
        if let Some(error) = &error {
            self.log("exits with an error");
            self.log_as(EntryKind::Note, error);
        } else if is_server {
            self.log("exits");
        }
        self.end_process(None);
        let error = error?;
        if is_server && self.processes[process].disturbed {
            self.restart_later();
            return None;
        }
        Some(format!("{} returned an error: {error}", self.hosts[self.host].name))
    }

    /// Ends the current host's process, if it has one: by a kill, by a crash, or with `None` as it
    /// exits.
    pub fn end_process(&mut self, cause: Option<Fault>) {
        let (host, loses_power) = (self.host, cause.is_some_and(|fault| fault != Fault::Kill));
        if let Some(fault) = cause {
            let text = if loses_power { "the power fails" } else { "the process is killed" };
            self.log_fault(fault, text);
        }
        if cause == Some(Fault::SilentCrash) {
            self.vanish();
        }
        if let Some(process) = self.hosts[host].process.take() {
            directed::suspend(process, true);
            self.close_sockets_of(process, loses_power);
            self.hosts[host].waiters.drain(..).for_each(directed::wake);
            self.wake_first_thread();
        }
        self.hosts[host].disk.inodes.iter_mut().for_each(|inode| inode.locked_by = None);
        if loses_power {
            self.lose_power();
        }
    }

    /// Starts the current host again, unless the scenario has done so or wants it down by then.
    fn restart_later(&mut self) {
        let (host, processes) = (self.host, self.processes.len());
        self.after(RESTART, move |kernel| {
            let is_started = kernel.processes[processes..].iter().any(|it| it.host == host);
            if !is_started && !kernel.hosts[host].stays_down {
                kernel.to_start.push(host);
            }
        });
    }

    /// Suspends the current host's process for `time`, or for as long as it was to be anyway.
    pub fn pause(&mut self, time: Duration) {
        let (host, until) = (self.host, directed::now().saturating_add(time));
        self.log_fault(Fault::Pause, format!("nothing runs for {time:?}"));
        self.hosts[host].paused_until = until.max(self.hosts[host].paused_until);
        self.apply_pause(host);
        self.after(time, move |kernel| kernel.apply_pause(host));
    }

    fn apply_pause(&mut self, host: usize) {
        let is_paused = directed::now() < self.hosts[host].paused_until;
        if let Some(process) = self.hosts[host].process {
            self.processes[process].disturbed |= is_paused;
            directed::suspend(process, is_paused);
        }
    }

    /// Injects no more faults, and ends the pauses, partitions and slow lines that are under way.
    pub fn calm(&mut self) {
        self.stop_faults();
        for host in 0..self.hosts.len() {
            self.hosts[host].paused_until = Duration::ZERO;
            self.apply_pause(host);
        }
        self.links = Default::default();
        self.sockets.iter_mut().for_each(|socket| socket.slowed.1 = Duration::ZERO);
        self.deliver_all();
    }

    /// The current host's time of day. It is in whole microseconds, which every system can hold.
    pub(super) fn wall_clock(&mut self) -> SystemTime {
        if !self.hosts[self.host].is_clock_set
            && let Some(seconds) = self.inject(Fault::ClockJump, &[-1, -3600, 3600])
        {
            self.log_fault(Fault::ClockJump, format!("the wall clock moves by {seconds:+}s"));
            self.hosts[self.host].clock_offset += seconds * 1_000_000;
        }
        let time = undisturbed_clock() + self.hosts[self.host].clock_offset;
        SystemTime::UNIX_EPOCH + Duration::from_micros(time.max(0) as u64)
    }

    pub fn set_wall_clock(&mut self, time: SystemTime) {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        self.log("has its wall clock set");
        let host = &mut self.hosts[self.host];
        host.clock_offset = time.as_micros() as i128 - undisturbed_clock();
        host.is_clock_set = true;
    }

    /// Leaves the threads a dead network and a dead disk to unwind against. Returns the users'
    /// closures, which must not be dropped under the kernel's lock.
    pub fn shut_down(&mut self) -> impl Send + use<> {
        self.stop_faults();
        self.hosts.iter_mut().for_each(|host| host.process = None);
        (0..self.sockets.len()).for_each(|socket| self.break_connection(socket));
        self.hosts.iter_mut().map(|host| host.program.take()).collect::<Vec<_>>()
    }
}

fn undisturbed_clock() -> i128 {
    YEAR_2030 + directed::now().as_micros() as i128
}
