//! A bounded channel whose senders and receivers are tasks (chapter 23).
//!
//! Invariant: an item moves only in the poll that completes its `send` or `recv`. So a future that
//! is dropped, as the loser of a race is, has neither sent nor swallowed one.

use std::collections::VecDeque;
use std::{fmt, mem};

use super::monitor::{Monitor, Stock};
use crate::queue::{PopError, PushError};
use crate::sync::Arc;

/// The lines in which senders and receivers wait.
const ROOM: usize = 0;
const ITEMS: usize = 1;

struct Queue<T> {
    items: VecDeque<T>,
    capacity: usize,
    is_closed: bool,
}

impl<T> Stock for Queue<T> {
    fn units(&self) -> [usize; 2] {
        if self.is_closed {
            [usize::MAX; 2]
        } else {
            [self.capacity - self.items.len(), self.items.len()]
        }
    }
}

impl<T> Queue<T> {
    /// Takes `item`, unless the channel is closed.
    fn push(&mut self, item: &mut Option<T>) {
        self.items.extend(item.take_if(|_| !self.is_closed));
    }

    fn pop(&mut self) -> Option<T> {
        self.items.pop_front()
    }
}

/// What the clones of one end share. It closes the channel when the last of them goes.
struct End<T> {
    queue: Arc<Monitor<Queue<T>>>,
    is_receiving: bool,
}

impl<T> Drop for End<T> {
    fn drop(&mut self) {
        // Items that nobody can receive are dropped, outside the lock.
        self.queue.update(|queue| {
            queue.is_closed = true;
            self.is_receiving.then(|| mem::take(&mut queue.items))
        });
    }
}

/// Makes a first-in, first-out channel that holds `capacity` items at most. Both ends can be cloned,
/// and it closes when all the clones of either are gone.
///
/// ```
/// use strandline::task::{block_on, channel, spawn};
///
/// block_on(async {
///     let (sender, receiver) = channel(1);
///     spawn(async move {
///         for number in 1..=3 {
///             sender.send(number).await.unwrap();
///         }
///     });
///     let mut sum = 0;
///     while let Some(number) = receiver.recv().await {
///         sum += number;
///     }
///     assert_eq!(sum, 6);
/// });
/// ```
///
/// # Panics
///
/// If `capacity` is 0.
#[track_caller]
pub fn channel<T>(capacity: usize) -> (ChannelSender<T>, ChannelReceiver<T>) {
    assert!(capacity > 0, "a channel's capacity must be at least 1");
    let queue =
        Arc::new(Monitor::new(Queue { items: VecDeque::new(), capacity, is_closed: false }));
    let end = |is_receiving| Arc::new(End { queue: Arc::clone(&queue), is_receiving });
    (ChannelSender(end(false)), ChannelReceiver(end(true)))
}

/// The end of a [`channel`], which has an example, that items go into.
pub struct ChannelSender<T>(Arc<End<T>>);

impl<T> ChannelSender<T> {
    /// Waits for room, and sends `item`. If the future is dropped first, so is the item.
    ///
    /// # Errors
    ///
    /// [`PushError::ShutDown`], with the item, if every receiver has gone.
    pub async fn send(&self, item: T) -> Result<(), PushError<T>> {
        let mut item = Some(item);
        self.0.queue.wait(ROOM, |queue| queue.push(&mut item)).await;
        item.map(PushError::ShutDown).map_or(Ok(()), Err)
    }

    /// Sends `item` if there is room now. A handler or any thread can call it.
    ///
    /// # Errors
    ///
    /// As `send`, or [`PushError::Full`].
    pub fn try_send(&self, item: T) -> Result<(), PushError<T>> {
        let mut item = Some(item);
        let had_room = self.0.queue.try_take(ROOM, |queue| queue.push(&mut item)).is_some();
        item.map(if had_room { PushError::ShutDown } else { PushError::Full }).map_or(Ok(()), Err)
    }
}

/// The end of a [`channel`], which has an example, that items come out of. Each item goes to one of
/// its clones.
pub struct ChannelReceiver<T>(Arc<End<T>>);

impl<T> ChannelReceiver<T> {
    /// Waits for an item. Gives `None` once every sender has gone and no item is left.
    pub async fn recv(&self) -> Option<T> {
        self.0.queue.wait(ITEMS, Queue::pop).await
    }

    /// Takes an item if there is one now.
    ///
    /// # Errors
    ///
    /// [`PopError::Empty`], or [`PopError::ShutDown`] where `recv` gives `None`.
    pub fn try_recv(&self) -> Result<T, PopError> {
        self.0.queue.try_take(ITEMS, Queue::pop).ok_or(PopError::Empty)?.ok_or(PopError::ShutDown)
    }
}

// Not derived, here and below: that would ask the same of `T`.
impl<T> Clone for ChannelSender<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Clone for ChannelReceiver<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for ChannelSender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChannelSender").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ChannelReceiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChannelReceiver").finish_non_exhaustive()
    }
}
