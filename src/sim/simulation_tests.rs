//! The simulator finds the classic mistakes in programs on the ordinary API, and passes right ones.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::{self as sim, Fault, Host, Simulation, TcpStream};
use crate::net::{Codec, Handler, Lines, NetworkService, Raw, Session};
use crate::store::Wal;
use crate::sync::Mutex;

/// Answers each frame with its length.
struct Measure;

impl Handler for Measure {
    fn on_frame(&mut self, session: &mut Session, frame: &[u8]) {
        session.send(format!("{}\n", frame.trim_ascii().len()));
    }
}

fn serve(name: &str, codec: impl Codec) -> Host {
    sim::host(name, move || {
        let service = NetworkService::builder().threads(1).idle_timeout(Duration::ZERO).start()?;
        service.listen("0.0.0.0:9000", codec.clone(), || Measure)?;
        service.run_until_signal()
    })
}

fn measure_hello(server: Host) -> io::Result<()> {
    let mut stream = TcpStream::connect(server.addr(9000))?;
    stream.write_all(b"hello\n")?;
    assert_eq!(stream.read_line()?, "5");
    Ok(())
}

/// A server that says `ok` to a record, with or without waiting for the disk.
fn store_a_record(commits_first: bool) -> io::Result<()> {
    let server = sim::host("server", move || {
        let (wal, recovery) = Wal::open("log")?;
        let (mut stream, _) = sim::TcpListener::bind(1)?.accept()?;
        wal.stage(b"record")?;
        if commits_first {
            wal.commit()?;
        }
        writeln!(stream, "ok after {}", recovery.records().len())?;
        Ok(wal.commit()?)
    });
    let ask = || TcpStream::connect(server.addr(1))?.read_line();
    if ask().is_ok() {
        sim::sleep(Duration::from_millis(1));
        sim::calm();
        server.start();
        assert_eq!(ask()?, "ok after 1");
    }
    Ok(())
}

#[test]
fn a_handler_that_takes_a_read_for_a_message_fails_with_one_split_read() {
    let failure = Simulation::new().run(|| measure_hello(serve("server", Raw))).unwrap_err();
    assert_eq!(failure.faults(), [Fault::SplitRead], "{failure}");
}

#[test]
fn a_handler_of_lines_passes_every_single_fault() {
    let simulation = Simulation::new().depth(1).preemptions(0);
    let report = simulation.check(|| measure_hello(serve("server", Lines::default())));
    assert!(report.is_exhaustive(), "{report}");
    for fault in [Fault::SplitRead, Fault::ShortWrite, Fault::Delay] {
        assert!(report.faults(fault) > 0, "no {fault} was tried");
    }
}

#[test]
fn an_answer_before_the_sync_fails_with_one_crash() {
    let simulation = Simulation::new().without(Fault::ALL).with([Fault::Crash]).depth(1);
    let failure = simulation.run(|| store_a_record(false)).unwrap_err();
    assert_eq!(failure.faults(), [Fault::Crash], "{failure}");
    assert!(simulation.check(|| store_a_record(true)).is_exhaustive());
}

#[test]
fn a_seeded_failure_is_shrunk_to_the_fault_that_matters() {
    let simulation = Simulation::new().with([Fault::Crash, Fault::FullBacklog]).seeds(0..500);
    let failure = simulation.run(|| store_a_record(false)).unwrap_err();
    assert_eq!(failure.faults(), [Fault::Crash], "{failure}");
    assert!(failure.to_string().contains("1 injected fault and no preemption"), "{failure}");
}

#[test]
fn a_race_between_two_clients_fails_with_one_preemption() {
    let failure = Simulation::new().run(|| {
        let count = Arc::new(Mutex::new(0));
        let clients = ["ann", "bob"].map(|name| {
            let count = Arc::clone(&count);
            sim::client(name, move || {
                let seen = *count.lock().unwrap();
                *count.lock().unwrap() = seen + 1;
                Ok(())
            })
        });
        clients.into_iter().for_each(sim::Client::join);
        assert_eq!(*count.lock().unwrap(), 2);
        Ok(())
    });
    assert!(failure.unwrap_err().to_string().contains("no injected fault and 1 preemption"));
}

#[test]
fn one_preemption_can_hold_a_thread_up_for_a_whole_exchange_between_others() {
    let failure = Simulation::new().without(Fault::ALL).depth(1).run(|| {
        let (server, is_done) = (serve("server", Lines::default()), Arc::new(Mutex::new(false)));
        let theirs = Arc::clone(&is_done);
        sim::client("ann", move || measure_hello(server).map(|()| *theirs.lock().unwrap() = true));
        assert!(!*is_done.lock().unwrap(), "ann was quicker");
        Ok(())
    });
    assert!(failure.unwrap_err().message().contains("ann was quicker"));
}

#[test]
fn a_connector_on_one_host_reaches_a_listener_on_another_once_a_partition_heals() {
    struct Ask(Arc<AtomicUsize>);

    impl Handler for Ask {
        fn on_open(&mut self, session: &mut Session) {
            session.send("hello");
        }

        fn on_frame(&mut self, _: &mut Session, _: &[u8]) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    Simulation::new().seeds(0..5).check(|| {
        let (server, answers) = (serve("server", Lines::default()), Arc::new(AtomicUsize::new(0)));
        server.partition(Host::current());
        let service = NetworkService::builder().threads(1).start()?;
        let (address, ask) = (server.addr(9000), Ask(Arc::clone(&answers)));
        service.connector(Lines::default()).connect_then(address, ask, |_| ());
        sim::sleep(Duration::from_secs(1));
        assert_eq!(answers.load(SeqCst), 0);
        server.heal(Host::current());
        sim::sleep(Duration::from_secs(10));
        assert!(answers.load(SeqCst) > 0);
        Ok(())
    });
}

#[test]
fn an_idle_hour_passes_and_ctrl_c_stops_the_service_gracefully() {
    let hour = Duration::from_secs(3600);
    let report = Simulation::new().depth(0).time_limit(2 * hour).check(move || {
        let server = serve("server", Lines::default());
        let mut stream = TcpStream::connect(server.addr(9000))?;
        sim::sleep(hour);
        assert_eq!(server.connections(), 1);
        server.interrupt();
        assert_eq!(stream.read_line().unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        server.wait();
        Ok(())
    });
    assert!(report.virtual_time() >= hour);
}

#[test]
fn a_crash_runs_no_destructor_until_the_run_is_over_and_then_runs_all() {
    struct Counted(Arc<AtomicUsize>);

    impl Drop for Counted {
        fn drop(&mut self) {
            self.0.fetch_add(1, SeqCst);
        }
    }

    for fails in [false, true] {
        let dropped = Arc::new(AtomicUsize::new(0));
        let theirs = Arc::clone(&dropped);
        let outcome = Simulation::new().depth(0).run(move || {
            let dropped = Arc::clone(&theirs);
            let server = sim::host("server", move || {
                let service = NetworkService::builder().threads(2).start()?;
                // Dropped only if the workers end and let go of the listener.
                let counted = Counted(Arc::clone(&dropped));
                service.listen("0.0.0.0:1", Raw, move || {
                    let _ = &counted;
                    Measure
                })?;
                service.run_until_signal()
            });
            for _ in 0..3 {
                server.crash();
                server.start();
            }
            assert!(theirs.load(SeqCst).is_multiple_of(4) && !fails);
            Ok(())
        });
        // The run is made twice, to see that it repeats.
        assert_eq!((outcome.is_err(), dropped.load(SeqCst)), (fails, 8));
    }
}

#[test]
fn equal_seeds_give_equal_digests_and_others_do_not() {
    let digest = |seeds| {
        let simulation = Simulation::new().seeds(seeds);
        simulation.check(|| measure_hello(serve("server", Lines::default()))).digest()
    };
    let (low, high) = (digest(0..3), digest(3..6));
    assert_ne!(low, high);
    assert_eq!(digest(0..6), low.wrapping_add(high));
}

#[test]
fn a_simulated_socket_outside_a_simulation_is_an_error() {
    let error = TcpStream::connect(([127, 0, 0, 1], 9).into()).unwrap_err();
    assert!(error.to_string().contains("only on a simulation's threads"), "{error}");
}
