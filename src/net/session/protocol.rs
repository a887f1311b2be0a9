//! A codec and a handler, joined by the loop that hands out frames (chapter 15).
//!
//! The loop is compiled for each pair, and the rest of the engine reaches it through one indirect
//! call a turn.

use std::any::Any;
use std::io::{self, ErrorKind};

use super::handler::Handler;
use super::shared::{Progress, Protocol, Session, SessionJob};
use crate::io::Permit;
use crate::net::close_reason::CloseReason;
use crate::net::codec::{Codec, Decoded, Decoder, Encoder};
use crate::net::machine::{Call, Event};

/// After this many frames a session goes to the back of the run queue, so a flood holds up nobody.
const FRAMES_PER_TURN: u32 = 1024;

/// The handler is `None` after its `on_close`, or if making it panicked.
impl<C: Codec, H: Handler> Protocol for (C, Option<H>) {
    fn deliver(&mut self, session: &mut Session, input: &[u8]) -> Progress {
        let (codec, Some(handler)) = self else { return Progress::default() };
        // A frame may borrow from its decoder, so the session cannot keep that during the loop.
        match session.core.extras.as_mut().and_then(|extras| extras.decoder.take()) {
            None => {
                let encoder = (session.encoder as &dyn Any).downcast_ref::<C>();
                deliver(
                    codec,
                    encoder.expect("it is the endpoint's codec"),
                    handler,
                    session,
                    input,
                )
            }
            Some(switched) => deliver_switched(switched, handler, session, input),
        }
    }

    fn call(&mut self, session: &mut Session, call: Call) {
        self.1.iter_mut().for_each(|handler| call_handler(handler, session, call));
    }

    fn run_job(&mut self, session: &mut Session, job: SessionJob) {
        if let Some(handler) = &mut self.1 {
            job(handler, session);
        }
    }

    fn buffered(&self) -> usize {
        self.1.as_ref().map_or(0, H::buffered)
    }

    fn drop_handler(&mut self) {
        drop(self.1.take());
    }
}

fn call_handler(handler: &mut dyn Handler, session: &mut Session, call: Call) {
    match call {
        Call::Open => handler.on_open(session),
        Call::Drain => handler.on_drain(session),
        Call::InputEnd => handler.on_input_end(session),
        Call::Invalid => {
            let why = session.core.extras().error.take().map(|e| e.to_string()).unwrap_or_default();
            session
                .logger()
                .warn(format_args!("session {} closed: bad_frame: {why}", session.id()));
            handler.on_invalid(session, &why);
        }
        Call::Stopping => handler.on_stopping(session),
        Call::Away => handler.on_away(session),
        Call::Back => handler.on_back(session),
        Call::Close(reason) => handler.on_close(session, reason),
    }
}

#[inline(never)]
fn deliver_switched(
    mut decoder: Box<dyn Decoder>,
    handler: &mut dyn Handler,
    session: &mut Session,
    input: &[u8],
) -> Progress {
    let progress = deliver(&mut *decoder, session.encoder, handler, session, input);
    session.core.extras().decoder.get_or_insert(decoder);
    progress
}

// ANCHOR: deliver
#[inline(always)]
fn deliver<'turn>(
    decoder: &mut (impl Decoder + ?Sized),
    encoder: &'turn dyn Encoder,
    handler: &mut (impl Handler + ?Sized),
    session: &mut Session<'turn>,
    input: &[u8],
) -> Progress {
    let (session, mut rest, mut frames) = (&mut session.aside(), input, 0);
    while frames < FRAMES_PER_TURN {
        if rest.is_empty() {
            session.run_out(CloseReason::PeerClosed);
            break;
        }
        if !session.takes_frame() {
            break;
        }
        let (frame, consumed) = match decoder.next(rest) {
            Decoded::Frame { frame, consumed } => (Some(frame), consumed),
            Decoded::Skipped { consumed } => (None, consumed),
            Decoded::Heartbeat { consumed } => {
                session.aside().note_life();
                (None, consumed)
            }
            Decoded::Oversize { consumed } => {
                session.aside().note_life();
                handler.on_oversize(session);
                (None, consumed)
            }
            Decoded::Invalid => {
                session.aside().refuse(decoder.why_invalid(rest));
                break;
            }
            Decoded::Incomplete => {
                match session.aside().may_end_frame().then(|| decoder.last(rest)) {
                    Some(Some(last)) => (Some(last), rest.len()),
                    _ => {
                        session.run_out(CloseReason::Truncated);
                        break;
                    }
                }
            }
        };
        assert!((1..=rest.len()).contains(&consumed), "a codec consumes some of its input");
        rest = &rest[consumed..];
        if let Some(frame) = frame {
            frames += 1;
            Permit::answering(frame.len());
            // It is the same encoder. But here the compiler knows its type, and can inline a send.
            session.encoder = encoder;
            handler.on_frame(session, frame);
        }
    }
    handler.on_read_complete(session);
    Progress { consumed: input.len() - rest.len(), frames, is_holding: handler.buffered() > 0 }
}
// ANCHOR_END: deliver

impl Session<'_> {
    #[inline(always)]
    fn takes_frame(&self) -> bool {
        self.core.machine.is_delivering()
            && !(Permit::has_charged() && self.shared.has_too_many_jobs())
    }

    /// No whole frame is left. If no more bytes can come, the input has ended for `reason`.
    #[inline(always)]
    fn run_out(&mut self, reason: CloseReason) {
        if self.core.machine.has_input_ended() {
            self.aside().end_input(reason);
        } else {
            self.core.machine.handle(Event::NeedMore);
        }
    }

    /// A heartbeat or an oversize frame has come, and counts as a frame does.
    #[cold]
    fn note_life(&mut self) {
        self.core.watch.heard(self.endpoint.service.heartbeat.now());
    }

    #[cold]
    fn end_input(&mut self, reason: CloseReason) {
        self.report(Event::InputEnded(match self.transport_error() {
            None => reason,
            Some(ErrorKind::UnexpectedEof) => CloseReason::Truncated,
            Some(_) => CloseReason::BadFrame,
        }));
    }

    #[cold]
    fn refuse(&mut self, why: String) {
        self.core.extras().error = Some(io::Error::other(why));
        self.report(Event::InputEnded(CloseReason::BadFrame));
    }

    /// Whether the stream has ended in order. What an error has cut short must not pass for a frame.
    fn may_end_frame(&self) -> bool {
        let machine = &self.core.machine;
        machine.has_input_ended() && !machine.has_failed() && self.transport_error().is_none()
    }

    fn transport_error(&self) -> Option<ErrorKind> {
        Some(self.core.extras.as_ref()?.error.as_ref()?.kind())
    }
}
