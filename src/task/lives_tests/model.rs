//! The promises: what a handler and its peer may observe, whatever either of them does.

use std::time::Duration;

use strandline::net::CloseReason;

use super::plan::{DRAIN, IDLE, Plan, RECEIVE_BUFFER, Reading, SEND_BUFFER, WATERMARK};
use super::record::Seen::{self, *};
use super::record::{Wait, Way};

/// How late something may be that should happen at once. A reposting job sleeps on its worker.
const SOON: Duration = Duration::from_millis(400);
const SECOND: Duration = Duration::from_secs(1);

/// The record up to some moment.
#[derive(Clone, Copy)]
struct Past<'a>(&'a [(Duration, Seen)]);

/// Each promise, and what finds out whether a life has kept it.
type Promise = (&'static str, fn(&Plan, Past) -> bool);

const PROMISES: [Promise; 15] = [
    ("the calls come once each, and in order", calls_are_in_order),
    ("requests come in order, and not during a hold or after a close", requests_are_in_order),
    ("frames arrive once, whole and in order", frames_are_in_order),
    ("a request that has arrived is handled, unless the session is closed", requests_are_handled),
    ("a drain is answered", drains_are_answered),
    ("a task's send is answered, and the task ends", the_task_ends),
    ("every session ends", the_session_ends),
    ("a reset ends the session", a_reset_ends_the_session),
    ("before an orderly end, the peer gets every frame that was accepted", nothing_is_lost),
    ("every byte that waits counts as backlog", the_backlog_is_whole),
    ("the backlog stays below the watermark", the_watermark_holds),
    ("a peer that makes progress is not idle", progress_is_life),
    ("a stop ends within the drain timeout", the_stop_is_bounded),
    ("a stop says goodbye at once to a session that owes nothing", the_goodbye_is_prompt),
    ("a stop ends when its last session has", the_stop_is_prompt),
];

pub fn broken_promises(plan: &Plan, record: &[(Duration, Seen)]) -> Vec<String> {
    let broken = PROMISES.iter().filter(|(_, is_kept)| !is_kept(plan, Past(record)));
    broken.map(|(promise, _)| format!("broken: {promise}")).collect()
}

impl<'a> Past<'a> {
    fn all(self) -> impl Iterator<Item = Seen> + 'a {
        self.0.iter().map(|entry| entry.1)
    }

    /// Each entry, with its time and all that came before it.
    fn moments(self) -> impl Iterator<Item = (Duration, Seen, Self)> {
        self.0.iter().enumerate().map(move |(at, entry)| (entry.0, entry.1, Self(&self.0[..at])))
    }

    fn until(self, time: Duration) -> Self {
        Self(&self.0[..self.0.partition_point(|entry| entry.0 <= time)])
    }

    fn count(self, seen: Seen) -> usize {
        self.all().filter(|other| *other == seen).count()
    }

    fn has(self, seen: Seen) -> bool {
        self.count(seen) > 0
    }

    fn when(self, is_it: impl Fn(Seen) -> bool) -> Option<Duration> {
        self.0.iter().find(|entry| is_it(entry.1)).map(|entry| entry.0)
    }

    fn close(self) -> Option<(Duration, CloseReason)> {
        self.0
            .iter()
            .find_map(|&(time, seen)| if let Close(why) = seen { Some((time, why)) } else { None })
    }

    fn stop(self) -> Option<Duration> {
        self.when(|seen| matches!(seen, StopBegan { .. }))
    }

    /// Whether a transfer may take time.
    fn is_slow(self, plan: &Plan) -> bool {
        plan.reading != Reading::Eager || self.has(Reposted)
    }

    fn is_waiting(self, wait: Wait) -> bool {
        self.count(Began(wait)) > self.count(Ended(wait))
    }

    fn accepted(self) -> usize {
        self.all().map(|seen| if let Accepted(_, size) = seen { size } else { 0 }).sum()
    }

    fn read(self) -> usize {
        self.all().map(|seen| if let PeerRead(len) = seen { len } else { 0 }).sum()
    }

    fn requests(self) -> usize {
        self.all().filter(|seen| matches!(seen, Request(_))).count()
    }

    fn got(self) -> Vec<(usize, usize, char)> {
        let got = |seen| {
            if let PeerGot { number, size, tag } = seen { Some((number, size, tag)) } else { None }
        };
        // Frame 0 only tests whether the session still takes frames.
        self.all().filter_map(got).filter(|frame| frame.0 > 0).collect()
    }
}

fn calls_are_in_order(_: &Plan, life: Past) -> bool {
    let is_in_order = life.moments().all(|(_, seen, past)| match seen {
        Open => !past.has(Open),
        InputEnd | Stopping => past.has(Open) && !past.has(seen) && past.close().is_none(),
        Request(_) | Drain | Close(_) => past.has(Open) && past.close().is_none(),
        _ => true,
    });
    is_in_order && life.has(Open) == life.close().is_some()
}

fn requests_are_in_order(plan: &Plan, life: Past) -> bool {
    life.moments().all(|(_, seen, past)| {
        let Request(number) = seen else { return true };
        // A task's panic reaches its session as a job.
        let is_over =
            past.has(InputEnd) || past.has(Stopping) || !plan.is_task && past.has(BeganToClose);
        number == past.requests() && !is_over && !past.is_waiting(Wait::Hold)
    })
}

fn frames_are_in_order(_: &Plan, life: Past) -> bool {
    let (got, way) = (life.got(), |number: usize| life.0[number - 1].1);
    let may_overtake = |later, earlier| match (way(later), way(earlier)) {
        (Made(Way::Shared), Made(Way::Own)) => {
            Past(&life.0[..earlier]).has(Began(Wait::Reply))
                || life.0[earlier].1 == Began(Wait::Reply)
        }
        (Made(Way::Own), Made(Way::Shared)) => !Past(&life.0[..later]).has(Greeted),
        (Made(one), Made(other)) => (one == Way::Task) != (other == Way::Task),
        _ => false,
    };
    got.iter().enumerate().all(|(at, &(number, size, tag))| {
        let is_whole = life
            .all()
            .all(|seen| !matches!(seen, Accepted(n, sent) if n == number && sent != size));
        let has_switched = Past(&life.0[..number]).has(Switched);
        let has_its_codec = way(number) != Made(Way::Own) || (tag == 'B') == has_switched;
        let is_in_place =
            got[..at].iter().all(|ahead| ahead.0 < number || may_overtake(ahead.0, number));
        is_whole && has_its_codec && is_in_place
    })
}

fn requests_are_handled(_: &Plan, life: Past) -> bool {
    life.moments().all(|(_, seen, past)| {
        seen != InputEnd || past.requests() == life.count(PeerWrote { has_request: true })
    })
}

/// By `on_drain`, or else by `on_close`, once a peer that reads has had all.
fn drains_are_answered(plan: &Plan, life: Past) -> bool {
    life.moments().filter(|moment| moment.1 == AskedForDrain).all(|(time, _, past)| {
        let soon = life.until(time + SOON);
        let is_answered = soon.count(Drain) > past.count(Drain) || soon.close().is_some();
        let may_wait = soon.has(Began(Wait::Reply)) || soon.has(PeerReset) || soon.stop().is_some();
        is_answered || may_wait || life.is_slow(plan)
    })
}

fn the_task_ends(plan: &Plan, life: Past) -> bool {
    let is_prompt = |(time, seen, past): (Duration, Seen, Past)| {
        let soon = life.until(time + SOON);
        seen != Began(Wait::Send) || soon.count(Ended(Wait::Send)) > past.count(Ended(Wait::Send))
    };
    let may_wait = life.is_slow(plan) || life.has(Began(Wait::Reply)) || life.has(PeerReset);
    life.has(TaskBegan) == life.has(TaskEnded) && (may_wait || life.moments().all(is_prompt))
}

fn the_session_ends(plan: &Plan, life: Past) -> bool {
    plan.stop_at.is_some() || life.has(StopBegan { sessions: 0 })
}

/// The frames that came before it may wait one second for a hold.
fn a_reset_ends_the_session(_: &Plan, life: Past) -> bool {
    let reset = life.when(|seen| seen == PeerReset).filter(|_| life.has(Open));
    reset.is_none_or(|time| life.until(time + 2 * SECOND + SOON).close().is_some())
}

fn nothing_is_lost(_: &Plan, life: Past) -> bool {
    if life.has(PeerGotReset) || life.has(PeerReset) {
        return true;
    }
    let got = life.got();
    let is_lost =
        |seen| matches!(seen, Accepted(number, _) if got.iter().all(|got| got.0 != number));
    life.has(PeerGotFin { is_between_frames: true }) && !life.all().any(is_lost)
}

fn the_backlog_is_whole(_: &Plan, life: Past) -> bool {
    life.moments().all(|(time, seen, past)| {
        let Backlog(backlog) = seen else { return true };
        let sent = past.until(time.saturating_sub(SOON)).accepted();
        past.has(PeerReset)
            || sent <= backlog + SEND_BUFFER + RECEIVE_BUFFER + life.until(time).read()
    })
}

fn the_watermark_holds(_: &Plan, life: Past) -> bool {
    life.moments().all(|(time, seen, past)| {
        let sent = past.until(time.saturating_sub(SOON)).accepted();
        let most = WATERMARK + SEND_BUFFER + RECEIVE_BUFFER + life.until(time).read();
        !matches!(seen, Backlog(_)) || past.has(PeerReset) || sent <= most
    })
}

/// The server cannot see the peer read what is in the peer's own kernel.
fn progress_is_life(plan: &Plan, life: Past) -> bool {
    let Some((time, CloseReason::IdleTimeout)) = life.close() else { return true };
    let (past, earlier) = (life.until(time), life.until(time.saturating_sub(IDLE / 2)));
    // A close does not wait for ever for a reply, or for a peer that only talks.
    if plan.reading == Reading::Never || past.is_waiting(Wait::Reply) || past.has(PeerReset) {
        return true;
    }
    let writes = |past: Past| past.all().filter(|seen| matches!(seen, PeerWrote { .. })).count();
    let is_uploading = writes(life.until(time - SOON)) > writes(earlier) && !past.has(BeganToClose);
    !is_uploading && earlier.accepted() <= past.read() + RECEIVE_BUFFER
}

fn the_stop_is_bounded(_: &Plan, life: Past) -> bool {
    life.until(life.stop().unwrap() + DRAIN + SOON).has(StopEnded)
}

fn the_goodbye_is_prompt(plan: &Plan, life: Past) -> bool {
    let began = life.stop().unwrap();
    let (past, soon) = (life.until(began), life.until(began + SOON));
    let has_waited =
        |wait| past.is_waiting(wait) || soon.count(Began(wait)) > past.count(Began(wait));
    let may_owe = [Wait::Hold, Wait::Reply, Wait::Send].into_iter().any(has_waited)
        || plan.requests.len() > past.requests()
        || life.is_slow(plan);
    may_owe
        || !past.has(Open)
        || soon.has(Stopping)
        || soon.has(BeganToClose)
        || soon.close().is_some()
}

fn the_stop_is_prompt(_: &Plan, life: Past) -> bool {
    let times =
        [life.stop(), life.when(|seen| seen == PeerLeft), life.close().map(|close| close.0)];
    life.until(times.into_iter().flatten().max().unwrap() + SOON).has(StopEnded)
}
