//! A client that speaks the wire format by hand, and what it is told.

use std::io::Write;

use super::*;
use crate::relay::ProxyProtocol;

/// Echoes, and reports all that happens to it.
struct Reporter(Sender<String>);

impl Handler for Reporter {
    fn on_open(&mut self, session: &mut Session) {
        let _ = self.0.send(format!("open {:?}", session.protocol()));
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.send(frame);
    }

    fn on_away(&mut self, _: &mut Session) {
        let _ = self.0.send("away".into());
    }

    fn on_back(&mut self, _: &mut Session) {
        let _ = self.0.send("back".into());
    }

    fn on_close(&mut self, _: &mut Session, reason: CloseReason) {
        let _ = self.0.send(reason.to_string());
    }
}

struct Site(NetworkService, SocketAddr, Receiver<String>);

const FIRST: &str = "0123456789abcdef0123456789abcdef";

impl Site {
    fn start(builder: ServiceBuilder) -> Self {
        let (service, (sender, reports)) = (builder.start().unwrap(), channel());
        let codec = WebSocket::server().resumable(Duration::from_secs(20)).protocol("chat");
        let options = SessionOptions::default().max_per_address(1).high_watermark(5000);
        let listener =
            service.listen_with("127.0.0.1:0", codec, options, move || Reporter(sender.clone()));
        Self(service, listener.unwrap().local_addr(), reports)
    }

    fn greet(&self, greeting: &str) -> WebSocketClient {
        let offer = [("Sec-WebSocket-Protocol", "strandline.resume.v1+chat, chat")];
        let mut client =
            WebSocketClient::upgrade(TcpStream::connect(self.1).unwrap(), "/", &offer).unwrap();
        client.send_text(&format!("\0{greeting}")).unwrap();
        client
    }

    /// The connection, and the token that it was welcomed with. The server's count must be `count`.
    fn welcomed(&self, greeting: &str, count: u64) -> (WebSocketClient, String) {
        let mut client = self.greet(greeting);
        let welcome = String::from_utf8(client.read_message().unwrap()).unwrap();
        let token =
            welcome.strip_prefix("\0welcome ").unwrap().strip_suffix(&format!(" {count} 20000"));
        (client, token.unwrap().to_owned())
    }

    fn refuses(&self, greeting: &str) -> Option<u16> {
        let mut client = self.greet(greeting);
        client.read_message().err().and(client.close_code())
    }

    #[track_caller]
    fn reports(&self, expected: &[&str]) {
        assert_eq!(expected.iter().map(|_| self.2.recv().unwrap()).collect::<Vec<_>>(), expected);
    }
}

/// This is the sample of version 1.
#[test]
fn the_wire_format_is_as_documented_and_a_token_changes_at_each_resumption() {
    simulated(|builder| {
        let site = Site::start(builder);
        // The first welcome is never seen, so the client starts again.
        let (_unheard, token) = site.welcomed(&format!("start {FIRST}"), 0);
        let (mut old, again) = site.welcomed(&format!("start {FIRST}"), 0);
        assert_eq!(token, again);
        site.reports(&["open Some(\"chat\")", "away", "back"]);
        old.send_text("one").unwrap();
        while old.read_message().unwrap() != b"one" {}
        for text in ["\0data", "\0two", "\0newest", "three", "\0ask 1"] {
            old.send_text(text).unwrap();
        }
        while old.read_message().unwrap() != b"\0ack 2" {}

        let (mut new, next) = site.welcomed(&format!("resume {token} 1"), 2);
        assert_eq!(
            [(); 3].map(|()| new.read_message().unwrap()),
            [&b"\0data"[..], b"\0two", b"three"]
        );
        let _ = old.close(1000);
        new.send_text("\0ask 3").unwrap();
        while new.read_message().unwrap() != b"\0ack 2" {}
        site.reports(&["away", "back"]);

        for stale in [FIRST, &token, &"f".repeat(32)] {
            assert_eq!(site.refuses(&format!("resume {stale} 0")), Some(3410));
        }
        assert_eq!(site.refuses("resume short 0"), Some(1002));
        drop(new);
        let dropped = sim::now();
        site.reports(&["away", "lost"]);
        assert_eq!((sim::now() - dropped).as_secs(), 20);
        // A return in the very turn in which the session ends is only closed, and the client tries again.
        thread::sleep(Duration::from_secs(1));
        assert_eq!(site.refuses(&format!("resume {next} 3")), Some(3410));
        until(|| site.0.session_count() == 0);
    });
}

#[test]
fn a_return_ends_the_grace_period() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (_, token) = site.welcomed(&format!("start {FIRST}"), 0);
        site.reports(&["open Some(\"chat\")", "away"]);
        let (mut client, _) = site.welcomed(&format!("resume {token} 0"), 0);
        thread::sleep(Duration::from_secs(25));
        client.send_text("still here").unwrap();
        while client.read_message().unwrap() != b"still here" {}
    });
}

#[test]
fn a_plain_client_needs_no_special_code_and_its_drop_is_its_end() {
    simulated(|builder| {
        let site = Site::start(builder);
        let mut client = WebSocketClient::connect(site.1, "/").unwrap();
        client.send_text("\0ask 0").unwrap();
        assert_eq!(client.read_message().unwrap(), b"\0ask 0");
        drop(client);
        site.reports(&["open None", "peer_closed"]);
    });
}

#[test]
fn one_session_too_many_is_closed_at_once_and_a_page_that_gives_up_is_lost() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (mut first, _) = site.welcomed(&format!("start {FIRST}"), 0);
        let (mut second, _) = site.welcomed(&format!("start {}", "f".repeat(32)), 0);
        assert!(second.read_message().is_err() && second.close_code() == Some(1013));
        first.close(3410).unwrap();
        site.reports(&["open Some(\"chat\")", "lost"]);
    });
}

#[test]
fn what_is_kept_is_charged_and_bounded_and_a_stop_does_not_wait_for_who_is_away() {
    simulated(|builder| {
        let site = Site::start(builder);
        let (mut client, _) = site.welcomed(&format!("start {FIRST}"), 0);
        client.send_binary(&[1; 6000]).unwrap();
        until(|| metric(site.0.metrics(), "strandline_buffered_bytes") >= 6000);
        client.send_binary(&[1; 6000]).unwrap();
        site.reports(&["open Some(\"chat\")", "slow_consumer"]);
        until(|| site.0.session_count() == 0);

        drop(site.welcomed(&format!("start {FIRST}"), 0));
        site.reports(&["open Some(\"chat\")", "away"]);
        let began = sim::now();
        site.0.stop().unwrap();
        site.reports(&["stopped"]);
        assert!(sim::now() - began < Duration::from_secs(1));
    });
}

#[test]
fn a_stream_is_confirmed_while_the_peers_frames_wait_and_a_cut_after_its_end_is_told() {
    simulated(|builder| {
        let (service, (sender, ends)) =
            (builder.high_watermark(400_000).pause_mark(9000).start().unwrap(), channel());
        let codec = WebSocket::server().resumable(FOR_EVER);
        let listener = service.listen_async("127.0.0.1:0", codec, async move |mut connection| {
            for _ in 0..200 {
                connection.send([0xff; 5000]).await?;
            }
            connection.handle().shutdown_write()?;
            while connection.recv().await.map_err(|end| sender.send(end)).is_ok() {}
            Ok(())
        });
        let site = Site(service, listener.unwrap().local_addr(), channel().1);
        let offer = [("Sec-WebSocket-Protocol", "strandline.resume.v1")];
        let mut client =
            WebSocketClient::upgrade(TcpStream::connect(site.1).unwrap(), "/", &offer).unwrap();
        client.send_text(&format!("\0start {FIRST}")).unwrap();
        client.read_message().unwrap();
        (0..8).for_each(|_| client.send_binary(&[1; 5000]).unwrap());
        for count in 1..=200 {
            while client.read_message().unwrap().len() != 5000 {}
            client.send_text(&format!("\0ack {count}")).unwrap();
        }
        // The server's close frame goes out, and is never answered.
        thread::sleep(Duration::from_secs(1));
        client.stream().close_write().unwrap();
        assert_eq!(ends.recv().unwrap(), crate::task::RecvError::Ended(CloseReason::Lost));
    });
}

#[test]
fn a_full_service_accepts_a_return_and_then_has_no_place_to_spare() {
    simulated(|builder| {
        let site = Site::start(builder.max_connections(1));
        let (_, mut token) = site.welcomed(&format!("start {FIRST}"), 0);
        site.reports(&["open Some(\"chat\")"]);
        for is_last in [false, false, true] {
            site.reports(&["away"]);
            let (_client, next) = site.welcomed(&format!("resume {token} 0"), 0);
            site.reports(&["back"]);
            token = next;
            if is_last {
                let _newcomer = TcpStream::connect(site.1).unwrap();
                thread::sleep(Duration::from_secs(1));
                assert_eq!(site.0.session_count(), 1);
            }
        }
    });
}

#[test]
fn a_session_that_comes_back_from_another_address_counts_there() {
    simulated(|builder| {
        let (service, (sender, reports)) = (builder.start().unwrap(), channel());
        let codec = WebSocket::server().resumable(Duration::from_secs(20));
        let options =
            SessionOptions::default().max_per_address(1).transport(ProxyProtocol::default);
        let listener =
            service.listen_with("127.0.0.1:0", codec, options, move || Reporter(sender.clone()));
        let site = Site(service, listener.unwrap().local_addr(), reports);
        let greet = |from: &str, greeting: String| {
            let mut stream = TcpStream::connect(site.1).unwrap();
            write!(stream, "PROXY TCP4 {from} 127.0.0.1 1000 80\r\n").unwrap();
            let offer = [("Sec-WebSocket-Protocol", "strandline.resume.v1")];
            let mut client = WebSocketClient::upgrade(stream, "/", &offer).unwrap();
            client.send_text(&format!("\0{greeting}")).unwrap();
            let welcome = String::from_utf8(client.read_message().unwrap()).unwrap();
            (client, welcome.split(' ').nth(1).unwrap().to_owned())
        };
        let (_, token) = greet("192.0.2.7", format!("start {FIRST}"));
        let _moved = greet("192.0.2.8", format!("resume {token} 0"));
        site.reports(&["open None", "away", "back"]);
        let _newcomer = greet("192.0.2.7", format!("start {}", "e".repeat(32)));
        site.reports(&["open None"]);
        let (mut refused, _) = greet("192.0.2.8", format!("start {}", "f".repeat(32)));
        assert!(refused.read_message().is_err() && refused.close_code() == Some(1013));
    });
}
