// Sparks, ripples and sounds. The server sends no events for these: they are read from the
// difference between one picture and the next.

import { add, length, polar, subtract, times } from "./movement.js";
import { COLOURS, circle, colourOf, fill, stroke } from "./paint.js";
import { DASHING, TRIPLE_SHOT } from "./snapshot.js";
import { play } from "./sound.js";

/** @import { Vector } from "./movement.js" */
/** @import { Ship, Snapshot } from "./snapshot.js" */

/** Nothing is heard from further away. */
const EARSHOT = 3200;

export class Effects {
  /**
   * One with no `travel` is a ripple.
   * @type {{ from: Vector, travel?: Vector, size: number, colour: string, age: number,
   *   life: number }[]}
   */
  particles = [];
  /** How far the picture shakes, in the field's units. */
  shake = 0;

  /**
   * @param {Snapshot} before
   * @param {Snapshot} after
   * @param {number} ownSlot
   * @param {Vector} listener
   */
  compare(before, after, ownSlot, listener) {
    const volumeAt = (/** @type {Vector} */ at) => 1 - length(subtract(at, listener)) / EARSHOT;
    for (const [id, shot] of before.shots) {
      if (!after.shots.has(id)) this.ripple(shot.position, colourOf(shot.owner), 90, 300);
    }
    const fired = [...after.shots].filter(([id]) => !before.shots.has(id));
    play("shot", Math.max(0, ...fired.map(([, shot]) => volumeAt(shot.position))));
    for (const [slot, ship] of after.ships) {
      const was = before.ships.get(slot);
      if (was) this.compareShip(was, ship, slot, slot === ownSlot, volumeAt(ship.position));
    }
  }

  /**
   * @param {Ship} was
   * @param {Ship} ship
   * @param {number} slot
   * @param {boolean} isOwn
   * @param {number} volume
   */
  compareShip(was, ship, slot, isOwn, volume) {
    const [{ position }, colour, gained] = [ship, colourOf(slot), ship.flags & ~was.flags];
    if (ship.health === 0 && was.health > 0) {
      this.sparks(position, colour, 26, 620);
      this.sparks(position, COLOURS.gold, 16, 380);
      this.ripple(position, COLOURS.white, 420, 450);
      this.ripple(position, COLOURS.foam, 760, 1100);
      this.shake = Math.max(this.shake, 60 * volume);
      play("explosion", volume);
    } else if (ship.health < was.health) {
      this.sparks(position, colour, 8, 280);
      if (isOwn) this.shake = 34;
      play(isOwn ? "hurt" : "hit", volume);
    } else if (ship.health > was.health || gained & TRIPLE_SHOT) {
      this.ripple(position, gained & TRIPLE_SHOT ? COLOURS.gold : COLOURS.green, 380, 600);
      if (isOwn) play("pickup", 1);
    }
    if (gained & DASHING) play("dash", volume);
  }

  /** @type {(from: Vector, colour: string, size: number, life: number) => void} */
  ripple(from, colour, size, life) {
    this.particles.push({ from, size, colour, age: 0, life });
  }

  /** @type {(from: Vector, colour: string, count: number, reach: number) => void} */
  sparks(from, colour, count, reach) {
    for (let made = 0; made < count; made++) {
      const travel = polar(Math.random() * 2 * Math.PI, reach * (0.2 + Math.random()));
      const [size, life] = [14 + reach * 0.05 * Math.random(), 300 + reach * Math.random()];
      this.particles.push({ from, travel, size, colour, age: 0, life });
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} elapsed
   */
  draw(pen, elapsed) {
    this.shake *= Math.exp(-elapsed / 110);
    for (const particle of this.particles) {
      const { from, travel, size, colour, age, life } = particle;
      const left = 1 - age / life;
      const spread = 1 - left ** 3;
      if (travel) {
        circle(pen, add(from, times(travel, spread)), size * left);
        fill(pen, colour);
      } else {
        pen.globalAlpha = left;
        circle(pen, from, size * spread);
        stroke(pen, colour, 4 + 22 * left);
        pen.globalAlpha = 1;
      }
      particle.age += elapsed;
    }
    this.particles = this.particles.filter(({ age, life }) => age < life);
  }
}
