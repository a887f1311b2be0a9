//! A group that the program fills itself (chapter 16).

use std::fmt;

use crate::net::codec::{Codec, Encoder};
use crate::net::group::Group;
use crate::net::session::{SessionHandle, SessionShared};
use crate::sync::Arc;

/// A group of sessions to broadcast to, from any thread. A session leaves by itself when it closes,
/// or when its output ends.
///
/// A clone is another handle to the same room.
///
/// ```
/// use strandline::net::{Handler, Lines, Room, Session};
///
/// struct Guest(Room);
///
/// impl Handler for Guest {
///     fn on_open(&mut self, session: &mut Session) {
///         self.0.join(session.handle());
///     }
///
///     fn on_frame(&mut self, _session: &mut Session, line: &[u8]) {
///         self.0.broadcast(line);
///     }
/// }
///
/// let lobby = Room::new(Lines::default());
/// let make_handler = move || Guest(lobby.clone());
/// ```
#[derive(Clone)]
pub struct Room {
    encoder: Arc<dyn Encoder>,
    members: Arc<Group<SessionShared>>,
}

impl Room {
    /// An empty room, whose broadcasts `codec` encodes once for all members. The members' own codecs
    /// are not asked, so they should all speak this one.
    pub fn new(codec: impl Codec) -> Self {
        Self { encoder: Arc::new(codec), members: Arc::new(Group::new()) }
    }

    /// Adds a member, who gets every broadcast that begins after this returns. Returns `false` if it
    /// was a member already.
    pub fn join(&self, member: SessionHandle) -> bool {
        member.0.join(&self.members)
    }

    /// Removes a member, who gets no broadcast that begins after this returns. Returns `false` if it
    /// was not a member.
    pub fn leave(&self, member: &SessionHandle) -> bool {
        member.0.leave(&self.members)
    }

    /// Sends `frame` to every member, and returns how many that was.
    ///
    /// It never waits for a member: see [`Session::broadcast`](crate::net::Session::broadcast).
    pub fn broadcast(&self, frame: impl AsRef<[u8]>) -> usize {
        self.members.broadcast(self.encoder.to_vec(frame.as_ref()))
    }

    /// The members, oldest session first.
    pub fn members(&self) -> Vec<SessionHandle> {
        self.members.members().into_iter().map(SessionHandle).collect()
    }

    /// How many members there are.
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl fmt::Debug for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room").finish_non_exhaustive()
    }
}
