// Joins the parts of the page: messages go to the client, and each frame sends inputs and draws.

import { setUpChat, showChat, showNotice } from "./chat.js";
import { Client } from "./client.js";
import { Connection } from "./connection.js";
import { Controls } from "./controls.js";
import { byId } from "./dom.js";
import { nameOf, showHealth, showKill, showScores, showStatus } from "./hud.js";
import { setUpJoin, showRefusal } from "./join.js";
import { setUpPanel, settings, showFigures } from "./panel.js";
import { encodeChat, encodeInputs } from "./protocol.js";
import { Scene } from "./scene.js";
import { applyChanges } from "./snapshot.js";
import { switchSound } from "./sound.js";

/** @import { ServerMessage } from "./protocol.js" */

const controls = new Controls(byId("field"));
/** @type {Connection} */
let connection;
/** It is there from the server's welcome until the connection ends. @type {Scene | undefined} */
export let scene;
let lastFrame = 0;

/** @param {number} now */
function frame(now) {
  requestAnimationFrame(frame);
  const elapsed = now - lastFrame;
  lastFrame = now;
  if (!scene) return;

  const { client, view, shipOnScreen } = scene;
  const inputs = client.makeInputs(elapsed, () => controls.read(shipOnScreen), view);
  if (inputs) connection.send(encodeInputs(client.newest.tick, inputs));
  scene.draw(client.view(now, settings), now, elapsed);
}

/** @param {ServerMessage} message */
function onMessage(message) {
  if (message.type === "welcome") {
    scene = new Scene(new Client(message.slot, message.field));
    showStatus("");
  }
  if (!scene) return;
  const { client } = scene;
  switch (message.type) {
    case "snapshot":
      client.receiveSnapshot(
        message.own,
        applyChanges(client.newest, message.changes),
        performance.now(),
      );
      showHealth(client.newest.ships.get(client.slot)?.health);
      break;
    case "player": {
      const { player } = message;
      const isNew = client.players.has(client.slot) && !client.players.has(player.slot);
      if (isNew && !player.isBot) showNotice(nameOf(player), " has joined");
      client.players.set(player.slot, player);
      showScores(client);
      break;
    }
    case "left": {
      const player = client.players.get(message.slot);
      if (player && !player.isBot) showNotice(nameOf(player), " has left");
      client.players.delete(message.slot);
      showScores(client);
      break;
    }
    case "kill": {
      const [killer, victim] = [
        client.players.get(message.killer),
        client.players.get(message.victim),
      ];
      if (killer && victim) showKill(killer, victim, client.slot);
      break;
    }
    case "chat": {
      const { chat } = message;
      const isHere = !chat.toEveryone || chat.room === byId("room-name").textContent;
      showChat(
        chat,
        client.ranking().find(({ name, isBot }) => isHere && !isBot && name === chat.name),
      );
      break;
    }
    case "pong":
      showFigures(message.stamp, message.statistics, connection, client);
      break;
    case "notice":
      showNotice(message.text);
  }
}

function onLost() {
  scene = undefined;
  showStatus("The connection is lost. Rejoining…");
}

/** @param {string} reason */
function onRefused(reason) {
  scene = undefined;
  showRefusal(reason);
}

const soundButton = byId("sound");
soundButton.addEventListener("click", () => {
  soundButton.ariaPressed = String(soundButton.ariaPressed !== "true");
  switchSound(soundButton.ariaPressed === "true");
});
// A control that kept the focus after a click would take the keys that steer the ship.
byId("hud").addEventListener("click", ({ detail }) => {
  const focused = document.activeElement;
  if (detail > 0 && focused instanceof HTMLElement && !focused.closest("form")) focused.blur();
});
document.body.classList.toggle("touch", matchMedia("(pointer: coarse)").matches);

setUpPanel();
setUpChat((toEveryone, text) => {
  if (scene) connection.send(encodeChat(toEveryone, text));
  else showNotice(`Not sent, since there is no connection: ${text}`);
});
setUpJoin((query) => {
  switchSound(soundButton.ariaPressed === "true");
  showStatus("Joining…");
  connection = new Connection(query, settings, { onMessage, onLost, onRefused });
});
requestAnimationFrame(frame);
