// The chat, which has one channel for the room and one for everyone on the server.

import { byId, find, make } from "./dom.js";
import { nameOf } from "./hud.js";

/** @import { Chat, Player } from "./protocol.js" */

const LINES_KEPT = 50;
const form = find("say", HTMLFormElement);
const input = find("say-text", HTMLInputElement);
const channel = byId("channel");

/** @param {(toEveryone: boolean, text: string) => void} send */
export function setUpChat(send) {
  let toEveryone = false;
  const switchChannel = () => {
    toEveryone = !toEveryone;
    channel.textContent = toEveryone ? "Everyone" : "Room";
  };
  const open = (/** @type {boolean} */ isOpen) => {
    byId("chat").classList.toggle("open", isOpen);
    if (isOpen) input.focus();
    else input.blur();
  };

  byId("open-chat").addEventListener("click", () => open(!byId("chat").matches(".open")));
  byId("field").addEventListener("pointerdown", () => open(false));
  channel.addEventListener("click", () => {
    switchChannel();
    input.focus();
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target === document.body) open(true);
    else if (event.key === "Escape") open(false);
    else if (event.key === "Tab" && event.target === input) switchChannel();
    else return;
    event.preventDefault();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (input.value.trim()) send(toEveryone, input.value);
    input.value = "";
    open(false);
  });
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
  const lines = byId("lines");
  lines.append(make("li", className, ...words));
  if (lines.children.length > LINES_KEPT) lines.firstElementChild?.remove();
  lines.scrollTop = lines.scrollHeight;
}
