// The panel that shows the engine at work, and lets the player make the network worse.

import { byId, find } from "./dom.js";
import { isForGame } from "./keys.js";

/** @import { Client } from "./client.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Statistics } from "./protocol.js" */

/** What the panel's controls say. Times are in milliseconds. */
export const settings = { delay: 0, jitter: 0, predicts: true, interpolates: true };

/** The connection's totals at the last pong. */
let last = { time: 0, bytesIn: 0, bytesOut: 0 };

export function setUpPanel() {
  const [panel, button] = [byId("panel"), byId("open-panel")];
  const toggle = () => {
    panel.hidden = !panel.hidden;
    button.ariaExpanded = String(!panel.hidden);
  };
  button.addEventListener("click", toggle);
  addEventListener("keydown", (event) => {
    if (event.code === "KeyE" && isForGame(event) && !event.repeat) toggle();
  });

  const read = () => {
    const control = (/** @type {string} */ id) => find(id, HTMLInputElement);
    for (const id of /** @type {const} */ (["delay", "jitter"])) {
      settings[id] = control(id).valueAsNumber;
      byId(`${id}-value`).textContent = control(id).ariaValueText = `${settings[id]} ms`;
    }
    settings.predicts = control("predicts").checked;
    settings.interpolates = control("interpolates").checked;
  };
  panel.addEventListener("input", read);
  read();
}

/**
 * @param {number} stamp When the ping was sent.
 * @param {Statistics} statistics
 * @param {Connection} connection
 * @param {Client} client
 */
export function showFigures(stamp, statistics, { bytesIn, bytesOut }, client) {
  const time = performance.now();
  const rate = (/** @type {number} */ bytes) =>
    `${(Math.max(bytes, 0) / (time - last.time)).toFixed(1)} kB/s`;
  const figures = {
    // The stamp has only 32 bits, and so must the difference.
    "round-trip": `${(Math.round(time) - stamp) | 0} ms`,
    "tick-time": `${statistics.tickTime} µs`,
    "bytes-in": rate(bytesIn - last.bytesIn),
    "bytes-out": rate(bytesOut - last.bytesOut),
    backlog: `${statistics.backlog} B`,
    "in-flight": statistics.inFlight,
    skipped: statistics.skipped,
    pending: client.prediction.pending.length,
    corrections: client.prediction.corrections,
    buffer: `${settings.interpolates ? Math.round(client.interpolation.wait) : 0} ms`,
  };
  for (const [id, figure] of Object.entries(figures)) byId(id).textContent = String(figure);
  last = { time, bytesIn, bytesOut };
}
