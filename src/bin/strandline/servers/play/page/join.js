// The form that asks for a name and a room.

import { byId, find } from "./dom.js";
import { leaveControl } from "./keys.js";

const form = find("join", HTMLFormElement);
const nameInput = find("name", HTMLInputElement);
const roomInput = find("room", HTMLInputElement);

/**
 * What this tab has kept over a reload. A browser may refuse to keep anything, which costs only that.
 * @param {string} key
 * @param {(kept: string | null) => string} update
 */
function remember(key, update) {
  try {
    const value = update(sessionStorage.getItem(key));
    sessionStorage.setItem(key, value);
    return value;
  } catch {
    return update(null);
  }
}

/** @param {(query: { room: string, name: string, token: string }) => void} join */
export function setUpJoin(join) {
  // With the token, this tab can take its name back from a connection that has died unnoticed.
  const token = remember(
    "token",
    (kept) => kept ?? crypto.getRandomValues(new Uint32Array(4)).join("-"),
  );
  nameInput.value = remember("name", (kept) => kept ?? "");
  roomInput.value = new URLSearchParams(location.search).get("room") ?? "";

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    // A name is one word. A proxy may place a room by hashing its name, so that has one spelling.
    const asWord = (/** @type {string} */ text) => text.trim().normalize().replace(/\s+/g, "_");
    const name = remember("name", () => asWord(nameInput.value));
    const room = asWord(roomInput.value).toLowerCase() || "lobby";
    history.replaceState(null, "", `?${new URLSearchParams({ room })}`);
    byId("room-name").textContent = room;
    blame(undefined, "");
    document.body.classList.add("playing");
    leaveControl();
    join({ room, name, token });
  });
}

/** Goes back to the form. @param {string} reason */
export function showRefusal(reason) {
  document.body.classList.remove("playing");
  // A bad name and a bad room have one close code, so only the server's words tell them apart.
  const subject = reason.match(/\b(name|room)/)?.[1];
  const field = subject ? byId(subject) : undefined;
  blame(field, reason);
  (field ?? byId("play")).focus();
}

/**
 * @param {HTMLElement | undefined} field The one that the player must change, if any.
 * @param {string} reason
 */
function blame(field, reason) {
  byId("refusal").textContent = reason;
  for (const input of [nameInput, roomInput]) {
    input.ariaInvalid = String(input === field);
    input.setAttribute("aria-describedby", input === field ? "refusal" : "");
  }
}
