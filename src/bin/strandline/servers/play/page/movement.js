// What one input does to a ship. It must give exactly the results of `movement.rs` and `map.rs`,
// so a step uses whole numbers only, and rounds as Rust does.

/**
 * @typedef {{ x: number, y: number }} Vector
 * @typedef {{ min: Vector, max: Vector }} Rectangle
 * @typedef {{ isRepair: boolean, position: Vector }} Pickup
 * @typedef {{ size: Vector, walls: Rectangle[], pickups: Pickup[] }} Field
 * @typedef {{ stick: Vector, aim: number, fire: boolean, dash: boolean }} Intent
 * @typedef {Intent & { sequence: number }} Input
 * @typedef {{ position: Vector, velocity: Vector, reload: number, recharge: number }} Body
 */

export const SHIP_RADIUS = 96;
export const FULL_STICK = 127;
export const RELOAD = 10;
export const RECHARGE = 100;
export const DASH = 10;
const [SPEED, DASH_SPEED] = [28, 84];

export const ZERO = { x: 0, y: 0 };
/** @type {(a: Vector, b: Vector) => Vector} */
export const add = (a, b) => ({ x: a.x + b.x, y: a.y + b.y });
/** @type {(a: Vector, b: Vector) => Vector} */
export const subtract = (a, b) => ({ x: a.x - b.x, y: a.y - b.y });
/** @type {(vector: Vector, factor: number) => Vector} */
export const times = ({ x, y }, factor) => ({ x: x * factor, y: y * factor });
/** The point that is `share` of the way from `a` to `b`.
 * @type {(a: Vector, b: Vector, share: number) => Vector} */
export const between = (a, b, share) => add(a, times(subtract(b, a), share));
/** Rounded down. @type {(vector: Vector) => number} */
export const length = ({ x, y }) => Math.floor(Math.sqrt(x * x + y * y));
/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
/** An aim is in 256ths of a turn. @type {(aim: number) => number} */
export const radians = (aim) => (aim * Math.PI) / 128;
/** @type {(vector: Vector) => number} */
export const aimAlong = ({ x, y }) => Math.round((Math.atan2(y, x) * 128) / Math.PI) & 255;
/** @type {(angle: number, size: number) => Vector} */
export const polar = (angle, size) => times({ x: Math.cos(angle), y: Math.sin(angle) }, size);

/**
 * The body one tick later. If it has fired, its `reload` is `RELOAD`.
 * @param {Body} body
 * @param {Input} input
 * @param {Field} field
 * @returns {Body}
 */
export function step(body, { stick, fire, dash }, field) {
  let recharge = Math.max(body.recharge - 1, 0);
  if (dash && recharge === 0 && length(stick) > 0) recharge = RECHARGE;
  const speed = recharge > RECHARGE - DASH ? DASH_SPEED : SPEED;
  const wanted = scaled(stick, speed, Math.max(length(stick), FULL_STICK));
  const velocity = {
    x: approach(body.velocity.x, wanted.x),
    y: approach(body.velocity.y, wanted.y),
  };
  const position = pushOut(add(body.position, velocity), field);

  const reload = Math.max(body.reload - 1, 0);
  return { position, velocity, reload: fire && reload === 0 ? RELOAD : reload, recharge };
}

/** @type {(point: Vector, field: Field) => boolean} */
export function isSolid(point, { size, walls }) {
  /** @param {Rectangle} rectangle */
  const contains = (rectangle) => length(subtract(nearest(rectangle, point), point)) === 0;
  return !contains({ min: ZERO, max: size }) || walls.some(contains);
}

/** @type {(centre: Vector, field: Field) => Vector} */
function pushOut(centre, { size, walls }) {
  for (const wall of walls) {
    const edge = nearest(wall, centre);
    const away = subtract(centre, edge);
    if (length(away) < SHIP_RADIUS) {
      centre = add(edge, scaled(away, SHIP_RADIUS, Math.max(length(away), 1)));
    }
  }
  const margin = { x: SHIP_RADIUS, y: SHIP_RADIUS };
  return nearest({ min: margin, max: subtract(size, margin) }, centre);
}

/** @type {(rectangle: Rectangle, point: Vector) => Vector} */
function nearest({ min, max }, { x, y }) {
  return { x: clamp(x, min.x, max.x), y: clamp(y, min.y, max.y) };
}

/** @type {(vector: Vector, numerator: number, denominator: number) => Vector} */
function scaled({ x, y }, numerator, denominator) {
  const scale = (/** @type {number} */ value) => Math.trunc((value * numerator) / denominator);
  return { x: scale(x), y: scale(y) };
}

/** @type {(value: number, target: number) => number} */
function approach(value, target) {
  const gap = target - value;
  return value + Math.trunc((gap + 3 * Math.sign(gap)) / 4);
}
