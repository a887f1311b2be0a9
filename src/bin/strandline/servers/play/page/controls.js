// Turns the keyboard, the mouse and two thumbs into what the player wants.

import { byId } from "./dom.js";
import { isForGame, leaveControl } from "./keys.js";
import { DASH, FULL_STICK, RECHARGE, ZERO, aimAlong, length } from "./movement.js";
import { polar, radians, subtract, times } from "./movement.js";

/** @import { Intent, Vector } from "./movement.js" */

/** How far a thumb moves to push its stick all the way, in pixels. */
const THUMB_REACH = 44;
/** Keys go by their place, so WASD is ZQSD on a French keyboard. */
const KEYS = {
  up: ["KeyW", "ArrowUp"],
  down: ["KeyS", "ArrowDown"],
  left: ["KeyA", "ArrowLeft"],
  right: ["KeyD", "ArrowRight"],
  fire: ["KeyF", "Mouse0"],
  dash: ["Space", "ShiftLeft"],
};

/** A stick that appears wherever a thumb lands. */
class ThumbStick {
  /** @type {number | undefined} */
  pointer;
  origin = ZERO;
  /** It is at most `FULL_STICK` long. */
  value = ZERO;
  /** Where this thumb has last pointed, once it has moved far enough. @type {number | undefined} */
  direction;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
  }

  /** A second finger does not take the stick from the first. @param {PointerEvent} event */
  press(event) {
    if (this.pointer !== undefined) return;
    [this.pointer, this.origin] = [event.pointerId, { x: event.clientX, y: event.clientY }];
    this.element.style.cssText = `left: ${event.clientX}px; top: ${event.clientY}px; opacity: 1`;
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (event.pointerId !== this.pointer) return;
    const pull = subtract({ x: event.clientX, y: event.clientY }, this.origin);
    const { x, y } = times(pull, THUMB_REACH / Math.max(length(pull) + 1, THUMB_REACH));
    this.value = times({ x, y }, FULL_STICK / THUMB_REACH);
    if (length(this.value) > FULL_STICK / 4) this.direction = aimAlong(this.value);
    this.element.style.setProperty("--pull", `${x}px ${y}px`);
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (event.pointerId !== this.pointer) return;
    this.pointer = this.direction = undefined;
    [this.value, this.element.style.cssText] = [ZERO, ""];
  }
}

export class Controls {
  /** The keys and buttons that are down. @type {Set<string>} */
  held = new Set();
  /** Those pressed since the last input, so that a tap between two ticks counts. @type {Set<string>} */
  tapped = new Set();
  /** @type {Vector | undefined} */
  mouse;
  aim = 0;
  /** The way that the player steered last, as an aim. */
  course = 0;
  left = new ThumbStick(byId("move-stick"));
  right = new ThumbStick(byId("aim-stick"));

  /** @param {HTMLElement} canvas */
  constructor(canvas) {
    addEventListener("keydown", (event) => {
      if (!isForGame(event) || !Object.values(KEYS).flat().includes(event.code)) return;
      this.press(event.code);
      // Whoever steers is done with the buttons. But Shift may be the start of Shift and Tab.
      if (!event.repeat && event.key !== "Shift") leaveControl();
    });
    addEventListener("keyup", (event) => this.held.delete(event.code));
    // A key that is let go in another window sends no keyup to this one.
    addEventListener("blur", () => this.held.clear());

    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      document.body.classList.toggle("touch", event.pointerType !== "mouse");
      if (event.pointerType === "mouse") return this.press(`Mouse${event.button}`);
      this.mouse = undefined;
      if (event.clientX < innerWidth / 2) return this.left.press(event);
      this.right.press(event);
      this.tapped.add("Mouse0");
    });
    addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse") this.mouse = { x: event.clientX, y: event.clientY };
      // A button that is let go while another is down sends this in place of a pointerup.
      if (event.pointerType === "mouse" && !(event.buttons & 1)) this.held.delete("Mouse0");
      for (const stick of [this.left, this.right]) stick.move(event);
    });
    const release = (/** @type {PointerEvent} */ event) => {
      this.held.delete("Mouse0");
      for (const stick of [this.left, this.right]) stick.release(event);
    };
    addEventListener("pointerup", release);
    addEventListener("pointercancel", release);
    byId("dash").addEventListener("pointerdown", () => this.tapped.add("Space"));
    // While one thumb is down, a browser makes no click of a tap with the other.
    byId("tools").addEventListener("touchend", (event) => {
      if (event.touches.length === 0 || !(event.target instanceof HTMLElement)) return;
      event.preventDefault();
      event.target.click();
    });
  }

  /** @param {string} code */
  press(code) {
    this.held.add(code);
    this.tapped.add(code);
  }

  /**
   * @param {Vector} ship Where the player's ship is on the screen.
   * @param {number} recharge The ticks until it can dash.
   * @returns {Intent}
   */
  read(ship, recharge) {
    const isDown = (/** @type {string[]} */ codes) =>
      codes.some((code) => this.held.has(code) || this.tapped.has(code));
    const x = Number(isDown(KEYS.right)) - Number(isDown(KEYS.left));
    const y = Number(isDown(KEYS.down)) - Number(isDown(KEYS.up));
    const [fire, dash] = [isDown(KEYS.fire) || this.right.pointer !== undefined, isDown(KEYS.dash)];

    let stick = x || y ? times({ x, y }, FULL_STICK) : this.left.value;
    const isSteering = length(stick) > 0;
    const isDashing = (dash && recharge === 0) || recharge > RECHARGE - DASH;
    if (isSteering) this.course = aimAlong(stick);
    else if (isDashing) stick = polar(radians(this.course), FULL_STICK);

    // A gun that nobody aims points ahead.
    if (this.right.direction !== undefined) this.aim = this.right.direction;
    else if (this.mouse) this.aim = aimAlong(subtract(this.mouse, ship));
    else if (isSteering) this.aim = this.course;

    this.tapped.clear();
    return { stick: { x: Math.trunc(stick.x), y: Math.trunc(stick.y) }, aim: this.aim, fire, dash };
  }
}
