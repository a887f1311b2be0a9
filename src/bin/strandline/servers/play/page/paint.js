// The colours of the canvas, and the shapes that more than one part of it draws.

/** @import { Vector } from "./movement.js" */

export const COLOURS = {
  deep: "#0a2438",
  grid: "#12344c",
  shelf: "#0d3148",
  shallows: "#12475e",
  surf: "#1d6c7d",
  foam: "#bdf0ea",
  cliff: "#a8875a",
  sand: "#ead7a9",
  dune: "#dfc791",
  grass: "#3f6b57",
  inland: "#27483f",
  ink: "#06151f",
  white: "#f4fbfa",
  gold: "#ffd166",
  green: "#6ef2a8",
};

export const FONT = "system-ui, sans-serif";

const PLAYER_COLOURS = [
  "#5ff0b0",
  "#b98cff",
  "#f4ec5a",
  "#55b8ff",
  "#ff8ae0",
  "#ff7a5c",
  "#5ce8f0",
  "#a6f25c",
  "#ffb347",
  "#d8e2ea",
  "#8f9bff",
  "#ff6188",
];

/** @param {number} slot */
export const colourOf = (slot) => PLAYER_COLOURS[slot % PLAYER_COLOURS.length];

/** @param {HTMLCanvasElement} canvas */
export function penOf(canvas, { alpha = false } = {}) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha }));
}

/**
 * Begins a path that is a circle, or that share of one, clockwise from the top.
 * @param {CanvasRenderingContext2D} pen
 * @param {Vector} centre
 * @param {number} radius
 */
export function circle(pen, { x, y }, radius, share = 1) {
  pen.beginPath();
  pen.arc(x, y, radius, -Math.PI / 2, (2 * share - 0.5) * Math.PI);
}

/**
 * Strokes `path`, or else the path that has been begun.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} colour
 * @param {number} width
 * @param {Path2D} [path]
 */
export function stroke(pen, colour, width, path) {
  [pen.strokeStyle, pen.lineWidth] = [colour, width];
  if (path) pen.stroke(path);
  else pen.stroke();
}

/**
 * Fills `path`, or else the path that has been begun.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} colour
 * @param {Path2D} [path]
 */
export function fill(pen, colour, path) {
  pen.fillStyle = colour;
  if (path) pen.fill(path);
  else pen.fill();
}

/**
 * Begins a path that is one straight line.
 * @param {CanvasRenderingContext2D} pen
 * @param {Vector} from
 * @param {Vector} to
 */
export function line(pen, from, to) {
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
}
