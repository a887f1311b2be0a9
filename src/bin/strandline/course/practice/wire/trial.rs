//! One check of one server: where the server is, and the clients that talk to it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{env, fs, path::PathBuf, process};

use strandline::sys::process::{Usage, usage};

use super::transcript::{Transcript, entry};
use super::{Checked, Client, Launch, Server, Stop};

pub struct Trial {
    pub address: SocketAddr,
    pub patience: Duration,
    /// To end names and keys with. A server that was already running may have other users and
    /// remember earlier trials, so there the tag is unique. Otherwise it is empty.
    pub tag: String,
    transcript: Transcript,
    /// Both are `None` for a server that was already running.
    launch: Option<Launch>,
    server: Option<Server>,
    /// After `server`, so that it is removed once nothing writes to it.
    data: Option<DataFolder>,
}

impl Trial {
    /// A trial of a server that is running at `address`.
    pub fn at(address: SocketAddr, patience: Duration) -> Self {
        let (tag, transcript) = (unique(), Transcript::default());
        Self { address, patience, tag, transcript, launch: None, server: None, data: None }
    }

    /// A trial of a server of its own.
    pub fn start(launch: &Launch, patience: Duration) -> Checked<Self> {
        let (server, address) = Server::start(launch, patience)?;
        let (launch, server) = (Some(launch.clone()), Some(server));
        Ok(Self { tag: String::new(), launch, server, ..Self::at(address, patience) })
    }

    /// States the rule of the contract that is tested from here on.
    pub fn rule(&self, rule: &str) {
        self.transcript.rule(rule);
    }

    /// Leaves what the clients have done so far out of any later failure.
    pub fn forget(&self) {
        self.transcript.forget();
    }

    pub fn connect(&self, name: &str) -> Checked<Client> {
        Client::connect(name, self.address, self.patience, self.transcript.clone())
    }

    /// A failure that no one client saw.
    pub fn wrong(&self, expected: &str, found: &str) -> Stop {
        let ending = [entry("grader", "expected", expected), entry("grader", "found", found)];
        Stop::Wrong(self.transcript.explain(&ending))
    }

    pub fn server(&self) -> Checked<&Server> {
        self.server.as_ref().ok_or_else(not_ours)
    }

    pub fn usage(&self) -> Checked<Usage> {
        let unknown = || Stop::Skipped("it reads /proc, which only Linux has".to_owned());
        usage(self.server()?.id()).ok_or_else(unknown)
    }

    /// Starts the server afresh, allowed only so many open files.
    pub fn restart_with_open_files(&mut self, limit: u32) -> Checked {
        if cfg!(windows) {
            return Err(Stop::Skipped("Windows has no limit on open files".to_owned()));
        }
        self.launch.as_mut().ok_or_else(not_ours)?.open_files = Some(limit);
        self.restart()
    }

    /// Starts the server afresh with `--data` and an empty folder, which later restarts keep.
    pub fn restart_with_data(&mut self) -> Checked {
        let launch = self.launch.take().ok_or_else(not_ours)?;
        let folder = env::temp_dir().join(format!("strandline-data-{}", unique()));
        fs::create_dir(&folder)
            .map_err(|why| Stop::Wrong(format!("cannot make {}: {why}", folder.display())))?;
        self.launch = Some(launch.with_flag("--data", &folder));
        self.data = Some(DataFolder(folder));
        self.restart()
    }

    /// Ends the server as `kill -9` does.
    pub fn kill(&mut self) {
        if self.server.take().is_some() {
            self.transcript.note(entry("grader", "killed", "the server, to start it again"));
        }
    }

    pub fn restart(&mut self) -> Checked {
        self.kill();
        let started = Server::start(self.launch.as_ref().ok_or_else(not_ours)?, self.patience);
        let explain =
            |stop: Stop| format!("{}\n\n{}", self.transcript.explain(&[]), stop.message());
        let (server, address) = started.map_err(|stop| Stop::Wrong(explain(stop)))?;
        (self.server, self.address) = (Some(server), address);
        Ok(())
    }

    /// The whole story of a failure, with the server's side of it.
    pub fn describe(&self, stop: &Stop) -> String {
        let last_words = self.server.as_ref().map(Server::last_words);
        format!("{}{}", stop.message(), last_words.unwrap_or_default())
    }
}

fn not_ours() -> Stop {
    Stop::Skipped("it must start the server itself".to_owned())
}

/// Up to 10 letters and digits that no other trial on this machine is using.
fn unique() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("{:x}x{:x}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

struct DataFolder(PathBuf);

impl Drop for DataFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
