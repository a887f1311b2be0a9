//! A client of the NATS message broker (chapter 24).
//!
//! Each connection, or link, is a session of the caller's service. One thread of the client's own
//! makes them, since looking up a host name blocks.

mod handshake;
mod link;
mod options;
mod outbox;
mod protocol;
mod reconnect;

#[cfg(test)]
mod client_tests;
#[cfg(test)]
mod protocol_tests;

pub use options::NatsOptions;
pub(super) use protocol::check_subject;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};

use crate::explore::Dice;
use crate::io::IoContext;
use crate::net::NetworkService;
use crate::observe::{Logger, Metrics};
use crate::sync::{Arc, Mutex};
use crate::sys::simulated::simulator;
use link::Link;
use outbox::Outbox;

/// A connection to a NATS cluster, which is made again whenever it is lost, until the service stops.
///
/// Delivery is at most once: what is published while a link is down is not kept. A clone is another
/// handle to the same client.
///
/// ```no_run
/// use strandline::net::NetworkService;
/// use strandline::relay::{Nats, NatsOptions};
///
/// let service = NetworkService::builder().start()?;
/// let nats = Nats::connect(&service, NatsOptions::new("nats://127.0.0.1:4222")?)?;
/// let _scores = nats.subscribe("scores.*", |subject, payload| {
///     println!("{subject}: {}", payload.escape_ascii());
/// })?;
/// nats.publish("scores.ada", "17")?;
/// service.run_until_signal()?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Nats(Arc<Shared>);

struct Shared {
    subscribers: Mutex<Subscribers>,
    outbox: Mutex<Outbox>,
    /// The addresses that the cluster last announced.
    announced: Mutex<Vec<String>>,
    dice: Mutex<Dice>,
    context: IoContext,
    logger: Logger,
    metrics: Metrics,
}

#[derive(Default)]
struct Subscribers {
    by_id: BTreeMap<u64, Arc<Subscriber>>,
    last_id: u64,
}

struct Subscriber {
    subject: String,
    on_message: OnMessage,
}

type OnMessage = Box<dyn Fn(&str, &[u8]) + Send + Sync>;

impl Nats {
    /// Tries each server in `options` until one accepts, and waits for that. So call it before
    /// serving, and not in a handler or a job.
    ///
    /// If none can be reached, that is logged and the client goes on trying in the background. But if
    /// none accepts and one has refused, trying again would not help, and this fails: with
    /// `PermissionDenied` for wrong credentials, `Unsupported` if it demands TLS, and `InvalidData` if
    /// it does not speak NATS.
    pub fn connect(service: &NetworkService, options: NatsOptions) -> io::Result<Self> {
        let nats = Self(Arc::new(Shared {
            subscribers: Mutex::default(),
            outbox: Mutex::default(),
            announced: Mutex::default(),
            dice: Mutex::new(Dice::new(seed(), 0)),
            context: service.context().clone(),
            logger: service.logger().clone(),
            metrics: service.metrics().clone(),
        }));
        reconnect::start(service, nats.clone(), options)?;
        Ok(nats)
    }

    /// Whether a link is up. It may go down at any moment.
    pub fn is_connected(&self) -> bool {
        self.0.outbox.lock().unwrap().is_linked()
    }

    /// Queues `payload` for the subscribers of `subject`, and returns without waiting.
    ///
    /// Fails with `InvalidInput` for an invalid subject or a payload over the server's `max_payload`,
    /// with `NotConnected` while no link is up, and with `WouldBlock` while 16 MiB are queued. The last
    /// does not happen to a session that is answering a frame, which is read more slowly instead.
    pub fn publish(&self, subject: &str, payload: impl AsRef<[u8]>) -> io::Result<()> {
        check_subject(subject, false)?;
        let payload = payload.as_ref();
        self.with_outbox(|outbox| {
            outbox.check_ready()?;
            let (len, most) = (payload.len(), outbox.max_payload());
            if len > most {
                let cause = format!("{len} bytes are more than the server's max_payload of {most}");
                return Err(io::Error::new(ErrorKind::InvalidInput, cause));
            }
            outbox.publish(subject, &[payload]);
            Ok(())
        })
    }

    /// Calls `on_message` with the subject and payload of each message that matches `subject`, in which
    /// the token `*` stands for any one token, and a last `>` for one or more.
    ///
    /// Calls come on a worker and never overlap, so they should not block. A panic in one costs its
    /// message. Fails with `InvalidInput` for an invalid subject.
    pub fn subscribe(
        &self,
        subject: &str,
        on_message: impl Fn(&str, &[u8]) + Send + Sync + 'static,
    ) -> io::Result<Subscription> {
        check_subject(subject, true)?;
        let subscriber =
            Subscriber { subject: subject.to_owned(), on_message: Box::new(on_message) };
        // Held until the SUB is queued, so that a new link does not send it a second time.
        let mut subscribers = self.0.subscribers.lock().unwrap();
        subscribers.last_id += 1;
        let id = subscribers.last_id;
        subscribers.by_id.insert(id, Arc::new(subscriber));
        self.with_outbox(|outbox| outbox.subscribe(subject, id));
        Ok(Subscription { nats: self.clone(), id })
    }

    /// Lets `fill` add to the outbox, and sees that the link comes for it.
    pub(super) fn with_outbox<R>(&self, fill: impl FnOnce(&mut Outbox) -> R) -> R {
        let mut outbox = self.0.outbox.lock().unwrap();
        let (result, idle_link) = (fill(&mut outbox), outbox.claim_flush());
        drop(outbox);
        // A link that refuses the job is closing, and empties the outbox itself.
        idle_link.map(|link| link.post_to_handler(Link::flush));
        result
    }

    pub(super) fn random(&self) -> u64 {
        self.0.dice.lock().unwrap().next()
    }

    pub(super) fn context(&self) -> &IoContext {
        &self.0.context
    }

    pub(super) fn logger(&self) -> &Logger {
        &self.0.logger
    }

    pub(super) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }
}

/// A number that no other client has. A simulated run must repeat exactly, so there it is not random.
fn seed() -> u64 {
    simulator().map_or_else(|| RandomState::new().hash_one(0), |it| it.unique_number())
}

impl fmt::Debug for Nats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Nats").finish_non_exhaustive()
    }
}

/// Interest in a subject, which outlasts reconnects and ends when this is dropped. [`Nats`] has an
/// example.
#[derive(Debug)]
#[must_use = "the subscription ends when this is dropped"]
pub struct Subscription {
    nats: Nats,
    id: u64,
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // The user's callback is dropped at the end, when no lock is held.
        let _subscriber = self.nats.0.subscribers.lock().unwrap().by_id.remove(&self.id);
        self.nats.with_outbox(|outbox| outbox.unsubscribe(self.id));
    }
}
