// The chat, which has one channel for the room and one for everyone on the server.
//
// Invariant: a line that the player has entered is kept until the server is known to have taken it.

import { byId, find, make } from "./dom.js";
import { nameOf } from "./hud.js";
import { isForGame } from "./keys.js";

/** @import { Chat, Player } from "./protocol.js" */
/** @typedef {{ toEveryone: boolean, text: string, isRefused?: boolean }} Line */

const LINES_KEPT = 50;
const form = find("say", HTMLFormElement);
const input = find("say-text", HTMLInputElement);
const channel = byId("channel");
const lines = byId("lines");

/** The lines whose receipts have yet to come, oldest first. @type {Line[]} */
const unanswered = [];
/** The lines that were not sent, and wait for their turn in the box. @type {Line[]} */
const unsent = [];
let toEveryone = false;

/** @param {(line: Line) => boolean} send It returns whether there was a connection. */
export function setUpChat(send) {
  byId("open-chat").addEventListener("click", () => open(!isOpen()));
  byId("field").addEventListener("pointerdown", () => open(false));
  channel.addEventListener("click", () => {
    setChannel(!toEveryone);
    input.focus();
  });
  addEventListener("keydown", (event) => {
    // While a word is being composed, as in Japanese, these keys choose among its spellings.
    if (event.isComposing) return;
    const { key, target, shiftKey, repeat } = event;
    // An Enter that is held would open the box and send what is in it, again and again.
    if (key === "Enter" && repeat) event.preventDefault();
    else if (key === "Enter" && isForGame(event)) open(true);
    else if (key === "Escape") open(false);
    else if (key === "Tab" && target === input && !shiftKey) setChannel(!toEveryone);
    else return;
    event.preventDefault();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const line = { toEveryone, text: input.value.trim() };
    input.value = "";
    if (line.text) {
      if (send(line)) unanswered.push(line);
      else keep(line, "That was not sent: there is no connection.");
    }
    open(false);
  });
}

const isOpen = () => byId("chat").matches(".open");

/** @param {boolean} opens */
function open(opens) {
  byId("chat").classList.toggle("open", opens);
  byId("open-chat").ariaExpanded = String(opens);
  lines.scrollTop = lines.scrollHeight;
  if (opens) input.focus();
  else input.blur();
  refill();
}

/** @param {boolean} isEveryone */
function setChannel(isEveryone) {
  toEveryone = isEveryone;
  channel.textContent = toEveryone ? "Everyone" : "Room";
}

/** The server answers in order, so a notice before a line's receipt refuses it. @param {string} text */
export function onServerNotice(text) {
  const [line] = unanswered;
  if (!line) return showNotice(text);
  line.isRefused = true;
  keep(line, text);
}

export function onReceipt() {
  unanswered.shift();
}

/** For when the session has ended, and no more receipts will come. */
export function keepUnanswered() {
  for (const line of unanswered.splice(0)) {
    if (!line.isRefused) keep(line, "That may not have been sent: the connection was lost.");
  }
}

/**
 * Gives a line back. The box stays shut, since opening it would take the keys that steer.
 * @param {Line} line
 * @param {string} reason
 */
function keep(line, reason) {
  showNotice(reason, " It is kept in the chat box: ", make("bdi", "", line.text));
  unsent.push(line);
  refill();
}

/** Puts the oldest unsent line into the box, unless the player has a use for the box. */
function refill() {
  const line = isOpen() || input.value ? undefined : unsent.shift();
  if (!line) return;
  input.value = line.text;
  setChannel(line.toEveryone);
}

/**
 * @param {Chat} chat
 * @param {Player | undefined} speaker If they are in this room.
 */
export function showChat({ toEveryone, room, name, text }, speaker) {
  const origin = toEveryone
    ? make("small", "", "to everyone, from ", make("bdi", "", room), " ")
    : "";
  addLine(
    "",
    origin,
    speaker ? nameOf(speaker) : make("bdi", "name", name),
    " ",
    make("bdi", "", text),
  );
}

/** @param {...(Node | string)} words */
export function showNotice(...words) {
  addLine("notice", ...words);
}

/**
 * @param {string} className
 * @param {...(Node | string)} words
 */
function addLine(className, ...words) {
  lines.append(make("li", className, ...words));
  if (lines.children.length > LINES_KEPT) lines.firstElementChild?.remove();
  lines.scrollTop = lines.scrollHeight;
}
