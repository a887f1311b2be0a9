//! What a session's handler and its task share (chapter 23).
//!
//! Invariant: between turns, a session is held if a whole batch waits here. So a slow task slows its
//! peer down, and one that only sends still has its pings answered.

use std::mem;
use std::task::{Context, Poll, Waker};

use super::error::RecvError;
use super::frames::Frames;
use crate::net::Hold;
use crate::sync::{Mutex, MutexGuard};

pub(super) struct Inbox {
    /// The task is taken to be answering its frames until it asks for more. That is so on a server.
    pub is_answering: bool,
    state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    pub frames: Frames,
    /// What follows the frames, once that is known.
    pub end: Option<RecvError>,
    /// Left by a `recv` that has found nothing.
    pub waker: Option<Waker>,
    /// Keeps further frames away.
    pub hold: Option<Hold>,
    /// Keeps the session open while the task answers.
    pub work: Option<Hold>,
    pub on_presence: Option<Box<dyn FnMut(bool) + Send>>,
    /// The `Connection` has been dropped.
    pub is_abandoned: bool,
}

impl Inbox {
    pub fn new(is_answering: bool) -> Self {
        Self { is_answering, state: Mutex::default() }
    }

    /// No waker, hold or promise may be used or dropped under this lock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Takes the batch that is waiting. If there is none, asks the session for more.
    #[inline]
    pub fn poll_batch(&self, cx: &mut Context<'_>) -> Poll<Result<Frames, RecvError>> {
        let mut state = self.lock();
        if !state.frames.is_empty() {
            let (batch, hold) = (mem::take(&mut state.frames), state.hold.take());
            drop((state, hold));
            return Poll::Ready(Ok(batch));
        }
        if let Some(end) = &state.end {
            return Poll::Ready(Err(end.clone()));
        }
        let (earlier, work) = (state.waker.replace(cx.waker().clone()), state.work.take());
        drop((state, earlier, work));
        Poll::Pending
    }
}
