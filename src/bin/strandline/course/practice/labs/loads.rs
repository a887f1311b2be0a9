//! The clients of each lab. Reading this file gives the faults away.
//!
//! A busy machine must not look like a sick server, so each verdict rests on a count or a median
//! with a wide margin, and every answer is checked.

use std::thread;
use std::time::{Duration, Instant};

use super::backend::Backend;
use crate::cli::terminal::brief;
use crate::course::practice::wire::{Checked, Client, Stop, Trial, concurrently};

/// What the clients saw in one round.
#[derive(Clone)]
pub struct Reading {
    pub figures: String,
    pub healthy: bool,
}

const ROUND: Duration = Duration::from_secs(1);

/// Half of the delay that labs 1 and 4 suffer from.
const SLOW: Duration = Duration::from_millis(20);

/// Does `request` over and over for a round, with `pause` between. Returns how long each took,
/// shortest first.
fn repeat(pause: Duration, mut request: impl FnMut() -> Checked) -> Checked<Vec<Duration>> {
    let (round, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || round.elapsed() < ROUND {
        let started = Instant::now();
        request()?;
        times.push(started.elapsed());
        thread::sleep(pause);
    }
    times.sort();
    Ok(times)
}

fn percentiles(what: &str, times: &[Duration]) -> String {
    let at = |percent: usize| brief(times[times.len() * percent / 100]);
    format!("{:>4} {what}, p50 {}, p99 {}", times.len(), at(50), at(99))
}

fn token(user: &str) -> String {
    format!("token {}\n", Backend::code(user))
}

/// Lab 1. In a sick server, every login holds up a ping.
pub fn pings_and_logins(trial: &Trial, _: &Backend) -> Checked<Reading> {
    trial.rule("`ping` is answered by `pong`, and `login NAME` by the backend's token.");
    let times = concurrently([true, false], |pings| {
        let mut client = trial.connect(if pings { "ada" } else { "bob" })?;
        match pings {
            true => repeat(Duration::from_millis(2), || client.ask("ping\n", "pong\n")),
            false => repeat(Duration::from_millis(60), || client.ask("login bob\n", token("bob"))),
        }
    })?;
    let (pings, logins) = (&times[0], times[1].len());
    let slow = pings.iter().filter(|time| **time > SLOW).count();
    let figures = format!("{}; {logins} logins", percentiles("pings", pings));
    Ok(Reading { figures, healthy: slow < logins.div_ceil(2) })
}

/// Lab 1. More workers make the symptom rarer, and this finds the one that is blocked.
pub fn pings_while_logins_wait(trial: &Trial, backend: &Backend) -> Checked {
    let connect =
        |name, count| (0..count).map(|_| trial.connect(name)).collect::<Checked<Vec<_>>>();
    let (mut users, mut pingers) = (connect("bob", 12)?, connect("ada", 32)?);
    trial.rule("While the backend is stalled and logins wait for it, every ping must be answered.");
    let stall = backend.stall();
    // Each name is new, so that no cache can answer for the backend.
    let name = |number: usize| format!("bob{number}");
    for (number, user) in users.iter_mut().enumerate() {
        user.send(format!("login {}\nping\n", name(number)))?;
    }
    thread::sleep(SLOW * 5);
    pingers.iter_mut().try_for_each(|pinger| pinger.ask("ping\n", "pong\n"))?;
    drop(stall);
    trial.rule("A client's answers must come in the order of its requests.");
    let mut numbered = users.iter_mut().enumerate();
    numbered.try_for_each(|(number, user)| user.expect(token(&name(number)) + "pong\n"))
}

fn visitor(trial: &Trial, name: &str) -> Checked<Client> {
    let mut client = trial.connect(name)?;
    client.ask("hello\n", "welcome\n")?;
    Ok(client)
}

/// Lab 2. Every other visitor leaves without a goodbye.
pub fn visits(trial: &Trial, _: &Backend) -> Checked<Reading> {
    const VISITS: usize = 120;
    trial.rule("`hello` is answered by `welcome`, and `bye` by `bye`.");
    for number in 0..VISITS {
        let mut client = visitor(trial, "ada")?;
        if number % 2 == 0 {
            client.ask("bye\n", "bye\n")?;
        }
        drop(client);
        thread::sleep(ROUND / VISITS as u32);
    }
    Ok(Reading { figures: format!("{VISITS} visitors served"), healthy: true })
}

/// Lab 2. This shows the leak on Windows too, which has no limit to run into.
pub fn visitors_are_let_go(trial: &Trial, _: &Backend) -> Checked {
    trial.rule("`ring` must still reach every visitor.");
    let (mut first, mut second) = (visitor(trial, "bob")?, visitor(trial, "cy")?);
    first.ask("ring\n", "ding\n")?;
    second.expect("ding\n")?;
    trial.rule("However a visit ends, the server must close its connection.");
    first.half_close();
    first.expect_end()?;
    second.send(b"\xff\n")?;
    second.expect_end()
}

/// Lab 3. Two pairs of tellers move money in opposite directions, and each checks the total.
pub fn transfers(trial: &Trial, _: &Backend) -> Checked<Reading> {
    trial.rule("Each transfer gets the backend's approval, and the total is always 4000.");
    let tellers = [("ada", "0 1"), ("bob", "1 0"), ("cy", "2 3"), ("dee", "3 2")];
    let times = concurrently(tellers, |(name, accounts)| {
        let (mut teller, request) = (trial.connect(name)?, format!("move {accounts} 1"));
        repeat(Duration::from_millis(1), || {
            teller.ask(format!("{request}\n"), format!("moved {}\n", Backend::code(&request)))?;
            teller.ask("total\n", "total 4000\n")
        })
    })?;
    Ok(Reading { figures: format!("{} transfers", times.concat().len()), healthy: true })
}

/// Lab 4.
pub fn quotes(trial: &Trial, _: &Backend) -> Checked<Reading> {
    trial.rule("A quote is a line with the length of its body, and then the body.");
    let mut client = trial.connect("ada")?;
    let times = repeat(Duration::from_millis(2), || client.ask("tin\n", "12\ntin is 3150\n"))?;
    Ok(Reading { figures: percentiles("quotes", &times), healthy: times[times.len() / 2] < SLOW })
}

/// Lab 5. Uploads arrive at their own pace, whether or not earlier ones have been answered.
pub fn uploads(trial: &Trial, _: &Backend) -> Checked<Reading> {
    const UPLOADS: u32 = 300;
    trial.rule("Each upload is answered once: `ID done CODE` or `ID busy`.");
    let picture = |id: u32| format!("{id} {}", "#".repeat(2000));
    let (mut client, started) = (trial.connect("ada")?, Instant::now());
    for id in 0..UPLOADS {
        thread::sleep((ROUND * id / UPLOADS).saturating_sub(started.elapsed()));
        client.send(picture(id) + "\n")?;
    }
    let deadline = Instant::now() + ROUND;
    let (mut waiting, mut done) = (Vec::from_iter(0..UPLOADS), 0);
    while !waiting.is_empty() && Instant::now() < deadline {
        client.set_patience(deadline.saturating_duration_since(Instant::now()) + SLOW);
        let mut answered = None;
        let accept = |line: &[u8]| {
            let line = String::from_utf8_lossy(line);
            let (id, answer) = line.trim_end().split_once(' ').unwrap_or_default();
            answered = waiting.iter().position(|waiter| id.parse() == Ok(*waiter));
            let converted = |at: usize| format!("done {}", Backend::code(&picture(waiting[at])));
            done += u32::from(answer != "busy");
            answered.is_some_and(|at| answer == "busy" || answer == converted(at))
        };
        match client.line("an answer to an upload that has had none", accept) {
            Err(Stop::TimedOut(_)) => break,
            line => line?,
        };
        waiting.remove(answered.expect("the line was accepted"));
    }
    let (late, refused) = (waiting.len() as u32, UPLOADS - done - waiting.len() as u32);
    let figures = format!("{UPLOADS} uploads: {done} done, {refused} refused, {late} timed out");
    Ok(Reading { figures, healthy: late == 0 && done >= UPLOADS / 10 })
}
