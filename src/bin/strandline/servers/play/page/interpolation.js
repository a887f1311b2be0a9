// Shows the other players a little in the past, between two snapshots that have both arrived.

import { between, clamp } from "./movement.js";
import { TICK } from "./protocol.js";
import { EMPTY } from "./snapshot.js";

/** @import { Snapshot } from "./snapshot.js" */

/** How many snapshots are kept: two seconds' worth. */
const HISTORY = 120;
/** However bad the jitter is, the picture waits no longer than this, in milliseconds. */
const LONGEST_WAIT = 250;

export class Interpolation {
  /**
   * Oldest first. `offset` is the page's clock at its arrival, less the server's at its tick. The
   * clocks are not set alike, so only the differences between offsets mean anything.
   * @type {{ snapshot: Snapshot, offset: number }[]}
   */
  history = [];
  /** The page's clock, less the server's time that is on the screen. */
  offset = 0;
  /** How long the quickest snapshots wait to be shown. */
  wait = 0;

  /**
   * @param {Snapshot} snapshot
   * @param {number} now
   */
  add(snapshot, now) {
    this.history.push({ snapshot, offset: now - snapshot.tick * TICK });
    if (this.history.length > HISTORY) this.history.shift();

    // Far enough back that all but the slowest twentieth of the snapshots come in time.
    const offsets = this.history.map(({ offset }) => offset).sort((a, b) => a - b);
    const slow = offsets[Math.floor(offsets.length * 0.95)];
    const wanted = Math.min(slow + 1.5 * TICK, offsets[0] + LONGEST_WAIT);
    // A sudden change would make everything jump, so the picture runs a little fast or slow instead.
    const gap = wanted - this.offset;
    this.offset += offsets.length === 1 || Math.abs(gap) > 1000 ? gap : clamp(gap, -1, 3);
    this.wait = this.offset - offsets[0];
  }

  /**
   * What to draw at the time `now`. If the next snapshot is late, the picture stands still.
   * @param {number} now
   * @returns {Snapshot}
   */
  // ANCHOR: at
  at(now) {
    const tick = (now - this.offset) / TICK;
    const index = this.history.findLastIndex(({ snapshot }) => snapshot.tick <= tick);
    const [before, after] = [this.history[index]?.snapshot, this.history[index + 1]?.snapshot];
    if (!before || !after) return before ?? after ?? EMPTY;
    return blend(before, after, (tick - before.tick) / (after.tick - before.tick));
  }
  // ANCHOR_END: at
}

/** @type {(before: Snapshot, after: Snapshot, share: number) => Snapshot} */
function blend(before, after, share) {
  const [ships, shots] = [new Map(before.ships), new Map(before.shots)];
  for (const [slot, ship] of ships) {
    const next = after.ships.get(slot);
    // A ship that comes back to life does not travel to its new place.
    if (!next || ship.health === 0) continue;
    const turn = ((next.aim - ship.aim + 384) % 256) - 128;
    const position = between(ship.position, next.position, share);
    ships.set(slot, { ...ship, position, aim: ship.aim + turn * share });
  }
  for (const [id, shot] of shots) {
    const next = after.shots.get(id) ?? shot;
    shots.set(id, { ...shot, position: between(shot.position, next.position, share) });
  }
  return { ...before, ships, shots };
}
