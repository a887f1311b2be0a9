//! The contract of a turn, on a whole server in the simulator: the last step of chapter 15's exercise.

use std::io;
use std::time::Duration;

use crate::net::tests::fixture::{Server, channel, echo, pattern, serve, simulated, until, wire};
use crate::net::{CloseReason, Handler, Session, SessionOptions, Transport, TransportIo};
use crate::sim;

const SECOND: Duration = Duration::from_secs(1);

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

/// Tells the machine what a read has come to. The socket is `Emptied` if it would block, and after a
/// read that `has_emptied` it.
#[test]
fn a_socket_is_read_until_it_is_empty_and_no_further() {
    simulated(|builder| {
        let server = Server::start(builder, echo);
        let client = server.client();
        // The end of the stream is announced together with these bytes, and not again.
        server.host.unwrap().pause(SECOND);
        client.send(pattern(0, 5000));
        client.half_close();
        assert!(client.recv() == pattern(0, 5000));
        let answered = sim::now();
        assert_eq!(client.rest(), [""; 0]);
        assert!(sim::now() < answered + SECOND, "the end of the stream was left to an alarm");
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

/// So is an error, once it has gone to `Core::fail`.
#[test]
fn a_reset_ends_the_session_with_its_error() {
    simulated(|builder| {
        let server = Server::start(builder, echo);
        let client = server.client();
        client.0.simulated().reset();
        drop(client);
        assert_eq!(server.next_close(), CloseReason::Io(io::ErrorKind::ConnectionReset));
    });
}

/// Sends the FIN, and reports `FinSent`, or gives the error to `Core::fail`.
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
