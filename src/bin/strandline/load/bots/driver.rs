//! Drives many bots on one service from the calling thread, whatever they speak (chapter 19).
//!
//! Invariant: no wait is endless. A driver that sees no progress for as long as its patience lasts
//! gives up, and whatever was still owed to it counts as failed or lost.

use std::fmt::Display;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use strandline::net::{Codec, Connector, Handler, NetworkService};
use strandline::observe::{Counter, Histogram};

use crate::cli::terminal::ProgressBar;
use crate::cli::{Error, Result};
use crate::load::report::Report;

/// How many bots connect, or run a counted batch, at one time. A listener's backlog may be as short
/// as 128, and a client that finds it full can lose a second before it tries again.
pub const AT_ONCE: usize = 128;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Is told, as a step goes on, how many replies have passed the bots' checks in that step.
pub type Observer<'a> = &'a mut dyn FnMut(u64);

/// What all the bots of a driver write to. The flags are `SeqCst`, as this is not worth subtlety.
#[derive(Default)]
pub struct Totals {
    /// Bots that have heard from the server.
    pub proven: Counter,
    /// Replies that passed a bot's check.
    pub checked: Counter,
    /// Bots that got to the end with nothing wrong. All others have failed, however that came about.
    pub succeeded: Counter,
    /// The times of the replies to [`Player`]s.
    pub round_trips: Histogram,
    ended: Counter,
    first_failure: OnceLock<String>,
    is_measuring: AtomicBool,
    is_over: AtomicBool,
}

impl Totals {
    pub fn fail(&self, failure: impl Display) {
        self.first_failure.get_or_init(|| failure.to_string());
    }

    /// What went wrong first, if anything has.
    pub fn failure(&self) -> Option<&str> {
        self.first_failure.get().map(String::as_str)
    }

    /// Whether all the [`Player`]s are in.
    pub fn is_measuring(&self) -> bool {
        self.is_measuring.load(SeqCst)
    }

    /// Whether the test is over, so that bots are to leave and a close is no failure.
    pub fn is_over(&self) -> bool {
        self.is_over.load(SeqCst)
    }

    pub fn end(&self) {
        self.is_over.store(true, SeqCst);
    }

    /// Connects `bot` to `server`. If it cannot, the bot is dropped, and that is a failure.
    pub fn connect(
        self: &Arc<Self>,
        connector: &Connector<impl Codec>,
        server: &[SocketAddr],
        bot: impl Handler,
    ) {
        let (totals, first) = (Arc::clone(self), server[0]);
        connector.connect_then(server, bot, move |outcome| {
            if let Err(error) = outcome {
                totals.fail(Error::cannot(format_args!("connect to {first}"), &error));
            }
        });
    }
}

/// Stands for work that the driver awaits. It reports the end by being dropped, and so exactly
/// once: whether the work was finished, its session closed, or its connection was never made.
pub struct Pending(mpsc::Sender<()>);

impl Drop for Pending {
    fn drop(&mut self) {
        // Nobody listens to a round that has been given up.
        let _ = self.0.send(());
    }
}

/// What a game's bot holds for as long as it plays. Such a bot sets its own pace.
pub struct Player {
    pub totals: Arc<Totals>,
    pub number: u64,
    welcome: Option<Pending>,
}

impl Player {
    /// Notes that the server has let it in.
    pub fn welcome(&mut self) {
        if let Some(_awaited) = self.welcome.take() {
            self.totals.proven.increment();
        }
    }
}

impl Drop for Player {
    fn drop(&mut self) {
        self.totals.ended.increment();
    }
}

pub struct Driver {
    pub service: Arc<NetworkService>,
    pub totals: Arc<Totals>,
    /// How long it waits with no progress.
    pub patience: Duration,
    /// How far the bots had got when that last changed, and the time of it.
    progress: [u64; 2],
    progressed_at: Instant,
    has_given_up: bool,
}

impl Driver {
    /// Starts `threads` workers, with no bots yet.
    pub fn start(threads: usize) -> Result<Self> {
        let service = NetworkService::builder().threads(threads).start();
        Ok(Self {
            service: Arc::new(service.map_err(|error| Error::cannot("start the workers", &error))?),
            totals: Arc::default(),
            patience: Duration::from_secs(10),
            progress: [0, 0],
            progressed_at: Instant::now(),
            has_given_up: false,
        })
    }

    /// Calls each of `launches`, with at most `at_once` pending, and waits for all to end.
    pub fn run_round(
        &mut self,
        mut launches: impl Iterator<Item = impl FnOnce(Pending)>,
        at_once: usize,
        observe: Observer,
    ) {
        let (ended, ends) = mpsc::channel();
        let (mut running, mut finished, before) = (0, 0, self.totals.checked.get());
        let mut looked = Instant::now();
        self.progressed_at = looked;
        while !self.has_given_up {
            for launch in launches.by_ref().take(at_once - running) {
                launch(Pending(ended.clone()));
                running += 1;
            }
            if running == 0 {
                break;
            }
            let ended = ends.recv_timeout(POLL_INTERVAL).into_iter().chain(ends.try_iter()).count();
            running -= ended;
            finished += ended as u64;
            if looked.elapsed() >= 5 * POLL_INTERVAL {
                looked = Instant::now();
                observe(self.totals.checked.get() - before);
                self.check_progress(finished, "a reply");
            }
        }
    }

    /// Waits until `missing` gives 0.
    pub fn wait_for(&mut self, what: &str, mut missing: impl FnMut(&Self) -> u64) {
        self.progressed_at = Instant::now();
        while !self.has_given_up
            && let left @ 1.. = missing(self)
        {
            self.check_progress(left, what);
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Gives up if neither `figure` nor the count of good replies has changed for too long.
    fn check_progress(&mut self, figure: u64, awaited: &str) {
        let figures = [figure, self.totals.checked.get()];
        if figures != self.progress {
            (self.progress, self.progressed_at) = (figures, Instant::now());
        } else if self.progressed_at.elapsed() >= self.patience {
            self.totals.fail(format_args!("the bots waited {:?} for {awaited}", self.patience));
            self.has_given_up = true;
        }
    }

    /// Fails unless some bot has heard from the server.
    pub fn require_contact(&self) -> Result {
        if self.totals.proven.get() > 0 {
            return Ok(());
        }
        let error = Error::failure(self.totals.failure().unwrap_or("no bot heard from the server"));
        Err(error.advise("Is the server running there, and do --mode and --websocket fit it?"))
    }

    /// Has `launch` connect `count` players, and lets them play for `duration` once all are in.
    pub fn play(
        mut self,
        count: u64,
        duration: Duration,
        launch: impl Fn(&NetworkService, Player),
    ) -> Result<Report> {
        let (service, totals) = (&Arc::clone(&self.service), &Arc::clone(&self.totals));
        let launch = &launch;
        let launches = (0..count).map(|number| {
            move |pending| {
                launch(service, Player { totals: totals.clone(), number, welcome: Some(pending) })
            }
        });
        let started = Instant::now();
        self.run_round(launches, AT_ONCE, &mut |_| ());
        let connect_time = started.elapsed();
        self.require_contact()?;

        totals.is_measuring.store(true, SeqCst);
        let (mut progress, playing) = (ProgressBar::new("seconds"), Instant::now());
        let still_playing = || count - totals.ended.get();
        self.wait_for("a reply", |_| {
            progress.show(playing.elapsed().as_secs(), duration.as_secs());
            if playing.elapsed() < duration { still_playing() } else { 0 }
        });
        totals.end();
        let frame_time = playing.elapsed();
        self.wait_for("a last reply", |_| still_playing());
        let (round_trips, frames) = (totals.round_trips.snapshot(), totals.checked.get());
        let report = Report { connect_time, round_trips, frames, frame_time, ..Report::default() };
        self.finish(count, report)
    }

    /// Closes whatever is still open, and adds to `report` how `count` bots ended.
    pub fn finish(&self, count: u64, report: Report) -> Result<Report> {
        self.totals.end();
        self.service.stop()?;
        Ok(Report {
            connections: self.totals.proven.get(),
            failed: count - self.totals.succeeded.get(),
            first_failure: self.totals.failure().map(str::to_owned),
            clean_closes: self.service.clean_closes(),
            ..report
        })
    }
}
