//! The complete search, with partial-order reduction: source sets and sleep sets, after Abdulla,
//! Aronis, Jonsson and Sagonas.
//!
//! The search is depth-first. At each choice it tries one thread, and another only if a race that
//! it meets further on calls for that. A thread that has been tried then *sleeps* in the runs that
//! follow, until a step races with its own, since before that it would only repeat them.
//!
//! Invariant: every schedule differs from one that is run only in the order of steps that do not race.

use super::footprint::{CLOCK, Event, Footprint, Mode};
use super::races::Races;

/// A spin has no end of schedules. The search gives up on a run that yields, or lets a deadline
/// pass early, this many times more than the first did.
const MOST_RETRIES: usize = 16;

/// A choice on the way to the current run. Its sets have a bit for each option.
struct Node {
    /// The step that it begins, or is part of.
    event: usize,
    options: usize,
    /// Empty unless the choice is who runs.
    threads: Vec<usize>,
    chosen: usize,
    wanted: u64,
    tried: u64,
    asleep: u64,
}

struct Sleeper {
    thread: usize,
    footprint: Footprint,
    /// The step in whose place it was tried.
    since: usize,
    /// A load that a store has woken. It need only see the stores that came while it slept.
    is_woken: bool,
}

/// Why a search could not go on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Obstacle {
    Endless,
    Unrepeatable,
}

#[derive(Default)]
pub(super) struct Reduction {
    nodes: Vec<Node>,
    /// The first step that the last run did not share.
    first_new: usize,
    first_retries: Option<usize>,
    pub obstacle: Option<Obstacle>,
    /// Whether a thread was denied a second spurious wake-up or failure.
    pub is_capped: bool,
    run: Run,
}

#[derive(Default)]
struct Run {
    depth: usize,
    sleepers: Vec<Sleeper>,
    /// How many steps the sleepers have been told of.
    told: usize,
    /// Whether all who could run were asleep. What is left of the run then has nothing new in it.
    is_redundant: bool,
    /// The running step need see no store before this one.
    oldest_source: usize,
    had_spurious: Vec<usize>,
}

impl Reduction {
    /// Picks one of `threads`, each of which would take a step with its `footprint`.
    pub fn pick(
        &mut self,
        threads: &[usize],
        footprint: impl Fn(usize) -> Footprint,
        events: &[Event],
        retries: usize,
    ) -> usize {
        if self.first_retries.is_some_and(|first| retries > first + MOST_RETRIES) {
            self.obstacle = Some(Obstacle::Endless);
        }
        self.wake_sleepers(events);
        let sleeps =
            |thread| self.run.sleepers.iter().any(|it| it.thread == thread && !it.is_woken);
        let asleep = bits(threads.iter().map(|&thread| sleeps(thread)));
        let first_awake = asleep.trailing_ones() as usize;
        self.run.is_redundant |= first_awake == threads.len();
        // A notify can take a deadline away, and then no race would ask for it to pass.
        let wanted = bits(threads.iter().map(|&thread| thread == CLOCK));
        let (chosen, tried) = self.visit(threads.len(), threads, || Node {
            event: events.len(),
            options: threads.len(),
            threads: threads.to_vec(),
            chosen: first_awake,
            wanted,
            tried: 0,
            asleep,
        });
        let run = &mut self.run;
        let woken = run.sleepers.iter().find(|it| it.thread == threads[chosen]);
        run.oldest_source = woken.map_or(0, |it| it.since);
        run.sleepers.retain(|it| it.thread != threads[chosen]);
        for (_, &thread) in threads.iter().enumerate().filter(|(option, _)| has(tried, *option)) {
            run.sleepers.retain(|it| it.thread != thread);
            let (footprint, since) = (footprint(thread), events.len());
            run.sleepers.push(Sleeper { thread, footprint, since, is_woken: false });
        }
        chosen
    }

    fn wake_sleepers(&mut self, events: &[Event]) {
        for Event { footprint, .. } in &events[self.run.told..] {
            self.run.sleepers.retain_mut(|sleeper| {
                let is_load = matches!(sleeper.footprint.touches[0], Some((_, Mode::Load)));
                sleeper.is_woken |= sleeper.footprint.races(footprint);
                !sleeper.is_woken || is_load && !footprint.is_everything
            });
        }
        self.run.told = events.len();
    }

    /// Answers a question that comes up within step `event`. Each of the `wanted` answers is tried.
    pub fn answer(&mut self, event: usize, options: usize, wanted: u64) -> usize {
        let chosen = wanted.trailing_zeros() as usize;
        let new =
            || Node { event, options, threads: Vec::new(), chosen, wanted, tried: 0, asleep: 0 };
        self.visit(options, &[], new).0
    }

    /// Picks one of the stores that were made by the steps `sources`.
    pub fn answer_load(
        &mut self,
        event: usize,
        sources: impl Iterator<Item = usize> + Clone,
    ) -> usize {
        let wanted = bits(sources.clone().map(|source| source >= self.run.oldest_source));
        self.answer(event, sources.count(), wanted.max(1))
    }

    /// Whether `thread` wakes or fails for no reason. It may once in a run, or there would be no end.
    pub fn answer_spurious(&mut self, event: usize, thread: usize) -> usize {
        if self.run.had_spurious.contains(&thread) {
            self.is_capped = true;
            return 0;
        }
        let answer = self.answer(event, 2, 0b11);
        self.run.had_spurious.extend((answer == 1).then_some(thread));
        answer
    }

    /// The option to take at this run's next choice, and those that were tried before it.
    fn visit(
        &mut self,
        options: usize,
        threads: &[usize],
        new: impl FnOnce() -> Node,
    ) -> (usize, u64) {
        if options >= u64::BITS as usize {
            self.obstacle = Some(Obstacle::Endless);
        }
        if options == 1 || self.run.is_redundant || self.obstacle.is_some() {
            return (0, 0);
        }
        if self.run.depth == self.nodes.len() {
            self.nodes.push(new());
        }
        let node = &self.nodes[self.run.depth];
        self.run.depth += 1;
        if (node.options, &node.threads[..]) != (options, threads) {
            self.obstacle = Some(Obstacle::Unrepeatable);
            return (0, 0);
        }
        (node.chosen, node.tried)
    }

    /// Learns from the run that has just ended. Returns whether there is another to make.
    pub fn advance(&mut self, events: &[Event], threads: usize, retries: usize) -> bool {
        self.first_retries.get_or_insert(retries);
        if std::mem::take(&mut self.run).depth < self.nodes.len() {
            self.obstacle.get_or_insert(Obstacle::Unrepeatable);
        }
        let races = Races::new(events, threads);
        for &race in races.found.iter().filter(|race| race.later >= self.first_new) {
            let at = self.nodes.partition_point(|node| node.event < race.earlier);
            if let Some(node) = self.nodes.get_mut(at).filter(|node| node.event == race.earlier) {
                node.want_one_of(races.initials(race));
            }
        }
        while let Some(node) = self.nodes.last_mut() {
            node.tried |= 1 << node.chosen;
            let left = node.wanted & !node.tried & !node.asleep;
            if left != 0 {
                (node.chosen, self.first_new) = (left.trailing_zeros() as usize, node.event);
                return self.obstacle.is_none();
            }
            self.nodes.pop();
        }
        false
    }
}

impl Node {
    /// Sees to it that one of `initials` is tried here, or every thread if they are not known.
    fn want_one_of(&mut self, initials: Option<Vec<usize>>) {
        let fits = |thread| initials.as_ref().is_none_or(|initials| initials.contains(thread));
        let options = bits(self.threads.iter().map(fits));
        if initials.is_none() {
            self.wanted |= options;
        } else if options & (self.wanted | self.tried | self.asleep | 1 << self.chosen) == 0 {
            self.wanted |= options & options.wrapping_neg();
        }
    }
}

fn bits(members: impl Iterator<Item = bool>) -> u64 {
    members.take(63).enumerate().map(|(option, is_member)| u64::from(is_member) << option).sum()
}

fn has(set: u64, option: usize) -> bool {
    option < 64 && set >> option & 1 == 1
}
