//! A session as a value that a task owns (chapter 23).

use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::{fmt, mem, thread};

use super::error::RecvError;
use super::frames::{Frames, Oversize};
use super::inbox::Inbox;
use super::sender::{SENDS, Sender};
use crate::io::{Answer, Permit, Promise};
use crate::net::{CloseReason, Session, SessionGone, SessionHandle};
use crate::sync::Arc;
use crate::web::{Request, WebSession};

/// A session whose frames a task awaits. Dropping it closes the session, after all that was sent.
///
/// On a server, the time from a frame to the next `recv` that has to wait is the time for answering.
/// For that long the peer's silence does not count, and a stop waits, for most of its drain timeout.
///
/// ```
/// use strandline::net::{Lines, NetworkService};
/// use strandline::task::block_on;
///
/// let service = NetworkService::builder().start()?;
/// let listener = service.listen_async("127.0.0.1:0", Lines::default(), async |mut client| {
///     let name = client.recv().await?;
///     Ok(client.send([b"hello, ", &name[..]].concat()).await?)
/// })?;
///
/// block_on(async {
///     let connector = service.connector(Lines::default());
///     let mut server = connector.connect_async(listener.local_addr()).await?;
///     server.send("ada").await?;
///     assert_eq!(server.recv().await?, b"hello, ada");
///     Ok::<(), std::io::Error>(())
/// })?;
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Connection {
    sender: Sender,
    inbox: Arc<Inbox>,
    /// What is left of the last batch that was taken from the inbox.
    frames: Frames,
    request: Option<Request>,
    pub(super) ending: Arc<Ending>,
}

/// Closes a session when the last of its owners lets go.
pub(super) struct Ending(SessionHandle, Arc<Inbox>);

impl Connection {
    pub(super) fn new(session: SessionHandle, inbox: Arc<Inbox>, request: Option<Request>) -> Self {
        let ending = Arc::new(Ending(session.clone(), inbox.clone()));
        Self { sender: Sender { session }, inbox, frames: Frames::EMPTY, request, ending }
    }

    /// The request that a WebSocket server has accepted.
    pub fn request(&self) -> Option<&Request> {
        self.request.as_ref()
    }

    /// Closes the session, as [`WebSession::close_with`] does.
    pub fn close_with(&self, code: u16, reason: &str) {
        let reason = reason.to_owned();
        let _ = self.sender.session.post(move |session| session.close_with(code, &reason));
    }

    /// Has `tell` called with `false` when a [resumable](crate::web::WebSocket::resumable) session's
    /// peer is away, and with `true` when it is back. It runs in the session's turn.
    pub fn on_presence(&self, tell: impl FnMut(bool) + Send + 'static) {
        let earlier = self.inbox.lock().on_presence.replace(Box::new(tell));
        drop(earlier);
    }

    /// Waits for the next frame. Dropping the future loses nothing: the next call gets that frame.
    #[inline]
    pub fn recv(&mut self) -> impl Future<Output = Result<Vec<u8>, RecvError>> + Unpin {
        poll_fn(|cx| self.poll_recv(cx))
    }

    /// A frame leaves the connection only in the poll that returns it.
    #[inline]
    fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Result<Vec<u8>, RecvError>> {
        if self.frames.is_empty() {
            self.frames = ready!(self.inbox.poll_batch(cx))?;
        }
        let frame = self.frames.pop().expect("a batch is never empty");
        if self.frames.is_empty() {
            self.frames = Frames::EMPTY;
        }
        SENDS.set(0);
        Permit::answering(frame.as_ref().map_or(0, Vec::len));
        Poll::Ready(frame.map_err(|Oversize| RecvError::Oversize))
    }

    /// Queues `frame`, and waits if the backlog is over the pause mark. See [`Sender::send`].
    #[inline]
    pub fn send<F: AsRef<[u8]>>(
        &self,
        frame: F,
    ) -> impl Future<Output = Result<(), SessionGone>> + use<F> {
        self.sender.send(frame)
    }

    /// A way to send while this connection waits in `recv`.
    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// The session's handle, to join a [`Room`](crate::net::Room), to end the output, or to abort.
    pub fn handle(&self) -> SessionHandle {
        self.sender.session.clone()
    }

    /// Runs `question` in the session's turn, for all else that a [`Session`] can do or tell, such as
    /// `peer_addr`. The answer is `None` if the session is gone. Dropping it does not stop the job.
    ///
    /// Frames are decoded ahead of `recv`, so switch codecs only while the peer waits for an answer.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Session) -> T + Send + 'static,
    ) -> Answer<T> {
        let (promise, answer) = Promise::new();
        let _ = self.sender.session.post(|session| promise.keep(question(session)));
        answer
    }
}

impl Ending {
    pub fn fail(&self) {
        let _ = self.0.post(|session| session.close_with(1011, ""));
    }
}

impl Drop for Connection {
    /// Nobody can read the frames that wait, or any that come later.
    fn drop(&mut self) {
        let mut state = self.inbox.lock();
        state.is_abandoned = true;
        let rest = (mem::take(&mut state.frames), state.waker.take());
        drop((state, rest));
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        let mut state = self.1.lock();
        let is_stopped = state.end == Some(RecvError::Ended(CloseReason::Stopped));
        let holds = (state.hold.take(), state.work.take());
        drop(state);
        let has_panicked = thread::panicking();
        let _ = self.0.post(move |session| match (has_panicked, is_stopped) {
            (true, _) => session.close_as(CloseReason::Panicked),
            // The stop closes it, in its own time.
            (_, true) => {}
            _ => session.close_when_done(),
        });
        drop(holds);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.sender.session.id()).finish()
    }
}
