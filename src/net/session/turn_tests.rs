//! The contract of a turn, on a whole server in the simulator: the last step of chapter 15's exercise.

use std::io::{self, ErrorKind, ErrorKind::*};
use std::time::Duration;

use super::buffers::Buffers;
use super::input::Input;
use super::shared::{Private, Turn};
use crate::contract::{Case, generate, promise, promise_eq};
use crate::net::machine::{Action, Event};
use crate::net::tests::fixture::{
    Client, Server, builder, channel, echo, serve, simulated, until, wire,
};
use crate::net::{
    CloseReason, Handler, LengthPrefixed, Session, SessionHandle, SessionOptions, Transport,
    TransportIo,
};
use crate::queue::Sender;
use crate::sim::{self, Simulation};
use crate::sys::Ready;

const SECOND: Duration = Duration::from_secs(1);

const OBEYS: &str = "Does each action that the machine asks for, until one of them ends the turn. Returns that one.";

/// Takes the state of an idle session, and lends `test` a turn of it and its client.
fn in_a_turn(test: impl Fn(&mut Turn, Client) + Send + Sync + 'static) {
    Simulation::new().depth(0).check(move || {
        let server = Server::start(builder().threads(1), echo);
        let (client, handle) = server.client_with_handle();
        sim::sleep(SECOND);
        let (shared, mut buffers) = (&handle.0, Buffers::take());
        let mut state = shared.mailbox.lock().take_state(Ready::NONE).expect("it is idle");
        let (Private { core, leftovers, protocol }, Buffers { input, plain, unwritten }) =
            (&mut *state, &mut *buffers);
        let (service, input) = (shared.service(), Input::new(input, leftovers));
        let mut turn =
            Turn { shared, service, core, protocol, is_alarm_due: false, input, plain, unwritten };
        test(&mut turn, client);
        // The next turn of the engine's own finishes whatever the test has begun.
        if shared.mailbox.lock().put_back(state, true) {
            shared.queue_turn();
        }
        Ok(())
    });
}

/// `Core::fail` does more than tell the machine: it also notes that no further event will come.
fn has_gone_to_fail(turn: &Turn) -> bool {
    turn.core.machine.has_failed() && turn.core.socket.ready.contains(Ready::HANG_UP)
}

fn any_error(case: &mut Case) -> ErrorKind {
    let failures = [
        ConnectionReset,
        ConnectionAborted,
        ConnectionRefused,
        NotConnected,
        HostUnreachable,
        NetworkDown,
        TimedOut,
        BrokenPipe,
        UnexpectedEof,
        Interrupted,
        OutOfMemory,
        Other,
    ];
    if case.one_in(5) { WouldBlock } else { case.pick(&failures) }
}

/// Does each action that the machine asks for, until one of them ends the turn. Returns that one.
#[test]
fn a_session_is_opened_served_and_released() {
    simulated(|builder| {
        let server = Server::start(builder, echo);
        let (client, handle) = server.client_with_handle();
        // More frames than one turn delivers, so the session must yield and come back.
        client.write(&wire("x").repeat(1500));
        (0..1500).for_each(|_| assert_eq!(client.recv(), b"x"));
        handle.send("from elsewhere").unwrap();
        client.half_close();
        assert_eq!(client.rest(), ["from elsewhere"]);
        assert_eq!(server.next_close(), CloseReason::PeerClosed);
        sim::sleep(SECOND);
        assert_eq!((server.service.session_count(), server.service.clean_closes()), (0, 1));
    });
}

#[test]
fn generated_reads_are_reported_to_the_machine() {
    const RECEIVES: &str = "Tells the machine what a read has come to. Bytes that are wanted go to \
        `receive`, and so does the end of the stream, as no bytes. That end is then a `PeerFin`.";
    const FAILS: &str = "So is an error, once it has gone to `Core::fail`.";
    const EMPTIES: &str =
        "The socket is `Emptied` if it would block, and after a read that `has_emptied` it.";
    let pasts = [Event::Turn, Event::Close(CloseReason::Closed), Event::Failed(BrokenPipe)];
    generate(40, |case| {
        let reads = case.list(15, |case| {
            // The length is in 65,536ths of the room.
            let share = case.pick(&[1, 0, 65_535, 65_536]);
            let result = if case.one_in(2) { Err(any_error(case)) } else { Ok(share) };
            (case.pick(&pasts), case.pick(&[Ready::NONE, Ready::HANG_UP]), result, case.one_in(2))
        });
        case.note(format_args!("(the event before, the socket, the result, is_wanted): {reads:?}"));
        in_a_turn(move |turn, _client| {
            let (resting, room) = (turn.core.machine, turn.input.room().len());
            for &(past, ready, result, is_wanted) in &reads {
                let (result, mut right) = (result.map(|share| (room * share) >> 16), resting);
                [Event::Readable, past].into_iter().for_each(|event| right.handle(event));
                (turn.core.machine, turn.core.socket.ready) = (right, ready);
                turn.report_read(result.map_err(io::Error::from), is_wanted);

                let received = result.ok().filter(|_| is_wanted);
                let (events, sentence) = match result {
                    Ok(0) => (vec![Event::PeerFin], RECEIVES),
                    Ok(len) if len == room || ready == Ready::HANG_UP => (vec![], EMPTIES),
                    Ok(_) | Err(WouldBlock) => (vec![Event::Emptied], EMPTIES),
                    Err(kind) => (vec![Event::Failed(kind), Event::PeerFin], FAILS),
                };
                let (bytes, start) = turn.input.bytes();
                promise_eq!(bytes.len() - start, received.unwrap_or(0), RECEIVES);
                let all = received.map(|_| Event::Received).into_iter().chain(events);
                all.for_each(|event| right.handle(event));
                promise_eq!(turn.core.machine, right, sentence);
                if result.is_err_and(|kind| kind != WouldBlock) {
                    promise!(has_gone_to_fail(turn), FAILS);
                }
                turn.input.put_away(false);
            }
        });
    });
}

#[test]
fn generated_fins_are_reported_to_the_machine() {
    const REPORTS: &str = "Reports `FinSent`, or gives the error to `Core::fail`. If the socket would \
        block, as on Windows it can, there is nothing to report.";
    generate(40, |case| {
        let past = case.pick(&[Event::ShutdownWrite, Event::Close(CloseReason::Closed)]);
        let result = if case.one_in(4) { Ok(()) } else { Err(any_error(case)) };
        case.note(format_args!("after {past:?}, report_fin({result:?})"));
        in_a_turn(move |turn, _client| {
            turn.core.machine.handle(past);
            let mut right = turn.core.machine;
            match result {
                Ok(()) => right.handle(Event::FinSent),
                Err(WouldBlock) => {}
                Err(kind) => right.handle(Event::Failed(kind)),
            }
            turn.report_fin(result.map_err(io::Error::from));
            promise_eq!(turn.core.machine, right, REPORTS);
            promise_eq!(has_gone_to_fail(turn), right.has_failed(), REPORTS);
        });
    });
}

#[test]
fn generated_turns_last_until_the_machine_ends_them() {
    let events = [
        Event::Readable,
        Event::Received,
        Event::RequestDrain,
        Event::ShutdownWrite,
        Event::PeerFin,
        Event::Failed(BrokenPipe),
        Event::Close(CloseReason::Closed),
    ];
    generate(100, |case| {
        let pasts = case.list(4, |case| case.pick(&events));
        case.note(format_args!("a turn after {pasts:?}"));
        in_a_turn(move |turn, _client| {
            pasts.iter().chain([&Event::Turn]).for_each(|&event| turn.core.machine.handle(event));
            let end = turn.obey();
            // A machine that has ended a turn says the same again, at most after a `Write`.
            let mut again = std::iter::repeat_with(|| turn.core.machine.next_action());
            promise_eq!(Some(end), again.find(|&action| action != Action::Write), OBEYS);
        });
    });
}

/// Between them, these ends need every action.
#[test]
fn generated_sessions_end_in_the_way_that_the_machine_says() {
    /// Waits for a first byte, and says goodbye.
    struct Polite(bool);
    impl Transport for Polite {
        fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
            let greeting = usize::from(!self.0).min(bytes.len());
            self.0 |= greeting > 0;
            io.deliver(&bytes[greeting..]);
            Ok(())
        }

        fn is_established(&self) -> bool {
            self.0
        }

        fn close(&mut self, _: CloseReason, io: &mut TransportIo) {
            io.write(&wire("goodbye"));
        }
    }
    /// Hands out its session's handle.
    struct Caller(Sender<SessionHandle>);
    impl Handler for Caller {
        fn on_frame(&mut self, session: &mut Session, _: &[u8]) {
            self.0.send(session.handle()).unwrap();
        }
    }
    generate(20, |case| {
        use CloseReason::{Aborted, Closed, IdleTimeout, NoHandshake};
        let reason = case.pick(&[Closed, Aborted, IdleTimeout, NoHandshake]);
        case.note(format_args!("the session is to end with {reason:?}"));
        Simulation::new().depth(0).check(move || {
            let service = builder().threads(1).idle_timeout(2 * SECOND).start()?;
            let (options, (sender, handles)) =
                (SessionOptions::default().transport(|| Polite(false)), channel());
            let make = move || Caller(sender.clone());
            let listener =
                service.listen_with("127.0.0.1:0", LengthPrefixed::default(), options, make)?;
            let client = Client::connect(listener.local_addr());
            if reason == NoHandshake {
                client.half_close();
            } else {
                client.write(&[&b"!"[..], &wire("call me")].concat());
                let handle = handles.recv().unwrap();
                match reason {
                    Closed => handle.close().unwrap(),
                    Aborted => handle.abort(),
                    _ => sim::sleep(2 * SECOND),
                }
                sim::sleep(SECOND);
                promise!(handle.send("too late").is_err(), OBEYS);
            }
            sim::sleep(SECOND);
            let counted = format!("{{reason=\"{reason}\"}} 1");
            promise!(service.metrics().prometheus().contains(&counted), OBEYS);
            match reason {
                Closed => promise_eq!(client.rest(), ["goodbye"], OBEYS),
                NoHandshake => promise_eq!(service.clean_closes(), 1, OBEYS),
                _ => promise_eq!(client.try_recv().is_err(), reason == Aborted, OBEYS),
            }
            Ok(())
        });
    });
}

/// Bytes that are wanted go to `receive`, and so does the end of the stream, as no bytes. That end is
/// then a `PeerFin`.
#[test]
fn a_transport_hears_of_the_end_of_the_stream_and_of_nothing_after_a_close() {
    /// Turns the end of the stream into a frame.
    struct Ending;
    impl Transport for Ending {
        fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
            assert!(!bytes.contains(&b'!'), "input that was to be discarded has been received");
            io.deliver(&if bytes.is_empty() { wire("end") } else { bytes.to_vec() });
            Ok(())
        }
    }
    struct Echo;
    impl Handler for Echo {
        fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
            if frame == b"close" { session.close() } else { session.send(frame) }
        }
    }
    simulated(|_| {
        let (service, _, client) = serve(SessionOptions::default().transport(|| Ending), || Echo);
        let closes = sim::choose(2) == 1;
        if closes {
            client.send("close");
            sim::sleep(SECOND);
            client.send("!");
        }
        client.half_close();
        assert_eq!(client.rest().concat(), if closes { "" } else { "end" });
        until(|| service.clean_closes() == 1);
    });
}

/// Reports `FinSent`, or gives the error to `Core::fail`.
#[test]
fn frames_still_come_after_the_fin_and_then_the_close_is_clean() {
    simulated(|builder| {
        let (sender, frames) = channel();
        let server = Server::start(builder, move |_, frame| sender.send(frame.to_vec()).unwrap());
        let (client, handle) = server.client_with_handle();
        handle.shutdown_write().unwrap();
        assert_eq!(client.rest(), [""; 0]);
        client.send("late");
        client.half_close();
        sim::sleep(SECOND);
        assert_eq!((frames.try_recv(), server.service.clean_closes()), (Ok(b"late".to_vec()), 1));
    });
}
