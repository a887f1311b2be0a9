//! The stages of the project `reactor`.

use std::thread;
use std::time::Duration;

use strandline::sys::limits;

use super::{Project, noise, stage};
use crate::cli::terminal::{brief, grouped};
use crate::course::practice::wire::{Checked, Client, Stop, Trial};

pub const REACTOR: Project = Project {
    name: "reactor",
    title: "An echo server on one thread",
    after: 12,
    uses_library: false,
    stages: &[
        stage("Echo", "ch10_readiness", echo),
        stage("Many clients", "ch10_readiness", many_clients),
        stage("One thread", "ch10_readiness", one_thread),
        stage("Partial writes", "ch14_send_queue", partial_writes),
        stage("Half-close", "ch17_shutdown", half_close),
        stage("Resets", "ch10_readiness", resets),
        stage("10,000 connections", "ch10_readiness", ten_thousand),
        stage("No CPU when idle", "ch10_readiness", idle),
        stage("Out of descriptors", "ch15_sessions", out_of_descriptors),
    ],
};

/// Far more than the kernel's buffers hold for both directions of a connection.
const MOST_UNREAD: usize = 256 << 20;

/// A prime, so that no buffer's size lines up with it.
const BLOCK: usize = 65_521;

fn echoed(client: &mut Client, bytes: impl AsRef<[u8]>) -> Checked {
    client.ask(&bytes, &bytes)
}

/// Connects `count` clients, and has each say something. They come in batches that fit a
/// listener's backlog.
fn crowd(trial: &Trial, count: usize) -> Checked<Vec<Client>> {
    let mut clients = Vec::new();
    for first in (0..count).step_by(100) {
        for number in first..count.min(first + 100) {
            clients.push(trial.connect(&format!("c{number}"))?);
        }
        roll_call(&mut clients[first..], first)?;
    }
    Ok(clients)
}

/// Each client sends its number, the last first, and then each must hear its own.
fn roll_call(clients: &mut [Client], first: usize) -> Checked {
    let text = |index: usize| format!("I am {}", first + index);
    clients.iter_mut().enumerate().rev().try_for_each(|(at, client)| client.send(text(at)))?;
    clients.iter_mut().enumerate().try_for_each(|(at, client)| client.expect(text(at)))
}

/// A client that has sent until the server would take no more, and what it has sent.
struct Flooder {
    client: Client,
    sent: usize,
}

impl Flooder {
    fn new(trial: &Trial, name: &str) -> Checked<Self> {
        trial.rule("While a client does not read, the server stops reading from it.");
        let mut client = trial.connect(name)?;
        let sent = client.flood(&noise(BLOCK), MOST_UNREAD)?;
        if sent >= MOST_UNREAD {
            return Err(client.wrong("its sending to be held up", "no sign of that in 256 MiB"));
        }
        Ok(Self { client, sent })
    }

    fn hear_all(&mut self) -> Checked {
        let block = noise(BLOCK);
        (0..self.sent / BLOCK).try_for_each(|_| self.client.expect(&block))?;
        self.client.expect(&block[..self.sent % BLOCK])
    }
}

fn echo(trial: &mut Trial) -> Checked {
    trial.rule("Every byte that a client sends comes back to it, unchanged and in order.");
    let mut ada = trial.connect("ada")?;
    echoed(&mut ada, "hello\n")?;
    echoed(&mut ada, "no line end")?;
    echoed(&mut ada, b"\0\xff\r\n")?;
    echoed(&mut ada, noise(BLOCK))?;
    ada.expect_silence()?;
    ada.close();
    trial.rule("The server goes on after a client has left.");
    echoed(&mut trial.connect("bob")?, "next")
}

fn many_clients(trial: &mut Trial) -> Checked {
    trial.rule("A client that is silent keeps nobody else waiting.");
    let mut shy = trial.connect("shy")?;
    let mut clients = crowd(trial, 100)?;
    trial.rule("A new connection may get the descriptor of one that has closed.");
    clients.drain(..50).for_each(Client::close);
    clients.extend(crowd(trial, 50)?);
    roll_call(&mut clients, 0)?;
    echoed(&mut shy, "at last")
}

fn one_thread(trial: &mut Trial) -> Checked {
    trial.usage()?;
    trial.rule("The server has one thread, however many clients it has.");
    let _clients = crowd(trial, 20)?;
    trial.forget();
    match trial.usage()?.threads {
        1 => Ok(()),
        threads => Err(trial.wrong("1 thread", &format!("{threads} threads"))),
    }
}

fn partial_writes(trial: &mut Trial) -> Checked {
    let mut hog = Flooder::new(trial, "hog")?;
    trial.rule("A client that does not read keeps nobody else waiting.");
    echoed(&mut trial.connect("ada")?, "and me?")?;
    trial.rule("When the client reads at last, it gets every byte, in order.");
    hog.hear_all()?;
    echoed(&mut hog.client, "and more")
}

fn half_close(trial: &mut Trial) -> Checked {
    const RULE: &str = "After a client closes its sending side, the server sends all that it \
                        still owes,\nand then closes the connection.";
    trial.rule(RULE);
    let mut ada = trial.connect("ada")?;
    ada.send("last words")?;
    ada.half_close();
    ada.expect("last words")?;
    ada.expect_end()?;
    let mut hog = Flooder::new(trial, "hog")?;
    trial.rule(RULE);
    hog.client.half_close();
    hog.hear_all()?;
    hog.client.expect_end()
}

fn resets(trial: &mut Trial) -> Checked {
    let mut ada = trial.connect("ada")?;
    let hog = Flooder::new(trial, "hog")?;
    trial.rule("A reset ends that connection and no other, in a read or in a write.");
    hog.client.reset()?;
    for _ in 0..20 {
        let mut rude = trial.connect("rude")?;
        rude.send("never mind")?;
        rude.reset()?;
        echoed(&mut ada, "still there?")?;
    }
    Ok(())
}

fn ten_thousand(trial: &mut Trial) -> Checked {
    const COUNT: usize = 10_000;
    let allowed = limits::raise_open_files().unwrap_or(0);
    if allowed < COUNT as u64 + 100 {
        let (allowed, raise) = (grouped(allowed), limits::HOW_TO_RAISE);
        return Err(Stop::Skipped(format!(
            "a process may open {allowed} files; for more, {raise}"
        )));
    }
    trial.rule("The server holds 10,000 connections, and answers on each.");
    let mut clients = crowd(trial, COUNT)?;
    roll_call(&mut clients, 0)?;
    // After an orderly close, each of these ports would be out of use for a minute.
    clients.iter_mut().try_for_each(|client| client.send("bye"))?;
    clients.into_iter().try_for_each(Client::reset)
}

/// The server may use a twentieth of the next second. One that spins uses all that it is given.
fn expect_rest(trial: &Trial) -> Checked {
    const SPELL: Duration = Duration::from_secs(1);
    let before = trial.usage()?.cpu;
    thread::sleep(SPELL);
    match trial.usage()?.cpu.saturating_sub(before) {
        used if used <= SPELL / 20 => Ok(()),
        used => {
            let found = format!("{} of processor time in a second of silence", brief(used));
            Err(trial.wrong("a server that sleeps", &found))
        }
    }
}

fn idle(trial: &mut Trial) -> Checked {
    trial.usage()?;
    let mut quiet = crowd(trial, 500)?;
    let mut recovered = Flooder::new(trial, "slow")?;
    recovered.hear_all()?;
    let _stuck = Flooder::new(trial, "hog")?;
    Flooder::new(trial, "rude")?.client.reset()?;
    quiet.drain(..10).for_each(Client::close);
    trial.forget();
    trial.rule(
        "While no byte can move, the server uses no CPU. That holds with clients that are\n\
         silent, that have caught up, that do not read, and that have gone.",
    );
    expect_rest(trial)?;
    roll_call(&mut quiet, 0)
}

fn out_of_descriptors(trial: &mut Trial) -> Checked {
    trial.restart_with_open_files(64)?;
    trial.rule("The server may open 64 files. A connection that has ended gives its own back.");
    for _ in 0..5 {
        let mut clients = crowd(trial, 20)?;
        clients.iter_mut().for_each(Client::half_close);
        clients.iter_mut().try_for_each(Client::expect_end)?;
    }
    trial.rule(
        "With 64 files allowed and 100 more clients at the door, the server goes on\n\
         serving those that it has, and does not spin.",
    );
    let mut ada = trial.connect("ada")?;
    echoed(&mut ada, "first")?;
    let surplus = (0..100).map(|_| trial.connect("extra")).collect::<Checked<Vec<_>>>()?;
    ada.note("waited", "while 100 more clients connected");
    match expect_rest(trial) {
        Ok(()) | Err(Stop::Skipped(_)) => echoed(&mut ada, "still there?")?,
        failed => return failed,
    }
    trial.rule("Once descriptors are free again, new clients are served.");
    surplus.into_iter().for_each(Client::close);
    // A server may turn clients away until it has seen the others go, so a few tries are allowed.
    let newcomer = || echoed(&mut trial.connect("bob")?, "room now?");
    for _ in 0..10 {
        match newcomer() {
            Err(Stop::Wrong(_)) => thread::sleep(Duration::from_millis(100)),
            settled => return settled,
        }
    }
    newcomer()
}
