//! The stages on the protocol and on string values.

use std::thread;
use std::time::Duration;

use super::resp::{NIL, OK, PONG, array, bulk, integer, key, words};
use crate::course::practice::projects::noise;
use crate::course::practice::wire::{Checked, Trial, concurrently};

pub fn ping(trial: &mut Trial) -> Checked {
    trial.rule("PING answers PONG. ECHO, and PING with an argument, answer with the argument.");
    let (mut ada, mut bob) = (trial.connect("ada")?, trial.connect("bob")?);
    bob.call("PING", PONG)?;
    ada.call("PING", PONG)?;
    ada.call("ECHO hello", bulk("hello"))?;
    ada.call("PING hello", bulk("hello"))?;
    trial.rule("A command's name may be in any letter case.");
    ada.call("eChO Hello", bulk("Hello"))
}

pub fn get_and_set(trial: &mut Trial) -> Checked {
    let [a, b, capital] = ["a", "b", "A"].map(|name| key(trial, name));
    let (mut ada, mut bob) = (trial.connect("ada")?, trial.connect("bob")?);
    trial.rule("GET answers with what any client last SET, or with nil.");
    ada.call(&format!("GET {a}"), NIL)?;
    ada.call(&format!("SET {a} one"), OK)?;
    bob.call(&format!("GET {a}"), bulk("one"))?;
    bob.call(&format!("SET {a} two"), OK)?;
    ada.call(&format!("GET {a}"), bulk("two"))?;
    trial.rule("Keys and values are any bytes, and a value may be empty.");
    ada.call(&format!("GET {capital}"), NIL)?;
    let odd = [b.as_bytes(), b"\xff \r\n"].concat();
    for value in [&b"\r\n$1\r\n\0\xfe"[..], b""] {
        ada.ask(array(&[b"SET", &odd[..], value]), OK)?;
        ada.ask(array(&[b"GET", &odd[..]]), bulk(value))?;
    }
    trial.rule("DEL removes keys, and answers with how many there were.");
    ada.ask(array(&[b"DEL", &odd[..], a.as_bytes(), b.as_bytes(), a.as_bytes()]), integer(2))?;
    bob.call(&format!("GET {a}"), NIL)
}

pub fn pipelining(trial: &mut Trial) -> Checked {
    let (a, mut ada) = (key(trial, "a"), trial.connect("ada")?);
    trial.rule("A request may arrive in pieces of any size.");
    ada.send_pieces(words("ECHO fragmented").chunks(1))?;
    ada.expect(bulk("fragmented"))?;
    trial.rule("Many requests may arrive together. Their replies come in the same order.");
    let pair = |n| [words(&format!("SET {a} {n}")), words(&format!("GET {a}"))].concat();
    ada.send((0..500).flat_map(pair).collect::<Vec<u8>>())?;
    (0..500).try_for_each(|n| ada.expect([OK.as_bytes(), &bulk(n.to_string())].concat()))?;
    trial.rule("A value may have 1 MiB.");
    let value = noise(1 << 20);
    ada.ask(array(&[b"SET", a.as_bytes(), &value]), OK)?;
    ada.call(&format!("GET {a}"), bulk(&value))?;
    trial.rule("A line that does not begin with `*` is a request too. An empty line is ignored.");
    ada.ask("PING\r\n", PONG)?;
    ada.ask("\r\necho  typed\n", bulk("typed"))?;
    ada.tidy(&[&a])
}

pub fn errors(trial: &mut Trial) -> Checked {
    let mut ada = trial.connect("ada")?;
    trial.rule(
        "An unknown command, or the wrong number of arguments, is an error. The\n\
         connection stays open.",
    );
    for line in ["FROBNICATE now", "GET", "GET a b", "SET a", "ECHO", "DEL"] {
        ada.refused(line, "ERR")?;
    }
    trial.rule("An error is one line, whatever the request held.");
    ada.refused("NO\r\n+SUCH", "ERR")?;
    ada.call("PING", PONG)?;
    trial.rule("A request that breaks the protocol gets an error, and its connection is closed.");
    for broken in ["*x\r\n", "*1\r\n$-5\r\n", "*1\r\n:1\r\n", "*1\r\n$99999999999\r\n"] {
        let mut eve = trial.connect("eve")?;
        eve.ask([&words("PING"), broken.as_bytes()].concat(), PONG)?;
        eve.error("ERR")?;
        eve.expect_end()?;
    }
    ada.call("PING", PONG)
}

pub fn counters(trial: &mut Trial) -> Checked {
    const CLIENTS: usize = 8;
    const EACH: usize = 1000;
    let [n, shared] = ["n", "shared"].map(|name| key(trial, name));
    let mut ada = trial.connect("ada")?;
    trial.rule("INCR and INCRBY add to a decimal string, which counts as 0 if it is missing.");
    ada.call(&format!("INCR {n}"), integer(1))?;
    ada.call(&format!("INCRBY {n} -11"), integer(-10))?;
    ada.call(&format!("GET {n}"), bulk("-10"))?;
    trial.rule(
        "What is not a 64-bit integer, or would overflow one, is an error and is not changed.",
    );
    ada.refused(&format!("INCRBY {n} ten"), "ERR")?;
    for value in ["ten", "1.5", "9223372036854775807"] {
        ada.call(&format!("SET {n} {value}"), OK)?;
        ada.refused(&format!("INCR {n}"), "ERR")?;
        ada.call(&format!("GET {n}"), bulk(value))?;
    }
    trial.rule("Each command is atomic: when 8 clients INCR one key 1,000 times, none is lost.");
    concurrently(0..CLIENTS, |number| {
        let mut client = trial.connect(&format!("c{number}"))?;
        client.send(words(&format!("INCR {shared}")).repeat(EACH))?;
        (0..EACH).try_for_each(|_| client.integer().map(drop))
    })?;
    ada.call(&format!("GET {shared}"), bulk((CLIENTS * EACH).to_string()))?;
    ada.tidy(&[&n, &shared])
}

pub fn expiry(trial: &mut Trial) -> Checked {
    let [long, brief, unread, renewed, counted] =
        ["long", "brief", "unread", "renewed", "counted"].map(|name| key(trial, name));
    let mut ada = trial.connect("ada")?;
    trial.rule("SET takes EX and seconds, or PX and milliseconds. The time must be above 0.");
    for options in ["EX 0", "PX -1", "EX soon", "EX", "XY 1", "EX 9223372036854775807"] {
        ada.refused(&format!("SET {long} 1 {options}"), "ERR")?;
    }
    ada.call(&format!("GET {long}"), NIL)?;
    ada.call(&format!("SET {long} 1 ex 100"), OK)?;
    for key in [&brief, &unread, &renewed, &counted] {
        ada.call(&format!("SET {key} 1 PX 500"), OK)?;
    }
    ada.call(&format!("SET {renewed} 2"), OK)?;
    ada.send(words(&format!("INCR {counted}")))?;
    // On a machine that has stalled, the key has gone already, and this has made a new one.
    let counted_in_time = ada.integer()? == 2;
    thread::sleep(Duration::from_millis(600));
    ada.note("waited", "600 ms");

    trial.rule("A key is there until its time is up, and then is gone for every command.");
    ada.call(&format!("GET {long}"), bulk("1"))?;
    ada.call(&format!("GET {brief}"), NIL)?;
    ada.call(&format!("DEL {unread}"), integer(0))?;
    trial.rule("A SET with no time takes away the key's expiry.");
    ada.call(&format!("GET {renewed}"), bulk("2"))?;
    if counted_in_time {
        trial.rule("INCR leaves the key's expiry as it is.");
        ada.call(&format!("GET {counted}"), NIL)?;
    }
    ada.tidy(&[&long, &renewed, &counted])
}
