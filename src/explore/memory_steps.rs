//! What atomics, fences, cells and `Arc`s do in the model.
//!
//! Invariant: a real atomic holds the newest of its stores.

use std::backtrace::Backtrace;
use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{self, SeqCst};

use super::explored::{Model, current, me};
use super::footprint::{Footprint, Mode, Object};
use super::hook::{Atomic, CellUse, MemorySteps, Request, Update};
use super::memory::{Access, Channel, Visible, releases};
use super::schedule::EXCHANGE;
use super::stray;
use super::thread_state::Wait;
use super::trace::{FailureKind, Op, Origin, Stale, Value, short};
use super::world::World;

impl MemorySteps for Model {
    fn is_user(&self, object: usize) -> bool {
        let is_explored = current().is_some();
        if !is_explored {
            stray::mark(object);
        }
        is_explored
    }

    fn forget(&self, object: usize) {
        match current() {
            Some(me) if me.is_directed => return,
            Some(me) => me.lock().objects.forget(object),
            None => {}
        }
        stray::unmark(object);
    }

    fn atomic(&self, real: &dyn Atomic, request: Request) -> Result<u64, u64> {
        request.check_orderings();
        let me = me();
        let mut world = me.lock();
        let atomic = world.number(real.address());
        let footprint = request.footprint(atomic, world.memory.is_some());
        let mut world = me.pause(world, Wait::Nothing, footprint);

        let seen = choose_store(&mut world, real, atomic, request);
        let (before, mut access) = (seen.value, request.access(real, seen.value));
        let mut name = request.name();
        if let (Request::Exchange { failure, is_weak: true, .. }, Access::Update(_)) =
            (request, access)
            && world.is_spurious(EXCHANGE)
        {
            (access, name) = (Access::Load(failure), "(fails spuriously) compare_exchange_weak");
        }
        let is_load = matches!(access, Access::Load(_));
        let after = if is_load { before } else { request.apply(real, before) };
        if !is_load && seen.missed.is_none() {
            real.set(after.bits());
        }

        let (order, step) = (access.order(), world.event());
        let origin = Origin { thread: me.index, place: Location::caller(), order, step };
        world.with_memory(|memory, _| memory.record(atomic, seen, access, after, origin));
        let stale = seen.missed.map(|(value, origin)| Stale { order, value, origin });
        world.log(Op::Atomic { name, atomic, before, after, stale });
        // A counter's relaxed update announces nothing, and is not worth a second scheduling point.
        let publishes = matches!(access, Access::Store(_)) || releases(order);
        if before != after && publishes && !world.is_played() && !world.rules.fine_steps {
            drop(me.pause(world, Wait::Nothing, Footprint::NOTHING));
        }
        if is_load { Err(before.bits()) } else { Ok(before.bits()) }
    }

    /// Unless steps are fine it is no scheduling point, since the operations around it are.
    fn fence(&self, order: Ordering) {
        let me = me();
        let mut world = me.lock();
        world.me().place = Location::caller();
        if order == SeqCst {
            world = me.pause_if_fine(world, Footprint::of(Object::SeqCst, Mode::Write));
        }
        world.log(Op::Plain("fence"));
        world.with_memory(|memory, me| memory.fence(me, order));
    }

    /// No scheduling point: the vector clocks tell a race however far apart the two uses ran.
    fn use_cell(&self, cell: usize, how: CellUse) {
        let me = me();
        let mut world = me.lock();
        let is_own = how == CellUse::Own;
        if is_own && !world.objects.knows(cell) {
            return;
        } else if !is_own {
            world.me().place = Location::caller();
        }
        let (cell, place, writes) = (world.number(cell), world.me().place, how != CellUse::Read);
        let race = world.memory.as_mut().and_then(|memory| {
            // A sole owner that no atomic has told so must have learned it out of sight.
            let mut races = memory.use_cell(me.index, cell, writes, place);
            races.retain(|earlier| !is_own || memory.has_heard_of(me.index, earlier.event));
            races.pop().filter(|_| !is_dropping_an_arc())
        });
        let verb = |writes| if writes { "use" } else { "read" };
        let mine = if is_own { "drop or get_mut" } else { verb(writes) };
        if !is_own || race.is_some() {
            world.log(Op::Cell { verb: mine, cell, races: race.map(|it| it.event.thread) });
        }
        if let Some(earlier) = race {
            let message = format!(
                "data race: nothing orders the {mine} of a cell {} {} after the {} at {}, so it \
                 may see a stale value",
                if is_own { "that follows" } else { "at" },
                short(place),
                verb(earlier.writes),
                short(earlier.place),
            );
            world.fail(FailureKind::DataRace, message);
            me.stop_if_halted(world);
        }
    }

    fn count(&self, arc: usize, label: &'static str, releases: bool) {
        let me = me();
        let mut world = me.lock();
        let arc = world.number(arc);
        let mut world =
            me.pause(world, Wait::Nothing, Footprint::of(Object::Numbered(arc), Mode::Write));
        if releases {
            world.with_memory(|memory, me| memory.release(me, Channel::Owners(arc)));
        }
        world.log(Op::Count(label, arc));
    }

    fn own(&self, address: usize) {
        let me = me();
        let mut world = me.lock();
        let arc = world.number(address);
        world.with_memory(|memory, me| memory.acquire(me, Channel::Owners(arc)));
        world.objects.forget(address);
    }
}

/// Whether the caller is the last owner of one of `std`'s `Arc`s, and so comes after the others.
/// Nothing but the stack can tell. Reading it is slow, but this is asked only to excuse a race.
fn is_dropping_an_arc() -> bool {
    let stack = Backtrace::force_capture().to_string();
    stack.lines().any(|frame| frame.contains("sync::Arc") && frame.contains("drop_slow"))
}

fn choose_store(world: &mut World, real: &dyn Atomic, atomic: usize, request: Request) -> Visible {
    let (newest, thread) = (real.value(real.get()), world.running);
    let Some(memory) = &mut world.memory else { return Visible::only(newest) };
    memory.begin(atomic, newest);
    let visible = memory.visible(thread, atomic, |value| request.access(real, value));
    let is_seq_cst_load = matches!(request, Request::Load(SeqCst));
    let hides_stores = world.rules.fine_steps && is_seq_cst_load && memory.has_weak_store(atomic);
    let seen = world.choose_store(&visible);
    if let Some(event) = world.events.last_mut() {
        if hides_stores {
            event.footprint.touches[0] = Some((Object::Numbered(atomic), Mode::Write));
        }
        let is_load = matches!(request, Request::Load(_));
        event.source = (is_load && seen.position > 0).then_some(seen.source);
    }
    seen
}

impl Request {
    /// Panics where `std` would.
    fn check_orderings(self) {
        let real = AtomicBool::new(false);
        match self {
            Self::Load(order) | Self::Exchange { failure: order, .. } => _ = real.load(order),
            Self::Store(_, order) => real.store(true, order),
            Self::Update(..) => {}
        }
    }

    fn footprint(self, atomic: usize, is_memory_weak: bool) -> Footprint {
        let is_seq_cst = match self {
            Self::Load(order) | Self::Store(_, order) | Self::Update(_, _, order) => {
                order == SeqCst
            }
            Self::Exchange { success, failure, .. } => success == SeqCst || failure == SeqCst,
        };
        let mode = match self {
            Self::Load(_) if is_memory_weak && !is_seq_cst => Mode::Load,
            Self::Store(..) if is_memory_weak && !is_seq_cst => Mode::Store,
            Self::Load(_) => Mode::Read,
            _ => Mode::Write,
        };
        let footprint = Footprint::of(Object::Numbered(atomic), mode);
        if is_seq_cst { footprint.and(Object::SeqCst, Mode::Read) } else { footprint }
    }

    /// What it does if it sees `value`.
    fn access(self, real: &dyn Atomic, value: Value) -> Access {
        match self {
            Self::Load(order) => Access::Load(order),
            Self::Store(_, order) => Access::Store(order),
            Self::Update(_, _, order) => Access::Update(order),
            Self::Exchange { current, success, .. } if real.value(current) == value => {
                Access::Update(success)
            }
            Self::Exchange { failure, .. } => Access::Load(failure),
        }
    }

    /// What it writes over `old`.
    fn apply(self, real: &dyn Atomic, old: Value) -> Value {
        let bits = old.bits();
        real.value(match self {
            Self::Load(_) => bits,
            Self::Store(new, _) | Self::Exchange { new, .. } => new,
            Self::Update(update, operand, _) => match update {
                Update::Swap => operand,
                Update::Add => bits.wrapping_add(operand),
                Update::Sub => bits.wrapping_sub(operand),
                Update::And => bits & operand,
                Update::Nand => !(bits & operand),
                Update::Or => bits | operand,
                Update::Xor => bits ^ operand,
                Update::Max => old.max(real.value(operand)).bits(),
                Update::Min => old.min(real.value(operand)).bits(),
            },
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Load(_) => "load",
            Self::Store(..) => "store",
            Self::Exchange { .. } => "compare_exchange",
            Self::Update(update, ..) => match update {
                Update::Swap => "swap",
                Update::Add => "fetch_add",
                Update::Sub => "fetch_sub",
                Update::And => "fetch_and",
                Update::Nand => "fetch_nand",
                Update::Or => "fetch_or",
                Update::Xor => "fetch_xor",
                Update::Max => "fetch_max",
                Update::Min => "fetch_min",
            },
        }
    }
}
