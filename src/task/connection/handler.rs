//! The handler that stands between a session and its task (chapter 23).

use std::task::Waker;
use std::{fmt, io, mem};

use super::error::{RecvError, is_end_of_connection};
use super::frames::Frames;
use super::inbox::Inbox;
use super::value::Connection;
use crate::net::{CloseReason, Handler, Session};
use crate::observe::Logger;
use crate::sync::Arc;
use crate::task::executor::{BoxFuture, Task};
use crate::task::inline;
use crate::task::owner::Owner;

/// Frames go to the task when the read has no more, or as soon as this many bytes have gathered.
const BATCH_SIZE: usize = 16 << 10;

/// A [`Handler`] that runs an `async` closure as a task, and gives it the session as a [`Connection`].
///
/// [`listen_async`](crate::net::NetworkService::listen_async) makes one for each session. Make your own
/// wherever else a handler is wanted:
///
/// ```
/// use strandline::net::{Lines, NetworkService, SessionOptions};
/// use strandline::task::AsyncHandler;
///
/// let service = NetworkService::builder().start()?;
/// let options = SessionOptions::default().pause_mark(4096);
/// service.listen_with("127.0.0.1:0", Lines::default(), options, || {
///     AsyncHandler::new(async |connection| Ok(connection.send("hello").await?))
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct AsyncHandler {
    inbox: Arc<Inbox>,
    /// The frames of this turn that are not in the inbox yet.
    batch: Frames,
    /// The size of the last batch. Room for as much again usually saves growing the next.
    expected: usize,
    /// The memory of the batch for which the session was last held.
    held: usize,
    start: Option<Start>,
}

type Start = Box<dyn FnOnce(Connection, Logger) -> BoxFuture + Send>;

impl AsyncHandler {
    /// Calls `serve` when the session opens. An error that it returns is logged, unless it is one that
    /// `recv` or `send` gives at the end of a connection.
    pub fn new<F>(serve: impl FnOnce(Connection) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let start = |connection: Connection, logger: Logger| -> BoxFuture {
            let id = connection.handle().id();
            Box::pin(async move {
                match serve(connection).await {
                    Err(error) if !is_end_of_connection(&error) => {
                        logger.warn(format_args!("session {id} failed: {error}"));
                    }
                    _ => {}
                }
            })
        };
        let inbox = Arc::new(Inbox::new(true));
        Self { inbox, batch: Frames::EMPTY, expected: 0, held: 0, start: Some(Box::new(start)) }
    }

    /// For a connection that some task has asked for, and will get from the connect.
    pub(super) fn outbound(inbox: Arc<Inbox>) -> Self {
        Self { inbox, batch: Frames::EMPTY, expected: 0, held: 0, start: None }
    }

    /// Puts the batch, and the `end` if it has come, in the inbox. Returns whom to wake.
    fn fill_inbox(&mut self, end: Option<RecvError>) -> Option<Waker> {
        let mut state = self.inbox.lock();
        if !self.batch.is_empty() {
            self.expected = self.batch.size().min(BATCH_SIZE);
            state.frames = mem::take(&mut self.batch);
        }
        state.end = state.end.take().or(end);
        state.waker.take()
    }

    // ANCHOR: hand_over
    /// Gives the task what has come, and holds the session unless the task is done with it at once.
    fn hand_over(&mut self, session: &mut Session, end: Option<RecvError>) {
        let footprint = self.batch.footprint();
        let waker = self.fill_inbox(end);
        let is_news = footprint > 0 || waker.is_some();
        if let Some(waker) = waker {
            self.poll_in_turn(session, waker);
        }
        let mut state = self.inbox.lock();
        let is_at_work = self.inbox.is_answering && is_news && state.waker.is_none();
        if state.is_abandoned {
            session.pause_reading();
        } else if is_at_work || !state.frames.is_empty() {
            state.hold.get_or_insert_with(|| {
                self.held = footprint;
                session.hold()
            });
        }
    }
    // ANCHOR_END: hand_over

    fn poll_in_turn(&self, session: &mut Session, waker: Waker) {
        let context = session.context().clone();
        session.gather(|| inline::wake(waker, &context));
    }

    /// Tells the task that the session is over. Nothing can be sent, so its poll may wait its turn.
    fn finish(&mut self, reason: CloseReason) {
        let waker = self.fill_inbox(Some(RecvError::Ended(reason)));
        let hold = self.inbox.lock().hold.take();
        drop(hold);
        waker.into_iter().for_each(Waker::wake);
    }
}

impl Handler for AsyncHandler {
    fn on_open(&mut self, session: &mut Session) {
        if let Some(start) = self.start.take() {
            let future = start(
                Connection::new(session.handle(), self.inbox.clone()),
                session.logger().clone(),
            );
            self.poll_in_turn(session, Task::create(&Owner::of(session.context()), future).into());
        }
    }

    #[inline]
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        if self.batch.is_empty() {
            self.batch.reserve(self.expected);
        }
        self.batch.push(frame);
        if self.batch.size() >= BATCH_SIZE {
            self.hand_over(session, None);
        }
    }

    fn on_oversize(&mut self, _session: &mut Session) {
        self.batch.push_oversize();
    }

    fn on_read_complete(&mut self, session: &mut Session) {
        if !self.batch.is_empty() {
            self.hand_over(session, None);
        }
    }

    fn on_invalid(&mut self, session: &mut Session, why: &str) {
        self.hand_over(session, Some(RecvError::Invalid(why.to_owned())));
    }

    fn on_input_end(&mut self, session: &mut Session) {
        self.hand_over(session, Some(RecvError::Ended(CloseReason::PeerClosed)));
    }

    fn on_stopping(&mut self, session: &mut Session) {
        self.hand_over(session, Some(RecvError::Ended(CloseReason::Stopped)));
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        self.finish(reason);
    }

    fn buffered(&self) -> usize {
        if self.held > 0 && self.inbox.lock().hold.is_some() { self.held } else { 0 }
    }
}

impl Drop for AsyncHandler {
    /// A session that a stop has had to leave behind gets no `on_close`.
    fn drop(&mut self) {
        self.finish(CloseReason::Stopped);
    }
}

impl fmt::Debug for AsyncHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncHandler").finish_non_exhaustive()
    }
}
