// What the game's tests share: a server, a browser, and people who enter the game.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { launch, open } from "./chromium.js";

const PROGRAM = process.env.STRANDLINE ?? "target/debug/strandline";
export const DESK = { viewport: { width: 800, height: 500 } };
export const PHONE = { viewport: { width: 360, height: 640 }, hasTouch: true, isMobile: true };
const data = mkdtempSync(join(tmpdir(), "strandline-play-"));
export let server, address;
let browser;

export async function start() {
  await startServer("127.0.0.1:0");
  browser = await launch();
}

export async function stop() {
  await browser?.close();
  await killServer();
  rmSync(data, { recursive: true });
}

export async function killServer() {
  if (server.kill("SIGKILL")) await once(server, "exit");
}

export async function startServer(listen) {
  const flags = ["--listen", listen, "--data", data, "--bots", "0"];
  server = spawn(PROGRAM, ["play", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  const [line] = await once(createInterface(server.stdout), "line");
  address = line.match(/^listening on (\S+)$/)[1];
}

/** A way to the server that can stop passing bytes, and then be cut. */
export async function unreliableLine() {
  const [host, port] = address.split(":");
  const sockets = [];
  let isStalled = false;
  const relay = createServer((near) => {
    if (isStalled) return near.destroy();
    const far = connect(Number(port), host);
    near.pipe(far).pipe(near);
    [near, far].forEach((socket) => socket.on("error", () => {}));
    sockets.push(near, far);
  });
  await once(relay.listen(0, host).unref(), "listening");
  return {
    address: `${host}:${relay.address().port}`,
    stall() {
      isStalled = true;
      sockets.forEach((socket) => socket.unpipe().pause());
    },
    cut() {
      isStalled = false;
      sockets.splice(0).forEach((socket) => socket.destroy());
    },
  };
}

export async function enter(name, options, room = "Cove", through = address) {
  const person = await open(browser, `http://${through}/?room=${room}`, options);
  const { page } = person;
  page.setDefaultTimeout(120_000);
  await page.evaluate(async () => {
    window.game = await import("/main.js");
    window.ship = (slot) => window.game.scene?.view.ships.get(slot);
  });
  await page.fill("#name", name);
  await page.click("#join button");
  return person;
}

export const sees = ({ page }, selector, hasText) =>
  page.locator(selector, { hasText }).first().waitFor();

/** Sends touches. A start or a move lists all the fingers that are down, and an end those that lift. */
export async function fingersOf({ page }) {
  const screen = await page.context().newCDPSession(page);
  return (type, ...touchPoints) => screen.send("Input.dispatchTouchEvent", { type, touchPoints });
}
