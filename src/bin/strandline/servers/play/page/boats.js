// Draws the ships, their wakes and their shots.

import { SHIP_RADIUS, add, length, radians, subtract, times } from "./movement.js";
import { COLOURS, FONT, circle, colourOf, fill, line, stroke } from "./paint.js";
import { AWAY, DASHING, FULL_HEALTH, SHIELD, TRIPLE_SHOT } from "./snapshot.js";

/** @import { Vector } from "./movement.js" */
/** @import { Ship, Shot } from "./snapshot.js" */

/** How long a wake and the flash of a hit last, in milliseconds. */
const [WAKE_TIME, FLASH_TIME] = [650, 90];
const HULL = new Path2D("M128 0C84-78 0-88-84-66Q-104 0-84 66C0 88 84 78 128 0Z");
const DECK = new Path2D("M88 0C56-48 0-56-62-42Q-72 0-62 42C0 56 56 48 88 0Z");
const BARREL = new Path2D("M0 0H112");
const THREE_BARRELS = new Path2D("M0 0H116M0 0 96-44M0 0 96 44");
const CROWN = new Path2D("M-40 0-50-56-20-32 0-66 20-32 50-56 40 0Z");

/** How one living ship looks. The server knows nothing of its heading or its wake. */
export class Boat {
  /** Newest last. @type {{ position: Vector, time: number, isDashing: boolean }[]} */
  wake = [];
  hitAt = -Infinity;

  /**
   * @param {number} slot
   * @param {Ship} ship
   */
  constructor(slot, ship) {
    this.colour = colourOf(slot);
    this.ship = ship;
    this.heading = radians(ship.aim);
  }

  /**
   * @param {Ship} ship
   * @param {number} now
   */
  update(ship, now) {
    const moved = subtract(ship.position, this.ship.position);
    const turn = Math.atan2(moved.y, moved.x) - this.heading;
    this.heading += Math.atan2(Math.sin(turn), Math.cos(turn)) * Math.min(length(moved) / 110, 1);
    if (ship.health < this.ship.health) this.hitAt = now;
    this.ship = ship;
    this.wake = this.wake.filter(({ time }) => now - time < WAKE_TIME);
    this.wake.push({ position: ship.position, time: now, isDashing: (ship.flags & DASHING) !== 0 });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} now
   */
  drawWake(pen, now) {
    this.wake.slice(1).forEach(({ position, time, isDashing }, index) => {
      const freshness = 1 - (now - time) / WAKE_TIME;
      pen.globalAlpha = freshness * (isDashing ? 0.5 : 0.1);
      line(pen, this.wake[index].position, position);
      stroke(pen, isDashing ? this.colour : COLOURS.foam, 20 + 110 * freshness);
    });
    pen.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} now
   */
  draw(pen, now) {
    const { position, aim, flags } = this.ship;
    pen.save();
    if (flags & SHIELD) {
      circle(pen, position, SHIP_RADIUS + 62 + 6 * Math.sin(now / 80));
      fill(pen, "#bdf0ea22");
      stroke(pen, COLOURS.foam, 7);
    }
    pen.globalAlpha = flags & AWAY ? 0.4 : 1;
    pen.translate(position.x, position.y);
    pen.rotate(this.heading);
    stroke(pen, COLOURS.ink, 22, HULL);
    fill(pen, now - this.hitAt < FLASH_TIME ? COLOURS.white : this.colour, HULL);
    fill(pen, "#06151f40", DECK);

    pen.rotate(radians(aim) - this.heading);
    const [gun, metal] =
      flags & TRIPLE_SHOT ? [THREE_BARRELS, COLOURS.gold] : [BARREL, COLOURS.white];
    stroke(pen, COLOURS.ink, 40, gun);
    stroke(pen, metal, 22, gun);
    circle(pen, { x: 0, y: 0 }, 38);
    fill(pen, metal);
    stroke(pen, COLOURS.ink, 10);
    pen.restore();
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string} name
   * @param {boolean} isLeader
   * @param {number} textSize
   */
  drawLabel(pen, name, isLeader, textSize) {
    const { position, health, flags } = this.ship;
    const text = flags & AWAY ? `${name} (away)` : name;
    pen.save();
    pen.translate(position.x, position.y - 170);
    for (let pip = 0; pip < FULL_HEALTH; pip++) {
      line(pen, { x: 42 * pip - 94, y: 0 }, { x: 42 * pip - 74, y: 0 });
      stroke(pen, COLOURS.ink, 28);
      stroke(pen, pip < health ? this.colour : COLOURS.shallows, 15);
    }
    [pen.font, pen.textAlign] = [`600 ${textSize}px ${FONT}`, "center"];
    [pen.strokeStyle, pen.lineWidth, pen.fillStyle] = [COLOURS.ink, textSize / 4, COLOURS.white];
    pen.strokeText(text, 0, -36);
    pen.fillText(text, 0, -36);
    if (isLeader) {
      pen.translate(0, -44 - textSize);
      stroke(pen, COLOURS.ink, 16, CROWN);
      fill(pen, COLOURS.gold, CROWN);
    }
    pen.restore();
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Shot} shot
 */
export function drawShot(pen, { owner, position, velocity }) {
  pen.globalAlpha = 0.3;
  line(pen, position, add(position, times(velocity, -1.9)));
  stroke(pen, colourOf(owner), 52);
  pen.globalAlpha = 1;
  line(pen, position, add(position, times(velocity, -1.1)));
  stroke(pen, colourOf(owner), 28);
  line(pen, position, add(position, times(velocity, -0.3)));
  stroke(pen, COLOURS.white, 20);
}
