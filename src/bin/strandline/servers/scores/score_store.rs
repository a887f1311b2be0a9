//! The journal on the disk, and the scores that it adds up to (chapter 18).
//!
//! Invariant: `scores` holds exactly the events that are durable. The snapshot keeps a copy of its
//! own, which lags behind, so that writing it holds up no player.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use strandline::exec::Job;
use strandline::observe::{Counter, Histogram, Logger, Metrics};
use strandline::store::{DbTaskOptions, DbTaskQueue, StoreError};
use strandline::sync::{Instant, Mutex};

use super::event::Event;
use super::journal::Journal;
use super::name::Name;
use super::snapshot::Snapshot;
use super::table::{Score, Scores};

pub struct ScoreStore {
    queue: DbTaskQueue,
    committed: Arc<Committed>,
}

/// What is brought up to date as each event becomes durable.
struct Committed {
    scores: Mutex<Scores>,
    logger: Logger,
    hits: Counter,
    deaths: Counter,
    latency: Histogram,
}

impl ScoreStore {
    /// Loads the snapshot in `folder` and replays the log behind it.
    pub fn open(
        folder: &Path,
        options: DbTaskOptions,
        logger: Logger,
        metrics: &Metrics,
    ) -> Result<Self, StoreError> {
        let replayed = Arc::default();
        let snapshot = Snapshot { path: folder.join("players.txt"), scores: Arc::clone(&replayed) };
        let queue = DbTaskQueue::open(folder, snapshot, options)?;
        let scores = Scores::clone(&replayed.lock().unwrap());
        if queue.torn_bytes() > 0 {
            logger
                .warn(format_args!("cut a torn tail of {} bytes off the log", queue.torn_bytes()));
        }
        let (folder, events) = (folder.display(), queue.replayed());
        let players = scores.players.len() + scores.in_rooms.len();
        logger.info(format_args!("{folder} holds {players} players; replayed {events} events"));
        let committed = Committed {
            scores: Mutex::new(scores),
            logger,
            hits: metrics.counter("strandline_arena_hits_total", "Hits made durable."),
            deaths: metrics.counter("strandline_arena_deaths_total", "Deaths made durable."),
            latency: metrics.histogram("strandline_arena_commit_seconds", "Waits for the disk."),
        };
        Ok(Self { queue, committed: Arc::new(committed) })
    }

    /// What a restart at this moment would give `player`.
    pub fn score(&self, player: &Name) -> Score {
        self.committed.scores.lock().unwrap().of(player)
    }

    /// What a restart at this moment would give `player` in a room of `strandline play`.
    pub fn score_in_room(&self, room: &Name, player: &Name) -> Score {
        self.committed.scores.lock().unwrap().in_room(room, player)
    }

    /// The room and the player of each score of `strandline play`.
    pub fn players_in_rooms(&self) -> Vec<(Name, Name)> {
        self.committed.scores.lock().unwrap().in_rooms.keys().cloned().collect()
    }

    /// Whether a player may log in as `name`. One that has a score may, even if it breaks the rule
    /// for new names, so that nobody loses a score to that rule.
    pub fn check_name(&self, name: &Name) -> Result<(), &'static str> {
        let has_score = self.committed.scores.lock().unwrap().players.contains_key(name);
        if has_score { Ok(()) } else { name.check_new() }
    }

    pub fn has_failed(&self) -> bool {
        self.queue.failure().is_some()
    }

    /// Writes what is queued, takes a snapshot and frees the folder.
    pub fn stop(&self, timeout: Duration) -> Result<(), StoreError> {
        self.queue.stop(timeout)
    }
}

impl Journal for ScoreStore {
    fn record(&self, event: Event, then: Job) -> bool {
        let task = event.to_task();
        let committed = Arc::clone(&self.committed);
        let queued = Instant::now();
        let on_durable = move |outcome: Result<u64, StoreError>| {
            if outcome.is_ok() {
                committed.apply(&event, queued.elapsed());
                then();
            }
        };
        self.queue.enqueue(task, on_durable).is_ok()
    }

    fn after_all(&self, then: Job) {
        // A refusal or a failure drops `then`, as the trait promises.
        let _ = self.queue.barrier(|outcome| outcome.map_or((), |()| then()));
    }
}

impl Committed {
    fn apply(&self, event: &Event, waited: Duration) {
        self.scores.lock().unwrap().apply(event);
        self.latency.record(waited);
        match event {
            Event::Connect(player) => self.logger.info(format_args!("{player} came")),
            Event::Disconnect(player) => self.logger.info(format_args!("{player} left")),
            Event::Hit { attacker, victim, hp } => {
                self.hits.increment();
                if *hp == 0 {
                    self.deaths.increment();
                    self.logger.info(format_args!("{attacker} killed {victim}"));
                }
            }
            Event::Kill { .. } => self.deaths.increment(),
        }
    }
}
