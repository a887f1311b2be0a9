//! The contract of [`Channel`].

use super::fifo::Fifo;
use super::scenario::*;
use super::{Backpressure, Channel, PopError, PushError, QueueOptions, Receiver, Sender};
use crate::contract::cases;
use crate::model::ModelTest;
use crate::sync::thread;

fn blocking(capacity: usize) -> QueueOptions {
    QueueOptions::bounded(capacity).when_full(Backpressure::Block { timeout: None })
}

#[test]
fn a_channel_follows_its_options() {
    walk_through(|| {
        let (sender, receiver) = Channel::open(QueueOptions::bounded(1));
        assert_eq!([sender.send(1), sender.send(2)], [Ok(()), Err(PushError::Full(2))]);
        assert_eq!([receiver.try_recv(), receiver.try_recv()], [Ok(1), Err(PopError::Empty)]);
        assert_eq!(receiver.recv_timeout(SECOND), Err(PopError::TimedOut));

        let (sender, _receiver) = Channel::open(blocking(1));
        assert_eq!([sender.try_send(1), sender.try_send(2)], [Ok(()), Err(PushError::Full(2))]);
    });
}

#[test]
fn it_stays_open_while_one_clone_of_each_end_is_left() {
    walk_through(|| {
        let ends = Channel::open(QueueOptions::unbounded());
        let (sender, receiver) = ends.clone();
        drop(ends);
        assert_eq!(sender.send(1), Ok(()));
        assert_eq!([receiver.try_recv(), receiver.try_recv()], [Ok(1), Err(PopError::Empty)]);
    });
}

#[test]
fn iteration_ends_after_the_last_item_of_the_last_sender() {
    explore(|| {
        let (sender, receiver) = Channel::open(QueueOptions::unbounded());
        for item in [1, 2] {
            spawn_with(&sender, move |sender| sender.send(item).unwrap());
        }
        drop(sender);
        assert_eq!(receiver.iter().sum::<u32>(), 3);
    });
}

#[test]
fn dropping_the_last_receiver_wakes_blocked_senders_and_returns_their_items() {
    explore(|| {
        let (sender, receiver) = Channel::open(blocking(1));
        sender.send(0).unwrap();
        let senders = [1, 2].map(|item| spawn_with(&sender, move |sender| sender.send(item)));
        drop(receiver);
        let results = senders.map(|sender| sender.join().unwrap());
        assert_eq!(results, [1, 2].map(|item| Err(PushError::ShutDown(item))));
    });
}

#[test]
fn a_sender_that_panics_still_closes_the_channel() {
    walk_through(|| {
        let (sender, receiver) = Channel::open(QueueOptions::unbounded());
        thread::spawn(move || {
            sender.send(1).unwrap();
            panic_on_purpose();
        });
        assert!(receiver.eq([1]));
    });
}

#[test]
fn items_that_nobody_can_receive_are_dropped_outside_the_lock() {
    walk_through(|| {
        let (sender, receiver) = Channel::open(QueueOptions::unbounded());
        let (refused, again) = (Log::new(), sender.clone());
        let log = refused.clone();
        let sends_when_dropped = move || log.add(again.send(OnDrop::new(|| ())).is_err());
        sender.send(OnDrop::new(sends_when_dropped)).unwrap();
        drop(receiver);
        assert_eq!(refused.entries(), [true]);
    });
}

#[test]
fn real_threads_receive_every_item_once() {
    on_real_threads(|| {
        let (sender, receiver) = Channel::open(blocking(16));
        let receivers = [(); 2].map(|()| spawn_with(&receiver, Vec::from_iter));
        for mut items in [0..500, 500..1000, 1000..1500] {
            spawn_with(&sender, move |sender| items.try_for_each(|item| sender.send(item)));
        }
        drop(sender);
        let mut all = receivers.map(|receiver| receiver.join().unwrap()).concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..1500), "an item was lost or received twice");
    });
}

#[test]
fn generated_calls_agree_with_a_plain_queue() {
    type Ends = (Sender<u32>, Receiver<u32>);
    ModelTest::new(|| Channel::open(blocking(1)), Fifo::new(1))
        .op_with("try_send", [1, 2], |ends: &Ends, item| ends.0.try_send(item), Fifo::push)
        .op("try_recv", |ends| ends.1.try_recv(), Fifo::pop)
        .op("recv_timeout", |ends| ends.1.recv_timeout(SECOND), Fifo::timed_pop)
        .size(2, 2)
        .draw(0, cases(40))
        .check();
}
