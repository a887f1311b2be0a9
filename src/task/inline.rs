//! Polling a task on the thread that wakes it (chapter 23).
//!
//! A session's turn wakes the task that awaits its frames. If that poll went through the context's
//! queue, the replies would need a second turn. So the turn takes the poll and runs it itself.

use std::cell::Cell;
use std::task::Waker;

use super::owner::Owned;
use crate::PanicHook;
use crate::io::{IoContext, WeakContext};
use crate::sync::Arc;

thread_local! {
    /// This thread is inside [`wake`], and has not taken a poll yet.
    static WANTS_POLL: Cell<bool> = const { Cell::new(false) };
    static TAKEN: Cell<Option<(WeakContext, Arc<dyn Owned>)>> = const { Cell::new(None) };
}

/// Posts a poll of `task` to `context`, unless this thread wants to run it.
pub(super) fn post(context: &WeakContext, task: Arc<dyn Owned>) {
    if WANTS_POLL.replace(false) {
        TAKEN.replace(Some((context.clone(), task)));
    } else {
        context.post(move || task.run());
    }
}

/// Calls `waker`. If that wakes an idle task of `ours`, polls it before returning.
pub(super) fn wake(waker: Waker, ours: &IoContext) {
    // The waker may be a combinator's or another executor's, so only calling it shows what it does.
    WANTS_POLL.set(true);
    PanicHook::default().catch(|| waker.wake());
    WANTS_POLL.set(false);
    match TAKEN.take() {
        Some((context, task)) if context.is(ours) => task.run(),
        Some((context, task)) => post(&context, task),
        None => {}
    }
}
