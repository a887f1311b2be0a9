//! What an arena bot asks, and how it checks what it receives (chapter 18). It has no socket.
//!
//! Invariant: every line is the answer that is due, or a notification that agrees with the bot's
//! own score.

use strandline::explore::Dice;

use crate::servers::scores::table::{FULL_HP, Score};

/// How many bots share a room.
pub const ROOM_SIZE: u64 = 10;
/// Every bot hits this hard, so a victim can tell what each hit must leave.
const DAMAGE: u32 = 125;

/// One bot's memory, which lasts from one session to the next.
pub struct BotScript {
    /// What the names of this run's bots and rooms start with.
    run: String,
    id: u64,
    name: String,
    dice: Dice,
    /// `None` before the first session.
    score: Option<Score>,
    /// The requests made in this session, and how many it is to have.
    asked: u64,
    session_length: u64,
    /// The answer must start with one of these. Empty while none is due.
    due: Vec<String>,
}

/// A line that was right.
#[derive(Debug, PartialEq, Eq)]
pub enum LineKind {
    Answer,
    Notification,
}

impl BotScript {
    pub fn new(run: &str, id: u64) -> Self {
        Self {
            run: run.to_owned(),
            id,
            name: format!("{run}-{id}"),
            dice: Dice::new(id, 0),
            score: None,
            asked: 0,
            session_length: 0,
            due: Vec::new(),
        }
    }

    pub fn begin_session(&mut self) {
        (self.asked, self.session_length) = (0, 10 + self.random_below(40));
        self.due = vec!["welcome".into()];
    }

    /// Whether the last request of this session has been made.
    pub fn has_quit(&self) -> bool {
        self.asked > self.session_length
    }

    pub fn is_waiting(&self) -> bool {
        !self.due.is_empty()
    }

    /// The next line to send. With `leave`, that is `quit` as soon as the bot has a name.
    pub fn next_request(&mut self, leave: bool) -> String {
        self.asked += 1;
        if leave && self.asked > 1 {
            self.asked = self.session_length + 1;
        }
        let mate = (self.id + 1 + self.random_below(ROOM_SIZE - 1)) % ROOM_SIZE;
        let (room, choice) = (self.id / ROOM_SIZE, self.random_below(10));
        let (me, run, number) = (&self.name, &self.run, self.asked);
        let mate = format!("{run}-{}", room * ROOM_SIZE + mate);
        let absent = format!("error {mate} is ");
        let (request, due) = match (number, choice) {
            _ if self.has_quit() => ("quit".into(), vec!["bye".into()]),
            (1, _) => (format!("name {me}"), vec![format!("ok name {me} ")]),
            (2, _) => (format!("join {run}-{room}"), vec![format!("ok join {run}-{room}")]),
            (_, 0..5) => {
                (format!("hit {mate} {DAMAGE}"), vec![format!("hit {me} {mate} "), absent])
            }
            (_, 5..7) => (format!("say line {number}."), vec![format!("say {me} line {number}.")]),
            (_, 7) => (format!("tell {mate} psst"), vec!["ok tell".into(), absent]),
            (_, 8) => ("who".into(), vec![format!("ok who {run}-")]),
            _ => ("ping".into(), vec!["pong".into()]),
        };
        self.due = due;
        request
    }

    /// `None` if the arena should not have sent `line`.
    pub fn check(&mut self, line: &str) -> Option<LineKind> {
        let is_answer = self.due.iter().any(|start| line.starts_with(start));
        let words: Vec<_> = line.split(' ').collect();
        let me = self.name.as_str();
        let agrees = match words[..] {
            ["ok", "name", _, hp, kills, deaths] if is_answer => {
                let (kills, deaths) = (field(kills, "kills=")?, field(deaths, "deaths=")?);
                let now = Score { hp: field(hp, "hp=")?, kills, deaths };
                // A hit that lands as the bot leaves goes unheard, so only its kills are exact.
                let before = self.score.replace(now).unwrap_or(now);
                now.hp > 0 && now.kills == before.kills && now.deaths >= before.deaths
            }
            ["ok", "who", ..] => is_answer && words.contains(&me),
            ["hit", _, victim, hp] if victim == me => {
                let score = self.score.as_mut()?;
                let was_alive = score.hp > 0;
                score.hp = score.hp.saturating_sub(DAMAGE);
                was_alive && field(hp, "hp=") == Some(score.hp)
            }
            ["died", victim, killer] => {
                let score = self.score.as_mut()?;
                score.kills += u64::from(killer.strip_prefix("by=")? == me);
                score.deaths += u64::from(victim == me);
                victim != me || score.hp == 0
            }
            ["respawn", player, "hp=1000"] => {
                player != me || std::mem::replace(&mut self.score.as_mut()?.hp, FULL_HP) == 0
            }
            ["hit", actor, _, _] | ["say", actor, "line", _] | ["tell", actor, "psst"] => {
                is_answer == (actor == me)
            }
            _ => is_answer,
        };
        if is_answer {
            self.due.clear();
        }
        agrees.then_some(if is_answer { LineKind::Answer } else { LineKind::Notification })
    }

    /// A seeded number below `bound`.
    pub fn random_below(&mut self, bound: u64) -> u64 {
        self.dice.below(bound as usize) as u64
    }
}

fn field<T: std::str::FromStr>(word: &str, label: &str) -> Option<T> {
    word.strip_prefix(label)?.parse().ok()
}
