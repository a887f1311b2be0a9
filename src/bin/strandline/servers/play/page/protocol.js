// The messages between the server and this page. `protocol.rs` is the other end.

/** @import { Field, Input, Vector } from "./movement.js" */

export const PROTOCOL = "strandline.play.v1";
/** The time from one tick to the next, in milliseconds. */
export const TICK = 1000 / 60;

/** Takes a message apart. All numbers are big-endian, and reading past the end throws. */
export class Reader {
  /** @param {ArrayBuffer} buffer */
  constructor(buffer) {
    this.view = new DataView(buffer);
    this.at = 0;
  }

  /** Passes over `length` bytes, and returns where they begin. @param {number} length */
  take(length) {
    this.at += length;
    return this.at - length;
  }

  left = () => this.view.byteLength - this.at;
  i8 = () => this.view.getInt8(this.take(1));
  u8 = () => this.view.getUint8(this.take(1));
  u16 = () => this.view.getUint16(this.take(2));
  u32 = () => this.view.getUint32(this.take(4));
  position = () => ({ x: this.u16(), y: this.u16() });
  offset = () => ({ x: this.i8(), y: this.i8() });
  name = () => this.text(this.u8());

  text(length = this.left()) {
    return new TextDecoder().decode(new Uint8Array(this.view.buffer, this.take(length), length));
  }

  /**
   * A count in one byte, and then that many items.
   * @template T
   * @param {() => T} readItem
   */
  list(readItem) {
    return Array.from({ length: this.u8() }, readItem);
  }
}

/**
 * What only this player is told about their ship. `applied` is the last input that the snapshot
 * includes, and `waiting` is how many more the server holds.
 * @typedef {{ applied: number, waiting: number, velocity: Vector, reload: number,
 *   recharge: number }} OwnState
 * @typedef {{ slot: number, isBot: boolean, kills: number, deaths: number, name: string }} Player
 * @typedef {{ toEveryone: boolean, room: string, name: string, text: string }} Chat
 * @typedef {{ tickTime: number, backlog: number, inFlight: number, skipped: number }} Statistics
 * @typedef {{ type: "welcome", slot: number, field: Field }
 *   | { type: "snapshot", own: OwnState, changes: Reader }
 *   | { type: "player", player: Player }
 *   | { type: "left", slot: number }
 *   | { type: "kill", killer: number, victim: number }
 *   | { type: "chat", chat: Chat }
 *   | { type: "pong", stamp: number, statistics: Statistics }
 *   | { type: "notice", text: string }} ServerMessage
 */

/**
 * @param {ArrayBuffer} buffer
 * @returns {ServerMessage}
 */
export function decode(buffer) {
  const bytes = new Reader(buffer);
  const { u8, u16, u32, position, offset, name } = bytes;
  switch (u8()) {
    case 1: {
      const [slot, size] = [u8(), position()];
      const walls = bytes.list(() => ({ min: position(), max: position() }));
      const pickups = bytes.list(() => ({ isRepair: u8() === 0, position: position() }));
      return { type: "welcome", slot, field: { size, walls, pickups } };
    }
    case 2: {
      const own = {
        applied: u16(),
        waiting: u8(),
        velocity: offset(),
        reload: u8(),
        recharge: u8(),
      };
      return { type: "snapshot", own, changes: bytes };
    }
    case 3: {
      const numbers = { slot: u8(), isBot: u8() === 1, kills: u32(), deaths: u32() };
      return { type: "player", player: { ...numbers, name: bytes.text() } };
    }
    case 4:
      return { type: "left", slot: u8() };
    case 5:
      return { type: "kill", killer: u8(), victim: u8() };
    case 6: {
      const chat = { toEveryone: u8() === 1, room: name(), name: name(), text: bytes.text() };
      return { type: "chat", chat };
    }
    case 7: {
      const stamp = u32();
      const statistics = { tickTime: u32(), backlog: u32(), inFlight: u8(), skipped: u32() };
      return { type: "pong", stamp, statistics };
    }
    case 8:
      return { type: "notice", text: bytes.text() };
    default:
      throw new Error("the server sent a message of an unknown kind");
  }
}

/** The bytes of a number. A `Uint8Array` keeps the low eight bits of each. @param {number} value */
const u16 = (value) => [value >> 8, value];
/** @param {number} value */
const u32 = (value) => [...u16(value >> 16), ...u16(value)];

/**
 * @param {number} seen The tick of the newest snapshot that has arrived.
 * @param {Input[]} inputs
 */
export function encodeInputs(seen, inputs) {
  const bytes = inputs.flatMap(({ sequence, stick, aim, fire, dash }) => {
    return [...u16(sequence), stick.x, stick.y, aim, Number(fire) + 2 * Number(dash)];
  });
  return Uint8Array.of(1, ...u32(seen), ...bytes);
}

/**
 * @param {boolean} toEveryone
 * @param {string} text
 */
export function encodeChat(toEveryone, text) {
  return Uint8Array.of(2, Number(toEveryone), ...new TextEncoder().encode(text));
}

/** @param {number} stamp It comes back in the pong. */
export function encodePing(stamp) {
  return Uint8Array.of(3, ...u32(stamp));
}
