//! Tasks that serve and make connections, in the simulator.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Connection, RecvError};
use crate::explore;
use crate::io::Actor;
use crate::net::{CloseReason, Codec, LengthPrefixed, Lines, NetworkService, Room};
use crate::net::{ServiceBuilder, SessionGone, Topology};
use crate::sim::{self, Fault, Host, Simulation, TcpStream};
use crate::store::{self, DbTaskOptions, DbTaskQueue, TaskSink};
use crate::task::{Either, block_on, race, sleep, spawn, timeout, yield_now};
use crate::web::WebSocket;

mod outbound;

const SECOND: Duration = Duration::from_secs(1);
const PORT: u16 = 9000;

fn one_worker() -> ServiceBuilder {
    NetworkService::builder().threads(1)
}

fn serve_with<F: Future<Output = io::Result<()>> + Send + 'static>(
    builder: fn() -> ServiceBuilder,
    codec: impl Codec,
    serve: impl FnOnce(Connection) -> F + Clone + Send + Sync + 'static,
) -> Host {
    sim::host("server", move || {
        let service = builder().start()?;
        service.listen_async(("0.0.0.0", PORT), codec.clone(), serve.clone())?;
        service.run_until_signal()
    })
}

/// Starts a server of lines, and connects to it.
fn serve<F: Future<Output = io::Result<()>> + Send + 'static>(
    serve: impl FnOnce(Connection) -> F + Clone + Send + Sync + 'static,
) -> io::Result<(Host, TcpStream)> {
    let server = serve_with(one_worker, Lines::new(2048), serve);
    Ok((server, TcpStream::connect(server.addr(PORT))?))
}

/// Sends `input`, ends the stream, and returns all that comes back.
fn exchange(mut stream: TcpStream, input: &str) -> io::Result<String> {
    stream.write_all(input.as_bytes())?;
    stream.close_write()?;
    io::read_to_string(stream)
}

/// A few runs with split reads, short writes, delays and preemptions.
fn sampled() -> Simulation {
    Simulation::new().seeds(0..12)
}

fn once() -> Simulation {
    Simulation::new().depth(0)
}

async fn echo(mut connection: Connection) -> io::Result<()> {
    loop {
        let frame = connection.recv().await?;
        connection.send(frame).await?;
    }
}

#[test]
fn a_task_that_waits_between_frames_answers_all_in_order_on_any_worker() {
    let two_workers = || NetworkService::builder().threads(2).topology(Topology::Shared);
    Simulation::new().seeds(0..60).check(move || {
        let server = serve_with(two_workers, Lines::default(), async |mut connection| {
            loop {
                let frame = connection.recv().await?;
                if frame[0] % 2 == 0 {
                    yield_now().await;
                }
                connection.send(frame).await?;
            }
        });
        let stream = TcpStream::connect(server.addr(PORT))?;
        assert_eq!(exchange(stream, "1\n2\n3\n4\n5\n")?, "1\n2\n3\n4\n5\n");
        Ok(())
    });
}

#[test]
fn no_single_fault_or_preemption_loses_a_wake_up() {
    let report = Simulation::new().depth(1).check(|| {
        let (_, stream) = serve(echo)?;
        assert_eq!(exchange(stream, "a\nb\n")?, "a\nb\n");
        Ok(())
    });
    assert!(report.is_exhaustive());
}

#[test]
fn a_recv_or_a_send_that_is_dropped_loses_no_frame() {
    sampled().check(|| {
        let (_, stream) = serve(async |mut connection| {
            loop {
                // Asks for a frame, and has given up by the time that it comes.
                match race(connection.recv(), async {}).await {
                    Either::Left(frame) => drop(connection.send(frame?)),
                    Either::Right(()) => sleep(SECOND).await,
                }
            }
        })?;
        assert_eq!(exchange(stream, "a\nb\nc\n")?, "a\nb\nc\n");
        Ok(())
    });
}

#[test]
fn sends_and_broadcasts_leave_in_the_order_in_which_the_task_made_them() {
    sampled().check(|| {
        let (_, stream) = serve(async |mut connection| {
            let room = Room::new(Lines::default());
            room.join(connection.handle());
            loop {
                connection.send("1").await?;
                room.broadcast("2");
                connection.send("3").await?;
                connection.recv().await?;
            }
        })?;
        assert_eq!(exchange(stream, "again\n")?, "1\n2\n3\n1\n2\n3\n");
        Ok(())
    });
}

#[test]
fn a_send_waits_at_the_pause_mark_until_the_peer_reads() {
    once().check(|| {
        let sent = Arc::new(AtomicUsize::new(0));
        let theirs = sent.clone();
        let builder = || one_worker().pause_mark(16_000).high_watermark(64_000);
        let server = serve_with(builder, Lines::default(), async move |connection| {
            for _ in 0..1000 {
                connection.send([b'x'; 999]).await?;
                theirs.fetch_add(1, SeqCst);
            }
            Ok(())
        });
        let stream = TcpStream::connect(server.addr(PORT))?;
        sim::sleep(5 * SECOND);
        // The two sockets' buffers take 131 of the frames.
        assert!((131..=148).contains(&sent.load(SeqCst)), "{sent:?}");
        assert_eq!(io::read_to_string(stream)?.len(), 1_000_000);
        Ok(())
    });
}

#[test]
fn a_task_that_does_not_read_slows_its_peer_down() {
    once().check(|| {
        let (_, mut stream) = serve(async |connection| {
            sleep(60 * SECOND).await;
            echo(connection).await
        })?;
        stream.set_timeout(Some(SECOND));
        let flood = stream.write_all("a line of some length\n".repeat(20_000).as_bytes());
        assert_eq!(flood.unwrap_err().kind(), ErrorKind::WouldBlock);
        Ok(())
    });
}

#[test]
fn frames_that_a_task_has_not_taken_count_against_the_budget() {
    once().check(|| {
        let builder = || one_worker().max_buffered(100_000);
        let server = serve_with(builder, Lines::default(), async |connection| {
            sleep(3000 * SECOND).await;
            echo(connection).await
        });
        let mut streams = Vec::new();
        for _ in 0..10 {
            let mut stream = TcpStream::connect(server.addr(PORT))?;
            stream.write_all(("x".repeat(20_000) + "\n").as_bytes())?;
            streams.push(stream);
            sim::sleep(SECOND);
        }
        assert!((1..=5).contains(&server.connections()), "{} are left", server.connections());
        Ok(())
    });
}

#[test]
fn silence_counts_while_the_task_waits_for_a_frame_and_not_while_it_answers() {
    once().check(|| {
        let ended = Arc::new(Mutex::new(None));
        let theirs = ended.clone();
        let (_, mut stream) = serve(async move |mut connection| {
            let frame = connection.recv().await?;
            sleep(100 * SECOND).await;
            connection.send(frame).await?;
            let end = (connection.recv().await, connection.send("late").await);
            *theirs.lock().unwrap() = Some((end, sim::now().as_secs()));
            Ok(())
        })?;
        stream.write_all(b"slow\n")?;
        assert_eq!(stream.read_line()?, "slow");
        sim::sleep(60 * SECOND);
        let end = (Err(RecvError::Ended(CloseReason::IdleTimeout)), Err(SessionGone));
        assert_eq!(*ended.lock().unwrap(), Some((end, 130)));
        Ok(())
    });
}

#[test]
fn a_stop_lets_a_task_answer_what_has_come_and_say_goodbye() {
    sampled().without([Fault::Delay]).check(|| {
        let (server, mut stream) = serve(async |mut connection| {
            loop {
                let frame = connection.recv().await;
                sleep(SECOND / 10).await;
                match frame {
                    Ok(frame) => connection.send(frame).await?,
                    Err(end) => return Ok(connection.send(end.to_string()).await?),
                }
            }
        })?;
        stream.write_all(b"a\nb\nc\n")?;
        assert_eq!(stream.read_line()?, "a");
        server.interrupt();
        assert_eq!(io::read_to_string(stream)?, "b\nc\nthe input has ended: stopped\n");
        server.wait();
        assert!(sim::now() < SECOND, "the stop took {:?}", sim::now());
        Ok(())
    });
}

#[test]
fn a_stop_does_not_wait_for_a_task_that_only_sends() {
    once().check(|| {
        let (server, mut stream) = serve(async |connection| {
            loop {
                connection.send("tick").await?;
                sleep(60 * SECOND).await;
            }
        })?;
        assert_eq!(stream.read_line()?, "tick");
        server.interrupt();
        assert_eq!(io::read_to_string(stream)?, "");
        assert!(sim::now() < SECOND);
        Ok(())
    });
}

#[test]
fn a_panic_closes_its_own_session_after_what_was_sent() {
    once().check(|| {
        explore::expect_panic("as asked");
        let server = sim::host("server", || {
            let service = one_worker().start()?;
            let metrics = service.metrics().clone();
            service.listen_async(
                ("0.0.0.0", PORT),
                Lines::default(),
                async move |mut client| {
                    let frame = client.recv().await?;
                    client.send(&frame).await?;
                    assert!(frame != b"panic", "as asked");
                    Ok(client.send(metrics.prometheus()).await?)
                },
            )?;
            service.run_until_signal()
        });
        let ask = |input| exchange(TcpStream::connect(server.addr(PORT))?, input);
        assert_eq!(ask("panic\nmore\n")?, "panic\n");
        assert!(ask("metrics\n")?.contains("{reason=\"panicked\"} 1\n"));
        Ok(())
    });
}

async fn echo_with_errors(mut connection: Connection) -> io::Result<()> {
    loop {
        match connection.recv().await {
            Ok(frame) => connection.send(frame).await?,
            Err(RecvError::Oversize) => connection.send("long").await?,
            Err(RecvError::Invalid(_)) => return Ok(connection.send("bad").await?),
            Err(RecvError::Ended(reason)) => {
                return Ok(connection.send(reason.to_string()).await?);
            }
        }
    }
}

#[test]
fn an_oversize_frame_is_reported_in_its_place() {
    sampled().check(|| {
        let (_, stream) = serve(echo_with_errors)?;
        let input = format!("a\n{}\nb\n", "x".repeat(3000));
        assert_eq!(exchange(stream, &input)?, "a\nlong\nb\npeer_closed\n");
        Ok(())
    });
}

#[test]
fn invalid_input_is_reported_after_the_frames_before_it() {
    sampled().check(|| {
        let server = serve_with(one_worker, LengthPrefixed::new(8), echo_with_errors);
        let stream = TcpStream::connect(server.addr(PORT))?;
        assert_eq!(exchange(stream, "\0\0\0\x01a\0\0\0\x09")?, "\0\0\0\x01a\0\0\0\x03bad");
        Ok(())
    });
}

#[test]
fn a_reset_ends_a_send_that_is_waiting() {
    once().check(|| {
        let owned = Arc::new(());
        let theirs = Arc::downgrade(&owned);
        let (_, mut stream) = serve(async move |connection| {
            let _owned = theirs.upgrade();
            loop {
                connection.send([b'x'; 1000]).await?;
            }
        })?;
        stream.read_exact(&mut [0])?;
        sim::sleep(SECOND);
        assert_eq!(Arc::strong_count(&owned), 2);
        stream.reset();
        sim::sleep(SECOND);
        assert_eq!(Arc::strong_count(&owned), 1, "the task is still there");
        Ok(())
    });
}

#[test]
fn a_task_whose_sends_never_have_to_wait_starves_nobody() {
    once().check(|| {
        let server = serve_with(one_worker, Lines::default(), echo);
        let service = one_worker().start()?;
        block_on(async {
            let connector = service.connector(Lines::default());
            let connection = connector.connect_async(server.addr(PORT)).await?;
            let other = spawn(async {});
            for _ in 0..200 {
                connection.send("a").await?;
            }
            assert_eq!(race(other, async {}).await, Either::Left(Ok(())));
            Ok(())
        })
    });
}

/// Notes the last task that the store has applied, which after a restart is the last that it kept.
struct Last(Arc<AtomicUsize>);

impl TaskSink for Last {
    fn apply(&mut self, sequence: u64, _task: &store::Task) -> io::Result<()> {
        self.0.store(sequence as usize, SeqCst);
        Ok(())
    }

    fn checkpoint(&mut self, _through: u64) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_write_that_has_been_awaited_survives_a_crash() {
    sampled().with([Fault::SlowSync]).check(|| {
        let last = Arc::new(AtomicUsize::new(0));
        let theirs = last.clone();
        let server = sim::host("server", move || {
            theirs.store(0, SeqCst);
            let store = DbTaskQueue::open("data", Last(theirs.clone()), DbTaskOptions::new())?;
            let (store, service) = (Arc::new(store), one_worker().start()?);
            let name = Actor::new(service.context(), "ada");
            service.listen_async(("0.0.0.0", PORT), Lines::default(), async move |client| {
                let task = store::Task::new(name.ask(|name| *name).await.unwrap(), "joined");
                let sequence = store.enqueue_async(task).unwrap().await?;
                Ok(client.send(sequence.to_string()).await?)
            })?;
            service.run_until_signal()
        });
        sim::sleep(60 * SECOND);
        assert_eq!(TcpStream::connect(server.addr(PORT))?.read_line()?, "1");
        server.crash();
        sim::calm();
        server.start();
        sim::sleep(SECOND);
        assert_eq!(last.load(SeqCst), 1);
        Ok(())
    });
}
