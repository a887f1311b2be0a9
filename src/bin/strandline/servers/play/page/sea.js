// Draws the field as a sea chart: the walls are sandbanks, and the edge is a beach.

import { COLOURS, circle, colourOf, fill, penOf, stroke } from "./paint.js";

/** @import { Field, Vector } from "./movement.js" */
/** @import { Snapshot } from "./snapshot.js" */

const GRID = 512;
/** How far the backdrop reaches past the field's edge. */
const BEACH = 480;
const REPAIR_SIGN = new Path2D("M-42 0H42M0-42V42");
const TRIPLE_SHOT_SIGN = new Path2D("M0 40V-48M-18 40-46-32M18 40 46-32");

export class Sea {
  /** The water and the land never change, so they are drawn once and copied for each frame. */
  backdrop = document.createElement("canvas");
  /** The backdrop's pixels in a unit. */
  scale = 0;
  walls = new Path2D();

  /** @param {Field} field */
  constructor(field) {
    this.field = field;
    for (const { min, max } of field.walls) {
      this.walls.roundRect(min.x, min.y, max.x - min.x, max.y - min.y, 48);
    }
  }

  /**
   * Covers the canvas, and sets `pen` up to take the field's units.
   * @param {CanvasRenderingContext2D} pen
   * @param {number} scale The pixels in a unit.
   * @param {Vector} origin The pixel at the field's top left corner.
   */
  draw(pen, scale, origin) {
    if (scale !== this.scale) this.drawBackdrop(scale);
    // A copy to whole pixels is much quicker than one that falls between them.
    const [x, y] = [Math.round(origin.x - BEACH * scale), Math.round(origin.y - BEACH * scale)];
    pen.resetTransform();
    pen.fillStyle = COLOURS.inland;
    pen.fillRect(0, 0, pen.canvas.width, pen.canvas.height);
    pen.drawImage(this.backdrop, x, y);
    pen.setTransform(scale, 0, 0, scale, x + BEACH * scale, y + BEACH * scale);
    pen.lineCap = pen.lineJoin = "round";
  }

  /** @param {number} scale */
  drawBackdrop(scale) {
    const { size, walls } = this.field;
    this.scale = scale;
    this.backdrop.width = (size.x + 2 * BEACH) * scale;
    this.backdrop.height = (size.y + 2 * BEACH) * scale;
    const pen = penOf(this.backdrop);
    pen.setTransform(scale, 0, 0, scale, BEACH * scale, BEACH * scale);
    pen.lineCap = pen.lineJoin = "round";
    const edge = (/** @type {number} */ out) => {
      const path = new Path2D();
      path.roundRect(-out, -out, size.x + 2 * out, size.y + 2 * out, 90 + out);
      return path;
    };

    fill(pen, COLOURS.inland, edge(2 * BEACH));
    fill(pen, COLOURS.grass, edge(BEACH - 10));
    fill(pen, COLOURS.dune, edge(330));
    fill(pen, COLOURS.sand, edge(250));
    // The strandline is what the tide leaves on a beach.
    pen.setLineDash([1, 46, 30, 38, 1, 70, 60, 44]);
    stroke(pen, COLOURS.cliff, 13, edge(130));
    pen.setLineDash([]);

    const coast = edge(0);
    pen.clip(coast);
    fill(pen, COLOURS.deep, coast);
    coast.addPath(this.walls);
    stroke(pen, COLOURS.shelf, 560, coast);
    this.drawGrid(pen);
    stroke(pen, COLOURS.shallows, 280, coast);
    stroke(pen, COLOURS.surf, 130, coast);
    stroke(pen, COLOURS.foam, 24, coast);

    pen.translate(0, 24);
    stroke(pen, COLOURS.foam, 24, this.walls);
    fill(pen, COLOURS.cliff, this.walls);
    pen.translate(0, -24);
    fill(pen, COLOURS.sand, this.walls);
    pen.beginPath();
    for (const { min, max } of walls) {
      pen.roundRect(min.x + 76, min.y + 76, max.x - min.x - 152, max.y - min.y - 152, 52);
    }
    fill(pen, COLOURS.dune);
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawGrid(pen) {
    const { size } = this.field;
    let lines = "";
    for (let x = GRID; x < size.x; x += GRID) lines += `M${x} 0V${size.y}`;
    for (let y = GRID / 2; y < size.y; y += GRID) lines += `M0 ${y}H${size.x}`;
    stroke(pen, COLOURS.grid, 5, new Path2D(lines));
    for (const radius of [330, 620]) {
      circle(pen, { x: size.x / 2, y: size.y / 2 }, radius);
      stroke(pen, COLOURS.grid, 12);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number} present A bit for each pickup that is there.
   * @param {number} now
   */
  drawPickups(pen, present, now) {
    this.field.pickups.forEach(({ isRepair, position }, bit) => {
      circle(pen, position, 60);
      stroke(pen, COLOURS.surf, 8);
      if (!(present & (1 << bit))) return;
      const [colour, ripple] = [isRepair ? COLOURS.green : COLOURS.gold, (now % 1600) / 1600];
      pen.save();
      pen.globalAlpha = 1 - ripple;
      circle(pen, position, 90 + 130 * ripple);
      stroke(pen, colour, 8);
      pen.globalAlpha = 1;
      circle(pen, position, 88);
      fill(pen, colour);
      pen.translate(position.x, position.y);
      pen.rotate(Math.sin(now / 500 + bit) / 5);
      stroke(pen, COLOURS.ink, isRepair ? 26 : 17, isRepair ? REPAIR_SIGN : TRIPLE_SHOT_SIGN);
      pen.restore();
    });
  }

  /**
   * Draws the whole field small, on a canvas of its own.
   * @param {CanvasRenderingContext2D} pen
   * @param {Snapshot} view
   * @param {number} ownSlot
   */
  drawChart(pen, view, ownSlot) {
    const { size } = this.field;
    pen.setTransform(pen.canvas.width / size.x, 0, 0, pen.canvas.height / size.y, 0, 0);
    pen.clearRect(0, 0, size.x, size.y);
    fill(pen, COLOURS.surf, this.walls);
    for (const [slot, ship] of view.ships) {
      if (ship.health === 0) continue;
      circle(pen, ship.position, 170);
      fill(pen, colourOf(slot));
      if (slot === ownSlot) stroke(pen, COLOURS.white, 100);
    }
  }
}
