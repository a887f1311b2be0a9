//! The stages that kill the server, and look at what it remembers.

use std::thread;
use std::time::Duration;

use super::resp::{NIL, NIL_ARRAY, OK, array, bulk, integer, words};
use crate::course::practice::projects::noise;
use crate::course::practice::wire::{Checked, Trial};

pub fn survival(trial: &mut Trial) -> Checked {
    const RULE: &str = "With `--data DIR`, every change that has been answered survives kill -9.";
    trial.rule(RULE);
    trial.restart_with_data()?;
    let (mut ada, mut bob) = (trial.connect("ada")?, trial.connect("bob")?);
    let value = noise(1000);
    ada.ask(array(&[b"SET", &b"kept"[..], &value]), OK)?;
    ada.call("SET deleted 1", OK)?;
    ada.call("DEL deleted", integer(1))?;
    ada.call("INCRBY count 41", integer(41))?;
    bob.send(words("BLPOP jobs 0"))?;
    bob.expect_silence()?;
    ada.call("RPUSH jobs a b c", integer(3))?;
    bob.expect(array(&["jobs", "a"]))?;
    ada.call("BLPOP jobs 0", array(&["jobs", "b"]))?;
    ada.call("SET long 1 EX 100", OK)?;
    ada.call("SET brief 1 PX 500", OK)?;
    ada.call("SET counted 1 PX 500", OK)?;
    ada.send(words("INCR counted"))?;
    let counted_in_time = ada.integer()? == 2;
    trial.kill();
    thread::sleep(Duration::from_millis(600));
    trial.restart()?;

    let mut ada = trial.connect("ada")?;
    trial.rule(
        "A key's time runs on while the server is down. These had 500 ms, and 600 have passed.",
    );
    ada.call("GET brief", NIL)?;
    if counted_in_time {
        ada.call("GET counted", NIL)?;
    }
    trial.rule(RULE);
    ada.call("GET long", bulk("1"))?;
    ada.call("GET kept", bulk(&value))?;
    ada.call("GET deleted", NIL)?;
    ada.call("INCR count", integer(42))?;
    trial.rule("An element that BLPOP has handed out stays taken. Of a, b and c, only c was left.");
    ada.call("BLPOP jobs 0.1", array(&["jobs", "c"]))?;

    trial.rule("What was recovered once, and what has changed since, survives a second kill.");
    trial.restart()?;
    let mut ada = trial.connect("ada")?;
    ada.call("GET kept", bulk(&value))?;
    ada.call("GET count", bulk("42"))?;
    ada.call("BLPOP jobs 0.1", NIL_ARRAY)
}

pub fn killed_while_writing(trial: &mut Trial) -> Checked {
    const SENT: i64 = 400;
    trial.rule(
        "Killed with requests in flight, the server starts again. It has every change\n\
         that it answered, and none twice.",
    );
    trial.restart_with_data()?;
    let mut count = 0;
    // Each round is killed at another point, the last just after its final answer.
    for answered in [1, 50, 200, SENT] {
        let mut ada = trial.connect("ada")?;
        ada.send(words("INCR count").repeat(SENT as usize))?;
        (1..=answered).try_for_each(|step| ada.expect(integer(count + step)))?;
        trial.restart()?;
        let mut bob = trial.connect("bob")?;
        bob.send(words("INCRBY count 0"))?;
        let (found, least, most) = (bob.integer()?, count + answered, count + SENT);
        if !(least..=most).contains(&found) {
            let expected = format!("at least the {least} answered, and at most the {most} sent");
            return Err(bob.wrong(&expected, &found.to_string()));
        }
        count = found;
    }
    Ok(())
}
