//! The arena's database: one text file, rewritten whole at each checkpoint (chapter 18).
//!
//! ```text
//! strandline-arena 1
//! through 42             the last task of the log that is counted here
//! player Ada 990 1 0     name, hp, kills, deaths
//! crc32 0a1b2c3d         of the lines above, each with its LF
//! ```
//!
//! Version 2 adds the scores of `strandline play`, as lines such as `score lobby Ada 7 3`: room,
//! name, kills, deaths. A file with none of them is written as version 1.
//!
//! Invariant: the scores and the number of the last event in them are replaced together.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use strandline::store::{Task, TaskSink, crc32, fs, replace_file};
use strandline::sync::Mutex;

use super::event::Event;
use super::name::Name;
use super::table::{FULL_HP, Score, Scores};

const MAGIC: &str = "strandline-arena";

pub struct Snapshot {
    pub path: PathBuf,
    /// Shared, so that the store can start from what the replay arrived at.
    pub scores: Arc<Mutex<Scores>>,
}

impl TaskSink for Snapshot {
    fn restore(&mut self) -> io::Result<Option<u64>> {
        let path = self.path.display();
        let (through, scores) = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(0)),
            Err(error) => Err(format!("cannot read {path}: {error}")),
            Ok(bytes) => decode(&String::from_utf8_lossy(&bytes))
                .map_err(|fault| format!("{path} {fault}, and was left as it is")),
        }
        .map_err(io::Error::other)?;
        *self.scores.lock().unwrap() = scores;
        Ok(Some(through))
    }

    fn apply(&mut self, sequence: u64, task: &Task) -> io::Result<()> {
        let unknown = || format!("task {sequence} of the log is not an event of this release");
        let event = Event::from_task(task).ok_or_else(|| io::Error::other(unknown()))?;
        self.scores.lock().unwrap().apply(&event);
        Ok(())
    }

    fn checkpoint(&mut self, through: u64) -> io::Result<()> {
        let text = encode(through, &self.scores.lock().unwrap());
        Ok(replace_file(&self.path, text.as_bytes())?)
    }
}

pub fn encode(through: u64, scores: &Scores) -> String {
    let version = if scores.in_rooms.is_empty() { 1 } else { 2 };
    let mut text = format!("{MAGIC} {version}\nthrough {through}\n");
    for (name, Score { hp, kills, deaths }) in &scores.players {
        text += &format!("player {name} {hp} {kills} {deaths}\n");
    }
    for ((room, name), Score { kills, deaths, .. }) in &scores.in_rooms {
        text += &format!("score {room} {name} {kills} {deaths}\n");
    }
    text += &format!("crc32 {:08x}\n", crc32(text.as_bytes()));
    text
}

/// An error reads on from the file's name.
pub fn decode(text: &str) -> Result<(u64, Scores), String> {
    // A copy that went through Windows, or an editor, is still the same snapshot.
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().map(str::trim).collect();
    let mut lines = (1..).zip(lines).filter(|(_, line)| !line.is_empty());
    let mut checked = match lines.next().and_then(|(_, line)| line.split_once(' ')) {
        Some((MAGIC, version @ ("1" | "2"))) => format!("{MAGIC} {version}\n"),
        Some((MAGIC, version)) if version.parse::<u32>().is_ok() => {
            return Err(format!("has format version {version}, which this release cannot read"));
        }
        _ => return Err("is not an arena snapshot".into()),
    };
    let (mut through, mut scores) = (0, Scores::default());
    while let Some((number, line)) = lines.next() {
        let damaged = || format!("is damaged at line {number}");
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["through", task] => through = task.parse().map_err(|_| damaged())?,
            ["player", name, hp, kills, deaths] => {
                scores.players.extend([player(name, hp, kills, deaths).ok_or_else(damaged)?]);
            }
            ["score", room, name, kills, deaths] => {
                scores.in_rooms.extend([in_room(room, name, kills, deaths).ok_or_else(damaged)?]);
            }
            ["crc32", sum] if sum != format!("{:08x}", crc32(checked.as_bytes())) => {
                return Err(format!("does not match its checksum at line {number}"));
            }
            ["crc32", _] if lines.next().is_none() => return Ok((through, scores)),
            _ => return Err(damaged()),
        }
        checked.extend([line, "\n"]);
    }
    Err("is cut short".into())
}

fn player(name: &str, hp: &str, kills: &str, deaths: &str) -> Option<(Name, Score)> {
    let (hp, kills, deaths) = (hp.parse().ok()?, kills.parse().ok()?, deaths.parse().ok()?);
    Some((Name::stored(name)?, Score { hp, kills, deaths }))
}

fn in_room(room: &str, name: &str, kills: &str, deaths: &str) -> Option<((Name, Name), Score)> {
    let score = Score { kills: kills.parse().ok()?, deaths: deaths.parse().ok()?, hp: FULL_HP };
    Some(((Name::stored(room)?, Name::stored(name)?), score))
}
