//! How other threads reach a session (chapter 15).

use std::any::type_name;
use std::hash::{Hash, Hasher};
use std::{error, fmt};

use super::buffers::with_loan;
use super::handler::Handler;
use super::shared::{Command, ServiceShared, Session, SessionJob, SessionShared};
use crate::io::{Answer, Permit, Promise};
use crate::net::close_reason::CloseReason;
use crate::net::group::{Member, SessionId};
use crate::net::machine::{Access, Event, Load};
use crate::sync::Arc;
use crate::sync::atomic::Ordering::Relaxed;

/// Sends to, posts to and closes a session, from any thread, without waiting for it.
///
/// A handle does not keep its session open. One thread's sends keep their order, and so do its
/// posts; a send may overtake an earlier post that has yet to run.
///
/// ```
/// use strandline::net::{Handler, Session};
///
/// struct Greeter;
///
/// impl Handler for Greeter {
///     fn on_frame(&mut self, session: &mut Session, _frame: &[u8]) {
///         let handle = session.handle();
///         std::thread::spawn(move || handle.send("hello from another thread"));
///     }
/// }
/// ```
#[derive(Clone)]
pub struct SessionHandle(pub(crate) Arc<SessionShared>);

impl SessionHandle {
    /// The session's number.
    pub fn id(&self) -> SessionId {
        self.0.id
    }

    /// Whether the session still takes jobs, and frames unless its output has ended. It may close at
    /// any moment.
    pub fn is_open(&self) -> bool {
        self.0.mailbox.lock().access <= Access::NoFrames
    }

    /// Queues `frame`. It goes out ahead of the FIN, or else the peer gets a reset. It fails once that
    /// cannot be promised: when the session has begun to close, or its output has ended.
    #[inline]
    pub fn send(&self, frame: impl AsRef<[u8]>) -> Result<(), SessionGone> {
        self.0.send(frame.as_ref()).then_some(()).ok_or(SessionGone)
    }

    /// Like [`send`](Self::send), and returns whether the session is then backed up.
    #[inline]
    pub(crate) fn send_and_look(&self, frame: &[u8]) -> Result<bool, SessionGone> {
        let waiting = self.0.backlog.load(Relaxed) as usize;
        match self.0.gather(frame) {
            Some(gathered) => Ok(gathered + waiting > self.0.endpoint.marks.pause),
            None => self.send(frame).map(|()| self.is_backed_up()),
        }
    }

    /// How many bytes have been sent to the session and not yet taken by its socket.
    #[inline]
    pub fn backlog(&self) -> usize {
        let mut bytes = with_loan(self.0.address(), |output, _| output.len()).unwrap_or(0);
        if self.0.is_behind() {
            self.0.log().catch_up(&self.0);
            bytes += self.0.mailbox.lock().frames_len();
        }
        bytes + self.0.backlog.load(Relaxed) as usize
    }

    /// Whether the [backlog](Self::backlog) is over the pause mark. A sender that can wait should
    /// then wait for [`drained`](Self::drained).
    #[inline]
    pub fn is_backed_up(&self) -> bool {
        self.backlog() > self.0.endpoint.marks.pause
    }

    /// Answers when the socket has taken all that handles and broadcasts have sent so far. The answer
    /// is `None` if that will never be, or if the session has gone.
    pub fn drained(&self) -> Answer<()> {
        let (promise, answer) = Promise::new();
        self.0.log().catch_up(&self.0);
        self.0.command(Command::Drain(promise));
        answer
    }

    /// Runs `job` in the session's turn. A job that is accepted runs before
    /// [`on_close`](Handler::on_close).
    pub fn post(&self, job: impl FnOnce(&mut Session) + Send + 'static) -> Result<(), SessionGone> {
        let size = size_of_val(&job);
        self.post_job(Box::new(|_, session| job(session)), size)
    }

    /// Like [`post`](Self::post), and gives `job` the session's handler too. If the handler is not
    /// an `H`, that is a panic in the session's turn.
    pub fn post_to_handler<H: Handler>(
        &self,
        job: impl FnOnce(&mut H, &mut Session) + Send + 'static,
    ) -> Result<(), SessionGone> {
        let size = size_of_val(&job);
        let job: SessionJob = Box::new(|handler, session| match handler.downcast_mut() {
            Some(handler) => job(handler, session),
            None => panic!("this session's handler is not a {}", type_name::<H>()),
        });
        self.post_job(job, size)
    }

    /// Closes the session, after what has been sent and posted so far.
    pub fn close(&self) -> Result<(), SessionGone> {
        self.post_command(Command::Report(Event::Close(CloseReason::Closed)))
    }

    /// Like [`Session::shutdown_write`], after what has been sent and posted so far.
    pub fn shutdown_write(&self) -> Result<(), SessionGone> {
        self.post_command(Command::Report(Event::ShutdownWrite))
    }

    /// Like [`Session::abort`]. It also ends a session that is slow to close.
    pub fn abort(&self) {
        self.0.command(Command::Report(Event::Abort(CloseReason::Aborted)));
    }

    /// Like [`Session::pause_reading`], from the session's next turn on.
    pub fn pause_reading(&self) -> Result<(), SessionGone> {
        self.post_command(Command::Report(Event::PauseReading(true)))
    }

    /// Like [`Session::resume_reading`].
    pub fn resume_reading(&self) -> Result<(), SessionGone> {
        self.post_command(Command::Report(Event::PauseReading(false)))
    }

    fn post_job(&self, job: SessionJob, size: usize) -> Result<(), SessionGone> {
        self.post_command(Command::Job(job, Permit::issue(size)))
    }

    fn post_command(&self, command: Command) -> Result<(), SessionGone> {
        self.0.post(command, Access::NoFrames).then_some(()).ok_or(SessionGone)
    }
}

impl ServiceShared {
    pub fn find(&self, id: SessionId) -> Option<SessionHandle> {
        self.sessions.find(id).map(SessionHandle).filter(SessionHandle::is_open)
    }
}

impl PartialEq for SessionHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SessionHandle {}

impl Hash for SessionHandle {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for SessionHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionHandle").field(&self.id()).finish()
    }
}

/// While this lives, its session gets no frames and is not closed for EOF or for silence.
///
/// It keeps requests in order when each must be finished, elsewhere, before the next is looked at. To
/// keep only the replies in order, [`Session::defer`] is cheaper.
///
/// A reset ends a held session too. Frames that came before it wait one second for the hold to end.
///
/// ```
/// use strandline::net::{Handler, Session};
///
/// struct Slow;
///
/// impl Handler for Slow {
///     fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
///         let (hold, question) = (session.hold(), frame.to_vec());
///         std::thread::spawn(move || hold.session().send(question.to_ascii_uppercase()));
///     }
/// }
/// ```
#[derive(Debug)]
#[must_use = "the session is held only until this is dropped"]
pub struct Hold(pub(crate) SessionHandle, pub(super) Load);

impl Hold {
    /// The session that is held.
    pub fn session(&self) -> &SessionHandle {
        &self.0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.command(Command::Release(self.1));
    }
}

/// The session has closed or has begun to, or its output has ended.
///
/// ```
/// use strandline::net::{SessionGone, SessionHandle};
///
/// fn greet(player: &SessionHandle) -> Result<(), SessionGone> {
///     player.send("hello")?;
///     player.send("and welcome")
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionGone;

impl fmt::Display for SessionGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the session is gone")
    }
}

impl error::Error for SessionGone {}
