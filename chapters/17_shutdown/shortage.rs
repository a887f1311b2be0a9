//! Three things that an accept loop can do when the process has no descriptor left.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;
use std::{env, thread};

use strandline::net::{Handler, NetworkService, Raw, Session};
use strandline::sys::{self, Listener, Poller};

use crate::checkpoint::{commas, time};

/// Whatever takes this long is not going to happen.
const HANG: Duration = Duration::from_secs(10);
const SHORTAGE: Duration = Duration::from_millis(200);
/// How long a client waits for a loop that may have forgotten it.
const PATIENCE: Duration = Duration::from_secs(1);
/// The highest limit on open files that the experiment will use up.
const MOST_FILES: usize = 1 << 20;

#[derive(Clone, Copy)]
enum Retry {
    AtOnce,
    AtNextEvent,
    After(Duration),
}

pub fn compare() -> io::Result<()> {
    if sys::BACK_END != "epoll" {
        println!("not run: this experiment needs Linux");
        return Ok(());
    }
    if hoard()?.len() == MOST_FILES {
        println!("not run: the limit on open files is too high; lower it with `ulimit -n 1024`");
        return Ok(());
    }
    println!("{:<26}{:>15}  served after the shortage", "try again", "failed accepts");
    let row = |name: &str, failures: String, wait: Option<Duration>| {
        let wait = wait.map_or(format!("not in {PATIENCE:?}"), |wait| format!("in {wait:.1?}"));
        println!("{name:<26}{failures:>15}  {wait}");
    };
    for (name, retry) in [
        ("at once", Retry::AtOnce),
        ("at the next event", Retry::AtNextEvent),
        ("after 25 ms", Retry::After(Duration::from_millis(25))),
    ] {
        let (poller, mut listener) = (Poller::new()?, Listener::bind(([127, 0, 0, 1], 0).into())?);
        listener.register(&poller, 0)?;
        let address = listener.local_addr()?;
        let server = thread::spawn(move || greet_one(&poller, &mut listener, retry));
        let wait = arrive(address, PATIENCE)?;
        // A second client brings the event that a forgotten one is waiting for.
        let _second = wait.is_none().then(|| TcpStream::connect(address));
        row(name, commas(server.join().expect("the server panicked")?), wait);
    }

    let service = NetworkService::builder().threads(1).start()?;
    let wait = arrive(service.listen("127.0.0.1:0", Raw, || Greeter)?.local_addr(), HANG)?;
    row("the engine", "-".into(), wait);
    assert!(wait.is_some(), "the engine forgot a client that it could not accept");
    Ok(())
}

/// Serves one client, and returns how many accepts failed first.
fn greet_one(poller: &Poller, listener: &mut Listener, retry: Retry) -> io::Result<u64> {
    let (mut events, mut failures) = (Vec::new(), 0);
    poller.wait(&mut events, None)?;
    // ANCHOR: retry
    let mut stream = loop {
        match listener.accept() {
            Ok((stream, _peer)) => break stream,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                poller.wait(&mut events, None)?;
            }
            Err(_) => {
                failures += 1;
                match retry {
                    Retry::AtOnce => {}
                    Retry::AtNextEvent => poller.wait(&mut events, None)?,
                    Retry::After(delay) => poller.wait(&mut events, Some(delay))?,
                }
            }
        }
    };
    // ANCHOR_END: retry
    stream.write_all(b"!").map(|()| failures)
}

struct Greeter;

impl Handler for Greeter {
    fn on_open(&mut self, session: &mut Session) {
        session.send("!");
    }

    fn on_frame(&mut self, _: &mut Session, _: &[u8]) {}
}

/// Connects with the process's last descriptor, and frees another after the shortage. Returns how
/// long the greeting took from then.
fn arrive(server: SocketAddr, patience: Duration) -> io::Result<Option<Duration>> {
    let mut files = hoard()?;
    files.pop();
    let mut client = TcpStream::connect(server)?;
    client.set_read_timeout(Some(patience))?;
    thread::sleep(SHORTAGE);
    files.pop();
    match time(|| client.read_exact(&mut [0])) {
        (Err(error), _) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        (result, wait) => result.map(|()| Some(wait)),
    }
}

/// Takes all of this process's free descriptors. They name one open file, so other processes lose
/// nothing.
fn hoard() -> io::Result<Vec<File>> {
    let mut files = vec![File::open(env::current_exe()?)?];
    while files.len() < MOST_FILES
        && let Ok(copy) = files[0].try_clone()
    {
        files.push(copy);
    }
    Ok(files)
}
