// The session with the server, which outlives a dropped connection, behind the panel's delay.

import { DelayLine } from "./delay.js";
import { PROTOCOL, decode, encodePing } from "./protocol.js";
import { ResumableSocket } from "./resume.js";

/** @import { ServerMessage } from "./protocol.js" */

/**
 * `onEnd` is given the server's words if it has refused the player, who should then not just try again.
 * @typedef {{ onMessage: (message: ServerMessage) => void, onAway: () => void, onBack: () => void,
 *   onEnd: (refusal: string | undefined) => void }} Listener
 */

/** In milliseconds. The pongs are for the panel. */
const PING_INTERVAL = 500;
/** Close codes from here on are the game's own. They and the next come with words for the player. */
const FIRST_REFUSAL = 4000;
const TOO_MANY = 1013;

export class Connection {
  bytesIn = 0;
  bytesOut = 0;

  /**
   * @param {Record<string, string>} query
   * @param {{ delay: number, jitter: number }} settings
   * @param {Listener} listener
   */
  constructor(query, settings, listener) {
    // The page's own address, so that it also works behind a proxy, with TLS or without.
    const url = new URL(`?${new URLSearchParams(query)}`, location.href);
    url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
    const incoming = new DelayLine(settings);
    this.outgoing = new DelayLine(settings);
    const pings = setInterval(() => this.sendNewest(encodePing(Math.round(performance.now()))), PING_INTERVAL);

    this.socket = Object.assign(new ResumableSocket(url, PROTOCOL), {
      binaryType: "arraybuffer",
      onmessage: (/** @type {MessageEvent} */ { data }) => {
        this.bytesIn += data.byteLength;
        incoming.push(() => listener.onMessage(decode(data)));
      },
      onaway: () => incoming.push(listener.onAway),
      onback: () => incoming.push(listener.onBack),
      onclose: (/** @type {CloseEvent} */ { code, reason }) => {
        clearInterval(pings);
        incoming.push(() => listener.onEnd(code >= FIRST_REFUSAL || code === TOO_MANY ? reason : undefined));
      },
    });
  }

  /** @param {Uint8Array} message */
  send(message, newestOnly = false) {
    this.bytesOut += message.length;
    this.outgoing.push(() => this.socket.send(message, { newestOnly }));
  }

  /** For a message that would be of no use by the time it could be sent again. @param {Uint8Array} message */
  sendNewest(message) {
    this.send(message, true);
  }
}
