// Shares the keyboard between the game and the page's controls. A control that has the focus gets
// only the keys that it has a use for, so the boat can be steered from anywhere but a text box.

import { byId } from "./dom.js";

/** Each kind of control, and the keys that it uses. @type {[string, RegExp][]} */
const USES = [
  ["#say-text", /^/],
  ["[type=range]", /^Arrow/],
  ["[type=checkbox]", /^ $/],
  ["button", /^( |Enter)$/],
  ["#lines", /^Arrow(Up|Down)$/],
];

/** @param {KeyboardEvent} event */
export function isForGame({ key, target, ctrlKey, metaKey }) {
  if (ctrlKey || metaKey || !document.body.matches(".playing")) return false;
  const isUsed = USES.some(
    ([control, keys]) => target instanceof Element && target.matches(control) && keys.test(key),
  );
  return !isUsed;
}

/** Gives every key back to the game. */
export function leaveControl() {
  if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
}

export function setUpFocus() {
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.isComposing && document.body.matches(".playing")) {
      leaveControl();
    }
  });
  // Only a control that was reached with the keyboard keeps the focus after a click.
  byId("hud").addEventListener("click", ({ detail }) => {
    if (detail > 0 && !document.activeElement?.closest("form")) leaveControl();
  });
}
