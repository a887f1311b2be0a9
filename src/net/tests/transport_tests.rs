//! A transport with a handshake, state in both directions, answers of its own and a last word.

use std::io::{self, ErrorKind, Read};
use std::net::TcpListener;
use std::sync::mpsc;
use std::time::Duration;

use super::fixture::{Client, HANG, builder, pattern, serve, simulated, until, wire};
use super::stream::Stream;
use crate::net::{
    CloseReason, Handler, LengthPrefixed, Room, Session, SessionOptions, Transport, TransportIo,
};

/// Each side first sends `+`. After that, the nth byte in each direction has n added to it.
#[derive(Default)]
struct Cipher {
    is_established: bool,
    sent: u8,
    received: u8,
}

impl Transport for Cipher {
    fn start(&mut self, io: &mut TransportIo) {
        io.write(b"+");
    }

    fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
        for &mut byte in bytes {
            if self.is_established {
                io.deliver(&[byte.wrapping_sub(self.received)]);
                self.received = self.received.wrapping_add(1);
            } else if byte == b'+' {
                self.is_established = true;
            } else {
                return Err(io::Error::new(ErrorKind::InvalidData, "not our protocol"));
            }
        }
        Ok(())
    }

    fn send(&mut self, bytes: &[u8], io: &mut TransportIo) {
        for byte in bytes {
            io.write(&[byte.wrapping_add(self.sent)]);
            self.sent = self.sent.wrapping_add(1);
        }
        assert!(!bytes.windows(6).any(|six| six == b"poison"), "this transport cannot send that");
    }

    fn close(&mut self, reason: CloseReason, io: &mut TransportIo) {
        if self.is_established {
            self.send(&wire(reason.to_string()), io);
        }
    }

    fn is_established(&self) -> bool {
        self.is_established
    }
}

fn ciphered(layers: usize) -> SessionOptions {
    (0..layers).fold(SessionOptions::default(), |options, _| options.transport(Cipher::default))
}

/// Answers a frame in each of the four ways that there are.
struct EveryWay(Room);

impl Handler for EveryWay {
    fn on_open(&mut self, session: &mut Session) {
        assert!(session.transport::<Cipher>().is_some_and(|cipher| cipher.is_established));
        self.0.join(session.handle());
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.send(frame);
        session.broadcast("listener");
        self.0.broadcast("room");
        session.handle().send("handle").unwrap();
    }
}

fn every_way() -> impl Fn() -> EveryWay {
    let room = Room::new(LengthPrefixed::default());
    move || EveryWay(room.clone())
}

/// Passes on what it hears, and an empty frame at the close.
struct Listen(mpsc::Sender<Vec<u8>>);

impl Handler for Listen {
    fn on_frame(&mut self, _: &mut Session, frame: &[u8]) {
        let _ = self.0.send(frame.to_vec());
    }

    fn on_close(&mut self, _: &mut Session, _: CloseReason) {
        let _ = self.0.send(Vec::new());
    }
}

#[test]
fn all_output_passes_through_one_transport_or_a_stack_of_them() {
    for layers in [1, 2] {
        let (service, listener, _) = serve(ciphered(layers), every_way());
        let connector = service.connector(LengthPrefixed::default()).options(ciphered(layers));
        let (sender, heard) = mpsc::channel();
        let handle = connector.connect(listener.local_addr(), Listen(sender)).unwrap();
        let large = pattern(1, 200_000);
        handle.send(&large).unwrap();
        for expected in [&large[..], b"listener", b"room", b"handle"] {
            assert!(heard.recv_timeout(HANG).unwrap() == expected);
        }
    }
}

#[test]
fn nothing_is_sent_during_the_handshake_and_the_transport_has_the_last_word() {
    let (service, listener, client) = serve(ciphered(1), every_way());
    (&client.0).read_exact(&mut [0]).unwrap();
    listener.broadcast("too early");
    assert_eq!(service.find(1.into()), None);
    client.write(b"+");
    client.half_close();
    let mut rest = Vec::new();
    (&client.0).read_to_end(&mut rest).unwrap();
    let plain: Vec<u8> = rest.iter().zip(0..).map(|(byte, n)| byte.wrapping_sub(n)).collect();
    assert_eq!(plain, wire("peer_closed"));
}

#[test]
fn a_handshake_that_fails_or_takes_too_long_calls_no_handler() {
    simulated(|_| {
        let (sender, heard) = mpsc::channel();
        let options = ciphered(1).handshake_timeout(Duration::from_secs(1));
        let (service, listener, silent) = serve(options, move || Listen(sender.clone()));
        let wrong = Client::connect(listener.local_addr());
        wrong.write(b"GET /");
        for client in [silent, wrong] {
            assert_eq!(io::read_to_string(&client.0).unwrap(), "+");
        }
        until(|| service.session_count() == 0);
        assert!(heard.try_recv().is_err());
        assert!(service.metrics().prometheus().contains("{reason=\"no_handshake\"} 2"));
    });
}

#[test]
fn a_connect_fails_with_the_error_of_its_handshake() {
    let (server, service) = (TcpListener::bind("127.0.0.1:0").unwrap(), builder().start().unwrap());
    let (sender, outcome) = mpsc::channel();
    let connector = service.connector(LengthPrefixed::default()).options(ciphered(1));
    let (address, handler) = (server.local_addr().unwrap(), Listen(mpsc::channel().0));
    connector.connect_then(address, handler, move |result| sender.send(result).unwrap());
    let peer = Client(Stream::Real(server.accept().unwrap().0));
    peer.write(b"220 mail");
    assert_eq!(outcome.recv_timeout(HANG).unwrap().unwrap_err().to_string(), "not our protocol");
}

#[test]
fn a_transport_that_panics_costs_its_session_and_leaves_no_bytes_for_another() {
    let service = builder().threads(1).start().unwrap();
    let codec = LengthPrefixed::default();
    let listener = service.listen_with("127.0.0.1:0", codec.clone(), ciphered(1), every_way());
    let address = listener.unwrap().local_addr();
    let (poisoner, (sender, heard)) = (Client::connect(address), mpsc::channel());
    let bytes = wire("poison").into_iter().zip(0..).map(|(byte, n)| byte.wrapping_add(n));
    poisoner.write(&[b'+'].into_iter().chain(bytes).collect::<Vec<_>>());
    until(|| service.metrics().prometheus().contains("{reason=\"panicked\"} 1"));

    let connector = service.connector(codec).options(ciphered(1));
    connector.connect(address, Listen(sender)).unwrap().send("healthy").unwrap();
    assert_eq!(heard.recv_timeout(HANG).unwrap(), b"healthy");
}
