//! The contract of a context's broadcast log: the last step of chapter 16's exercise.

use std::sync::{Mutex as PlainMutex, mpsc};
use std::time::Duration;

use super::batch::BroadcastBatch;
use super::{BroadcastLog, Group, Member, SessionId};
use crate::contract::{Case, cases, generate, promise, promise_eq};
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
    /// How many turns it has had that it had not asked for.
    needless_turns: usize,
    /// How long the outbox was when the contexts had last run.
    at_last_run: usize,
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
        let mut heard = self.heard.lock().unwrap();
        heard.needless_turns += usize::from(!std::mem::take(&mut heard.needs_turn));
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

/// `count` members, dealt round `contexts` contexts. Some of their ids have the same low 32 bits.
fn crowd(count: usize, contexts: usize) -> (Vec<IoContext>, Vec<Arc<Listener>>) {
    let contexts: Vec<_> = (0..contexts).map(|_| IoContext::new().unwrap()).collect();
    let budget = Budget::new(usize::MAX, 1, Gauge::new());
    let logs: Vec<_> =
        contexts.iter().map(|c| BroadcastLog::new(c.clone(), budget.clone())).collect();
    let member = |id: usize| {
        let (log, (heard, interruption)) = (logs[id % logs.len()].clone(), Default::default());
        Arc::new(Listener { id: (id as u64) << 31, log, heard, interruption })
    };
    (contexts, (0..count).map(member).collect())
}

fn members<const N: usize>(contexts: usize) -> (Vec<IoContext>, [Arc<Listener>; N]) {
    let (contexts, members) = crowd(N, contexts);
    (contexts, std::array::from_fn(|index| members[index].clone()))
}

fn group_of(members: &[Arc<Listener>]) -> Arc<Group<Listener>> {
    let group = Arc::new(Group::new());
    members.iter().for_each(|member| assert!(group.join(member)));
    group
}

/// Something that is done with one of two groups, or with one of four members.
#[derive(Clone, Debug)]
enum Call {
    Broadcast {
        group: usize,
    },
    JoinOrLeave {
        group: usize,
        member: usize,
    },
    CatchUp {
        member: usize,
    },
    /// The call is made when the member is next offered a broadcast.
    WhileServing {
        member: usize,
        call: Box<Call>,
    },
}

fn any_call(case: &mut Case) -> Call {
    let (group, member) = (case.below(2), case.below(4));
    match case.below(7) {
        0..3 => Call::Broadcast { group },
        3 => Call::JoinOrLeave { group, member },
        4 => Call::CatchUp { member },
        _ => Call::WhileServing { member, call: Box::new(any_call(case)) },
    }
}

/// Two groups, and what each member has been sent.
struct World {
    members: Vec<Arc<Listener>>,
    groups: [Arc<Group<Listener>>; 2],
    sent: PlainMutex<(u8, Vec<Vec<u8>>)>,
}

impl World {
    fn make(self: &Arc<Self>, call: Call, sentence: &str) {
        match call {
            Call::Broadcast { group } => {
                let (members, mut sent) = (self.groups[group].members(), self.sent.lock().unwrap());
                let frame = sent.0.wrapping_add(1);
                members.iter().for_each(|member| sent.1[(member.id >> 31) as usize].push(frame));
                sent.0 = frame;
                drop(sent);
                self.groups[group].broadcast(vec![frame]);
            }
            Call::JoinOrLeave { group, member } => {
                let (group, member) = (&self.groups[group], &self.members[member]);
                assert!(group.join(member) || group.leave(member));
            }
            Call::CatchUp { member } => {
                let owed = self.sent.lock().unwrap().1[member].clone();
                promise!(self.members[member].caught_up().starts_with(&owed), sentence);
            }
            Call::WhileServing { member, call } => {
                let world = Arc::downgrade(self);
                let interruption = move || world.upgrade().unwrap().make(*call, NEVER_WAITS);
                *self.members[member].interruption.lock().unwrap() = Some(Box::new(interruption));
            }
        }
    }
}

#[test]
fn generated_joins_leaves_and_broadcasts_reach_each_member_in_the_order_made() {
    generate(300, |case| {
        let (contexts, count) = (1 + case.below(2), if case.one_in(30) { 300 } else { 4 });
        let rounds = case.list(2, |case| case.list(if count == 4 { 12 } else { 3 }, any_call));
        case.note(format_args!("{count} members on {contexts} contexts are in group 0"));
        rounds.iter().for_each(|calls| case.note(format_args!("{calls:?}, and the contexts run")));
        Explorer::new().max_schedules(1).max_steps(1_000_000).check(move || {
            let (contexts, members) = crowd(count, contexts);
            let (groups, sent) = ([group_of(&members), group_of(&[])], (0, vec![vec![]; count]));
            let world = Arc::new(World { members, groups, sent: sent.into() });
            for calls in &rounds {
                calls.iter().for_each(|call| world.make(call.clone(), CATCHES_UP));
                for member in &world.members {
                    let heard = member.heard.lock().unwrap();
                    promise_eq!(heard.needs_turn, heard.outbox.len() > heard.at_last_run, QUEUES);
                }
                // A call in one context's delivery can give the other more to do.
                while contexts.iter().any(|it| it.wait_for_rest(Duration::ZERO).is_none()) {
                    contexts.iter().for_each(IoContext::run);
                }
                for (member, sent) in world.members.iter().zip(&world.sent.lock().unwrap().1) {
                    let mut heard = member.heard.lock().unwrap();
                    promise_eq!(heard.outbox, *sent, DELIVERS);
                    promise_eq!((heard.needs_turn, heard.needless_turns), (false, 0), QUEUES);
                    heard.at_last_run = heard.outbox.len();
                }
            }
        });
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
fn a_member_that_only_the_log_still_holds_is_offered_its_entry() {
    let (contexts, [member]) = members(1);
    let (group, (sender, offers)) = (group_of(std::slice::from_ref(&member)), mpsc::channel());
    *member.interruption.lock().unwrap() = Some(Box::new(move || sender.send(()).unwrap()));
    group.broadcast(vec![1]);
    drop((group, member));
    contexts[0].run();
    promise!(offers.try_recv().is_ok(), DELIVERS);
}

#[test]
fn neither_a_broadcast_nor_a_member_waits_for_a_delivery_that_is_stuck() {
    Explorer::new().preemptions(16).max_schedules(cases(1000)).check(|| {
        let (contexts, [first, last]) = members(1);
        let (group, theirs) = (group_of(&[first.clone(), last.clone()]), last.clone());
        let other_group = group_of(std::slice::from_ref(&first));
        group.broadcast(vec![1]);
        let meanwhile = move || {
            group.broadcast(vec![2]);
            let speaker = thread::spawn(move || other_group.broadcast(vec![3]));
            promise_eq!(theirs.caught_up(), [1, 2], NEVER_WAITS);
            speaker.join().unwrap();
        };
        let interruption = move || thread::spawn(meanwhile).join().unwrap();
        *first.interruption.lock().unwrap() = Some(Box::new(interruption));
        contexts[0].run();
        assert_eq!([first.outbox(), last.outbox()], [vec![1, 2, 3], vec![1, 2]]);
    });
}

/// Nothing is sealed or given under the log's lock.
#[test]
fn whoever_holds_a_batch_can_lock_the_log_while_a_member_helps_itself() {
    Explorer::new().check(|| {
        let (contexts, [first, last]) = members(1);
        group_of(std::slice::from_ref(&first)).broadcast(vec![1]);
        let meanwhile = move || {
            let (log, batch) = (last.log.clone(), Arc::new(BroadcastBatch::default()));
            let mut contents = batch.open_for(1).unwrap();
            contents.add(vec![2]);
            log.append(batch.clone(), Arc::new([last.clone()].into()), 1);
            let helper = thread::spawn(move || last.caught_up());
            log.append(Arc::default(), Arc::default(), 0);
            drop(contents);
            promise_eq!(helper.join().unwrap(), [2], NEVER_WAITS);
        };
        *first.interruption.lock().unwrap() = Some(Box::new(meanwhile));
        contexts[0].run();
    });
}

#[test]
fn a_broadcast_overtakes_most_of_a_long_queue_and_none_of_a_short_one() {
    for (jobs, right) in [(100, 100..=100), (1000, 200..=250)] {
        let ((contexts, members), (sender, seen)) = (members::<1>(1), mpsc::channel());
        for _ in 0..jobs {
            let (member, sender) = (members[0].clone(), sender.clone());
            contexts[0].post(move || sender.send(member.outbox()).unwrap());
        }
        group_of(&members).broadcast(vec![1]);
        contexts[0].run();
        let before = seen.try_iter().filter(Vec::is_empty).count();
        assert!(right.contains(&before), "{before} of {jobs} jobs ran before the delivery");
    }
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
