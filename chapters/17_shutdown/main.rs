//! Checkpoint 17: silent clients are reclaimed, a close loses nothing, a service stops, and
//! a listener runs out of descriptors.

#[path = "../checkpoint.rs"]
mod checkpoint;
mod closing;
mod shortage;

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use checkpoint::{Checkpoint, commas, heading, time};
use strandline::net::{self, CloseReason, Handler, Lines, NetworkService, Session};

const IDLE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for something that should have happened already.
const PATIENCE: Duration = Duration::from_secs(5);
const PINGERS: usize = 10;

fn main() -> io::Result<()> {
    let checkpoint = Checkpoint::start_with_server("Chapter 17: heartbeats and shutdown");
    net::raise_open_file_limit()?;
    if checkpoint.serves() {
        return serve();
    }
    let silent = checkpoint.size(1_000, 40);
    heading(&format!("{} silent clients and {PINGERS} that ping", commas(silent)));
    reclaim(silent)?;

    closing::compare(checkpoint)?;

    let clients = checkpoint.size(100, 10);
    heading(&format!("A stop, just after {clients} clients have sent a line"));
    stop(clients, 0, Duration::from_secs(5))?;
    stop(clients, 1, Duration::from_secs(1))?;

    heading("A client arrives, and there is no descriptor for 200 ms");
    shortage::compare()
}

/// Reports why its session closed, and how long it had lasted.
struct Watched {
    opened: Instant,
    report: mpsc::Sender<(CloseReason, Duration)>,
}

impl Handler for Watched {
    fn on_frame(&mut self, _session: &mut Session, _line: &[u8]) {}

    fn on_close(&mut self, _session: &mut Session, reason: CloseReason) {
        // Nobody listens any more when the pingers close.
        let _ = self.report.send((reason, self.opened.elapsed()));
    }
}

fn reclaim(silent: usize) -> io::Result<()> {
    let (report, reports) = mpsc::channel();
    let watched = move || Watched { opened: Instant::now(), report: report.clone() };
    let service = NetworkService::builder().threads(2).idle_timeout(IDLE_TIMEOUT).start()?;
    let address = service.listen("127.0.0.1:0", Lines::default(), watched.clone())?.local_addr();

    let connector = service.connector(Lines::default()).ping_interval(IDLE_TIMEOUT / 4);
    let pingers = (0..PINGERS).map(|_| connector.connect(address, watched()));
    let pingers = pingers.collect::<io::Result<Vec<_>>>()?;
    let mut clients = Vec::new();
    for number in 0..silent {
        clients.push(connect(address)?);
        // Spread over more than a tick, the clients meet both the best case and the worst.
        if number % 20 == 0 {
            thread::sleep(Duration::from_millis(6));
        }
    }

    let mut late = Vec::new();
    for _ in 0..silent {
        let (reason, lasted) = reports.recv_timeout(PATIENCE).expect("a silent client was kept");
        assert_eq!(reason, CloseReason::IdleTimeout);
        late.push((lasted.as_secs_f64() - IDLE_TIMEOUT.as_secs_f64()) * 1e3);
    }
    for mut client in &clients {
        assert_eq!(client.read(&mut [0])?, 0, "a silent client's socket was not closed");
    }
    let kept = pingers.iter().filter(|pinger| pinger.is_open()).count();
    assert_eq!(kept, PINGERS, "a client that pings was closed");

    late.sort_by(f64::total_cmp);
    let (least, median, most) = (late[0], late[silent / 2], late[silent - 1]);
    println!("closed: {} silent; still open: {kept} that ping", commas(late.len()));
    println!(
        "ms past the {IDLE_TIMEOUT:?} timeout: least {least:.0}, median {median:.0}, most {most:.0}"
    );
    assert!(least > -250.0, "a client was closed a whole tick early");
    Ok(())
}

// ANCHOR: polite
struct Polite;

impl Handler for Polite {
    fn on_open(&mut self, session: &mut Session) {
        session.send("hello");
    }

    fn on_frame(&mut self, session: &mut Session, line: &[u8]) {
        session.send(line);
    }

    fn on_stopping(&mut self, session: &mut Session) {
        session.send("bye");
    }
}
// ANCHOR_END: polite

/// Stops a service under its clients, of which `stubborn` read to the end but do not close.
fn stop(count: usize, stubborn: usize, drain_timeout: Duration) -> io::Result<()> {
    let service = NetworkService::builder().threads(2).drain_timeout(drain_timeout).start()?;
    let address = service.listen("127.0.0.1:0", Lines::default(), || Polite)?.local_addr();
    let mut clients = (0..count).map(|_| connect(address)).collect::<io::Result<Vec<_>>>()?;
    for client in &mut clients {
        client.read_exact(&mut [0; "hello\n".len()])?;
    }
    let _kept_open =
        clients[..stubborn].iter().map(TcpStream::try_clone).collect::<io::Result<Vec<_>>>()?;
    for client in &mut clients {
        client.write_all(b"last words\n")?;
    }
    let readers = thread::spawn(|| clients.into_iter().map(io::read_to_string).collect());
    let (stopped, elapsed) = time(|| service.stop());
    stopped?;

    let heard: io::Result<Vec<String>> = readers.join().unwrap();
    let answered = heard?.iter().filter(|text| *text == "last words\nbye\n").count();
    let clean = service.clean_closes();
    println!(
        "{stubborn} not closing, drain timeout {drain_timeout:?}: {answered} answered and told, \
         {clean} clean closes, {elapsed:.1?}"
    );
    assert_eq!(answered, count, "a client missed its answer or its goodbye");
    assert_eq!(clean, (count - stubborn) as u64);
    Ok(())
}

fn connect(address: SocketAddr) -> io::Result<TcpStream> {
    let client = TcpStream::connect(address)?;
    client.set_read_timeout(Some(PATIENCE))?;
    Ok(client)
}

fn serve() -> io::Result<()> {
    // ANCHOR: serve
    let service = NetworkService::builder().idle_timeout(Duration::from_secs(10)).start()?;
    let address = service.listen("127.0.0.1:0", Lines::default(), || Polite)?.local_addr();
    service.stop_on_signal()?;
    println!("listening on {address}: be silent for 10 s, or press Ctrl-C here");
    service.run_until_signal()
    // ANCHOR_END: serve
}
