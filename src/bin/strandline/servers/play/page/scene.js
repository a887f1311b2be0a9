// The camera, and the order in which one frame is drawn.

import { Boat, drawShot } from "./boats.js";
import { byId, find } from "./dom.js";
import { Effects } from "./effects.js";
import {
  RECHARGE,
  SHIP_RADIUS,
  ZERO,
  add,
  between,
  clamp,
  polar,
  subtract,
  times,
} from "./movement.js";
import { COLOURS, circle, penOf, stroke } from "./paint.js";
import { Sea } from "./sea.js";
import { EMPTY } from "./snapshot.js";

/** @import { Client } from "./client.js" */
/** @import { Vector } from "./movement.js" */
/** @import { Snapshot } from "./snapshot.js" */

/** Every screen shows as much of the field as a square of this many units. */
const VISIBLE = 4200;
/** The canvas has no more pixels than a square of this many, which bounds a frame's work. */
const LARGEST_CANVAS = 2000;
/** How far a boat's shield, name and crown reach from its middle, in units. */
const BOAT_REACH = 360;
const prefersStillness = matchMedia("(prefers-reduced-motion)");

export class Scene {
  pen = penOf(find("field", HTMLCanvasElement));
  chartPen = penOf(find("chart", HTMLCanvasElement), { alpha: true });
  effects = new Effects();
  /** By slot. @type {Map<number, Boat>} */
  boats = new Map();
  /** What was drawn last. */
  view = EMPTY;
  /** The place at the middle of the screen. @type {Vector | undefined} */
  camera;
  /** Where the player's ship is, in pixels. */
  shipOnScreen = ZERO;

  /** @param {Client} client */
  constructor(client) {
    this.client = client;
    this.sea = new Sea(client.field);
  }

  /**
   * @param {Snapshot} view
   * @param {number} now
   * @param {number} elapsed
   */
  draw(view, now, elapsed) {
    const { pen, client, sea } = this;
    const own = view.ships.get(client.slot);
    if (!own) return;
    // What happened while the tab was hidden is not acted out all at once.
    if (elapsed < 500) this.effects.compare(this.view, view, client.slot, own.position);
    this.view = view;
    this.updateBoats(now);
    const scale = this.pointCamera(own.position, elapsed);

    for (const boat of this.boats.values()) boat.drawWake(pen, now);
    sea.drawPickups(pen, view.pickups, now);
    for (const shot of view.shots.values()) drawShot(pen, shot);
    if (own.health > 0) {
      // This ring marks the player's own ship, and is whole when it can dash.
      const charge = 1 - (client.prediction.body?.recharge ?? 0) / RECHARGE;
      circle(pen, own.position, SHIP_RADIUS + 46, charge);
      stroke(pen, charge === 1 ? COLOURS.white : COLOURS.surf, 9);
    }
    for (const boat of this.boats.values()) boat.draw(pen, now);
    this.effects.draw(pen, elapsed);
    const [leader] = client.ranking();
    for (const [slot, boat] of this.boats) {
      const isLeader = leader?.slot === slot && leader.kills > 0;
      boat.drawLabel(pen, client.players.get(slot)?.name ?? "", isLeader, Math.max(58, 11 / scale));
    }
    sea.drawChart(this.chartPen, view, client.slot);
  }

  /** @param {number} now */
  updateBoats(now) {
    const living = [...this.view.ships].filter(([, ship]) => ship.health > 0);
    this.boats = new Map(
      living.map(([slot, ship]) => {
        const boat = this.boats.get(slot) ?? new Boat(slot, ship);
        boat.update(ship, now);
        return [slot, boat];
      }),
    );
  }

  /**
   * Follows the ship, and draws the sea around it. Returns the page's pixels in a unit.
   * @param {Vector} ship
   * @param {number} elapsed
   */
  pointCamera(ship, elapsed) {
    const { pen } = this;
    const screen = { x: innerWidth, y: innerHeight };
    const side = Math.sqrt(screen.x * screen.y);
    const [scale, density] = [side / VISIBLE, Math.min(devicePixelRatio, LARGEST_CANVAS / side)];
    const [width, height] = [Math.round(screen.x * density), Math.round(screen.y * density)];
    if (pen.canvas.width !== width) pen.canvas.width = width;
    if (pen.canvas.height !== height) pen.canvas.height = height;

    // Near the edge the camera stops short, so that the screen is not filled with beach.
    const follow = (/** @type {"x" | "y"} */ axis) => {
      const size = this.client.field.size[axis];
      const margin = Math.min((0.36 * screen[axis]) / scale, size / 2);
      return clamp(ship[axis], margin, size - margin);
    };
    const target = { x: follow("x"), y: follow("y") };
    const eased = between(target, this.camera ?? target, Math.exp(-elapsed / 110));

    // It goes further if it must, to keep the ship where nothing lies over the field.
    const middle = times(screen, 0.5);
    const wanted = add(middle, times(subtract(ship, eased), scale));
    const place = intoClearing(wanted, BOAT_REACH * scale);
    this.camera = subtract(ship, times(subtract(place, middle), 1 / scale));
    const shake = polar(
      Math.random() * 2 * Math.PI,
      prefersStillness.matches ? 0 : this.effects.shake,
    );
    const origin = subtract(middle, times(add(this.camera, shake), scale));
    this.shipOnScreen = add(origin, times(ship, scale));

    this.sea.draw(pen, scale * density, times(origin, density));
    return scale;
  }
}

/**
 * The pixel nearest to `point` that is `margin` inside the clearing, which `layout.css` lays out.
 * @param {Vector} point
 * @param {number} margin
 */
function intoClearing(point, margin) {
  const { left, right, top, bottom, width, height } = byId("clearing").getBoundingClientRect();
  const [x, y] = [Math.min(margin, width / 2), Math.min(margin, height / 2)];
  return { x: clamp(point.x, left + x, right - x), y: clamp(point.y, top + y, bottom - y) };
}
