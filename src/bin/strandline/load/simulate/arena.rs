//! The arena's scenario: three players fight while the server crashes (chapter 20).
//!
//! The fight is laid out so that the scores tell what was kept. Every hit on `ann` has its own power
//! of two as its damage, so the hit points that she has lost are the set of hits that landed. Every
//! hit on `bob` is fatal, so his deaths count those.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use strandline::observe::Logger;
use strandline::sim::{self, Client, Fault, Host, TcpStream};

use super::server::{self, PORT};
use crate::servers::arena::{Arena, MAX_LINE};

const PLAYERS: [&str; 3] = ["ann", "bob", "cat"];
const FULL_HP: u64 = 1000;
/// How often a player who waits for an answer asks whether the server may have crashed in silence.
const PATIENCE: Duration = Duration::from_secs(5);
/// The damages 1, 2, 4 and so on add up to less than `FULL_HP` for this many hits.
const MOST_WOUNDS: u32 = 9;

#[derive(Clone, Copy)]
enum Move {
    Wound(u64),
    Kill,
    Say,
    /// Long enough for a respawn.
    Wait,
    Quit,
    Vanish,
}

/// What the players have asked for and been told, which no crash may contradict.
#[derive(Default)]
struct Witnessed {
    /// The damages of the hits on `ann`, as a set of bits.
    wounds_sent: u64,
    wounds_announced: u64,
    /// By killer.
    kills_sent: BTreeMap<String, u64>,
    kills_announced: BTreeMap<String, u64>,
}

struct Player {
    name: &'static str,
    server: Host,
    connection: Option<TcpStream>,
    witnessed: Arc<Mutex<Witnessed>>,
    /// Whether this connection has heard of a death of `bob`, and not yet of his respawn.
    heard_death: bool,
    /// How many kills by each killer this player has heard of, on all its connections.
    kills_heard: BTreeMap<String, u64>,
}

pub fn arena() -> io::Result<()> {
    let server = server::start(Arena::service, |service| {
        let arena = Arena::open(service, Path::new("data"), MAX_LINE, &Logger::default());
        let arena = arena.map_err(io::Error::other)?;
        service.listen(("0.0.0.0", PORT), arena.lines(), move || arena.handler()).map(drop)
    });
    let witnessed = Arc::new(Mutex::new(Witnessed::default()));
    let mut wounds = (0..MOST_WOUNDS).map(|power| 1 << power);
    let scripts = PLAYERS.map(|name| (name, choose_moves(name, &mut wounds)));
    let restarts = sim::choose(3) == 2;

    let players = scripts.map(|(name, moves)| {
        let player = Player::new(name, server, &witnessed);
        sim::client(name, move || player.play(&moves, restarts))
    });
    if restarts {
        sim::sleep(Duration::from_secs(1 + sim::choose(3) as u64));
        server::stop(server);
        server.start();
    }
    players.into_iter().for_each(Client::join);
    server::settle(server);

    server.crash();
    server.start();
    check_scores(server, &witnessed)?;
    server::stop(server);
    Ok(())
}

fn choose_moves(name: &str, wounds: &mut impl Iterator<Item = u64>) -> Vec<Move> {
    let choose = |_| match (sim::choose(10), name) {
        (0..3, "bob" | "cat") | (3..6, "bob") => wounds.next().map_or(Move::Say, Move::Wound),
        (0..6, _) => Move::Kill,
        (6, _) => Move::Say,
        (7, _) => Move::Wait,
        (8, _) => Move::Quit,
        _ => Move::Vanish,
    };
    (0..sim::choose(6)).map(choose).collect()
}

/// Logs in as each player, which also shows that no name is still taken.
fn check_scores(server: Host, witnessed: &Arc<Mutex<Witnessed>>) -> io::Result<()> {
    let (mut all_kills, mut all_deaths) = (0, 0);
    for name in PLAYERS {
        let greeting = Player::new(name, server, witnessed).log_in()?;
        let kills = number_after("kills=", &greeting);
        let witnessed = witnessed.lock().unwrap();
        let [announced, sent] = [&witnessed.kills_announced, &witnessed.kills_sent]
            .map(|kills| kills.get(name).copied().unwrap_or(0));
        assert!(kills >= announced, "{name} has {kills} kills, but {announced} were announced");
        assert!(kills <= sent, "{name} has {kills} kills from {sent} hits");
        all_kills += kills;
        all_deaths += number_after("deaths=", &greeting);
    }
    assert_eq!(all_kills, all_deaths, "kills and deaths do not add up");
    Ok(())
}

impl Player {
    fn new(name: &'static str, server: Host, witnessed: &Arc<Mutex<Witnessed>>) -> Self {
        let (witnessed, kills_heard) = (Arc::clone(witnessed), BTreeMap::new());
        Self { name, server, connection: None, witnessed, heard_death: false, kills_heard }
    }

    /// A move that fails is not made again: it may have landed.
    fn play(mut self, moves: &[Move], restarts: bool) -> io::Result<()> {
        // All are there before the first hit, and stay for the last.
        for &next in [Move::Say].iter().chain(moves).chain(&[Move::Wait, Move::Quit]) {
            let outcome = self.make(next);
            if outcome.is_err() {
                self.connection = None;
                if !restarts {
                    server::unless_disrupted(outcome)?;
                }
                sim::sleep(Duration::from_secs(1));
            }
            // Moves on the whole second, so that those of different players race.
            sim::sleep(Duration::from_secs(sim::now().as_secs() + 1) - sim::now());
        }
        Ok(())
    }

    fn make(&mut self, next: Move) -> io::Result<()> {
        if self.connection.is_none() && self.log_in()?.starts_with("error") {
            // The server has yet to learn that the last connection is gone.
            self.connection = None;
            return Ok(());
        }
        let name = self.name;
        match next {
            Move::Wound(damage) => {
                self.witnessed.lock().unwrap().wounds_sent |= damage;
                self.ask(&format!("hit ann {damage}"), &format!("hit {name} ann"))?;
            }
            Move::Kill => {
                *self.witnessed.lock().unwrap().kills_sent.entry(name.into()).or_default() += 1;
                self.ask(&format!("hit bob {FULL_HP}"), &format!("hit {name} bob"))?;
            }
            Move::Say => drop(self.ask("say hi", &format!("say {name}"))?),
            Move::Wait => sim::sleep(Duration::from_secs(3)),
            Move::Quit => {
                self.ask("quit", "bye")?;
                self.connection = None;
            }
            Move::Vanish => self.connection.take().into_iter().for_each(TcpStream::reset),
        }
        Ok(())
    }

    fn log_in(&mut self) -> io::Result<String> {
        let announced = self.witnessed.lock().unwrap().wounds_announced;
        let stream = self.connection.insert(TcpStream::connect(self.server.addr(PORT))?);
        stream.set_timeout(Some(PATIENCE));
        self.heard_death = false;
        let greeting = self.ask(&format!("name {}", self.name), "ok name")?;
        if greeting.starts_with("ok name ann") {
            let lost = announced & !self.hear_wounds(&greeting);
            assert!(lost == 0, "announced hits on ann are lost, with {lost} damage in all");
        }
        Ok(greeting)
    }

    /// Sends `request`, and reads up to a line that begins with `answer` or is an error.
    fn ask(&mut self, request: &str, answer: &str) -> io::Result<String> {
        writeln!(self.connection.as_mut().expect("it has logged in"), "{request}")?;
        loop {
            let line = match self.connection.as_mut().expect("it has logged in").read_line() {
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock
                        && !sim::has_struck(Fault::SilentCrash) =>
                {
                    continue;
                }
                line => line?,
            };
            self.hear(&line);
            if line.starts_with(answer) || line.starts_with("error") {
                return Ok(line);
            }
        }
    }

    fn hear(&mut self, line: &str) {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["hit", _, "ann", _] => drop(self.hear_wounds(line)),
            ["hit", killer, "bob", _] => {
                let heard = self.kills_heard.entry(killer.into()).or_default();
                *heard += 1;
                let mut witnessed = self.witnessed.lock().unwrap();
                let announced = witnessed.kills_announced.entry(killer.into()).or_default();
                *announced = (*heard).max(*announced);
            }
            ["died", ..] => {
                // Only `bob` can tell: the others do not hear when he comes back by logging in.
                assert!(!(self.heard_death && self.name == "bob"), "bob died twice in one life");
                self.heard_death = true;
            }
            ["respawn", ..] => self.heard_death = false,
            _ => {}
        }
    }

    /// Notes and returns the hits on `ann` that her hit points in `line` stand for.
    fn hear_wounds(&self, line: &str) -> u64 {
        let wounds = FULL_HP - number_after("hp=", line);
        let mut witnessed = self.witnessed.lock().unwrap();
        assert!(wounds & !witnessed.wounds_sent == 0, "no set of hits explains {line:?}");
        witnessed.wounds_announced |= wounds;
        wounds
    }
}

fn number_after(label: &str, line: &str) -> u64 {
    let number = line.split(' ').find_map(|word| word.strip_prefix(label)?.parse().ok());
    number.unwrap_or_else(|| panic!("{line:?} has no {label}"))
}
