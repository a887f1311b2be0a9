use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use super::{Client, Stop, Trial};

/// A client under a rule, and the server's end of its connection.
fn pair(patience: Duration) -> (Client, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let trial = Trial::at(listener.local_addr().unwrap(), patience);
    trial.rule("Be right.");
    (trial.connect("ada").unwrap(), listener.accept().unwrap().0)
}

const LONG: Duration = Duration::from_secs(60);

#[test]
fn a_failure_shows_the_rule_and_what_was_sent_expected_and_received() {
    let (mut client, mut server) = pair(LONG);
    server.write_all(b"\x1b[2J\n").unwrap();
    let shown = r#"Be right.

  ada    sent      "ping\r\n"
  ada    expected  "pong\n"
  ada    received  "\x1b[2J\n""#;
    assert_eq!(client.ask("ping\r\n", "pong\n"), Err(Stop::Wrong(shown.to_owned())));
}

#[test]
fn a_long_reply_is_shown_from_where_it_goes_wrong() {
    let (mut client, mut server) = pair(LONG);
    server.write_all(("a".repeat(2000) + "x").as_bytes()).unwrap();
    let stop = client.expect("a".repeat(2000) + "b").unwrap_err();
    assert!(stop.message().ends_with(r#"from byte 1,988: "aaaaaaaaaaaax""#), "{stop:?}");
}

#[test]
fn half_a_reply_is_shown_with_how_it_ended() {
    let (mut client, mut server) = pair(LONG);
    server.write_all(b"po").unwrap();
    drop(server);
    let stop = client.expect("pong").unwrap_err();
    assert!(stop.message().ends_with(r#""po", and then the end of the connection"#), "{stop:?}");
}

#[test]
fn a_silent_server_is_a_timeout_and_not_a_close() {
    let (mut client, _server) = pair(Duration::from_millis(10));
    assert!(matches!(client.expect("pong"), Err(Stop::TimedOut(_))));
    assert!(matches!(client.expect_end(), Err(Stop::TimedOut(_))));
}

#[test]
fn bytes_after_the_expected_ones_are_kept_for_the_next_expectation() {
    let (mut client, mut server) = pair(LONG);
    server.write_all(b"one\ntwo\nextra").unwrap();
    client.expect("one\n").unwrap();
    assert_eq!(client.line("any line", |_| true).unwrap(), b"two\n");
    assert!(matches!(client.expect_end(), Err(Stop::Wrong(why)) if why.contains("extra")));
}
