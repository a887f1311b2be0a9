//! Changes rebuild a snapshot exactly, and cost few bytes.

use super::geometry::Vector;
use super::pilot::Pilot;
use super::ship::Shot;
use super::snapshot::{ShipView, Snapshot};
use super::world::World;
use crate::contract::{generate, promise_eq};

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

/// Writes how many ships differ from `old`, and a change for each of those, in any order. Writes the shots
/// that have ended since `old`, and then those that are new.
#[test]
fn generated_changes_rebuild_a_snapshot_at_the_least_cost() {
    generate(3000, |case| {
        let (mut old, mut new, mut right) = (Snapshot::default(), Snapshot::default(), 0);
        let slots = if case.one_in(20) { 32 } else { case.below(4) as u8 };
        for slot in (0..slots).map(|number| (32 - number) % 32) {
            let [x, y] = [(); 2].map(|()| case.pick(&[0, 0, 0, 1, 127, -128, 128, -129, 256]));
            let was = ShipView { health: case.pick(&[5, 1, 0]), flags: case.pick(&[0, 9]), ..SHIP };
            let [aim, health, flags] = [was.aim, was.health, was.flags]
                .map(|was| was ^ if case.one_in(4) { case.pick(&[1, 2, 4, 8]) } else { 0 });
            let ship = ShipView { position: was.position + Vector::new(x, y), aim, health, flags };
            let is_near = [x, y].iter().all(|step| (-128..128).contains(step));
            let (was_there, is_there) =
                case.pick(&[(true, true), (true, true), (false, true), (true, false)]);
            old.ships.extend(was_there.then_some((slot, was)));
            new.ships.extend(is_there.then_some((slot, ship)));
            right += match (was_there, is_there) {
                (_, false) => 1,
                (true, _) if ship == was => 0,
                (true, _) if (health, flags) == (was.health, was.flags) && is_near => 4,
                _ => 8,
            };
        }
        case.note(format_args!("{new:?}.encode({old:?})"));
        promise_eq!(
            cost(&old, &new),
            right,
            "`MOVED` is for a ship whose health and flags are as they were, and whose step fits in an offset. \
             Any other ship that is new or has changed is sent `WHOLE`."
        );

        let (first, stride) = (case.pick(&[0, 65_533u16]), case.pick(&[1, 101]));
        for number in 0..if case.one_in(50) { 600 } else { case.below(6) as u16 } {
            let (id, [was, is], bytes) = (
                first.wrapping_add(number * stride),
                case.pick(&[[true; 2], [true, false], [true, false], [false, true]]),
                [0, 9, 2, 0],
            );
            let velocity = case.pick(&[SHOT.velocity, Vector::new(0, 80)]);
            let shot = Shot { owner: case.pick(&[3, 0, 31]), velocity, ..SHOT };
            let flown = Shot { position: shot.position + velocity, ..shot };
            old.shots.extend(was.then_some((id, shot)));
            new.shots.extend(is.then_some((id, flown)));
            right += bytes[2 * usize::from(was) + usize::from(is)];
        }
        case.note(format_args!(
            "and with the shots {:?} after {:?}",
            new.shots.keys(),
            old.shots.keys()
        ));
        promise_eq!(
            cost(&old, &new),
            right,
            "A shot that is in both costs nothing: it flies straight, so the client knows where it is."
        );
    });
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
