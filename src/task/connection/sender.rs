//! Sending from a task, and waiting at the pause mark (chapter 23).

use std::cell::Cell;
use std::fmt;

use crate::io::Answer;
use crate::net::{SessionGone, SessionHandle};
use crate::task::yield_now;

/// A session on another thread may write as fast as a task sends. That task would never have to wait,
/// and would keep its worker for ever.
const SENDS_PER_YIELD: u32 = 128;

thread_local! {
    /// How many sends this thread has made since one of them yielded, or a frame was received.
    pub(super) static SENDS: Cell<u32> = const { Cell::new(0) };
}

/// The sending half of a [`Connection`](super::Connection), for a second task. It does not keep the
/// connection open.
///
/// ```
/// use std::time::Duration;
/// use strandline::task::{Connection, sleep, spawn};
///
/// async fn echo_with_ticks(mut connection: Connection) -> std::io::Result<()> {
///     let sender = connection.sender();
///     spawn(async move {
///         while sender.send("tick").await.is_ok() {
///             sleep(Duration::from_secs(1)).await;
///         }
///     });
///     loop {
///         let frame = connection.recv().await?;
///         connection.send(frame).await?;
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Sender {
    pub(super) session: SessionHandle,
}

/// What a task does once its frame is queued.
enum Next {
    Continue,
    Yield,
    Drain(Answer<()>),
}

impl Sender {
    /// Queues `frame` in this call. If the backlog is then over the pause mark, the future waits until
    /// the socket has taken all of it. It fails if the frame can never go out, or is lost during
    /// that wait.
    ///
    /// Dropping the future gives up the wait, never the frame.
    #[inline]
    pub fn send<F: AsRef<[u8]>>(
        &self,
        frame: F,
    ) -> impl Future<Output = Result<(), SessionGone>> + use<F> {
        let queued = self.queue(frame.as_ref());
        async {
            match queued? {
                Next::Continue => {}
                Next::Yield => yield_now().await,
                Next::Drain(drained) => drained.await.ok_or(SessionGone)?,
            }
            Ok(())
        }
    }

    #[inline]
    fn queue(&self, frame: &[u8]) -> Result<Next, SessionGone> {
        if self.session.send_and_look(frame)? {
            return Ok(Next::Drain(self.session.drained()));
        }
        SENDS.set((SENDS.get() + 1) % SENDS_PER_YIELD);
        Ok(if SENDS.get() == 0 { Next::Yield } else { Next::Continue })
    }
}

impl fmt::Debug for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sender").field(&self.session.id()).finish()
    }
}
