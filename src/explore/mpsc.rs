//! Stands in for [`std::sync::mpsc`].
//!
//! A channel is a queue under the explorer's own lock, also outside an exploration. So any two uses
//! of one channel are ordered, where `std` promises that only of a send and its receive.

use std::collections::VecDeque;
use std::sync::Arc;
pub use std::sync::mpsc::{RecvError, RecvTimeoutError, SendError, TryRecvError, TrySendError};
use std::time::Duration;
use std::{fmt, iter};

use super::condvar::Condvar;
use super::mutex::{Mutex, MutexGuard};

struct Channel<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
    /// How many values may wait while their senders go on.
    bound: usize,
}

struct State<T> {
    /// Once the receiver has gone, values are taken out where they lie.
    queue: VecDeque<Option<T>>,
    received: usize,
    senders: usize,
    is_receiving: bool,
    has_receiver: bool,
}

/// As [`std::sync::mpsc::Sender`].
///
/// ```
/// use strandline::explore::{self, mpsc, thread};
///
/// explore::check(|| {
///     let (sender, receiver) = mpsc::channel();
///     thread::spawn(move || (1..3).try_for_each(|number| sender.send(number)));
///     assert_eq!(receiver.iter().collect::<Vec<_>>(), [1, 2]);
/// });
/// ```
pub struct Sender<T>(Arc<Channel<T>>);

/// As [`std::sync::mpsc::SyncSender`].
///
/// ```
/// let (sender, receiver) = strandline::explore::mpsc::sync_channel(1);
/// assert!(sender.try_send(1).is_ok() && sender.try_send(2).is_err());
/// assert_eq!(receiver.recv(), Ok(1));
/// ```
pub struct SyncSender<T>(Sender<T>);

/// As [`std::sync::mpsc::Receiver`]. [`Sender`] has an example.
pub struct Receiver<T>(Arc<Channel<T>>);

/// As [`std::sync::mpsc::channel`].
pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (SyncSender(sender), receiver) = sync_channel(usize::MAX);
    (sender, receiver)
}

/// As [`std::sync::mpsc::sync_channel`].
pub fn sync_channel<T>(bound: usize) -> (SyncSender<T>, Receiver<T>) {
    let queue = VecDeque::new();
    let state = State { queue, received: 0, senders: 1, is_receiving: false, has_receiver: true };
    let channel = Arc::new(Channel { state: Mutex::new(state), changed: Condvar::new(), bound });
    (SyncSender(Sender(Arc::clone(&channel))), Receiver(channel))
}

impl<T> Channel<T> {
    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().unwrap()
    }
}

impl<T> Sender<T> {
    /// As [`std::sync::mpsc::Sender::send`].
    #[track_caller]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        let channel = &self.0;
        let mut state = channel.lock();
        if !state.has_receiver {
            return Err(SendError(value));
        }
        // A sender that has to wait does so with its value in the queue, beyond the bound.
        let number = state.received + state.queue.len();
        state.queue.push_back(Some(value));
        channel.changed.notify_all();
        let is_beyond = |state: &State<T>| number >= state.received.saturating_add(channel.bound);
        state = channel.changed.wait_while(state, |it| it.has_receiver && is_beyond(it)).unwrap();
        if !is_beyond(&state) {
            return Ok(());
        }
        let index = number - state.received;
        Err(SendError(state.queue[index].take().expect("only its sender takes it back")))
    }
}

impl<T> SyncSender<T> {
    /// As [`std::sync::mpsc::SyncSender::send`].
    #[track_caller]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        self.0.send(value)
    }

    /// As [`std::sync::mpsc::SyncSender::try_send`].
    #[track_caller]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        let Self(Sender(channel)) = self;
        let mut state = channel.lock();
        if !state.has_receiver {
            return Err(TrySendError::Disconnected(value));
        } else if state.queue.len() >= channel.bound.max(state.is_receiving.into()) {
            return Err(TrySendError::Full(value));
        }
        state.queue.push_back(Some(value));
        channel.changed.notify_all();
        Ok(())
    }
}

impl<T> Receiver<T> {
    /// As [`std::sync::mpsc::Receiver::recv`].
    #[track_caller]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.receive(None).map_err(|_| RecvError)
    }

    /// As [`std::sync::mpsc::Receiver::try_recv`].
    #[track_caller]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.recv_timeout(Duration::ZERO).map_err(|error| match error {
            RecvTimeoutError::Timeout => TryRecvError::Empty,
            RecvTimeoutError::Disconnected => TryRecvError::Disconnected,
        })
    }

    /// As [`std::sync::mpsc::Receiver::recv_timeout`].
    #[track_caller]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.receive(Some(timeout))
    }

    /// As [`std::sync::mpsc::Receiver::iter`].
    pub fn iter(&self) -> impl Iterator<Item = T> {
        iter::from_fn(|| self.recv().ok())
    }

    /// As [`std::sync::mpsc::Receiver::try_iter`].
    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        iter::from_fn(|| self.try_recv().ok())
    }

    #[track_caller]
    fn receive(&self, timeout: Option<Duration>) -> Result<T, RecvTimeoutError> {
        let Channel { changed, bound, .. } = &*self.0;
        let is_idle = |state: &mut State<T>| state.queue.is_empty() && state.senders > 0;
        let mut state = self.0.lock();
        state.is_receiving = true;
        state = match timeout {
            None => changed.wait_while(state, is_idle).unwrap(),
            Some(timeout) => changed.wait_timeout_while(state, timeout, is_idle).unwrap().0,
        };
        state.is_receiving = false;
        let Some(value) = state.queue.pop_front().flatten() else {
            let is_over = state.senders == 0;
            return Err(if is_over {
                RecvTimeoutError::Disconnected
            } else {
                RecvTimeoutError::Timeout
            });
        };
        state.received += 1;
        if state.queue.len() >= *bound {
            changed.notify_all();
        }
        Ok(value)
    }
}

/// What a `for` loop over a [`Receiver`] uses.
impl<T> Iterator for Receiver<T> {
    type Item = T;

    #[track_caller]
    fn next(&mut self) -> Option<T> {
        self.recv().ok()
    }
}

impl<T> Iterator for &Receiver<T> {
    type Item = T;

    #[track_caller]
    fn next(&mut self) -> Option<T> {
        self.recv().ok()
    }
}

impl<T> Clone for Sender<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.0.lock().senders += 1;
        Self(Arc::clone(&self.0))
    }
}

impl<T> Clone for SyncSender<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.senders -= 1;
        if state.senders == 0 {
            self.0.changed.notify_all();
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.has_receiver = false;
        let unread: Vec<_> = state.queue.iter_mut().take(self.0.bound).map(Option::take).collect();
        self.0.changed.notify_all();
        // A value's destructor may use the channel.
        drop((state, unread));
    }
}

macro_rules! debug {
    ($($name:ident)*) => {$(
        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

debug!(Sender SyncSender Receiver);
