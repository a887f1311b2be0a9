// Turns the server's changes back into snapshots. `snapshot.rs` describes the bytes.

import { add } from "./movement.js";

/** @import { Vector } from "./movement.js" */
/** @import { Reader } from "./protocol.js" */

/**
 * Ships are listed by slot, and shots by id. `pickups` has a bit for each one that is there.
 * @typedef {{ position: Vector, aim: number, health: number, flags: number }} Ship
 * @typedef {{ owner: number, position: Vector, velocity: Vector }} Shot
 * @typedef {{ tick: number, pickups: number, ships: Map<number, Ship>,
 *   shots: Map<number, Shot> }} Snapshot
 */

export const FULL_HEALTH = 5;
/** A ship's flags. */
export const [SHIELD, TRIPLE_SHOT, DASHING, AWAY] = [1, 2, 4, 8];

const [GONE, MOVED, SLOT_BITS] = [0x00, 0x20, 0x1f];

/** @type {Snapshot} */
export const EMPTY = { tick: 0, pickups: 0, ships: new Map(), shots: new Map() };

/** Whether changes need the snapshot before them. The flag follows the tick. @param {Reader} bytes */
export const isDelta = ({ view, at }) => view.getUint8(at + 4) === 1;

/**
 * The snapshot after `previous`, which is left as it is, because interpolation still needs it.
 * @param {Snapshot} previous
 * @param {Reader} bytes
 * @returns {Snapshot}
 */
export function applyChanges(previous, bytes) {
  const { u8, u16, u32, position, offset } = bytes;
  const [tick, base, pickups] = [u32(), u8() === 1 ? previous : EMPTY, u8()];

  const ships = new Map(base.ships);
  for (let count = u8(); count > 0; count--) {
    const first = u8();
    const [kind, slot] = [first & ~SLOT_BITS, first & SLOT_BITS];
    if (kind === GONE) {
      ships.delete(slot);
    } else if (kind === MOVED) {
      const ship = /** @type {Ship} */ (ships.get(slot));
      ships.set(slot, { ...ship, position: add(ship.position, offset()), aim: u8() });
    } else {
      ships.set(slot, { position: position(), aim: u8(), health: u8(), flags: u8() });
    }
  }

  const shots = new Map(base.shots);
  for (let count = u16(); count > 0; count--) shots.delete(u16());
  for (const [id, shot] of shots) {
    shots.set(id, { ...shot, position: add(shot.position, shot.velocity) });
  }
  while (bytes.left() > 0) {
    shots.set(u16(), { owner: u8(), position: position(), velocity: offset() });
  }
  return { tick, pickups, ships, shots };
}
