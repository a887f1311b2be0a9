// The words over the field: the scoreboard, the kill feed and the announcements.

import { byId, make } from "./dom.js";
import { colourOf } from "./paint.js";

/** @import { Client } from "./client.js" */
/** @import { Player } from "./protocol.js" */

const FEED_LENGTH = 5;
/** Kills since each player's last death, by name. @type {Map<string, number>} */
const streaks = new Map();

/** `bdi` keeps a right-to-left name from reordering the words around it. @param {Player} player */
export function nameOf(player) {
  const name = make("bdi", "name", player.name);
  name.style.color = colourOf(player.slot);
  return name;
}

/** @param {Client} client */
export function showScores(client) {
  const rows = client.ranking().map((player, index) => {
    const name = make("td", "", nameOf(player), player.isBot ? make("small", "", " bot") : "");
    const [rank, kills, deaths] = [index + 1, player.kills, player.deaths].map((number) => {
      return make("td", "", String(number));
    });
    return make("tr", player.slot === client.slot ? "own" : "", rank, name, kills, deaths);
  });
  byId("scores").replaceChildren(...rows);
}

/**
 * @param {Player} killer
 * @param {Player} victim
 * @param {number} ownSlot
 */
export function showKill(killer, victim, ownSlot) {
  const streak = (streaks.get(killer.name) ?? 0) + 1;
  streaks.set(killer.name, streak).delete(victim.name);
  const remark = streak > 1 ? make("small", "", ` ${streak} in a row`) : "";

  const feed = byId("feed");
  const entry = make("li", "", nameOf(killer), " sank ", nameOf(victim), remark);
  entry.addEventListener("animationend", () => entry.remove());
  feed.append(entry);
  if (feed.children.length > FEED_LENGTH) feed.firstElementChild?.remove();

  if (killer.slot === ownSlot)
    announce("You sank ", nameOf(victim), remark && remark.cloneNode(true));
  if (victim.slot === ownSlot) announce(nameOf(killer), " sank you");
}

/** @param {...(Node | string)} words */
function announce(...words) {
  byId("announcement").replaceChildren(make("p", "", ...words));
}

/** The edge of the screen turns red at the last point of health. @param {number} [health] */
export function showHealth(health) {
  byId("hud").classList.toggle("sinking", health === 1);
  byId("hud").classList.toggle("sunk", health === 0);
}

/** Says what is wrong with the connection, or with `""` that nothing is. @param {string} text */
export function showStatus(text) {
  Object.assign(byId("status"), { textContent: text, hidden: text === "" });
}
