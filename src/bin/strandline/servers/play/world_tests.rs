//! The rules of one tick.

use strandline::explore::Dice;

use super::geometry::Vector;
use super::input_queue::InputQueue;
use super::map::{self, PICKUPS, TILE};
use super::movement::{Body, Input, RELOAD, SPEED};
use super::ship::{FULL_HEALTH, RESPAWN_TIME, SHOT_LIFE, SHOT_SPEED, Slot};
use super::world::{Kill, World};

const RIGHT: Input = Input { stick: Vector::new(127, 0), ..IDLE };
const FIRE: Input = Input { fire: true, ..IDLE };
const IDLE: Input = Input { sequence: 0, stick: Vector::ZERO, aim: 0, fire: false, dash: false };

/// Ships without shields, in the open water along the top of the map, at these columns.
fn world_with(columns: &[i32]) -> World {
    let mut world = World::default();
    for (slot, column) in (0..).zip(columns) {
        world.spawn(slot);
        let ship = world.ships.get_mut(&slot).unwrap();
        (ship.body.position, ship.shield) = (Vector::new(column * TILE, TILE), 0);
    }
    world
}

fn push(world: &mut World, slot: Slot, input: Input) {
    world.ships.get_mut(&slot).unwrap().inputs.push(input);
}

fn run(world: &mut World, ticks: impl Into<usize>) -> Vec<Kill> {
    (0..ticks.into()).flat_map(|_| world.tick()).collect()
}

/// The browser test makes the same voyage with the page's `movement.js`, and expects the same sum.
#[test]
fn a_long_voyage_along_the_walls_has_a_known_course() {
    let (mut body, mut sum) = (Body { position: Vector::new(2048, 2816), ..Body::default() }, 0);
    for tick in 0..5000 {
        let stick = Vector::new(tick / 40 * 73 % 256 - 128, tick / 40 * 151 % 256 - 128);
        body.step(&Input { stick, fire: tick % 3 == 0, dash: tick % 7 == 0, ..IDLE });
        sum += body.position.x + 3 * body.position.y + i32::from(body.reload);
    }
    assert_eq!(sum, 55_285_138);
}

mod moving {
    use super::*;

    #[test]
    fn a_flood_of_inputs_makes_nobody_faster() {
        let mut world = world_with(&[1, 1]);
        for _ in 0..60 {
            push(&mut world, 0, RIGHT);
            (0..100).for_each(|_| push(&mut world, 1, RIGHT));
            world.tick();
        }
        assert_eq!(world.ships[&0].body.velocity, Vector::new(SPEED, 0));
        assert_eq!(world.ships[&1].body, world.ships[&0].body);
        assert!(world.ships[&1].inputs.waiting() < InputQueue::CAPACITY);
    }

    #[test]
    fn inputs_that_come_in_a_bunch_are_applied_one_a_tick_in_order() {
        let mut world = world_with(&[1]);
        let mut expected = world.ships[&0].body;
        let inputs = [1, 2, 3].map(|sequence| Input { sequence, aim: sequence as u8, ..RIGHT });
        inputs.into_iter().for_each(|input| push(&mut world, 0, input));
        for input in inputs {
            world.tick();
            expected.step(&input);
            let ship = &world.ships[&0];
            assert_eq!((ship.inputs.applied(), ship.aim), (input.sequence, input.aim));
            assert_eq!(ship.body, expected);
        }
    }

    #[test]
    fn a_ship_without_input_stays_as_it_is_and_is_away_until_the_next() {
        let mut world = world_with(&[1, 9]);
        push(&mut world, 0, RIGHT);
        world.tick();
        let body = world.ships[&0].body;
        push(&mut world, 1, RIGHT);
        run(&mut world, 200_u8);
        assert_eq!(world.ships[&0].body, body);
        assert!(world.ships[&1].body.position.x > 9 * TILE, "it held up the ship after it");
        assert!(world.ships[&0].is_away());
        push(&mut world, 0, IDLE);
        world.tick();
        assert!(!world.ships[&0].is_away());
    }

    #[test]
    fn a_dead_ship_uses_up_its_inputs_and_does_nothing() {
        let mut world = world_with(&[1]);
        let ship = world.ships.get_mut(&0).unwrap();
        (ship.health, ship.respawn) = (0, RESPAWN_TIME);
        let body = ship.body;
        push(&mut world, 0, Input { sequence: 7, fire: true, ..RIGHT });
        world.tick();
        assert_eq!((world.ships[&0].body, world.ships[&0].inputs.applied()), (body, 7));
        assert!(world.snapshot(0).shots.is_empty());
    }

    #[test]
    fn no_input_takes_a_ship_into_a_wall_or_past_its_speed() {
        let (mut world, mut dice) = (world_with(&[1]), Dice::new(1, 0));
        for _ in 0..200 {
            let [x, y] = [(); 2].map(|()| dice.below(256) as i32 - 128);
            let input = Input { stick: Vector::new(x, y), dash: dice.below(2) == 0, ..IDLE };
            for _ in 0..20 {
                push(&mut world, 0, input);
                world.tick();
                let body = world.ships[&0].body;
                assert!(!map::is_solid(body.position), "{body:?}");
                assert!(body.recharge > 0 || body.velocity.length() <= SPEED + 2, "{body:?}");
            }
        }
    }
}

mod shooting {
    use super::*;

    #[test]
    fn a_held_trigger_fires_once_in_each_reload() {
        let mut world = world_with(&[1]);
        for _ in 0..3 * RELOAD {
            push(&mut world, 0, FIRE);
            world.tick();
        }
        assert_eq!(world.snapshot(0).shots.len(), 3);
        assert_eq!(world.ships[&0].health, FULL_HEALTH, "a shot hit its owner");
    }

    #[test]
    fn a_shot_flies_straight_until_its_life_is_over() {
        let mut world = world_with(&[1]);
        push(&mut world, 0, FIRE);
        run(&mut world, SHOT_LIFE);
        let far = Vector::new(TILE + SHOT_SPEED * i32::from(SHOT_LIFE), TILE);
        assert_eq!(world.snapshot(0).shots[&0].position, far);
        world.tick();
        assert!(world.snapshot(0).shots.is_empty());
    }

    #[test]
    fn a_wall_stops_a_shot() {
        let mut world = world_with(&[15, 15]);
        world.ships.get_mut(&1).unwrap().body.position.y = 5 * TILE;
        push(&mut world, 0, Input { aim: 64, ..FIRE });
        run(&mut world, 20_u8);
        assert_eq!(world.ships[&1].health, FULL_HEALTH);
        assert!(world.snapshot(0).shots.is_empty());
    }

    #[test]
    fn a_shot_hits_one_living_ship_once() {
        let mut world = world_with(&[1, 3, 5, 5]);
        let wreck = world.ships.get_mut(&1).unwrap();
        (wreck.health, wreck.respawn) = (0, RESPAWN_TIME);
        push(&mut world, 0, FIRE);
        assert_eq!(run(&mut world, SHOT_LIFE), []);
        assert_eq!(world.ships[&2].health + world.ships[&3].health, 2 * FULL_HEALTH - 1);
    }

    #[test]
    fn a_shield_absorbs_a_shot() {
        let mut world = world_with(&[1, 3, 5]);
        world.ships.get_mut(&1).unwrap().shield = 100;
        push(&mut world, 0, FIRE);
        run(&mut world, SHOT_LIFE);
        assert!(world.ships.values().all(|ship| ship.health == FULL_HEALTH));
    }

    #[test]
    fn two_fatal_shots_in_one_tick_are_one_kill_and_the_ship_comes_back() {
        let mut world = world_with(&[1, 3, 5]);
        world.ships.get_mut(&1).unwrap().health = 1;
        push(&mut world, 0, FIRE);
        push(&mut world, 2, Input { aim: 128, ..FIRE });
        let kills = run(&mut world, 6_u8);
        assert!(matches!(kills[..], [Kill { killer: 0 | 2, victim: 1 }]), "{kills:?}");
        assert!(!world.ships[&1].is_alive());
        run(&mut world, RESPAWN_TIME);
        assert_eq!(world.ships[&1].health, FULL_HEALTH);
    }

    #[test]
    fn the_middle_gives_one_ship_a_triple_shot() {
        let mut world = world_with(&[1, 1]);
        world.ships.values_mut().for_each(|ship| ship.body.position = PICKUPS[0].1);
        world.tick();
        assert_eq!(world.snapshot(0).pickups & 1, 0);
        assert_eq!(world.ships[&1].triple_shot, 0);
        world.remove(1);
        push(&mut world, 0, FIRE);
        world.tick();
        assert_eq!(world.snapshot(0).shots.len(), 3);
    }
}
