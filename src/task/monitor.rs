//! A value that tasks wait for in line: what the mutex, the semaphore and the channel are made of
//! (chapter 23).
//!
//! Invariant: nobody waits in a line while it has a unit that is not set aside for somebody. So
//! waiters are served in order, and one that is called but never comes holds up only its own unit.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use crate::sync::{Mutex, MutexGuard};

/// A value with units to wait for, in up to two lines: a channel has items, and room.
pub(super) trait Stock {
    /// How many waiters of each line could go on now.
    fn units(&self) -> [usize; 2];
}

// ANCHOR: fields
pub(super) struct Monitor<T>(Mutex<State<T>>);

struct State<T> {
    value: T,
    lines: [Line; 2],
}

#[derive(Default)]
struct Line {
    /// By ticket. A ticket that is no longer here has been called.
    waiting: BTreeMap<u64, Waker>,
    /// The units that are set aside for those who have been called.
    called: usize,
    next_ticket: u64,
}

/// A place in a line. It gives what `take` makes of a unit.
pub(super) struct Wait<'a, T: Stock, F> {
    monitor: &'a Monitor<T>,
    line: usize,
    ticket: Option<u64>,
    take: F,
}
// ANCHOR_END: fields

impl<T: Stock> Monitor<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(State { value, lines: Default::default() }))
    }

    /// Makes a change that takes no unit away.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        Self::change(self.lock(), change)
    }

    /// Has `take` use a unit of `line`, if one is free now.
    pub fn try_take<R>(&self, line: usize, take: impl FnOnce(&mut T) -> R) -> Option<R> {
        let state = self.lock();
        state.has_free_unit(line).then(|| Self::change(state, take))
    }

    /// Has `take` use a unit of `line`, when its turn comes.
    pub fn wait<R, F: FnMut(&mut T) -> R>(&self, line: usize, take: F) -> Wait<'_, T, F> {
        Wait { monitor: self, line, ticket: None, take }
    }

    // ANCHOR: change
    /// Changes the value, releases the lock, and wakes those for whom there is now a unit.
    fn change<R>(mut state: MutexGuard<State<T>>, change: impl FnOnce(&mut T) -> R) -> R {
        let (result, mut called) = (change(&mut state.value), Vec::new());
        for line in 0..state.lines.len() {
            while state.has_free_unit(line)
                && let Some((_, waker)) = state.lines[line].waiting.pop_first()
            {
                state.lines[line].called += 1;
                called.push(waker);
            }
        }
        drop(state);
        called.into_iter().for_each(Waker::wake);
        result
    }
    // ANCHOR_END: change

    #[track_caller]
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap()
    }
}

impl<T: Stock> State<T> {
    fn has_free_unit(&self, line: usize) -> bool {
        self.value.units()[line] > self.lines[line].called
    }
}

impl<T: Stock, R, F: FnMut(&mut T) -> R + Unpin> Future for Wait<'_, T, F> {
    type Output = R;

    // ANCHOR: poll
    /// Is ready at once if a unit is free, and otherwise joins the back of the line. From then on it
    /// keeps its place, and is ready when it has been called. The waker of the latest poll is the one
    /// that is woken. A waker is never dropped under the lock.
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<R> {
        let mut state = self.monitor.lock();
        let is_free = state.has_free_unit(self.line);
        let line = &mut state.lines[self.line];
        let must_wait = self.ticket.map_or(!is_free, |ticket| line.waiting.contains_key(&ticket));
        if must_wait {
            let ticket = *self.ticket.get_or_insert(line.next_ticket);
            line.next_ticket += 1;
            // Left under the lock that saw no unit, so whoever adds one cannot miss it.
            let earlier = line.waiting.insert(ticket, cx.waker().clone());
            drop(state);
            drop(earlier);
            return Poll::Pending;
        }
        line.called -= usize::from(self.ticket.take().is_some());
        Poll::Ready(Monitor::change(state, &mut self.take))
    }
    // ANCHOR_END: poll
}

impl<T: Stock, F> Drop for Wait<'_, T, F> {
    /// Leaves the line. If it had been called, its unit goes to the next waiter.
    fn drop(&mut self) {
        let Some(ticket) = self.ticket else { return };
        let mut state = self.monitor.lock();
        let waker = state.lines[self.line].waiting.remove(&ticket);
        state.lines[self.line].called -= usize::from(waker.is_none());
        Monitor::change(state, |_| ());
    }
}
