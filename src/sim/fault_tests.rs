//! Each fault of the network, a host or its clock does what it says, and a scenario can cause it.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::{self as sim, Fault, Host, Simulation, TcpListener, TcpStream};

const SECOND: Duration = Duration::from_secs(1);

/// What `scenario` returns in every run with at most `depth` faults of these kinds.
pub(super) fn outcomes<T: Ord + Send + 'static>(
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

pub(super) fn echo_host() -> Host {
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
fn a_silent_crash_is_noticed_only_by_sending() {
    Simulation::new().depth(0).check(|| {
        let echo = echo_host();
        let [mut early, mut late] =
            [TcpStream::connect(echo.addr(7))?, TcpStream::connect(echo.addr(7))?];
        echo.crash_silently();
        early.write_all(b"anybody?\n")?;
        assert_eq!(early.read_line().unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(sim::now().as_secs(), 924);

        echo.start();
        late.set_timeout(Some(1000 * SECOND));
        assert_eq!(late.read_line().unwrap_err().kind(), ErrorKind::WouldBlock);
        late.write_all(b"anybody?\n")?;
        assert_eq!(late.read_line().unwrap_err().kind(), ErrorKind::ConnectionReset);
        assert!(sim::has_struck(Fault::Crash));
        Ok(())
    });
    let hangs = Simulation::new().without(Fault::ALL).with([Fault::SilentCrash]).depth(1);
    assert!(
        hangs
            .run(|| round_trip().map(drop).or(Ok(())))
            .unwrap_err()
            .message()
            .contains("not ended")
    );
}

#[test]
fn keepalive_finds_a_peer_that_has_vanished() {
    use crate::sys::{Poller, SocketOptions, Stream};
    Simulation::new().depth(0).check(|| {
        let (echo, poller) = (echo_host(), Poller::new()?);
        let mut stream = Stream::connect(&poller, 0, echo.addr(7), None)?;
        stream.configure(&SocketOptions { keepalive: Some(10 * SECOND), ..Default::default() })?;
        echo.crash_silently();
        echo.start();
        assert!(stream.take_error().is_none());
        sim::sleep(11 * SECOND);
        assert!(stream.take_error().is_some());
        Ok(())
    });
}

#[test]
fn a_one_way_partition_lets_the_other_direction_pass() {
    Simulation::new().depth(0).check(|| {
        let listener = TcpListener::bind(1)?;
        let here = Host::current().addr(1);
        let ann = sim::client("ann", move || {
            let mut stream = TcpStream::connect(here)?;
            let line = stream.read_line()?;
            writeln!(stream, "{line}").map(|()| sim::note("heard"))?;
            Ok(sim::now())
        });
        let (mut stream, host) = (listener.accept()?.0, ann.host());
        host.partition_one_way(Host::current());
        stream.write_all(b"hi\n")?;
        assert_eq!(ann.join(), Duration::ZERO);
        stream.set_timeout(Some(SECOND));
        assert_eq!(stream.read_line().unwrap_err().kind(), ErrorKind::WouldBlock);
        host.heal(Host::current());
        assert_eq!(stream.read_line()?, "hi");
        Ok(())
    });
}

#[test]
fn a_slow_line_carries_its_rate_and_loses_nothing() {
    Simulation::new().depth(0).check(|| {
        let (echo, line) = (echo_host(), "x".repeat(9999));
        echo.throttle(Host::current(), 1000);
        let mut stream = TcpStream::connect(echo.addr(7))?;
        writeln!(stream, "{line}")?;
        assert_eq!((stream.read_line()?, sim::now().as_millis()), (line, 9900));
        Ok(())
    });
}

#[test]
fn a_wall_clock_runs_with_virtual_time_and_jumps_unless_it_has_been_set() {
    fn seconds_shown_in_a_minute() -> io::Result<i64> {
        let read =
            || sim::wall_clock().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() as i64;
        let before = read();
        sim::sleep(60 * SECOND);
        Ok(read() - before)
    }
    assert_eq!(
        outcomes(&[Fault::ClockJump], 1, seconds_shown_in_a_minute),
        [-3540, 59, 60, 3660].map(Ok)
    );
    let set = outcomes(&[Fault::ClockJump], 1, || {
        Host::current().set_wall_clock(SystemTime::UNIX_EPOCH);
        seconds_shown_in_a_minute().map(|_| sim::wall_clock())
    });
    assert_eq!(set, [Ok(SystemTime::UNIX_EPOCH + 60 * SECOND)]);
}

/// Whatever the scenario does to a host, and whichever faults struck before, the host stays mute.
#[test]
fn no_fault_undoes_what_the_scenario_has_set() {
    let silencers: [fn(Host); 7] = [
        Host::crash,
        Host::crash_silently,
        Host::kill,
        Host::interrupt,
        |host| host.pause(1000 * SECOND),
        |host| host.partition(Host::current()),
        |host| host.partition_one_way(Host::current()),
    ];
    let faults = [Fault::Partition, Fault::Pause, Fault::Kill, Fault::Crash, Fault::SilentCrash];
    let simulation = Simulation::new().without(Fault::ALL).with(faults).seeds(0..150);
    simulation.check(move || {
        let (listener, here) = (TcpListener::bind(1)?, Host::current().addr(1));
        let talker = sim::host("talker", move || {
            loop {
                let _ = TcpStream::connect(here)
                    .and_then(|mut it| writeln!(it, "{}", sim::now().as_secs()));
                sim::sleep(5 * SECOND);
            }
        });
        sim::sleep(SECOND / 2 + 5 * SECOND * sim::choose(5) as u32);
        silencers[sim::choose(silencers.len())](talker);
        let silenced_at = sim::now().as_secs();
        crate::explore::thread::spawn(move || {
            while let Ok((mut stream, _)) = listener.accept() {
                stream.set_timeout(Some(SECOND));
                let sent_at = stream.read_line().map_or(0, |line| line.parse().unwrap());
                assert!(sent_at <= silenced_at, "it spoke at {sent_at} s");
            }
        });
        sim::sleep(200 * SECOND);
        Ok(())
    });
}
