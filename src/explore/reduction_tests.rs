//! The reduced search reaches the same outcomes as the plain one, on programs that a seed makes up.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{self, Arc, mpsc};
use std::time::Duration;

use super::atomic::{AtomicU32, fence};
use super::chooser::Chooser;
use super::runner::{self, Runner, Settings};
use super::schedule::Rules;
use super::strategy::{Strategy, Walk};
use super::{Condvar, Coverage, Dice, Explorer, Instant, Mutex, RwLock, check, step, thread};

#[derive(Clone, Debug)]
enum Op {
    Load(usize, Ordering),
    Store(usize, Ordering),
    Add(usize, Ordering),
    Exchange(usize, Ordering),
    Fence(Ordering),
    /// Leaves out the next operation unless the last one saw 0.
    IfZero,
    Lock(usize, Vec<Op>),
    TryLock(usize, Vec<Op>),
    Read(Vec<Op>),
    Write,
    TryWrite,
    Wait(u64),
    Notify(bool),
    Park,
    Unpark,
    Sleep(u64),
    Now,
    Step,
    Spawn(Vec<Op>),
}

#[derive(Default)]
struct Shared {
    atomics: [AtomicU32; 2],
    locks: [Mutex<u32>; 2],
    table: RwLock<u32>,
    gate: (Mutex<u32>, Condvar),
    unseen: sync::atomic::AtomicU32,
}

/// A program uses only a few `kinds` of operation, so that its threads often meet.
fn generate(dice: &mut Dice, kinds: &[usize], length: usize) -> Vec<Op> {
    let one = |dice: &mut Dice| {
        let (which, strength) = (dice.below(2), dice.below(3));
        let inner = |dice: &mut Dice| generate(dice, kinds, (length / 2).min(1));
        match kinds[dice.below(kinds.len())] {
            0 => Op::Load(which, [Relaxed, Acquire, SeqCst][strength]),
            1 => Op::Store(which, [Relaxed, Release, SeqCst][strength]),
            2 => Op::Add(which, [Relaxed, AcqRel, SeqCst][strength]),
            3 => Op::Exchange(which, [Relaxed, Acquire, SeqCst][strength]),
            4 => Op::Fence([AcqRel, SeqCst, SeqCst][strength]),
            5 => Op::IfZero,
            6 => Op::Lock(which, inner(dice)),
            7 => Op::TryLock(which, inner(dice)),
            8 => [Op::Read(inner(dice)), Op::Write, Op::TryWrite][strength].clone(),
            9 => [Op::Wait(strength as u64), Op::Notify(strength == 0)][which].clone(),
            10 => [Op::Park, Op::Unpark][which].clone(),
            11 => [Op::Sleep(strength as u64), Op::Now][which].clone(),
            12 => Op::Step,
            _ => Op::Spawn(inner(dice)),
        }
    };
    (0..length).map(|_| one(dice)).collect()
}

/// What a thread of a program knows.
#[derive(Clone)]
struct Actor {
    shared: Arc<Shared>,
    name: u32,
    main: thread::Thread,
    start: Instant,
    seen: Vec<u32>,
}

impl Actor {
    fn run(&mut self, ops: &[Op]) {
        let (shared, name) = (Arc::clone(&self.shared), self.name);
        let Shared { atomics, locks, table, gate, unseen } = &*shared;
        let sign = |value: &mut u32| std::mem::replace(value, name);
        let mut ops = ops.iter();
        while let Some(op) = ops.next() {
            let mut seen = None;
            match *op {
                Op::Load(at, order) => seen = Some(atomics[at].load(order)),
                Op::Store(at, order) => atomics[at].store(10 * name + ops.len() as u32, order),
                Op::Add(at, order) => seen = Some(atomics[at].fetch_add(100 * name, order)),
                Op::Exchange(at, order) => {
                    seen = Some(
                        atomics[at]
                            .compare_exchange_weak(0, name, order, order)
                            .unwrap_or_else(|it| it),
                    );
                }
                Op::Fence(order) => fence(order),
                Op::IfZero => _ = self.seen.last().filter(|&&last| last != 0).map(|_| ops.next()),
                Op::Lock(at, ref inner) => {
                    let mut guard = locks[at].lock().unwrap();
                    seen = Some(sign(&mut guard));
                    self.run(inner);
                }
                Op::TryLock(at, ref inner) => {
                    let mut guard = locks[at].try_lock().ok();
                    seen = Some(guard.as_deref_mut().map_or(99, sign));
                    self.run(inner);
                }
                Op::Read(ref inner) => {
                    let guard = table.read().unwrap();
                    seen = Some(*guard);
                    self.run(inner);
                }
                Op::Write => seen = Some(sign(&mut table.write().unwrap())),
                Op::TryWrite => seen = Some(table.try_write().as_deref_mut().map_or(99, sign)),
                Op::Wait(seconds) => {
                    let waited =
                        gate.1.wait_timeout(gate.0.lock().unwrap(), Duration::from_secs(seconds));
                    let (mut guard, wait) = waited.unwrap();
                    seen = Some(2 * sign(&mut guard) + u32::from(wait.timed_out()));
                }
                Op::Notify(true) => gate.1.notify_all(),
                Op::Notify(false) => gate.1.notify_one(),
                Op::Park => {
                    thread::park_timeout(Duration::from_secs(1));
                    self.run(&[Op::Now]);
                }
                Op::Unpark => self.main.unpark(),
                Op::Sleep(seconds) => thread::sleep(Duration::from_secs(seconds)),
                Op::Now => seen = Some(self.start.elapsed().as_secs() as u32),
                Op::Step => {
                    step("count out of sight");
                    seen = Some(unseen.fetch_add(1, Relaxed));
                }
                Op::Spawn(ref inner) => self.seen = self.spawn(name, inner).join().unwrap(),
            }
            self.seen.extend(seen);
        }
    }

    fn spawn(&self, name: u32, ops: &[Op]) -> thread::JoinHandle<Vec<u32>> {
        let (mut actor, ops) = (Self { name, ..self.clone() }, ops.to_vec());
        thread::spawn(move || {
            actor.run(&ops);
            actor.seen
        })
    }
}

/// Returns what each thread saw, and what was left at the end.
fn run(program: &[Vec<Op>]) -> Vec<Vec<u32>> {
    let (main, start) = (thread::current(), Instant::now());
    let mut me = Actor { shared: Arc::default(), name: 1, main, start, seen: Vec::new() };
    let others: Vec<_> = (2..).zip(&program[1..]).map(|(name, ops)| me.spawn(name, ops)).collect();
    me.run(&program[0]);
    let mut seen: Vec<_> = others.into_iter().map(|other| other.join().unwrap()).collect();
    me.run(&[Op::Load(0, Relaxed), Op::Load(1, Relaxed)]);
    seen.push(me.seen);
    seen
}

/// Makes up to `most` runs with no reduction, and says whether one failed, or else whether those
/// were all. If they were not, as many more are drawn at random.
fn plain_search(runner: &mut Runner, most: usize) -> Result<bool, ()> {
    let settings = runner.settings;
    let mut run = |fine_steps, strategy| {
        let run = runner.execute(settings.world(
            Rules { fine_steps, ..settings.rules },
            Chooser::default(),
            strategy,
        ));
        if run.verdict.is_none() { Ok(run.chooser.decisions) } else { Err(()) }
    };
    let mut answers = Vec::new();
    for _ in 0..most {
        let decisions = run(true, Strategy::Listed(answers.clone().into_iter()))?;
        answers.resize(decisions.len(), 0);
        let last = (0..answers.len()).rfind(|&at| answers[at] + 1 < decisions[at].options);
        let Some(last) = last else { return Ok(true) };
        answers.truncate(last + 1);
        answers[last] += 1;
    }
    (0..most)
        .try_for_each(|seed| run(seed % 2 == 0, Strategy::Random(Walk::new(1, seed))).map(drop))?;
    Ok(false)
}

fn draw(dice: &mut Dice) -> (Vec<Vec<Op>>, Settings) {
    let mut kinds: Vec<_> = (0..1 + dice.below(3)).map(|_| dice.below(14)).collect();
    kinds.extend(if dice.below(2) == 0 { &[0, 0, 1, 1][..] } else { &[] });
    let (threads, longest) = [(2, 2), (2, 3), (2, 4), (3, 2), (3, 3), (4, 2)][dice.below(6)];
    let lengths: Vec<_> = (0..threads).map(|_| 1 + dice.below(longest)).collect();
    let program: Vec<_> = lengths.into_iter().map(|n| generate(dice, &kinds, n)).collect();
    let rules = Rules {
        timeouts: dice.below(8) > 0,
        early_timeouts: dice.below(2) == 0,
        spurious_wakeups: dice.below(4) == 0,
        ..Rules::default()
    };
    (program, Settings { rules, weak_memory: dice.below(8) > 0, ..Settings::default() })
}

/// Returns whether the plain search came to its end too.
fn compare((program, settings): (Vec<Vec<Op>>, Settings), most: usize) -> bool {
    let outcomes = Arc::new(sync::Mutex::new(BTreeSet::new()));
    let (theirs, text) = (Arc::clone(&outcomes), format!("{settings:?}: {program:?}"));
    let scenario = Arc::new(move || {
        let outcome = run(&program);
        theirs.lock().unwrap().insert(outcome);
    });
    runner::install();
    let mut runner = Runner::new(settings, scenario, Arc::default(), Arc::default());
    let reduced = runner.reduced(most);
    if reduced.as_ref().is_ok_and(|is_capped| *is_capped != Some(false)) {
        return false;
    }
    let reached = std::mem::take(&mut *outcomes.lock().unwrap());
    let plain = plain_search(&mut runner, most);
    let all = outcomes.lock().unwrap();
    match (reduced, plain) {
        (Ok(_), Ok(true)) => assert_eq!(reached, *all, "{text}"),
        (Ok(_), Ok(false)) => assert_eq!(all.difference(&reached).next(), None, "{text}"),
        (Ok(_), Err(())) => panic!("a deadlock was missed: {text}"),
        (Err(failure), Ok(true)) => panic!("{failure}\nis a false alarm: {text}"),
        (Err(_), _) => {}
    }
    plain != Ok(false)
}

#[test]
fn the_reduced_search_reaches_the_outcomes_of_the_plain_one() {
    let (seeds, most) =
        if std::env::var_os("STRANDLINE_FULL").is_some() { (400, 600) } else { (60, 150) };
    let whole = (0..seeds).filter(|&seed| compare(draw(&mut Dice::new(seed, 0)), most)).count();
    assert!(whole as u64 > seeds / 4, "only {whole} plain searches came to their end");
}

/// The third thread holds one lock while it waits for the other, which the first lets go of only
/// after its load. That must not hide the second thread's chance to store before that load.
#[test]
fn a_thread_that_waits_for_a_lock_is_tried_first_whatever_its_holder_had_to_wait_for() {
    let program = vec![
        vec![],
        vec![Op::TryLock(0, vec![Op::Load(1, SeqCst)])],
        vec![Op::Lock(1, vec![Op::Store(1, SeqCst)])],
        vec![Op::TryLock(0, vec![Op::TryLock(1, vec![])]), Op::Lock(1, vec![Op::Lock(0, vec![])])],
    ];
    let (reached, all) = mpsc::channel();
    Explorer::new().preemptions(usize::MAX).check(move || reached.send(run(&program)).unwrap());
    assert!(all.try_iter().any(|seen| seen[..3] == [vec![30, 0], vec![4], vec![0, 99, 2, 3]]));
}

/// How many runs the reduced search makes, if each of three threads does `body`.
fn runs(body: fn(&Shared, usize)) -> usize {
    let scenario = Arc::new(move || {
        let shared = Arc::new(Shared::default());
        for index in 0..3 {
            let shared = Arc::clone(&shared);
            thread::spawn(move || body(&shared, index));
        }
    });
    runner::install();
    let mut runner = Runner::new(Settings::default(), scenario, Arc::default(), Arc::default());
    assert_eq!(runner.reduced(1_000).unwrap(), Some(false));
    runner.count()
}

#[test]
fn there_is_one_run_for_each_order_of_the_steps_that_race() {
    assert_eq!(runs(|_, _| (0..9).for_each(|_| drop(Mutex::new(()).lock()))), 1);
    assert_eq!(runs(|it, _| drop(it.locks[0].lock())), 6);
    assert_eq!(runs(|it, _| it.atomics[0].store(1, Relaxed)), 6);
    // Each of the two readers sees the store or does not.
    assert_eq!(
        runs(|it, me| if me == 1 {
            it.atomics[0].store(1, SeqCst)
        } else {
            _ = it.atomics[0].load(SeqCst)
        }),
        4
    );
    assert_eq!(
        runs(|it, me| if me == 1 {
            it.atomics[0].store(1, Relaxed)
        } else {
            _ = it.atomics[0].load(Relaxed)
        }),
        4
    );
}

#[test]
fn a_search_that_leaves_schedules_out_does_not_call_itself_complete() {
    let spins = Explorer::new().max_schedules(400).check(|| {
        let done = Arc::new(AtomicU32::new(0));
        let theirs = Arc::clone(&done);
        thread::spawn(move || theirs.store(1, SeqCst));
        while done.load(SeqCst) == 0 {
            thread::yield_now();
        }
    });
    let wakes_spuriously =
        check(|| (0..2).for_each(|_| thread::park_timeout(Duration::from_secs(1))));
    assert_eq!([spins, wakes_spuriously].map(|it| it.coverage()), [Coverage::WithinBound; 2]);
}
