// Turns the keyboard, the mouse and two thumbs into what the player wants.

import { byId } from "./dom.js";
import { FULL_STICK, ZERO, aimAlong, length, subtract, times } from "./movement.js";

/** @import { Intent, Vector } from "./movement.js" */

/** How far a thumb moves to push its stick all the way, in pixels. */
const THUMB_REACH = 44;

/** A stick that appears wherever a thumb lands. */
class ThumbStick {
  /** @type {number | undefined} */
  pointer;
  origin = ZERO;
  /** It is at most `FULL_STICK` long. */
  value = ZERO;

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
  }

  /** @param {PointerEvent} event */
  press(event) {
    [this.pointer, this.origin] = [event.pointerId, { x: event.clientX, y: event.clientY }];
    this.element.style.cssText = `left: ${event.clientX}px; top: ${event.clientY}px; opacity: 1`;
  }

  /** @param {PointerEvent} event */
  move(event) {
    if (event.pointerId !== this.pointer) return;
    const pull = subtract({ x: event.clientX, y: event.clientY }, this.origin);
    const { x, y } = times(pull, THUMB_REACH / Math.max(length(pull) + 1, THUMB_REACH));
    this.value = times({ x, y }, FULL_STICK / THUMB_REACH);
    this.element.style.setProperty("--pull", `${x}px ${y}px`);
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (event.pointerId !== this.pointer) return;
    [this.pointer, this.value, this.element.style.cssText] = [undefined, ZERO, ""];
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
  left = new ThumbStick(byId("move-stick"));
  right = new ThumbStick(byId("aim-stick"));

  /** @param {HTMLElement} canvas */
  constructor(canvas) {
    addEventListener("keydown", (event) => {
      const isForPage =
        event.target instanceof Element && event.target.matches("form *, :focus-visible");
      if (!isForPage && !event.ctrlKey && !event.metaKey) this.press(event.code);
    });
    addEventListener("keyup", (event) => this.held.delete(event.code));
    // A key that is let go in another window sends no keyup to this one.
    addEventListener("blur", () => this.held.clear());

    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    canvas.addEventListener("pointerdown", (event) => {
      document.body.classList.toggle("touch", event.pointerType !== "mouse");
      if (event.pointerType === "mouse") return this.press(`Mouse${event.button}`);
      this.mouse = undefined;
      (event.clientX < innerWidth / 2 ? this.left : this.right).press(event);
    });
    addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse") this.mouse = { x: event.clientX, y: event.clientY };
      for (const stick of [this.left, this.right]) stick.move(event);
    });
    const release = (/** @type {PointerEvent} */ event) => {
      this.held.delete("Mouse0");
      for (const stick of [this.left, this.right]) stick.release(event);
    };
    addEventListener("pointerup", release);
    addEventListener("pointercancel", release);
    byId("dash").addEventListener("pointerdown", () => this.tapped.add("Space"));
  }

  /** @param {string} code */
  press(code) {
    this.held.add(code);
    this.tapped.add(code);
  }

  /**
   * @param {Vector} ship Where the player's ship is on the screen.
   * @returns {Intent}
   */
  read(ship) {
    /** Keys go by their place, so WASD is ZQSD on a French keyboard. @param {string[]} codes */
    const isDown = (...codes) => codes.some((code) => this.held.has(code) || this.tapped.has(code));
    const x = Number(isDown("KeyD", "ArrowRight")) - Number(isDown("KeyA", "ArrowLeft"));
    const y = Number(isDown("KeyS", "ArrowDown")) - Number(isDown("KeyW", "ArrowUp"));
    const stick = x || y ? times({ x, y }, FULL_STICK) : this.left.value;

    const thumbFires = length(this.right.value) > FULL_STICK / 4;
    if (thumbFires) this.aim = aimAlong(this.right.value);
    else if (this.mouse) this.aim = aimAlong(subtract(this.mouse, ship));

    const [fire, dash] = [thumbFires || isDown("Mouse0"), isDown("Space", "ShiftLeft")];
    this.tapped.clear();
    return { stick: { x: Math.trunc(stick.x), y: Math.trunc(stick.y) }, aim: this.aim, fire, dash };
  }
}
