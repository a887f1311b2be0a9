//! Chapter 9: the record is acknowledged before it is synced.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use strandline::sim::{self, Fault};
use strandline::store::fs::{self, File};

use crate::page::Level;
use crate::play::faults;

pub const LEVEL: Level = Level {
    role: "the disk",
    title: "Saved, it said",
    goal: "The server appends a record, syncs it, and tells the player. You may cut the power \
           once, at any moment. Make it lose a record that it has acknowledged.",
    cure: "The acknowledgement waits for the sync. A power cut can still lose the record, but \
           only one that nobody was promised.",
    broken: || faults(&[Fault::Crash], 1, || scenario(save)),
    mended: || faults(&[Fault::Crash], 1, || scenario(mended_save)),
};

type Save = fn(&mut File, &Player) -> io::Result<()>;

fn save(log: &mut File, player: &Player) -> io::Result<()> {
    log.append(b"sword")?;
    player.tell_it_is_saved();
    log.sync()?;
    Ok(())
}

fn mended_save(log: &mut File, player: &Player) -> io::Result<()> {
    log.append(b"sword")?;
    log.sync()?;
    player.tell_it_is_saved();
    Ok(())
}

#[derive(Default)]
struct Player(AtomicBool);

impl Player {
    #[track_caller]
    fn tell_it_is_saved(&self) {
        sim::note("tells the player: saved");
        self.0.store(true, SeqCst);
    }
}

fn start(save: Save, player: &Player) -> io::Result<()> {
    if fs::exists("log")? {
        let is_lost = fs::read("log")? != b"sword";
        let was_told = player.0.load(SeqCst);
        assert!(!(was_told && is_lost), "the sword was acknowledged, and is gone");
        return Ok(());
    }
    let mut log = File::create("log")?;
    fs::sync_folder(".")?;
    save(&mut log, player)?;
    // One more system call, so that the power can fail after the save.
    fs::exists("log").map(drop)
}

fn scenario(save: Save) -> io::Result<()> {
    let player = Arc::new(Player::default());
    sim::host("server", move || start(save, &player));
    sim::sleep(Duration::from_secs(5));
    Ok(())
}
