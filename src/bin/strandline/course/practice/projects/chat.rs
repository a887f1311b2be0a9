//! The stages of the project `chat`.

use super::{Project, stage};
use crate::course::practice::wire::{Checked, Client, Trial, concurrently, shown};

pub const CHAT: Project = Project {
    name: "chat",
    title: "A chat server on threads",
    after: 9,
    uses_library: true,
    stages: &[
        stage("A welcome", "ch03_job_queue", welcome),
        stage("Talking", "ch03_job_queue", talking),
        stage("Split and joined lines", "ch15_sessions", split_and_joined),
        stage("Leaving", "ch03_job_queue", leaving),
        stage("Bad input", "ch15_sessions", bad_input),
        stage("One order for all", "ch03_job_queue", one_order),
        stage("A client that never reads", "ch01_queue", never_reads),
    ],
};

const LONGEST_LINE: usize = 4096;

/// A member may fall this many lines behind and lose nothing.
const LINES_OF_GRACE: usize = 1_000;

/// A member that is this many lines behind must have been cut off.
const LINES_TOO_MANY: usize = 10_000;

/// A client that has been welcomed.
struct Member {
    name: String,
    client: Client,
}

impl Member {
    fn join(trial: &Trial, name: &str) -> Checked<Self> {
        let (mut client, name) = (trial.connect(name)?, format!("{name}{}", trial.tag));
        client.ask(format!("{name}\n"), format!("welcome {name}\n"))?;
        Ok(Self { name, client })
    }

    fn say(&mut self, text: &str) -> Checked {
        self.client.send(format!("{text}\n"))
    }

    /// The next line that is not a notice. Notices are passed over, so that the stages before
    /// "Leaving" do not need them.
    fn next_speech(&mut self, wanted: &str) -> Checked<Vec<u8>> {
        for _ in 0..100 {
            let line = self.client.line(wanted, |_| true)?;
            if !line.starts_with(b"* ") {
                return Ok(line);
            }
        }
        Err(self.client.wrong(wanted, "notice after notice"))
    }

    fn hear(&mut self, speaker: &str, text: &str) -> Checked {
        let wanted = format!("{speaker}: {text}\n").into_bytes();
        let line = self.next_speech(&shown(&wanted))?;
        if line == wanted { Ok(()) } else { Err(self.client.mismatch(&wanted, &line)) }
    }

    fn hear_self(&mut self, text: &str) -> Checked {
        self.hear(&self.name.clone(), text)
    }

    /// The next line must be this notice, but for those about the members of other trials.
    fn notice(&mut self, trial: &Trial, name: &str, verb: &str) -> Checked {
        let wanted = format!("* {name} {verb}\n").into_bytes();
        let is_foreign = |line: &[u8]| {
            let tagged = String::from_utf8_lossy(line).contains(&format!("{} ", trial.tag));
            line.starts_with(b"* ") && !tagged
        };
        while self.client.line(&shown(&wanted), |it| it == wanted || is_foreign(it))? != wanted {}
        Ok(())
    }
}

fn welcome(trial: &mut Trial) -> Checked {
    trial.rule("A client's first line is its name, and the answer is `welcome NAME`.");
    let _ada = Member::join(trial, "ada")?;
    trial.rule("A client that stays, or has not given its name yet, keeps nobody else waiting.");
    let _shy = trial.connect("shy")?;
    Member::join(trial, "bob").map(drop)
}

fn talking(trial: &mut Trial) -> Checked {
    trial.rule("A member's line goes to every member, the speaker too, as `NAME: TEXT`.");
    let mut shy = trial.connect("shy")?;
    let (mut ada, mut bob) = (Member::join(trial, "ada")?, Member::join(trial, "bob")?);
    ada.say("hello, bob")?;
    ada.hear_self("hello, bob")?;
    bob.hear(&ada.name, "hello, bob")?;
    bob.say("  hello: ada ")?;
    ada.hear(&bob.name, "  hello: ada ")?;
    bob.hear_self("  hello: ada ")?;
    trial.rule("A client hears nothing until it has given its name.");
    shy.expect_silence()
}

fn split_and_joined(trial: &mut Trial) -> Checked {
    let mut ada = Member::join(trial, "ada")?;
    trial.rule("A line may arrive in pieces, which may even split a character.");
    ada.client.send_pieces([&b"one c"[..], b"af\xc3", b"\xa9", b"\n"])?;
    ada.hear_self("one café")?;
    trial.rule("Several lines may arrive together, with the start of another.");
    ada.client.send_pieces([&b"two\nthree\nfo"[..], b"ur\n"])?;
    ["two", "three", "four"].into_iter().try_for_each(|text| ada.hear_self(text))?;
    trial.rule("A line may end in CRLF, and an empty line is ignored.");
    ada.client.send_pieces([&b"five\r\n\n\r\nsix\r"[..], b"\n"])?;
    ["five", "six"].into_iter().try_for_each(|text| ada.hear_self(text))?;
    trial.rule("The name is a line like any other, and may arrive together with the next.");
    let (mut bob, name) = (trial.connect("bob")?, format!("bob{}", trial.tag));
    bob.ask(format!("\r\n{name}\r\nseven\n"), format!("welcome {name}\n"))?;
    ada.hear(&name, "seven")
}

fn leaving(trial: &mut Trial) -> Checked {
    trial.rule("The other members are told when one joins, and nobody hears of a nameless client.");
    let mut ada = Member::join(trial, "ada")?;
    trial.connect("shy")?.close();
    let mut bob = Member::join(trial, "bob")?;
    ada.notice(trial, &bob.name, "joined")?;

    trial.rule("A member that closes its sending side has left. Half a line is dropped.");
    bob.client.send("good b")?;
    bob.client.half_close();
    ada.notice(trial, &bob.name, "left")?;
    trial.rule("The server closes the connection of a member that has left.");
    bob.client.expect_end_within(LONGEST_LINE)?;

    trial.rule("A name is free again once its member has left. A reset is one more way to leave.");
    let mut bob = Member::join(trial, "bob")?;
    ada.notice(trial, &bob.name, "joined")?;
    bob.say("back")?;
    ada.hear(&bob.name, "back")?;
    bob.client.reset()?;
    ada.notice(trial, &bob.name, "left")?;
    ada.say("alone")?;
    ada.hear_self("alone")
}

fn bad_input(trial: &mut Trial) -> Checked {
    let mut ada = Member::join(trial, "ada")?;
    trial.rule(
        "A name is 1 to 16 ASCII letters and digits, and no other member's. Any other\n\
         gets a line that begins `error`, and the connection is closed.",
    );
    for name in ["two words", "zoë", "seventeenletters1", &ada.name] {
        let mut eve = trial.connect("eve")?;
        eve.send(format!("{name}\n"))?;
        eve.line("a line that begins \"error\"", |line| line.starts_with(b"error"))?;
        eve.expect_end()?;
    }
    trial.rule("A client that is refused changes nothing for the member that has the name.");
    ada.say("still here")?;
    ada.hear_self("still here")?;

    trial.rule("Each control character, and what is not UTF-8, is replaced by U+FFFD.");
    ada.client.send(b"\x1b[2J \xff \r.\n")?;
    ada.hear_self("\u{fffd}[2J \u{fffd} \u{fffd}.")?;

    trial.rule("A line may have 4,096 bytes, not counting its end.");
    let longest = "x".repeat(LONGEST_LINE);
    ada.client.send(format!("{longest}\r\n"))?;
    ada.hear_self(&longest)?;
    trial.rule("A client that sends a longer line is cut off, without waiting for the line's end.");
    for too_long in [format!("{longest}x\n"), longest.repeat(4)] {
        let mut eve = Member::join(trial, &format!("eve{}", too_long.len() % 10))?;
        eve.client.send(too_long)?;
        eve.client.expect_end_within(LONGEST_LINE)?;
    }
    ada.say("and nobody heard it")?;
    ada.hear_self("and nobody heard it")
}

fn one_order(trial: &mut Trial) -> Checked {
    const NAMES: [&str; 8] = ["ada", "bob", "cy", "dee", "eli", "fay", "gus", "hal"];
    const ROUNDS: usize = 20;
    const LINES: usize = 100;
    trial.rule("When all talk at once, each member hears every line, and all in the same order.");
    let members = NAMES.iter().map(|name| Member::join(trial, name));
    let mut members = members.collect::<Checked<Vec<_>>>()?;
    let names: Vec<String> = members.iter().map(|member| member.name.clone()).collect();
    for round in 0..ROUNDS {
        let numbers = round * LINES..(round + 1) * LINES;
        let speech: String = numbers.clone().map(|number| format!("line {number}\n")).collect();
        members.iter_mut().try_for_each(|member| member.client.send(&speech))?;
        let heard = concurrently(&mut members, |member| {
            (0..names.len() * LINES).map(|_| member.next_speech("a member's line")).collect()
        })?;
        trial.forget();
        let first: &Vec<Vec<u8>> = &heard[0];
        for (member, lines) in members.iter().zip(&heard) {
            if let Some((theirs, mine)) = first.iter().zip(lines).find(|(a, b)| a != b) {
                let expected = format!("{}, which ada heard at that point", shown(theirs));
                return Err(member.client.wrong(&expected, &shown(mine)));
            }
        }
        for name in &names {
            let mut theirs =
                first.iter().filter(|it| it.starts_with(format!("{name}: ").as_bytes()));
            for said in numbers.clone().map(|number| format!("{name}: line {number}\n")) {
                let heard = theirs.next().map_or(&[][..], Vec::as_slice);
                if heard != said.as_bytes() {
                    trial.rule("Each speaker's lines are heard once, in the order spoken.");
                    return Err(members[0].client.mismatch(said.as_bytes(), heard));
                }
            }
        }
    }
    Ok(())
}

fn never_reads(trial: &mut Trial) -> Checked {
    const BATCH: usize = 10;
    let text = |number: usize| format!("{number:04} {}", "z".repeat(4000));
    let (mut ada, mut sloth) = (Member::join(trial, "ada")?, Member::join(trial, "sloth")?);
    let left = format!("* {} left\n", sloth.name).into_bytes();
    // Ada says a batch and waits to hear it, so she is never far behind. True if the sloth has left.
    let mut say_batch = |first: usize| {
        let (texts, mut has_left) = ((first..first + BATCH).map(text).collect::<Vec<_>>(), false);
        ada.say(&texts.join("\n"))?;
        for wanted in texts.iter().map(|text| format!("{}: {text}\n", ada.name).into_bytes()) {
            let accept = |line: &[u8]| line == wanted || line.starts_with(b"* ");
            loop {
                match ada.client.line(&shown(&wanted), accept)? {
                    line if line == wanted => break,
                    notice => has_left |= notice == left,
                }
            }
        }
        Checked::Ok(has_left)
    };

    trial.rule("A member that is not reading, as sloth is not, keeps nobody else waiting.");
    for first in (0..LINES_OF_GRACE).step_by(BATCH) {
        say_batch(first)?;
    }
    trial.rule("A member may fall 1,000 lines behind and lose none of them.");
    let speaker = format!("ada{}", trial.tag);
    (0..LINES_OF_GRACE).try_for_each(|number| sloth.hear(&speaker, &text(number)))?;

    trial.rule(
        "A member that never reads keeps nobody waiting, and is cut off before it is\n\
         10,000 lines behind.",
    );
    for first in (0..LINES_TOO_MANY).step_by(BATCH) {
        if say_batch(first)? {
            return sloth.client.expect_end_within(LINES_TOO_MANY * LONGEST_LINE);
        }
    }
    Err(ada.client.wrong(&shown(&left), "10,000 of her own lines, and no such notice"))
}
