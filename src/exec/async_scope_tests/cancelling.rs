//! A cancelled scope starts no more jobs, and still counts each one out.

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Spawn,
    SpawnAPanic,
    SpawnAPanickingDrop,
    /// From a destructor, while the caller's own panic unwinds.
    SpawnWhileUnwinding,
    LetTheRunningJobEnd,
    Wait,
    WaitAMinute,
    LetAMinutePass,
    Cancel,
    Reset,
}

const SPAWN: &str = "Dispatches `job` as `KeyedDispatcher::dispatch` does.";
const ENTER: &str = "Counts one more job in flight, unless the scope is cancelled.";
const REFUSAL: &str = "`SpawnError::Cancelled` if the scope is cancelled, and otherwise \
    `SpawnError::Refused` with the dispatcher's error.";
const LEAVE: &str = "Counts one job out, with its panic if any, and wakes those who wait if \
    it was the last.";
const WAIT: &str = "Waits until no job is in flight. At the deadline, fails with the number \
    that still are.";
const CANCEL: &str = "Refuses new jobs, and has the queued ones dropped unrun when their turn \
    comes. Jobs that have started run on; a long one can ask `is_cancelled`.";
const RESET: &str = "Makes the scope as new: not cancelled, and with no panics counted.";
const NO_RESET: &str = "If jobs are in flight, since cancelled ones would come back to life. \
    Nothing is changed.";

/// Every job has the one `key`, and there is room for two to be queued.
fn compare_with_a_list(key: u64, when_full: Backpressure, calls: &[Call]) {
    use Call::*;
    let (scope, ran, reports) = (AsyncScope::new(), Log::new(), Log::new());
    let queue = QueueOptions::bounded(2).when_full(when_full);
    let builder = KeyedDispatcher::builder().workers(2).queue(queue);
    let pool = Arc::new(builder.panic_hook(reports.hook()).start().unwrap());
    let (mut jobs, mut waiters) = (VecDeque::<(Gate, Call)>::new(), Vec::new());
    let (mut started, mut panics, mut forgotten, mut is_cancelled) = (0, 0, 0, false);
    for call in calls.iter().copied().chain([Cancel, LetTheRunningJobEnd]) {
        let sentence = match call {
            Spawn | SpawnAPanic | SpawnAPanickingDrop | SpawnWhileUnwinding => {
                let right = match (is_cancelled, jobs.len()) {
                    (true, _) => "Err(Cancelled(..))",
                    (_, 3) if when_full == Backpressure::RejectNewest => "Err(Refused(Full(..)))",
                    (_, 3) => "Err(Refused(TimedOut(..)))",
                    _ => "Ok(())",
                };
                let (gate, is_accepted) = (Gate::default(), right == "Ok(())");
                let submitted = pool.stats().submitted + u64::from(!is_cancelled);
                started += usize::from(jobs.is_empty() && is_accepted);
                jobs.extend(is_accepted.then(|| (gate.clone(), call)));
                let is_armed = call == SpawnAPanickingDrop && is_accepted;
                let captured = is_armed.then(|| OnDrop::new(panic_on_purpose));
                let (ran, answer) = (ran.clone(), Log::new());
                let job = move || {
                    ran.add(thread::current().name().unwrap().to_owned());
                    gate.wait();
                    (call == SpawnAPanic).then(panic_on_purpose);
                    drop(captured);
                };
                let (scope, to, log) = (scope.clone(), Arc::clone(&pool), answer.clone());
                let spawn = move || log.add(format!("{:?}", scope.spawn(&to, key, job)));
                if call == SpawnWhileUnwinding {
                    while_unwinding(spawn)
                } else {
                    spawn()
                }
                promise_eq!(answer.entries(), [right], REFUSAL);
                promise_eq!(pool.stats().submitted, submitted, SPAWN);
                ENTER
            }
            LetTheRunningJobEnd => {
                if let Some((gate, kind)) = jobs.pop_front() {
                    gate.open();
                    panics += usize::from(matches!(kind, SpawnAPanic | SpawnAPanickingDrop));
                }
                if is_cancelled {
                    panics += jobs.drain(..).filter(|it| it.1 == SpawnAPanickingDrop).count();
                }
                started += jobs.len().min(1);
                LEAVE
            }
            Wait | WaitAMinute => {
                let timeout = if call == Wait { Duration::MAX } else { 60 * SECOND };
                let waiter = spawn_with(&scope, move |scope| scope.wait_timeout(timeout));
                waiters.push((call, waiter));
                WAIT
            }
            LetAMinutePass => {
                thread::sleep(61 * SECOND);
                WAIT
            }
            Cancel => {
                scope.cancel();
                is_cancelled = true;
                CANCEL
            }
            Reset => {
                let left = scope.reset().map_or_else(|left| left.count(), |()| 0);
                promise_eq!(left, jobs.len(), NO_RESET);
                if jobs.is_empty() {
                    (forgotten, is_cancelled) = (panics, false);
                }
                if jobs.is_empty() { RESET } else { NO_RESET }
            }
        };
        let_others_settle();
        let given = (scope.in_flight(), scope.panics() as usize, scope.is_cancelled());
        promise_eq!(given, (jobs.len(), panics - forgotten, is_cancelled), sentence);
        promise_eq!(ran.entries(), vec![format!("dispatcher-{}", key % 2); started], sentence);
        promise_eq!(reports.entries(), vec![ON_PURPOSE; panics], sentence);
        for (kind, waiter) in std::mem::take(&mut waiters) {
            let is_over = jobs.is_empty() || (kind, call) == (WaitAMinute, LetAMinutePass);
            promise_eq!(waiter.is_finished(), is_over, sentence);
            if is_over {
                let left = waiter.join().unwrap().err().map(|left| left.count());
                promise_eq!(left, (!jobs.is_empty()).then_some(jobs.len()), WAIT);
            } else {
                waiters.push((kind, waiter));
            }
        }
    }
}

#[test]
fn generated_calls_agree_with_a_list_of_jobs() {
    use Call::*;
    generate(400, |case| {
        let spawns = [Spawn, SpawnAPanic, SpawnAPanickingDrop, SpawnWhileUnwinding];
        let others = [LetTheRunningJobEnd, Wait, WaitAMinute, LetAMinutePass, Cancel, Reset];
        let all = [&spawns[..], &others, &[LetTheRunningJobEnd]].concat();
        let key = case.pick(&[0, 1, u64::MAX]);
        let calls = case.list(10, |case| case.pick(&all));
        let briefly = Backpressure::Block { timeout: Some(MOMENT) };
        let when_full = case.pick(&[Backpressure::RejectNewest, briefly]);
        case.note(format_args!("for the key {key}, under {when_full:?}: {calls:?}"));
        step_by_step().check(move || compare_with_a_list(key, when_full, &calls));
    });
}

/// A scope whose only worker is held up until the end, so that its jobs stay in flight.
struct Stalled {
    pool: Arc<KeyedDispatcher>,
    scope: AsyncScope,
    gate: Gate,
}

impl Drop for Stalled {
    fn drop(&mut self) {
        self.gate.open();
    }
}

#[test]
fn generated_races_to_spawn_cancel_and_reset_have_one_order() {
    let new = || {
        let ((pool, scope), gate) = (start(1), Gate::default());
        pool.dispatch(0, gate.job()).unwrap();
        let_others_settle();
        Stalled { pool, scope, gate }
    };
    // The model is the number of jobs in flight, and whether the scope is cancelled.
    let spawn = |model: &mut (usize, bool)| {
        model.0 += usize::from(!model.1);
        !model.1
    };
    let reset = |model: &mut (usize, bool)| {
        model.1 &= model.0 > 0;
        model.0 == 0
    };
    let mut test = ModelTest::new(new, (0, false))
        .op("spawn", |it| it.scope.spawn(&it.pool, 0, || ()).is_ok(), spawn)
        .op("cancel", |it| it.scope.cancel(), |model| model.1 = true)
        .op("reset", |it| it.scope.reset().is_ok(), reset)
        .op("in_flight", |it| it.scope.in_flight(), |model| model.0)
        .op("is_cancelled", |it| it.scope.is_cancelled(), |model| model.1);
    // Each change races with each pair of changes, which few drawn scenarios would do.
    let changes = ["spawn()", "cancel()", "reset()"];
    for number in 0..27 {
        let [one, first, second] = [1, 3, 9].map(|place| changes[number / place % 3]);
        test = test.scenario(&[], &[&[one], &[first, second]], &["in_flight()", "is_cancelled()"]);
    }
    let explorer = Explorer::new().timeouts(false).preemptions(1).max_schedules(30);
    let sentences = [(" spawn(", ENTER), (" is_cancelled(", CANCEL), ("", NO_RESET)];
    check_model(test.explorer(explorer).size(2, 2).draw(0, cases(20)), &sentences);
    // With no worker's steps to spend it on, the budget reaches a lock that is busy.
    let pairs = ModelTest::new(AsyncScope::new, false)
        .op("cancel", AsyncScope::cancel, |is_cancelled| *is_cancelled = true)
        .op("reset", |scope| scope.reset().unwrap(), |is_cancelled| *is_cancelled = false)
        .op("is_cancelled", AsyncScope::is_cancelled, |is_cancelled| *is_cancelled);
    check_model(pairs.explorer(every_schedule()).size(2, 1).draw(0, cases(30)), &sentences);
}

/// It is in flight until it has run or been skipped, and all that it captured has been dropped.
/// Runs the job, or drops it if the scope is cancelled, and only then gives up the guard.
#[test]
fn a_skipped_job_is_dropped_outside_the_lock_and_while_it_still_counts() {
    walk_through(|| {
        let ((pool, scope), log) = (start(1), Log::new());
        let gate = hold(&scope, &pool);
        let (inner, seen) = (scope.clone(), log.clone());
        scope.spawn(&pool, 0, OnDrop::new(move || seen.add(inner.in_flight())).job()).unwrap();
        scope.cancel();
        gate.open();
        scope.wait();
        assert_eq!(log.entries(), [1]);
    });
}

/// Counts one more job in flight, unless the scope is cancelled.
#[test]
fn after_cancel_and_wait_nothing_is_in_flight_whoever_was_spawning() {
    explore(|| {
        let ((pool, scope), log) = (start(1), Log::new());
        let drained = log.job("drained");
        let canceller = spawn_with(&scope, |scope| {
            scope.cancel();
            scope.wait();
            drained();
        });
        let accepted = scope.spawn(&pool, 0, OnDrop::new(log.job("job gone")).job()).is_ok();
        canceller.join().unwrap();
        let outlived = accepted && log.entries()[0] == "drained";
        assert!(!outlived, "a job was in flight after cancel and wait had returned");
    });
}

#[test]
fn a_reset_that_races_with_a_job_neither_forgets_it_nor_fails_for_nothing() {
    explore(|| {
        let (pool, scope) = start(1);
        let resetter = spawn_with(&scope, |scope| scope.reset());
        let inner = scope.clone();
        let job = move || assert_eq!(inner.in_flight(), 1, "the reset forgot this job");
        scope.spawn(&pool, 0, job).unwrap();
        if let Err(refusal) = resetter.join().unwrap() {
            assert_eq!(refusal.count(), 1, "the jobs that kept the scope from a reset");
        }
    });
}

#[test]
fn a_reset_does_not_forget_the_panic_of_a_job_that_it_let_in() {
    explore(|| {
        let (pool, scope) = start(1);
        scope.cancel();
        let resetter = spawn_with(&scope, |scope| scope.reset().unwrap());
        let is_accepted = scope.spawn(&pool, 0, panic_on_purpose).is_ok();
        scope.wait();
        resetter.join().unwrap();
        promise_eq!(scope.panics(), u64::from(is_accepted), RESET);
    });
}
