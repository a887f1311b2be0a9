//! A room that is joined to a subject of the broker (chapter 24).
//!
//! Invariant: a frame is numbered and queued for the broker under one lock, so packets leave in the
//! order of their numbers.

use std::fmt::{self, Write};
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::time::Duration;

use super::nats::{Nats, Subscription, check_subject};
use super::packet::{HEADER_LEN, Kind, Packet};
use super::stream::{Receiver, Sender};
use crate::net::{Codec, Room, SessionHandle};
use crate::observe::Counter;
use crate::sync::{Arc, Instant, Mutex};

/// How often a room sends a heartbeat, and looks whether it still has members.
const TICK: Duration = Duration::from_secs(2);
const LONGEST_NAME: usize = 200;

/// A [`Room`] whose broadcasts also reach the rooms of the same name on other servers.
///
/// Each broadcast goes to the broker once, and from there to the servers that have members.
///
/// - Each sender's frames arrive in order, whole, and never twice. Frames from
///   different servers may interleave differently on each.
/// - A frame is lost while a link to the broker is not up, and is not sent again. A server also drops
///   one of more than half its own high watermark, which would cut its members off. The server that
///   missed a frame counts it in [`lost`](Self::lost). Local members are served regardless.
///
/// A clone is another handle to the same room. The [module](super) has an example.
#[derive(Clone)]
pub struct RelayRoom(Arc<Shared>);

struct Shared {
    nats: Nats,
    subject: String,
    members: Room,
    stream: u64,
    made: Instant,
    sender: Mutex<Sender>,
    /// Held for as long as the room has members here.
    subscription: Mutex<Option<Subscription>>,
    receiver: Mutex<Receiver>,
    lost: Counter,
    stats: Stats,
}

/// The totals of all the service's rooms.
struct Stats {
    received: Counter,
    lost: Counter,
    unsent: Counter,
    unreadable: Counter,
}

impl RelayRoom {
    /// An empty room on the subject `prefix.name`, whose broadcasts `codec` encodes for its members.
    ///
    /// `name` may come from a user: whatever it holds, it becomes one token of the subject. Fails with
    /// `InvalidInput` if it has more than 200 bytes, or if `prefix` is not a subject.
    pub fn new(nats: &Nats, prefix: &str, name: &str, codec: impl Codec) -> io::Result<Self> {
        if name.len() > LONGEST_NAME {
            let cause = format!("a room's name has at most {LONGEST_NAME} bytes");
            return Err(io::Error::new(ErrorKind::InvalidInput, cause));
        }
        let subject = format!("{prefix}.{}", token(name));
        check_subject(&subject, false)?;
        let counter = |name, help| nats.0.metrics.counter(name, help);
        let stats = Stats {
            received: counter("strandline_relay_frames_total", "Frames from other servers."),
            lost: counter("strandline_relay_lost_total", "Other servers' frames that never came."),
            unsent: counter("strandline_relay_unsent_total", "Frames made with no link up."),
            unreadable: counter("strandline_relay_unreadable_total", "Messages of another format."),
        };
        let stream = nats.0.shared.random();
        let shared = Arc::new(Shared {
            nats: nats.clone(),
            subject,
            members: Room::new(codec),
            stream,
            made: Instant::now(),
            sender: Mutex::new(Sender::new(stream)),
            subscription: Mutex::new(None),
            receiver: Mutex::new(Receiver::new(Duration::ZERO)),
            lost: Counter::new(),
            stats,
        });
        let weak = Arc::downgrade(&shared);
        let tick = move |_| {
            let Some(shared) = weak.upgrade() else { return ControlFlow::Break(()) };
            shared.tick();
            ControlFlow::Continue(())
        };
        nats.0.context.repeat(TICK, tick).expect("the period is not zero");
        Ok(Self(shared))
    }

    /// Like [`Room::join`]. The first member makes this server subscribe, and hears other servers
    /// from the moment when that has reached the broker.
    pub fn join(&self, member: SessionHandle) -> bool {
        let is_new = self.0.members.join(member);
        let mut subscription = self.0.subscription.lock().unwrap();
        if subscription.is_none() {
            *self.0.receiver.lock().unwrap() = Receiver::new(self.0.made.elapsed());
            let room = Arc::downgrade(&self.0);
            let receive = move |_: &str, message: &[u8]| {
                room.upgrade().inspect(|room| room.receive(message));
            };
            let subscribed = self.0.nats.subscribe(&self.0.subject, receive);
            *subscription = Some(subscribed.expect("the subject has been checked"));
        }
        is_new
    }

    /// Like [`Room::leave`]. Within two seconds of its last member, the server unsubscribes.
    pub fn leave(&self, member: &SessionHandle) -> bool {
        self.0.members.leave(member)
    }

    /// Sends `frame` to the members on every server, and returns how many there are on this one.
    ///
    /// It never waits. A session whose frames come faster than the broker takes them is read more
    /// slowly. For any other caller, a link that is 16 MiB behind counts as down.
    pub fn broadcast(&self, frame: impl AsRef<[u8]>) -> usize {
        let Shared { nats, subject, members, made, sender, stats, .. } = &*self.0;
        let frame = frame.as_ref();
        nats.0.shared.with_outbox(|outbox| {
            // A frame that cannot leave takes a number too, which is how the others learn of it.
            let is_up = outbox.check_ready().is_ok();
            stats.unsent.add(u64::from(!is_up));
            let max_body = outbox.max_payload().saturating_sub(HEADER_LEN).max(1);
            sender.lock().unwrap().send(frame, max_body, made.elapsed(), |packet| {
                if is_up {
                    outbox.publish(subject, "", &[&packet.header(), packet.body]);
                }
            });
        });
        members.broadcast(frame)
    }

    /// Asks the broker whether this client may publish and subscribe on the room's subject, and waits
    /// for the answer. So call it before serving. It fails with `PermissionDenied`, and succeeds if no
    /// link is up. A denial that comes later is logged, and counted in the metrics.
    pub fn check_access(&self) -> io::Result<()> {
        let Shared { nats, subject, stream, .. } = &*self.0;
        let _subscription = nats.subscribe(subject, |_, _| ())?;
        let (kind, age) = (Kind::Heartbeat, Duration::ZERO);
        let packet = Packet { kind, stream: *stream, sequence: 0, age, offset: 0, body: &[] };
        let _ = nats.publish(subject, packet.header());
        nats.0.shared.with_outbox(|outbox| outbox.round_trip()).wait();
        let denials = nats.0.shared.denials.lock().unwrap();
        match denials.iter().find(|text| text.contains(&format!("{subject}\\\""))) {
            Some(text) => {
                Err(io::Error::new(ErrorKind::PermissionDenied, format!("NATS answered {text}")))
            }
            None => Ok(()),
        }
    }

    /// How many frames from other servers this room is known to have missed.
    ///
    /// A loss shows with the sender's next frame or heartbeat, so within two seconds of both links
    /// being up. It never shows if the sender ends first, or stays out of reach for an hour.
    pub fn lost(&self) -> u64 {
        self.0.lost.get()
    }
}

impl Shared {
    /// Calls never overlap, since they all come from the link's session.
    fn receive(&self, message: &[u8]) {
        let Some(mut packet) = Packet::decode(message) else {
            return self.stats.unreadable.increment();
        };
        if packet.stream == self.stream {
            return;
        }
        if packet.offset.saturating_add(packet.body.len() as u64)
            > self.nats.0.high_watermark as u64 / 2
        {
            // The receiver is told that the stream has moved on, as if the frame had never come.
            (packet.kind, packet.sequence) = (Kind::Heartbeat, packet.sequence + 1);
        }
        let arrival = self.receiver.lock().unwrap().receive(packet, self.made.elapsed());
        if arrival.lost > 0 {
            self.lost.add(arrival.lost);
            self.stats.lost.add(arrival.lost);
            let Self { nats, subject, .. } = self;
            nats.0.shared.logger.warn(format_args!("frames lost on {subject}: {}", arrival.lost));
        }
        if let Some(frame) = arrival.frame {
            self.stats.received.increment();
            self.members.broadcast(frame);
        }
    }

    fn tick(&self) {
        self.nats.0.shared.with_outbox(|outbox| {
            let heartbeat = self.sender.lock().unwrap().heartbeat(self.made.elapsed());
            if let Some(packet) = heartbeat.filter(|_| outbox.check_ready().is_ok()) {
                outbox.publish(&self.subject, "", &[&packet.header()]);
            }
        });
        self.receiver.lock().unwrap().forget_silent(self.made.elapsed());
        // Asked under the lock, which a member that joins takes afterwards.
        self.subscription.lock().unwrap().take_if(|_| self.members.is_empty());
    }
}

/// `name` as one token of a subject. Different names give different tokens.
pub(super) fn token(name: &str) -> String {
    let mut token = String::new();
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_' {
            token.push(byte.into());
        } else {
            let _ = write!(token, "%{byte:02X}");
        }
    }
    if token.is_empty() { "%".to_owned() } else { token }
}

impl fmt::Debug for RelayRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RelayRoom").field(&self.0.subject).finish()
    }
}
