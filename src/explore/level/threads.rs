//! Plays one run of a level, and puts each moment of it into words.
//!
//! Invariant: two moments have the same identity if each thread has done the same things, and each
//! lock, atomic and condition variable was used in the same order.

use super::board::{Actor, Ending, Position, Step};
use crate::explore::chooser::Chooser;
use crate::explore::failure::Names;
use crate::explore::runner::Runner;
use crate::explore::strategy::Strategy;
use crate::explore::thread_state::Wait;
use crate::explore::trace::{self, Op};
use crate::explore::world::{Recording, Stop, World};
use crate::vec_map::VecMap;

/// One run. The main thread is left out.
pub struct Played {
    pub actors: Vec<String>,
    /// How many options each of its decisions had.
    pub options: Vec<usize>,
    pub moments: Vec<Moment>,
}

/// The start of a run, a point at which a thread is picked, or the end.
pub struct Moment {
    /// How many decisions came before it.
    pub decisions: usize,
    pub identity: String,
    /// What has happened since the moment before.
    pub steps: Vec<Step>,
    pub position: Position,
}

pub(in crate::explore) fn play(runner: &mut Runner, answers: Vec<usize>) -> Played {
    let (settings, strategy) = (runner.settings, Strategy::Listed(answers.into_iter()));
    let mut world = settings.world(settings.rules, Chooser::default(), strategy);
    world.recording = Some(Recording::default());
    let mut world = runner.execute(world);
    if world.verdict.is_none() {
        world.record_stop();
    }
    let mut run = Recorded::new(&world);
    let moments = (0..run.stops.len()).map(|index| Moment {
        decisions: run.stops[index].decisions,
        identity: run.identity(index),
        position: run.position(index),
        steps: if index == 0 { Vec::new() } else { run.steps_before(index) },
    });
    let options = world.chooser.decisions.iter().map(|asked| asked.options).collect();
    Played { moments: moments.collect(), actors: run.names.threads[1..].to_vec(), options }
}

/// A recorded run, as it is put into words.
struct Recorded<'a> {
    world: &'a World,
    stops: &'a [Stop],
    names: Names,
}

impl<'a> Recorded<'a> {
    fn new(world: &'a World) -> Self {
        let stops = &world.recording.as_ref().expect("the run was recorded").stops;
        Self { world, stops, names: Names::new(world) }
    }

    /// What the threads that are shown did between two lengths of the trace.
    fn trace(&self, from: usize, to: usize) -> impl Iterator<Item = &'a trace::Step> + use<'a> {
        let steps = self.world.trace[from..to].iter();
        steps.filter(move |step| step.thread > 0 && step.op != Op::Preempted)
    }

    /// Equal for two stops from which the same things can happen.
    fn identity(&mut self, index: usize) -> String {
        let mut histories: VecMap<Owner, Vec<String>> = VecMap::new();
        for step in self.trace(0, self.stops[index].steps) {
            // Those with no object could touch anything, so they keep their order among themselves.
            let anything = (step.op != Op::End && step.op.objects()[0].is_none()).then_some(0);
            let objects = step.op.objects().into_iter().flatten().chain(anything);
            let event = format!("{} {}", step.thread, self.names.op(step.op));
            for owner in objects.map(Owner::Object).chain([Owner::Thread(step.thread)]) {
                histories.or_default(owner).push(event.clone());
            }
        }
        format!("{histories:?} {:?}", self.stops[index].values)
    }

    /// What happened since the stop before, with a row for each stretch of one thread.
    fn steps_before(&mut self, index: usize) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for step in self.trace(self.stops[index - 1].steps, self.stops[index].steps) {
            let (actor, text) = (step.thread - 1, self.names.op(step.op));
            match steps.last_mut().filter(|last| last.actor == actor) {
                Some(last) if step.op == Op::End => last.text += &format!(" {text}"),
                Some(last) => last.text += &format!(", {text}"),
                None => steps.push(Step { actor, text, place: step.place, is_fault: false }),
            }
        }
        steps
    }

    fn position(&mut self, index: usize) -> Position {
        let stop = &self.stops[index];
        let ending = (index + 1 == self.stops.len()).then(|| match &self.world.verdict {
            Some(verdict) => Ending::Failed(verdict.message.clone()),
            None => Ending::Passed,
        });
        let actors = (1..self.world.threads.len()).map(|t| self.actor(stop, t)).collect();
        Position { actors, values: self.values(stop), moves: Vec::new(), ending }
    }

    fn actor(&mut self, stop: &Stop, thread: usize) -> Actor {
        let Some(&(wait, place)) = stop.threads.get(thread) else {
            return Actor { status: "not started".into(), ..Actor::default() };
        };
        let holds = stop.holds.iter().filter(|hold| hold.thread == thread);
        let holds = holds.map(|hold| self.names.lock(hold.claim.lock)).collect();
        if wait == Wait::Finished {
            return Actor { place: None, status: "finished".into(), holds };
        }
        let status = self.names.awaited(wait).map(|what| match wait {
            Wait::Lock(_) => format!("waits to lock {what}"),
            _ => format!("waits for {what}"),
        });
        Actor { place: Some(place), status: status.unwrap_or_default(), holds }
    }

    /// What the scenario watches, or else the atomics that it has used.
    fn values(&mut self, stop: &Stop) -> Vec<(String, String)> {
        let watches = self.world.recording.iter().flat_map(|recording| &recording.watches);
        let watched = watches.zip(&stop.values).filter(|(_, value)| !value.is_empty());
        let watched: Vec<_> = watched.map(|(it, value)| (it.name.into(), value.clone())).collect();
        if !watched.is_empty() {
            return watched;
        }
        let mut atomics = VecMap::new();
        for step in self.trace(0, stop.steps) {
            if let Op::Atomic { atomic, after, stale, .. } = step.op {
                let newest = self.names.value(stale.map_or(after, |stale| stale.value));
                atomics.insert(self.names.atomic(atomic), newest);
            }
        }
        atomics.into_iter().collect()
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Thread(usize),
    Object(usize),
}
