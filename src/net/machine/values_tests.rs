//! The machine's promises, checked at every value that it can have.

use super::facts::{Called, Input, Machine, Output, Phase};
use super::test_world::{ANY, Move, World};
use super::{Access, Action, Backlog, Call, Event, Load, Stop, Wait};
use crate::net::close_reason::CloseReason;

#[test]
fn every_value_keeps_every_promise() {
    let mut between_turns = 0;
    let values = World::WHOLE.explore(|before, how, after| {
        assert!(nothing_goes_back(before, after), "{how:?} leads from {before:?} to {after:?}");
        let Move::Action(action) = how else {
            // So these two are a true record of the calls and the seals.
            assert!(before.called == after.called && before.access == after.access);
            assert!(
                after.wants_drain >= before.wants_drain || after.is_closing() || after.has_failed()
            );
            if how == Move::Event(Event::Turn) {
                between_turns += 1;
                ends_with_a_good_peer(*before);
                ends_with_a_dead_peer(*before);
            }
            return;
        };
        assert!(is_in_order(before, action, after), "{action:?} from {before:?}");
        assert!(gets_on(before, action, after), "{action:?} could repeat from {before:?}");
    });
    println!("{values} values, {between_turns} of them between turns");
}

fn nothing_goes_back(before: &Machine, after: &Machine) -> bool {
    before.phase <= after.phase
        && before.called <= after.called
        && before.access <= after.access
        && before.input <= after.input
        && before.output <= after.output
        && before.stop <= after.stop
}

/// Each call comes once and in its place, and an orderly end has lost nothing.
fn is_in_order(before: &Machine, action: Action, after: &Machine) -> bool {
    let has_handler = matches!(before.called, Called::Open | Called::Stopping);
    let is_last_call = after.called == Called::Close && before.access == Access::Sealed;
    match action {
        Action::Call(Call::Open) => {
            (before.called, after.called) == (Called::Nothing, Called::Open)
        }
        Action::Call(Call::Stopping) => {
            (before.called, after.called) == (Called::Open, Called::Stopping) && before.is_settled()
        }
        Action::Call(Call::Close(_)) => has_handler && is_last_call,
        Action::GiveUp(_) => before.called == Called::Nothing && is_last_call,
        _ if after.called != before.called => false,
        Action::Deliver if before.is_shaking_hands() => true,
        Action::Deliver => before.called == Called::Open && before.phase == Phase::Open,
        Action::Call(Call::InputEnd | Call::Invalid) => has_handler && after.input > before.input,
        Action::Call(Call::Drain) => has_handler && before.wants_drain && !before.has_output(),
        Action::CloseTransport | Action::Fin => {
            before.access > Access::Open && !before.has_output()
        }
        Action::Reset => before.called == Called::Close,
        Action::Release => {
            let has_lost = before.has_output() || before.has_failed();
            let has_ended = before.phase == Phase::CutOff || before.has_closed_cleanly();
            before.called == Called::Close && has_ended && !has_lost
        }
        // A send that can never go out fails.
        Action::Sleep | Action::Yield => before.accepts_output() || before.access > Access::Open,
        _ => true,
    }
}

/// Every turn ends, because each action moves on the step, or a fact that never goes back.
fn gets_on(before: &Machine, action: Action, after: &Machine) -> bool {
    let marks = |m: &Machine| (m.called, m.access, m.input, m.output);
    after.step > before.step
        || marks(after) != marks(before)
        || matches!(action, Action::Sleep | Action::Yield | Action::Release | Action::Reset)
}

/// Runs turns with a handler that does only what it does by default. `world` reports what comes of
/// each action. Returns the last action, which is `Sleep` if the session has stayed.
fn live(
    machine: &mut Machine,
    turns: usize,
    mut world: impl FnMut(&mut Machine, Action),
) -> Action {
    for _ in 0..turns {
        machine.handle(Event::Turn);
        loop {
            let action = machine.next_action();
            match action {
                Action::Sleep | Action::Yield => break,
                Action::Release | Action::Reset => return action,
                Action::Call(Call::InputEnd) => machine.handle(Event::CloseWhenDone),
                Action::Deliver if !machine.is_delivering() => {}
                Action::Deliver if machine.is_shaking_hands() => {
                    machine.handle(Event::TransportBusy(false));
                }
                Action::Deliver if machine.has_input_ended() => {
                    machine.handle(Event::InputEnded(CloseReason::PeerClosed));
                }
                Action::Deliver => machine.handle(Event::NeedMore),
                Action::Fin => machine.handle(Event::FinSent),
                _ => world(machine, action),
            }
        }
    }
    Action::Sleep
}

/// A stop that has begun goes on to its last stage.
fn go_on_stopping(machine: &mut Machine) {
    if machine.stop != Stop::NotAsked {
        machine.handle(Event::Stop(Stop::Fin));
    }
}

/// When all work ends and the peer takes everything and leaves, the session ends with no timeout and
/// no reset. A drain that was awaited is answered, by `on_close` only if the output or the service
/// was ending.
fn ends_with_a_good_peer(start: Machine) {
    let (mut machine, mut has_drained) = (start, false);
    let end = live(&mut machine, 4, |machine, action| match action {
        Action::TakeMail => {
            let events = [Event::Readable, Event::Load(Load::Idle), Event::PauseReading(false)];
            events.into_iter().for_each(|event| machine.handle(event));
            go_on_stopping(machine);
            // A handler may have chosen to go on sending. That is work too.
            if machine.input == Input::Over {
                machine.handle(Event::CloseWhenDone);
            }
        }
        Action::Read | Action::Discard => machine.handle(Event::PeerFin),
        Action::Write => machine.handle(Event::Queue(Backlog::Empty, false)),
        Action::Call(Call::Drain) => has_drained = true,
        _ => {}
    });
    assert_eq!(end, if start.has_failed() { Action::Reset } else { Action::Release }, "{start:?}");
    assert!(
        has_drained
            || !start.wants_drain
            || start.output == Output::Ending
            || start.output == Output::Complete,
        "{start:?}"
    );
}

/// When the peer does nothing more, only the program's own hold, pause or reply keeps the session.
fn ends_with_a_dead_peer(start: Machine) {
    let mut machine = start;
    let end = live(&mut machine, 4, |machine, action| match action {
        Action::TakeMail => {
            if !matches!(machine.load, Load::Held | Load::Working) {
                machine.handle(Event::Load(Load::Idle));
            }
            go_on_stopping(machine);
        }
        Action::Read | Action::Discard => machine.handle(Event::Emptied),
        Action::Check if machine.wait() != Wait::Nothing => machine.handle(Event::Timeout),
        _ => {}
    });
    let is_blocked = machine.load != Load::Idle || machine.is_paused || machine.is_reserved;
    assert!(end != Action::Sleep || is_blocked, "{start:?} stays as {machine:?}");
}

#[test]
fn the_common_turn_is_what_the_machine_would_have_said() {
    let (mut long, mut short) = (Machine::RESTING, Machine::RESTING);
    let mut expect = |events: &[Event], action| {
        events.iter().for_each(|&event| long.handle(event));
        assert_eq!(long.next_action(), action);
        Machine { is_undisturbed: false, ..long }
    };
    expect(&[Event::Turn], Action::TakeMail);
    expect(&[Event::Readable, Event::Load(Load::Idle)], Action::Read);
    short.begin_common_delivery();
    assert_eq!(expect(&[Event::Received, Event::Emptied], Action::Deliver), short);
    expect(&[Event::NeedMore], Action::Write);
    expect(&[], Action::Check);
    assert_eq!(expect(&[], Action::Sleep), Machine::RESTING);
    assert!(long.is_resting() && long.wait() == Wait::Frame);

    for event in [Event::NeedMore, Event::RequestDrain, Event::Close(ANY)] {
        let mut machine = long;
        machine.begin_common_delivery();
        [event, Event::NeedMore].into_iter().for_each(|event| machine.handle(event));
        assert_eq!(machine.end_common_turn(), event == Event::NeedMore);
        assert_eq!(machine == long, event == Event::NeedMore);
    }
}
