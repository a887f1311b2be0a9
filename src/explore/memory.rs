//! The model of weak memory: which stores a load may see, and which accesses race.
//!
//! Each atomic keeps all its stores, in their *modification order*. The rules are C++20's, which
//! are Rust's, with one limit: a load never sees a store that has yet to run (no load buffering).
//!
//! Invariant (coherence): an operation never sees a store older than one that was made or read by
//! an event that happens before it.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release, SeqCst};

use super::seq_cst::{self, Operation};
use super::trace::{Origin, Place, Value};
use super::vector_clock::{Event, VectorClock};
use crate::vec_map::VecMap;

/// What an atomic operation does, which for a compare-and-swap depends on what it sees.
#[derive(Clone, Copy)]
pub(super) enum Access {
    Load(Ordering),
    Store(Ordering),
    /// A read-modify-write.
    Update(Ordering),
}

impl Access {
    pub fn order(self) -> Ordering {
        let (Self::Load(order) | Self::Store(order) | Self::Update(order)) = self;
        order
    }
}

pub(super) fn releases(order: Ordering) -> bool {
    matches!(order, Release | AcqRel | SeqCst)
}

fn acquires(order: Ordering) -> bool {
    matches!(order, Acquire | AcqRel | SeqCst)
}

#[derive(Default)]
struct Store {
    value: Value,
    /// What a thread learns by acquiring this store.
    released: VectorClock,
    /// The event that made it, and each thread's first that read it.
    seen_by: Vec<Event>,
    /// How many `SeqCst` fences came before the first `SeqCst` operation that made or read it.
    seq_cst: Option<usize>,
    /// An update read the store before it, and nothing may come between the two.
    is_update: bool,
    /// `None` for the atomic's first value.
    origin: Option<Origin>,
}

impl Store {
    fn is_known_to(&self, clock: &VectorClock) -> bool {
        self.seen_by.iter().any(|&event| clock.has(event))
    }

    /// Whether a thread with `clock` [has weak news](VectorClock::has_weak_news) after `access`.
    fn leaves_weak_news(&self, clock: &VectorClock, access: Access) -> bool {
        let is_weak = |made: Origin| {
            (made.order, access.order()) != (SeqCst, SeqCst) || self.released.has_weak_news
        };
        let reads = !matches!(access, Access::Store(_));
        clock.has_weak_news
            || reads && self.origin.is_some_and(is_weak) && !clock.has(self.seen_by[0])
    }
}

/// A store that an operation may read, or write after.
#[derive(Clone, Copy, Default)]
pub(super) struct Visible {
    pub position: usize,
    pub value: Value,
    /// The step that made it.
    pub source: usize,
    /// The store that follows it, if it is not the newest.
    pub missed: Option<(Value, Origin)>,
    /// Whether the `SeqCst` operations would then have another order than that in which they ran.
    reorders: bool,
}

impl Visible {
    /// What every operation sees where memory is not weak.
    pub fn only(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

/// A thread's use of a cell.
#[derive(Clone, Copy)]
pub(super) struct CellAccess {
    pub event: Event,
    pub writes: bool,
    pub place: Place,
}

#[derive(Default)]
struct ThreadClocks {
    now: VectorClock,
    /// Its clock at its last release fence, which each later store carries.
    fenced: VectorClock,
    /// What the stores that it has read carried, which its next acquire fence learns.
    pending: VectorClock,
}

/// Something that passes knowledge from thread to thread, other than an atomic.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Channel {
    /// What a lock's exclusive holders did, or its shared ones.
    Lock {
        lock: usize,
        shared: bool,
    },
    Unpark(usize),
    /// What the owners of an `Arc` did before they dropped it.
    Owners(usize),
    Calls,
}

#[derive(Default)]
pub(super) struct Memory {
    threads: Vec<ThreadClocks>,
    channels: VecMap<Channel, VectorClock>,
    atomics: VecMap<usize, Vec<Store>>,
    /// The last write to each cell, and the reads since.
    cells: VecMap<usize, Vec<CellAccess>>,
    /// For each `SeqCst` fence, what came before it or an earlier one. That is no happens-before:
    /// it keeps loads from being stale, but does not order the uses of a cell.
    fences: Vec<VectorClock>,
    log: Vec<Operation>,
    /// Whether some operation has taken a store that [reorders](Visible::reorders).
    is_reordered: bool,
    /// What was done so long ago that everybody sees it.
    settled: VectorClock,
}

impl Memory {
    /// A new thread knows what its parent does.
    pub fn add_thread(&mut self, parent: usize) {
        let now = self.threads.get_mut(parent).map(|clocks| {
            clocks.now.tick(parent);
            clocks.now.clone()
        });
        self.threads.push(ThreadClocks { now: now.unwrap_or_default(), ..ThreadClocks::default() });
    }

    pub fn join_thread(&mut self, thread: usize, ended: usize) {
        let mut theirs = self.threads[ended].now.clone();
        theirs.tick(ended);
        self.threads[thread].now.join(&theirs);
    }

    pub fn release(&mut self, thread: usize, channel: Channel) {
        self.threads[thread].now.tick(thread);
        self.channels.or_default(channel).join(&self.threads[thread].now);
    }

    pub fn acquire(&mut self, thread: usize, channel: Channel) {
        if let Some(released) = self.channels.get(&channel) {
            self.threads[thread].now.join(released);
        }
    }

    /// Time passes while every thread waits, and stores do not stay hidden for ever. That orders
    /// nothing, so a race on a cell is still a race.
    pub fn settle(&mut self) {
        self.threads.iter().for_each(|thread| self.settled.join(&thread.now));
    }

    pub fn fence(&mut self, thread: usize, order: Ordering) {
        let clocks = &mut self.threads[thread];
        let event = clocks.now.tick(thread);
        if acquires(order) {
            clocks.now.join(&clocks.pending);
        }
        if order == SeqCst {
            let mut before = self.fences.last().cloned().unwrap_or_default();
            before.join(&clocks.now);
            self.fences.push(before);
            clocks.now.fences = self.fences.len();
            self.log.push(Operation {
                event,
                clock: clocks.now.clone(),
                access: None,
                is_seq_cst: true,
            });
        }
        if releases(order) {
            clocks.fenced = clocks.now.clone();
        }
    }

    /// Starts the history of `atomic` with the value that it really holds, unless it ends so.
    pub fn begin(&mut self, atomic: usize, newest: Value) {
        let stores = self.atomics.or_default(atomic);
        if stores.last().is_none_or(|last| last.value != newest) {
            *stores = vec![Store { value: newest, ..Store::default() }];
        }
    }

    fn stores(&self, atomic: usize) -> &[Store] {
        self.atomics.get(&atomic).expect("its history has begun")
    }

    /// Whether `atomic` has had a store that is not `SeqCst`. Only then can one `SeqCst` load take
    /// a stale value away from another.
    pub fn has_weak_store(&self, atomic: usize) -> bool {
        self.stores(atomic).iter().any(|store| store.origin.is_some_and(|it| it.order != SeqCst))
    }

    /// The stores that an operation may read or write after, newest first.
    pub fn visible(
        &self,
        thread: usize,
        atomic: usize,
        access: impl Fn(Value) -> Access,
    ) -> Vec<Visible> {
        let (stores, now) = (self.stores(atomic), &self.threads[thread].now);
        let (mut visible, mut hidden, mut hidden_from_seq_cst) = (Vec::new(), false, false);
        for (position, store) in stores.iter().enumerate().rev() {
            let (access, next) = (access(store.value), stores.get(position + 1));
            let splits_an_update =
                !matches!(access, Access::Load(_)) && next.is_some_and(|it| it.is_update);
            // Until a thread has had news by a weaker way, another schedule gives the other order.
            let reorders = hidden || hidden_from_seq_cst && access.order() == SeqCst;
            let fits = || next.is_none() || self.fits(thread, atomic, position, access);
            let is_allowed = if reorders {
                store.leaves_weak_news(now, access) && fits()
            } else {
                !self.is_reordered || fits()
            };
            if !splits_an_update && is_allowed {
                let source = store.origin.map_or(0, |origin| origin.step);
                let missed = next.and_then(|next| Some((next.value, next.origin?)));
                visible.push(Visible { position, value: store.value, source, missed, reorders });
            }
            if store.is_known_to(now) || store.is_known_to(&self.settled) {
                break;
            }
            hidden |= self.came_before_fence(store, now.fences);
            hidden_from_seq_cst |=
                store.seq_cst.is_some() || self.came_before_fence(store, self.fences.len());
        }
        visible
    }

    /// Whether the `SeqCst` fence with this `number`, counting from 1, ran after `store` was seen.
    fn came_before_fence(&self, store: &Store, number: usize) -> bool {
        number > 0
            && (store.is_known_to(&self.fences[number - 1])
                || store.seq_cst.is_some_and(|n| n < number))
    }

    fn fits(&self, thread: usize, atomic: usize, position: usize, access: Access) -> bool {
        seq_cst::fits(&self.log, &self.operation(thread, atomic, position, access), position)
    }

    fn operation(
        &self,
        thread: usize,
        atomic: usize,
        position: usize,
        access: Access,
    ) -> Operation {
        let mut clock = self.threads[thread].now.clone();
        let place = 2 * position + if matches!(access, Access::Load(_)) { 1 } else { 2 };
        let (event, is_seq_cst) = (clock.tick(thread), access.order() == SeqCst);
        Operation { event, clock, access: Some((atomic, place)), is_seq_cst }
    }

    /// Records an operation that read the store `seen`, or wrote `value` after it, or both.
    pub fn record(
        &mut self,
        atomic: usize,
        seen: Visible,
        access: Access,
        value: Value,
        origin: Origin,
    ) {
        let (mut position, Origin { thread, order, .. }) = (seen.position, origin);
        if seen.missed.is_some() && !matches!(access, Access::Load(_)) {
            let places = self.log.iter_mut().filter_map(|it| it.access.as_mut());
            places.filter(|it| it.0 == atomic && it.1 > 2 * position + 1).for_each(|it| it.1 += 2);
        }
        self.log.push(self.operation(thread, atomic, position, access));
        self.is_reordered |= seen.reorders;

        let (stores, clocks) = (self.atomics.or_default(atomic), &mut self.threads[thread]);
        let event = clocks.now.tick(thread);
        if !matches!(access, Access::Store(_)) {
            let read = &stores[position];
            clocks.now.has_weak_news = read.leaves_weak_news(&clocks.now, access);
            let learner = if acquires(order) { &mut clocks.now } else { &mut clocks.pending };
            learner.join(&read.released);
        }
        if !matches!(access, Access::Load(_)) {
            let mut released = if releases(order) { &clocks.now } else { &clocks.fenced }.clone();
            let is_update = matches!(access, Access::Update(_));
            if is_update {
                // A release sequence: an update hands on what it read, whatever its own ordering.
                released.join(&stores[position].released);
            }
            position += 1;
            let origin = Some(origin);
            stores
                .insert(position, Store { value, released, is_update, origin, ..Store::default() });
        }
        let store = &mut stores[position];
        if store.seen_by.iter().all(|earlier| earlier.thread != thread) {
            store.seen_by.push(event);
        }
        if order == SeqCst {
            store.seq_cst.get_or_insert(self.fences.len());
        }
    }

    /// Records a use of a cell, and returns the earlier ones with which it races.
    // ANCHOR: race
    pub fn use_cell(
        &mut self,
        thread: usize,
        cell: usize,
        writes: bool,
        place: Place,
    ) -> Vec<CellAccess> {
        let (clock, uses) = (&mut self.threads[thread].now, self.cells.or_default(cell));
        let races = |earlier: &CellAccess| (writes || earlier.writes) && !clock.has(earlier.event);
        let races = uses.iter().copied().filter(races).collect();
        if writes {
            uses.clear();
        }
        uses.push(CellAccess { event: clock.tick(thread), writes, place });
        races
    }
    // ANCHOR_END: race

    /// Whether `thread` has seen an atomic hold what another thread stored after `event`, or later.
    pub fn has_heard_of(&self, thread: usize, event: Event) -> bool {
        let is_news = |store: &Store| {
            store.origin.is_some_and(|it| it.thread == event.thread)
                && store.seen_by[0].count > event.count
        };
        self.atomics.values().any(|stores| {
            let mut later = stores.iter().skip_while(|store| !is_news(store));
            later.any(|store| store.seen_by.iter().any(|seen| seen.thread == thread))
        })
    }
}
