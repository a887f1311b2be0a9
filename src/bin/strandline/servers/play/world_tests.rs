//! The rules of one tick.

use std::collections::{BTreeMap, VecDeque};

use strandline::explore::Dice;

use super::geometry::Vector;
use super::input_queue::InputQueue;
use super::map::{self, PICKUPS, TILE};
use super::movement::{Body, Input, SPEED};
use super::ship::{FULL_HEALTH, RESPAWN_TIME, SHOT_LIFE, Ship, Shot, Slot};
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

/// Up to four ships near each other and a wall, in any state.
fn any_world(case: &mut Case) -> World {
    let mut world = World::default();
    for slot in [0, 31, 7, 1].into_iter().take(1 + case.below(4)) {
        let position = Vector::new((1 + case.below(6) as i32) * TILE, case.pick(&[TILE, 2 * TILE]));
        let [shield, triple_shot, silence] = [(); 3].map(|()| case.pick(&[0, 0, 0, 200]));
        let (body, health) =
            (Body { position, ..Body::default() }, case.pick(&[FULL_HEALTH, 1, 0]));
        let ship = Ship { body, health, shield, triple_shot, silence, ..Ship::default() };
        world.ships.insert(slot, Ship { respawn: RESPAWN_TIME, ..ship });
    }
    case.note(format_args!("{:?}", world.ships));
    world
}

/// What a world is to be after the next tick.
#[derive(Default)]
struct Model {
    ships: BTreeMap<Slot, Ship>,
    inputs: BTreeMap<Slot, VecDeque<Input>>,
    /// Each with the life that it has left.
    shots: Vec<(Shot, u8)>,
}

impl Model {
    /// Sends each ship of `world` some inputs like `kinds`, and moves the model's copies of them.
    fn move_ships(&mut self, case: &mut Case, world: &mut World, kinds: &[Input]) {
        for (&slot, real) in &mut world.ships {
            let queue = self.inputs.entry(slot).or_default();
            let count = if kinds.is_empty() { 0 } else { case.pick(&[1, 0, 1, 0, 2, 12]) };
            for _ in 0..count.min(InputQueue::CAPACITY - queue.len()) {
                let (sequence, aim) = (case.pick(&[1, 0, u16::MAX]), case.pick(&[0, 128, 64, 9]));
                let input = Input { sequence, aim, dash: case.one_in(9), ..case.pick(kinds) };
                case.note(format_args!("ship {slot} is sent {input:?}"));
                real.inputs.push(input);
                queue.push_back(input);
            }
            let mut ship = Ship { inputs: InputQueue::default(), ..*real };
            let input = queue.pop_front();
            ship.count_down();
            ship.silence *= u16::from(input.is_none());
            if let Some(input) = input.filter(|_| ship.is_alive()) {
                ship.aim = input.aim;
                if ship.body.step(&input) {
                    self.shots.extend(ship.fire(slot).into_iter().map(|shot| (shot, SHOT_LIFE)));
                }
            }
            self.ships.insert(slot, ship);
        }
    }

    /// Returns the kills, or `None` if a shot touches two ships, of which it may hit either.
    fn move_shots(&mut self) -> Option<Vec<Kill>> {
        let mut kills = Vec::new();
        for (mut shot, life) in std::mem::take(&mut self.shots) {
            shot.fly();
            let mut touched = self.ships.iter_mut().filter(|(slot, ship)| {
                **slot != shot.owner && ship.is_alive() && ship.is_touched_by(&shot)
            });
            match (touched.next(), touched.next()) {
                _ if life == 0 || map::is_solid(shot.position) => {}
                (None, _) => self.shots.push((shot, life - 1)),
                (Some((&victim, ship)), None) => {
                    kills.extend(ship.take_hit().then_some(Kill { killer: shot.owner, victim }));
                }
                _ => return None,
            }
        }
        Some(kills)
    }

    fn check_ships(&self, world: &World, sentence: &str) {
        let state = |it: &Ship| (it.body, it.aim, it.health, it.respawn, it.shield, it.silence);
        for (slot, ship) in &world.ships {
            promise_eq!(
                (slot, state(ship), ship.inputs.waiting()),
                (slot, state(&self.ships[slot]), self.inputs[slot].len()),
                sentence
            );
        }
    }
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

    #[test]
    fn generated_inputs_move_each_ship_once_a_tick() {
        let sticks = [(127, 0), (0, 0), (127, 127), (-128, -128), (-3, 2)];
        let kinds = sticks.map(|(x, y)| Input { stick: Vector::new(x, y), ..IDLE });
        generate(1000, |case| {
            let (mut world, mut model) = (any_world(case), Model::default());
            while case.more(4) {
                model.move_ships(case, &mut world, &kinds);
                case.note("tick()");
                world.tick();
                model.check_ships(
                    &world,
                    "Applies one input of each ship, which ends that ship's `silence`. A ship with no input \
                     stays exactly as it is, since its page could not predict a guess. A living ship takes the \
                     input's aim, and its body steps. A dead ship's input is used up, and has no other effect.",
                );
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

    const FLIES: &str = "If that fires, its shots are `launched`. Moves the shot, at the cost of one of \
        its `life`, and returns whether it flies on.";
    const ENDS: &str = "It ends, and harms nobody, if it has no life left to move with, or if it comes to \
        a `solid` place. Otherwise it ends if it touches a living ship other than its owner's. That one \
        ship `takes a hit`, and a fatal hit is added to `kills`.";

    /// Now and then puts a ship where a shot is about to be, most often as that shot nears its end.
    fn ambush(case: &mut Case, world: &mut World, shots: &[(Shot, u8)]) {
        for &(shot, life) in shots {
            let next = shot.position + shot.velocity;
            if case.one_in(if life < 2 || map::is_solid(next) { 3 } else { 100 }) {
                let number = case.below(world.ships.len());
                let (slot, ship) = world.ships.iter_mut().nth(number).unwrap();
                ship.body.position =
                    next + Vector::new(case.pick(&[0, 100, -100]), case.pick(&[0, 60]));
                case.note(format_args!("ship {slot} is put at {:?}", ship.body.position));
            }
        }
    }

    /// Puts weak ships in the way of one ship's shots, so that it may make several kills in a tick.
    fn line_up_victims(case: &Case, world: &mut World, shots: &[(Shot, u8)]) {
        let Some(owner) = shots.first().map(|(shot, _)| shot.owner) else { return };
        let victims = world.ships.iter_mut().filter(|(slot, _)| **slot != owner);
        let own_shots = shots.iter().filter(|(shot, _)| shot.owner == owner);
        for ((slot, ship), (shot, _)) in victims.zip(own_shots) {
            (ship.body.position, ship.health) = (shot.position + shot.velocity, ship.health.min(1));
            case.note(format_args!(
                "ship {slot} is put at {:?}, with health {}",
                ship.body.position, ship.health
            ));
        }
    }

    #[test]
    fn generated_shots_fly_until_something_ends_them() {
        let kinds = [FIRE, Input { fire: true, ..RIGHT }, RIGHT];
        generate(600, |case| {
            let (mut world, mut model) = (any_world(case), Model::default());
            let (pickups, busy_ticks) = (world.snapshot(0).pickups, case.pick(&[1, 3, 15]));
            for tick in 0..busy_ticks + SHOT_LIFE {
                ambush(case, &mut world, &model.shots);
                if case.one_in(40) {
                    line_up_victims(case, &mut world, &model.shots);
                }
                model.move_ships(case, &mut world, if tick < busy_ticks { &kinds } else { &[] });
                case.note("tick()");
                let (kills, right, seen) = (world.tick(), model.move_shots(), world.snapshot(0));
                // The model knows nothing of pickups.
                let Some(right) = right.filter(|_| seen.pickups == pickups) else { return };
                model.check_ships(&world, ENDS);
                promise_eq!(kills, right, ENDS);
                let flying = Vec::from_iter(model.shots.iter().map(|shot| shot.0));
                promise_eq!(Vec::from_iter(seen.shots.into_values()), flying, FLIES);
            }
        });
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
