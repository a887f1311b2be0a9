//! Waiting for the first of two futures, or for both (chapter 23).

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

/// Which of two futures was ready first, with its output.
///
/// ```
/// use std::future::pending;
/// use strandline::task::{Either, block_on, race};
///
/// assert_eq!(block_on(race(pending::<()>(), async { 7 })), Either::Right(7));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Either<L, R> {
    /// The first argument's output.
    Left(L),
    /// The second argument's output.
    Right(R),
}

/// Waits for whichever future is ready first, and drops the other. If both are ready, `left` wins.
///
/// To keep the loser for another round, [pin](std::pin::pin) it and pass `&mut` to it.
// ANCHOR: race
pub async fn race<L: Future, R: Future>(left: L, right: R) -> Either<L::Output, R::Output> {
    let (mut left, mut right) = (pin!(left), pin!(right));
    poll_fn(|cx| match left.as_mut().poll(cx) {
        Poll::Ready(output) => Poll::Ready(Either::Left(output)),
        Poll::Pending => right.as_mut().poll(cx).map(Either::Right),
    })
    .await
}
// ANCHOR_END: race

/// Waits for both futures, which take turns on the caller's task, and gives both outputs.
///
/// ```
/// use strandline::task::{block_on, join};
///
/// assert_eq!(block_on(join(async { 6 }, async { "seven" })), (6, "seven"));
/// ```
pub async fn join<L: Future, R: Future>(left: L, right: R) -> (L::Output, R::Output) {
    let (mut left, mut right) = (pin!(left), pin!(right));
    match race(&mut left, &mut right).await {
        Either::Left(first) => (first, right.await),
        Either::Right(second) => (left.await, second),
    }
}
