//! The stages on lists and channels, in which one client's command answers another's.

use std::time::{Duration, Instant};

use super::resp::{NIL, NIL_ARRAY, OK, PONG, array, bulk, integer, key, words};
use crate::cli::terminal::brief;
use crate::course::practice::wire::{Checked, Client, Trial};

pub fn lists(trial: &mut Trial) -> Checked {
    let [jobs, other, text] = ["jobs", "other", "text"].map(|name| key(trial, name));
    let mut ada = trial.connect("ada")?;
    trial.rule(
        "RPUSH appends and answers with the length. BLPOP takes from the front of the\n\
         first of its lists that has anything.",
    );
    ada.call(&format!("RPUSH {jobs} a"), integer(1))?;
    ada.call(&format!("RPUSH {jobs} b c"), integer(3))?;
    ada.call(&format!("BLPOP {jobs} 0"), array(&[&jobs, "a"]))?;
    ada.call(&format!("BLPOP {other} {jobs} 0"), array(&[&jobs, "b"]))?;
    trial.rule("A key holds a string or a list, and a command for the other kind is an error.");
    ada.call(&format!("SET {text} 1"), OK)?;
    ada.refused(&format!("GET {jobs}"), "WRONGTYPE")?;
    ada.refused(&format!("INCR {jobs}"), "WRONGTYPE")?;
    ada.refused(&format!("RPUSH {text} a"), "WRONGTYPE")?;
    ada.refused(&format!("BLPOP {text} 0"), "WRONGTYPE")?;
    trial.rule("A list that has become empty no longer exists.");
    ada.call(&format!("BLPOP {jobs} 0"), array(&[&jobs, "c"]))?;
    ada.call(&format!("GET {jobs}"), NIL)?;
    trial.rule("SET and DEL work on a key of either kind.");
    ada.call(&format!("RPUSH {jobs} a"), integer(1))?;
    ada.call(&format!("RPUSH {other} a"), integer(1))?;
    ada.call(&format!("SET {other} 1"), OK)?;
    ada.call(&format!("DEL {jobs} {other} {text}"), integer(3))
}

/// A client that has sent `requests`, of which the first is a BLPOP that must wait.
fn waiter(trial: &Trial, name: &str, requests: &[&str]) -> Checked<Client> {
    let mut client = trial.connect(name)?;
    // The PONG shows that the server has read the packet, so waiters arrive in a known order.
    let pipeline: Vec<u8> = ["PING"].iter().chain(requests).flat_map(|line| words(line)).collect();
    client.ask(pipeline, PONG)?;
    client.expect_silence()?;
    Ok(client)
}

pub fn blocking(trial: &mut Trial) -> Checked {
    let [jobs, other, flag] = ["jobs", "other", "flag"].map(|name| key(trial, name));
    let (pop, mut ada) = (format!("BLPOP {jobs} 0"), trial.connect("ada")?);
    trial.rule("BLPOP waits for an element. The client that has waited longest is served first.");
    let mut bob = waiter(trial, "bob", &[&format!("BLPOP {other} {jobs} 0")])?;
    let mut cy = waiter(trial, "cy", &[&pop])?;
    ada.call(&format!("RPUSH {jobs} a b"), integer(2))?;
    bob.expect(array(&[&jobs, "a"]))?;
    cy.expect(array(&[&jobs, "b"]))?;
    trial.rule("A client that has been served waits on none of its lists any more.");
    ada.call(&format!("RPUSH {other} c"), integer(1))?;
    ada.call(&format!("BLPOP {other} 0"), array(&[&other, "c"]))?;

    trial.rule("The requests behind a BLPOP are neither run nor answered until it is.");
    let mut dee = waiter(trial, "dee", &[&pop, &format!("SET {flag} up")])?;
    ada.call(&format!("GET {flag}"), NIL)?;
    ada.call(&format!("RPUSH {jobs} d"), integer(1))?;
    dee.expect(array(&[&jobs, "d"]))?;
    dee.expect(OK)?;

    trial.rule("When its time is up, and no sooner, BLPOP answers with a nil array.");
    ada.refused(&format!("BLPOP {jobs} -1"), "ERR")?;
    ada.refused(&format!("BLPOP {jobs} soon"), "ERR")?;
    let started = Instant::now();
    bob.call(&format!("BLPOP {jobs} 0.2"), NIL_ARRAY)?;
    if started.elapsed() < Duration::from_millis(180) {
        return Err(
            bob.wrong("that after 200 ms", &format!("it after {}", brief(started.elapsed())))
        );
    }

    trial.rule("A client that closes its sending side while it waits is closed, with no answer.");
    let mut eli = waiter(trial, "eli", &[&pop])?;
    eli.half_close();
    eli.expect_end()?;
    trial.rule("A client that has timed out or gone takes no element.");
    ada.call(&format!("RPUSH {jobs} e"), integer(1))?;
    ada.call(&pop, array(&[&jobs, "e"]))?;
    ada.tidy(&[&flag])
}

pub fn publishing(trial: &mut Trial) -> Checked {
    let [news, sport] = ["news", "sport"].map(|name| key(trial, name));
    let subscribed = |channel: &str, count: usize| {
        [b"*3\r\n".to_vec(), bulk("subscribe"), bulk(channel), integer(count).into_bytes()].concat()
    };
    let message = |channel: &str, text: &str| array(&["message", channel, text]);
    let (mut ada, mut bob) = (trial.connect("ada")?, trial.connect("bob")?);
    let mut cy = trial.connect("cy")?;
    trial.rule("SUBSCRIBE confirms each channel, with how many the client now has.");
    ada.call(&format!("PUBLISH {news} early"), integer(0))?;
    bob.call(&format!("SUBSCRIBE {news} {sport}"), subscribed(&news, 1))?;
    bob.expect(subscribed(&sport, 2))?;
    bob.call(&format!("SUBSCRIBE {news}"), subscribed(&news, 2))?;
    cy.call(&format!("SUBSCRIBE {news}"), subscribed(&news, 1))?;

    trial.rule("PUBLISH reaches each subscriber of the channel once, in order, and counts them.");
    ada.call(&format!("PUBLISH {sport} goal"), integer(1))?;
    bob.expect(message(&sport, "goal"))?;
    let burst: Vec<u8> = (0..100).flat_map(|n| words(&format!("PUBLISH {news} {n}"))).collect();
    ada.ask(burst, integer(2).repeat(100))?;
    for subscriber in [&mut bob, &mut cy] {
        (0..100).try_for_each(|n| subscriber.expect(message(&news, &n.to_string())))?;
    }

    trial.rule("A subscriber may send only SUBSCRIBE and PING, whose answer is then an array.");
    bob.refused(&format!("GET {news}"), "ERR")?;
    bob.call("PING", array(&["pong", ""]))?;

    trial.rule("A subscriber that has gone is no longer counted.");
    cy.half_close();
    cy.expect_end()?;
    // The server may forget the client a moment after it has closed the connection.
    bob.expect_silence()?;
    ada.call(&format!("PUBLISH {news} late"), integer(1))
}
