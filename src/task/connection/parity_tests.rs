//! One suite of behaviour, run on a handler and on a task that do the same.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::time::Duration;

use super::{AsyncHandler, Connection};
use crate::net::tests::fixture::simulated;
use crate::net::{Handler, NetworkService, Session};
use crate::sim::{self, WebSocketClient};
use crate::task::sleep;
use crate::web::{WebSession, WebSocket};

const SECOND: Duration = Duration::from_secs(1);

struct Plain;

impl Handler for Plain {
    fn on_open(&mut self, session: &mut Session) {
        session.send(session.request().unwrap().query("name").unwrap());
    }

    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        match frame {
            b"done" => session.close(),
            b"quit" => session.close_with(4001, "as asked"),
            b"panic" | b"fail" => panic!("as asked"),
            b"feed" => {
                let tick = |_: &mut Self, session: &mut Session, _| {
                    session.send("tick");
                    ControlFlow::Continue(())
                };
                session.repeat(SECOND, tick).unwrap();
            }
            _ => session.send(frame),
        }
    }
}

async fn task(mut connection: Connection) -> io::Result<()> {
    connection.send(connection.request().unwrap().query("name").unwrap()).await?;
    loop {
        match &connection.recv().await?[..] {
            b"done" => return Ok(()),
            b"quit" => connection.close_with(4001, "as asked"),
            b"panic" => panic!("as asked"),
            b"fail" => return Err(io::Error::other("as asked")),
            b"feed" => loop {
                sleep(SECOND).await;
                connection.send("tick").await?;
            },
            frame => connection.send(frame).await?,
        }
    }
}

/// Runs `test` with a client that has been greeted, for each style.
fn on_both(test: fn(&NetworkService, WebSocketClient)) {
    for is_task in [false, true] {
        simulated(move |builder| {
            let (service, codec) =
                (builder.drain_timeout(5 * SECOND).start().unwrap(), WebSocket::server());
            let listener = match is_task {
                true => service.listen("127.0.0.1:0", codec, || AsyncHandler::new(task)),
                false => service.listen("127.0.0.1:0", codec, || Plain),
            };
            let mut client =
                WebSocketClient::connect(listener.unwrap().local_addr(), "/?name=Ada").unwrap();
            assert_eq!(client.read_message().unwrap(), b"Ada");
            test(&service, client);
        });
    }
}

fn close_code(mut client: WebSocketClient) -> Option<u16> {
    while client.read_message().is_ok() {}
    client.close_code()
}

fn after_an_echo(mut client: WebSocketClient, word: &str) -> Option<u16> {
    ["first", word].into_iter().for_each(|text| client.send_text(text).unwrap());
    assert_eq!(client.read_message().unwrap(), b"first");
    close_code(client)
}

#[test]
fn each_end_has_the_same_close_code() {
    on_both(|_, client| assert_eq!(after_an_echo(client, "done"), Some(1000)));
    on_both(|_, client| assert_eq!(after_an_echo(client, "quit"), Some(4001)));
    on_both(|service, client| {
        service.stop_handle().stop();
        assert_eq!(close_code(client), Some(1001));
    });
}

#[test]
fn a_failure_is_1011() {
    for is_task in [false, true] {
        for word in ["panic", "fail"] {
            let service = crate::net::tests::fixture::builder().start().unwrap();
            let listener = match is_task {
                true => {
                    service.listen("127.0.0.1:0", WebSocket::server(), || AsyncHandler::new(task))
                }
                false => service.listen("127.0.0.1:0", WebSocket::server(), || Plain),
            };
            let (connector, to) = (
                service.connector(WebSocket::client("h", "/?name=A")),
                listener.unwrap().local_addr(),
            );
            let (sender, codes) = crate::net::tests::fixture::channel();
            connector.connect(to, Listening(sender)).unwrap().send(word).unwrap();
            assert_eq!(codes.recv().unwrap(), Some(1011));
        }
    }
}

/// Reports the code of the peer's close frame. A simulation fails at any panic, so this one is real.
struct Listening(crate::queue::Sender<Option<u16>>);

impl Handler for Listening {
    fn on_frame(&mut self, _: &mut Session, _: &[u8]) {}

    fn on_close(&mut self, session: &mut Session, _: crate::net::CloseReason) {
        let _ = self.0.send(session.peer_close().map(|close| close.code()));
    }
}

fn fed(mut client: WebSocketClient) -> WebSocketClient {
    client.send_text("feed").unwrap();
    assert_eq!(client.read_message().unwrap(), b"tick");
    client
}

#[test]
fn one_that_only_sends_answers_pings_and_close_frames_and_says_1001_at_a_stop() {
    on_both(|_, client| {
        let mut client = fed(client);
        client.send_text("a frame that a task never takes").unwrap();
        assert!(client.read_message().is_ok());
        client.stream().write_all(b"\x89\x81\0\0\0\0?").unwrap();
        let mut bytes = io::Read::bytes(io::BufReader::new(client.stream())).map(Result::unwrap);
        assert!(bytes.by_ref().take(100).any(|byte| byte == 0x8a), "no pong came");
    });
    on_both(|_, client| {
        let (mut client, began) = (fed(client), sim::now());
        client.close(4002).unwrap();
        assert!(close_code(client) == Some(4002) && sim::now() - began < 3 * SECOND);
    });
    on_both(|service, client| {
        let client = fed(client);
        service.stop_handle().stop();
        assert_eq!(close_code(client), Some(1001));
    });
}
