//! What the tests of a player are built from: a disk that syncs when it is told to, and rooms that
//! note what they hear (chapter 18).

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use strandline::exec::Job;
use strandline::explore::{self, Explorer, thread};
use strandline::io::{IoContext, WorkGuard};

use super::audience::Audience;
use super::player::Player;
use crate::servers::scores::event::Event;
use crate::servers::scores::journal::Journal;
use crate::servers::scores::name::Name;

pub fn name(text: &str) -> Name {
    Name::new(text).unwrap()
}

pub fn wound(attacker: &str, hp: u32) -> Event {
    Event::Hit { attacker: name(attacker), victim: name("Bob"), hp }
}

#[derive(Default)]
pub struct Disk(pub Mutex<Queue>);

#[derive(Default)]
pub struct Queue {
    pub events: Vec<Event>,
    waiting: VecDeque<Job>,
    pub full: bool,
    /// While this many callbacks wait, `after_all` drops the next, as a full journal does.
    pub capacity: Option<usize>,
}

impl Journal for Disk {
    fn record(&self, event: Event, then: Job) -> bool {
        explore::step("record an event");
        let mut queue = self.0.lock().unwrap();
        if !queue.full {
            queue.events.push(event);
            queue.waiting.push_back(then);
        }
        !queue.full
    }

    fn after_all(&self, then: Job) {
        let mut queue = self.0.lock().unwrap();
        if queue.capacity != Some(queue.waiting.len()) {
            queue.waiting.push_back(then);
        }
    }
}

impl Disk {
    pub fn sync(&self) {
        let durable = std::mem::take(&mut self.0.lock().unwrap().waiting);
        durable.into_iter().for_each(|then| then());
    }
}

/// Everything that anybody has been told, as `who: what`.
#[derive(Clone, Default)]
pub struct Told(pub Arc<Mutex<Vec<String>>>);

pub struct Room(pub &'static str, pub Told);

impl Audience for Room {
    fn announce(&self, line: String) {
        explore::step("announce a line");
        self.1.0.lock().unwrap().push(format!("{}: {line}", self.0));
    }
}

/// Bob, in the lobby.
#[derive(Clone)]
pub struct Game {
    pub bob: Player,
    pub disk: Arc<Disk>,
    pub told: Told,
}

impl Game {
    pub fn hit(&self, attacker: &'static str, damage: u32) {
        let told = self.told.clone();
        let done = move |outcome| told.0.lock().unwrap().push(format!("{attacker}: {outcome:?}"));
        self.bob.hit(name(attacker), damage, done);
    }

    /// Lets `time` pass, and returns what has been told since the last call.
    pub fn after(&self, time: Duration) -> Vec<String> {
        thread::sleep(time);
        std::mem::take(&mut self.told.0.lock().unwrap())
    }

    /// Lets the player run, and then makes what it has recorded durable.
    pub fn after_a_sync(&self) -> Vec<String> {
        thread::sleep(MOMENT);
        self.disk.sync();
        self.after(MOMENT)
    }

    pub fn recorded(&self) -> Vec<Event> {
        thread::sleep(MOMENT);
        self.disk.0.lock().unwrap().events.clone()
    }
}

/// The clock moves only when no thread can run, so after this the player has done all that it can.
pub const MOMENT: Duration = Duration::from_millis(10);
pub const NOTHING: [&str; 0] = [];

/// Plays `script` against a Bob who has 100 hp and whose jobs run on two other threads.
pub fn play(schedules: usize, script: impl Fn(&Game) + Send + Sync + 'static) {
    Explorer::new().early_timeouts(false).max_schedules(schedules).check(move || {
        let (context, disk, told) =
            (IoContext::new().unwrap(), Arc::new(Disk::default()), Told::default());
        let guard = WorkGuard::new(&context);
        let workers =
            [context.clone(), context.clone()].map(|own| thread::spawn(move || own.run()));
        let lobby = Arc::new(Room("lobby", told.clone()));
        let bob = Player::new(&context, name("Bob"), 100, lobby, disk.clone());
        let game = Game { bob, disk, told };
        script(&game);
        // What still waits for the disk may hold the player, who holds the disk.
        game.after_a_sync();
        drop(guard);
        workers.into_iter().for_each(|worker| worker.join().unwrap());
    });
}
