// Moves the player's own ship at once, and corrects it when the server has spoken.
//
// Invariant: `body` is the server's last word on the ship, plus every input that was sent since.

import { RELOAD, SHIP_RADIUS, ZERO, add, between, isSolid, length } from "./movement.js";
import { polar, radians, step, subtract, times } from "./movement.js";
import { TRIPLE_SHOT } from "./snapshot.js";

/** @import { Body, Field, Input, Vector } from "./movement.js" */
/** @import { OwnState } from "./protocol.js" */
/** @import { Ship, Shot } from "./snapshot.js" */

/** As in `ship.rs`. */
const [SHOT_SPEED, SHOT_LIFE, SHOT_RADIUS] = [80, 40, 24];

export class Prediction {
  /** The inputs that no snapshot includes yet, oldest first. @type {Input[]} */
  pending = [];
  /** It is undefined while the ship is dead. @type {Body | undefined} */
  body;
  /** How far the last input moved it. */
  lastStep = ZERO;
  /** What is left of earlier corrections. It is drawn, and fades, so that the ship never jumps. */
  error = ZERO;
  corrections = 0;
  hasTripleShot = false;
  /** Only for show, with ids below 0. @type {Map<number, Shot & { life: number }>} */
  shots = new Map();
  lastShotId = 0;

  /**
   * @param {number} slot
   * @param {Field} field
   */
  constructor(slot, field) {
    this.slot = slot;
    this.field = field;
  }

  /**
   * Applies an input that is being sent.
   * @param {Input} input
   * @param {Vector[]} targets Where the other ships are drawn.
   */
  predict(input, targets) {
    this.pending.push(input);
    this.error = times(this.error, 0.85);
    if (this.body) {
      const before = this.body.position;
      this.body = step(this.body, input, this.field);
      this.lastStep = subtract(this.body.position, before);
      if (this.body.reload === RELOAD) this.fire(this.body.position, input.aim);
    }
    this.moveShots(targets);
  }

  /**
   * Starts again from the server's state, and repeats the inputs that it has yet to apply.
   * @param {Ship} ship
   * @param {OwnState} own
   */
  reconcile(ship, { applied, velocity, reload, recharge }) {
    const included = this.pending.findIndex((input) => input.sequence === applied) + 1;
    this.pending.splice(0, included);

    let body = { position: ship.position, velocity, reload, recharge };
    for (const input of this.pending) body = step(body, input, this.field);

    const miss = this.body ? subtract(this.body.position, body.position) : ZERO;
    this.body = ship.health > 0 ? body : undefined;
    this.error = this.body ? add(this.error, miss) : ZERO;
    if (this.body && length(miss) > 0) this.corrections++;
    this.hasTripleShot = (ship.flags & TRIPLE_SHOT) !== 0;
  }

  /**
   * Where to draw the ship, when `share` of the time from one input to the next has passed.
   * @param {number} share
   */
  position(share) {
    if (!this.body) return undefined;
    const now = add(this.body.position, this.error);
    return between(subtract(now, this.lastStep), now, share);
  }

  /**
   * @param {Vector} position
   * @param {number} aim
   */
  fire(position, aim) {
    for (const offset of this.hasTripleShot ? [-7, 0, 7] : [0]) {
      const velocity = polar(radians(aim + offset), SHOT_SPEED);
      this.shots.set(--this.lastShotId, { owner: this.slot, position, velocity, life: SHOT_LIFE });
    }
  }

  /** A shot ends where it seems to hit. Whether it did, the server says. @param {Vector[]} targets */
  moveShots(targets) {
    for (const [id, shot] of this.shots) {
      shot.position = add(shot.position, shot.velocity);
      const hits = targets.some(
        (at) => length(subtract(at, shot.position)) < SHIP_RADIUS + SHOT_RADIUS,
      );
      if (shot.life-- === 0 || hits || isSolid(shot.position, this.field)) this.shots.delete(id);
    }
  }
}
