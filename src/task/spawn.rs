//! Starting a task, and awaiting or cancelling it (chapter 23).
//!
//! Invariant: by the time a handle has the task's result, the task's future has been dropped.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Wake, ready};
use std::{error, fmt, io, mem};

use super::executor::Task;
use super::owner::Owner;
use crate::io::{Answer, IoContext, Promise};
use crate::sync::Arc;

impl IoContext {
    /// Starts `future` as a task, from any thread, and returns without polling it.
    ///
    /// The task lives until it ends, is cancelled, or its context is dropped or its service stops, and
    /// until then it counts as work for [`run`](Self::run). A panic is reported, and ends that task
    /// only. A task that is started after such a stop is dropped without being polled.
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        spawn_on(&Owner::of(self), future)
    }
}

fn spawn_on<F>(owner: &Arc<Owner>, future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let ((promise, result), panics) = (Promise::new(), owner.panics.clone());
    // A tuple's fields are dropped in order, so also a cancelled future goes before the promise.
    let mut parts = Some((Box::pin(future), promise));
    let body = poll_fn(move |cx| {
        let (future, _) = parts.as_mut().expect("a task that has ended is not polled");
        let poll = panics.catch(|| future.as_mut().poll(cx));
        let result = ready!(poll.map_or(Poll::Ready(Err(JoinError::Panicked)), |it| it.map(Ok)));
        if let Some((future, promise)) = parts.take() {
            panics.catch(|| drop(future));
            promise.keep(result);
        }
        Poll::Ready(())
    });
    let task = Task::create(owner, Box::pin(body));
    task.wake_by_ref();
    JoinHandle { result, task }
}

/// Like [`IoContext::spawn`], on the context of the task that calls it.
///
/// # Panics
///
/// Outside a task and outside [`block_on`](super::block_on).
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    spawn_on(&Owner::expect_current(), future)
}

// ANCHOR: yield_now
/// Lets the work that is waiting on this context go first. A long computation should call it often.
pub async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        if mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
// ANCHOR_END: yield_now

/// Awaits a task's result, or cancels the task. Dropping it leaves the task running.
///
/// ```
/// use strandline::task::{JoinError, block_on, spawn};
///
/// block_on(async {
///     let endless = spawn(std::future::pending::<()>());
///     endless.cancel();
///     assert_eq!(endless.await, Err(JoinError::Cancelled));
/// });
/// ```
pub struct JoinHandle<T> {
    result: Answer<Result<T, JoinError>>,
    task: Arc<Task>,
}

impl<T> JoinHandle<T> {
    /// Has the task dropped at the `await` where it waits, or at the next one that has to wait. It
    /// may finish first. This returns at once: await the handle to know that the task has gone.
    pub fn cancel(&self) {
        Arc::clone(&self.task).cancel();
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let result = Pin::new(&mut self.result).poll(cx);
        result.map(|result| result.unwrap_or(Err(JoinError::Cancelled)))
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").finish_non_exhaustive()
    }
}

/// Why a task has no result. [`JoinHandle`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JoinError {
    /// It was cancelled, or dropped with its context.
    Cancelled,
    /// It panicked. The message has gone to the context's panic hook.
    Panicked,
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cancelled => "the task was cancelled",
            Self::Panicked => "the task panicked",
        })
    }
}

impl error::Error for JoinError {}

impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
