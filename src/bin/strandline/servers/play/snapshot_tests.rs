//! Changes rebuild a snapshot exactly, and cost few bytes.

use super::geometry::Vector;
use super::pilot::Pilot;
use super::ship::Shot;
use super::snapshot::{ShipView, Snapshot};
use super::world::World;

/// The bytes of a snapshot in which nothing has changed.
const UNCHANGED: usize = 9;
const SHIP: ShipView = ShipView { position: Vector::new(500, 600), aim: 1, health: 5, flags: 0 };
const SHOT: Shot =
    Shot { owner: 3, position: Vector::new(700, 800), velocity: Vector::new(-80, 2) };

fn with_ship(ship: ShipView) -> Snapshot {
    Snapshot { ships: [(31, ship)].into(), ..Snapshot::default() }
}

/// Checks that the changes lead from `old` to `new`, and returns what they cost.
fn cost(old: &Snapshot, new: &Snapshot) -> usize {
    let (bytes, mut client) = (new.encode(Some(old)), old.clone());
    assert_eq!(client.apply(&bytes), Some(true), "the changes do not decode: {bytes:?}");
    assert_eq!(&client, new);
    bytes.len() - UNCHANGED
}

#[test]
fn a_ship_costs_nothing_at_rest_and_four_bytes_on_the_move() {
    let moved = ShipView { position: SHIP.position + Vector::new(127, -128), ..SHIP };
    assert_eq!(cost(&with_ship(SHIP), &with_ship(SHIP)), 0);
    assert_eq!(cost(&with_ship(SHIP), &with_ship(moved)), 4);
    assert_eq!(cost(&with_ship(SHIP), &with_ship(ShipView { aim: 9, ..SHIP })), 4);
}

#[test]
fn a_ship_that_comes_jumps_or_changes_is_sent_whole() {
    let jumped = ShipView { position: SHIP.position + Vector::new(128, 0), ..SHIP };
    for ship in [jumped, ShipView { health: 4, ..SHIP }, ShipView { flags: 1, ..SHIP }] {
        assert_eq!(cost(&with_ship(SHIP), &with_ship(ship)), 8);
    }
    assert_eq!(cost(&Snapshot::default(), &with_ship(SHIP)), 8);
    assert_eq!(cost(&with_ship(SHIP), &Snapshot::default()), 1);
}

#[test]
fn a_shot_costs_bytes_only_when_it_begins_and_ends() {
    let fired = Snapshot { shots: [(65535, SHOT)].into(), ..Snapshot::default() };
    let mut flying = fired.clone();
    flying.shots.values_mut().for_each(Shot::fly);
    assert_eq!(cost(&Snapshot::default(), &fired), 9);
    assert_eq!(cost(&fired, &flying), 0);
    assert_eq!(cost(&flying, &Snapshot::default()), 2);
}

#[test]
fn a_whole_snapshot_replaces_whatever_the_client_had() {
    let new = Snapshot { tick: 258, pickups: 5, shots: [(7, SHOT)].into(), ..with_ship(SHIP) };
    let version_1 = [
        &[0, 0, 1, 2, 0, 5][..],
        &[1, 0x5f, 1, 244, 2, 88, 1, 5, 0],
        &[0, 0, 0, 7, 3, 2, 188, 3, 32, 176, 2],
    ];
    assert_eq!(new.encode(None), version_1.concat());
    let mut client =
        Snapshot { ships: [(0, SHIP)].into(), shots: [(1, SHOT)].into(), ..new.clone() };
    assert_eq!(client.apply(&new.encode(None)), Some(false));
    assert_eq!(client, new);
}

#[test]
fn a_client_follows_a_fight_of_twenty_on_under_150_bytes_a_tick() {
    let (mut world, mut old, mut bytes, mut kills) = (World::default(), Snapshot::default(), 0, 0);
    let mut pilots: Vec<_> = (0..20).map(Pilot::new).collect();
    (0..20).for_each(|slot| world.spawn(slot));
    for tick in 1..=400 {
        for ((&slot, ship), pilot) in world.ships.iter_mut().zip(&mut pilots) {
            ship.inputs.push(pilot.steer(slot, &old));
        }
        kills += world.tick().len();
        let new = world.snapshot(tick);
        bytes += UNCHANGED + cost(&old, &new);
        old = new;
    }
    assert!(kills > 0, "that was no fight");
    assert!(bytes < 400 * 150, "{} bytes a tick", bytes / 400);
}
