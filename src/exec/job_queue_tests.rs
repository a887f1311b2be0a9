//! The contract of [`JobQueue`].

use std::collections::VecDeque;

use super::{Job, JobQueue};
use crate::contract::{Case, cases, check_model, generate, promise, promise_eq};
use crate::explore::{Explorer, step};
use crate::model::ModelTest;
use crate::queue::scenario::*;
use crate::sync::{Arc, thread};

/// The state is the log, so that a job can write to it and the test can read it without a push.
type Queue = JobQueue<Log<u32>>;

fn add(entry: u32) -> impl FnOnce(&mut Log<u32>) + Send {
    move |log| log.add(entry)
}

/// Pushes one job, which pushes the jobs that add `1..=count`.
fn push_backlog(queue: &Queue, count: u32) {
    let inner = queue.clone();
    queue.push(move |_| (1..=count).for_each(|entry| inner.push(add(entry))));
}

const IDLE: &str = "If the queue is idle, this thread runs `job` and whatever is pushed meanwhile, \
    until none is left or the flush budget is spent.";
const TURN: &str = "If jobs still wait when `turn` of them have run, hands the rest off instead.";
const LEN: &str = "The number of jobs that wait, not counting one that is running.";
const PANICS: &str = "The number of jobs that have panicked.";

/// A generated job. It logs its number, calls `look`, pushes other jobs, and may then panic.
#[derive(Clone, Debug)]
struct Script {
    number: u32,
    uses_another_queue: bool,
    pushes: Vec<Script>,
    panics: bool,
}

impl Script {
    fn draw(case: &mut Case, made: &mut u32, may_panic: bool) -> Self {
        *made += 1;
        let (number, panics) = (*made, may_panic && case.one_in(4));
        let count = if *made < 20 && case.one_in(3) { 1 + case.below(3) } else { 0 };
        Self {
            number,
            uses_another_queue: case.one_in(4),
            panics,
            pushes: (0..count).map(|_| Self::draw(case, made, may_panic)).collect(),
        }
    }

    fn push_to(self, queue: &Queue, look: impl Fn(&Queue) + Clone + Send + 'static) {
        let inner = queue.clone();
        queue.push(move |log| {
            log.add(self.number);
            look(&inner);
            if self.uses_another_queue {
                let other = Log::new();
                Queue::new(other.clone()).push(add(0));
                promise_eq!(other.entries(), [0], IDLE);
            }
            self.pushes.into_iter().for_each(|script| script.push_to(&inner, look.clone()));
            if self.panics {
                panic_on_purpose();
            }
        });
    }
}

/// One thread pushes generated jobs, and runs the turns that a `budget` hands on.
fn compare_with_a_list(case: &mut Case, budget: Option<usize>, may_panic: bool) {
    let (mut made, is_unwinding) = (0, may_panic && case.one_in(4));
    case.note(format_args!("the caller is a destructor, run by a panic: {is_unwinding}"));
    let calls = case.list(8, |case| {
        let script =
            (budget.is_none() || !case.one_in(3)).then(|| Script::draw(case, &mut made, may_panic));
        case.note(
            script.as_ref().map_or("run the executor's job".into(), |it| format!("push({it:?})")),
        );
        script
    });
    walk_through(move || {
        let (log, reports, turns) =
            (Log::new(), Log::new(), Arc::new(std::sync::Mutex::new(Vec::new())));
        let (mut builder, kept) = (JobQueue::builder().panic_hook(reports.hook()), turns.clone());
        if let Some(jobs) = budget {
            builder = builder.flush_budget(jobs, move |rest| kept.lock().unwrap().push(rest));
        }
        let queue = builder.build(log.clone());
        let (mut waiting, mut ran, mut panics) = (VecDeque::new(), Vec::new(), 0);
        // What `len` and `panics` say to each job as it begins.
        let (seen, mut to_be_seen) = (Log::new(), Vec::new());
        let theirs = seen.clone();
        let look = move |queue: &Queue| {
            theirs.add((queue.len(), if may_panic { queue.panics() as usize } else { 0 }));
        };
        for call in calls.clone() {
            let has_a_turn = call.is_none() || waiting.is_empty();
            waiting.extend(call.clone());
            for _ in 0..if has_a_turn { budget.map_or(usize::MAX, |jobs| jobs.max(1)) } else { 0 } {
                let Some(script) = waiting.pop_front() else { break };
                ran.push(script.number);
                to_be_seen.push((waiting.len(), panics));
                waiting.extend(script.pushes);
                panics += usize::from(script.panics);
            }
            let turn = if call.is_none() { turns.lock().unwrap().pop() } else { None };
            let make_the_call = || {
                call.into_iter().for_each(|script| script.push_to(&queue, look.clone()));
                turn.into_iter().for_each(|turn| turn());
            };
            if is_unwinding {
                while_unwinding(make_the_call)
            } else {
                make_the_call()
            }

            let in_order = log.entries().iter().zip(&ran).all(|(one, other)| one == other);
            promise!(in_order, "Runs `job` after every job pushed before it.");
            promise_eq!(log.entries(), ran, IDLE);
            promise_eq!(queue.len(), waiting.len(), LEN);
            for (in_a_job, right) in seen.entries().into_iter().zip(&to_be_seen) {
                promise_eq!(in_a_job.0, right.0, LEN);
                promise_eq!(in_a_job.1, right.1, PANICS);
            }
            promise_eq!(turns.lock().unwrap().len(), waiting.len().min(1), TURN);
            promise_eq!(
                reports.entries().len(),
                panics,
                "One that panics is counted and reported, and the next gets the state as that one left it."
            );
            if may_panic {
                promise_eq!(queue.panics(), panics as u64, PANICS);
            }
        }
        let rest = turns.lock().unwrap().pop();
        drop(rest);
    });
}

/// Makes a `call` that may flush. `runners` has the thread of each job that has run.
fn take_a_turn(budget: Option<usize>, runners: &Log<thread::ThreadId>, call: impl FnOnce()) {
    let (before, me) = (runners.entries().len(), thread::current().id());
    call();
    let ran = runners.entries()[before..].iter().filter(|&&runner| runner == me).count();
    promise!(budget.is_none_or(|jobs| ran <= jobs), TURN);
}

/// Two or three threads push a few jobs each. An executor starts a thread for each turn.
fn race(case: &mut Case, budget: Option<usize>) {
    let counts: Vec<u32> = (0..2 + case.below(2)).map(|_| 1 + case.below(2) as u32).collect();
    case.note(format_args!("threads push {counts:?} jobs, with a flush budget of {budget:?}"));
    let scenario = move || {
        let (log, runners, builder) = (Log::new(), Log::new(), JobQueue::builder());
        let theirs = runners.clone();
        let executor = move |rest| {
            spawn_with(&theirs, move |runners| take_a_turn(budget, &runners, rest));
        };
        let queue = match budget {
            Some(jobs) => builder.flush_budget(jobs, executor),
            None => builder,
        };
        let queue = queue.build(log.clone());
        for (&count, pusher) in counts.iter().zip(1..) {
            let runners = runners.clone();
            let push = move |queue: &Queue, number| {
                let (inner, theirs) = (queue.clone(), runners.clone());
                let job = move |log: &mut Log<u32>| {
                    let runner = thread::current().id();
                    theirs.add(runner);
                    log.add(number);
                    step("in a job");
                    if budget.is_none() && number == 10 {
                        inner.push(move |_| promise!(thread::current().id() == runner, IDLE));
                    }
                    log.add(number);
                };
                take_a_turn(budget, &runners, || queue.push(job));
            };
            spawn_with(&queue, move |queue| {
                (0..count).for_each(|job| push(&queue, 10 * pusher + job))
            });
        }
        let_others_settle();
        let entries = log.entries();
        promise_eq!(
            entries.len() as u32 / 2,
            counts.iter().sum::<u32>(),
            "Runs queued jobs until none is left, and makes the queue idle again."
        );
        let of = |pusher| entries.iter().filter(move |&job| job / 10 == pusher);
        let in_order =
            entries.chunks(2).all(|job| job[0] == job[1]) && (1..=3).all(|it| of(it).is_sorted());
        promise!(in_order, "Runs `job` after every job pushed before it.");
    };
    for explorer in [Explorer::new().max_schedules(200), every_schedule()] {
        explorer.timeouts(false).early_timeouts(false).check(scenario.clone());
    }
}

mod flushing {
    use super::*;

    #[test]
    fn with_generated_jobs_the_order_is_kept() {
        generate(30, |case| compare_with_a_list(case, None, false));
    }

    #[test]
    fn with_generated_races_no_job_is_stranded_or_overlaps() {
        generate(6, |case| race(case, None));
    }

    #[test]
    fn an_idle_queue_runs_the_job_on_the_pushers_thread_with_the_state() {
        walk_through(|| {
            let (queue, seen) = (JobQueue::new(40), Log::new());
            queue.push(|count| *count += 2);
            let log = seen.clone();
            queue.push(move |count| log.add((*count, thread::current().id())));
            assert_eq!(seen.entries(), [(42, thread::current().id())]);
        });
    }

    /// Jobs run with no lock held, and may push more jobs.
    #[test]
    fn jobs_that_a_job_pushes_run_after_it_in_order() {
        walk_through(|| {
            let log = Log::new();
            let queue = Queue::new(log.clone());
            let inner = queue.clone();
            queue.push(move |log| {
                inner.push(add(2));
                inner.push(add(3));
                assert_eq!(inner.len(), 2);
                log.add(1);
            });
            assert_eq!(log.entries(), [1, 2, 3]);
            assert!(queue.is_empty());
        });
    }

    /// Otherwise the call returns at once.
    #[test]
    fn a_push_to_a_busy_queue_returns_at_once() {
        walk_through(|| {
            let (log, gate) = (Log::new(), Gate::default());
            let (queue, held) = (Queue::new(log.clone()), gate.job());
            let flusher = spawn_with(&queue, |queue| queue.push(|_| held()));
            let_others_settle();
            queue.push(add(1));
            assert_eq!(log.entries(), []);
            gate.open();
            flusher.join().unwrap();
            assert_eq!(log.entries(), [1]);
        });
    }

    // ANCHOR: stranded
    #[test]
    fn a_job_pushed_as_the_flush_ends_is_not_stranded() {
        explore(|| {
            let log = Log::new();
            let queue = Queue::new(log.clone());
            let other = spawn_with(&queue, |queue| queue.push(add(2)));
            queue.push(add(1));
            other.join().unwrap();
            let ran = log.entries();
            assert!(ran.len() == 2, "a job was stranded: both pushes returned, but {ran:?} ran");
        });
    }
    // ANCHOR_END: stranded

    // The grader goes by the alphabet. A deadlock here is only a timeout, so the explored tests,
    // which show its steps, come first.
    #[test]
    fn the_stack_does_not_grow_with_a_long_chain_of_jobs() {
        fn chain(queue: Queue, left: u32) {
            let inner = queue.clone();
            queue.push(move |log| if left == 0 { log.add(0) } else { chain(inner, left - 1) });
        }
        on_real_threads(|| {
            let log = Log::new();
            chain(Queue::new(log.clone()), 50_000);
            assert_eq!(log.entries(), [0]);
        });
    }

    #[test]
    fn real_threads_each_have_their_jobs_run_in_order() {
        on_real_threads(|| {
            let log = Log::new();
            let queue = Queue::new(log.clone());
            let ranges = [0..2000, 2000..4000, 4000..6000];
            let pushers = ranges.clone().map(|range| {
                spawn_with(&queue, |queue| range.for_each(|entry| queue.push(add(entry))))
            });
            pushers.into_iter().for_each(|pusher| pusher.join().unwrap());
            for range in ranges {
                let theirs = log.entries().into_iter().filter(|entry| range.contains(entry));
                assert!(theirs.eq(range.clone()));
            }
        });
    }
}

mod faults {
    use super::*;

    #[test]
    fn generated_panics_cost_only_their_own_jobs() {
        generate(60, |case| compare_with_a_list(case, None, true));
    }

    /// One that panics is counted and reported, and the next gets the state as that one left it.
    #[test]
    fn the_stack_does_not_grow_with_a_long_run_of_panics() {
        on_real_threads(|| {
            let (queue, count) = (JobQueue::new(()), cases(50_000));
            let inner = queue.clone();
            // Unlike `panic!`, this prints nothing.
            let fail = |_: &mut ()| std::panic::resume_unwind(Box::new(ON_PURPOSE));
            queue.push(move |_| (0..count).for_each(|_| inner.push(fail)));
            assert_eq!(queue.panics(), count as u64);
        });
    }

    #[test]
    fn what_a_job_captured_is_dropped_outside_the_lock() {
        walk_through(|| {
            let log = Log::new();
            let queue = Queue::new(log.clone());
            let inner = queue.clone();
            let pushes_when_dropped = OnDrop::new(move || inner.push(add(1)));
            queue.push(move |_| drop(pushes_when_dropped));
            assert_eq!(log.entries(), [1]);
        });
    }
}

mod budget;
