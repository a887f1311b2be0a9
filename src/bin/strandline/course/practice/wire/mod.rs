//! Testing a server from outside: its process, scripted clients, and a record of what they said.

mod client;
mod server;
mod transcript;
mod trial;

#[cfg(test)]
mod client_tests;

pub use client::Client;
pub use server::{Launch, Server};
pub use transcript::shown;
pub use trial::Trial;

/// What a check, or a step of one, comes to.
pub type Checked<T = ()> = Result<T, Stop>;

/// Why a check ended early, with the words for the learner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The server did something that the contract forbids.
    Wrong(String),
    /// The server kept a client waiting for longer than its patience.
    TimedOut(String),
    /// The check cannot be made here.
    Skipped(String),
}

impl Stop {
    pub fn message(&self) -> &str {
        let (Self::Wrong(message) | Self::TimedOut(message) | Self::Skipped(message)) = self;
        message
    }
}

/// Runs `task` on every item at once, each on its own thread, and gives the results in order.
pub fn concurrently<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    task: impl Fn(I) -> Checked<T> + Sync,
) -> Checked<Vec<T>> {
    let mut results: Vec<Checked<T>> = std::thread::scope(|threads| {
        let running: Vec<_> = items.into_iter().map(|item| threads.spawn(|| task(item))).collect();
        running.into_iter().map(|thread| thread.join().expect("a check does not panic")).collect()
    });
    // One client's wrong reply is often why the others waited in vain, so it is the one to show.
    results.sort_by_key(|result| !matches!(result, Err(Stop::Wrong(_))));
    results.into_iter().collect()
}
