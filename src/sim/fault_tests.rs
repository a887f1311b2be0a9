//! Each fault does what it says, and a scenario can cause it.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{self as sim, Fault, Host, Simulation, TcpListener, TcpStream};
use crate::store::fs::{self, File};

const SECOND: Duration = Duration::from_secs(1);

/// What `scenario` returns in every run with at most `depth` faults of these kinds.
fn outcomes<T: Ord + Send + 'static>(
    faults: &[Fault],
    depth: usize,
    scenario: fn() -> io::Result<T>,
) -> Vec<Result<T, ErrorKind>> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let theirs = Arc::clone(&seen);
    let simulation = Simulation::new().without(Fault::ALL).with(faults).depth(depth).preemptions(0);
    let report = simulation.check(move || {
        let outcome = scenario().map_err(|error| error.kind());
        theirs.lock().unwrap().insert(outcome);
        Ok(())
    });
    assert!(report.is_exhaustive());
    std::mem::take(&mut *seen.lock().unwrap()).into_iter().collect()
}

fn echo_host() -> Host {
    sim::host("echo", || {
        let listener = TcpListener::bind(7)?;
        while let Ok((mut stream, _)) = listener.accept() {
            let _ = io::copy(&mut stream.try_clone()?, &mut stream);
        }
        Ok(())
    })
}

/// The milliseconds until a line has come back.
fn round_trip() -> io::Result<u128> {
    let mut stream = TcpStream::connect(echo_host().addr(7))?;
    stream.write_all(b"hi\n")?;
    stream.read_line().map(|_| sim::now().as_millis())
}

/// What the file `name` holds after `write` and a crash.
fn after_a_crash(name: &str, write: fn() -> io::Result<()>) -> io::Result<String> {
    let (name, kept) = (name.to_owned(), Arc::new(Mutex::new(None)));
    let theirs = Arc::clone(&kept);
    let server = sim::host("server", move || {
        let contents = fs::read(&name).map(|bytes| bytes.escape_ascii().to_string());
        let is_first = theirs.lock().unwrap().replace(contents).is_none();
        if is_first { write() } else { Ok(()) }
    });
    server.crash();
    server.start();
    kept.lock().unwrap().take().unwrap()
}

fn texts<const N: usize>(texts: [&str; N]) -> Vec<Result<String, ErrorKind>> {
    texts.map(|text| Ok(text.to_owned())).into()
}

#[test]
fn a_read_is_split_at_every_place_and_writes_are_joined() {
    let first_read = outcomes(&[Fault::SplitRead], 1, || {
        let listener = TcpListener::bind(1)?;
        let mut near = TcpStream::connect(Host::current().addr(1))?;
        near.write_all(b"ab").and_then(|()| near.write_all(b"cd"))?;
        listener.accept()?.0.read(&mut [0; 16])
    });
    assert_eq!(first_read, [Ok(1), Ok(2), Ok(3), Ok(4)]);
}

#[test]
fn faults_that_cost_time_lose_nothing() {
    assert_eq!(outcomes(&[Fault::Delay], 1, round_trip), [0, 1, 100, 2000].map(Ok));
    assert_eq!(outcomes(&[Fault::FullBacklog], 1, round_trip), [0, 1000].map(Ok));
    assert_eq!(outcomes(&[Fault::Partition], 1, round_trip), [0, 100, 5000, 60_000].map(Ok));
}

#[test]
fn faults_that_break_a_connection_say_how() {
    use ErrorKind::{ConnectionRefused, ConnectionReset};
    assert_eq!(outcomes(&[Fault::Reset], 1, round_trip), [Ok(0), Err(ConnectionReset)]);
    assert_eq!(outcomes(&[Fault::RefusedConnect], 1, round_trip), [Ok(0), Err(ConnectionRefused)]);
    assert!(outcomes(&[Fault::NoDescriptors], 1, round_trip).contains(&Err(ErrorKind::Other)));
    assert!(outcomes(&[Fault::Crash], 1, round_trip).contains(&Err(ConnectionReset)));
    assert!(outcomes(&[Fault::Kill], 1, round_trip).contains(&Err(ErrorKind::UnexpectedEof)));
}

#[test]
fn a_paused_or_partitioned_host_answers_afterwards() {
    Simulation::new().depth(0).check(|| {
        let echo = echo_host();
        let mut stream = TcpStream::connect(echo.addr(7))?;
        echo.pause(5 * SECOND);
        stream.write_all(b"one\n")?;
        assert_eq!((stream.read_line()?, sim::now().as_secs()), ("one".into(), 5));

        echo.partition(Host::current());
        stream.write_all(b"two\n")?;
        stream.set_timeout(Some(SECOND));
        assert_eq!(stream.read_line().unwrap_err().kind(), ErrorKind::WouldBlock);
        assert_eq!(TcpStream::connect(echo.addr(7)).unwrap_err().kind(), ErrorKind::TimedOut);
        echo.heal(Host::current());
        assert_eq!(stream.read_line()?, "two");
        Ok(())
    });
}

#[test]
fn a_backlog_that_nobody_accepts_from_fills_up() {
    Simulation::new().depth(0).check(|| {
        let _listener = TcpListener::bind(1)?;
        let connect = || TcpStream::connect(Host::current().addr(1));
        let _waiting = (0..128).map(|_| connect()).collect::<io::Result<Vec<_>>>()?;
        assert_eq!(connect().unwrap_err().kind(), ErrorKind::TimedOut);
        Ok(())
    });
}

#[test]
fn a_crash_keeps_the_synced_bytes_and_any_start_of_the_others() {
    let scenario = || {
        after_a_crash("log", || {
            let mut file = File::create("log")?;
            file.append(b"safe").and_then(|()| file.sync()).and_then(|()| fs::sync_folder("."))?;
            file.append(b"1234")
        })
    };
    assert_eq!(outcomes(&[], 1, scenario), texts(["safe"]));
    let torn = ["safe", "safe1", "safe12", "safe123", "safe1234", r"safe\x00\x00\x00\x00"];
    assert_eq!(outcomes(&[Fault::TornWrite], 1, scenario), texts(torn));
}

#[test]
fn a_name_may_be_lost_until_its_folder_is_synced() {
    let created = || after_a_crash("new", || File::create("new")?.sync());
    assert_eq!(
        outcomes(&[Fault::TornWrite], 1, created),
        [Ok("".into()), Err(ErrorKind::NotFound)]
    );

    let renamed_with_no_sync = || {
        after_a_crash("scores", || {
            crate::store::replace_file("scores", b"old")?;
            File::create("draft")?.append(b"n")?;
            fs::rename("draft", "scores")
        })
    };
    assert_eq!(
        outcomes(&[Fault::TornWrite], 2, renamed_with_no_sync),
        texts(["", r"\x00", "n", "old"])
    );
}

#[test]
fn a_sync_that_is_tried_again_succeeds_without_the_bytes() {
    let retried = || {
        after_a_crash("log", || {
            let mut file = File::create("log")?;
            file.append(b"ab")?;
            file.sync().or_else(|_| file.sync())?;
            fs::sync_folder(".").or_else(|_| fs::sync_folder("."))
        })
    };
    assert_eq!(outcomes(&[Fault::FailedSync], 1, retried), texts([r"\x00\x00", "ab"]));
}

#[test]
fn a_full_disk_may_keep_half_of_a_write() {
    let written = outcomes(&[Fault::FullDisk], 1, || {
        let outcome = File::create("log")?.append(b"abcd").map_err(|error| error.kind());
        Ok((fs::read("log")?.len(), outcome))
    });
    let full = Err(ErrorKind::StorageFull);
    assert_eq!(
        written,
        [Ok((0, full)), Ok((2, full)), Ok((4, Ok(()))), Err(ErrorKind::StorageFull)]
    );
}

#[test]
fn a_kill_can_come_between_emptying_a_file_and_writing_it() {
    let lengths = outcomes(&[Fault::Kill], 1, || {
        let shortest = Arc::new(Mutex::new(usize::MAX));
        let theirs = Arc::clone(&shortest);
        sim::host("server", move || {
            if !fs::exists("scores")? {
                crate::store::replace_file("scores", b"old")?;
            }
            let length = fs::read("scores")?.len();
            theirs.lock().map(|mut shortest| *shortest = length.min(*shortest)).unwrap();
            File::create("scores")?.append(b"new")
        });
        sim::sleep(2 * SECOND);
        Ok(*shortest.lock().unwrap())
    });
    assert_eq!(lengths, [Ok(0), Ok(3)]);
}
