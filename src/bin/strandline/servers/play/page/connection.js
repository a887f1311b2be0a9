// The WebSocket to the server, which is made again whenever it is lost.

import { DelayLine } from "./delay.js";
import { PROTOCOL, decode, encodePing } from "./protocol.js";

/** @import { ServerMessage } from "./protocol.js" */

/**
 * After `onLost` the connection tries again. After `onRefused` it does not.
 * @typedef {{ onMessage: (message: ServerMessage) => void, onLost: () => void,
 *   onRefused: (reason: string) => void }} Listener
 */

/** Times are in milliseconds. */
const PING_INTERVAL = 500;
const SILENCE_LIMIT = 5000;
const [FIRST_RETRY, LONGEST_RETRY] = [250, 4000];
/** Close codes from here on are the game's own, and come with words for the player. */
const FIRST_REFUSAL = 4000;

export class Connection {
  /** @type {WebSocket | undefined} */
  socket;
  /** Since when an answer has been due. @type {number | undefined} */
  awaitedSince;
  retry = FIRST_RETRY;
  bytesIn = 0;
  bytesOut = 0;

  /**
   * @param {Record<string, string>} query
   * @param {{ delay: number, jitter: number }} settings
   * @param {Listener} listener
   */
  constructor(query, settings, listener) {
    // The page's own address, so that it also works behind a proxy, with TLS or without.
    this.url = new URL(`?${new URLSearchParams(query)}`, location.href);
    this.url.protocol = location.protocol === "https:" ? "wss:" : "ws:";
    this.listener = listener;
    this.incoming = new DelayLine(settings);
    this.outgoing = new DelayLine(settings);
    this.heartbeat = setInterval(() => this.ping(), PING_INTERVAL);
    this.connect();
  }

  /** @param {Uint8Array} message */
  send(message) {
    this.outgoing.push(() => {
      if (this.socket?.readyState !== WebSocket.OPEN) return;
      this.bytesOut += message.length;
      this.socket.send(message);
    });
  }

  connect() {
    this.awaitedSince = performance.now();
    this.socket = new WebSocket(this.url, PROTOCOL);
    this.socket.binaryType = "arraybuffer";
    this.socket.onmessage = ({ data }) => {
      [this.awaitedSince, this.retry] = [undefined, FIRST_RETRY];
      this.bytesIn += data.byteLength;
      this.incoming.push(() => this.listener.onMessage(decode(data)));
    };
    this.socket.onclose = ({ code, reason }) => {
      if (code < FIRST_REFUSAL) return this.reconnect();
      this.abandonSocket();
      clearInterval(this.heartbeat);
      this.listener.onRefused(reason);
    };
  }

  /**
   * A dead link closes no socket, so only silence shows it. The silence is counted from a ping, since
   * a hidden tab asks for no snapshots and may not have pinged for a minute.
   */
  ping() {
    if (!this.socket) return;
    const now = performance.now();
    this.awaitedSince ??= now;
    if (now - this.awaitedSince > SILENCE_LIMIT) this.reconnect();
    else this.send(encodePing(Math.round(now)));
  }

  /** The wait is partly random, so that the players of a restarted server do not all come at once. */
  reconnect() {
    this.abandonSocket();
    this.listener.onLost();
    setTimeout(() => this.connect(), this.retry * (0.5 + Math.random() / 2));
    this.retry = Math.min(2 * this.retry, LONGEST_RETRY);
  }

  abandonSocket() {
    if (!this.socket) return;
    this.socket.onmessage = this.socket.onclose = null;
    this.socket.close();
    this.socket = undefined;
    this.incoming.clear();
    this.outgoing.clear();
  }
}
