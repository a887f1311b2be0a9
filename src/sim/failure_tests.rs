//! What a failure says, and that its line replays it.

use std::io::{self, Read, Write};
use std::time::Duration;

use super::{self as sim, Simulation, TcpListener, TcpStream, WebSocketClient};
use crate::net::{Handler, NetworkService, Session};
use crate::web::WebSocket;

/// The client takes one read for the whole greeting.
fn greet() -> io::Result<()> {
    let server = sim::host("server", || TcpListener::bind(13)?.accept()?.0.write_all(b"<hi>\n"));
    match TcpStream::connect(server.addr(13))?.read(&mut [0; 16])? {
        5 => Ok(()),
        _ => Err(io::Error::other("half a <greeting>")),
    }
}

/// The story without its places, which move with this file's lines.
fn without_places(story: &str) -> String {
    let lines = story.lines().map(|line| line.split("failure_tests.rs").next().unwrap().trim_end());
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_story_has_a_column_for_each_host_and_says_where() {
    let story = Simulation::new().run(greet).unwrap_err().to_string();
    let expected = r#"test returned an error: half a <greeting>
found on run 8, with 1 injected fault and no preemption:

     time | test      | server                             where
   0.000s |           | starts
          |           | listens on 0.0.0.0:13
          | connects to port 13 of server
          |           | accepts test
          |           | sends "<hi>\n" to test
          |           | closes its connection to test
          |           | stops listening on 0.0.0.0:13
          |           | exits
          ! SPLIT READ: 1 of 5 bytes
          | reads "<" from server
          | closes with input unread, which resets server
          | exits with an error
          | (half a <greeting>)

replay: STRANDLINE_SIM_REPLAY=s2-r0.1"#;
    assert_eq!(without_places(&story), expected, "\n{story}");
    assert!(story.contains("failure_tests.rs:13"), "{story}");
}

/// The sample of the line's second version.
#[test]
fn a_released_line_replays_however_it_was_pasted() {
    for line in ["s2-r0.3", " \"S2-R0.3\"\r\n"] {
        let failure = Simulation::new().replay(line).run(greet).unwrap_err();
        assert!(failure.to_string().contains("SPLIT READ: 3 of 5 bytes"), "{failure}");
        assert_eq!(failure.replay_line(), "s2-r0.3");
    }
}

#[test]
fn a_line_that_is_malformed_or_does_not_fit_is_not_a_pass() {
    let message = |line| Simulation::new().replay(line).run(greet).unwrap_err().to_string();
    for line in ["", "v1tes-4.1", "s3", "s2-", "s2-r", "s2-é1.1", "s2-r1"] {
        assert!(message(line).starts_with("cannot replay"), "{line}");
    }
    assert!(message("s1-r0.3").contains("version s1, which replays only on the release that"));
    assert!(message("s2-r9.1").contains("does not fit"));
}

#[test]
fn a_hang_says_who_waits_for_what() {
    let failure = Simulation::new().time_limit(Duration::from_secs(60)).run(|| {
        let _listener = TcpListener::bind(1)?;
        TcpStream::connect(sim::Host::current().addr(1))?.read_line().map(drop)
    });
    let story = failure.unwrap_err().to_string();
    assert!(story.starts_with("the run has not ended after 60s"), "{story}");
    assert!(story.contains("60.000s | still waits to read"), "{story}");
}

#[test]
fn a_host_that_returns_an_error_with_no_cause_fails_the_run() {
    let failure = Simulation::new().run(|| {
        sim::host("server", || Err(io::Error::other("no such table")));
        Ok(())
    });
    assert_eq!(failure.unwrap_err().message(), "server returned an error: no such table");
}

#[test]
fn a_long_story_fits_a_screen_and_keeps_its_faults_and_its_end() {
    let failure = Simulation::new().run(|| {
        let server = sim::host("server", || Ok(()));
        (0..100).for_each(sim::note);
        server.crash();
        (100..200).for_each(sim::note);
        panic!("the end");
    });
    let failure = failure.unwrap_err();
    let (short, long) = (failure.to_string(), format!("{failure:#}"));
    assert!(short.lines().count() <= 40, "{short}");
    assert!(
        short.contains("CRASH") && short.contains("(199)") && !short.contains("(50)"),
        "{short}"
    );
    assert!(long.contains("(50)"));
}

#[test]
fn a_failure_that_does_not_repeat_says_so() {
    let first = std::sync::atomic::AtomicBool::new(true);
    let flaky = move || {
        assert!(!first.swap(false, std::sync::atomic::Ordering::SeqCst));
        Ok(())
    };
    assert!(Simulation::new().run(flaky).unwrap_err().to_string().contains("did not fail again"));
}

#[test]
fn the_page_stands_alone_and_keeps_text_as_text() {
    let page = Simulation::new().run(greet).unwrap_err().html();
    assert!(page.contains("class=\"arrow left\"") && page.contains("class=\"fault\""), "{page}");
    assert!(page.contains("&lt;hi&gt;") && page.contains("half a &lt;greeting&gt;"), "{page}");
    assert!(!["<hi>", "<greeting>", "http", "<script"].iter().any(|text| page.contains(text)));
}

#[test]
fn websocket_frames_are_decoded_and_the_full_story_cuts_no_payload() {
    struct Echo;

    impl Handler for Echo {
        fn on_frame(&mut self, session: &mut Session, message: &[u8]) {
            session.send(message);
        }
    }

    let failure = Simulation::new().run(|| {
        let server = sim::host("server", || {
            let service = NetworkService::builder().threads(1).start()?;
            service.listen("0.0.0.0:80", WebSocket::server(), || Echo)?;
            service.run_until_signal()
        });
        let mut client = WebSocketClient::connect(server.addr(80), "/")?;
        for message in ["hi".into(), "m".repeat(300), "n".repeat(70_000)] {
            client.send_text(&message)?;
            assert_eq!(client.read_message()?, message.as_bytes());
        }
        client.close(1000)?;
        assert!(client.read_message().is_err());
        panic!("closed with {:?}", client.close_code());
    });
    let failure = failure.unwrap_err();
    assert!(failure.message().contains("closed with Some(1000)"), "{failure}");
    let (short, full) = (failure.to_string(), format!("{failure:#}"));
    assert!(
        short.contains("sends close 1000 \"\" to server") && !short.contains(&"n".repeat(40)),
        "{short}"
    );
    assert!(
        full.contains("reads text \"hi\" from test") && full.contains("Sec-WebSocket-Version: 13")
    );
    let whole = format!("text \"{}\"", "m".repeat(300));
    assert!(full.contains(&whole) && failure.html().contains(&whole));
}

#[test]
fn a_call_that_the_engine_makes_is_shown_at_the_users_line() {
    let line = line!() + 2;
    let failure = Simulation::new().run(|| {
        crate::store::replace_file("scores", b"new")?;
        panic!("the end");
    });
    let story = failure.unwrap_err().to_string();
    let row = story.lines().find(|row| row.contains("renames")).unwrap();
    // Without debug information, a stack has no lines.
    let can_tell =
        std::backtrace::Backtrace::force_capture().to_string().contains("failure_tests.rs");
    let place = if can_tell { format!("failure_tests.rs:{line}") } else { "replace.rs".into() };
    assert!(row.contains(&place), "{story}");
}
