//! WebSocket on the engine, against plain sockets whose bytes are written by hand.

use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::time::Duration;

use super::fixture::*;
use super::{Message, Response, WebSession, WebSocket};
use crate::net::tests::fixture::{Client, HANG, builder, channel, pattern, simulated};
use crate::net::{
    CloseReason, Handler, NetworkService, ServiceBuilder, Session, SessionOptions, Transport,
    TransportIo,
};
use crate::queue::{Receiver, Sender};
use crate::sim;

/// Echoes, obeys a few words, and reports all that happens to it.
struct Reporter(Sender<String>);

impl Handler for Reporter {
    fn on_open(&mut self, session: &mut Session) {
        let asked = session.request().map(|request| (request.path(), request.header("Cookie")));
        let _ = self.0.send(format!("open {asked:?} {:?}", session.protocol()));
    }

    fn on_frame(&mut self, session: &mut Session, message: &[u8]) {
        assert!(session.request().is_none(), "the request is kept");
        match message {
            b"quit" => session.close_with(4001, "as asked"),
            b"panic" => panic!("as asked"),
            [b'!', rest @ ..] => session.broadcast(rest),
            _ => session.send(message),
        }
    }

    fn on_close(&mut self, session: &mut Session, reason: CloseReason) {
        let theirs = session.peer_close().map(|close| (close.code(), close.reason()));
        let _ = self.0.send(format!("{reason} {theirs:?}"));
    }
}

struct Server {
    service: NetworkService,
    address: SocketAddr,
    reports: Receiver<String>,
}

impl Server {
    fn start(codec: WebSocket) -> Self {
        Self::with(builder(), codec, SessionOptions::default().handshake_timeout(HANG))
    }

    fn with(builder: ServiceBuilder, codec: WebSocket, options: SessionOptions) -> Self {
        let (service, (sender, reports)) = (builder.start().unwrap(), channel());
        let make = move || Reporter(sender.clone());
        let address =
            service.listen_with("127.0.0.1:0", codec, options, make).unwrap().local_addr();
        Self { service, address, reports }
    }

    /// A client whose handshake is done, and which sent `early` along with its request.
    fn client(&self, early: &[u8]) -> Client {
        let client = Client::connect(self.address);
        client.write(&[upgrade("/", "").as_bytes(), early].concat());
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(take(&client, 1));
        }
        assert!(head.starts_with(b"HTTP/1.1 101 ") && self.report().starts_with("open"));
        client
    }

    fn ask(&self, request: &str) -> String {
        let client = Client::connect(self.address);
        client.write(request.as_bytes());
        io::read_to_string(&client.0).unwrap()
    }

    fn report(&self) -> String {
        self.reports.recv_timeout(HANG).unwrap()
    }
}

fn take(client: &Client, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    (&client.0).read_exact(&mut bytes).unwrap();
    bytes
}

#[track_caller]
fn expect(client: &Client, frame: Vec<u8>) {
    assert!(take(client, frame.len()) == frame, "other bytes came");
}

/// Checks that a close frame with `code` comes, and then a FIN.
#[track_caller]
fn expect_close(client: Client, code: u16) {
    let mut rest = Vec::new();
    (&client.0).read_to_end(&mut rest).unwrap();
    assert_eq!(rest, plain(CLOSE, &[&code.to_be_bytes(), &rest[4..]].concat()));
}

#[test]
fn a_message_goes_out_as_text_if_it_can_unless_the_codec_says_otherwise() {
    let sent = [masked(BINARY, b"a"), masked(TEXT, b"b"), masked(BINARY, b"\xff")].concat();
    for (codec, types) in [
        (WebSocket::server(), [TEXT, TEXT, BINARY]),
        (WebSocket::server().binary(), [BINARY; 3]),
        (WebSocket::server().typed(), [BINARY, TEXT, BINARY]),
    ] {
        let server = Server::start(codec);
        let client = server.client(&sent);
        for (first, payload) in types.into_iter().zip([b"a", b"b", b"\xff"]) {
            expect(&client, plain(first, payload));
        }
    }
}

#[test]
fn messages_keep_their_order_around_a_pong_also_over_another_transport() {
    struct Unchanged;

    impl Transport for Unchanged {
        fn receive(&mut self, bytes: &mut [u8], io: &mut TransportIo) -> io::Result<()> {
            io.deliver(bytes);
            Ok(())
        }
    }

    // The first message stays in the read buffer, and the one behind the pong is copied.
    let sent = [masked(TEXT, b"one"), masked(PONG, b""), masked(TEXT, b"two")].concat();
    for options in [SessionOptions::default(), SessionOptions::default().transport(|| Unchanged)] {
        let server = Server::with(builder(), WebSocket::server(), options);
        expect(&server.client(&sent), [plain(TEXT, b"one"), plain(TEXT, b"two")].concat());
    }
}

#[test]
fn an_idle_session_pays_56_bytes_at_most_for_its_transport() {
    assert!(size_of::<super::state::WebSocketTransport>() <= 56);
}

#[test]
fn a_typed_frame_is_a_message_and_back() {
    for message in [Message::Text("é"), Message::Text(""), Message::Binary(b"\xff")] {
        assert_eq!(Message::from_frame(&message.to_frame()), Some(message));
    }
    assert_eq!([&b""[..], b"\x09ping", b"\x01\xff"].map(Message::from_frame), [None; 3]);
}

#[test]
fn a_message_of_the_greatest_size_comes_back_and_a_longer_one_gets_1009() {
    let server = Server::start(WebSocket::server().binary());
    let (client, message) = (server.client(b""), pattern(0, 1 << 20));
    client.write(&[masked(BINARY_MORE, &message[..9]), masked(LAST, &message[9..])].concat());
    expect(&client, plain(BINARY, &message));
    client.write(&[&masked(BINARY_MORE, b"x"), &masked(LAST, &message)[..14]].concat());
    expect_close(client, 1009);
    assert_eq!(server.report(), "bad_frame None");
}

#[test]
fn a_broadcast_reaches_open_sessions_and_none_that_is_in_its_handshake() {
    let server = Server::start(WebSocket::server());
    let (waiting, listener) = (Client::connect(server.address), server.client(b""));
    let speaker = server.client(&masked(TEXT, b"!all"));
    expect(&speaker, plain(TEXT, b"all"));
    expect(&listener, plain(TEXT, b"all"));
    waiting.write(upgrade("/", "").as_bytes());
    expect(&waiting, b"HTTP/1.1 101 ".to_vec());
}

#[test]
fn each_way_to_end_has_its_close_code_after_the_replies_that_are_owed() {
    let server = Server::start(WebSocket::server());
    for (last, code, report) in [
        (masked(CLOSE, &closing(4000, "bye")), 4000, "peer_closed Some((4000, \"bye\"))"),
        (masked(TEXT, b"quit"), 4001, "closed None"),
        (masked(TEXT, b"panic"), 1011, "panicked None"),
        (masked(TEXT, b"\xff"), 1007, "bad_frame None"),
        (plain(TEXT, b"bare"), 1002, "bad_frame None"),
        (masked(TEXT_MORE, b"half"), 1002, "truncated None"),
        (masked(TEXT, b"half")[..8].to_vec(), 1002, "truncated None"),
        (Vec::new(), 1000, "peer_closed None"),
    ] {
        let client = server.client(&[masked(TEXT, b"owed"), last].concat());
        client.half_close();
        expect(&client, plain(TEXT, b"owed"));
        expect_close(client, code);
        assert_eq!(server.report(), report);
    }
    let client = server.client(b"");
    server.service.stop_handle().stop();
    expect_close(client, 1001);
}

#[test]
fn a_ping_is_answered_and_a_silent_client_stays_for_as_long_as_it_answers_pings() {
    simulated(|builder| {
        let options = SessionOptions::default().idle_timeout(Duration::from_secs(2));
        let server = Server::with(builder, WebSocket::server(), options);
        let client = server.client(&masked(PING, b"there?"));
        expect(&client, plain(PONG, b"there?"));
        for _ in 0..5 {
            expect(&client, plain(PING, b""));
            client.write(&masked(PONG, b""));
        }
        expect(&client, plain(PING, b""));
        assert_eq!(server.report(), "idle_timeout None");
    });
}

#[test]
fn pages_and_refusals_are_answered_with_no_handler_and_no_reset() {
    let codec = WebSocket::server().page("/", "text/html", "<p>hi").on_request(|request| {
        if request.path() == "/" { Ok(()) } else { Err(Response::text(401, "Who?")) }
    });
    let server = Server::start(codec);
    let page = server.ask("GET /?room=a HTTP/1.0\r\n\r\n");
    assert!(page.starts_with("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"), "{page}");
    assert_eq!(server.ask("HEAD / HTTP/1.0\r\n\r\n").len() + "<p>hi".len(), page.len());
    for (request, status) in [
        ("GET /other HTTP/1.0\r\n\r\n".to_owned(), 404),
        ("hello\n".to_owned(), 400),
        (upgrade("/secret", ""), 401),
        (upgrade("/", "Origin: http://other.test\r\n"), 403),
        (upgrade("/", &format!("Cookie: {}\r\n", "x".repeat(1 << 20))), 431),
    ] {
        let answer = server.ask(&request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{answer}");
        assert_eq!(answer.matches("HTTP/1.1 4").count(), 1);
    }
    assert!(server.reports.try_recv().is_err());
}

#[test]
fn a_request_has_10_s_however_it_trickles_in() {
    simulated(|builder| {
        let server = Server::with(builder, WebSocket::server(), SessionOptions::default());
        assert_eq!(server.ask(""), "");

        let (client, began) = (Client::connect(server.address), sim::now());
        client.write(b"GET / HTTP/1.1\r\n");
        sim::sleep(Duration::from_secs(9));
        client.write(b"Host: game.test\r\n");
        assert!(io::read_to_string(&client.0).unwrap().starts_with("HTTP/1.1 408 "));
        assert!((9_900..11_000).contains(&(sim::now() - began).as_millis()));
    });
}

#[test]
fn our_client_and_our_server_agree_on_a_subprotocol_and_hear_each_others_close() {
    let server = Server::start(WebSocket::server().protocol("v2").protocol("v1"));
    let codec = WebSocket::client("game.test", "/chat?a=b").protocol("v1").header("Cookie", "c=d");
    let (connector, (sender, reports)) = (server.service.connector(codec), channel());
    let client = connector.connect(server.address, Reporter(sender)).unwrap();
    assert_eq!(server.report(), r#"open Some(("/chat", Some("c=d"))) Some("v1")"#);
    client.send("quit").unwrap();
    let reports = [(); 2].map(|()| reports.recv_timeout(HANG).unwrap());
    assert_eq!(reports, [r#"open None Some("v1")"#, r#"peer_closed Some((4001, "as asked"))"#]);
}

#[test]
fn a_client_that_is_refused_is_told_the_status() {
    let server =
        Server::start(WebSocket::server().on_request(|_| Err(Response::text(503, "Full"))));
    let connector = server.service.connector(WebSocket::client("game.test", "/"));
    let error = connector.connect(server.address, Reporter(channel().0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    assert!(error.to_string().contains("503 Service Unavailable"), "{error}");
}
