//! What the machine is told, and what it answers (chapter 15).

use std::io::ErrorKind;

use crate::net::close_reason::CloseReason;

// ANCHOR: events
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// A turn begins.
    Turn,

    /// The socket is worth reading.
    Readable,
    /// A read has brought some bytes.
    Received,
    /// The socket has no more bytes for now.
    Emptied,
    /// The socket will never have more.
    PeerFin,
    /// The socket has taken the FIN.
    FinSent,
    /// The socket has reported an error, usually a reset.
    Failed(ErrorKind),

    /// Whether the transport has work left in its handshake, for which it needs no more bytes.
    TransportBusy(bool),
    /// The transport's handshake is done.
    Established,
    /// The transport will deliver nothing more.
    TransportEnded,
    /// What has been read holds no whole frame.
    NeedMore,
    /// The handler has had every frame, and no more can come.
    InputEnded(CloseReason),

    /// How much work the session has out.
    Load(Load),
    /// What the socket has refused, and whether a place is reserved for a reply.
    Queue(Backlog, bool),
    /// The wait has lasted too long.
    Timeout,
    /// What waits for the peer has had to be dropped.
    Dropped(CloseReason),
    /// The service asks for this stage of its stop.
    Stop(Stop),
    /// The stop can wait no longer for a task that is at work.
    Hurry,

    // The calls of `Session` that have these names.
    PauseReading(bool),
    RequestDrain,
    SwitchCodec,
    ShutdownWrite,
    CloseWhenDone,
    Close(CloseReason),
    Abort(CloseReason),
}
// ANCHOR_END: events

// ANCHOR: actions
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Take in what other threads have left: readiness, frames and commands.
    TakeMail,
    /// Read once, for the transport and the codec.
    Read,
    /// Read once, and throw the bytes away.
    Discard,
    /// Give the handler frames, for as long as the machine is delivering. In a handshake, let the
    /// transport go on with its work.
    Deliver,
    /// Call the handler.
    Call(Call),
    /// Offer the socket all that has been sent.
    Write,
    /// Narrow what the mailbox accepts, and take in what it has accepted so far.
    Seal(Access),
    /// Say why the session never opened. Its handler gets no call.
    GiveUp(CloseReason),
    /// Have the transport write its last bytes.
    CloseTransport,
    /// Send the FIN.
    Fin,
    /// Hold the session to its limits of memory and of time.
    Check,

    // Each of these ends the turn.
    /// Wait for mail.
    Sleep,
    /// Queue another turn, behind everyone else.
    Yield,
    /// Close the socket, and forget the session.
    Release,
    /// The same with a reset, which tells the peer that it has missed something.
    Reset,
}
// ANCHOR_END: actions

/// The handler's methods, apart from those that [`Action::Deliver`] leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Call {
    Open,
    Drain,
    InputEnd,
    Invalid,
    Stopping,
    Close(CloseReason),
    /// A transport asks for these two, and the machine never does.
    Away,
    Back,
}

/// The work that a session's input has led to, and that is not done yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Load {
    Idle,
    /// Some of its jobs or broadcasts have yet to run.
    Busy,
    /// A task is at work on its frames. The session is read, but its peer need not speak.
    Working,
    /// Too many jobs have yet to run. The engine will end this by itself.
    Throttled,
    /// A hold is out, or too many deferred replies are. Only the program can end this.
    Held,
}

/// How much the socket has refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Backlog {
    Empty,
    Short,
    /// More than the pause mark.
    Long,
    /// More than the pause mark in replies alone, so the session is not read.
    Pausing,
}

/// What a session's mailbox accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Access {
    Open,
    /// Jobs, but no frames, since those could never go out.
    NoFrames,
    /// Only the engine's own commands.
    Sealed,
    Closed,
}

// ANCHOR: stages
/// The stages of a graceful stop. The service asks many sessions for one stage at a time. A session
/// that is slow goes through the same stages later, at its own pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stop {
    NotAsked,
    /// Read once more, and go on to the next stage.
    Read,
    /// Answer all that has been read.
    Answer,
    /// Call `on_stopping`, and wait for the work that it starts.
    Goodbye,
    /// Call `on_close` without waiting for the backlog, and keep the FIN back.
    Close,
    /// Send the FIN, and read up to the peer's.
    Fin,
}
// ANCHOR_END: stages
