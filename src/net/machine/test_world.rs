//! Every value that the machine can have, in a world that does whatever a turn's contract allows.
//!
//! After each action come any events that it could lead to, in any number and order.

use std::io::ErrorKind;

use super::facts::{Called, Input, Machine, Output, Phase, Socket};
use super::vocabulary::{Action, Backlog, Event, Load, Stop as Stage};
use crate::net::close_reason::CloseReason;

/// No rule depends on the reason, so values that differ only in that count as one.
pub const ANY: CloseReason = CloseReason::Closed;
pub const FAILED: Event = Event::Failed(ErrorKind::ConnectionReset);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Event(Event),
    Action(Action),
}

/// What a turn is doing, as far as that decides which events can come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Doing {
    Mail,
    Read,
    Discard,
    Deliver,
    Call,
    Write,
    Fin,
    Check,
    Nothing,
    Rest,
}

/// How much of the world is tried.
#[derive(Clone, Copy)]
pub struct World {
    pub loads: &'static [Load],
    pub backlogs: &'static [Backlog],
}

impl World {
    pub const WHOLE: Self = Self {
        loads: &[Load::Idle, Load::Busy, Load::Working, Load::Throttled, Load::Held],
        backlogs: &[Backlog::Empty, Backlog::Short, Backlog::Long, Backlog::Pausing],
    };
    /// No work is ever out, and the socket takes everything.
    pub const EASY: Self = Self { loads: &[Load::Idle], backlogs: &[Backlog::Empty] };

    /// Calls `visit` with each move from each value, and where it leads. Returns how many values there are.
    pub fn explore(self, mut visit: impl FnMut(&Machine, Move, &Machine)) -> usize {
        let mut seen = Seen { slots: vec![(0, 0); 1 << 22], len: 0 };
        let mut open = vec![(Machine::new(false), Doing::Rest), (Machine::new(true), Doing::Rest)];
        let mut events = Vec::new();
        while let Some((before, doing)) = open.pop() {
            self.list_events(&before, doing, &mut events);
            let mut follow = |how, mut after: Machine, doing: Option<Doing>| {
                after.reason = ANY;
                visit(&before, how, &after);
                open.extend(doing.filter(|&doing| seen.insert(&after, doing)).map(|d| (after, d)));
            };
            for event in events.drain(..) {
                let mut after = before;
                after.handle(event);
                follow(
                    Move::Event(event),
                    after,
                    Some(if doing == Doing::Rest { Doing::Nothing } else { doing }),
                );
            }
            if doing != Doing::Rest {
                let mut after = before;
                let action = after.next_action();
                follow(Move::Action(action), after, doing_of(action));
            }
        }
        seen.len
    }

    fn list_events(self, machine: &Machine, doing: Doing, events: &mut Vec<Event>) {
        use Event::*;
        let has_handler = matches!(machine.called, Called::Open | Called::Stopping);
        let runs_program = match doing {
            Doing::Mail => has_handler,
            Doing::Deliver => machine.called != Called::Nothing,
            _ => doing == Doing::Call,
        };
        match doing {
            Doing::Rest => events.push(Turn),
            Doing::Mail => {
                events.extend([Readable, Close(ANY), Abort(ANY), Dropped(ANY), FAILED, Hurry]);
                events.extend(
                    [Stage::Read, Stage::Goodbye, Stage::Close, Stage::Fin].map(Event::Stop),
                );
                // A deferred reply has come.
                events.push(Queue(machine.backlog, false));
            }
            Doing::Read => {
                events.extend([Established, TransportEnded, TransportBusy(true), Dropped(ANY)]);
                events.extend((machine.input == Input::Flowing).then_some(Received));
            }
            Doing::Deliver if machine.called == Called::Nothing => {
                events.extend([Established, TransportEnded, TransportBusy(false), Dropped(ANY)]);
                events.extend([Load(super::Load::Held), Close(ANY), Abort(ANY)]);
            }
            Doing::Deliver if machine.input <= Input::Ending => {
                events.extend([NeedMore, InputEnded(CloseReason::BadFrame)]);
                if machine.has_input_ended() {
                    events
                        .extend([CloseReason::PeerClosed, CloseReason::Truncated].map(InputEnded));
                }
            }
            Doing::Fin if machine.output == Output::Complete => {
                events.extend([FinSent, FAILED]);
            }
            Doing::Check if machine.phase < Phase::CutOff => {
                events.push(Close(ANY));
                events.extend((machine.wait() != super::Wait::Nothing).then_some(Timeout));
            }
            _ => {}
        }
        if matches!(doing, Doing::Read | Doing::Discard) && machine.socket == Socket::Readable {
            events.extend([Emptied, PeerFin, FAILED]);
        }
        if runs_program {
            events.extend([PauseReading(true), PauseReading(false), RequestDrain, SwitchCodec]);
            events.extend([ShutdownWrite, CloseWhenDone, Close(ANY), Abort(CloseReason::Aborted)]);
            events.extend(machine.accepts_output().then_some(Queue(machine.backlog, true)));
        }
        if runs_program || doing == Doing::Mail {
            events.extend(self.loads.iter().map(|&load| Load(load)));
        }
        if runs_program || matches!(doing, Doing::Write | Doing::Check) {
            events.extend([FAILED, Dropped(ANY)]);
            let backlogs = self.backlogs.iter().filter(|_| machine.output <= Output::Complete);
            events.extend(backlogs.map(|&backlog| Queue(backlog, machine.is_reserved)));
        }
    }
}

/// `None` if the session is over.
fn doing_of(action: Action) -> Option<Doing> {
    Some(match action {
        Action::TakeMail | Action::Seal(_) => Doing::Mail,
        Action::Read => Doing::Read,
        Action::Discard => Doing::Discard,
        Action::Deliver => Doing::Deliver,
        Action::Call(_) => Doing::Call,
        Action::Write | Action::GiveUp(_) | Action::CloseTransport => Doing::Write,
        Action::Fin => Doing::Fin,
        Action::Check => Doing::Check,
        Action::Sleep | Action::Yield => Doing::Rest,
        Action::Release | Action::Reset => return None,
    })
}

/// A hash table of values, each with the set of things that it has been seen doing. `std`'s would take
/// most of the test's time in a debug build.
struct Seen {
    slots: Vec<(u64, u16)>,
    len: usize,
}

impl Seen {
    fn insert(&mut self, m: &Machine, doing: Doing) -> bool {
        let key = (m.phase as u64) << 60
            | (m.input as u64) << 56
            | (m.output as u64) << 52
            | (m.stop as u64) << 48
            | (m.called as u64) << 44
            | (m.access as u64) << 40
            | (m.socket as u64) << 36
            | (m.load as u64) << 32
            | (m.backlog as u64) << 28
            | (m.step as u64) << 24
            | (m.has_input as u64) << 4
            | (m.is_paused as u64) << 3
            | (m.is_reserved as u64) << 2
            | (m.wants_drain as u64) << 1
            | m.is_undisturbed as u64;
        let mut at = ((key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 42) as usize;
        while self.slots[at].1 != 0 && self.slots[at].0 != key {
            at = (at + 1) % self.slots.len();
        }
        let (slot, bit) = (&mut self.slots[at], 1 << doing as u16);
        self.len += usize::from(slot.1 == 0);
        assert!(self.len < 1 << 21, "the table is too small for the machine");
        let is_new = slot.1 & bit == 0;
        *slot = (key, slot.1 | bit);
        is_new
    }
}
