//! Checkpoint 18: ten attackers and one death, then `kill -9` and a restart.

mod brawl;
#[path = "../checkpoint.rs"]
mod checkpoint;
#[path = "../command.rs"]
mod command;

use std::path::Path;
use std::process::{self, Command, ExitCode};
use std::sync::{Barrier, Mutex};
use std::{env, fs, io, thread};

use brawl::Arena;
use checkpoint::{Checkpoint, commas, heading};
use command::{cli, load, servers};
use servers::serve::SERVE;
use strandline::store::Wal;

const ATTACKERS: usize = 10;
const DAMAGE: u32 = 300;

fn main() -> io::Result<ExitCode> {
    // The server is this same program, so that under `--mine` it runs the learner's files.
    if env::args_os().nth(1).is_some_and(|word| word == "serve") {
        return Ok(cli::exit_code(SERVE.execute(&env::args().skip(2).collect::<Vec<_>>())));
    }
    let checkpoint = Checkpoint::start_with_server("Chapter 18: the arena");
    let program = env::current_exe()?;
    let data = program.with_file_name(format!("ch18-data-{}", process::id()));

    let fights = checkpoint.size(10, 1);
    heading(&format!("Ten attackers hit for {DAMAGE} at once, in {fights} fights"));
    println!("hit points kept by    hits that landed  deaths");
    let (wal, _) = Wal::open(data.join("tempting.wal"))?;
    for (label, hit) in [
        ("a mutex, saved first", save_then_store as Hit),
        ("a mutex, read again", save_then_subtract),
    ] {
        let (landed, deaths) = sum((0..fights).map(|_| Ok(fight_with_threads(&wal, hit))))?;
        println!("{label:<21} {landed:>16} {deaths:>7}");
    }
    drop(wal);
    let arena = Arena::start(Command::new(&program), &data)?;
    let (landed, deaths) = sum((0..fights).map(|fight| fight_in_the_arena(&arena, fight)))?;
    println!("{:<21} {landed:>16} {deaths:>7}", "the arena's actor");
    assert_eq!((landed, deaths), (4 * fights, fights), "four hits and one death a fight");
    drop(arena);

    let rounds = checkpoint.size(10, 1);
    heading(&format!("Killed in a brawl and restarted, {rounds} times"));
    let (announced, besides) = brawl::kill_and_restart(|| Command::new(&program), &data, rounds)?;
    println!("{} hits were announced, and all of them were there afterwards", commas(announced));
    println!("{} more were there that nobody had been told of", commas(besides));
    fs::remove_dir_all(&data)?;

    Ok(if checkpoint.serves() {
        serve(&data.with_file_name("ch18-arena"))
    } else {
        ExitCode::SUCCESS
    })
}

/// Returns the hit points left, or `None` if the victim was dead already.
type Hit = fn(&Mutex<u32>, &Wal) -> Option<u32>;

// ANCHOR: tempting
/// Never holds the lock while the disk works, and never shows a value that is not saved.
fn save_then_store(hp: &Mutex<u32>, wal: &Wal) -> Option<u32> {
    let before = *hp.lock().unwrap();
    if before == 0 {
        return None;
    }
    let left = before.saturating_sub(DAMAGE);
    wal.append(&left.to_le_bytes()).unwrap();
    *hp.lock().unwrap() = left;
    Some(left)
}
// ANCHOR_END: tempting

// ANCHOR: patched
/// Saves the damage in place of the result, and subtracts under the lock, so none is lost.
fn save_then_subtract(hp: &Mutex<u32>, wal: &Wal) -> Option<u32> {
    if *hp.lock().unwrap() == 0 {
        return None;
    }
    wal.append(&DAMAGE.to_le_bytes()).unwrap();
    let mut hp = hp.lock().unwrap();
    *hp = hp.saturating_sub(DAMAGE);
    Some(*hp)
}
// ANCHOR_END: patched

fn fight_with_threads(wal: &Wal, hit: Hit) -> (usize, usize) {
    let (hp, start) = (Mutex::new(1000), Barrier::new(ATTACKERS));
    let attack = || {
        start.wait();
        hit(&hp, wal)
    };
    let left: Vec<u32> = thread::scope(|threads| {
        let attackers = [(); ATTACKERS].map(|()| threads.spawn(attack));
        attackers.into_iter().filter_map(|attacker| attacker.join().unwrap()).collect()
    });
    (left.len(), left.iter().filter(|&&hp| hp == 0).count())
}

fn fight_in_the_arena(arena: &Arena, fight: usize) -> io::Result<(usize, usize)> {
    let enter = |name: String| Ok(arena.enter(&name)?.0);
    let mut victim = enter(format!("victim{fight}"))?;
    let attackers = (0..ATTACKERS).map(|number| enter(format!("attacker{fight}-{number}")));
    let mut attackers: Vec<_> = attackers.collect::<io::Result<_>>()?;
    for attacker in &mut attackers {
        attacker.send(&format!("hit victim{fight} {DAMAGE}\nquit\n"))?;
    }
    // Once every attacker has had its `bye`, every hit has been answered.
    attackers.iter_mut().for_each(|attacker| attacker.lines().for_each(drop));
    victim.send("quit\n")?;
    let heard: Vec<_> = victim.lines().collect();
    let count = |word| heard.iter().filter(|line| line.starts_with(word)).count();
    Ok((count("hit"), count("died")))
}

fn sum(mut pairs: impl Iterator<Item = io::Result<(usize, usize)>>) -> io::Result<(usize, usize)> {
    pairs.try_fold((0, 0), |all, pair| pair.map(|pair| (all.0 + pair.0, all.1 + pair.1)))
}

fn serve(data: &Path) -> ExitCode {
    println!("\nPlay from other terminals with `cargo run -- connect` and the address below.");
    let words = ["arena", "--listen", "0", "--data", &data.to_string_lossy()];
    cli::exit_code(SERVE.execute(&words.map(String::from)))
}
