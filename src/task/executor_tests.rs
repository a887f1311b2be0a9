//! A task and its waker: every wake-up leads to a poll, and no poll holds up anybody else.

use std::future::poll_fn;
use std::task::{Poll, Wake, Waker};

use super::executor::Task;
use super::owner::Owner;
use crate::contract::{cases, generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::io::IoContext;
use crate::queue::scenario::{Gate, Log, let_others_settle, panic_on_purpose, walk_through};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::SeqCst};
use crate::sync::{Arc, thread};

/// An idle task whose polls call `poll` with their number, from 1. Also returns how many there were.
fn counted(
    context: &IoContext,
    mut poll: impl FnMut(usize, &Waker) -> Poll<()> + Send + 'static,
) -> (Waker, Arc<AtomicUsize>) {
    let polls = Arc::new(AtomicUsize::new(0));
    let theirs = polls.clone();
    let future = poll_fn(move |cx| poll(theirs.fetch_add(1, SeqCst) + 1, cx.waker()));
    (Task::create(&Owner::of(context), Box::pin(future)).into(), polls)
}

fn run_on_a_thread(context: &IoContext) -> thread::JoinHandle<()> {
    let context = context.clone();
    thread::spawn(move || context.run())
}

/// Does the work that is queued, and leaves the tasks that are idle.
fn run_what_is_queued(context: &IoContext) {
    let theirs = context.clone();
    context.post(move || theirs.stop());
    context.run();
    context.restart();
}

mod waking {
    use super::*;

    #[test]
    fn a_wake_up_leaves_the_poll_and_the_end_to_the_context() {
        const LEAVES: &str = "It never polls, and never drops the future.";
        let (wake, cancel): (fn(_), fn(_)) = (Task::wake, Task::cancel);
        for calls in [[wake, wake], [wake, cancel], [cancel, wake]] {
            walk_through(move || {
                let (context, polls) = (IoContext::new().unwrap(), Arc::new(AtomicUsize::new(0)));
                let theirs = polls.clone();
                let future = poll_fn(move |_| {
                    theirs.fetch_add(1, SeqCst);
                    Poll::Pending
                });
                let task = Task::create(&Owner::of(&context), Box::pin(future));
                for call in calls {
                    call(task.clone());
                    let is_dropped = Arc::strong_count(&polls) == 1;
                    promise_eq!((polls.load(SeqCst), is_dropped), (0, false), LEAVES);
                }
            });
        }
    }
}

mod polling {
    use super::*;

    /// One of the things that a generated task does in a poll.
    #[derive(Clone, Copy, Debug)]
    enum Act {
        Wake(usize),
        Cancel(usize),
        Finish,
        Panic,
    }

    #[test]
    fn generated_tasks_are_polled_as_a_plain_queue_says() {
        const TASKS: usize = 3;
        generate(300, |case| {
            let act = |case: &mut crate::contract::Case| {
                let task = case.below(TASKS);
                let [wake, cancel] = [Act::Wake(task), Act::Cancel(task)];
                let rare = case.pick(&[Act::Finish, cancel, Act::Panic]);
                if case.one_in(7) { rare } else { wake }
            };
            let scripts = [(); TASKS].map(|()| case.list(4, |case| case.list(2, act)));
            let rounds = case.list(5, |case| case.list(2, |case| case.below(TASKS)));
            case.note(format_args!("at each poll, the tasks do the next of {scripts:?}"));
            rounds
                .iter()
                .for_each(|tasks| case.note(format_args!("wake {tasks:?}, and run the queue")));
            walk_through(move || {
                let reports = Log::new();
                let context = IoContext::with_panic_hook(reports.hook()).unwrap();
                let (tasks, polled, alive) = (Log::<Arc<Task>>::new(), Log::new(), Arc::new(()));
                for (number, script) in scripts.iter().enumerate() {
                    let (all, polled, mut acts) =
                        (tasks.clone(), polled.clone(), script.clone().into_iter());
                    let alive = alive.clone();
                    let future = poll_fn(move |_| {
                        let _owned = &alive;
                        polled.add(number);
                        for act in acts.next().unwrap_or_default() {
                            match act {
                                Act::Wake(task) => all.entries()[task].wake_by_ref(),
                                Act::Cancel(task) => all.entries()[task].clone().cancel(),
                                Act::Finish => return Poll::Ready(()),
                                Act::Panic => panic_on_purpose(),
                            }
                        }
                        Poll::Pending
                    });
                    tasks.add(Task::create(&Owner::of(&context), Box::pin(future)));
                }
                let (mut queue, mut right, mut is_over) = (Vec::new(), Vec::new(), [false; TASKS]);
                let mut scripts = scripts.clone().map(Vec::into_iter);
                let (mut rounds, mut panics) = (rounds.iter().cloned(), 0);
                while let Some(woken) = rounds.next().or((!queue.is_empty()).then(Vec::new)) {
                    let wake = |queue: &mut Vec<usize>, task| {
                        queue.extend((!queue.contains(&task)).then_some(task))
                    };
                    woken.iter().for_each(|&task| wake(&mut queue, task));
                    woken.iter().for_each(|&task| tasks.entries()[task].wake_by_ref());
                    run_what_is_queued(&context);
                    for _ in 0..queue.len() {
                        let task = queue.remove(0);
                        right.extend((!is_over[task]).then_some(task));
                        let acts = scripts[task].next().filter(|_| !is_over[task]);
                        for act in acts.unwrap_or_default() {
                            match act {
                                Act::Wake(other) => wake(&mut queue, other),
                                Act::Cancel(other) => {
                                    is_over[other] = true;
                                    wake(&mut queue, other);
                                }
                                Act::Finish | Act::Panic => {
                                    is_over[task] = true;
                                    panics += usize::from(matches!(act, Act::Panic));
                                    break;
                                }
                            }
                        }
                        // A task that has woken itself goes behind all those that it has woken.
                        queue.sort_by_key(|&queued| queued == task);
                    }
                    let seen = polled.entries();
                    let extra = seen.get(right.len()).map(|&task| is_over[task]);
                    promise!(
                        extra != Some(true),
                        "Polls the future once, unless the task is cancelled."
                    );
                    promise!(
                        seen.len() >= right.len(),
                        "Sees to it that a poll begins after this call."
                    );
                    promise!(extra.is_none(), "Wake-ups that come before a poll share it.");
                    promise_eq!(
                        seen,
                        right,
                        "One that was woken during the poll is polled again, after the work that is already waiting."
                    );
                }
                let (live, over) =
                    (Arc::strong_count(&alive) - 1, is_over.iter().filter(|&&it| it).count());
                promise_eq!(
                    (live, reports.entries().len()),
                    (TASKS - over, panics),
                    "A task that is ready, has panicked or is cancelled ends."
                );
            });
        });
    }

    /// Sees to it that a poll begins after this call.
    #[test]
    fn whoever_races_no_wake_up_is_lost_and_no_poll_is_needless() {
        // How many threads run the context, how many wake the task, and how often it wakes itself.
        let races = [(1, 1, 0), (1, 1, 1), (1, 2, 0), (2, 1, 0), (2, 1, 1), (2, 0, 2)];
        for (workers, wakers, own) in races {
            Explorer::new().spurious_wakeups(false).max_schedules(cases(1000)).check(move || {
                let (context, sent) = (IoContext::new().unwrap(), Arc::new(AtomicUsize::new(0)));
                let source = sent.clone();
                let (waker, _) = counted(&context, move |number, waker| {
                    promise!(
                        number <= 1 + wakers + own,
                        "Wake-ups that come before a poll share it."
                    );
                    if number <= own {
                        waker.wake_by_ref();
                    }
                    let is_done = number > own && source.load(Relaxed) == wakers;
                    if is_done { Poll::Ready(()) } else { Poll::Pending }
                });
                waker.wake_by_ref();
                for (sent, waker) in vec![(sent, waker); wakers] {
                    thread::spawn(move || {
                        sent.fetch_add(1, Relaxed);
                        waker.wake();
                    });
                }
                (1..workers).for_each(|_| _ = run_on_a_thread(&context));
                context.run();
            });
        }
    }

    /// A task that is ready, has panicked or is cancelled ends.
    #[test]
    fn a_cancellation_that_races_a_poll_is_not_lost() {
        Explorer::new().spurious_wakeups(false).max_schedules(cases(1000)).check(|| {
            let context = IoContext::new().unwrap();
            let task = Task::create(&Owner::of(&context), Box::pin(std::future::pending()));
            task.wake_by_ref();
            thread::spawn(move || task.cancel());
            context.run();
        });
    }

    /// No two polls overlap, and a wake-up never waits for one.
    #[test]
    fn a_long_poll_holds_up_neither_a_waker_nor_a_second_worker() {
        walk_through(|| {
            let (context, gate, log) = (IoContext::new().unwrap(), Gate::default(), Log::new());
            let held = gate.clone();
            let (waker, polls) = counted(&context, move |number, _| {
                held.wait();
                if number == 1 { Poll::Pending } else { Poll::Ready(()) }
            });
            waker.wake_by_ref();
            let workers = [(); 2].map(|()| run_on_a_thread(&context));
            let_others_settle();
            waker.wake();
            context.post(log.job("the other worker is free"));
            let_others_settle();
            assert_eq!((polls.load(SeqCst), log.entries().len()), (1, 1));
            gate.open();
            workers.into_iter().for_each(|worker| worker.join().unwrap());
        });
    }

    /// A task that is ready, has panicked or is cancelled ends.
    #[test]
    fn a_task_whose_context_is_cleared_during_its_poll_ends_after_it() {
        walk_through(|| {
            let context = IoContext::new().unwrap();
            let own = context.clone();
            let (waker, polls) = counted(&context, move |_, _| {
                own.clear();
                Poll::Pending
            });
            // The waker is kept, or the future would go with it.
            waker.wake_by_ref();
            context.run();
            assert_eq!(Arc::strong_count(&polls), 1, "the future is still there");
        });
    }
}
