//! How many connections fit on this machine, and how to spread them (chapter 19).
//!
//! Three things run out. Each end of a connection takes a descriptor, and a process has only so
//! many, as does the whole machine. Each client end takes a port on its source address. Both take
//! the kernel's memory.

use std::cmp;
use std::net::Ipv4Addr;

use strandline::sys::limits;

use crate::cli::terminal::grouped;
use crate::cli::{Error, Result, raise_open_file_limit};

/// The most servers that `stress` starts. Each has a process of bots beside it.
const MOST_SERVERS: u64 = 32;

/// The descriptors that every process keeps for its streams, its listener and the like.
const SPARE_FILES: u64 = 16;

/// What to allow for both ends of one connection, in the kernel and in our processes.
const BYTES_PER_CONNECTION: u64 = 12 << 10;

/// The range that IANA sets aside for clients, for a system that does not say what it uses.
const USUAL_PORTS: u32 = 16_384;

/// What a machine has to give.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The limit on open files in one process.
    pub open_files: u64,
    /// How many more files all processes together may open, if the system says.
    pub system_files: Option<u64>,
    /// How many threads each process will run.
    pub threads: u64,
    /// How many ports one address has for clients.
    pub ports: u64,
    /// How many loopback addresses a client can connect from.
    pub addresses: u64,
    /// The memory that is free, if the system says.
    pub memory: Option<u64>,
}

/// The most connections that fit, and why no more do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ceiling {
    /// How many fit.
    pub connections: u64,
    /// A sentence that names what runs out and what to do about it.
    pub reason: String,
}

impl Machine {
    /// Raises this process's open-file limit, and looks at what there is.
    pub fn measure(threads: usize) -> Result<Self> {
        Ok(Self {
            open_files: raise_open_file_limit()?,
            system_files: limits::available_files(),
            threads: threads as u64,
            ports: limits::ephemeral_ports().unwrap_or(USUAL_PORTS).into(),
            addresses: limits::LOOPBACK_ADDRESSES.into(),
            memory: limits::available_memory(),
        })
    }

    /// How many sockets one process can hold. Each worker needs a poller, a waker and a timer.
    fn sockets_per_process(&self) -> u64 {
        self.open_files.saturating_sub(SPARE_FILES + 3 * self.threads)
    }

    /// How many server processes it takes to hold `connections`.
    pub fn servers_for(&self, connections: u64) -> u64 {
        connections.div_ceil(self.sockets_per_process().max(1))
    }

    /// The address that a process's bot number `index` connects from, or `None` to leave that to
    /// the system. The search for a free port slows as an address fills, so each is used for only a
    /// quarter of its ports.
    pub fn source(&self, index: u64) -> Option<Ipv4Addr> {
        let offset = index / (self.ports / 4).max(1) % self.addresses;
        (self.addresses > 1).then(|| (u32::from(Ipv4Addr::LOCALHOST) + offset as u32).into())
    }

    /// The ceiling for `stress`, which can spread over several processes.
    pub fn ceiling_for_stress(&self) -> Ceiling {
        // The parent holds two pipes to each server, and two to its bots.
        self.ceiling(MOST_SERVERS.min(self.open_files.saturating_sub(SPARE_FILES) / 4), 2)
    }

    /// The ceiling for `bots`, which is one process.
    pub fn ceiling_for_bots(&self) -> Ceiling {
        self.ceiling(1, 1)
    }

    /// `ends` is how many of a connection's two ends are still to be opened on this machine.
    fn ceiling(&self, processes: u64, ends: u64) -> Ceiling {
        let raise = limits::HOW_TO_RAISE;
        let (files, ports) = (grouped(self.open_files), grouped(self.ports));
        let by_files = Ceiling {
            connections: self.sockets_per_process().saturating_mul(processes),
            reason: format!("A process may open {files} files; for more, {raise}."),
        };
        let by_system_files = self.system_files.map(|left| Ceiling {
            // Other programs must still be able to open a file.
            connections: (left - left / 8) / ends,
            reason: format!(
                "All processes together may open {} more files; for more, raise {}.",
                grouped(left),
                limits::SYSTEM_FILE_LIMIT
            ),
        });
        let by_ports = Ceiling {
            // Other programs need some ports too.
            connections: (self.ports - self.ports / 8) * self.addresses,
            reason: format!("Clients have {ports} ports on an address; for more, {raise}."),
        };
        let by_memory = self.memory.map(|free| Ceiling {
            connections: free / BYTES_PER_CONNECTION,
            reason: format!(
                "{} MiB of memory is free, and a connection is allowed {} KiB; for more, free some.",
                grouped(free >> 20),
                BYTES_PER_CONNECTION >> 10
            ),
        });
        let others = [by_memory, by_system_files, Some(by_ports)].into_iter().flatten();
        others.fold(by_files, |lowest, next| cmp::min_by_key(lowest, next, |it| it.connections))
    }
}

impl Ceiling {
    /// Refuses a count that does not fit.
    pub fn admit(&self, connections: u64) -> Result<u64> {
        if connections <= self.connections {
            return Ok(connections);
        }
        let (asked, most) = (grouped(connections), grouped(self.connections));
        let message = format!("cannot hold {asked} connections: this machine has room for {most}");
        Err(Error::failure(message).advise(&self.reason))
    }
}
