//! The metrics that a service keeps about itself (chapter 17).

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::net::close_reason::CloseReason;
use crate::observe::{Collector, Counter, Gauge, Histogram, Metrics};
use crate::sync::{Arc, Mutex};

pub(crate) struct Stats {
    pub sessions: Gauge,
    pub opened: Counter,
    closed: [Counter; CloseReason::ALL.len()],
    pub clean_closes: Counter,
    pub frames_received: Counter,
    pub frames_sent: Counter,
    pub buffered_bytes: Gauge,
    pub panics: Counter,
    pub loop_lag: Histogram,
    /// One for each worker thread.
    pub tallies: Vec<Arc<Tally>>,
}

/// The frames that one worker has received and sent. Only that thread adds to it, which takes no
/// atomic step. The counters are brought up to date when they are read.
#[repr(align(128))]
pub(crate) struct Tally {
    pub(super) received: Count,
    pub(super) sent: Count,
    pub by_worker: Counter,
    all_received: Counter,
    all_sent: Counter,
}

#[derive(Default)]
pub(super) struct Count {
    /// A plain counter.
    total: AtomicU64,
    /// Locked while the counters are added to, so that no reader finds a count missing.
    reported: Mutex<u64>,
}

impl Count {
    #[inline]
    pub fn add(&self, frames: u64) {
        self.total.store(self.total.load(Relaxed) + frames, Relaxed);
    }

    fn report_to(&self, counters: &[&Counter]) {
        let mut reported = self.reported.lock().unwrap();
        let news = self.total.load(Relaxed) - *reported;
        *reported += news;
        counters.iter().filter(|_| news > 0).for_each(|counter| counter.add(news));
    }
}

impl Collector for Tally {
    fn collect(&self) {
        self.received.report_to(&[&self.by_worker, &self.all_received]);
        self.sent.report_to(&[&self.all_sent]);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.collect();
    }
}

impl Stats {
    pub fn new(metrics: &Metrics, threads: usize) -> Self {
        let closed = |reason: CloseReason| {
            let (help, labels) = ("Sessions that have closed.", [("reason", reason.label())]);
            metrics.counter_with("strandline_sessions_closed_total", help, &labels)
        };
        let frames_received =
            metrics.counter("strandline_frames_received_total", "Frames given to handlers.");
        let frames_sent =
            metrics.counter("strandline_frames_sent_total", "Frames sent, once for each receiver.");
        let tally = |worker: usize| {
            let (help, worker) = ("Frames that each worker has handled.", worker.to_string());
            Arc::new(Tally {
                received: Count::default(),
                sent: Count::default(),
                by_worker: metrics.counter_with(
                    "strandline_worker_frames_total",
                    help,
                    &[("worker", &worker)],
                ),
                all_received: frames_received.clone(),
                all_sent: frames_sent.clone(),
            })
        };
        let tallies: Vec<_> = (0..threads).map(tally).collect();
        tallies.iter().for_each(|tally| metrics.add_collector(Arc::<Tally>::downgrade(tally)));
        Self {
            sessions: metrics.gauge("strandline_sessions", "Sessions that have a socket now."),
            opened: metrics.counter("strandline_sessions_opened_total", "Sessions ever opened."),
            closed: CloseReason::ALL.map(closed),
            clean_closes: metrics.counter(
                "strandline_clean_closes_total",
                "Sessions that ended with a FIN each way.",
            ),
            buffered_bytes: metrics
                .gauge("strandline_buffered_bytes", "Bytes held in half frames and backlogs."),
            panics: metrics.counter("strandline_panics_total", "Panics in handlers and jobs."),
            loop_lag: metrics
                .histogram("strandline_loop_lag_seconds", "How long a posted job waits to run."),
            frames_received,
            frames_sent,
            tallies,
        }
    }

    pub fn closed(&self, reason: CloseReason) -> &Counter {
        let index = CloseReason::ALL.iter().position(|other| other.label() == reason.label());
        &self.closed[index.expect("every reason is listed")]
    }
}
