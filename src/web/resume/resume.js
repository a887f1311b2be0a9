// A WebSocket that outlives its connection. It speaks strandline.resume.v1.

const PROTOCOL = "strandline.resume.v1";
/** The close code of a session that is lost. */
export const LOST = 3410;
/** The close code that ends a connection, and not its session. */
const MOVING = 3411;
/** Times are in milliseconds. A quiet link is tried this often, and has this long to answer. */
const [ASK_EVERY, SILENCE_LIMIT] = [2500, 5000];
const [FIRST_RETRY, LONGEST_RETRY] = [250, 4000];
/** The most bytes that are kept for the server, and how many are received before it is told. */
const [MOST_KEPT, ACK_AFTER] = [16 << 20, 32 << 10];

/** @typedef {string | ArrayBuffer | ArrayBufferView | Blob} Data */

/** @param {Data} data @returns {number} */
const sizeOf = (data) =>
  typeof data === "string" ? data.length : data instanceof Blob ? data.size : data.byteLength;

/**
 * It is used like a WebSocket, and has two more events: `away` when the connection drops, and `back`.
 * Messages may be sent at any time before the close. Each arrives once and in order, or else the close
 * has the code LOST.
 */
export class ResumableSocket extends EventTarget {
  /** @type {number} */ readyState = WebSocket.CONNECTING;
  protocol = "";
  /** @type {BinaryType} */ #binaryType = "blob";
  /** The server may have heard of this session. */ #hasStarted = false;

  /** @type {WebSocket | undefined} */ #socket;
  /** The server has welcomed this connection. */ #isWelcome = false;
  #token = [...crypto.getRandomValues(new Uint8Array(16))].map((n) => n.toString(16).padStart(2, "0")).join("");
  #hasSession = false;
  /** What the server has yet to confirm. @type {Data[]} */ #kept = [];
  #keptSize = 0;
  #confirmed = 0;
  #received = 0;
  #untold = 0;
  /** What the last control message has said of the next message. */ #mark = "";
  #grace = 30_000;
  #retry = FIRST_RETRY;
  /** One long message on a slow link looks like silence. So this doubles until a message gets through. */
  #patience = SILENCE_LIMIT;
  /** @type {[number | undefined, string | undefined] | undefined} */ #closing;
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */ #timers = {};
  /** @type {() => WebSocket} */ #dial;

  /** @param {string | URL} url @param {string | string[]} protocols */
  constructor(url, protocols = []) {
    super();
    const { CONNECTING, OPEN, CLOSING, CLOSED } = WebSocket;
    Object.assign(this, { url: String(url), CONNECTING, OPEN, CLOSING, CLOSED });
    const own = [protocols].flat().map((name) => `${PROTOCOL}+${name}`);
    this.#dial = () => new WebSocket(url, [...own, PROTOCOL]);
    this.#after("grace", this.#grace, () => this.#end(1006, "The server cannot be reached."));
    this.#connect();
  }

  /** The size of what the server has yet to confirm. */
  get bufferedAmount() {
    return this.#keptSize;
  }

  get binaryType() {
    return this.#binaryType;
  }

  set binaryType(type) {
    this.#binaryType = type;
    if (this.#socket) this.#socket.binaryType = type;
  }

  /** A message that is `newestOnly` is never sent again, and is dropped while the connection is down.
   * @param {Data} data @param {{ newestOnly?: boolean }} options */
  send(data, { newestOnly = false } = {}) {
    if (this.readyState > WebSocket.OPEN) return;
    if (newestOnly) return this.#write(data, "newest");
    // The caller may go on to change a buffer.
    if (ArrayBuffer.isView(data)) data = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
    else if (data instanceof ArrayBuffer) data = data.slice(0);
    else if (!(data instanceof Blob)) data = String(data);
    this.#kept.push(data);
    this.#keptSize += sizeOf(data);
    if (this.#keptSize > MOST_KEPT) return this.#end(LOST, "Too much was waiting to be sent.");
    this.#write(data);
  }

  /** Closes once the server has confirmed all that was sent. @param {number} [code] @param {string} [reason] */
  close(code, reason) {
    if (this.readyState > WebSocket.OPEN) return;
    [this.readyState, this.#closing] = [WebSocket.CLOSING, [code, reason]];
    if (this.#isWelcome) this.#confirm(this.#confirmed);
    else if (!this.#kept.length) this.#end(code ?? 1005, reason ?? "");
    this.#ask();
  }

  #connect() {
    const socket = (this.#socket = this.#dial());
    socket.binaryType = this.#binaryType;
    socket.onopen = () => {
      this.#hasStarted = true;
      socket.send(this.#hasSession ? `\0resume ${this.#token} ${this.#received}` : `\0start ${this.#token}`);
    };
    socket.onmessage = ({ data }) => this.#receive(data);
    // Only a close frame ends the session. Before the welcome, 1013 says that the greeting was late.
    socket.onclose = ({ code, reason }) =>
      code === 1006 || (code === 1013 && !this.#isWelcome) ? this.#drop() : this.#end(code, reason);
    this.#after("silence", SILENCE_LIMIT, () => this.#drop());
  }

  /** @param {Data} data */
  #receive(data) {
    const mark = this.#mark;
    this.#mark = "";
    this.#cancel("silence");
    if (this.#timers.ask === undefined) this.#after("ask", ASK_EVERY, () => this.#ask());
    if (!mark && typeof data === "string" && data[0] === "\0") return this.#obey(data.slice(1).split(" "));
    if (mark !== "newest") this.#received += 1;
    if ((this.#untold += sizeOf(data) + 1) >= ACK_AFTER) this.#tell("ack");
    if (this.readyState === WebSocket.OPEN) this.#emit(new MessageEvent("message", { data }));
  }

  /** @param {string[]} words */
  #obey([verb, ...words]) {
    if (verb === "welcome") return this.#welcome(words[0], Number(words[1]), Number(words[2]));
    if (verb === "data" || verb === "newest") return void (this.#mark = verb);
    if (verb === "ask") this.#tell("ack");
    // An answer that has come in time, behind all else, shows that nothing long is on its way.
    else if (Number(words[0]) === this.#confirmed + this.#kept.length) this.#patience = SILENCE_LIMIT;
    this.#confirm(Number(words[0]));
  }

  /** @param {string} token @param {number} count @param {number} grace */
  #welcome(token, count, grace) {
    const [socket, isFirst] = [/** @type {WebSocket} */ (this.#socket), !this.#hasSession];
    [this.#token, this.#grace, this.#retry] = [token, grace, FIRST_RETRY];
    this.#hasSession = this.#isWelcome = true;
    this.#cancel("grace");
    this.protocol = socket.protocol.slice(PROTOCOL.length + 1);
    this.#tell("ack");
    this.#confirm(count);
    this.#kept.forEach((data) => this.#write(data));
    if (this.readyState === WebSocket.CONNECTING) this.readyState = WebSocket.OPEN;
    if (this.readyState === WebSocket.OPEN) this.#emit(new Event(isFirst ? "open" : "back"));
  }

  /** @param {number} count */
  #confirm(count) {
    for (const data of this.#kept.splice(0, count - this.#confirmed)) this.#keptSize -= sizeOf(data);
    this.#confirmed = count;
    if (this.#closing && !this.#kept.length) this.#socket?.close(...this.#closing);
  }

  /** @param {Data} data */
  #write(data, mark = typeof data === "string" && data[0] === "\0" ? "data" : "") {
    if (!this.#isWelcome || this.#socket?.readyState !== WebSocket.OPEN) return;
    if (mark) this.#socket.send(`\0${mark}`);
    this.#socket.send(data);
  }

  /** @param {"ack" | "ask"} verb */
  #tell(verb) {
    this.#untold = 0;
    this.#write(`\0${verb} ${this.#received}`, "");
  }

  /** A dead link closes no socket, so only a question that gets no answer shows it. */
  #ask() {
    if (!this.#isWelcome) return;
    this.#tell("ask");
    this.#awaitAnswer(/** @type {WebSocket} */ (this.#socket).bufferedAmount);
  }

  /** A link that is still taking a long upload is slow, and not dead. @param {number} unsent */
  #awaitAnswer(unsent) {
    this.#after("silence", this.#patience, () => {
      const left = this.#socket?.bufferedAmount ?? 0;
      if (left && left < unsent) return this.#awaitAnswer(left);
      this.#patience *= 2;
      this.#drop();
    });
  }

  /** The wait is partly random, so that the clients of one network do not all come back at once. */
  #drop() {
    const wasWelcome = this.#isWelcome;
    // A page is not told why a connection failed, and the server may have refused it.
    if (!this.#hasStarted) return this.#end(1006, "");
    if (this.#closing && !this.#kept.length) return this.#end(this.#closing[0] ?? 1005, "");
    this.#abandon();
    this.#after("retry", this.#retry * (0.5 + Math.random() / 2), () => this.#connect());
    this.#retry = Math.min(2 * this.#retry, LONGEST_RETRY);
    if (!wasWelcome) return;
    this.#after("grace", this.#grace, () => this.#end(LOST, "The server could not be reached in time."));
    this.#emit(new Event("away"));
  }

  /** A connection that is given up may still be alive, and its close frame must not end the session. */
  #abandon() {
    const socket = this.#socket;
    [this.#socket, this.#isWelcome, this.#mark] = [undefined, false, ""];
    ["ask", "silence"].forEach((name) => this.#cancel(name));
    if (!socket) return;
    socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close(this.readyState === WebSocket.CLOSED ? LOST : MOVING);
  }

  /** @param {number} code @param {string} reason */
  #end(code, reason) {
    this.readyState = WebSocket.CLOSED;
    this.#abandon();
    Object.keys(this.#timers).forEach((name) => this.#cancel(name));
    this.#emit(Object.assign(new Event("close"), { code, reason, wasClean: code !== LOST && code !== 1006 }));
  }

  /** Calls the listeners, and the handler in a property such as `onmessage`. @param {Event} event */
  #emit(event) {
    this.dispatchEvent(event);
    Object(this)[`on${event.type}`]?.(event);
  }

  /** @param {string} name @param {number} delay @param {() => void} job */
  #after(name, delay, job) {
    this.#cancel(name);
    this.#timers[name] = setTimeout(() => (this.#cancel(name), job()), Math.min(delay, 2 ** 31 - 1));
  }

  /** @param {string} name */
  #cancel(name) {
    clearTimeout(this.#timers[name]);
    delete this.#timers[name];
  }
}
