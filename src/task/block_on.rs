//! Waiting for a future on an ordinary thread (chapter 23).

use std::pin::pin;
use std::task::{Context, Poll, Wake, Waker};

use super::owner::Owner;
use crate::explore::Waking;
use crate::io::{IoContext, WorkGuard};
use crate::sync::Arc;

/// Polls `future` on this thread until it is ready. It need not be `Send`, and it may borrow.
///
/// Between polls the thread runs a context of its own, which has the future's timers and the tasks
/// that it [spawns](super::spawn). That context ends with this call.
///
/// # Panics
///
/// In a task, which should await the future instead, and if the system has no descriptors left.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    assert!(
        Owner::current().is_none(),
        "block_on would stall the thread's other tasks: use .await"
    );
    let cleared = Cleared(IoContext::new().expect("block_on could not make its context"));
    let (context, _guard) = (&cleared.0, WorkGuard::new(&cleared.0));
    let waker = Waker::from(Arc::new(Interrupt(context.clone())));
    let owner = Owner::of(context);
    let mut future = pin!(future.into_future());
    loop {
        let poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
        if let Poll::Ready(output) = owner.enter(poll) {
            return output;
        }
        context.run();
        context.restart();
    }
}

/// A waker that makes `run` return.
struct Interrupt(IoContext);

impl Wake for Interrupt {
    /// The stop waits its turn in the queue, so a future that keeps waking itself starves no task.
    fn wake(self: Arc<Self>) {
        let _waking = Waking::begin();
        self.0.clone().post(move || self.0.stop());
    }
}

/// A context whose work is dropped with it, also if the future panics.
struct Cleared(IoContext);

impl Drop for Cleared {
    fn drop(&mut self) {
        self.0.clear();
    }
}
