//! A bounded queue for one thread: the model that the engine's queues are tested against.

use std::collections::VecDeque;

use super::{PopError, PushError};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Fifo {
    pub items: VecDeque<u32>,
    capacity: usize,
    pub is_closed: bool,
}

impl Fifo {
    pub fn new(capacity: usize) -> Self {
        Self { items: VecDeque::new(), capacity, is_closed: false }
    }

    pub fn push(&mut self, item: u32) -> Result<(), PushError<u32>> {
        match (self.is_closed, self.items.len() < self.capacity) {
            (true, _) => return Err(PushError::ShutDown(item)),
            (false, false) => return Err(PushError::Full(item)),
            (false, true) => self.items.push_back(item),
        }
        Ok(())
    }

    pub fn pop(&mut self) -> Result<u32, PopError> {
        self.items.pop_front().ok_or(if self.is_closed {
            PopError::ShutDown
        } else {
            PopError::Empty
        })
    }

    /// As `push`, for a call that waits until its time is up.
    pub fn timed_push(&mut self, item: u32) -> Result<(), PushError<u32>> {
        if self.can_push() { self.push(item) } else { Err(PushError::TimedOut(item)) }
    }

    pub fn timed_pop(&mut self) -> Result<u32, PopError> {
        if self.can_pop() { self.pop() } else { Err(PopError::TimedOut) }
    }

    pub fn close(&mut self) {
        self.is_closed = true;
    }

    /// Whether a push that waits would have its answer now.
    pub fn can_push(&self) -> bool {
        self.is_closed || self.items.len() < self.capacity
    }

    pub fn can_pop(&self) -> bool {
        self.is_closed || !self.items.is_empty()
    }
}
