// Joins the parts of the page: messages go to the client, and each frame sends inputs and draws.

import { keepUnanswered, onReceipt, onServerNotice } from "./chat.js";
import { setUpChat, showChat, showNotice } from "./chat.js";
import { Client } from "./client.js";
import { Connection } from "./connection.js";
import { Controls } from "./controls.js";
import { byId } from "./dom.js";
import { nameOf, showHealth, showKill, showScores, showStatus } from "./hud.js";
import { setUpJoin, showRefusal } from "./join.js";
import { setUpFocus } from "./keys.js";
import { setUpPanel, settings, showFigures } from "./panel.js";
import { encodeChat, encodeInputs, encodePing } from "./protocol.js";
import { Scene } from "./scene.js";
import { applyChanges, isDelta } from "./snapshot.js";
import { switchSound } from "./sound.js";

/** @import { ServerMessage } from "./protocol.js" */

/** The stamp of the ping that follows each line of chat. Its pong says that the line was read. */
const RECEIPT = 0;

const controls = new Controls(byId("field"));
/** @type {Connection} */
let connection;
/** It is there from the server's welcome until the session ends. @type {Scene | undefined} */
export let scene;
let lastFrame = 0;
/** Snapshots have been lost with a connection, so the changes that follow them cannot be applied. */
let needsWhole = false;

/** @param {number} now */
function frame(now) {
  requestAnimationFrame(frame);
  const elapsed = now - lastFrame;
  lastFrame = now;
  if (!scene) return;

  const { client, view, shipOnScreen } = scene;
  const read = () => controls.read(shipOnScreen, client.prediction.body?.recharge ?? 0);
  const inputs = client.makeInputs(elapsed, read, view);
  if (inputs) connection.sendNewest(encodeInputs(client.newest.tick, inputs));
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
      needsWhole &&= isDelta(message.changes);
      if (needsWhole) break;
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
      if (message.stamp === RECEIPT) onReceipt();
      else showFigures(message.stamp, message.statistics, connection, client);
      break;
    case "notice":
      onServerNotice(message.text);
  }
}

function onAway() {
  needsWhole = true;
  showStatus("The connection is lost. Rejoining…");
}

function onBack() {
  // The inputs that were made meanwhile never reached the server.
  scene?.client.prediction.pending.splice(0);
  showStatus("");
}

/** @param {Record<string, string>} query */
function join(query, wait = 250) {
  const onEnd = (/** @type {string | undefined} */ refusal) => {
    const next = scene ? 250 : Math.min(2 * wait, 4000);
    scene = undefined;
    keepUnanswered();
    if (refusal !== undefined) return showRefusal(refusal);
    // The session is lost, as after a restart of the server, so the player begins a new one.
    onAway();
    setTimeout(() => join(query, next), next * (0.5 + Math.random() / 2));
  };
  connection = new Connection(query, settings, { onMessage, onAway, onBack, onEnd });
}

const soundButton = byId("sound");
soundButton.addEventListener("click", () => {
  soundButton.ariaPressed = String(soundButton.ariaPressed !== "true");
  switchSound(soundButton.ariaPressed === "true");
});
document.body.classList.toggle("touch", matchMedia("(pointer: coarse)").matches);

setUpFocus();
setUpPanel();
setUpChat(({ toEveryone, text }) => {
  if (!scene) return false;
  connection.send(encodeChat(toEveryone, text));
  connection.send(encodePing(RECEIPT));
  return true;
});
setUpJoin((query) => {
  switchSound(soundButton.ariaPressed === "true");
  showStatus("Joining…");
  join(query);
});
requestAnimationFrame(frame);
