//! Waiting in line: the future itself, and the channel and the locks that are made of it.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Wake, Waker};

use super::monitor::Monitor;
use super::{ChannelReceiver, ChannelSender, Mutex, Semaphore, channel, join, yield_now};
use crate::contract::{cases, check_model, generate, promise, promise_eq};
use crate::explore::Explorer;
use crate::model::ModelTest;
use crate::queue::PushError;
use crate::queue::fifo::Fifo;
use crate::queue::scenario::{OnDrop, spawn_with, walk_through};
use crate::sync::{Arc, thread};

fn poll<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(waker))
}

/// Polls `future` whenever it is woken, with no context.
fn wait_for<F: Future>(future: F) -> F::Output {
    struct Unpark(thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    loop {
        match poll(future.as_mut(), &waker) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// Polls `future` once, and drops it.
fn give_up<F: Future>(future: F) -> Poll<F::Output> {
    poll(pin!(future), Waker::noop())
}

#[derive(Default)]
struct Counted(AtomicUsize);

impl Wake for Counted {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

const AT_ONCE: &str =
    "Is ready at once if a unit is free, and otherwise joins the back of the line.";
const KEEPS: &str = "From then on it keeps its place, and is ready when it has been called.";
const WAKES: &str = "The waker of the latest poll is the one that is woken.";

#[test]
fn generated_polls_and_drops_agree_with_a_plain_line() {
    generate(1000, |case| {
        let mut free = case.below(3);
        case.note(format_args!("Monitor::new({free})"));
        let monitor = Monitor::new(free);
        let (mut futures, mut finished) = ([(); 5].map(|()| None), Vec::new());
        let (mut line, mut called, mut earlier) = (VecDeque::new(), Vec::new(), Vec::new());
        while case.more(30) {
            let number = case.below(futures.len());
            match case.below(4) {
                0 | 1 => {
                    let (is_new, has_moved) = (futures[number].is_none(), case.one_in(2));
                    case.note(format_args!("poll wait() {number}; with a new waker: {has_moved}"));
                    let (future, waker) = futures[number].get_or_insert_with(|| {
                        (Box::pin(monitor.wait(0, |units| *units -= 1)), Arc::<Counted>::default())
                    });
                    earlier.extend(
                        has_moved
                            .then(|| std::mem::take(waker))
                            .map(|old| (old.0.load(SeqCst), old)),
                    );
                    let outcome = poll(future.as_mut(), &Arc::clone(waker).into());
                    if is_new {
                        promise_eq!(outcome.is_ready(), free > 0, AT_ONCE);
                        line.extend(outcome.is_pending().then_some(number));
                        free -= usize::from(outcome.is_ready());
                    } else {
                        promise_eq!(outcome.is_ready(), called.contains(&number), KEEPS);
                        called.retain(|&other| other != number);
                    }
                    if outcome.is_ready() {
                        // A finished future that stays alive must hold no unit back.
                        finished.extend(futures[number].take());
                    }
                }
                2 => {
                    case.note("add a unit");
                    monitor.update(|units| *units += 1);
                    free += 1;
                }
                _ => {
                    case.note(format_args!("drop wait() {number}"));
                    futures[number] = None;
                    free += called.extract_if(.., |other| *other == number).count();
                    line.retain(|&other| other != number);
                }
            }
            while free > 0 && !line.is_empty() {
                called.extend(line.pop_front());
                free -= 1;
            }
            for (number, (_, waker)) in
                (0..).zip(&futures).filter_map(|(n, it)| Some((n, it.as_ref()?)))
            {
                promise_eq!(waker.0.load(SeqCst) > 0, called.contains(&number), WAKES);
            }
            promise!(earlier.iter().all(|(count, old)| old.0.load(SeqCst) == *count), WAKES);
        }
    });
}

#[test]
fn of_three_that_race_for_two_units_two_are_ready_at_once() {
    Explorer::new().preemptions(16).check(|| {
        let semaphore = Semaphore::new(2);
        let racers = [(); 3].map(|()| spawn_with(&semaphore, |own| give_up(own.acquire())));
        let outcomes = racers.map(|racer| racer.join().unwrap());
        promise_eq!(outcomes.iter().filter(|it| it.is_ready()).count(), 2, AT_ONCE);
    });
}

#[test]
fn a_waiter_that_is_polled_again_while_a_unit_comes_keeps_its_place() {
    for has_moved in [false, true] {
        Explorer::new().preemptions(16).check(move || {
            let (semaphore, earlier) = (Semaphore::new(1), Arc::<Counted>::default());
            let permit = semaphore.try_acquire();
            let (mut first, mut second) = (pin!(semaphore.acquire()), pin!(semaphore.acquire()));
            promise!(poll(first.as_mut(), &earlier.clone().into()).is_pending(), AT_ONCE);
            promise!(poll(second.as_mut(), Waker::noop()).is_pending(), AT_ONCE);

            let releaser = thread::spawn(move || drop(permit));
            let latest = if has_moved { Arc::default() } else { earlier };
            let outcome = poll(first.as_mut(), &latest.clone().into());
            releaser.join().unwrap();
            promise!(poll(second, Waker::noop()).is_pending(), KEEPS);
            if outcome.is_pending() {
                promise!(latest.0.load(SeqCst) > 0, WAKES);
                promise!(poll(first, Waker::noop()).is_ready(), KEEPS);
            }
        });
    }
}

/// A waker is a pointer and a table of functions, and a change in either makes it another waker.
#[test]
#[expect(unsafe_code, reason = "no safe function makes a waker from a pointer and a table")]
fn a_later_waker_that_differs_only_in_its_functions_is_the_one_that_is_woken() {
    static WAKE_UPS: AtomicUsize = AtomicUsize::new(0);
    static TABLE: RawWakerVTable =
        RawWakerVTable::new(|data| RawWaker::new(data, &TABLE), count, count, |_| ());
    fn count(_: *const ()) {
        WAKE_UPS.fetch_add(1, SeqCst);
    }
    // SAFETY: The table's functions never follow the pointer, and any thread may call them.
    let latest = unsafe { Waker::new(Waker::noop().data(), &TABLE) };
    let semaphore = Semaphore::new(1);
    let (permit, mut future) = (semaphore.try_acquire(), pin!(semaphore.acquire()));
    for waker in [Waker::noop(), &latest] {
        promise!(poll(future.as_mut(), waker).is_pending(), AT_ONCE);
    }
    drop(permit);
    promise!(WAKE_UPS.load(SeqCst) > 0, WAKES);
}

/// A waker is never dropped under the lock.
#[test]
fn the_destructor_of_an_earlier_waker_may_use_the_monitor() {
    struct Holds(#[expect(dead_code)] std::sync::Mutex<OnDrop>);
    impl Wake for Holds {
        fn wake(self: Arc<Self>) {}
    }
    walk_through(|| {
        let semaphore = Semaphore::new(0);
        let (theirs, mut future) = (semaphore.clone(), pin!(semaphore.acquire()));
        let waker = Arc::new(Holds(OnDrop::new(move || drop(theirs.try_acquire())).into()));
        assert!(poll(future.as_mut(), &waker.into()).is_pending());
        assert!(poll(future.as_mut(), Waker::noop()).is_pending());
    });
}

#[test]
fn generated_races_on_a_channel_lose_no_item_and_leave_nobody_waiting() {
    type Ends = (ChannelSender<u32>, ChannelReceiver<u32>);
    let once = |model: &mut Fifo| model.pop().map_or(Poll::Pending, |item| Poll::Ready(Some(item)));
    let test = ModelTest::new(|| channel(1), Fifo::new(1))
        .op_with("send", [1, 2], |ends: &Ends, item| wait_for(ends.0.send(item)), Fifo::push)
        .waits_until(Fifo::can_push)
        .op("recv", |ends| wait_for(ends.1.recv()), |model| model.pop().ok())
        .waits_until(Fifo::can_pop)
        .op_with("try_send", [1, 2], |ends, item| ends.0.try_send(item), Fifo::push)
        .may_give_up("Err(Full")
        .op("recv_and_give_up", |ends| give_up(ends.1.recv()), once)
        .may_give_up("Pending")
        .release(|ends| {
            for _ in 0..8 {
                let _ = (ends.0.try_send(0), ends.1.try_recv());
                crate::explore::settle();
            }
        });
    check_model(test.size(3, 2).draw(0, cases(80)), &[]);
}

#[test]
fn generated_races_on_a_mutex_lose_no_update() {
    let add = async |count: &Mutex<u32>| {
        let mut count = count.lock().await;
        let before = *count;
        yield_now().await;
        *count = before + 1;
        before
    };
    let test = ModelTest::new(Mutex::default, 0)
        .op("add", move |count| wait_for(add(count)), |model| std::mem::replace(model, *model + 1))
        .op(
            "get_or_give_up",
            |count| give_up(count.lock()).map(|it| *it),
            |model| Poll::Ready(*model),
        )
        .may_give_up("Pending");
    check_model(test.size(3, 2).draw(0, cases(30)), &[]);
}

#[test]
fn a_channel_closes_when_either_end_has_gone_and_wakes_the_other() {
    walk_through(|| {
        let (sender, receiver) = channel(1);
        sender.try_send(1).unwrap();
        let drain = async { [receiver.recv().await, receiver.recv().await] };
        assert_eq!(wait_for(join(drain, async { drop(sender) })).0, [Some(1), None]);

        let ((sender, receiver), item) = (channel(1), Arc::new(()));
        sender.try_send(item.clone()).unwrap();
        let (sent, ()) = wait_for(join(sender.send(item.clone()), async { drop(receiver) }));
        assert!(matches!(sent, Err(PushError::ShutDown(_))));
        assert_eq!(Arc::strong_count(&item), 2, "an item that nobody can receive was kept");
    });
}
