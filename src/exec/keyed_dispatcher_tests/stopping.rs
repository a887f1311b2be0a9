//! A dispatcher's shutdown runs every accepted job, from whichever thread it is called.

use super::*;

#[derive(Clone, Copy, Debug)]
enum Call {
    Dispatch(u64),
    TryDispatch(u64),
    DispatchAPanic(u64),
    DispatchAShutdown(u64),
    Shutdown,
}

/// Makes one thread's `calls`. Returns each job's number and key, and whether it was accepted.
fn make(
    pool: &Arc<KeyedDispatcher>,
    calls: &[Call],
    first: usize,
    ran: &Log<(usize, String)>,
) -> Vec<(usize, Call, u64, bool)> {
    let (mut jobs, mut is_shut) = (Vec::<(usize, Call, u64, bool)>::new(), false);
    for (number, &call) in (first..).zip(calls) {
        let (Call::Dispatch(key)
        | Call::TryDispatch(key)
        | Call::DispatchAPanic(key)
        | Call::DispatchAShutdown(key)) = call
        else {
            pool.shutdown();
            let has_run = |number| ran.entries().iter().any(|entry| entry.0 == number);
            promise!(
                jobs.iter().all(|&(number, .., is_accepted)| is_accepted == has_run(number)),
                "Has every worker refuse new jobs, and then waits until every accepted one has run."
            );
            is_shut = true;
            continue;
        };
        let (own, ran) = (Arc::clone(pool), ran.clone());
        let job = move || {
            ran.add((number, thread::current().name().unwrap().to_owned()));
            match call {
                Call::DispatchAPanic(_) => panic_on_purpose(),
                Call::DispatchAShutdown(_) => own.shutdown(),
                _ => {}
            }
        };
        let outcome = if let Call::TryDispatch(_) = call {
            pool.try_dispatch(key, job)
        } else {
            pool.dispatch(key, job)
        };
        let is_right = match &outcome {
            Err(PushError::ShutDown(_)) => true,
            Err(_) => matches!(call, Call::TryDispatch(_)) && !is_shut,
            Ok(()) => !is_shut,
        };
        promise!(is_right, "Offers `task` to the worker for `key`, as `dispatch` describes.");
        jobs.push((number, call, key, outcome.is_ok()));
    }
    jobs
}

#[test]
fn generated_calls_run_each_accepted_job_once_and_in_its_keys_order() {
    generate(150, |case| {
        let (workers, room) = (1 + case.below(3) as u64, case.pick(&[0, 1]));
        let kinds = [
            Call::Dispatch,
            Call::Dispatch,
            Call::TryDispatch,
            Call::DispatchAPanic,
            Call::DispatchAShutdown,
            |_| Call::Shutdown,
        ];
        let plans = [(); 2]
            .map(|()| case.list(2, |case| case.pick(&kinds)(case.pick(&[0, 1, 5, u64::MAX]))));
        case.note(format_args!(
            "{workers} workers with a capacity of {room}, and two threads: {plans:?}"
        ));
        let is_a_job = case.one_in(3);
        case.note(format_args!("the second is a worker of another dispatcher: {is_a_job}"));
        Explorer::new().timeouts(false).max_schedules(20).check(move || {
            let queue =
                QueueOptions::bounded(room).when_full(Backpressure::Block { timeout: None });
            let builder = KeyedDispatcher::builder().workers(workers as usize).queue(queue);
            let (pool, ran) =
                (Arc::new(builder.panic_hook(Log::new().hook()).start().unwrap()), Log::new());
            let (theirs, log) = (plans[1].clone(), ran.clone());
            let other = spawn_with(&pool, move |pool| {
                let outcome = Log::new();
                let report = outcome.clone();
                let calls = move || report.add(make(&pool, &theirs, 100, &log));
                // Dropping the other dispatcher waits for its job.
                if is_a_job {
                    start(1).dispatch(0, calls).unwrap()
                } else {
                    calls()
                }
                outcome.entries().concat()
            });
            let made = [make(&pool, &plans[0], 0, &ran), other.join().unwrap()];
            pool.shutdown();
            for (worker, stats) in (0..).zip(pool.stats_per_worker()) {
                let mut right = [0; 4];
                for (thread, jobs) in made.iter().enumerate() {
                    let jobs = jobs.iter().filter(|job| job.2 % workers == worker);
                    for &(_, call, _, is_accepted) in jobs.clone() {
                        right[0] += 1;
                        right[if !is_accepted {
                            1
                        } else {
                            2 + usize::from(matches!(call, Call::DispatchAPanic(_)))
                        }] += 1;
                    }
                    let is_here = |(number, name): &(usize, String)| {
                        number / 100 == thread && *name == format!("dispatcher-{worker}")
                    };
                    let has_run: Vec<_> =
                        ran.entries().into_iter().filter(is_here).map(|entry| entry.0).collect();
                    promise_eq!(
                        has_run,
                        jobs.filter(|job| job.3).map(|job| job.0).collect::<Vec<_>>(),
                        "Runs every task that the queue accepts, and returns when no more can come."
                    );
                }
                promise_eq!(
                    counts(stats),
                    right,
                    "A snapshot of each worker's counters, which shows how evenly the keys spread."
                );
            }
        });
    });
}

#[test]
fn a_job_that_races_with_shutdown_either_runs_or_is_handed_back() {
    explore(|| {
        let (pool, log) = (start(1), Log::new());
        let job = log.job("ran");
        let producer = spawn_with(&pool, |pool| pool.dispatch(0, job).is_ok());
        pool.shutdown();
        let ran = log.entries().len() as u64;
        let accepted = producer.join().unwrap();
        assert!(accepted == (ran == 1), "accepted: {accepted}, but it ran {ran} times");
        assert_eq!(counts(pool.stats()), [1, 1 - ran, ran, 0]);
    });
}

#[test]
fn shutdown_hands_back_a_job_that_waits_for_room() {
    walk_through(|| {
        let pool = narrow(Backpressure::Block { timeout: None });
        let gate = clog(&pool);
        let producer = spawn_with(&pool, |pool| pool.dispatch(0, || ()));
        let_others_settle();
        spawn_with(&pool, |pool| pool.shutdown());
        assert!(matches!(producer.join().unwrap(), Err(PushError::ShutDown(_))));
        gate.open();
    });
}

/// It may be called again, and from several threads at once.
#[test]
fn two_shutdowns_at_once_both_wait_for_the_jobs() {
    explore(|| {
        let (pool, log) = (start(1), Log::new());
        pool.dispatch(0, log.job("ran")).unwrap();
        let stop = move |pool: Arc<KeyedDispatcher>| {
            pool.shutdown();
            assert_eq!(log.entries(), ["ran"]);
        };
        spawn_with(&pool, stop.clone());
        stop(pool);
    });
}

#[test]
fn after_either_of_two_racing_shutdowns_every_worker_refuses_jobs() {
    fn stop(pool: &KeyedDispatcher) {
        pool.shutdown();
        promise!(
            (0..2).rev().all(|key| pool.try_dispatch(key, || ()).is_err()),
            "Has every worker refuse new jobs, and then waits until every accepted one has run."
        );
    }
    for key in 0..2 {
        Explorer::new().timeouts(false).preemptions(1).check(move || {
            let pool = start(2);
            let_others_settle();
            let own = Arc::clone(&pool);
            pool.dispatch(key, move || stop(&own)).unwrap();
            stop(&pool);
        });
    }
}

#[test]
fn dropping_the_dispatcher_waits_for_the_jobs() {
    walk_through(|| {
        let log = Log::new();
        start(1).dispatch(0, log.job("ran")).unwrap();
        assert_eq!(log.entries(), ["ran"]);
    });
}

/// Called from one of the dispatcher's own jobs it does not wait, and the workers finish by
/// themselves.
#[test]
fn jobs_on_two_workers_may_both_shut_it_down() {
    walk_through(|| {
        let (pool, gate) = (start(2), Gate::default());
        for key in 0..2 {
            let (inner, gate) = (Arc::clone(&pool), gate.clone());
            let job = move || {
                gate.wait();
                inner.shutdown();
            };
            pool.dispatch(key, job).unwrap();
        }
        gate.open();
        let_others_settle();
        assert_eq!(pool.stats().completed, 2);
    });
}

#[test]
fn a_job_may_drop_the_dispatcher_and_the_jobs_behind_it_still_run() {
    walk_through(|| {
        let (pool, gate, log) = (start(2), Gate::default(), Log::new());
        let last = Arc::clone(&pool);
        pool.dispatch(0, gate.job()).unwrap();
        pool.dispatch(0, move || drop(last)).unwrap();
        pool.dispatch(0, log.job("ran")).unwrap();
        drop(pool);
        gate.open();
        let_others_settle();
        assert_eq!(log.entries(), ["ran"]);
    });
}

#[test]
fn a_refused_jobs_destructor_may_use_the_dispatcher() {
    walk_through(|| {
        let (pool, log) = (start(1), Log::new());
        pool.shutdown();
        let (inner, refused) = (Arc::clone(&pool), log.clone());
        let value = OnDrop::new(move || refused.add(inner.dispatch(0, || ()).is_err()));
        assert!(matches!(pool.dispatch(0, value.job()), Err(PushError::ShutDown(_))));
        assert_eq!(log.entries(), [true]);
    });
}
