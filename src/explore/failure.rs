//! Puts a failed run into words: the steps as a table, who awaits what, and how to replay it.
//!
//! Invariant: the text depends on the schedule alone, never on an address or a real thread.

use std::fmt;

use super::page::page;
use super::schedule::{REPLAY_VARIABLE, Schedule};
use super::table::{Row, Table};
use super::thread_state::Wait;
use super::trace::{FailureKind, Op, Stale, Step, Value, short};
use super::world::{Verdict, World};

/// Only the last few are explained, so that a failure fits one screen.
const MOST_STALE_LOADS: usize = 3;

/// A schedule that fails. It prints as a table; `{:#}` prints it with no steps left out.
///
/// ```
/// use strandline::explore::{Explorer, Mutex};
///
/// fn locks_twice() {
///     let mutex = Mutex::new(());
///     let _guards = (mutex.lock(), mutex.lock());
/// }
///
/// let failure = Explorer::new().run(locks_twice).unwrap_err();
/// println!("{failure}");
/// let again = Explorer::new().replay(failure.schedule()).run(locks_twice).unwrap_err();
/// assert_eq!(again.message(), failure.message());
/// ```
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: FailureKind,
    message: String,
    schedule: String,
    schedules: usize,
    table: Table,
    /// What the table's abbreviations mean.
    key: String,
    /// What the stale loads missed, and who holds and who awaits what.
    standings: Vec<String>,
}

impl Failure {
    /// A failure with no run to show.
    pub(super) fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            schedule: String::new(),
            schedules: 0,
            table: Table::default(),
            key: String::new(),
            standings: Vec::new(),
        }))
    }

    /// The failure of a run, if it has one.
    pub(super) fn of(world: &World) -> Option<Self> {
        let (verdict, mut names) = (world.verdict.as_ref()?, Names::new(world));
        let mut failure = Self::new(verdict.kind, &verdict.message);
        let trace = &world.trace[..verdict.steps];
        let rows = names.rows(trace);
        let mut standings: Vec<_> = trace.iter().filter_map(|step| names.staleness(step)).collect();
        standings.dedup();
        standings.drain(..standings.len().saturating_sub(MOST_STALE_LOADS));
        standings.extend((0..world.threads.len()).filter_map(|t| names.standing(verdict, t)));
        failure.0.standings = standings;
        let schedule = Schedule { rules: world.rules, detours: world.chooser.taken.clone() };
        failure.0.schedule = schedule.to_string();
        failure.0.key = names.key();
        failure.0.table = Table { threads: names.threads, rows };
        Some(failure)
    }

    /// As a page of HTML, for the test of this name.
    pub(super) fn page(&self, test: &str) -> String {
        page(test, &self.0.message, &self.0.table, &self.0.standings)
    }

    pub(super) fn after(mut self, schedules: usize) -> Self {
        self.0.schedules = schedules;
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    /// What happened, without the table. For a panic, its place and message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The text to give [`Explorer::replay`](super::Explorer::replay). It is empty for
    /// [`FailureKind::Unrepeatable`], [`FailureKind::StrayThread`] and [`FailureKind::Unreached`].
    pub fn schedule(&self) -> &str {
        &self.0.schedule
    }

    /// How many schedules ran, this one included.
    pub fn schedules(&self) -> usize {
        self.0.schedules
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, schedule, schedules, table, key, standings, .. } = &*self.0;
        f.write_str(message)?;
        if schedule.is_empty() {
            return Ok(());
        }
        writeln!(f, "\nfound on schedule {schedules}{key}:\n")?;
        fmt::Display::fmt(table, f)?;
        writeln!(f)?;
        standings.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        write!(f, "replay: {REPLAY_VARIABLE}={schedule}")
    }
}

/// The same as `Display`, so that `unwrap` shows the table.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

/// Names threads, and numbers each kind of object in order of appearance.
pub(super) struct Names {
    pub threads: Vec<String>,
    /// The objects that a level has named.
    given: Vec<(usize, &'static str)>,
    seen: [Vec<usize>; KINDS.len()],
}

#[derive(Clone, Copy)]
enum Kind {
    Lock,
    Condvar,
    Atomic,
    Cell,
    Arc,
    Pointer,
}

/// Each `Kind`'s letter, and what it stands for.
const KINDS: [(char, &str); 6] = [
    ('L', "a lock"),
    ('C', "a condition variable"),
    ('A', "an atomic"),
    ('U', "an UnsafeCell"),
    ('R', "an Arc"),
    ('P', "a pointer"),
];

impl Names {
    pub fn new(world: &World) -> Self {
        let threads = (0..world.threads.len()).map(|thread| world.name(thread));
        let watches = world.recording.iter().flat_map(|recording| &recording.watches);
        let given = watches.map(|watch| (watch.object, watch.name)).collect();
        Self { threads: threads.collect(), given, seen: Default::default() }
    }

    fn name(&mut self, kind: Kind, id: usize) -> String {
        if let Some((_, name)) = self.given.iter().find(|(object, _)| *object == id) {
            return (*name).to_owned();
        }
        let seen = &mut self.seen[kind as usize];
        if !seen.contains(&id) {
            seen.push(id);
        }
        let number = 1 + seen.iter().take_while(|&&other| other != id).count();
        format!("{}{number}", KINDS[kind as usize].0)
    }

    pub fn atomic(&mut self, id: usize) -> String {
        self.name(Kind::Atomic, id)
    }

    pub fn value(&mut self, value: Value) -> String {
        match value {
            Value::Null => "null".into(),
            Value::Pointer(address) => self.name(Kind::Pointer, address),
            Value::Bool(value) => value.to_string(),
            Value::Signed(value) => value.to_string(),
            Value::Unsigned(value) => value.to_string(),
        }
    }

    pub fn lock(&mut self, id: usize) -> String {
        self.name(Kind::Lock, id)
    }

    fn condvar(&mut self, id: usize) -> String {
        self.name(Kind::Condvar, id)
    }

    fn key(&self) -> String {
        let used = KINDS.iter().zip(&self.seen).filter(|(_, seen)| !seen.is_empty());
        let meanings = used.enumerate().map(|(index, ((letter, meaning), _))| {
            format!("{letter}{} {meaning}", if index == 0 { " is" } else { "" })
        });
        let key = meanings.collect::<Vec<_>>().join(", ");
        if key.is_empty() { key } else { format!(" ({key})") }
    }

    pub fn rows(&mut self, trace: &[Step]) -> Vec<Row> {
        let mut rows: Vec<Row> = Vec::new();
        let mut previous = None;
        for &Step { thread, op, place } in trace {
            match (previous.replace(op), op, rows.last_mut()) {
                // A critical section with no step in it gets one row.
                (Some(Op::Acquire(_, taken)), Op::Release(lock), Some(row))
                    if taken == lock && row.thread == thread =>
                {
                    row.text.push_str(", unlock");
                }
                _ => {
                    let (source, place) = (place, place.map(short).unwrap_or_default());
                    rows.push(Row { thread, text: self.op(op), place, source });
                }
            }
        }
        rows
    }

    pub fn op(&mut self, op: Op) -> String {
        match op {
            Op::Plain(text) => text.to_owned(),
            Op::Preempted => "(preempted)".to_owned(),
            Op::Count(label, id) => label.replace("an Arc", &self.name(Kind::Arc, id)),
            Op::Acquire(verb, id) => format!("{verb} {}", self.lock(id)),
            Op::Refused(id) => format!("find {} taken", self.lock(id)),
            Op::Release(id) => format!("unlock {}", self.lock(id)),
            Op::Wait { condvar, lock } => {
                format!("unlock {}, wait on {}", self.lock(lock), self.condvar(condvar))
            }
            Op::Notify { condvar, first, woken } => {
                let whom = match first {
                    None => "nobody".to_owned(),
                    Some(thread) if woken == 1 => self.threads[thread].clone(),
                    Some(_) => format!("{woken} threads"),
                };
                format!("notify {}: wakes {whom}", self.condvar(condvar))
            }
            Op::Thread(verb, thread) => format!("{verb} {}", self.threads[thread]),
            Op::Atomic { name, atomic, before, after, stale } => {
                let (atomic, before, after) =
                    (self.atomic(atomic), self.value(before), self.value(after));
                let remark = match stale.map(|stale| self.value(stale.value)) {
                    Some(missed) if name == "store" => format!(" (overwritten by {missed})"),
                    Some(missed) => format!(" (stale: misses {missed})"),
                    None => String::new(),
                };
                match name == "store" || before == after {
                    true => format!("{name} {atomic} = {after}{remark}"),
                    false => format!("{name} {atomic} {before} -> {after}{remark}"),
                }
            }
            Op::Cell { verb, cell, races } => {
                let cell = self.name(Kind::Cell, cell);
                let race = races.map(|other| format!(" (stale: races {})", self.threads[other]));
                format!("{verb} {cell}{}", race.unwrap_or_default())
            }
            Op::Clock(time) => format!("(time is up: {time:?})"),
            Op::End => "(ends)".to_owned(),
        }
    }

    /// Which store a stale operation missed, and with which orderings.
    fn staleness(&mut self, step: &Step) -> Option<String> {
        let Op::Atomic { name, atomic, stale: Some(stale), .. } = step.op else { return None };
        let Stale { order, value, origin } = stale;
        Some(format!(
            "{}'s {order:?} {name} of {} ({})\n  {} {}'s {:?} store of {} ({})",
            self.threads[step.thread].clone(),
            self.atomic(atomic),
            short(step.place?),
            if name == "store" { "lands before" } else { "misses" },
            self.threads[origin.thread].clone(),
            origin.order,
            self.value(value),
            short(origin.place),
        ))
    }

    pub fn awaited(&mut self, wait: Wait) -> Option<String> {
        Some(match wait {
            Wait::Lock(claim) => self.lock(claim.lock),
            Wait::Notify { condvar, .. } => format!("a notify on {}", self.condvar(condvar)),
            Wait::Join(other) => format!("the end of {}", self.threads[other]),
            Wait::Unpark => "an unpark".to_owned(),
            Wait::Clock => "the end of a sleep".to_owned(),
            Wait::Nothing | Wait::Others | Wait::Wake | Wait::Quiet | Wait::Finished => {
                return None;
            }
        })
    }

    fn standing(&mut self, verdict: &Verdict, thread: usize) -> Option<String> {
        let mut facts = Vec::new();
        for hold in verdict.holds.iter().filter(|hold| hold.thread == thread) {
            facts.push(format!("holds {} ({})", self.lock(hold.claim.lock), short(hold.since)));
        }
        for blocked in verdict.blocked.iter().filter(|blocked| blocked.thread == thread) {
            let Some(awaited) = self.awaited(blocked.wait) else { continue };
            facts.push(format!("awaits {awaited} ({})", short(blocked.place)));
        }
        (!facts.is_empty()).then(|| format!("{} {}", self.threads[thread], facts.join(" and ")))
    }
}
