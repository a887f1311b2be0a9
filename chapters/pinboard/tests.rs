//! The pinboard in the simulator.

// ANCHOR: test
use std::io::{self, Write};

use strandline::sim::{self, Fault, Host, Simulation, TcpStream, WebSocketClient, sometimes};

/// The whole response, which must be a success.
fn post(server: Host, target: &str, cookie: &str, body: &str) -> io::Result<String> {
    let (mut stream, length) = (TcpStream::connect(server.addr(9000))?, body.len());
    write!(stream, "POST {target} HTTP/1.0\r\nCookie: {cookie}\r\n")?;
    write!(stream, "Content-Length: {length}\r\n\r\n{body}")?;
    let response = io::read_to_string(stream)?;
    response.starts_with("HTTP/1.1 20").then_some(response).ok_or(io::ErrorKind::Other.into())
}

#[test]
fn a_note_that_was_confirmed_is_shown_once_whenever_the_power_fails() {
    Simulation::new().with([Fault::Crash, Fault::SlowSync]).seeds(0..300).check(|| {
        let server = sim::host("server", || crate::board::serve("0.0.0.0:9000", "sesame"));
        let Ok(welcome) = post(server, "/login", "", "name=Ada&password=sesame") else {
            return Ok(());
        };
        let cookie = &welcome[welcome.find("token=").unwrap()..][..38];
        let is_confirmed = post(server, "/notes?topic=tea", cookie, "milk").is_ok();
        sometimes("a crash cuts a post short", !is_confirmed);

        sim::calm();
        sim::sleep(std::time::Duration::from_secs(10));
        post(server, "/notes?topic=tea", cookie, "last")?;
        let stream = TcpStream::connect(server.addr(9000))?;
        let mut watcher = WebSocketClient::upgrade(stream, "/?topic=tea", &[("Cookie", cookie)])?;
        let has_milk = watcher.read_message()? == b"Ada: milk";
        sometimes("a note is stored and its answer is lost", has_milk && !is_confirmed);
        assert!(has_milk || !is_confirmed, "a confirmed note was lost");
        assert!(!has_milk || watcher.read_message()? == b"Ada: last", "a note came twice");
        assert!(WebSocketClient::connect(server.addr(9000), "/?topic=tea").is_err());
        Ok(())
    });
}
// ANCHOR_END: test
