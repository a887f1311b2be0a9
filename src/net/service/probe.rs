//! Measuring how long a posted job waits for a worker (chapter 17).

use crate::io::{IoContext, QueuedJob};
use crate::observe::Histogram;
use crate::sync::{Arc, Instant, Mutex, Weak};

type Slot = Mutex<Option<Box<ProbeJob>>>;

/// One job that goes through a context's queue again and again. A stalled context never holds more
/// than that one, and sending it allocates nothing.
pub(super) struct Probe {
    context: IoContext,
    slot: Arc<Slot>,
}

struct ProbeJob {
    sent: Instant,
    lag: Histogram,
    slot: Weak<Slot>,
}

impl Probe {
    pub fn new(context: &IoContext, lag: &Histogram) -> Self {
        let slot = Arc::new_cyclic(|slot| {
            let (sent, lag, slot) = (Instant::now(), lag.clone(), slot.clone());
            Mutex::new(Some(Box::new(ProbeJob { sent, lag, slot })))
        });
        Self { context: context.clone(), slot }
    }

    /// Sends the job, unless it is still out.
    pub fn send(&self) {
        let Some(mut job) = self.slot.lock().unwrap().take() else { return };
        job.sent = Instant::now();
        self.context.submit(job);
    }
}

impl QueuedJob for ProbeJob {
    fn run(self: Box<Self>) {
        self.lag.record(self.sent.elapsed());
        if let Some(slot) = self.slot.upgrade() {
            *slot.lock().unwrap() = Some(self);
        }
    }
}
