//! The rules of one tick.

use strandline::explore::Dice;

use super::geometry::Vector;
use super::input_queue::InputQueue;
use super::map::{self, PICKUPS, TILE};
use super::movement::{Body, Input, RELOAD, SPEED};
use super::ship::{FULL_HEALTH, RESPAWN_TIME, SHOT_LIFE, SHOT_SPEED, Ship, Shot, Slot};
use super::world::{Kill, World};
use crate::contract::{Case, generate, promise_eq};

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

/// Up to four ships near each other, each alive or dead, shielded or not.
fn any_world(case: &mut Case) -> World {
    let mut world = world_with(&[(); 4].map(|()| 1 + case.below(6) as i32)[..1 + case.below(4)]);
    for ship in world.ships.values_mut() {
        (ship.health, ship.respawn) = (case.pick(&[FULL_HEALTH, 1, 0]), RESPAWN_TIME);
        (ship.shield, ship.triple_shot) = (case.pick(&[0, 0, 100]), case.pick(&[0, 0, 100]));
    }
    case.note(format_args!("{world:?}"));
    world
}

mod moving {
    use super::*;

    /// The browser test makes the same voyage with the page's `movement.js`, and expects the same sum.
    #[test]
    fn a_long_voyage_along_the_walls_has_a_known_course() {
        let (mut body, mut sum) =
            (Body { position: Vector::new(2048, 2816), ..Body::default() }, 0);
        for tick in 0..5000 {
            let stick = Vector::new(tick / 40 * 73 % 256 - 128, tick / 40 * 151 % 256 - 128);
            body.step(&Input { stick, fire: tick % 3 == 0, dash: tick % 7 == 0, ..IDLE });
            sum += body.position.x + 3 * body.position.y + i32::from(body.reload);
        }
        assert_eq!(sum, 55_285_138);
    }

    /// Applies one input of each ship, which ends that ship's `silence`.
    #[test]
    fn generated_inputs_move_each_ship_once_a_tick() {
        generate(3000, |case| {
            let (mut world, mut sequence) = (any_world(case), 0);
            let mut queues = vec![std::collections::VecDeque::new(); world.ships.len()];
            while case.more(4) {
                let mut expected = Vec::new();
                for ((&slot, ship), queue) in world.ships.iter_mut().zip(&mut queues) {
                    for _ in 0..case.pick(&[1, 0, 2]).min(InputQueue::CAPACITY - queue.len()) {
                        sequence += 1;
                        let input = Input {
                            sequence,
                            aim: case.pick(&[0, 9]),
                            dash: case.one_in(5),
                            ..case.pick(&[RIGHT, IDLE])
                        };
                        case.note(format_args!("ship {slot} is sent {input:?}"));
                        ship.inputs.push(input);
                        queue.push_back(input);
                    }
                    let (mut body, mut aim, input) = (ship.body, ship.aim, queue.pop_front());
                    let sentence = match input {
                        None => {
                            "A ship with no input stays exactly as it is, since its page could not predict a guess."
                        }
                        Some(_) if !ship.is_alive() => {
                            "A dead ship's input is used up, and has no other effect."
                        }
                        Some(input) => {
                            (aim, _) = (input.aim, body.step(&input));
                            "A living ship takes the input's aim, and its body steps."
                        }
                    };
                    let silence = if input.is_some() { 0 } else { ship.silence + 1 };
                    expected.push(((body, aim, silence, queue.len()), sentence));
                }
                case.note("tick()");
                world.tick();
                for (ship, (right, sentence)) in world.ships.values().zip(expected) {
                    promise_eq!(
                        (ship.body, ship.aim, ship.silence, ship.inputs.waiting()),
                        right,
                        sentence
                    );
                }
            }
        });
    }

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

    /// If that fires, its shots are `launched`. That one ship `takes a hit`, and a fatal hit is added to
    /// `kills`. It ends if it has no life left to move with, or if it comes to a `solid` place.
    #[test]
    fn generated_shots_fly_until_something_ends_them() {
        generate(1500, |case| {
            let mut world = any_world(case);
            let (owner, aim) =
                (case.below(world.ships.len()) as Slot, case.pick(&[0u8, 128, 192, 2, 60]));
            let ship = world.ships.get_mut(&owner).unwrap();
            (ship.triple_shot, ship.aim) = (0, aim.wrapping_add(9));
            let fired = Shot {
                owner,
                position: ship.body.position,
                velocity: Vector::from_angle(aim, SHOT_SPEED),
            };
            let mut shot = ship.is_alive().then_some(fired);
            case.note(format_args!("ship {owner} fires with the aim {aim}"));
            push(&mut world, owner, Input { aim, ..FIRE });
            for age in 0..=SHOT_LIFE {
                shot.iter_mut().for_each(Shot::fly);
                shot.take_if(|shot| age == SHOT_LIFE || map::is_solid(shot.position));
                let is_touched = |(&slot, ship): (&Slot, &Ship)| {
                    (slot != owner
                        && ship.is_alive()
                        && shot.is_some_and(|it| ship.is_touched_by(&it)))
                    .then_some((slot, ship.shield > 1))
                };
                let touched: Vec<_> = world.ships.iter().filter_map(is_touched).collect();
                let healths =
                    |world: &World| world.ships.values().map(|it| it.health).collect::<Vec<_>>();
                let (before, kills) = (healths(&world), world.tick());
                let after = healths(&world);
                let hurt: Vec<_> = (0..)
                    .zip(before.iter().zip(&after))
                    .filter(|(_, (a, b))| a != b)
                    .map(|it| it.0)
                    .collect();
                let is_right = match hurt[..] {
                    [] => touched.is_empty() || touched.iter().any(|&(_, has_shield)| has_shield),
                    [slot] => {
                        touched.contains(&(slot, false))
                            && before[slot as usize] == after[slot as usize] + 1
                    }
                    _ => false,
                };
                let sunk = hurt.iter().filter(|&&slot| after[slot as usize] == 0);
                let right: Vec<_> = sunk.map(|&victim| Kill { killer: owner, victim }).collect();
                promise_eq!(
                    (is_right, kills),
                    (true, right),
                    "It also ends if it touches a living ship other than its owner's."
                );
                shot.take_if(|_| !touched.is_empty());
                promise_eq!(
                    world.snapshot(0).shots.into_values().next(),
                    shot,
                    "Moves the shot, at the cost of one of its `life`, and returns whether it flies on."
                );
            }
        });
    }

    #[test]
    fn a_player_who_is_away_cannot_be_sunk() {
        let mut world = world_with(&[1, 3]);
        run(&mut world, 200_u8);
        push(&mut world, 0, FIRE);
        run(&mut world, SHOT_LIFE);
        assert_eq!(world.ships[&1].health, FULL_HEALTH);
    }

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
    fn a_shot_hits_one_living_ship_once() {
        let mut world = world_with(&[1, 3, 5, 5]);
        let wreck = world.ships.get_mut(&1).unwrap();
        (wreck.health, wreck.respawn) = (0, RESPAWN_TIME);
        push(&mut world, 0, FIRE);
        assert_eq!(run(&mut world, SHOT_LIFE), []);
        assert_eq!(world.ships[&2].health + world.ships[&3].health, 2 * FULL_HEALTH - 1);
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
