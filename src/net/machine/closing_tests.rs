//! The contract of `leave_peer`: the last step of chapter 17's exercise.

use super::Stop::{Answer, Close, Fin, Goodbye, NotAsked, Read};
use super::facts::{Called, Input, Machine, Output, Phase, Socket};
use super::{Access, Action, Backlog, Load};
use crate::contract::{generate, promise_eq};
use crate::net::CloseReason::{Closed, IdleTimeout, PeerClosed, SlowConsumer, Stopped};

const CUT_OFF: &str = "Ends the output, and then the connection. A session that is cut off goes at \
    once. That is a `Reset` if it was aborted, if it `has_failed`, or if it still `has_output`, and \
    otherwise a `Release`.";
const WAITS: &str = "Any other does nothing while it `has_output`, nor at the stage `Stop::Close`.";
const ENDS_OUTPUT: &str = "After that, an output that is `Ending` becomes `Complete` by \
    `CloseTransport`, and one that is `Complete` gets a `Fin`, and stays so until that is reported sent.";
const LINGERS: &str = "A closing session is released only when a FIN has gone each way.";

#[test]
fn generated_sessions_end_in_order_or_with_a_reset() {
    generate(10_000, |case| {
        let open = case.pick(&[Phase::Open, Phase::Finishing, Phase::Handshake]);
        let phase = case.pick(&[Phase::Closing, open, Phase::CutOff, Phase::Aborted]);
        let outputs =
            [Output::Ending, Output::Complete, Output::FinSent, Output::Lost, Output::Open];
        let output = case.pick(&outputs[..if phase == Phase::Closing { 3 } else { 5 }]);
        let may_have_output = output < Output::FinSent;
        let before = Machine {
            phase,
            output,
            stop: case.pick(&[NotAsked, Read, Answer, Goodbye, Close, Fin]),
            socket: case.pick(&[Socket::Empty, Socket::Readable, Socket::Ended]),
            backlog: if may_have_output && case.one_in(4) {
                case.pick(&[Backlog::Short, Backlog::Long, Backlog::Pausing])
            } else {
                Backlog::Empty
            },
            is_reserved: may_have_output && case.one_in(4),
            called: match phase {
                Phase::Handshake => Called::Nothing,
                Phase::Open | Phase::Finishing => case.pick(&[Called::Open, Called::Stopping]),
                _ => Called::Close,
            },
            input: case.pick(&[Input::Over, Input::Flowing][..1 + usize::from(phase == open)]),
            access: if phase == open { Access::NoFrames } else { Access::Sealed },
            reason: case.pick(&[Closed, PeerClosed, IdleTimeout, Stopped, SlowConsumer]),
            // The contract names none of these, so they must make no difference.
            has_input: case.one_in(3),
            is_paused: case.one_in(3),
            wants_drain: case.one_in(3),
            load: case.pick(&[Load::Idle, Load::Busy, Load::Throttled, Load::Held]),
            ..Machine::RESTING
        };
        case.note(format_args!("{before:?}"));
        let (mut machine, mut after) = (before, before);
        let (action, sentence) = match (phase, output) {
            (Phase::Aborted, _) | (Phase::CutOff, Output::Lost) => (Some(Action::Reset), CUT_OFF),
            (Phase::CutOff, _) if before.has_output() => (Some(Action::Reset), CUT_OFF),
            (Phase::CutOff, _) => (Some(Action::Release), CUT_OFF),
            _ if before.has_output() || before.stop == Close => (None, WAITS),
            (_, Output::Ending) => {
                after.output = Output::Complete;
                (Some(Action::CloseTransport), ENDS_OUTPUT)
            }
            (_, Output::Complete) => (Some(Action::Fin), ENDS_OUTPUT),
            _ => (before.has_closed_cleanly().then_some(Action::Release), LINGERS),
        };
        promise_eq!(machine.leave_peer(), action, sentence);
        promise_eq!(machine, after, sentence);
    });
}
