//! Three experiments on the game's rules and snapshots. They use no socket and no clock.

use std::collections::VecDeque;

use crate::servers::play::geometry::Vector;
use crate::servers::play::movement::{Body, Input};
use crate::servers::play::pilot::Pilot;
use crate::servers::play::snapshot::Snapshot;
use crate::servers::play::window::{SendWindow, Update};
use crate::servers::play::world::World;

use crate::checkpoint::commas;

/// In the open water along the top of the map.
const START: Vector = Vector::new(256, 256);

// ANCHOR: tempting
/// Moves the ship as soon as its player's input arrives.
fn on_input(body: &mut Body, input: &Input) {
    body.step(input);
}
// ANCHOR_END: tempting

pub fn cheat() {
    println!("inputs a second  applied on arrival  applied by the tick");
    let input = Input { stick: Vector::new(127, 0), ..Input::default() };
    for inputs_a_tick in [1, 2, 4] {
        let (mut eager, mut world) =
            (Body { position: START, ..Body::default() }, World::default());
        world.spawn(0);
        world.ships.get_mut(&0).unwrap().body = eager;
        for _ in 0..60 {
            for _ in 0..inputs_a_tick {
                on_input(&mut eager, &input);
                world.ships.get_mut(&0).unwrap().inputs.push(input);
            }
            world.tick();
        }
        let [eager, ticked] =
            [eager, world.ships[&0].body].map(|it| commas(it.position.x - START.x));
        println!("{:>15} {eager:>19} {ticked:>20}", 60 * inputs_a_tick);
    }
}

/// The snapshots of `players` bots who fight for `seconds`, from tick 0 on.
fn fight(players: u8, seconds: u32) -> Vec<Snapshot> {
    let mut world = World::default();
    let mut pilots: Vec<_> = (0..players.into()).map(Pilot::new).collect();
    (0..players).for_each(|slot| world.spawn(slot));
    let mut snapshots = vec![world.snapshot(0)];
    for tick in 1..=60 * seconds {
        for ((&slot, ship), pilot) in world.ships.iter_mut().zip(&mut pilots) {
            ship.inputs.push(pilot.steer(slot, snapshots.last().unwrap()));
        }
        world.tick();
        snapshots.push(world.snapshot(tick));
    }
    snapshots
}

pub fn sizes() {
    const SECONDS: u32 = 20;
    println!("players     JSON  binary, whole  binary, changes");
    for players in [2, 8, 20, 32] {
        let snapshots = fight(players, SECONDS);
        let rate = |size: fn(&Snapshot, &Snapshot) -> usize| {
            let total: usize = snapshots.windows(2).map(|pair| size(&pair[0], &pair[1])).sum();
            commas(total / SECONDS as usize)
        };
        let json = rate(|_, new| as_json(new).len());
        let whole = rate(|_, new| new.encode(None).len());
        let changes = rate(|old, new| new.encode(Some(old)).len());
        println!("{players:>7} {json:>8} {whole:>14} {changes:>16}");
    }
}

fn as_json(snapshot: &Snapshot) -> String {
    let ships = snapshot.ships.iter().map(|(slot, ship)| {
        let (Vector { x, y }, aim, health, flags) =
            (ship.position, ship.aim, ship.health, ship.flags);
        format!(r#"{{"id":{slot},"x":{x},"y":{y},"aim":{aim},"health":{health},"flags":{flags}}}"#)
    });
    let shots = snapshot.shots.iter().map(|(id, shot)| {
        let (Vector { x, y }, owner) = (shot.position, shot.owner);
        format!(r#"{{"id":{id},"owner":{owner},"x":{x},"y":{y}}}"#)
    });
    let (ships, shots) = (ships.collect::<Vec<_>>().join(","), shots.collect::<Vec<_>>().join(","));
    format!(r#"{{"tick":{},"ships":[{ships}],"shots":[{shots}]}}"#, snapshot.tick)
}

pub fn slow_link() {
    let snapshots = fight(20, 60);
    let (queued, windowed) =
        (ages(&snapshots, None), ages(&snapshots, Some(SendWindow::default())));
    println!("worst in the first  every snapshot sent  with the window");
    for seconds in [1, 10, 60] {
        let worst = |ages: &[u32]| f64::from(*ages[..60 * seconds].iter().max().unwrap()) / 60.0;
        println!("{seconds:>16} s {:>18.1} s {:>14.1} s", worst(&queued), worst(&windowed));
    }
}

/// For each tick, how many ticks old the newest snapshot is that has crossed the link.
fn ages(snapshots: &[Snapshot], mut window: Option<SendWindow>) -> Vec<u32> {
    const BYTES_A_TICK: usize = 3000 / 60;
    // Each snapshot on its way, with the tick by which its last byte is across.
    let (mut link, mut busy_until, mut shown) = (VecDeque::new(), 0, 0);
    let age = |pair: &[Snapshot]| {
        let (old, new) = (&pair[0], &pair[1]);
        let bytes = match window.as_mut().map_or(Update::Delta, |window| window.next(new.tick)) {
            Update::Delta => Some(new.encode(Some(old))),
            Update::Full => Some(new.encode(None)),
            Update::Skip => None,
        };
        if let Some(bytes) = bytes {
            busy_until = busy_until.max(new.tick as usize * BYTES_A_TICK) + bytes.len();
            link.push_back((new.tick, (busy_until / BYTES_A_TICK) as u32));
        }
        while let Some(&(tick, _)) = link.front().filter(|(_, arrival)| *arrival <= new.tick) {
            link.pop_front();
            shown = tick;
            window.iter_mut().for_each(|window| window.acknowledge(tick));
        }
        new.tick - shown
    };
    snapshots.windows(2).map(age).collect()
}
