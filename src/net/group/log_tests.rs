//! The contract of a context's broadcast log: the last step of chapter 16's exercise.

use std::sync::Mutex as PlainMutex;

use super::{BroadcastLog, Group, Member, SessionId};
use crate::contract::{generate, promise, promise_eq};
use crate::explore::{self, Explorer};
use crate::io::{IoContext, Source};
use crate::net::outgoing::{Budget, SharedFrames};
use crate::observe::Gauge;
use crate::sync::{Arc, Mutex, thread};
use crate::sys::Ready;

const DELIVERS: &str =
    "Gives each entry's sealed batch to that entry's members, oldest entry first.";
const QUEUES: &str = "A turn is queued for each member that asks for one.";
const CATCHES_UP: &str =
    "Sees that `member`'s outbox has all that was broadcast to it before this call.";
const NEVER_WAITS: &str = "If another thread is delivering, this does not wait for it: it gives \
    `member` the entries that are for it, and queues its turn if it asks for one.";

/// A member with no socket. Each frame is one byte.
struct Listener {
    id: u64,
    log: Arc<BroadcastLog<Self>>,
    heard: Mutex<Heard>,
    /// Runs when the member is next offered a broadcast, and so in the middle of a delivery.
    interruption: PlainMutex<Option<Box<dyn FnOnce() + Send>>>,
}

#[derive(Default)]
struct Heard {
    last: u64,
    outbox: Vec<u8>,
    buffers: Vec<Arc<[u8]>>,
    needs_turn: bool,
}

impl Member for Listener {
    fn id(&self) -> SessionId {
        self.id.into()
    }

    fn log(&self) -> &Arc<BroadcastLog<Self>> {
        &self.log
    }

    fn receive(&self, number: u64, frames: &Arc<SharedFrames>) -> bool {
        let interruption = self.interruption.lock().unwrap().take();
        interruption.into_iter().for_each(|interruption| interruption());
        let mut heard = self.heard.lock().unwrap();
        if number <= heard.last {
            return false;
        }
        heard.last = number;
        heard.outbox.extend(&frames.bytes[..]);
        heard.buffers.push(frames.bytes.clone());
        !std::mem::replace(&mut heard.needs_turn, true)
    }
}

impl Source for Listener {
    fn on_ready(self: Arc<Self>, _: Ready) {
        self.heard.lock().unwrap().needs_turn = false;
    }
}

impl Listener {
    fn outbox(&self) -> Vec<u8> {
        self.heard.lock().unwrap().outbox.clone()
    }

    fn caught_up(self: &Arc<Self>) -> Vec<u8> {
        self.log.catch_up(self);
        self.outbox()
    }
}

/// `N` members, dealt round `contexts` contexts.
fn members<const N: usize>(contexts: usize) -> (Vec<IoContext>, [Arc<Listener>; N]) {
    let contexts: Vec<_> = (0..contexts).map(|_| IoContext::new().unwrap()).collect();
    let budget = Budget::new(usize::MAX, 1, Gauge::new());
    let logs: Vec<_> =
        contexts.iter().map(|c| BroadcastLog::new(c.clone(), budget.clone())).collect();
    let member = |id: usize| {
        let (log, (heard, interruption)) = (logs[id % logs.len()].clone(), Default::default());
        Arc::new(Listener { id: id as u64, log, heard, interruption })
    };
    (contexts, std::array::from_fn(member))
}

fn group_of(members: &[Arc<Listener>]) -> Arc<Group<Listener>> {
    let group = Arc::new(Group::new());
    members.iter().for_each(|member| assert!(group.join(member)));
    group
}

#[test]
fn generated_joins_leaves_and_broadcasts_reach_each_member_in_the_order_made() {
    generate(300, |case| {
        let (contexts, members) = members::<4>(1 + case.below(2));
        let groups = [group_of(&members), group_of(&[])];
        let (mut is_in, mut sent, mut frame) =
            ([[true; 4], [false; 4]], [(); 4].map(|()| Vec::new()), 0_u8);
        while case.more(15) {
            let (group, one) = (case.below(2), case.below(4));
            match case.below(6) {
                0..3 => {
                    frame = frame.wrapping_add(1);
                    case.note(format_args!("group {group} broadcasts {frame}"));
                    let reached = (0..4).filter(|&member| is_in[group][member]);
                    assert_eq!(groups[group].broadcast(vec![frame]), reached.clone().count());
                    reached.for_each(|member| sent[member].push(frame));
                }
                3 => {
                    case.note(format_args!("member {one} joins or leaves group {group}"));
                    is_in[group][one] ^= true;
                    let (group, joins) = (&groups[group], is_in[group][one]);
                    assert!(if joins {
                        group.join(&members[one])
                    } else {
                        group.leave(&members[one])
                    });
                }
                4 => {
                    case.note(format_args!("member {one} catches up"));
                    promise_eq!(members[one].caught_up(), sent[one], CATCHES_UP);
                }
                _ => {
                    let other = case.below(4);
                    case.note(format_args!(
                        "member {other} catches up while {one} is being served"
                    ));
                    let (theirs, (sender, seen)) =
                        (members[other].clone(), std::sync::mpsc::channel());
                    let interruption = move || sender.send(theirs.caught_up()).unwrap();
                    *members[one].interruption.lock().unwrap() = Some(Box::new(interruption));
                    members[one].caught_up();
                    members[one].interruption.lock().unwrap().take();
                    promise!(seen.try_iter().all(|seen| seen == sent[other]), NEVER_WAITS);
                }
            }
        }
        contexts.iter().for_each(IoContext::run);
        for (member, sent) in members.iter().zip(sent) {
            promise_eq!(member.outbox(), sent, DELIVERS);
            promise!(!member.heard.lock().unwrap().needs_turn, QUEUES);
        }
    });
}

#[test]
fn broadcasts_that_follow_each_other_reach_all_contexts_in_one_buffer() {
    let (contexts, members) = members::<3>(2);
    let group = group_of(&members);
    (1..=3).for_each(|frame| _ = group.broadcast(vec![frame]));
    contexts.iter().for_each(IoContext::run);
    let [first, second, third] = members.map(|member| member.heard.lock().unwrap().buffers.clone());
    assert_eq!(first, [Arc::from([1, 2, 3])]);
    assert!(
        Arc::ptr_eq(&first[0], &second[0]) && Arc::ptr_eq(&first[0], &third[0]),
        "it was copied"
    );
}

#[test]
fn neither_a_broadcast_nor_a_member_waits_for_a_delivery_that_is_stuck() {
    explore::check(|| {
        let (contexts, [first, last]) = members(1);
        let (group, theirs) = (group_of(&[first.clone(), last.clone()]), last.clone());
        group.broadcast(vec![1]);
        let meanwhile = move || {
            group.broadcast(vec![2]);
            promise_eq!(theirs.caught_up(), [1, 2], NEVER_WAITS);
        };
        let interruption = move || thread::spawn(meanwhile).join().unwrap();
        *first.interruption.lock().unwrap() = Some(Box::new(interruption));
        contexts[0].run();
        assert_eq!([first.outbox(), last.outbox()], [[1, 2]; 2]);
    });
}

#[test]
fn racing_broadcasts_reach_all_members_in_one_order() {
    Explorer::new().preemptions(2).max_schedules(300).check(|| {
        let (contexts, members) = members::<2>(2);
        let group = group_of(&members);
        let speakers = [0, 1].map(|speaker| {
            let (group, own) = (group.clone(), members[speaker].clone());
            thread::spawn(move || {
                group.broadcast(vec![speaker as u8]);
                promise!(own.caught_up().contains(&(speaker as u8)), CATCHES_UP);
            })
        });
        speakers.into_iter().for_each(|speaker| speaker.join().unwrap());
        contexts.iter().for_each(IoContext::run);
        let [first, second] = members.map(|member| member.outbox());
        assert_eq!((first.len(), &first), (2, &second), "two members saw different orders");
    });
}

#[test]
fn what_one_member_has_had_another_context_cannot_lack() {
    // The explorer does not see `has_entries`, so a search would take these threads for independent.
    Explorer::new().pct(0, 1000).check(|| {
        let (contexts, members) = members::<2>(2);
        let group = group_of(&members);
        let speaker = thread::spawn(move || group.broadcast(vec![1]));
        explore::step("look at the logs");
        let [first, second] = members.each_ref().map(Listener::caught_up);
        assert!(first.len() <= second.len(), "an answer to the broadcast could overtake it");
        speaker.join().unwrap();
        contexts.iter().for_each(IoContext::run);
    });
}
