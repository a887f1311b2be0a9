//! Polling a task on the thread that wakes it (chapter 23).
//!
//! A session's turn wakes the task that awaits its frames. If that poll went through the context's
//! queue, the replies would need a second turn. So the turn takes the poll and runs it itself.

use std::cell::Cell;
use std::task::Waker;

use super::owner::Owned;
use crate::PanicHook;
use crate::io::WeakContext;
use crate::sync::Arc;

thread_local! {
    /// The address of the context whose task [`wake`] would poll, or zero. It is only compared.
    static WANTED: Cell<usize> = const { Cell::new(0) };
    static TAKEN: Cell<Option<Arc<dyn Owned>>> = const { Cell::new(None) };
}

/// Whether this thread is inside [`wake`], and would poll a task of `context` itself.
#[inline]
pub(super) fn wants(context: &WeakContext) -> bool {
    WANTED.get() == context.address()
}

/// Leaves `task` for the [`wake`] that [`wants`] it, which takes only one.
#[inline]
pub(super) fn give(task: Arc<dyn Owned>) {
    WANTED.set(0);
    TAKEN.replace(Some(task));
}

/// Calls `waker`. If that wakes an idle task of the context at `address`, polls it before returning.
#[inline]
pub(super) fn wake(waker: Waker, address: usize) {
    // The waker may be a combinator's or another executor's, so only calling it shows what it does.
    WANTED.set(address);
    PanicHook::default().catch(|| waker.wake());
    WANTED.set(0);
    if let Some(task) = TAKEN.take() {
        task.run();
    }
}
