//! Chapter 13: a mutex keeps jobs apart, but not in order.

use std::collections::VecDeque;

use strandline::explore::Mutex;

use crate::page::Level;
use crate::play::{Body, run, schedules, share};

pub const LEVEL: Level = Level {
    role: "the scheduler",
    title: "The potion and the hit",
    goal: "The player has 10 hit points. A potion that gives 50 was posted first, and then a \
           hit that takes 30. Every access is locked. Kill the player.",
    cure: "The player is an actor. A worker takes the state itself out, and runs the jobs in \
           order. Another worker finds it gone, and is free for other work.",
    broken: || schedules(|| scenario(work)),
    mended: || schedules(|| scenario(mended_work)),
};

struct Room {
    jobs: Mutex<VecDeque<i32>>,
    player: Mutex<Option<i32>>,
}

fn work(room: &Room) {
    let job = room.jobs.lock().unwrap().pop_front();
    let mut player = room.player.lock().unwrap();
    let health = player.unwrap() + job.unwrap();
    assert!(health > 0, "the player is dead");
    *player = Some(health);
}

fn mended_work(room: &Room) {
    let state = room.player.lock().unwrap().take();
    let Some(mut health) = state else { return };
    loop {
        let job = room.jobs.lock().unwrap().pop_front();
        let Some(change) = job else { break };
        health += change;
        assert!(health > 0, "the player is dead");
    }
    *room.player.lock().unwrap() = Some(health);
}

fn scenario(work: Body<Room>) {
    let (jobs, player) = (Mutex::new([50, -30].into()), Mutex::new(Some(10)));
    let room = share!(Room { jobs, player }; jobs, player);
    run(&room, &[("worker A", work), ("worker B", work)]);
    assert!(*room.player.lock().unwrap() == Some(30), "a job did not run");
}
