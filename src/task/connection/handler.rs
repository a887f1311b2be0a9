//! The handler that stands between a session and its task (chapter 23).

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Poll, Waker, ready};
use std::time::Duration;
use std::{fmt, io};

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
use crate::web::WebSession;

/// Frames go to the task when the read has no more, or as soon as this many bytes have gathered.
const BATCH_SIZE: usize = 16 << 10;
/// How long a task has to finish its answer once the peer's close frame has come.
const TIME_TO_FINISH: Duration = Duration::from_secs(1);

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
    /// Frames were left in the inbox when it was last looked at.
    has_left_frames: bool,
    start: Option<Start>,
}

type Start = Box<dyn FnOnce(Connection, Logger) -> BoxFuture + Send>;

impl AsyncHandler {
    /// Calls `serve` when the session opens. An error that it returns is logged, and closes a WebSocket
    /// with 1011, unless it is one that `recv` or `send` gives at the end of a connection.
    pub fn new<F>(serve: impl FnOnce(Connection) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let start = |connection: Connection, logger: Logger| -> BoxFuture {
            let (id, ending) = (connection.handle().id(), Arc::downgrade(&connection.ending));
            Box::pin(async move {
                let mut task = pin!(serve(connection));
                poll_fn(|cx| {
                    // If this poll drops the connection, the close waits to hear how the task ended.
                    let ending = ending.upgrade();
                    if let Err(error) = ready!(task.as_mut().poll(cx))
                        && !is_end_of_connection(&error)
                    {
                        logger.warn(format_args!("session {id} failed: {error}"));
                        ending.inspect(|ending| ending.fail());
                    }
                    Poll::Ready(())
                })
                .await;
            })
        };
        Self::with(Arc::new(Inbox::new(true)), Some(Box::new(start)))
    }

    /// There is no `start` for a connection that some task has asked for, and will get from the connect.
    pub(super) fn with(inbox: Arc<Inbox>, start: Option<Start>) -> Self {
        Self { inbox, batch: Frames::EMPTY, expected: 0, has_left_frames: false, start }
    }

    /// Puts the batch, and the `end` if it has come, in the inbox. Returns whom to wake.
    #[inline(always)]
    fn fill_inbox(&mut self, end: Option<RecvError>) -> Option<Waker> {
        let mut state = self.inbox.lock();
        if !self.batch.is_empty() {
            self.expected = self.batch.size().min(BATCH_SIZE);
            state.frames.append(&mut self.batch);
        }
        if state.end.is_none() && end.is_some() {
            state.end = end;
        }
        state.waker.take()
    }

    // ANCHOR: hand_over
    /// Gives the task what has come. Unless it is done with that at once, the session must wait.
    fn hand_over(&mut self, session: &mut Session, end: Option<RecvError>) {
        let has_frames = !self.batch.is_empty();
        let waker = self.fill_inbox(end);
        let is_news = has_frames || waker.is_some();
        if let Some(waker) = waker {
            self.poll_in_turn(session, waker);
        }
        let mut state = self.inbox.lock();
        self.has_left_frames = !state.frames.is_empty();
        if state.is_abandoned {
            return session.pause_reading();
        }
        if self.inbox.is_answering && is_news && state.waker.is_none() {
            state.work.get_or_insert_with(|| session.hold_open());
        }
        if state.frames.size() >= BATCH_SIZE {
            state.hold.get_or_insert_with(|| session.hold());
        }
    }
    // ANCHOR_END: hand_over

    #[inline]
    fn poll_in_turn(&self, session: &mut Session, waker: Waker) {
        let context = session.context().address();
        session.gather(|| inline::wake(waker, context));
    }

    /// Tells the task that the session is over. Nothing can be sent, so its poll may wait its turn.
    fn finish(&mut self, reason: CloseReason) {
        let waker = self.fill_inbox(Some(RecvError::Ended(reason)));
        let mut state = self.inbox.lock();
        let rest = (state.hold.take(), state.work.take(), state.on_presence.take());
        drop((state, rest));
        waker.into_iter().for_each(Waker::wake);
    }

    fn tell_presence(&self, is_here: bool) {
        let Some(mut tell) = self.inbox.lock().on_presence.take() else { return };
        tell(is_here);
        self.inbox.lock().on_presence.get_or_insert(tell);
    }
}

impl Handler for AsyncHandler {
    fn on_open(&mut self, session: &mut Session) {
        if let Some(start) = self.start.take() {
            let request = session.request().cloned();
            let connection = Connection::new(session.handle(), self.inbox.clone(), request);
            let future = start(connection, session.logger().clone());
            self.poll_in_turn(session, Task::create(&Owner::of(session.context()), future).into());
        }
    }

    #[inline]
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        self.batch.push(frame, self.expected);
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
        // A peer that ends a stream may still be reading, but a close frame wants an answer.
        if session.peer_close().is_some() {
            let handle = session.handle();
            let timer = session.context().post_after(TIME_TO_FINISH, move || _ = handle.close());
            session.keep_timer(timer);
        }
    }

    fn on_away(&mut self, _session: &mut Session) {
        self.tell_presence(false);
    }

    fn on_back(&mut self, _session: &mut Session) {
        self.tell_presence(true);
    }

    fn on_stopping(&mut self, session: &mut Session) {
        self.hand_over(session, Some(RecvError::Ended(CloseReason::Stopped)));
    }

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        self.finish(reason);
    }

    fn buffered(&self) -> usize {
        if self.has_left_frames { self.inbox.lock().frames.footprint() } else { 0 }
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
