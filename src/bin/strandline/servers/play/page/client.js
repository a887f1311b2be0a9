// All that the page knows of a room through one session. It draws nothing and has no socket.

import { Interpolation } from "./interpolation.js";
import { add, clamp, times } from "./movement.js";
import { Prediction } from "./prediction.js";
import { TICK } from "./protocol.js";
import { EMPTY } from "./snapshot.js";

/** @import { Field, Input, Intent } from "./movement.js" */
/** @import { OwnState, Player } from "./protocol.js" */
/** @import { Snapshot } from "./snapshot.js" */

/** A message costs the server far more than an input does, so two ticks share one. */
const INPUTS_PER_MESSAGE = 2;
/** After a stall, the page makes up for this many ticks at most. */
const MOST_INPUTS_AT_ONCE = 8;
/** With this many inputs unanswered, the server is taken to be away, and the ship stops. */
const MOST_PENDING = 90;

export class Client {
  /** By slot. @type {Map<number, Player>} */
  players = new Map();
  newest = EMPTY;
  interpolation = new Interpolation();
  sequence = 0;
  aim = 0;
  /** How many ticks have passed that have no input yet. */
  ticksOwed = 0;
  /** Inputs that have been predicted, and wait for the next message. @type {Input[]} */
  unsent = [];
  ticksSinceMessage = 0;
  /** How many inputs the server held at the last snapshot. */
  waiting = 0;

  /**
   * @param {number} slot
   * @param {Field} field
   */
  constructor(slot, field) {
    this.slot = slot;
    this.field = field;
    this.prediction = new Prediction(slot, field);
  }

  /**
   * @param {OwnState} own
   * @param {Snapshot} snapshot
   * @param {number} now
   */
  receiveSnapshot(own, snapshot, now) {
    this.newest = snapshot;
    this.waiting = own.waiting;
    this.interpolation.add(this.newest, now);
    const ship = this.newest.ships.get(this.slot);
    if (ship) this.prediction.reconcile(ship, own);
  }

  /**
   * Makes and predicts an input for each tick in the `elapsed` milliseconds. If a message is due,
   * returns its inputs. An empty list is sent too, to acknowledge the newest snapshot.
   * @param {number} elapsed
   * @param {() => Intent} readControls
   * @param {Snapshot} shown What is on the screen.
   */
  makeInputs(elapsed, readControls, shown) {
    // Each input that waits at the server is a tick of lag, so the page aims to keep just one there.
    const period = TICK * (1 + 0.015 * clamp(this.waiting - 1, -1, 6));
    this.ticksOwed = Math.min(this.ticksOwed + elapsed / period, MOST_INPUTS_AT_ONCE);
    const others = [...shown.ships].filter(([slot, ship]) => slot !== this.slot && ship.health > 0);
    const targets = others.map(([, ship]) => ship.position);

    for (; this.ticksOwed >= 1; this.ticksOwed--) {
      this.ticksSinceMessage++;
      if (this.prediction.pending.length >= MOST_PENDING) continue;
      this.sequence = (this.sequence + 1) & 0xffff;
      const input = { ...readControls(), sequence: this.sequence };
      this.aim = input.aim;
      this.prediction.predict(input, targets);
      this.unsent.push(input);
    }
    if (this.ticksSinceMessage < INPUTS_PER_MESSAGE) return undefined;
    this.ticksSinceMessage = 0;
    return this.unsent.splice(0);
  }

  /**
   * What to draw: the others as they were a moment ago, and this player as they are about to be.
   * @param {number} now
   * @param {{ predicts: boolean, interpolates: boolean }} settings
   * @returns {Snapshot}
   */
  view(now, { predicts, interpolates }) {
    const base = interpolates ? this.interpolation.at(now) : this.newest;
    const ship = this.newest.ships.get(this.slot);
    if (!predicts || !ship) return base;

    const position = this.prediction.position(this.ticksOwed) ?? ship.position;
    const ships = new Map(base.ships).set(this.slot, { ...ship, position, aim: this.aim });
    const shots = new Map([...base.shots].filter(([, shot]) => shot.owner !== this.slot));
    for (const [id, shot] of this.prediction.shots) {
      shots.set(id, {
        ...shot,
        position: add(shot.position, times(shot.velocity, this.ticksOwed)),
      });
    }
    return { ...base, ships, shots };
  }

  /** The players, best first. */
  ranking() {
    return [...this.players.values()].sort((a, b) => b.kills - a.kills || a.deaths - b.deaths);
  }
}
