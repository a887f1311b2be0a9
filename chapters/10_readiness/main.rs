//! Checkpoint 10: a thread for each connection against one thread and a poller, and what happens
//! to a reader that does not drain its socket.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod reactor;
#[path = "../threaded_chat.rs"]
mod threaded_chat;

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use checkpoint::{Checkpoint, commas, heading, time};
use reactor::Reactor;
use strandline::sys::{BACK_END, Poller, Ready, Stream, limits};
use threaded_chat::{Event, Server};

const LINE: &[u8; 6] = b"hello\n";
const MESSAGE: usize = 10_000;
/// A poller that has said nothing for this long is taken to have nothing more to say.
const SILENCE: Duration = Duration::from_millis(300);

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 10: readiness");
    println!("The poller on this system is {BACK_END}.");
    // Both ends of every connection are in this process. macOS allows few threads, Windows few ports.
    let most = if BACK_END == "epoll" { u64::MAX } else { 2_000 };
    let room = (limits::raise_open_files()?.saturating_sub(50) / 2).min(most) as usize;
    let mut crowds: Vec<_> =
        checkpoint.size([100, 1_000, 8_000], [10, 20, 50]).map(|size| size.min(room)).into();
    crowds.dedup();
    let echoes = checkpoint.size(24_000, 100);

    heading("One thread and a poller");
    let reactor = Reactor::start()?;
    let clients = overload(reactor.address, &crowds, echoes)?;
    hang_up(clients)?;

    heading("A thread for each connection");
    let server = Server::start(|event| {
        if let Event::Said(client, text) = event {
            client.send(&text);
        }
    })?;
    match overload(server.address(), &crowds, echoes) {
        // A machine that runs out of threads has given the experiment's answer.
        Err(error) if !checkpoint.is_small() => println!("the server could not go on: {error}"),
        clients => hang_up(clients?)?,
    }
    server.stop();

    heading(&format!("{} bytes arrive at once; the buffer holds 1,024", commas(MESSAGE)));
    receive("one read for each event", read_once)?;
    assert_eq!(receive("read until WouldBlock", read_until_dry)?, MESSAGE);

    reactor.finish(checkpoint.serves())
}

/// Grows a crowd of clients. At each size it prints what a connection costs in memory, and what an
/// echo costs in time when all of them speak at once.
fn overload(server: SocketAddr, crowds: &[usize], echoes: usize) -> io::Result<Vec<TcpStream>> {
    println!("{:>11}  {:>12}  {:>14}", "connections", "bytes each", "µs for an echo");
    let (before, mut clients) = (limits::resident_bytes(), Vec::new());
    for &crowd in crowds {
        while clients.len() < crowd {
            let client = TcpStream::connect(server)?;
            client.set_read_timeout(Some(Duration::from_secs(10)))?;
            echo(std::slice::from_ref(&client))?;
            clients.push(client);
        }
        let grown =
            limits::resident_bytes().zip(before).map(|(now, then)| now.saturating_sub(then));
        let each = grown.map_or("unknown".to_owned(), |bytes| commas(bytes / crowd as u64));
        let rounds = echoes.div_ceil(crowd);
        let (result, elapsed) = time(|| (0..rounds).try_for_each(|_| echo(&clients)));
        result?;
        let micros = elapsed.as_secs_f64() * 1e6 / (rounds * crowd) as f64;
        println!("{:>11}  {each:>12}  {micros:>14.1}", commas(crowd));
    }
    Ok(clients)
}

/// Every client says a line, and then every client checks its reply.
fn echo(clients: &[TcpStream]) -> io::Result<()> {
    clients.iter().try_for_each(|mut client| client.write_all(LINE))?;
    clients.iter().try_for_each(|mut client| {
        let mut reply = [0; LINE.len()];
        client.read_exact(&mut reply).map(|()| assert_eq!(&reply, LINE))
    })
}

/// Ends every connection, and checks that the server ends its side too.
fn hang_up(clients: Vec<TcpStream>) -> io::Result<()> {
    clients.into_iter().try_for_each(|mut client| {
        client.shutdown(std::net::Shutdown::Write)?;
        client.read(&mut [0]).map(|count| assert_eq!(count, 0))
    })
}

// ANCHOR: read_once
fn read_once(stream: &mut Stream, received: &mut usize) -> io::Result<()> {
    *received += stream.read(&mut [0; 1024])?;
    Ok(())
}
// ANCHOR_END: read_once

fn read_until_dry(stream: &mut Stream, received: &mut usize) -> io::Result<()> {
    while let count @ 1.. = stream.read(&mut [0; 1024])? {
        *received += count;
    }
    Ok(())
}

/// Sends one message, and calls `on_readable` for each event until the poller falls silent.
fn receive(
    label: &str,
    on_readable: fn(&mut Stream, &mut usize) -> io::Result<()>,
) -> io::Result<usize> {
    let (poller, listener) = (Poller::new()?, TcpListener::bind("127.0.0.1:0")?);
    let mut stream = Stream::connect(&poller, 1, listener.local_addr()?, None)?;
    let (mut sender, _) = listener.accept()?;
    while would_block(stream.finish_connect())? {
        poller.wait(&mut Vec::new(), None)?;
    }
    sender.write_all(&[b'x'; MESSAGE])?;

    let (mut received, mut reported) = (0, 0);
    while received < MESSAGE {
        let mut events = Vec::new();
        poller.wait(&mut events, (reported > 0).then_some(SILENCE))?;
        if events.is_empty() && reported > 0 {
            break;
        }
        for _ in events.iter().filter(|event| event.ready.contains(Ready::READABLE)) {
            reported += 1;
            would_block(on_readable(&mut stream, &mut received))?;
        }
    }
    let (read, left) = (commas(received), commas(MESSAGE - received));
    println!("{label:<24} events: {reported}  read: {read:>6}  left in the socket: {left:>5}");
    Ok(received)
}

fn would_block(result: io::Result<()>) -> io::Result<bool> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(true),
        result => result.map(|()| false),
    }
}
