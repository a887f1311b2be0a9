//! The handles that users hold: the client, and its subscriptions (chapter 24).

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::time::Duration;

use super::protocol::check_subject;
use super::shared::{INBOX, Shared, Subscriber};
use super::{NatsOptions, reconnect};
use crate::explore::Dice;
use crate::io::{IoContext, Promise};
use crate::net::{NetworkService, StopHandle};
use crate::observe::Metrics;
use crate::queue::{Channel, PopError, QueueOptions};
use crate::sync::{Arc, Mutex};
use crate::sys::simulated::simulator;
use crate::task::timeout;

/// How long a request waits for its reply.
const REPLY_TIMEOUT: Duration = Duration::from_secs(4);

/// A connection to a NATS cluster, which is made again whenever it is lost.
///
/// Delivery is at most once: what is published while a link is down is not kept. A clone is another
/// handle to the same client. The client ends with its last handle and subscription, or at the service's
/// stop, after every `on_close`. Either way, what has been published is sent first.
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
pub struct Nats(pub(crate) Arc<Client>);

pub(crate) struct Client {
    pub shared: Arc<Shared>,
    /// These three are of the caller's service.
    pub context: IoContext,
    pub metrics: Metrics,
    pub high_watermark: usize,
    /// Stops the client's own service.
    stop: StopHandle,
}

impl Drop for Client {
    fn drop(&mut self) {
        self.stop.stop();
    }
}

impl Nats {
    /// Tries each server in `options` until one accepts, and waits for that. So call it before
    /// serving, and not in a handler or a job.
    ///
    /// If none can be reached, that is logged and the client goes on trying in the background. But if
    /// none accepts and one has refused, trying again would not help, and this fails: with
    /// `PermissionDenied` for wrong credentials, `Unsupported` if it demands TLS, and `InvalidData` if
    /// it does not speak NATS.
    pub fn connect(service: &NetworkService, options: NatsOptions) -> io::Result<Self> {
        let (metrics, logger) = (service.metrics().clone(), service.logger().clone());
        let own = NetworkService::builder().threads(1).max_buffered(usize::MAX);
        let own = own.logger(logger.clone()).start()?;
        let shared = Arc::new(Shared {
            subscribers: Mutex::default(),
            outbox: Mutex::default(),
            announced: Mutex::default(),
            denials: Mutex::default(),
            denied: metrics
                .counter("strandline_nats_denied_total", "Operations that NATS forbade."),
            dice: Mutex::new(Dice::new(seed(), 0)),
            panics: service.context().panic_hook().clone(),
            logger,
        });
        let stop = own.stop_handle();
        let (running, ended) = Channel::open(QueueOptions::default());
        reconnect::start(own, Arc::clone(&shared), options, &metrics, running)?;
        let weak = Arc::downgrade(&shared);
        let (context, high_watermark) = (service.context().clone(), service.high_watermark());
        let client = Client { shared, context, metrics, high_watermark, stop: stop.clone() };
        let logger = service.logger().clone();
        // The sessions' FINs wait for the flush, so a slow link has the rest of its time after them.
        let (put_off, later) = std::sync::mpsc::channel();
        service.flush_on_stop(move |left| {
            // With no link there is nothing to wait for, unless one is closing already.
            let is_linked = weak.upgrade().is_some_and(|it| it.outbox.lock().unwrap().is_linked());
            let must_wait = is_linked || stop.is_stopping();
            stop.stop();
            if must_wait && ended.recv_timeout(left / 2) == Err(PopError::TimedOut) {
                logger.warn("the link to NATS is slow to close, so the clients go first");
                let _ = put_off.send(ended);
            }
            Ok(())
        })?;
        service.after_stop(move |left| {
            if let Ok(ended) = later.try_recv() {
                let _ = ended.recv_timeout(left);
            }
        })?;
        Ok(Self(Arc::new(client)))
    }

    /// Whether a link is up. It may go down at any moment.
    pub fn is_connected(&self) -> bool {
        self.0.shared.outbox.lock().unwrap().is_linked()
    }

    /// Queues `payload` for the subscribers of `subject`, and returns without waiting.
    ///
    /// Fails with `InvalidInput` for an invalid subject or a payload over the server's `max_payload`,
    /// with `NotConnected` while no link is up, and with `WouldBlock` while 16 MiB are queued. The last
    /// does not happen to a session that is answering a frame, which is read more slowly instead.
    pub fn publish(&self, subject: &str, payload: impl AsRef<[u8]>) -> io::Result<()> {
        self.send(subject, "", payload.as_ref())
    }

    /// Publishes `payload`, asking for a reply, and gives a future of the first that comes. The
    /// request is queued by this call, so requests leave in the order of the calls.
    ///
    /// Fails as [`publish`](Self::publish) does, with `NotFound` if nobody has subscribed, or with
    /// `TimedOut` after 4 s. Await it in a task.
    pub fn request(
        &self,
        subject: &str,
        payload: &[u8],
    ) -> impl Future<Output = io::Result<Vec<u8>>> + Send + use<> {
        let (promise, reply) = Promise::new();
        let inbox = format!("{INBOX}{:016x}", self.0.shared.random());
        let promise = Mutex::new(Some(promise));
        let subscribed = self.subscribe(&inbox, move |_, reply| {
            let promise = promise.lock().unwrap().take();
            promise.into_iter().for_each(|promise| promise.keep(reply.to_vec()));
        });
        let sent = self.send(subject, &inbox, payload).and(subscribed);
        async {
            let _subscription = sent?;
            let nobody = || io::Error::new(ErrorKind::NotFound, "nobody answers on that subject");
            timeout(REPLY_TIMEOUT, reply).await?.ok_or_else(nobody)
        }
    }

    fn send(&self, subject: &str, reply_to: &str, payload: &[u8]) -> io::Result<()> {
        check_subject(subject, false)?;
        self.0.shared.with_outbox(|outbox| {
            outbox.check_ready()?;
            let (len, most) = (payload.len(), outbox.max_payload());
            if len > most {
                let cause = format!("{len} bytes are more than the server's max_payload of {most}");
                return Err(io::Error::new(ErrorKind::InvalidInput, cause));
            }
            outbox.publish(subject, reply_to, &[payload]);
            Ok(())
        })
    }

    /// Calls `on_message` with the subject and payload of each message that matches `subject`, in which
    /// the token `*` stands for any one token, and a last `>` for one or more.
    ///
    /// Calls come on the client's own thread and never overlap, so they should not block. A panic in one costs its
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
        let mut subscribers = self.0.shared.subscribers.lock().unwrap();
        subscribers.last_id += 1;
        let id = subscribers.last_id;
        subscribers.by_id.insert(id, Arc::new(subscriber));
        self.0.shared.with_outbox(|outbox| outbox.subscribe(subject, id));
        Ok(Subscription { nats: self.clone(), id })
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
        let _subscriber = self.nats.0.shared.subscribers.lock().unwrap().by_id.remove(&self.id);
        self.nats.0.shared.with_outbox(|outbox| outbox.unsubscribe(self.id));
    }
}
